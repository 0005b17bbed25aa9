;;;; The strategy for a Lisp that does not tell when it collects.
;;;;
;;;; A thread looks at the count of collections every few milliseconds. While the count stays the
;;;; same, so do all addresses. When it has changed, the addresses are read again. If one
;;;; differs, the time since the last look is marked as in doubt, for the code that can move.

(in-package #:lisp-perf-agent)

(defconstant +busy-interval+ 1/500 "Seconds between looks, while some code may move.")
(defconstant +calm-interval+ 1/50 "Seconds between looks, while no code can move.")
(defconstant +busy-linger+ 1000000000
  "Nanoseconds for which looks stay frequent after code could last move. New code comes in bursts,
and a collection between two looks leaves all that was new at the first of them without names.")
(defconstant +patience+ 10
  "Wait this many times as long as a look took, up to a tenth of a second. A look holds back the
collector, and is slow where much code can move.")

(declaim (ftype (function (agent) *) look watch start-watcher stop-watcher))
(defun look (agent)
  "Returns the nanoseconds that it took to read the addresses."
  (add-code agent (unannounced-code) t)
  (values (measure-cost (lambda () (update agent (constantly nil))))))

(defun watch (agent)
  "Returns the function for a chore."
  (let ((busy-until (+ (monotonic-time) +busy-linger+)))
    (lambda ()
      (when (eq *agent* agent)
        (let ((cost 0))
          (call-with-agent (lambda (agent) (setf cost (look agent))))
          (when (has-pieces-p agent)
            (setf busy-until (+ (monotonic-time) +busy-linger+)))
          (max (if (< (monotonic-time) busy-until) +busy-interval+ +calm-interval+)
               (min 1/10 (/ (* +patience+ cost) 1000000000))))))))

(defun start-watcher (agent)
  (when (eq (agent-strategy agent) :snapshot)
    (setf (agent-watcher agent) (start-chore "lisp-perf agent" (watch agent) :inherited t))))

(defun stop-watcher (agent)
  (let ((chore (shiftf (agent-watcher agent) nil)))
    (when chore
      (stop-chore chore))))
