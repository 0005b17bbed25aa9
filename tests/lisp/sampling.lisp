(in-package #:app)

(define busy (seconds) (burn seconds))

(defun children ()
  (loop for file in (directory "/proc/self/task/*/children")
        append (with-open-file (in file) (words (read-line in nil "")))))

(defun samplers ()
  (uiop:run-program (list "pgrep" "-f" (format nil "lisp-perf attach --control .* ~d$"
                                               (lisp-perf-agent:process-id)))
                    :output :lines :ignore-error-status t))

(defun check-nothing-is-left ()
  (check (null (children)))
  (eventually (lambda () (null (samplers)))))

(defun files-here ()
  (sort (mapcar #'file-namestring (directory "*.*")) #'string<))

(deftest "there is nothing to end or report at first"
  (check (search "START-PROFILING" (message-of lisp-perf:profiler-error (lisp-perf:end-profiling))))
  (message-of lisp-perf:no-data (lisp-perf:report)))

(deftest "start and end write profile.html, silently, and no file before the end"
  (check (string= "" (printed (sample-profiler:start-profiling)
                              (busy 0.1)
                              (check (null (files-here)))
                              (check (samplers))
                              (check (null (children)))
                              (sample-profiler:end-profiling))))
  (check (equal (files-here) '("profile.html")))
  (check (search "APP::BUSY" (file-text "profile.html")))
  (check-nothing-is-left)
  (delete-file "profile.html"))

(deftest "the later output file wins, and verbose shows the summary"
  (lisp-perf:start-profiling :output-file "early.folded")
  (busy 0.1)
  (check (search "You are spending"
                 (printed (lisp-perf:end-profiling :output-file #p"late.folded" :verbose t))))
  (check (equal (files-here) '("late.folded")))
  (delete-file "late.folded"))

(deftest "abort writes nothing"
  (lisp-perf:start-profiling)
  (check (search "already" (message-of lisp-perf:profiler-error (lisp-perf:start-profiling))))
  (lisp-perf:end-profiling :abort t)
  (check (null (files-here)))
  (check-nothing-is-left)
  (message-of lisp-perf:no-data (lisp-perf:report)))

(define afterwards () (burn 0.1))

(deftest "a number of seconds stops it and writes the file"
  (lisp-perf:start-profiling :seconds 0.5 :output-file "timed.folded")
  (busy 0.05)
  (eventually (lambda () (probe-file "timed.folded")))
  (afterwards)
  (check (search "timed.folded" (lisp-perf:end-profiling)))
  (check (search "APP::BUSY" (file-text "timed.folded")))
  (check (zerop (folded-count "APP::AFTERWARDS"))))

(deftest "a file's name is only text"
  (let ((name "-o [a*] $(b); é.folded"))
    (check (search name (lisp-perf:with-profiling (:output-file name :quiet t)
                          (busy 0.02)
                          name)))
    (check (lisp-perf-host:file-access-p name 0))))

(deftest "bad arguments are refused at the start, with the remedy"
  (flet ((refusal (&rest arguments)
           (message-of lisp-perf:profiler-error (apply #'lisp-perf:start-profiling arguments))))
    (check (search "OUTPUT-FILE" (refusal :output-file "missing/p.html")))
    (check (search "directory" (refusal :output-file ".")))
    (check (search "positive" (refusal :seconds -1)))
    (check (search "no-such-event" (refusal :event "no-such-event")))
    (let ((lisp-perf:*program* "/nonexistent/lisp-perf"))
      (check (search "*PROGRAM*" (refusal)))))
  (check-nothing-is-left))

(deftest "a profile that cannot be written is kept"
  (ensure-directories-exist "gone/")
  (lisp-perf:start-profiling :output-file "gone/p.html")
  (busy 0.05)
  (uiop:delete-empty-directory "gone/")
  (check (search "is kept" (message-of lisp-perf:profiler-error (lisp-perf:end-profiling))))
  (check (plusp (folded-count "APP::BUSY"))))

(define fact (n) (if (zerop n) 1 (* n (fact (1- n)))))
(define fact-n-m-times (m n) (dotimes (i m) (setf *sink* (fact n))))

(defun collect-garbage ()
  (cond ((lisp-p :sbcl) (uiop:symbol-call :sb-ext :gc :full t))
        ((lisp-p :ecl) (uiop:symbol-call :ext :gc t))
        (t (uiop:symbol-call :ccl :gc))))

(defparameter *multiplier* (if (lisp-p :ecl) "_ecl_big_times" "MULTIPLY-BIGNUM"))

(deftest "meter names bignum multiplication, also after a redefinition and a full collection"
  (flet ((check-meter ()
           (let ((summary (printed (lisp-perf:meter (fact-n-m-times 1000 1000)))))
             (check (search "of your time in APP::FACT" summary))
             (check (search "goes to bignum" summary))
             (check (> (folded-count "APP::FACT;" *multiplier*) (* 0.2 (folded-count)))))))
    (check-meter)
    (handler-bind ((warning #'muffle-warning))
      (eval '(defun fact (n) (if (< n 1) 1 (* (fact (- n 1)) n)))))
    (collect-garbage)
    (check-meter)))

(deftest "meter returns all values, and its frequency and duration take effect"
  (flet ((samples (frequency duration)
           (printed (check (equal (multiple-value-list
                                   (lisp-perf:meter (progn (busy 0.4) (values 1 2))
                                                    :frequency frequency :duration duration))
                                  '(1 2))))
           (folded-count)))
    (check (<= 280 (samples 1 0) 600))
    (check (<= 28 (samples 10 0) 60))
    (check (<= (samples 1 100) 150))))

(deftest "functions that are defined or redefined meanwhile are named"
  (lisp-perf:with-profiling (:output-file nil :quiet t)
    (handler-bind ((warning #'muffle-warning))
      (dolist (name '(newborn afterwards))
        (eval `(defun ,name () (burn 0.1)))
        (funcall name))))
  (check (> (folded-count "APP::NEWBORN") 50))
  (check (> (folded-count "APP::AFTERWARDS") 50)))

(deftest "a non-local exit stops the sampler and writes nothing"
  (catch 'out
    (lisp-perf:with-profiling (:output-file "thrown.html")
      (busy 0.05)
      (throw 'out nil)))
  (check-nothing-is-left)
  (check (null (probe-file "thrown.html")))
  (check (search "APP::BUSY" (printed (lisp-perf:report :format :tree)))))

(define doze () (sleep 0.2) nil)

(deftest "the event :wall sees a sleep"
  (lisp-perf:with-profiling (:event :wall :output-file nil :quiet t)
    (doze))
  (check (> (folded-count "APP::DOZE") 100)))

(deftest "*show-foreign-address* adds addresses"
  (lisp-perf:with-profiling (:output-file nil :quiet t)
    (collect-garbage))
  (check (zerop (folded-count "0x")))
  (let ((sample-profiler:*show-foreign-address* t))
    (check (plusp (folded-count "0x")))))

(deftest "report takes whichever profile is the latest"
  (lisp-perf:profile busy)
  (lisp-perf:with-profiling (:output-file nil :quiet t) (busy 0.05))
  (check (not (search "Sec/Call" (lisp-perf:report :stream nil))))
  (check (search "Sec/Call" (lisp-perf:report :of :calls :stream nil)))
  (busy 0)
  (check (search "Sec/Call" (lisp-perf:report :stream nil))))

(deftest "CHUD-METERING is there on demand, and its directory gets the journal"
  (check (null (find-package "CHUD")))
  (require "CHUD-METERING")
  (ensure-directories-exist "journals/")
  (printed (eval (read-from-string "(let ((chud:*spatch-directory-path* #p\"journals/\"))
                                      (chud:meter (app::busy 0.1)))")))
  (check (> (folded-count "APP::BUSY") 50))
  (unless (lisp-perf-host:needs-agent-p)
    (check (null (lisp-perf-agent:agent-running-p)))
    (skip "this Lisp has no journal"))
  (check (= (length (directory "journals/*.dump")) 1))
  (check (eql 0 (search "/tmp/perf-" (lisp-perf-agent:perf-map-path))))
  (let ((lisp-perf:*map-directory* "missing/"))
    (check (search "*MAP-DIRECTORY*" (message-of lisp-perf:profiler-error (lisp-perf:meter 1))))))
