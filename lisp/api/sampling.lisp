;;;; Sampling this image. One session runs at a time, and the last one's profile is kept.

(in-package #:lisp-perf-sampling)

(defvar *map-directory* nil
  "The directory for the journal of this image's code, or NIL for /tmp.
The perf map stays in /tmp.")

(defvar *spatch-directory-path* nil
  "CHUD-METERING's name for *MAP-DIRECTORY*. If both are set, this one counts.")

(defun standard-descriptors ()
  (mapcar #'lisp-perf-agent:descriptor-identity '(1 2)))

(defstruct session
  ;; Given true to abort. Stops sampling, and returns the saved profile and any messages.
  (stop nil :type function)
  path open show-foreign-address
  (page-source *page-source*)
  ;; More options for the report.
  words
  ;; The stream for the profiler's messages, or NIL.
  messages
  (descriptors (standard-descriptors))
  ;; A forked child has the session too, and leaves it to this process.
  (process (lisp-perf-agent:process-id))
  ;; The chore that ends a timed session and writes its profile.
  timer
  ended sampled
  ;; True while there is a profile that has not been written or summarized.
  undelivered)

(defvar *lock* (make-lock "lisp-perf sampling"))
(defvar *session* nil
  "The session that runs, or a timed one that has ended by itself and awaits END-PROFILING.")
(defvar *inherited* '()
  "Sessions from before a fork. They are kept, since a stream that is freed closes its descriptor.")
(defvar *last-samples* nil)
(defvar *last-samples-time* nil)
(defvar *previous-samples* nil)
(defvar *agent-directory* nil
  "A list of the directory that we started the agent with, or NIL if we did not start it.")

(declaim (ftype (function () *) last-samples previous-samples forget-samples))

(defun last-samples ()
  "The text of the last sampled profile, and when it ended by CLOCK; or NIL."
  (values *last-samples* *last-samples-time*))

(defun previous-samples ()
  "The text of the sampled profile before the last, or NIL."
  *previous-samples*)

(defun keep-samples (document)
  (setf *previous-samples* *last-samples* *last-samples* document *last-samples-time* (clock)))

(defun forget-samples ()
  (setf *last-samples* nil *last-samples-time* nil *previous-samples* nil))

;;; The sampler

(defun journal-directory ()
  (let ((directory (or *spatch-directory-path* *map-directory*)))
    (and directory (writable-directory directory))))

(defun ensure-agent ()
  "Returns the journal's path. The agent stays on afterwards, which makes the next start quick."
  (let ((directory (journal-directory)))
    (when (and *agent-directory* (not (equal *agent-directory* (list directory))))
      (lisp-perf-agent:stop-agent :delete-files t))
    (cond ((lisp-perf-agent:agent-running-p) (lisp-perf-agent:start-agent))
          (t (setf *agent-directory* (list directory))
             (lisp-perf-agent:start-agent :directory directory :temporary t)))))

(defun attach-arguments (event frequency seconds alone journal)
  `("attach" "--control" "--detach" "--quiet" "-f" "json" "-e" ,event
             ,@(and frequency (list "-F" (format nil "~d" (max 1 (round frequency)))))
             ,@(and seconds (list "--duration" (format nil "~,6f" (max 1d-6 (float seconds 1d0)))))
             ,@(and alone (list "--tid" (format nil "~d" (lisp-perf-agent::thread-id))))
             ,@(and journal (list "--journal" journal))
             ,(format nil "~d" (lisp-perf-agent:process-id))))

(defun check-allocation (obstacle)
  (when obstacle
    (fail 'profiler-error "Allocation cannot be sampled here: ~a. PROFILE counts the bytes of ~
                           chosen functions." obstacle)))

(defun await-sampler (child)
  "Returns what follows the word \"ready\" in CHILD's next line; or NIL if it says something else."
  (let ((line (or (read-child-line child) "")))
    (and (eql (search "ready" line) 0) (subseq line (length "ready")))))

(defun start-sampler (event frequency seconds alone)
  "Returns the function that stops it, once the sampler runs."
  (let* ((arguments (attach-arguments event frequency seconds alone
                                      (and (needs-agent-p) (ensure-agent))))
         (child (start-detached-child arguments))
         (sending nil)
         (ready nil))
    (flet ((stop (abort)
             (unwind-protect
                  (progn
                    (when sending
                      (stop-allocation-samples))
                    (cond ((not (child-ours-p child)) nil)
                          ;; A forked child may hold the pipe open, so its end would not do.
                          (abort (ignore-errors (finish-child child (format nil "abort~%"))) nil)
                          (t (lisp-perf-agent:refresh-agent)
                             (finish-child child (format nil "stop~%")))))
               (allow-to-read 0))))
      (unwind-protect
           (let ((segment (await-sampler child)))
             (unless segment
               (setf ready :failed)
               (stop nil)
               (fail 'profiler-error "The sampler did not start. Run \"lisp-perf doctor\"."))
             (when (string= event "alloc")
               (check-allocation (send-allocation-samples (parse-integer segment)))
               (setf sending t))
             (setf ready t)
             #'stop)
        (unless ready
          (stop t))))))

(defun start-event (event frequency seconds alone)
  "ALONE: only the calling thread is sampled."
  (unless (typep event '(or string (and symbol (not null))))
    (fail 'profiler-error "~s is not an event. Give :CPU, :WALL, :ALLOC or a perf event." event))
  (start-sampler (cond ((string-equal event "alloc") (check-allocation (allocation-obstacle)) "alloc")
                       ((symbolp event) (string-downcase event))
                       (t event))
                 frequency seconds alone))

;;; Sessions

(defun may-print-p (session)
  "False if the program has closed its output or its errors, whose numbers a data file may now have."
  (equal (standard-descriptors) (session-descriptors session)))

(defun say (session text)
  (when (and (session-messages session) text (may-print-p session))
    (format (session-messages session) "~&~a" text)
    (finish-output (session-messages session))))

(defun deliver (session)
  "Writes the last profile to SESSION's file and says the summary, as far as either is wanted."
  (when (and (shiftf (session-undelivered session) nil)
             (or (session-path session) (session-messages session)))
    (let ((*show-foreign-address* (or *show-foreign-address*
                                      (session-show-foreign-address session)))
          ;; A timer or an exit hook does not have the caller's bindings.
          (*page-source* (and *page-source* (session-page-source session)))
          (path (session-path session)))
      (handler-case (say session (nth-value 1 (render *last-samples*
                                                      :path path :open (session-open session)
                                                      :words (session-words session)
                                                      :format (and (not path) :flat))))
        (profiler-error (condition)
          (fail 'profiler-error "~a~%The profile is kept: (lisp-perf:report :output-file FILE) ~
                                 writes it." condition))))))

(defun stop-session (session &key abort)
  "Stops sampling, unless that has been done."
  (unless (shiftf (session-ended session) t)
    (multiple-value-bind (document messages) (funcall (session-stop session) abort)
      (when document
        (keep-samples document)
        (setf (session-sampled session) t
              (session-undelivered session) t)
        (say session messages)))))

(defmacro with-errors-printed ((session) &body body)
  "For work that no caller waits for, where the debugger would be a surprise."
  `(handler-case (progn ,@body)
     (error (condition)
       (when (may-print-p ,session)
         (format *error-output* "~&~a~%" condition)))))

(defun start-timer (session seconds)
  (let ((program *program*)
        (deadline (+ (clock) (round (* seconds 1000000000)))))
    (lisp-perf-agent:start-chore
     "lisp-perf timer"
     (lambda ()
       (cond ((session-ended session) nil)
             ((< (clock) deadline) 1/50)
             (t (with-errors-printed (session)
                  (with-lock (*lock*)
                    (let ((*program* program)
                          (*suspended* t))
                      (stop-session session)
                      (deliver session))))
                nil))))))

(defun stop-timer (session)
  (let ((timer (shiftf (session-timer session) nil)))
    (when timer
      (lisp-perf-agent:stop-chore timer))))

(defun inherited-p (session)
  (/= (session-process session) (lisp-perf-agent:process-id)))

(defun leave-inherited-session ()
  "Returns true if there was one."
  (let ((session *session*))
    (when (and session (inherited-p session))
      (stop-timer session)
      ;; A thread of the parent may have held the lock.
      (setf *session* nil *lock* (make-lock "lisp-perf sampling"))
      (push session *inherited*))))

(defun check-positive (value name)
  (unless (typep value '(or null (real (0))))
    (fail 'profiler-error "~s must be a positive number, not ~s." name value)))

(defun begin-session (&key (event :cpu) frequency seconds (threads :all) own output-file open
                        messages unattended)
  "UNATTENDED: after SECONDS, also write the profile. Otherwise that waits for END-SESSION."
  (check-positive seconds :seconds)
  (check-positive frequency :frequency)
  (unless (member threads '(:all :current))
    (fail 'profiler-error ":THREADS must be :ALL or :CURRENT, not ~s." threads))
  (with-wrappers-suspended
    (leave-inherited-session)
    (let ((last *session*))
      (when (and last (session-ended last))
        (stop-timer last)))
    (with-lock (*lock*)
      (when (and *session* (not (session-ended *session*)))
        (fail 'profiler-error "The profiler is running already. Call END-PROFILING first."))
      (let* ((path (and (or output-file open) (output-path (or output-file "profile.html"))))
             (words (option-words (list :own own) '(:own)))
             (session (make-session :stop (start-event event frequency seconds
                                                       (eq threads :current))
                                    :path path :open open :words words :messages messages
                                    :show-foreign-address *show-foreign-address*)))
        (setf *session* session)
        (call-at-exit 'end-at-exit)
        ;; The sampling stops by itself.
        (when (and seconds unattended)
          (setf (session-timer session) (start-timer session seconds)))
        session))))

(defun end-session (session &key abort discard path messages)
  "ABORT drops the profile. DISCARD keeps it for REPORT, and neither writes nor says anything."
  (with-wrappers-suspended
    (when (inherited-p session)
      (leave-inherited-session)
      (return-from end-session nil))
    (unwind-protect
         (with-lock (*lock*)
           (when (eq session *session*)
             (setf *session* nil))
           (setf (session-path session) (or path (session-path session))
                 (session-messages session) (or messages (session-messages session)))
           (when messages
             (setf (session-descriptors session) (standard-descriptors)))
           (stop-session session :abort abort)
           (setf (session-undelivered session)
                 (and (not (or abort discard))
                      (or (session-undelivered session) (and path (session-sampled session) *last-samples*))))
           (deliver session))
      (stop-timer session))
    (and (not abort) (session-sampled session) (session-path session))))

(defun end-at-exit ()
  (let ((session *session*))
    (when session
      (with-errors-printed (session) (end-session session)))))

;;; The interface

(declaim (ftype (function (&key (:seconds t) (:verbose t) (:output-file t) (:event t) (:frequency t)
                                (:open t) (:threads t) (:own t))
                          *)
                start-profiling)
         (ftype (function (&key (:abort t) (:verbose t) (:output-file t)) *) end-profiling))

(defun start-profiling (&key (seconds t) verbose (output-file "profile.html")
                          (event :cpu) frequency open (threads :all) own)
  "Starts sampling, until END-PROFILING or for SECONDS if that is a number.
OUTPUT-FILE is written at the end, in the format that its ending names; NIL writes none.
VERBOSE shows the profiler's output. For the other arguments see WITH-PROFILING."
  (begin-session :event event :frequency frequency :seconds (if (eq seconds t) nil seconds)
                 :threads threads :own own :output-file output-file :open open :unattended t
                 :messages (and verbose *standard-output*))
  (values))

(defun end-profiling (&key abort verbose output-file)
  "Stops sampling, writes the profile, and returns the file's name. OUTPUT-FILE overrides the one
given to START-PROFILING. ABORT writes nothing. VERBOSE shows the profiler's output."
  (let ((session *session*))
    (cond (session
           (end-session session :abort abort :messages (and verbose *standard-output*)
                                :path (and output-file (not abort) (output-path output-file))))
          ((not abort)
           (fail 'profiler-error "The profiler is not running. Call START-PROFILING first.")))))

(defun call-with-profiling (function &key (event :cpu) frequency seconds (threads :all) own
                                       (output-file "profile.html") open quiet)
  (let ((session nil)
        (returned nil))
    (unwind-protect
         (progn (setf session (begin-session :event event :frequency frequency :seconds seconds
                                             :threads threads :own own
                                             :output-file output-file :open open
                                             :messages (and (not quiet) *standard-output*)))
                (multiple-value-prog1 (funcall function)
                  (setf returned t)))
      (cond (returned (end-session session))
            ;; An error of ours must not replace the exit that is under way.
            (session (ignore-errors (end-session session :discard t)))))))

(defmacro with-profiling ((&rest options
                           &key event threads own output-file open frequency seconds quiet)
                          &body body)
  "Samples while BODY runs, prints the summary unless QUIET, and returns BODY's values.
THREADS is :ALL, the default, or :CURRENT. OWN names the package, or lists those, that are yours.
EVENT is :CPU, :WALL, :ALLOC or a perf event's name. OUTPUT-FILE is \"profile.html\" unless given;
NIL writes none. OPEN shows it in a browser. FREQUENCY is samples per second, and SECONDS ends the
sampling early. After a non-local exit nothing is written, and REPORT shows what was sampled."
  (declare (ignore event threads own output-file open frequency seconds quiet))
  `(call-with-profiling (lambda () ,@body) ,@options))

(defun call-with-meter (function &key (duration 0) (frequency 1) (threads :all) own)
  (check-positive (or frequency 0) :frequency)
  (unless (typep duration '(real 0))
    (fail 'profiler-error ":DURATION must be a number of intervals or 0, not ~s." duration))
  (call-with-profiling function :output-file nil :frequency (/ 1000 frequency)
                                :threads threads :own own
                                :seconds (and (plusp duration) (/ (* duration frequency) 1000))))

(defmacro meter (form &rest options &key duration frequency threads own)
  "Samples while FORM runs, prints the summary, and returns FORM's values. REPORT shows more.
FREQUENCY is the milliseconds between samples, 1 unless given. DURATION is the number of such
intervals after which sampling stops; 0, the default, sets no limit.
THREADS and OWN are as for WITH-PROFILING."
  (declare (ignore duration frequency threads own))
  `(call-with-meter (lambda () ,form) ,@options))

;;; (REQUIRE "CHUD-METERING")

(defun provide-chud-metering (module)
  (when (and (string-equal module "CHUD-METERING") (not (find-package "CHUD")))
    (let ((package (make-package "CHUD" :use '()))
          (symbols '(meter *spatch-directory-path*)))
      (import symbols package)
      (export symbols package)
      (provide "CHUD-METERING")
      (provide module)
      t)))

(add-module-provider 'provide-chud-metering)
