;;;; What "lisp-perf doctor" profiles. CL-USER::COLLECT-GARBAGE is defined before this.

(defpackage #:self-test (:use #:common-lisp))
(in-package #:self-test)

(declaim (notinline burn descend before-collection after-collection))
(setf *compile-verbose* nil)

(defun burn ()
  (loop with end = (+ (get-internal-run-time) (floor internal-time-units-per-second 5))
        sum (let ((state 1))
              (declare (type (unsigned-byte 24) state))
              (dotimes (i 200000 state)
                (setf state (logand (+ (* state 5) 1) #xffffff))))
        until (> (get-internal-run-time) end)))

;; Deeper than the 127 frames at which the kernel stops.
(defun descend (depth)
  (1+ (if (zerop depth) (burn) (descend (1- depth)))))

(defun before-collection () (1+ (descend 150)))
(defun after-collection () (1+ (burn)))

(dolist (name '(burn descend before-collection after-collection))
  (compile name))

(before-collection)
(cl-user::collect-garbage)
(after-collection)
