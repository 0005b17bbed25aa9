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
    functions))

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

(defun readable-name (name)
  "A method's function has the method for a name, and a lambda has none."
  (typecase name
    (null '(lambda))
    (method `(method ,(ccl:method-name name) ,@(method-qualifiers name)
                     ,(mapcar #'specializer-name (ccl:method-specializers name))))
    (t name)))

(defun code-ranges (code places-p)
  (declare (ignore places-p))
  ;; Another thread may still be filling in a function that a walk of the heap has found.
  (ignore-errors
   (let* ((note (ignore-errors (ccl:function-source-note code)))
          (file (and note (ccl:source-note-filename note)))
          (position (and note (ccl:source-note-start-pos note))))
     (return-from code-ranges
       (values (list (make-range
                      :name (encode-name (readable-name (ccl::lfun-name code)))
                      :size (1+ (ash (1- (ccl::%function-code-words code)) target::word-shift))
                      :toplevel (if position (1+ position) 0)))
               (and file (ignore-errors (ccl:native-translated-namestring file)))))))
  (values '() nil))

(defun strategies ()
  '(:snapshot))

(defun collection-count ()
  (ccl::%get-gc-count))

(defun unannounced-code ()
  '())

(declaim (ftype (function (function list) *) announce-result))
(defun announce-result (function arguments)
  (let ((code (apply function arguments)))
    (when (functionp code)
      (note-new-code (list code)))
    code))

(defconstant +function-operation+ 3 "The operation in a fasl that makes a function: $FASL-CLFUN.")

(defvar *undo* '() "Functions that each remove a hook.")

(declaim (ftype (function (function symbol) (values function &optional)) wrapper))
(defun wrapper (original hook)
  (lambda (&rest arguments) (funcall hook original arguments)))

(declaim (ftype (function (symbol symbol) *) wrap))
(defun wrap (name hook)
  (let ((original (fdefinition name)))
    (push (lambda () (ccl::%fhave name original)) *undo*)
    (ccl::%fhave name (wrapper original hook))))

(defun install-hooks (strategy)
  (declare (ignore strategy))
  (wrap 'ccl::create-x86-function 'announce-result)
  (let* ((table ccl::*fasl-dispatch-table*)
         (original (svref table +function-operation+)))
    (push (lambda () (setf (svref table +function-operation+) original)) *undo*)
    (setf (svref table +function-operation+) (wrapper original 'announce-result)))
  ;; These run before an image is saved, too.
  (push 'stop-agent ccl:*lisp-cleanup-functions*))

(defun remove-hooks ()
  (loop while *undo*
        do (funcall (pop *undo*)))
  (setf ccl:*lisp-cleanup-functions* (remove 'stop-agent ccl:*lisp-cleanup-functions*)))

(setf ccl:*command-line-argument-list* (without-our-arguments ccl:*command-line-argument-list*))
