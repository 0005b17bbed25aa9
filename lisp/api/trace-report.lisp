;;;; The last trace as nested lists and as a saved profile.

(in-package #:lisp-perf-trace)

(declaim (ftype (function () (values list &optional)) tape-structure)
         (ftype (function () (values string &optional)) trace-document))

(defun replay-tape (tracing tape enter leave)
  "Calls (ENTER NAME TIME) and (LEAVE TIME) in pairs, with times from the start. Calls
that had not returned end with the trace."
  (let ((duration (- (tracing-end tracing) (tracing-start tracing)))
        (time 0)
        (depth 0))
    (dotimes (index (tape-fill tape))
      (let ((mark (aref (tape-marks tape) index)))
        ;; Another thread may have logged an event before the start, or half of one at the end.
        (setf time (min duration
                        (max time (- (aref (tape-times tape) index) (tracing-start tracing)))))
        (cond ((/= mark +exit+)
               (incf depth)
               (funcall enter (svref (tracing-names tracing) (1- mark)) time))
              ((plusp depth) (decf depth) (funcall leave time)))))
    (loop repeat depth do (funcall leave duration))))

(defun tape-calls (tracing tape)
  (let ((open (list (list :children '()))))
    (replay-tape tracing tape
                 (lambda (name time)
                   (push (list :name name :start time :end nil :thread (lane-name tape)
                               :children '())
                         open))
                 (lambda (time)
                   (let ((call (pop open)))
                     (setf (getf call :end) time
                           (getf call :children) (nreverse (getf call :children)))
                     (push call (getf (first open) :children)))))
    (nreverse (getf (first open) :children))))

(defun tape-structure ()
  "The outermost calls of the last RECORD, by thread and then in time order. Each is a property
list: :NAME, :START and :END in nanoseconds from the beginning, :THREAD (its name), and :CHILDREN, a
list of the same kind."
  (with-wrappers-suspended
    (let ((tracing *last-tracing*))
      (loop for tape in (last-tapes) nconc (tape-calls tracing tape)))))

(defun add-tape (document tracing tape)
  (let ((thread (add-thread document (lane-name tape)))
        (tallies (make-hash-table))
        (spans '())
        (open '())
        (depth 0)
        (previous-time 0))
    (flet ((tally (stack)
             (or (gethash stack tallies) (setf (gethash stack tallies) (list 0 0))))
           (innermost-stack ()
             (car (first open))))
      (flet ((advance (time)
               (when open
                 (incf (second (tally (innermost-stack))) (- time previous-time)))
               (setf previous-time time)))
        (replay-tape tracing tape
                     (lambda (name time)
                       (advance time)
                       (let* ((function (add-named-function document name))
                              (stack (add-stack document (innermost-stack) function)))
                         (incf (first (tally stack)))
                         (push (list function depth time time) spans)
                         (push (cons stack (first spans)) open)
                         (incf depth)))
                     (lambda (time)
                       (advance time)
                       (decf depth)
                       (setf (fourth (cdr (pop open))) time)))))
    (dolist (span (nreverse spans))
      (apply #'add-span document thread span))
    (maphash (lambda (stack tally) (apply #'add-tally document stack thread tally)) tallies)))

(defun trace-document ()
  "The last trace, as the text of a saved profile."
  (with-wrappers-suspended
    (let* ((tracing *last-tracing*)
           (document (make-document "trace" "nanoseconds" "calls"
                                    (- (tracing-end tracing) (tracing-start tracing)))))
      (dolist (tape (tracing-tapes tracing))
        (when (plusp (tape-fill tape))
          (add-tape document tracing tape)))
      (when (overflow-message)
        (add-note document (overflow-message)))
      (document-text document))))
