;;;; What each Lisp's file in this folder defines, beyond what the agent's adapter has.

(in-package #:lisp-perf-host)

(deftype nanoseconds () '(and fixnum unsigned-byte))

(declaim
 ;; The monotonic clock. Where the Lisp permits, this and THREAD-BYTES allocate nothing.
 (ftype (function () (values nanoseconds &optional)) clock)
 ;; A running total of what this thread has allocated. Only differences mean anything.
 (ftype (function () (values fixnum &optional)) thread-bytes)
 ;; Turns on or off whatever THREAD-BYTES needs in order to be exact.
 (ftype (function (t) *) count-bytes-exactly)

 (ftype (function () (values t &optional)) current-thread)
 ;; A number that stays the same for the current thread and often differs between threads.
 (ftype (function () (values fixnum &optional)) thread-hash)
 (ftype (function (t) *) thread-name thread-alive-p)
 (ftype (function (string) *) make-lock)
 ;; A thread may take a lock that it holds.
 (ftype (function (t function) *) call-with-lock)

 ;; (WRAP NAME KIND WRAPPER) makes each call of NAME a call of WRAPPER with a function and
 ;; arguments, which it must apply. KIND, a symbol, tells apart the wrappers of one name.
 ;; Returns false if this Lisp cannot wrap that function.
 (ftype (function (t symbol function) *) wrap)
 (ftype (function (t symbol) *) unwrap wrapped-p)
 ;; Two macros let a wrapper see that only tail calls lie between another wrapper and itself.
 ;; (OWN-FRAME) is a fixnum for the running call, and (CALLED-BY-FRAME-P FRAME) is true if the
 ;; running call returns straight to that one. It is false where the Lisp cannot tell.

 ;; The constants of a function's code and what it closes over, and the names that it calls. For a
 ;; generic function, those of its methods.
 (ftype (function (function) (values list &optional)) references)
 (ftype (function (package) *) internal-package-p)

 ;; False if the sampler gets all its names from the heap.
 (ftype (function () *) needs-agent-p)
 ;; (SPAWN PATH ARGUMENTS) returns a child and UTF-8 streams for its input, output and errors.
 (ftype (function (string list) *) spawn)
 ;; Returns the exit status, or NIL if a signal ended the child.
 (ftype (function (t) *) wait-for-child)
 (ftype (function (stream) *) stream-descriptor)
 (ftype (function (string) *) environment-variable)
 ;; A pathname as the operating system spells it.
 (ftype (function (pathname) *) native-name)
 ;; access(2): MODE is 0 for "exists", or a sum of 1 (execute) and 2 (write).
 (ftype (function (string fixnum) *) file-access-p)

 ;; Has the named function called before the Lisp exits or saves itself.
 (ftype (function (symbol) *) call-at-exit)
 (ftype (function (symbol) *) add-module-provider)

 ;; Why allocation cannot be sampled here, or NIL.
 (ftype (function () *) allocation-obstacle)
 ;; Sends samples to the lisp-perf program, through that shared memory. Returns NIL, or why not.
 (ftype (function (fixnum) (values (or null string) &optional)) send-allocation-samples)
 (ftype (function () *) stop-allocation-samples))

(define-c-function c-prctl "prctl" :int :int :long)

(define-c-function c-waitpid "waitpid" :int :int :octets :int)

(declaim (ftype (function (integer) *) allow-to-read reap-orphan))
(defun reap-orphan (process)
  "An orphan becomes our child if we are the first process of a container."
  (c-waitpid process (make-array 4 :element-type '(unsigned-byte 8)) 0))

(defun allow-to-read (process)
  "Tells the Yama security module that PROCESS may read our memory; or, for 0, that none may."
  (c-prctl #x59616d61 process)) ; PR_SET_PTRACER

(defmacro with-lock ((lock) &body body)
  `(call-with-lock ,lock (lambda () ,@body)))

(eval-when (:compile-toplevel :load-toplevel :execute)
  (defparameter *hot-path* '(optimize (speed 1) (safety 0) (debug 0))
    "The policy of code that runs on every wrapped call. Write (DECLARE #.*HOT-PATH*)."))
