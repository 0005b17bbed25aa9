;;;; Allocation samples as a saved profile.

(in-package #:lisp-perf-allocation)

(declaim (ftype (function () (values function &optional)) start-allocation-profile)
         (ftype (function (string real real) *) profile-allocation-until-exit))

(defun allocation-document (nodes duration)
  (let ((document (make-document "alloc" "bytes" "samples" duration))
        (stacks (make-array (length nodes) :initial-element nil))
        (threads (make-array (length nodes))))
    (dotimes (index (length nodes))
      (destructuring-bind (&key (thread "") parent (name "") kind file form (count 0) (bytes 0))
          (aref nodes index)
        (if parent
            (setf (aref threads index) (aref threads parent)
                  (aref stacks index)
                  (add-stack document (aref stacks parent)
                             (add-function document name :kind kind :file file :form form)))
            (setf (aref threads index) (add-thread document thread)))
        (when (plusp count)
          (when (string= name "[lost]")
            (add-note document "There were too many distinct stacks; the rest count as [lost]."))
          (add-tally document (aref stacks index) (aref threads index) count bytes))))
    (document-text document)))

(defun start-allocation-profile ()
  "Starts sampling allocation. Returns a function that stops it and returns the saved profile."
  (let ((obstacle (allocation-obstacle))
        (start (clock)))
    (when obstacle
      (fail 'profiler-error "Allocation cannot be sampled here: ~a. PROFILE counts the bytes of ~
                             chosen functions." obstacle))
    (start-allocation-sampling)
    (lambda ()
      (let ((duration (- (clock) start)))
        (with-wrappers-suspended
          (allocation-document (stop-allocation-sampling) duration))))))

;;; For "lisp-perf run -e alloc", which loads this before the user's program.

(defvar *finish-at-exit* nil)

(defun finish-at-exit ()
  (let ((finish (shiftf *finish-at-exit* nil)))
    (when finish
      (funcall finish))))

(defun hand-over (path produce)
  "Writes the string that PRODUCE returns to PATH, or the reason why it could not."
  (let ((text (handler-case (funcall produce)
                (error (condition) (princ-to-string condition)))))
    (when text
      (ignore-errors
       (with-open-file (out path :direction :output :if-exists :append :external-format :utf-8)
         (write-string text out))))))

(defun profile-allocation-until-exit (path delay duration)
  "Samples after DELAY seconds, for DURATION seconds unless that is 0, and at most until the Lisp
exits. Then appends the saved profile, or an error's message, to the file at PATH."
  (let ((process (lisp-perf-agent:process-id))
        (running t)
        (timer nil)
        (stop nil))
    (labels ((start ()
               (hand-over path (lambda () (setf stop (start-allocation-profile)) nil)))
             (finish ()
               (when stop
                 (hand-over path (shiftf stop nil))))
             (keep-time ()
               (when (plusp delay)
                 (sleep-while (lambda () running) delay)
                 (start))
               (when (plusp duration)
                 (sleep-while (lambda () running) duration)
                 (finish))))
      (setf *finish-at-exit* (lambda ()
                               ;; A forked child has the hook too.
                               (when (eql process (lisp-perf-agent:process-id))
                                 (setf running nil)
                                 (when timer (join-thread timer))
                                 (finish))))
      (call-at-exit 'finish-at-exit)
      (call-at-abrupt-exit 'finish-at-exit)
      (when (zerop delay)
        (start))
      (when (or (plusp delay) (plusp duration))
        (setf timer (make-thread "lisp-perf timer" #'keep-time))))))
