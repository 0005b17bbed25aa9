;;; A small program to try the profiler on: lisp-perf run -- sbcl --script examples/words.lisp
;;; It finds the closest spelling for some words. docs/tutorial.md makes it faster.

(defpackage #:words (:use #:common-lisp))
(in-package #:words)

(defun make-word (seed)
  (string-downcase (format nil "~36r" (mod (expt (+ seed 7) 23) (expt 36 9)))))

(defun make-dictionary (size)
  (let ((words '()))
    (dotimes (seed size words)
      (setf words (append words (list (make-word seed)))))))

(defun edit-distance (from to)
  (let ((row (loop for column to (length to) collect column)))
    (loop for letter across from
          for line from 1
          do (setf row (loop with left = line
                             for other across to
                             for (diagonal above) on row
                             do (setf left (min (1+ left)
                                                (1+ above)
                                                (if (char= letter other) diagonal (1+ diagonal))))
                             collect left into rest
                             finally (return (cons line rest)))))
    (first (last row))))

(defun score-words (word dictionary)
  (mapcar (lambda (entry) (cons (edit-distance word entry) entry)) dictionary))

(defun closest-word (word dictionary)
  (cdr (first (sort (score-words word dictionary) #'< :key #'car))))

(defun main ()
  (let ((dictionary (make-dictionary 25000)))
    (loop for seed from 50000 below 50008
          count (closest-word (make-word seed) dictionary) into corrected
          finally (format t "Corrected ~d words.~%" corrected))))

(main)
