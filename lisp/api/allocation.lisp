;;;; Allocation samples from the start of a program.

(in-package #:lisp-perf-allocation)

(declaim (ftype (function (fixnum) *) profile-allocation-until-exit))
(defun profile-allocation-until-exit (segment)
  "For \"lisp-perf run -e alloc\", which calls this before the user's program."
  (let ((obstacle (or (allocation-obstacle) (send-allocation-samples segment))))
    (when obstacle
      (format *error-output* "~&lisp-perf: this Lisp's allocation is not sampled: ~a~%" obstacle))))
