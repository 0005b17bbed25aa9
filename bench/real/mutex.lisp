;;; Threads that count visits under one mutex, for WORK_SECONDS. RECORD-VISIT takes it.

(defpackage #:visits (:use #:common-lisp))
(in-package #:visits)

(defvar *lock* (sb-thread:make-mutex :name "visits"))
(defvar *counts* (make-hash-table))

(defun record-visit (page)
  (sb-thread:with-mutex (*lock*)
    (incf (gethash page *counts* 0))))

(defun visitor (end)
  (loop while (< (get-internal-real-time) end)
        do (dotimes (page 1000)
             (record-visit page))))

(defun main (seconds)
  (let ((end (+ (get-internal-real-time) (* seconds internal-time-units-per-second))))
    (mapc #'sb-thread:join-thread
          (loop repeat 4
                collect (sb-thread:make-thread #'visitor :name "visitor" :arguments (list end))))))

(main (parse-integer (sb-ext:posix-getenv "WORK_SECONDS")))
