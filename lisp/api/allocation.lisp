;;;; Allocation samples as a saved profile.

(in-package #:lisp-perf-allocation)

(declaim (ftype (function (&optional (or null real)) (values function &optional))
                start-allocation-profile)
         (ftype (function (fixnum) *) profile-allocation-until-exit))

(defun allocation-document (nodes duration)
  (let ((document (make-document "alloc" "bytes" "samples" duration))
        (stacks (make-array (length nodes) :initial-element nil))
        (threads (make-array (length nodes))))
    (dotimes (index (length nodes))
      (destructuring-bind (&key (thread "") parent (name "") kind file form (count 0) (bytes 0))
          (aref nodes index)
        (if parent
            (setf (aref threads index) (aref threads parent)
                  (aref stacks index)
                  (add-stack document (aref stacks parent)
                             (add-function document name :kind kind :file file :form form)))
            (setf (aref threads index) (add-thread document thread)))
        (when (plusp count)
          (when (string= name "[lost]")
            (add-note document "There were too many distinct stacks; the rest count as [lost]."))
          (add-tally document (aref stacks index) (aref threads index) count bytes))))
    (document-text document)))

(defun start-allocation-profile (&optional seconds)
  "Samples allocation, for at most SECONDS if that is given. Returns a function that stops it and
returns the saved profile."
  (let* ((obstacle (allocation-obstacle))
         (start (clock))
         (deadline (min most-positive-fixnum
                        (if seconds (+ start (round (* seconds 1000000000))) most-positive-fixnum))))
    (when obstacle
      (fail 'profiler-error "Allocation cannot be sampled here: ~a. PROFILE counts the bytes of ~
                             chosen functions." obstacle))
    (start-allocation-sampling deadline)
    (lambda ()
      (let ((duration (- (min (clock) deadline) start)))
        (with-wrappers-suspended
          (allocation-document (stop-allocation-sampling) duration))))))

(defun profile-allocation-until-exit (segment)
  "For \"lisp-perf run -e alloc\", which calls this before the user's program."
  (let ((obstacle (or (allocation-obstacle) (send-allocation-samples segment))))
    (when obstacle
      (format *error-output* "~&lisp-perf: this Lisp's allocation is not sampled: ~a~%" obstacle))))
