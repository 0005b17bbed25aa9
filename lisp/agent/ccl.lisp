;;;; The adapter for Clozure CL on x86-64: code, and how it changes.
;;;;
;;;; A piece is a function object, whose address is that of its first instruction. Any collection
;;;; may slide it, unless it came with the image and lies in the read-only area.

(in-package #:lisp-perf-agent)

(declaim (ftype (function () (values integer integer &optional)) read-only-bounds))
(defun read-only-bounds ()
  (ccl::do-gc-areas (area)
    (when (eql (ccl::%fixnum-ref area target::area.code) (ccl::heap-area-code :readonly))
      (return-from read-only-bounds
        (values (ash (ccl::%fixnum-ref area target::area.low) target::fixnumshift)
                (ash (ccl::%fixnum-ref area target::area.active) target::fixnumshift)))))
  (values 0 0))

(defun list-code ()
  (let ((functions '()))
    (ccl::without-gcing
      (ccl::%map-lfuns (lambda (function) (push function functions))))
    ;; This leaves out closures, which only jump to a function. There may be millions.
    (delete-if-not #'compiled-function-p functions)))

(defun code-address (code)
  (ccl::%address-of code))

(defun code-state (code)
  (multiple-value-bind (start end) (read-only-bounds)
    (if (< start (code-address code) end) :original :movable)))

(declaim (ftype (function (t) *) specializer-name readable-name))
(defun specializer-name (specializer)
  (typecase specializer
    (class (class-name specializer))
    (ccl:eql-specializer (list 'eql (ccl:eql-specializer-object specializer)))
    (t specializer)))

(defun readable-name (function)
  "A method's function has the name of its generic function when it is made, and later the method."
  (let ((name (ccl::lfun-name function)))
    (etypecase name
      (null '(lambda))
      (method `(method ,(ccl:method-name name) ,@(method-qualifiers name)
                       ,(mapcar #'specializer-name (ccl:method-specializers name))))
      ((or symbol cons)
       (if (logbitp ccl::$lfbits-method-bit (ccl::lfun-bits function)) `(method ,name) name))
      ((not number) name))))

(defun code-ranges (code places-p)
  (declare (ignore places-p))
  ;; Another thread may still be filling in a function that a walk of the heap has found. Its name
  ;; is then 0, which READABLE-NAME refuses.
  (ignore-errors
   (let* ((note (ignore-errors (ccl:function-source-note code)))
          (file (and note (ccl:source-note-filename note)))
          (position (and note (ccl:source-note-start-pos note))))
     (return-from code-ranges
       (values (list (make-range
                      :name (encode-name (readable-name code))
                      :size (1+ (ash (1- (ccl::%function-code-words code)) target::word-shift))
                      :toplevel (if position (1+ position) 0)))
               (and file (ignore-errors (ccl:native-translated-namestring file)))))))
  (values '() nil))

(defun strategies ()
  '(:snapshot))

(defun collection-count ()
  (ccl::%get-gc-count))

(defun code-may-return-p ()
  "The collector only ever slides objects down."
  nil)

(defun unannounced-code ()
  '())

(defconstant +function-operation+ 3 "The operation in a fasl that makes a function: $FASL-CLFUN.")

(defvar *undo* '() "Functions that each remove a hook.")

(declaim (ftype (function (function) (values function &optional)) announcing))
(defun announcing (maker)
  (lambda (&rest arguments)
    (let ((code (apply maker arguments)))
      (when (functionp code)
        (note-new-code (list code)))
      code)))

(defmacro hook (reader writer)
  "Wraps the function that READER returns. WRITER stores NEW in its place."
  `(flet ((store (new) ,writer))
     (let* ((original ,reader)
            (wrapper (announcing original)))
       ;; The program may have put something of its own there since.
       (push (lambda () (when (eq ,reader wrapper) (store original))) *undo*)
       (store wrapper))))

(defun install-hooks ()
  "The compiler and the loader each make functions in one place."
  (hook (symbol-function 'ccl::create-x86-function) (ccl::%fhave 'ccl::create-x86-function new))
  (hook (svref ccl::*fasl-dispatch-table* +function-operation+)
        (setf (svref ccl::*fasl-dispatch-table* +function-operation+) new))
  ;; These run before an image is saved, too.
  (push 'stop-agent ccl:*lisp-cleanup-functions*))

(defun remove-hooks ()
  (loop while *undo*
        do (funcall (pop *undo*)))
  (setf ccl:*lisp-cleanup-functions* (remove 'stop-agent ccl:*lisp-cleanup-functions*)))

(setf ccl:*command-line-argument-list* (without-our-arguments ccl:*command-line-argument-list*))
