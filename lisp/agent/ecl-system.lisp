;;;; The ECL adapter: foreign calls, locks and threads. It needs ECL's C compiler.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <string.h>")

(defmacro define-c-function (name c-name result &rest types)
  (declare (ignore result))
  (let ((arguments (loop repeat (length types) collect (gensym)))
        (expressions (loop for type in types
                           for number from 0
                           collect (format nil (case type
                                                 (:octets "(void *)(#~d)->vector.self.b8")
                                                 (:address "(void *)(#~d)")
                                                 (t "#~d"))
                                           number))))
    `(progn
       (ffi:clines "#include <errno.h>" "#include <fcntl.h>" "#include <stdio.h>"
                   "#include <time.h>" "#include <unistd.h>" "#include <sys/mman.h>"
                   "#include <sys/prctl.h>" "#include <sys/resource.h>" "#include <sys/vfs.h>"
                   "#include <sys/wait.h>")
       (defun ,name ,arguments
         (ffi:c-inline ,arguments ,(sublis '((:octets . :object) (:address . :long)) types)
                       (values :long :int)
                       ,(format nil "{ long result = (long)~a(~{~a~^, ~}); int number = errno;
                                       @(return 0) = result; @(return 1) = number; }"
                                c-name expressions))))))

(defvar *lock* (mp:make-lock :name "lisp-perf agent"))

;;; A fork waits while a thread of ours is at work, or the child would find our locks taken for ever.

(ffi:clines "#include <pthread.h>"
            "static pthread_mutex_t at_work = PTHREAD_MUTEX_INITIALIZER;
             static void begin_work(void) { pthread_mutex_lock(&at_work); }
             static void end_work(void) { pthread_mutex_unlock(&at_work); }")

(defvar *at-work-p* nil)

(defun call-undisturbed (function)
  (mp:without-interrupts
    (if (and *current-chore* (not *at-work-p*))
        (let ((*at-work-p* t))
          (ffi:c-inline () () :void "begin_work()" :one-liner t)
          (unwind-protect (funcall function)
            (ffi:c-inline () () :void "end_work()" :one-liner t)))
        (funcall function))))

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

(defun reference-mark (reference)
  (let ((code (weak-reference-value reference)))
    (or (and code (code-address code)) 0)))

;;; ECL has one list of its threads. It is what the program gets from MP:ALL-PROCESSES, and also
;;; where the collector finds their Lisp stacks. So we show the collector ours, which are not in it.

(ffi:clines "#if ECL_VERSION_NUMBER == 210201
             #define lock_list() while (!__sync_bool_compare_and_swap( \\
               &cl_core.processes_spinlock, ECL_NIL, ecl_process_env()->own_process)) sched_yield()
             #define unlock_list() __atomic_store_n(&cl_core.processes_spinlock, ECL_NIL, \\
                                                    __ATOMIC_SEQ_CST)
             #elif ECL_VERSION_NUMBER > 210201 && ECL_VERSION_NUMBER <= 240510
             #define lock_list() pthread_mutex_lock(&cl_core.processes_lock)
             #define unlock_list() pthread_mutex_unlock(&cl_core.processes_lock)
             #endif
             #ifdef lock_list
             #include <dlfcn.h>
             extern void GC_push_all(void *from, void *to);
             extern void (*GC_get_push_other_roots(void))(void);
             extern void GC_set_push_other_roots(void (*push)(void));
             static cl_object unlisted = ECL_NIL;
             static void (*push_other_roots)(void);
             static void push_unlisted(void)
             { GC_push_all(&unlisted, &unlisted + 1);
               for (cl_object rest = unlisted; !Null(rest); rest = ECL_CONS_CDR(rest)) {
                 cl_env_ptr env = ECL_CONS_CAR(rest)->process.env;
                 if (!env) continue;
                 GC_push_all(env, env + 1);
                 GC_push_all(env->stack, env->stack_top);
                 GC_push_all(env->frs_org, env->frs_top + 1);
                 GC_push_all(env->bds_org, env->bds_top + 1); }
               push_other_roots(); }
             static void unlist(cl_object thread, cl_object library)
             { cl_object kept = ecl_list1(thread);
               for (cl_object rest = unlisted; !Null(rest); rest = ECL_CONS_CDR(rest))
                 if (ECL_CONS_CAR(rest)->process.env) kept = ecl_cons(ECL_CONS_CAR(rest), kept);
               if (!push_other_roots) {
                 /* The collector calls us from now on, even while ECL closes its libraries. */
                 Dl_info code;
                 library->cblock.locked = 1;
                 if (dladdr((void *)push_unlisted, &code))
                   dlopen(code.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
                 push_other_roots = GC_get_push_other_roots();
                 GC_set_push_other_roots(push_unlisted); }
               unlisted = kept;
               lock_list();
               struct ecl_vector *all = &cl_core.processes->vector;
               for (cl_index at = 0; at < all->fillp; at++)
                 if (all->self.t[at] == thread) {
                   for (all->fillp--; at < all->fillp; at++) all->self.t[at] = all->self.t[at + 1];
                   break; }
               unlock_list(); }
             #else
             #define unlist(thread, library)
             #endif")

(defun make-thread (name function)
  (ffi:c-inline () () :void
                "{ static int done; if (!done++) pthread_atfork(begin_work, end_work, end_work); }")
  (let ((thread (mp:process-run-function name function)))
    (call-exclusively
     (lambda () (ffi:c-inline (thread) (:object) :void "unlist(#0, Cblock)" :one-liner t)))
    thread))

(defun join-thread (thread)
  (mp:process-join thread))
