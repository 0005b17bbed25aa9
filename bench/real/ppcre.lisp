;;; Searches, splits and rewrites a made-up log with CL-PPCRE, for WORK_SECONDS.

(require :asdf)
(let ((*standard-output* (make-broadcast-stream))
      (*error-output* (make-broadcast-stream)))
  (asdf:load-system :cl-ppcre))

(defvar *log*
  (with-output-to-string (out)
    (dotimes (line 2000)
      (format out "10.0.~d.~d [~r] \"GET /item/~x?page=~d\" ~d~%"
              (mod line 256) (mod (* line 7) 256) line (* line 977) (mod line 9) (+ 200 (mod line 5))))))

(defun analyse ()
  (+ (length (cl-ppcre:all-matches "(\\d+)\\.(\\d+)\\.(\\d+)\\.(\\d+) \\[.*?-(two|five)\\]" *log*))
     (length (cl-ppcre:split "\\s+" *log*))
     (length (cl-ppcre:regex-replace-all "/item/([0-9A-F]+)\\?" *log* "/\\1/"))))

(loop with end = (+ (get-universal-time) (parse-integer (uiop:getenv "WORK_SECONDS")))
      while (< (get-universal-time) end)
      do (analyse))
