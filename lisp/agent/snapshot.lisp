;;;; The strategy for a Lisp that does not tell when it collects.
;;;;
;;;; A thread looks at the count of collections every few milliseconds. While the count stays the
;;;; same, so do all addresses. When it has changed, the time since the last look is marked as in
;;;; doubt, and the addresses are read again. Code that cannot move is never in doubt.

(in-package #:lisp-perf-agent)

(defconstant +busy-interval+ 1/500 "Seconds between looks, while some code may move.")
(defconstant +calm-interval+ 1/50 "Seconds between looks, while no code can move.")
(defconstant +busy-linger+ 1000000000
  "Nanoseconds for which looks stay frequent after code could last move. New code comes in bursts,
and a collection between two looks leaves all that was new at the first of them without names.")

(declaim (ftype (function (agent) *) look watch start-watcher stop-watcher))
(defun look (agent)
  (add-code agent (unannounced-code) t)
  (update agent (constantly nil)))

(defun watch (agent)
  (loop with busy-until = (+ (monotonic-time) +busy-linger+)
        while (and (eq *agent* agent) (agent-watcher agent))
        do (call-with-agent #'look)
           (let ((now (monotonic-time)))
             (when (agent-pieces agent)
               (setf busy-until (+ now +busy-linger+)))
             (sleep (if (< now busy-until) +busy-interval+ +calm-interval+)))))

(defun start-watcher (agent)
  (when (and (eq (agent-strategy agent) :snapshot) (not (agent-watcher agent)))
    (setf (agent-watcher agent) :starting)
    (setf (agent-watcher agent) (start-thread "lisp-perf agent" (lambda () (watch agent))))))

(defun stop-watcher (agent)
  (let ((thread (shiftf (agent-watcher agent) nil)))
    (unless (member thread '(nil :starting))
      (join-thread thread))))
