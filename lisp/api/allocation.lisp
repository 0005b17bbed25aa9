;;;; Allocation samples as a saved profile.

(in-package #:lisp-perf-allocation)

(declaim (ftype (function (&optional (or null real) t) (values function &optional))
                start-allocation-profile)
         (ftype (function (fixnum) *) profile-allocation-until-exit))

(defun add-node (document parent files node)
  "Returns NODE's stack. Functions of one name are one, with the file that FILES has for that name."
  (destructuring-bind (&key (name "") kind file definition place &allow-other-keys) node
    (let ((first-file (or (gethash name files) (setf (gethash name files) (or file "")))))
      (add-stack document parent
                 (add-function document name :kind kind :file file :definition definition)
                 (and (or (search "LAMBDA " name) (equal file first-file)) place)))))

(defun allocation-document (nodes duration only-thread)
  (let ((document (make-document "alloc" "bytes" "samples" duration))
        (stacks (make-array (length nodes) :initial-element nil))
        (threads (make-array (length nodes) :initial-element nil))
        (files (make-hash-table :test #'equal)))
    (dotimes (index (length nodes))
      (destructuring-bind (&key (thread "") object parent (name "") (count 0) (bytes 0)
                           &allow-other-keys)
          (aref nodes index)
        (cond ((not parent)
               (when (or (not only-thread) (eq object only-thread))
                 (setf (aref threads index) (add-thread document thread))))
              ((setf (aref threads index) (aref threads parent))
               (setf (aref stacks index)
                     (add-node document (aref stacks parent) files (aref nodes index)))
               (when (plusp count)
                 (when (string= name "[lost]")
                   (add-note document
                             "There were too many distinct stacks; the rest count as [lost]."))
                 (add-tally document (aref stacks index) (aref threads index) count bytes))))))
    (document-text document)))

(defun start-allocation-profile (&optional seconds only-thread)
  "Samples allocation, for at most SECONDS and in ONLY-THREAD if those are given. Returns a function
that stops it and returns the saved profile, which \"lisp-perf locate\" gives its lines."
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
          (allocation-document (stop-allocation-sampling) duration only-thread))))))

(defun profile-allocation-until-exit (segment)
  "For \"lisp-perf run -e alloc\", which calls this before the user's program."
  (let ((obstacle (or (allocation-obstacle) (send-allocation-samples segment))))
    (when obstacle
      (format *error-output* "~&lisp-perf: this Lisp's allocation is not sampled: ~a~%" obstacle))))
