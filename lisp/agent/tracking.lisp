;;;; Keeping the journal in step with the code: what both strategies share.

(in-package #:lisp-perf-agent)

(defstruct (agent (:copier nil) (:predicate nil))
  (journal nil :type journal)
  (directory "" :type string)
  (strategy :hooks :type (member :hooks :snapshot))
  (pin-p t)
  (temporary-p nil)
  (pieces (make-piece-table) :type piece-table)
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

(defconstant +group-size+ 200
  "Pieces go to the files this many at a time, which bounds the buffers and any collector's wait.")

(defconstant +dormant-size+ 16384
  "A child that has this many octets of records, though no code of its own, writes them.")

(declaim (ftype (function (agent) (values boolean &optional)) has-pieces-p))
(defun has-pieces-p (agent)
  (plusp (table-count (agent-pieces agent))))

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

(declaim (ftype (function (agent piece t) (values t &optional)) follow-piece))
(defun follow-piece (agent piece code)
  "Records what has become of PIECE. Returns :MOVED, :GONE, or NIL if it is where it was."
  (let* ((journal (agent-journal agent))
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
  (let* ((table (agent-pieces agent))
         (references (table-references table))
         (marks (table-marks table))
         (changed-p nil))
    (loop for index of-type fixnum from (1- (table-count table)) downto 0
          for reference = (svref references index)
          for mark = (reference-mark reference)
          unless (eql mark (svref marks index))
            do (setf (svref marks index) mark)
               (let ((fate (follow-piece agent (svref (table-pieces table) index)
                                         (weak-reference-value reference))))
                 (when fate
                   (setf changed-p t))
                 (when (eq fate :gone)
                   (remove-piece table index))))
    changed-p))

(defun synchronize (agent)
  "Takes a new snapshot if there has been a collection since the last. The time between the two is
in doubt, unless every piece is where it was and cannot have been elsewhere."
  (let* ((now (collection-count))
         (before (shiftf (agent-collections agent) now)))
    (when (and (has-pieces-p agent)
               (/= now before)
               (or (follow-code agent) (and (code-may-return-p) (> now (1+ before)))))
      (record-doubt (agent-journal agent) (agent-trusted agent)))))

(defmacro with-function ((name parameters &body its-body) &body body)
  "NAME is on the stack. A thread that would allocate nothing else is spared a page of the heap."
  `(flet ((,name ,parameters ,@its-body))
     (declare (dynamic-extent #',name))
     ,@body))

(declaim (ftype (function (agent function) *) update-alone update))
(defun update-alone (agent function)
  "Calls FUNCTION to add records, and writes them. The caller has AGENT to itself."
  (let ((failure "an update was cut short"))
    (unwind-protect
         (handler-case
             (let ((snapshot-p (eq (agent-strategy agent) :snapshot)))
               (follow-fork agent)
               (let ((journal (agent-journal agent)))
                 (setf (journal-time journal) (host-time))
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
  (with-function (work () (when (eq *agent* agent) (update-alone agent function)))
    (call-exclusively #'work)))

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
        (add-piece (agent-pieces agent)
                   (make-piece :address address :first-index first-index :ranges ranges :file file)
                   code)))))

(declaim (ftype (function (agent list t) *) add-code))
(defun add-code (agent codes places-p)
  "Puts CODES into the journal. Their names are made first, since that may need the Lisp's locks."
  (loop with rest = codes
        while rest
        do (let ((group (loop repeat +group-size+
                              while rest
                              collect (let ((code (pop rest)))
                                        (multiple-value-bind (ranges file)
                                            (code-ranges code places-p)
                                          (list code ranges file))))))
             (update agent (lambda ()
                             (loop for (code ranges file) in group
                                   do (record-code agent code ranges file)))))))

(declaim (ftype (function (function) *) call-with-agent))
(defun call-with-agent (function)
  "Calls FUNCTION with the agent, if it runs. An error stops the agent and not the program."
  (let ((agent *agent*))
    (when agent
      (with-function (work ()
                       (let ((*break-on-signals* nil))
                         (handler-case (funcall function agent)
                           (serious-condition (condition)
                             (call-exclusively (lambda () (give-up agent condition)))))))
        (call-undisturbed #'work)))))

;;; What adapters call

(declaim (ftype (function (list) *) note-new-code))
(defun note-new-code (codes)
  (call-with-agent (lambda (agent) (add-code agent codes t))))

(declaim (ftype (function (list) *) note-collection))
(defun note-collection (totals)
  "No other thread runs, and none has been stopped inside CALL-EXCLUSIVELY. A forked child leaves out
the TOTALS, which are no reason for it to have files."
  (let ((agent *agent*))
    (when (and agent (eq (agent-strategy agent) :hooks))
      (update-alone agent (lambda ()
                            (let ((journal (agent-journal agent)))
                              (when (and totals (zerop (journal-first-index journal)))
                                (record-collection journal totals)))
                            (follow-code agent))))))

(declaim (ftype (function (function) *) note-first-totals))
(defun note-first-totals (get-totals)
  "The totals of later collections count from these."
  (let ((agent *agent*))
    (when (and agent (eq (agent-strategy agent) :hooks))
      (update agent (lambda ()
                      (let ((totals (funcall get-totals)))
                        (when totals
                          (record-collection (agent-journal agent) totals))))))))

(declaim (ftype (function (integer string) *) note-thread))
(defun note-thread (id name)
  (with-function (note (agent)
                   (with-function (record () (record-thread (agent-journal agent) id name))
                     (update agent #'record)))
    (call-with-agent #'note)))
