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

(defmacro in-main-heap (&body body)
  "What BODY allocates must outlive any arena that the program is using."
  `(if-defined (sb:without-arena)
     (sb:without-arena ,@body)
     (progn ,@body)))

;;; A thread's own state is in the thread-local slots of symbols that are never bound.

(defun slot-offset (symbol)
  (progv (list symbol) '(0))
  (sb:symbol-tls-index symbol))

(defmacro thread-slot (name)
  `(sb-sys:signed-sap-ref-word (sb:current-thread-sap)
                               (the (unsigned-byte 32) (load-time-value (slot-offset ',name) t))))

(defmacro thread-number (name)
  "The fixnum in a thread's slot. A slot that was never set holds an odd marker, which counts as 0."
  `(let ((bits (thread-slot ,name)))
     (if (oddp bits) 0 (ash bits -1))))

(defmacro set-thread-number (name value)
  `(setf (thread-slot ,name) (* 2 (the fixnum ,value))))

(defvar *lock* (sb-thread:make-mutex :name "lisp-perf agent"))

(defun call-undisturbed (function)
  (let ((sb:*deadline* nil))
    (sb-sys:without-interrupts
      (in-main-heap (funcall function)))))

(defun call-exclusively (function)
  (sb:without-gcing
    (sb:with-system-mutex (*lock*)
      (funcall function))))

(defun read-memory (address size octets start)
  (sb:copy-ub8-from-system-area (sb-sys:int-sap address) 0 octets start size))

(defun make-weak-reference (object)
  (sb-ext:make-weak-pointer object))

(defun weak-reference-value (reference)
  (values (sb-ext:weak-pointer-value reference)))

(declaim (inline reference-mark))
(defun reference-mark (reference)
  "Does not read the code itself."
  (ldb (byte 60 0) (sb:get-lisp-obj-address (sb-ext:weak-pointer-value reference))))

(defun make-thread (name function)
  (sb-thread:make-thread function :name name))

(defun join-thread (thread)
  (sb-thread:join-thread thread :default nil))
