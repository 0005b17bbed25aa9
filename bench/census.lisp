;;; Fills HEAP_MEGABYTES with small objects: a table of records, each with a short list, which a
;;; second variable shares in part. Prints READY, and at a line of input times (ROOM T).

(defstruct record id tags)
(defvar *records*)
(defvar *recent* '())

(let ((count (floor (* (parse-integer (sb-ext:posix-getenv "HEAP_MEGABYTES")) 1000000) 90)))
  (setf *records* (make-array count))
  (dotimes (id count)
    (let ((record (make-record :id id :tags (list id id id))))
      (setf (svref *records* id) record)
      (when (zerop (mod id 8)) (push record *recent*)))))
(sb-ext:gc)
(format t "READY ~d~%" (sb-kernel:dynamic-usage))
(finish-output)

(loop while (read-line *standard-input* nil)
      for round from 1
      do (let ((start (get-internal-real-time)) (*standard-output* (make-broadcast-stream)))
           (room t)
           (format sb-sys:*stdout* "ROOM ~d ~f~%"
                   round (/ (- (get-internal-real-time) start) internal-time-units-per-second))
           (finish-output sb-sys:*stdout*)))
