;;;; Reports on whichever profile is the latest.

(in-package #:lisp-perf)

(defparameter *tables* '(:flat :callers :callees :graph :tree))
(defparameter *formats*
  `(:summary ,@*tables* :folded :html :svg :json :speedscope :chrome :pprof :dot :spans))

(declaim (ftype (function (&rest t &key (:format t) (:of t) (:output-file t) (:open t) (:stream t)
                                 &allow-other-keys)
                          *)
                report)
         (ftype (function (&rest t) *) annotate diff)
         (ftype (function () *) reset)
         (ftype (function (string t &key (:threads t) (:own t)) *) profile-for-editor)
         (ftype (function (&key (:own t)) *) outline-for-editor))

;;; Which profile

(defun profile-time (kind)
  (case kind
    (:samples (nth-value 1 (last-samples)))
    (:calls (last-call-time))
    (:trace (last-trace-time))
    (t (fail 'profiler-error ":OF must be :SAMPLES, :CALLS, :TRACE or a file's name, not ~s."
             kind))))

(defun latest-kind (kinds)
  (or (first (sort (remove-if-not #'profile-time (copy-list kinds)) #'> :key #'profile-time))
      (fail 'no-data "No profiling data available. Use WITH-PROFILING, METER or RECORD, or call ~
                      functions that were given to PROFILE.")))

(defun file-name-p (object)
  (typep object '(or string pathname)))

(defun find-profile (of &optional (kinds '(:samples :calls :trace)))
  "Returns a kind, or the path of a file."
  (if (file-name-p of) (absolute-path of) (latest-kind (if of (list of) kinds))))

(defun profile-input (profile)
  "The program's operand for PROFILE, and its standard input."
  (case profile
    (:samples (values "-" (last-samples)))
    (:calls (values "-" (counts-document)))
    (:trace (values "-" (trace-document)))
    (t (values profile ""))))

;;; Printing

(defun without (options &rest keys)
  (loop for (key value) on options by #'cddr
        unless (member key keys)
          append (list key value)))

(defun repl-stream-p (stream)
  (or (eq stream t) (eq stream *standard-output*)))

(defun names-for (stream)
  "Words that ask for short names if people will read STREAM. Any that follow override them."
  (and (repl-stream-p stream) '("--names" "short")))

(defun call-with-output (stream function)
  "Calls FUNCTION with the stream that STREAM designates, as for FORMAT."
  (if stream
      (let ((out (if (eq stream t) *standard-output* stream)))
        (fresh-line out)
        (funcall function out)
        (values))
      (with-output-to-string (out)
        (funcall function out))))

(defun print-result (stream output &optional (messages ""))
  (when (plusp (length messages))
    (format *error-output* "~&~a" messages))
  (call-with-output stream (lambda (out) (write-string output out))))

;;; REPORT

(defun find-format (format)
  (or (and (typep format '(or string symbol)) (find format *formats* :test #'string-equal))
      (fail 'invalid-format "Invalid report format ~s. Use one of ~{~s~^, ~}." format *formats*)))

(defun render-profile (profile words &rest options)
  (multiple-value-bind (operand input) (profile-input profile)
    (apply #'render input :operand operand :words words options)))

(defun print-report (profile format words stream)
  (cond ((and (eq profile :calls) (member format *count-formats*)
              (null (remove "--weights" words :test #'string=)))
         (call-with-output stream (lambda (out) (print-counts format out))))
        ((eq format :pprof)
         (fail 'invalid-format "The format :PPROF is binary. Give :OUTPUT-FILE."))
        ((eq format :summary)
         (print-result stream (nth-value 1 (render-profile profile words :format :flat))))
        (t (multiple-value-bind (output messages)
               (render-profile profile
                               `("--quiet" ,@(and (member format *tables*) (names-for stream))
                                           ,@words)
                               :format format)
             ;; Without options, the messages are those that came with the summary.
             (print-result stream output (if words messages ""))))))

