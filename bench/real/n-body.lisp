;;; Bodies that pull on each other, for WORK_SECONDS. ATTRACT has the fault: MAP on untyped vectors.

(defpackage #:n-body (:use #:common-lisp))
(in-package #:n-body)

(defstruct body position velocity mass)

(defun random-vector ()
  (vector (random 1d0) (random 1d0) (random 1d0)))

(defun attract (body other step)
  (let* ((offset (map 'vector #'- (body-position other) (body-position body)))
         (square (+ 1d-2 (reduce #'+ (map 'vector #'* offset offset))))
         (pull (/ (* step (body-mass other)) (* square (sqrt square)))))
    (setf (body-velocity body)
          (map 'vector (lambda (speed way) (+ speed (* pull way))) (body-velocity body) offset))))

(defun move (body step)
  (dotimes (axis 3)
    (incf (svref (body-position body) axis) (* step (svref (body-velocity body) axis)))))

(defun advance (bodies step)
  (dolist (body bodies)
    (dolist (other bodies)
      (unless (eq body other)
        (attract body other step))))
  (dolist (body bodies)
    (move body step)))

(defun main (seconds)
  (loop with bodies = (loop repeat 50
                            collect (make-body :position (random-vector)
                                               :velocity (random-vector)
                                               :mass (random 1d0)))
        with end = (+ (get-internal-real-time) (* seconds internal-time-units-per-second))
        while (< (get-internal-real-time) end)
        do (advance bodies 1d-3)))

(main (parse-integer (sb-ext:posix-getenv "WORK_SECONDS")))
