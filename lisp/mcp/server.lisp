;;;; Serves requests in the Lisp's main thread, over three pipes.
;;;;
;;;; A request and a reply are each a series of fields and then a NUL. A field is a letter, text and
;;;; a NUL. The letter is "v" for a word or a value, and "e" for a failure. The first reply comes
;;;; unasked, when the Lisp is ready. Requests are numbered from 1, and a line with that number
;;;; on the third pipe cancels one, which still gets a reply.

(in-package #:lisp-perf-mcp)

(defconstant +end+ (code-char 0))
(defconstant +shown-callers+ 12)

(defvar *request* nil
  "In the serving thread, the number of the request that is being performed.")
(defvar *cancelled* 0
  "The number of the latest request that was cancelled.")

(declaim (ftype (function (fixnum fixnum fixnum) *) serve))

(defun read-field (in)
  "Returns the text of the next field, or NIL after the last."
  (unless (char= (read-char in nil +end+) +end+)
    (with-output-to-string (text)
      (loop for character = (read-char in nil +end+)
            until (char= character +end+)
            do (write-char character text)))))

(defun read-request (in)
  "Returns a list of words, which is empty at the end of IN."
  (loop for word = (read-field in) while word collect word))

(defun encodable-p (character)
  (not (or (char= character +end+) (<= #xd800 (char-code character) #xdfff))))

(defun write-reply (out texts &optional failed)
  (dolist (text texts)
    (write-char (if failed #\e #\v) out)
    (loop for character across text
          do (write-char (if (encodable-p character) character #\?) out))
    (write-char +end+ out))
  (write-char +end+ out)
  (finish-output out))

;;; Failure and cancellation

(defun callers ()
  "The names of the calls that led to the debugger, as far as they are not the server's."
  (loop for name in (ignore-errors (calling-functions +shown-callers+))
        until (and (symbolp name) (eq (symbol-package name) (symbol-package 'serve)))
        collect (printed #'prin1-to-string name)))

(defun describe-failure (condition callers)
  (if (typep condition 'lisp-perf:profiler-error)
      (printed #'princ-to-string condition)
      (format nil "~a: ~a~@[~%Backtrace:~{~%  ~a~}~]"
              (printed #'prin1-to-string (type-of condition))
              (printed #'princ-to-string condition)
              callers)))

(defun abandon (text)
  (throw 'request (values (list text) t)))

(defun instead-of-debugger (condition hook)
  "Ends the request, or in any other thread that thread."
  (declare (ignore hook))
  (let ((text (handler-case (describe-failure condition (callers))
                (serious-condition () "An error that cannot be described."))))
    (when *request*
      (abandon text))
    (format *error-output* "~&lisp-perf: a thread is ended by ~a~%" text)
    (end-thread)))

(defun keep-out-of-debugger (&optional condition)
  "The user's code may set a hook of its own at any time, so this is done again and again."
  (declare (ignore condition))
  (replace-debugger #'instead-of-debugger))

(defun abandon-if-cancelled ()
  (when (eql *request* *cancelled*)
    (abandon "Cancelled.")))

(defun watch-cancellations (in server)
  "A chore, which may not block."
  (loop while (listen in)
        do (setf *cancelled* (parse-integer (read-line in)))
           (interrupt-thread server #'abandon-if-cancelled))
  1/10)

;;; The loop

(defun perform-request (number words)
  "Returns the texts of the reply, and whether they tell of a failure."
  (keep-out-of-debugger)
  (catch 'request
    (let ((*request* number))
      (abandon-if-cancelled)
      (restart-case (handler-bind ((serious-condition #'keep-out-of-debugger))
                      (values (perform (first words) (rest words)) nil))
        (abort ()
          :report "Give up this request."
          (abandon "Aborted."))))))

(defun flush-output ()
  (dolist (stream (list *standard-output* *error-output* *trace-output* *terminal-io*))
    (ignore-errors (finish-output stream))))

(defun serve (requests replies cancellations)
  "Serves the pipes with these descriptors until REQUESTS is closed, and then ends the Lisp."
  (let ((in (descriptor-stream requests :input))
        (out (descriptor-stream replies :output))
        (cancelled (descriptor-stream cancellations :input))
        (server (current-thread)))
    (keep-out-of-debugger)
    (lisp-perf-agent:start-chore "lisp-perf cancellations"
                                 (lambda () (watch-cancellations cancelled server)))
    (flush-output)
    (write-reply out '())
    (loop for number from 1
          for words = (read-request in)
          while words
          do (multiple-value-bind (texts failed) (perform-request number words)
               (flush-output)
               ;; If the server has gone, the next read finds that out.
               (ignore-errors (write-reply out texts failed)))))
  (end-lisp))
