;;;; The allocation part of the host interface, where the allocator cannot be watched.

(in-package #:lisp-perf-host)

(defun thread-bytes ()
  ;; ECL's own SI:GC-STATS adds to bignums that all threads share, without a lock, and can hang.
  (logand most-positive-fixnum
          #+sbcl (sb-ext:get-bytes-consed)
          #+ccl (ccl::total-bytes-allocated)
          #+ecl (ffi:c-inline () () :long "{ ecl_disable_interrupts();
                                             @(return) = GC_get_total_bytes();
                                             ecl_enable_interrupts(); }")))

(defun count-bytes-exactly (exactly)
  (declare (ignorable exactly)))

(defun allocation-obstacle ()
  (format nil "it needs a threaded SBCL on x86-64 with the default collector, and this is ~a on ~a"
          (lisp-implementation-type) (machine-type)))

(defun send-allocation-samples (segment)
  (declare (ignorable segment)))

(defun stop-allocation-samples ()
  nil)
