;;;; The SBCL adapter: foreign calls, locks and threads.

(in-package #:lisp-perf-agent)

(defmacro define-c-function (name c-name result &rest types)
  (let ((arguments (loop repeat (length types) collect (gensym))))
    (flet ((alien-type (type)
             (ecase type
               (:int 'sb-alien:int)
               ((:long :address) 'sb-alien:long)
               (:octets 'sb-sys:system-area-pointer))))
      `(defun ,name ,arguments
         (sb-sys:with-pinned-objects ,arguments
           (values (sb-alien:alien-funcall
                    (sb-alien:extern-alien
                     ,c-name (function ,@(mapcar #'alien-type (cons result types))))
                    ,@(loop for argument in arguments
                            for type in types
                            collect (if (eq type :octets)
                                        `(sb-sys:vector-sap (the octets ,argument))
                                        argument)))
                   (sb-alien:get-errno)))))))

(defmacro if-symbol ((variable name package) then &optional else)
  "Compiles THEN, with the symbol in place of VARIABLE, if this version of SBCL has it."
  (let ((symbol (find-symbol name package)))
    (if symbol (subst symbol variable then) else)))

(defmacro in-main-heap (&body body)
  "What BODY allocates must outlive any arena that the program is using."
  `(if-symbol (without-arena "WITHOUT-ARENA" "SB-VM")
     (without-arena ,@body)
     (progn ,@body)))

(defvar *lock* (sb-thread:make-mutex :name "lisp-perf agent"))

(defun call-undisturbed (function)
  (let ((sb-impl::*deadline* nil))
    (sb-sys:without-interrupts
      (in-main-heap (funcall function)))))

(defun call-exclusively (function)
  (sb-sys:without-gcing
    (sb-int:with-system-mutex (*lock*)
      (funcall function))))

(defun read-memory (address size octets start)
  (sb-kernel:copy-ub8-from-system-area (sb-sys:int-sap address) 0 octets start size))

(defun make-weak-reference (object)
  (sb-ext:make-weak-pointer object))

(defun weak-reference-value (reference)
  (values (sb-ext:weak-pointer-value reference)))

(defun make-thread (name function)
  (sb-thread:make-thread function :name name))

(defun join-thread (thread)
  (sb-thread:join-thread thread :default nil))
