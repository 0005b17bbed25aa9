;;;; The clock of SBCL's hot paths: spans, counted calls and the allocator's hook.

(in-package #:lisp-perf-agent)

(declaim (inline quick-clock) (ftype (function () (values nanoseconds &optional)) quick-clock))
(defun quick-clock ()
  "MONOTONIC-TIME, in line."
  (declare (optimize (safety 0) (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (let ((timespec (make-array 2 :element-type 'sb-ext:word)))
    (declare (dynamic-extent timespec))
    (sb-sys:with-pinned-objects (timespec)
      (sb-alien:alien-funcall
       (sb-alien:extern-alien "clock_gettime"
                              (function sb-alien:void sb-alien:int sb-sys:system-area-pointer))
       +clock-monotonic+ (sb-sys:vector-sap timespec)))
    (+ (* (the (unsigned-byte 32) (aref timespec 0)) 1000000000)
       (the (unsigned-byte 30) (aref timespec 1)))))
