;;;; Keeping the journal in step with the code: what both strategies share.

(in-package #:lisp-perf-agent)

(defstruct (piece (:copier nil) (:predicate nil))
  "A piece of code that may yet move or be freed, as the journal last saw it."
  (reference nil)
  (address 0 :type address)
  (first-index 0 :type index)
  (ranges '() :type list))

(defstruct (agent (:copier nil) (:predicate nil))
  (journal nil :type journal)
  (directory "" :type string)
  (strategy :hooks :type (member :hooks :snapshot))
  (pin-p t)
  (temporary-p nil)
  (pieces '() :type list)
  ;; The journal is right up to this time. It is 0 until all existing code is in it.
  (trusted 0 :type nanoseconds)
  ;; The rest serves the strategy :SNAPSHOT.
  (collections 0 :type integer)
  (watcher nil))

(declaim (type (or null agent) *agent*))
(defvar *agent* nil "The agent, while it runs.")

(defconstant +batch-size+ 200
  "Pieces go to the files this many at a time, which bounds the buffers and any collector's wait.")

(declaim (ftype (function (agent) *) leave-journal))
(defun leave-journal (agent)
  "Marks the time after which AGENT no longer follows code, and closes its files."
  (let ((journal (agent-journal agent)))
    (when (= (journal-process journal) (process-id))
      (ignore-errors (publish-trust journal (min (agent-trusted agent) (journal-time journal)) t)))
    (close-journal journal)))

(declaim (ftype (function (agent t) *) give-up))
(defun give-up (agent reason)
  "The caller has AGENT to itself. The hooks stay, and do nothing."
  (when (eq *agent* agent)
    (setf *agent* nil)
    (leave-journal agent)
    (ignore-errors (say "the agent has stopped, and the program goes on: ~a" reason))))

(declaim (ftype (function (agent) *) follow-fork follow-code synchronize))
(defun follow-fork (agent)
  (unless (= (journal-process (agent-journal agent)) (process-id))
    (let ((journal (inherit-journal (agent-journal agent) (agent-directory agent))))
      (setf (agent-journal agent) journal)
      (publish-trust journal (agent-trusted agent) nil))))

(declaim (ftype (function (journal piece) (values t &optional)) follow-piece))
(defun follow-piece (journal piece)
  "Records what has become of PIECE. Returns :MOVED, :GONE, or NIL if it is where it was."
  (let* ((code (weak-reference-value (piece-reference piece)))
         (address (and code (code-address code))))
    (cond ((not address)
           (record-free journal (piece-first-index piece) (length (piece-ranges piece)))
           :gone)
          ((/= address (piece-address piece))
           (loop for range in (piece-ranges piece)
                 for index from (piece-first-index piece)
                 do (record-move journal range index (piece-address piece) address))
           (setf (piece-address piece) address)
           :moved))))

(defun follow-code (agent)
  "Returns true if any piece has moved or gone."
  (let ((changed-p nil))
    (flet ((gone-p (piece)
             (let ((fate (follow-piece (agent-journal agent) piece)))
               (when fate
                 (setf changed-p t))
               (eq fate :gone))))
      (setf (agent-pieces agent) (delete-if #'gone-p (agent-pieces agent))))
    changed-p))

(defun synchronize (agent)
  "Takes a new snapshot if there has been a collection since the last. The time between the two is
in doubt, unless every piece is where it was and cannot have been elsewhere."
  (let* ((now (collection-count))
         (before (shiftf (agent-collections agent) now)))
    (when (and (agent-pieces agent)
               (/= now before)
               (or (follow-code agent) (and (code-may-return-p) (> now (1+ before)))))
      (record-doubt (agent-journal agent) (agent-trusted agent)))))

(declaim (ftype (function (agent function) *) update-alone update))
(defun update-alone (agent function)
  "Calls FUNCTION to add records, and writes them. The caller has AGENT to itself."
  (let ((failure "an update was cut short"))
    (unwind-protect
         (handler-case
             (let ((snapshot-p (eq (agent-strategy agent) :snapshot)))
               (follow-fork agent)
               (let ((journal (agent-journal agent)))
                 (setf (journal-time journal) (monotonic-time))
                 (when snapshot-p
                   (synchronize agent))
                 (funcall function)
                 (flush-journal journal)
                 (when (and snapshot-p (plusp (agent-trusted agent)))
                   (publish-trust journal (setf (agent-trusted agent) (journal-time journal)) nil)))
               (setf failure nil))
           (serious-condition (condition) (setf failure condition)))
      (when failure
        (give-up agent failure)))))

(defun update (agent function)
  (call-exclusively (lambda ()
                      (when (eq *agent* agent)
                        (update-alone agent function)))))

(declaim (ftype (function (agent t list (or null string)) *) record-code))
(defun record-code (agent code ranges file)
  (let* ((journal (agent-journal agent))
         (first-index (journal-next-index journal))
         (address (code-address code))
         (state (code-state code)))
    (when (and address ranges)
      (record-file journal file (range-date (first ranges)))
      (dolist (range ranges)
        (record-load journal range address state)
        (setf (range-places range) '()))
      (when (eq state :movable)
        (push (make-piece :reference (make-weak-reference code) :address address
                          :first-index first-index :ranges ranges)
              (agent-pieces agent))))))

(declaim (ftype (function (agent list t) *) add-code))
(defun add-code (agent codes places-p)
  "Puts CODES into the journal. Their names are made first, since that may need the Lisp's locks."
  (loop with rest = codes
        while rest
        do (let ((batch (loop repeat +batch-size+
                              while rest
                              collect (let ((code (pop rest)))
                                        (multiple-value-bind (ranges file)
                                            (code-ranges code places-p)
                                          (list code ranges file))))))
             (update agent (lambda ()
                             (loop for (code ranges file) in batch
                                   do (record-code agent code ranges file)))))))

(declaim (ftype (function (function) *) call-with-agent))
(defun call-with-agent (function)
  "Calls FUNCTION with the agent, if it runs. An error stops the agent and not the program."
  (let ((agent *agent*))
    (when agent
      (call-undisturbed
       (lambda ()
         (let ((*break-on-signals* nil))
           (handler-case (funcall function agent)
             (serious-condition (condition)
               (call-exclusively (lambda () (give-up agent condition)))))))))))

;;; What adapters call

(declaim (ftype (function (list) *) note-new-code))
(defun note-new-code (codes)
  (call-with-agent (lambda (agent) (add-code agent codes t))))

(declaim (ftype (function () *) note-collection))
(defun note-collection ()
  "No other thread runs, and none has been stopped inside CALL-EXCLUSIVELY."
  (let ((agent *agent*))
    (when (and agent (eq (agent-strategy agent) :hooks))
      (update-alone agent (lambda () (follow-code agent))))))

(declaim (ftype (function (integer string) *) note-thread))
(defun note-thread (id name)
  (call-with-agent
   (lambda (agent) (update agent (lambda () (record-thread (agent-journal agent) id name))))))