(defun tell-of-file (messages)
  "Passes on the line of MESSAGES that says that a page holds source code, if there is one."
  (with-input-from-string (in messages)
    (loop for line = (read-line in nil)
          while line
          when (and (eql 0 (search "Wrote " line)) (search "--no-source" line))
            do (format *error-output* "~&; The page holds source code, unless ~
                                       LISP-PERF:*PAGE-SOURCE* is NIL.~%"))))

(defun report (&rest options &key format of output-file open (stream *standard-output*)
               &allow-other-keys)
  "Reports on the last profile; or OF one kind, :SAMPLES, :CALLS or :TRACE; or OF a file.
FORMAT is :FLAT (the default), :SUMMARY, :CALLERS, :CALLEES, :GRAPH, :TREE, :FOLDED, :HTML, :SVG,
:JSON, :SPEEDSCOPE, :CHROME, :PPROF, :DOT or :SPANS. The report goes to STREAM, as for FORMAT, or
to OUTPUT-FILE, whose ending then gives the default format and whose name is returned. OPEN shows
that file, \"profile.html\" unless given, in a browser.
The other keywords are options of \"lisp-perf report\": :WEIGHTS, :THREAD-FRAMES, :OWN, :NAMES,
:FOCUS, :IGNORE, :THREAD, :WHERE, :SLOWER-THAN, :FASTER-THAN, :THIN, :PACKAGE, :FOLD-RECURSION,
:OFFSETS, :INVERT, :MAX-DEPTH, :BY, :MIN-PERCENT and :MIN-COUNT. One that may be repeated there also
takes a list."
  (with-wrappers-suspended
    (let ((format (and format (find-format format)))
          (words (option-words (without options :format :of :output-file :open :stream)
                               `(:weights :thread-frames ,@*filters*)))
          (profile (find-profile of)))
      (cond ((not (or output-file open)) (print-report profile (or format :flat) words stream))
            ((eq format :summary)
             (fail 'invalid-format "The format :SUMMARY is not for files. Give :STREAM."))
            (t (let ((path (output-path (or output-file "profile.html"))))
                 (tell-of-file (nth-value 1 (render-profile profile words :format format
                                                                          :path path :open open)))
                 path))))))

;;; ANNOTATE and DIFF

(defun split-arguments (arguments most)
  "Returns up to MOST arguments that come before any keyword, and the property list after them."
  (let* ((count (min most (or (position-if #'keywordp arguments) (length arguments))))
         (options (nthcdr count arguments)))
    (when (oddp (length options))
      (fail 'profiler-error "~s are not keywords with their values." options))
    (values (subseq arguments 0 count) options)))

(defun annotate (&rest arguments)
  "(ANNOTATE [NAME] &KEY SOURCE-ONLY ALL SOURCE OWN NAMES OF STREAM)
Shows the source lines and instructions of the function NAME with their samples, from the last
sampled profile. NAME is a function's name or a string, and by default the verdict's. SOURCE-ONLY
leaves out the instructions. OF and STREAM are as for REPORT, and the rest as for the command."
  (multiple-value-bind (names options) (split-arguments arguments 1)
    (with-wrappers-suspended
      (let ((stream (getf options :stream t))
            (words (option-words (without options :of :stream)
                                 '(:source-only :all :source :own :names))))
        (multiple-value-bind (operand input)
            (profile-input (find-profile (getf options :of) '(:samples)))
          (multiple-value-call #'print-result stream
            (run-child `("annotate" ,@(names-for stream) ,@words
                                    "--" ,operand ,@(mapcar #'function-word (remove nil names)))
                       input)))))))

(defun call-with-side (file document label function)
  "Calls FUNCTION with a path from which FILE, or else DOCUMENT, can be read, and what to call it."
  (cond (file (let ((path (absolute-path file)))
                (funcall function path (if (stringp file) file path))))
        (document (call-with-piped-profile document (lambda (path) (funcall function path label))))
        (t (fail 'no-data "There is no ~a to compare. Use WITH-PROFILING or METER before and ~
                           after your change, or give a file's name." label))))

(defun run-diff (before after words)
  (call-with-side
   before (previous-samples) "previous profile"
   (lambda (before-path before-label)
     (call-with-side
      after (last-samples) "last profile"
      (lambda (after-path after-label)
        (run-child `("diff" "--quiet" "--label" ,before-label "--label" ,after-label ,@words
                            ,before-path ,after-path)
                   ""))))))

(defun diff (&rest arguments)
  "(DIFF [BEFORE [AFTER]] &KEY OUTPUT-FILE OPEN FORMAT STREAM ALL THRESHOLD FLOOR DRIFT FAIL-ABOVE)
Compares two profiles of the same work. BEFORE and AFTER are files, and by default the last two
sampled profiles. With FAIL-ABOVE, whatever would make the command fail is a PROFILER-ERROR.
The other keywords, and the filters, are as for REPORT and the command \"lisp-perf diff\"."
  (multiple-value-bind (files options) (split-arguments arguments 2)
    (with-wrappers-suspended
      (destructuring-bind (&key output-file open format (stream t) &allow-other-keys) options
        (let ((path (and (or output-file open) (output-path (or output-file "diff.html"))))
              (words (option-words (without options :output-file :format :stream)
                                   `(:open :all :threshold :floor :drift :fail-above ,@*filters*))))
          (multiple-value-bind (output messages)
              (run-diff (first files) (second files)
                        `(,@(and format (list "-f" (plain-word format)))
                          ,@(and path (list "-o" path))
                          ,@(and (not (or path format)) (repl-stream-p stream)
                                 `(,@(names-for stream)
                                   ,@(and (not (getf options :all)) '("--flagged"))))
                          ,@words))
            (or path (print-result stream output messages))))))))

(defun reset ()
  "Forgets the call counts, the last trace and the sampled profiles. Counting goes on."
  (reset-counts)
  (clear-tape)
  (forget-samples)
  (values))

;;; For lisp-perf.el

(defun outline-for-editor (&key own)
  "The text that \"lisp-perf outline\" makes of the last sampled profile."
  (with-wrappers-suspended
    (multiple-value-bind (operand input) (profile-input (find-profile :samples))
      (values (run-child `("outline" ,@(option-words (list :own own) '(:own)) ,operand) input)))))

(defun profile-for-editor (text event &key (threads :all) own)
  "Evaluates the form in the string TEXT under the profiler, and returns OUTLINE-FOR-EDITOR."
  (let ((function (compile nil `(lambda () ,(read-from-string text)))))
    (with-profiling (:event event :threads threads :output-file nil :quiet t)
      (funcall function))
    (outline-for-editor :own own)))
