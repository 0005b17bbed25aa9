;;;; The clocks. The kernel stamps samples with the host's CLOCK_MONOTONIC, and a time namespace
;;;; shifts the one that its processes read.

(in-package #:lisp-perf-agent)

(define-c-function c-clock-gettime "clock_gettime" :int :int :octets)

(defconstant +clock-monotonic+ 1)
(defconstant +clock-thread-time+ 3)
(defconstant +open-read+ #o2000000 "O_RDONLY with O_CLOEXEC.")

(declaim (ftype (function (fixnum) (values nanoseconds &optional)) read-clock))
(defun read-clock (clock)
  (let ((timespec (make-octets 16)))
    (declare (dynamic-extent timespec))
    (c-clock-gettime clock timespec)
    (+ (* (get-32 timespec 0) 1000000000) (get-32 timespec 8))))

(declaim (ftype (function (string function) (values t &optional)) examine-file))
(defun examine-file (path function)
  "Returns what FUNCTION makes of a descriptor of PATH, or NIL if that cannot be opened."
  (let ((descriptor (c-open (c-string path) +open-read+ 0)))
    (unless (minusp descriptor)
      (unwind-protect (values (funcall function descriptor))
        (c-close descriptor)))))

(declaim (ftype (function (fixnum) (values (or null integer) &optional)) read-offset))
(defun read-offset (descriptor)
  "The first line has the name of the monotonic clock, seconds with a sign, and nanoseconds."
  (let* ((octets (make-octets 64))
         (text (map 'string #'code-char (progn (c-pread descriptor octets 64 0) octets))))
    (multiple-value-bind (seconds end)
        (parse-integer text :start (or (position #\Space text) 0) :junk-allowed t)
      (let ((nanoseconds (parse-integer text :start end :junk-allowed t)))
        (and seconds nanoseconds (+ (* seconds 1000000000) nanoseconds))))))

(declaim (type (signed-byte 64) *clock-offset*))
(defvar *clock-offset* 0)

(declaim (ftype (function () (values (signed-byte 64) &optional)) learn-clock-offset))
(defun learn-clock-offset ()
  "Returns the nanoseconds by which this process's monotonic clock is ahead of the host's.
The kernel tells only of the namespace that children will get. If that is another, this process has
asked for it and has not moved, so what was last learned still holds."
  (when (equal (examine-file "/proc/self/ns/time" #'descriptor-identity)
               (examine-file "/proc/self/ns/time_for_children" #'descriptor-identity))
    (setf *clock-offset* (or (examine-file "/proc/self/timens_offsets" #'read-offset)
                             *clock-offset*)))
  *clock-offset*)

(declaim (ftype (function () (values nanoseconds &optional)) monotonic-time host-time))
(defun monotonic-time ()
  "Returns the nanoseconds on this process's CLOCK_MONOTONIC."
  (read-clock +clock-monotonic+))

(defun host-time ()
  "Returns the nanoseconds on the clock of the journal and the sampler."
  (max 0 (- (monotonic-time) *clock-offset*)))

(declaim (ftype (function (function) (values integer t &optional)) measure-cost))
(defun measure-cost (function)
  "Returns the nanoseconds of CPU time that a call of FUNCTION takes, and its value."
  (let* ((before (read-clock +clock-thread-time+))
         (value (funcall function)))
    (values (- (read-clock +clock-thread-time+) before) value)))
