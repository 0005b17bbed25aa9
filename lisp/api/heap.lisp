;;;; The census of this image's heap, by way of "lisp-perf heap".

(in-package #:lisp-perf)

(declaim (ftype (function (&rest t &key (:pause t) (:output-file t) (:open t) (:stream t)
                                 &allow-other-keys)
                          *)
                heap))

(defun take-census (pause)
  "Returns the text of the saved profile."
  (let ((child (start-detached-child
                `("heap" "--detach" "--quiet" "-f" "json" ,@(and pause '("--pause"))
                         ,(format nil "~d" (lisp-perf-agent:process-id))))))
    (unwind-protect (values (finish-child child ""))
      (lisp-perf-host:allow-to-read 0))))

(defun heap (&rest options &key pause output-file open (stream *standard-output*)
             &allow-other-keys)
  "Says what fills the heap of this SBCL, and which variables, functions and threads keep it alive.
The census becomes the last sampled profile, so REPORT shows it, and DIFF after a second one finds
a leak. PAUSE stops all threads while the heap is copied. The summary goes to STREAM, as for
FORMAT. OUTPUT-FILE, whose name is then returned, OPEN and the filters are as for REPORT."
  (with-wrappers-suspended
    (let ((words (option-words (without options :pause :output-file :open :stream) *filters*))
          (path (and (or output-file open) (output-path (or output-file "profile.html")))))
      (keep-samples (take-census pause))
      (let ((summary (nth-value 1 (render (last-samples) :format (and (not path) :flat) :path path
                                                         :open open :words words))))
        (cond (path (print-result stream summary) path)
              (t (print-result stream summary)))))))
