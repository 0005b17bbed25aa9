;;;; Work that goes on beside the program, in threads that the program cannot tell from none: the
;;;; Lisp does not list them, and they step aside for a fork.

(in-package #:lisp-perf-agent)

(defstruct (chore (:constructor make-chore (name function inherited-p)) (:copier nil)
                  (:predicate nil))
  (name "" :type string)
  ;; NIL once it has nothing more to do.
  (function nil :type (or null function))
  (inherited-p nil)
  (process 0 :type integer)
  (wanted-p nil)
  (thread nil))

(defvar *chores* '() "Those that have been started, and not stopped.")

(declaim (ftype (function (chore) *) perform-chore resume-chore pause-chore stop-chore))
(defun perform-chore (chore)
  (let ((*current-chore* chore))
    (loop while (and (chore-wanted-p chore) (chore-function chore))
          do (let ((seconds (funcall (the function (chore-function chore)))))
               (if seconds
                   (sleep seconds)
                   (setf (chore-function chore) nil))))))

(defun resume-chore (chore)
  (when (and (not (chore-thread chore))
             (chore-function chore)
             (or (chore-inherited-p chore) (= (chore-process chore) (process-id))))
    (setf (chore-process chore) (process-id)
          (chore-wanted-p chore) t
          (chore-thread chore) (make-thread (chore-name chore) (lambda () (perform-chore chore))))))

(defun pause-chore (chore)
  (let ((thread (chore-thread chore)))
    (setf (chore-wanted-p chore) nil)
    ;; A fork that we did not see has left the thread behind.
    (when (and thread (= (chore-process chore) (process-id)) (not (eq chore *current-chore*)))
      (join-thread thread))
    (setf (chore-thread chore) nil)))

(declaim (ftype (function (string function &key (:inherited t)) (values chore &optional))
                start-chore))
(defun start-chore (name function &key inherited)
  "Calls FUNCTION again and again in a thread. It returns the seconds to wait, which must be a small
part of one, or NIL to end. A forked child goes on with it only if it is INHERITED."
  (let ((chore (make-chore name function inherited)))
    (setf (chore-process chore) (process-id))
    (when (call-exclusively (lambda () (not (rest (push chore *chores*)))))
      (conceal-chores t))
    (resume-chore chore)
    chore))

(defun stop-chore (chore)
  "Waits for the end of CHORE's thread. Every chore needs this, also one that has ended."
  (setf (chore-function chore) nil)
  (pause-chore chore)
  (unless (call-exclusively (lambda () (setf *chores* (remove chore *chores*))))
    (conceal-chores nil)))

(declaim (ftype (function () *) stop-chores))
(defun stop-chores ()
  (mapc #'stop-chore *chores*))
