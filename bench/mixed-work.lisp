;;; Five kinds of work, one after the other. $WORK is how much of each, in percent.
(defpackage #:mixed (:use #:common-lisp))
(in-package #:mixed)

(defun label (n)
  (length (format nil "order ~d of ~a" n :shop)))

(defun rank (n)
  (first (sort (loop for i below 12 collect (mod (* (+ n i) 7919) 101)) #'<)))

(defvar *table* (make-hash-table :test 'equal))

(defun tally (n)
  (loop for i below 6 sum (incf (gethash (list (mod n 500) i) *table* 0))))

(defun mix (n)
  (let ((value (logand n #xfffff)))
    (dotimes (i 400 value)
      (setf value (logand (+ i (* value 31)) #xfffff)))))

(defun parse (n)
  (loop repeat 4 sum (parse-integer "1234567890" :start (mod n 3))))

(let ((count (* 400 (parse-integer (or (sb-ext:posix-getenv "WORK") "100")))))
  (dolist (job '(label rank tally mix parse))
    (dotimes (n count)
      (funcall job n))))
