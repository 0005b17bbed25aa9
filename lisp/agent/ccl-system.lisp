;;;; The adapter for Clozure CL on x86-64: foreign calls, locks and threads.

(in-package #:lisp-perf-agent)

(defmacro define-c-function (name c-name result &rest types)
  (let ((arguments (loop repeat (length types) collect (gensym)))
        (pointers (loop repeat (length types) collect (gensym))))
    (flet ((foreign-type (type)
             (ecase type
               (:int :signed-fullword)
               ((:long :address) :signed-doubleword)
               (:octets :address))))
      (let ((call `(values (ccl:external-call
                            ,c-name
                            ,@(loop for argument in arguments
                                    for pointer in pointers
                                    for type in types
                                    collect (foreign-type type)
                                    collect (if (eq type :octets) pointer argument))
                            ,(foreign-type result))
                           (- (ccl::%get-errno)))))
        (loop for argument in arguments
              for pointer in pointers
              for type in types
              when (eq type :octets)
                do (setf call `(ccl:with-pointer-to-ivector (,pointer ,argument) ,call)))
        `(defun ,name ,arguments ,call)))))

(defvar *lock* (ccl:make-lock "lisp-perf agent"))

(defun call-undisturbed (function)
  (ccl:without-interrupts (funcall function)))

(defun call-exclusively (function)
  (ccl:with-lock-grabbed (*lock*)
    (ccl::without-gcing (funcall function))))

(defun read-memory (address size octets start)
  (ccl::%copy-ptr-to-ivector (ccl:%int-to-ptr address) 0 octets start size))

(defun make-weak-reference (object)
  (ccl:make-population :initial-contents (list object)))

(defun weak-reference-value (reference)
  (first (ccl:population-contents reference)))

(defun reference-mark (reference)
  (let ((code (weak-reference-value reference)))
    (or (and code (code-address code)) 0)))

(defun make-thread (name function)
  ;; The thread lists itself once more when it starts.
  (let ((unlisted (ccl:make-semaphore)))
    (prog1 (ccl:process-run-function name
                                     (lambda ()
                                       (ccl::remove-from-all-processes ccl:*current-process*)
                                       (ccl:signal-semaphore unlisted)
                                       (funcall function)))
      (ccl:wait-on-semaphore unlisted))))

(defun join-thread (thread)
  (ccl:join-process thread))

(defun conceal-chores (conceal-p)
  (declare (ignore conceal-p)))
