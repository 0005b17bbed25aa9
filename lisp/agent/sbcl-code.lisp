;;;; The SBCL adapter: what is in a piece of code.
;;;;
;;;; A piece is a code object, a funcallable instance (which starts with two instructions of its
;;;; own), or a vector in static space through which C calls back into Lisp.

(in-package #:lisp-perf-agent)

(defconstant +instance-code-offset+ (* 2 sb-vm:n-word-bytes))
(defconstant +instance-code-size+ 10)

(declaim (ftype (function (t) (values t &optional)) executable-instance-p))
(defun executable-instance-p (object)
  (and (sb-kernel:funcallable-instance-p object)
       (sb-sys:with-pinned-objects (object)
         (let ((base (logandc2 (sb-kernel:get-lisp-obj-address object) sb-vm:lowtag-mask)))
           (= (sb-sys:sap-ref-word (sb-sys:int-sap base) sb-vm:n-word-bytes)
              (+ base +instance-code-offset+))))))

(defun list-code ()
  (let ((codes '()))
    (sb-vm:map-code-objects (lambda (code) (push code codes)))
    (sb-vm:map-allocated-objects (lambda (object widetag size)
                                   (declare (ignore widetag size))
                                   (when (typep object 'octets)
                                     (push object codes)))
                                 :static)
    (sb-sys:without-gcing
      ;; Instances that hold instructions share the pages of code: type 7, in any generation.
      (sb-vm::walk-dynamic-space (lambda (object widetag size)
                                   (declare (ignore widetag size))
                                   (when (executable-instance-p object)
                                     (push object codes)))
                                 #b1111111 #b111 #b111))
    codes))

(defun code-address (code)
  (etypecase code
    (sb-kernel:code-component (sb-sys:sap-int (sb-kernel:code-instructions code)))
    (function (+ (logandc2 (sb-kernel:get-lisp-obj-address code) sb-vm:lowtag-mask)
                 +instance-code-offset+))
    (octets (sb-sys:sap-int (sb-sys:vector-sap code)))))

(declaim (ftype (function (t) (values t &optional)) original-code-p))
(defun original-code-p (code)
  (eql (sb-kernel:generation-of code) sb-vm:+pseudo-static-generation+))

;;; Source places

(defvar *compiling* nil
  "The SB-C::SOURCE-INFO of code that the compiler has just made, and not yet given its source.")

(declaim (ftype (function (t) *) code-source))
(defun code-source (info)
  "Returns NIL for a form that was given to EVAL or COMPILE: its numbers are not those of a file."
  (let ((source (sb-c::debug-info-source info)))
    (typecase source
      (sb-c::core-debug-source (and (not (sb-c::core-debug-source-form source)) source))
      (sb-c::debug-source source)
      (t (and *compiling*
              (sb-c::file-info-pathname (sb-c::source-info-file-info *compiling*))
              (sb-c::debug-source-for-info *compiling*))))))

(defvar *last-source* (cons nil nil) "A namestring and its native form: most code shares the last.")

(declaim (ftype (function (t) (values (or null string) &optional)) source-file))
(defun source-file (source)
  (let ((name (and source (sb-c::debug-source-namestring source)))
        (last *last-source*))
    (cond ((equal name (car last)) (cdr last))
          (name (let ((native (ignore-errors
                               (sb-ext:native-namestring
                                (translate-logical-pathname (merge-pathnames name))))))
                  (cdr (setf *last-source* (cons name (or native name)))))))))

(declaim (ftype (function (t t) (values index &optional)) toplevel-position))
(defun toplevel-position (source number)
  (let ((positions (and source (sb-c::debug-source-start-positions source))))
    (cond ((not (and source number)) 0)
          ((< number (length positions)) (1+ (aref positions number)))
          (t (+ +toplevel-by-number+ number)))))

(declaim (ftype (function (t t) (values integer &optional)) toplevel-extent))
(defun toplevel-extent (source number)
  "A form ends where the next is read, so the end of the last that SBCL has noted is not known."
  (let ((positions (and source (sb-c::debug-source-start-positions source))))
    (if (and number (< (1+ number) (length positions)))
        (- (aref positions (1+ number)) (aref positions number))
        0)))

(declaim (ftype (function (t t t) (values list &optional)) function-places))
(defun function-places (function code source)
  "Returns the places of a compiled debug function, with offsets from the start of CODE."
  (when (sb-c::compiled-debug-fun-blocks function)
    (loop for block across (sb-di::parse-compiled-debug-blocks
                            (sb-di::%make-compiled-debug-fun function code))
          nconc (loop for location across (sb-di::compiled-debug-block-code-locations block)
                      collect (list (sb-di::compiled-code-location-pc location)
                                    (toplevel-position
                                     source (sb-di:code-location-toplevel-form-offset location))
                                    (sb-di:code-location-form-number location))))))

(declaim (ftype (function (list list) *) distribute-places))
(defun distribute-places (places ranges)
  "Gives each of RANGES, which are in order, those of PLACES that lie in it."
  (let ((rest (stable-sort places #'< :key #'first)))
    (dolist (range ranges)
      (setf (range-places range)
            (loop with start = (range-offset range)
                  with last = nil
                  while (and rest (< (first (first rest)) (+ start (range-size range))))
                  nconc (destructuring-bind (offset &rest place) (pop rest)
                          (unless (or (< offset start) (equal place last))
                            (list (cons (- offset start) (setf last place))))))))))

;;; Ranges

(if-symbol (marker "DEBUG-NAME-MARKER" "SB-C")
  (pushnew 'marker *printable-classes*))

(declaim (ftype (function (t) (values list &optional)) debug-functions))
(defun debug-functions (info)
  "Returns (OFFSET . COMPILED-DEBUG-FUNCTION) for each function of INFO, in order."
  (if-symbol (uncompact "UNCOMPACT-FUN-MAP" "SB-DI")
    (loop for (offset function) on (cons 0 (coerce (uncompact info) 'list)) by #'cddr
          collect (cons offset function))
    (if-symbol (next "COMPILED-DEBUG-FUN-NEXT" "SB-C")
      (if-symbol (offset "COMPILED-DEBUG-FUN-OFFSET" "SB-C")
        (loop for function = (sb-c::compiled-debug-info-fun-map info) then (next function)
              while function
              collect (cons (offset function) function))))))

(declaim (ftype (function (t) (values index &optional)) function-form-number))
(defun function-form-number (function)
  (declare (ignorable function))
  (if-symbol (form-number "COMPILED-DEBUG-FUN-FORM-NUMBER" "SB-C")
    (or (form-number function) 0)
    0))

(declaim (ftype (function (list t) (values list &optional)) function-templates))
(defun function-templates (functions source)
  "Returns an empty range for each function. A function's entry points share one with its body."
  (let ((templates '())
        (previous nil))
    (loop for (nil . function) in functions
          for name = (sb-c::compiled-debug-fun-name function)
          for number = (sb-c::compiled-debug-fun-tlf-number function)
          do (push (if (and previous
                            (equal name (sb-c::compiled-debug-fun-name previous))
                            (not (eq (sb-c::compiled-debug-fun-kind function) :external)))
                       (first templates)
                       (make-range :name (encode-name name)
                                   :toplevel (toplevel-position source number)
                                   :extent (toplevel-extent source number)
                                   :date (and source (sb-c::debug-source-created source))
                                   :form (function-form-number function)))
                   templates)
             (setf previous function))
    (nreverse templates)))

(declaim (ftype (function (list list index) (values list &optional)) cut-ranges))
(defun cut-ranges (starts templates end)
  "Returns a range from each of STARTS to the next. Neighbours with one template become one."
  (let ((ranges '())
        (previous nil))
    (loop for (start next) on starts
          for template in templates
          for size = (- (or next end) start)
          when (plusp size)
            do (if (eq template (shiftf previous template))
                   (incf (range-size (first ranges)) size)
                   (let ((range (copy-structure template)))
                     (setf (range-offset range) start
                           (range-size range) size)
                     (push range ranges))))
    (nreverse ranges)))

(declaim (ftype (function (t t t) (values list t &optional)) compiled-ranges))
(defun compiled-ranges (code info places-p)
  "The bodies of the functions come first, and then their rarely run parts, in the same order."
  (let* ((source (code-source info))
         (functions (debug-functions info))
         (templates (function-templates functions source))
         (ranges (cut-ranges (nconc (mapcar #'car functions)
                                    (loop for (nil . function) in functions
                                          collect (sb-c::compiled-debug-fun-elsewhere-pc function)))
                             (append templates templates)
                             (sb-kernel:%code-text-size code))))
    (when (and places-p source)
      (distribute-places (loop for (nil . function) in functions
                               nconc (function-places function code source))
                         ranges))
    (values ranges (source-file source))))

(declaim (ftype (function (t) (values t &optional)) plain-built-in-p))
(defun plain-built-in-p (info)
  "True for code of SBCL's own that is all one function, if decoding it would be slow. Most is, and
without the decoding only its place within the file is lost."
  (declare (ignorable info))
  (if-symbol (uncompact "UNCOMPACT-FUN-MAP" "SB-DI")
    (let ((source (sb-c::debug-info-source info)))
      (and (typep (sb-c::debug-info-name info) '(or symbol (cons (eql setf))))
           (typep (sb-c::compiled-debug-info-contexts info) '(or null (simple-vector 0)))
           (typep source 'sb-c::debug-source)
           (eql (mismatch "SYS:" (sb-c::debug-source-namestring source)) 4)))))

(declaim (ftype (function (t t) (values list t &optional)) whole-range))
(defun whole-range (code info)
  (values (list (make-range :name (encode-name (sb-c::debug-info-name info))
                            :size (sb-kernel:%code-text-size code)))
          (source-file (sb-c::debug-info-source info))))

(declaim (ftype (function (hash-table) (values list &optional)) routine-ranges))
(defun routine-ranges (table)
  (loop for name being the hash-keys of table using (hash-value bounds)
        for (start last) = bounds
        when (<= start last)
          collect (make-range :name (encode-name name) :offset start :size (- (1+ last) start)
                              :routine-p t)))

(declaim (ftype (function (string index) (values list &optional)) trampoline-ranges))
(defun trampoline-ranges (name size)
  (list (make-range :name (encode-text name) :size size :routine-p t)))

(defun code-ranges (code places-p)
  (etypecase code
    (octets (trampoline-ranges "[callback trampoline]" (length code)))
    (function (trampoline-ranges "[generic function trampoline]" +instance-code-size+))
    (sb-kernel:code-component
     (let ((info (sb-kernel:%code-debug-info code)))
       (typecase info
         (sb-c::compiled-debug-info (if (plain-built-in-p info)
                                        (whole-range code info)
                                        (compiled-ranges code info places-p)))
         (hash-table (routine-ranges info))
         ((cons hash-table) (routine-ranges (car info)))
         (function (trampoline-ranges "[closure trampoline]" (sb-kernel:%code-text-size code))))))))
