;;;; Keeping the journal in step with the code: what both strategies share.

(in-package #:lisp-perf-agent)

(defstruct (piece (:copier nil) (:predicate nil))
  "A piece of code that may yet move or be freed, as the journal last saw it."
  (reference nil)
  (address 0 :type address)
  (first-index 0 :type index)
  (ranges '() :type list)
  (file nil :type (or null string)))

(defstruct (agent (:copier nil) (:predicate nil))
  (journal nil :type journal)
  (directory "" :type string)
  (strategy :hooks :type (member :hooks :snapshot))
  (pin-p t)
  (temporary-p nil)
  (pieces '() :type list)
  ;; Why it has given up.
  (failure nil :type (or null string))
  ;; True in a forked child that has neither made nor moved code. It has no files until then.
  (dormant-p nil)
  ;; The journal is right up to this time. It is 0 until all existing code is in it.
  (trusted 0 :type nanoseconds)
  ;; The rest serves the strategy :SNAPSHOT.
  (collections 0 :type integer)
  (watcher nil :type (or null chore)))

(declaim (type (or null agent) *agent*))
(defvar *agent* nil "The agent, while it runs.")

(defconstant +batch-size+ 200
  "Pieces go to the files this many at a time, which bounds the buffers and any collector's wait.")

(defconstant +dormant-size+ 16384
  "A child that has this many octets of records, though no code of its own, writes them.")

(declaim (ftype (function (agent) *) follow-fork leave-journal follow-code synchronize))
(defun follow-fork (agent)
  (unless (= (journal-process (agent-journal agent)) (process-id))
    (setf (agent-journal agent) (inherit-journal (agent-journal agent) (agent-directory agent))
          ;; Only the files can say that snapshots are still being taken.
          (agent-dormant-p agent) (eq (agent-strategy agent) :hooks))
    (publish-trust (agent-journal agent) (agent-trusted agent) nil)))

(defun leave-journal (agent)
  "Marks the time after which AGENT no longer follows code, and closes its files."
  (ignore-errors
   (follow-fork agent)
   (let ((journal (agent-journal agent)))
     (unless (journal-opened-p journal)
       (mark-process journal))
     (when (agent-failure agent)
       (ignore-errors (publish-failure journal (agent-failure agent))))
     (publish-trust journal (min (agent-trusted agent) (journal-time journal)) t)))
  (close-journal (agent-journal agent)))

(declaim (ftype (function (t) (values string &optional)) describe-failure))
(defun describe-failure (reason)
  (or (ignore-errors (with-standard-io-syntax
                       (let ((*print-readably* nil))
                         (substitute-if-not #\Space #'graphic-char-p (princ-to-string reason)))))
      "an error that cannot be printed"))

(declaim (ftype (function (agent t) *) give-up))
(defun give-up (agent reason)
  "The caller has AGENT to itself. The hooks stay, and do nothing. The reason goes only to the
journal: any other descriptor, standard error too, may by now be a file of the program's."
  (when (eq *agent* agent)
    (setf *agent* nil
          (agent-failure agent) (describe-failure reason))
    (leave-journal agent)))

(declaim (ftype (function (journal list (or null string) address keyword) *) record-ranges))
(defun record-ranges (journal ranges file address state)
  (record-file journal file (range-date (first ranges)))
  (dolist (range ranges)
    (record-load journal range address state)
    (setf (range-places range) '())))

(declaim (ftype (function (agent piece) (values t &optional)) follow-piece))
(defun follow-piece (agent piece)
  "Records what has become of PIECE. Returns :MOVED, :GONE, or NIL if it is where it was."
  (let* ((journal (agent-journal agent))
         (code (weak-reference-value (piece-reference piece)))
         (address (and code (code-address code)))
         (ranges (piece-ranges piece)))
    (unless (eql address (piece-address piece))
      (cond ((< (piece-first-index piece) (journal-first-index journal))
             (dolist (range ranges)
               (record-vacancy journal range (piece-address piece)))
             (when address
               (setf (piece-first-index piece) (journal-next-index journal)
                     (agent-dormant-p agent) nil)
               (record-ranges journal ranges (piece-file piece) address :movable)))
            (address
             (loop for range in ranges
                   for index from (piece-first-index piece)
                   do (record-move journal range index (piece-address piece) address)))
            (t (record-free journal (piece-first-index piece) (length ranges))))
      (when address
        (setf (piece-address piece) address))
      (if address :moved :gone))))

(defun follow-code (agent)
  "Returns true if any piece has moved or gone."
  (let ((changed-p nil))
    (flet ((gone-p (piece)
             (let ((fate (follow-piece agent piece)))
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
                 (when (> (output-size (journal-output journal)) +dormant-size+)
                   (setf (agent-dormant-p agent) nil))
                 (unless (agent-dormant-p agent)
                   (flush-journal journal))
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
      (setf (agent-dormant-p agent) nil)
      (record-ranges journal ranges file address state)
      (when (eq state :movable)
        (push (make-piece :reference (make-weak-reference code) :address address
                          :first-index first-index :ranges ranges :file file)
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
