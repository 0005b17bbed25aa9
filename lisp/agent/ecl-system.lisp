;;;; The ECL adapter: foreign calls, locks and threads. It needs ECL's C compiler.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <string.h>")

(defmacro define-c-function (name c-name result &rest types)
  (declare (ignore result))
  (let ((arguments (loop repeat (length types) collect (gensym)))
        (expressions (loop for type in types
                           for number from 0
                           collect (format nil (if (eq type :octets)
                                                   "(void *)(#~d)->vector.self.b8"
                                                   "#~d")
                                           number))))
    `(progn
       (ffi:clines "#include <errno.h>" "#include <fcntl.h>" "#include <stdio.h>"
                   "#include <time.h>" "#include <unistd.h>" "#include <sys/mman.h>"
                   "#include <sys/prctl.h>" "#include <sys/resource.h>")
       (defun ,name ,arguments
         (ffi:c-inline ,arguments ,(substitute :object :octets types) (values :long :int)
                       ,(format nil "{ long result = (long)~a(~{~a~^, ~}); int number = errno;
                                       @(return 0) = result; @(return 1) = number; }"
                                c-name expressions))))))

(defvar *lock* (mp:make-lock :name "lisp-perf agent"))

(defun call-undisturbed (function)
  (mp:without-interrupts (funcall function)))

;;; WITHOUT-INTERRUPTS is not enough: ECL runs the interrupts that are queued whenever it gives up
;;; one of its own locks, and QUIT queues one that ends the thread. So the queue is emptied and
;;; locked, and a thread that interrupts this one waits.

(ffi:clines "#if ECL_VERSION_NUMBER == 210201
             #include <sched.h>
             static cl_object hold_interrupts(cl_env_ptr env)
             { struct ecl_interrupt_struct *queue = env->interrupt_struct;
               while (!__sync_bool_compare_and_swap(&queue->signal_queue_spinlock, ECL_NIL,
                                                    env->own_process))
                 sched_yield();
               return __atomic_exchange_n(&queue->pending_interrupt, ECL_NIL, __ATOMIC_SEQ_CST); }
             static void release_interrupts(cl_env_ptr env, cl_object held)
             { struct ecl_interrupt_struct *queue = env->interrupt_struct;
               queue->pending_interrupt = ecl_nconc(held, queue->pending_interrupt);
               __sync_bool_compare_and_swap(&queue->signal_queue_spinlock, env->own_process,
                                            ECL_NIL); }
             #else
             #define hold_interrupts(env) ECL_NIL
             #define release_interrupts(env, held)
             #endif")

(declaim (ftype (function (function) *) call-holding-interrupts))
(defun call-holding-interrupts (function)
  (let ((held (ffi:c-inline () () :object "hold_interrupts(ecl_process_env())" :one-liner t)))
    (unwind-protect (funcall function)
      (ffi:c-inline (held) (:object) :void "release_interrupts(ecl_process_env(), #0)"
                    :one-liner t))))

;; The collector moves nothing, and the library of a function that we hold stays loaded.
(defun call-exclusively (function)
  (mp:without-interrupts
    (mp:with-lock (*lock*)
      (call-holding-interrupts function))))

(defun read-memory (address size octets start)
  (ffi:c-inline (address size octets start) (:long :long :object :long) :void
                "memcpy((#2)->vector.self.b8 + #3, (void *)#0, #1)" :one-liner t))

(defun make-weak-reference (object)
  (ext:make-weak-pointer object))

(defun weak-reference-value (reference)
  (values (ext:weak-pointer-value reference)))

(defun make-thread (name function)
  (mp:process-run-function name function))

(defun join-thread (thread)
  (mp:process-join thread))
