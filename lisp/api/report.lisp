;;;; Reports on whichever profile is the latest.

(in-package #:lisp-perf)

(defparameter *formats*
  '(:flat :callers :callees :graph :tree :folded :html :svg :json :speedscope :chrome :pprof :dot))

(declaim (ftype (function (&key (:format t) (:of t) (:output-file t) (:open t) (:weights t)
                                (:stream t))
                          *)
                report)
         (ftype (function () *) reset)
         (ftype (function (string t) *) profile-for-editor))

(defun profile-time (kind)
  (case kind
    (:samples (nth-value 1 (last-samples)))
    (:calls (last-call-time))
    (:trace (last-trace-time))
    (t (fail 'profiler-error ":OF must be :SAMPLES, :CALLS or :TRACE, not ~s." kind))))

(defun profile-document (kind)
  (ecase kind
    (:samples (values (last-samples)))
    (:calls (counts-document))
    (:trace (trace-document))))

(defun latest-kind (kinds)
  (or (first (sort (remove-if-not #'profile-time (copy-list kinds)) #'> :key #'profile-time))
      (fail 'no-data "No profiling data available. Use WITH-PROFILING, METER or RECORD, or call ~
                      functions that were given to PROFILE.")))

(defun find-format (format)
  (or (and (typep format '(or string symbol)) (find format *formats* :test #'string-equal))
      (fail 'invalid-format "Invalid report format ~s. Use one of ~{~s~^, ~}." format *formats*)))

(defun print-report (kind format weights stream)
  (cond ((and (eq kind :calls) (member format *count-formats*)) (print-counts format stream))
        ((eq format :pprof)
         (fail 'invalid-format "The format :PPROF is binary. Give :OUTPUT-FILE."))
        (t (fresh-line stream)
           (write-string (render (profile-document kind) :format format :weights weights)
                         stream))))

(defun report (&key format of output-file open weights (stream *standard-output*))
  "Reports on the last profile, or the last OF one kind: :SAMPLES, :CALLS or :TRACE.
FORMAT is :FLAT (the default), :CALLERS, :CALLEES, :GRAPH, :TREE, :FOLDED, :HTML, :SVG, :JSON,
:SPEEDSCOPE, :CHROME, :PPROF or :DOT. The report goes to STREAM, which is as for FORMAT, or to
OUTPUT-FILE, whose ending then gives the default format and whose name is returned. OPEN shows that
file, \"profile.html\" unless given, in a browser. WEIGHTS puts time or bytes in place of counts
where a format has room for one number."
  (with-wrappers-suspended
    (let ((format (and format (find-format format)))
          (kind (latest-kind (if of (list of) '(:samples :calls :trace)))))
      (cond ((or output-file open)
             (let ((path (output-path (or output-file "profile.html"))))
               (render (profile-document kind)
                       :format format :path path :open open :weights weights)
               path))
            ((null stream)
             (with-output-to-string (out)
               (print-report kind (or format :flat) weights out)))
            (t (print-report kind (or format :flat) weights
                             (if (eq stream t) *standard-output* stream))
               (values))))))

(defun reset ()
  "Forgets the call counts, the last trace and the last sampled profile. Counting goes on."
  (reset-counts)
  (clear-tape)
  (forget-samples)
  (values))

(defun profile-for-editor (text event)
  "Evaluates the form in the string TEXT under the profiler. Returns a list of the summary and the
folded stacks, with weights. For lisp-perf.el."
  (let ((function (compile nil `(lambda () ,(read-from-string text)))))
    (with-profiling (:event event :output-file nil :quiet t)
      (funcall function))
    (multiple-value-bind (stacks summary) (render (last-samples) :format :folded :weights t)
      (list summary stacks))))
