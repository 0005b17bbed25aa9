;;;; The strategy for a Lisp that does not tell when it collects.
;;;;
;;;; A thread looks at the count of collections every few milliseconds. While the count stays the
;;;; same, so do all addresses. When it has changed, the time since the last look is marked as in
;;;; doubt, and the addresses are read again. Pinned code is never in doubt.

(in-package #:lisp-perf-agent)

(defconstant +busy-interval+ 1/500 "Seconds between looks, while some code may move.")
(defconstant +calm-interval+ 1/50 "Seconds between looks, while all code is pinned.")
(defconstant +busy-linger+ 1000000000
  "Nanoseconds for which looks stay frequent after code could last move. New code comes in bursts,
and a collection between two looks leaves all that was new at the first of them without names.")
(defconstant +pin-patience+ 20 "After pinning, wait this many times as long as it took.")

(declaim (ftype (function (agent) *) look pin-pieces watch start-watcher stop-watcher))
(defun look (agent)
  (add-code agent (unannounced-code) t)
  (update agent (constantly nil)))

(defun pin-pieces (agent)
  "Pinning may move code, so nothing is trusted until it is over."
  (let ((codes '()))
    (update agent (lambda ()
                    (setf (agent-pinning-p agent) t
                          (agent-pin-wanted-p agent) nil
                          codes (loop for piece in (agent-pieces agent)
                                      when (weak-reference-value (piece-reference piece))
                                        collect it))))
    (let ((pinned-p (pin-code codes)))
      (update agent (lambda ()
                      (setf (agent-pinning-p agent) nil)
                      (synchronize agent)
                      (if pinned-p
                          (follow-code agent)
                          (setf (agent-pin-wanted-p agent) t)))))))

(defun watch (agent)
  (let ((next-pin 0)
        (busy-until (+ (monotonic-time) +busy-linger+)))
    (flet ((look-and-pin (agent)
             (look agent)
             (let ((began (monotonic-time)))
               (when (agent-pieces agent)
                 (setf busy-until (+ began +busy-linger+)))
               (when (and (agent-pin-p agent) (agent-pin-wanted-p agent) (>= began next-pin))
                 (let ((cost (measure-cost (lambda () (pin-pieces agent)))))
                   (setf next-pin (+ began (* +pin-patience+ cost))))))))
      (loop while (and (eq *agent* agent) (agent-watcher agent))
            do (call-with-agent #'look-and-pin)
               (sleep (if (< (monotonic-time) busy-until) +busy-interval+ +calm-interval+))))))

(defun start-watcher (agent)
  (when (and (eq (agent-strategy agent) :snapshot) (not (agent-watcher agent)))
    (setf (agent-watcher agent) :starting)
    (setf (agent-watcher agent) (start-thread "lisp-perf agent" (lambda () (watch agent))))))

(defun stop-watcher (agent)
  (let ((thread (shiftf (agent-watcher agent) nil)))
    (unless (member thread '(nil :starting))
      (join-thread thread))))
