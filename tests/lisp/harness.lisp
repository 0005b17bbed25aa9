;;;; The harness of the tests that run inside a Lisp.
;;;; tests/e2e/support/image.mjs reads its lines.

(defpackage #:app
  (:use #:common-lisp))

(in-package #:app)

(defvar *tests* '())
(defvar *sink* nil)

(defmacro deftest (name &body body)
  `(push (cons ,name (lambda () ,@body)) *tests*))

(defmacro check (form)
  "Fails unless FORM, a call of a function, is true. The message shows the arguments."
  `(let ((arguments (list ,@(rest form))))
     (unless (apply #',(first form) arguments)
       (error "~s is false of ~{~s~^ and ~}" ',form arguments))))

(defmacro message-of (type &body body)
  "The message of the condition of TYPE that BODY must signal."
  `(handler-case (progn ,@body)
     (,type (condition) (princ-to-string condition))
     (:no-error (&rest values) (error "~s returned ~s" ',body values))))

(defmacro printed (&body body)
  `(with-output-to-string (*standard-output*) ,@body))

(defmacro define (name lambda-list &body body)
  "Like DEFUN, and every call goes through the name."
  `(progn (declaim (notinline ,name))
          (defun ,name ,lambda-list ,@body)))

(defun skip (reason)
  (throw 'skip reason))

(defun lisp-p (feature)
  (member feature *features*))

(defun near (value expected tolerance)
  (<= (abs (- value expected)) tolerance))

(defun split (text separator)
  (loop for start = 0 then (1+ end)
        for end = (position separator text :start start)
        for part = (subseq text start end)
        when (plusp (length part)) collect part
        while end))

(defun lines (text) (split text #\Newline))
(defun words (text) (split text #\Space))

(defun file-text (path)
  (with-open-file (in path :external-format :utf-8)
    (let ((text (make-string (file-length in))))
      (subseq text 0 (read-sequence text in)))))

(defun folded-count (&rest parts)
  "The sum of the last profile's folded stacks that hold all the strings PARTS."
  (loop for line in (lines (lisp-perf:report :format :folded :stream nil))
        when (every (lambda (part) (search part line)) parts)
          sum (parse-integer line :start (position #\Space line :from-end t))))

(defmacro burn (seconds)
  "Uses that much processor time, in the enclosing function."
  `(let ((end (+ (get-internal-run-time) (round (* ,seconds internal-time-units-per-second))))
         (state 1))
     (declare (type (unsigned-byte 24) state))
     (loop while (< (get-internal-run-time) end)
           do (dotimes (index 100000)
                (setf state (logand (+ (* state 13) 7) #xffffff))))
     state))

(defun eventually (test)
  (loop repeat 6000 until (funcall test) do (sleep 0.01))
  (check (funcall test)))

(defun in-threads (count function)
  (mapc #+sbcl #'sb-thread:join-thread #+ccl #'ccl:join-process #+ecl #'mp:process-join
        (loop for index below count
              for name = (format nil "worker ~d" index)
              collect #+sbcl (sb-thread:make-thread function :name name)
                      #+ccl (ccl:process-run-function name function)
                      #+ecl (mp:process-run-function name function))))

(defun run-tests ()
  (loop for (name . function) in (reverse *tests*)
        do (format t "~&RESULT~c~a~c~a~%" #\Tab name #\Tab
                   (substitute #\Space #\Newline
                               (handler-case (format nil "~:[ok~;skip ~:*~a~]"
                                                     (catch 'skip (funcall function) nil))
                                 (serious-condition (condition) (format nil "fail ~a" condition)))))
           (finish-output)
           (lisp-perf:end-profiling :abort t)
           (lisp-perf:unprofile)
           (lisp-perf:reset)))
