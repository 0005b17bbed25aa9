;;;; The SBCL adapter: whether this image is as the agent needs it.
;;;;
;;;; Code that the agent misses is only left to the heap reader. But a function whose bounds it
;;;; misreads, or a collection that it does not see, would give wrong names. So it tries those out.

(in-package #:lisp-perf-agent)

(defparameter *oldest-release* '(2 0 1))

(declaim (ftype (function (list) (values t &optional)) older-p))
(defun older-p (release)
  "True if this SBCL is older than RELEASE. False if its version does not begin with numbers."
  (loop with version = (lisp-implementation-version)
        with start = 0
        for wanted in release
        do (multiple-value-bind (number end) (parse-integer version :start start :junk-allowed t)
             (unless (eql number wanted)
               (return (and number (< number wanted))))
             (setf start (min (1+ end) (length version))))))

(declaim (ftype (function (function) *) function-code))
(defun function-code (function)
  (sb:fun-code-header (sb:%fun-fun function)))

(declaim (ftype (function () (values function &optional)) specimen) (notinline specimen))
(defun specimen ()
  "Returns a second function, which shares a piece of code with this one."
  (flet ((part (number) (list number number)))
    #'part))

(declaim (ftype (function (function t) (values t &optional)) named-p))
(defun named-p (function name)
  "True if the range around the first instruction of FUNCTION has that NAME."
  (let* ((code (function-code function))
         (offset (sb-sys:with-pinned-objects (code)
                   (- (+ (object-address function) (* 2 sb:n-word-bytes)) (code-address code)))))
    (loop for range in (code-ranges code t)
            thereis (and (< -1 (- offset (range-offset range)) (range-size range))
                         (equalp (range-name range) (encode-name name))))))

(declaim (ftype (function () (values t &optional)) code-readable-p collections-visible-p))
(defun code-readable-p ()
  (and (named-p #'specimen 'specimen)
       (named-p (specimen) '(flet part :in specimen))
       (not (original-code-p (in-main-heap (make-buffer))))))

(defun collections-visible-p ()
  (let ((seen-p nil))
    (sb:encapsulate 'sb:collect-garbage 'rehearsal
                    (lambda (collect &rest arguments)
                      (setf seen-p (= (length arguments) 1))
                      (apply collect arguments)))
    (unwind-protect (sb-ext:gc)
      (sb:unencapsulate 'sb:collect-garbage 'rehearsal))
    seen-p))

(defvar *checked-p* nil)

(declaim (ftype (function () *) check-sbcl))
(defun check-sbcl ()
  "Signals an error unless the agent can work here."
  (unless *checked-p*
    (let ((version (lisp-implementation-version))
          (missing (missing-internal *agent-internals*)))
      (cond ((older-p *oldest-release*)
             (error "this is SBCL ~a, and lisp-perf needs ~{~d~^.~} or later"
                    version *oldest-release*))
            (missing (lack missing))
            ((not (code-readable-p))
             (error "SBCL ~a describes its code in a way that the agent does not know" version))
            ((not (collections-visible-p))
             (error "SBCL ~a collects garbage where the agent cannot see it" version))))
    (setf *checked-p* t)))
