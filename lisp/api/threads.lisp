;;;; Threads. Each keeps its own state, so that wrappers share nothing and take no lock.

(in-package #:lisp-perf-base)

(defvar *suspended* nil
  "True while the profiler works for itself. Wrappers then only pass calls on.")

(defmacro with-wrappers-suspended (&body body)
  `(let ((*suspended* t))
     ,@body))

(defstruct (lane (:constructor nil))
  "One thread's state. Its users include this structure."
  (thread (current-thread))
  (name (princ-to-string (or (thread-name (current-thread)) "thread"))))

(defconstant +cache-size+ 256)

(defstruct (lanes (:constructor make-lanes (maker)))
  "The lanes of all threads. MAKER is given this structure, and returns a lane for this thread."
  (maker nil :type function :read-only t)
  (lock (make-lock "lisp-perf lanes") :read-only t)
  (list '() :type list)
  (cache (make-array +cache-size+ :initial-element nil) :type simple-vector))

(declaim (ftype (function (lanes) (values lane &optional)) find-lane current-lane)
         (ftype (function (lanes) (values list &optional)) all-lanes finished-lanes)
         (ftype (function (lanes) *) clear-lanes))

(defun add-lane (lanes)
  (with-lock ((lanes-lock lanes))
    (let ((lane (funcall (lanes-maker lanes) lanes)))
      (pushnew lane (lanes-list lanes))
      lane)))

(defun find-lane (lanes)
  (with-wrappers-suspended
    ;; CLEAR-LANES replaces the cache after the list, so a cleared lane cannot get into the new one.
    (let ((cache (lanes-cache lanes)))
      (setf (svref cache (mod (thread-hash) +cache-size+))
            (or (find (current-thread) (lanes-list lanes) :key #'lane-thread)
                (add-lane lanes))))))

(declaim (inline current-lane))
(defun current-lane (lanes)
  (declare #.*hot-path*)
  (let ((lane (svref (lanes-cache lanes) (logand (thread-hash) (1- +cache-size+)))))
    (if (and lane (eq (lane-thread lane) (current-thread)))
        lane
        (find-lane lanes))))

(defun all-lanes (lanes)
  "The lanes, oldest first."
  (reverse (lanes-list lanes)))

(defun finished-lanes (lanes)
  "The lanes whose threads have ended."
  (remove-if #'thread-alive-p (lanes-list lanes) :key #'lane-thread))

(defun clear-lanes (lanes)
  (with-lock ((lanes-lock lanes))
    (setf (lanes-list lanes) '()
          (lanes-cache lanes) (make-array +cache-size+ :initial-element nil))))
