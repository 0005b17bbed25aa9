;;;; Files that the agent appends to. They bypass Lisp streams, which take locks and are not safe
;;;; while the collector has stopped the world.

(in-package #:lisp-perf-agent)

(define-c-function c-getpid "getpid" :int)
(define-c-function c-syscall "syscall" :long :long)
(define-c-function c-clock-gettime "clock_gettime" :int :int :octets)
(define-c-function c-getrlimit "getrlimit" :int :int :octets)
(define-c-function c-open "open" :int :octets :int :int)
(define-c-function c-close "close" :int :int)
(define-c-function c-unlink "unlink" :int :octets)
(define-c-function c-rename "rename" :int :octets :octets)
(define-c-function c-fcntl "fcntl" :int :int :int :long)
(define-c-function c-lseek "lseek" :long :int :long :int)
(define-c-function c-pread "pread" :long :int :octets :long :long)
(define-c-function c-pwrite "pwrite" :long :int :octets :long :long)
(define-c-function c-write "write" :long :int :octets :long)
(define-c-function c-mmap "mmap" :long :long :long :int :int :int :long)

(defconstant +clock-monotonic+ 1)
(defconstant +clock-thread-time+ 3)
(defconstant +rlimit-fsize+ 1)
(defconstant +seek-set+ 0)
(defconstant +seek-current+ 1)
(defconstant +seek-end+ 2)
(defconstant +duplicate-close-on-exec+ 1030)
(defconstant +open-read-write+ #o2000002 "O_RDWR with O_CLOEXEC.")
(defconstant +open-new+ #o300 "O_CREAT with O_EXCL, which follows no link.")

(defconstant +copy-size+ 262144)
(defconstant +lowest-descriptor+ 200
  "Ours are out of the way, so that the program's files get their usual numbers.")
(defconstant +signature+ #x6C707266
  "Where our descriptors stay positioned. It tells them from one that took over the number.")

(declaim (ftype (function () (values t &optional)) arm-p))
(defun arm-p ()
  (member (machine-type) '("ARM64" "aarch64") :test #'string-equal))

(declaim (ftype (function () (values integer &optional))
                process-id thread-id monotonic-time file-size-limit))
(defun process-id ()
  "Returns the ID of this process."
  (values (c-getpid)))

(defun thread-id ()
  (values (c-syscall (if (arm-p) 178 186))))

(declaim (ftype (function (integer) (values integer &optional)) read-clock))
(defun read-clock (clock)
  (let ((timespec (make-octets 16)))
    (c-clock-gettime clock timespec)
    (+ (* (get-number timespec 0 8) 1000000000) (get-number timespec 8 4))))

(defun monotonic-time ()
  "Returns the nanoseconds on CLOCK_MONOTONIC, the clock of the journal and the sampler."
  (read-clock +clock-monotonic+))

(declaim (ftype (function (function) (values integer t &optional)) measure-cost))
(defun measure-cost (function)
  "Returns the nanoseconds of CPU time that a call of FUNCTION takes, and its value."
  (let* ((before (read-clock +clock-thread-time+))
         (value (funcall function)))
    (values (- (read-clock +clock-thread-time+) before) value)))

(defun file-size-limit ()
  (let ((limits (make-octets 16)))
    (c-getrlimit +rlimit-fsize+ limits)
    (get-number limits 0 8)))

(declaim (ftype (function (string &rest t) *) say))
(defun say (control &rest arguments)
  "Writes one line to the standard error of the process."
  (let* ((text (with-standard-io-syntax
                 (let ((*print-readably* nil))
                   (format nil "lisp-perf: ~?" control arguments))))
         (line (encode-text (format nil "~a~%" (substitute-if-not #\Space #'graphic-char-p text)))))
    (c-write 2 line (length line))))

(defstruct (output (:include buffer) (:constructor make-output (path descriptor))
                   (:copier nil) (:predicate nil))
  "A file, and the octets that are yet to be appended to it."
  (path "" :type string)
  (descriptor -1 :type fixnum)
  (written 0 :type index))

(declaim (ftype (function (string string t) nil) file-failure))
(defun file-failure (action path errno)
  (error "cannot ~a ~a: ~a" action path
         (case errno
           (2 "no such file or folder")
           (13 "permission denied")
           (17 "another user's file is in the way; remove it")
           (24 "too many open files; see ulimit -n")
           (27 "it would pass the limit on file size; see ulimit -f")
           ((28 122) "no space is left")
           (30 "the file system is read-only")
           (t (format nil "errno ~d" errno)))))

(declaim (ftype (function (string) (values octets &optional)) c-string))
(defun c-string (text)
  (let ((octets (encode-text text)))
    (replace (make-octets (1+ (length octets))) octets)))

(declaim (ftype (function (string fixnum) (values fixnum &optional)) open-descriptor))
(defun open-descriptor (path flags)
  (multiple-value-bind (low errno) (c-open (c-string path) (logior +open-read-write+ flags) #o600)
    (when (minusp low)
      (file-failure "open" path errno))
    (let ((high (c-fcntl low +duplicate-close-on-exec+ +lowest-descriptor+)))
      (cond ((minusp high) low)
            (t (c-close low)
               high)))))

(declaim (ftype (function (string) (values output &optional)) create-output))
(defun create-output (path)
  (c-unlink (c-string path))
  (let ((descriptor (open-descriptor path +open-new+)))
    (c-lseek descriptor +signature+ +seek-set+)
    (make-output path descriptor)))

(declaim (ftype (function (string) (values output &optional)) reopen-output))
(defun reopen-output (path)
  (let* ((no-follow (if (arm-p) #o100000 #o400000))
         (output (make-output path (open-descriptor path no-follow))))
    (setf (output-written output) (c-lseek (output-descriptor output) 0 +seek-end+))
    (c-lseek (output-descriptor output) +signature+ +seek-set+)
    output))

(declaim (ftype (function (output) *)
                descriptor-ours-p usable-descriptor flush-output close-output delete-output))
(defun descriptor-ours-p (output)
  (= (c-lseek (output-descriptor output) 0 +seek-current+) +signature+))

(defun usable-descriptor (output)
  "Opens OUTPUT again if the program has closed its descriptor, as a daemon does."
  (unless (descriptor-ours-p output)
    (let ((again (reopen-output (output-path output))))
      (when (< (output-written again) (output-written output))
        (close-output again)
        (error "~a has been replaced" (output-path output)))
      (setf (output-descriptor output) (output-descriptor again))))
  (output-descriptor output))

(defvar *file-size-limit* nil "Bound to FILE-SIZE-LIMIT, to ask once for several writes in a row.")

(declaim (ftype (function (output buffer index) *) write-at))
(defun write-at (output buffer start)
  (let ((octets (buffer-octets buffer))
        (size (buffer-size buffer))
        (position start))
    ;; To write past the limit would kill the program with SIGXFSZ.
    (when (> (+ position size) (or *file-size-limit* (file-size-limit)))
      (file-failure "write" (output-path output) 27))
    (loop with descriptor = (usable-descriptor output)
          while (plusp size)
          do (multiple-value-bind (count errno) (c-pwrite descriptor octets size position)
               (unless (plusp count)
                 (file-failure "write" (output-path output) errno))
               (when (< count size)
                 (setf octets (subseq octets count size)))
               (incf position count)
               (decf size count)))))

(defun flush-output (output)
  (when (plusp (output-size output))
    (write-at output output (output-written output))
    (incf (output-written output) (shiftf (output-size output) 0))))

(declaim (ftype (function (output output index) *) copy-output))
(defun copy-output (from to start)
  "Appends to TO what has been written to FROM after the position START."
  (flush-output to)
  (loop with descriptor = (usable-descriptor from)
        for position from start below (output-written from) by +copy-size+
        for size = (min (- (output-written from) position) +copy-size+)
        do (extend to size)
           (multiple-value-bind (count errno) (c-pread descriptor (output-octets to) size position)
             (unless (= count size)
               (file-failure "read" (output-path from) errno)))
           (flush-output to)))

(defun close-output (output)
  (when (descriptor-ours-p output)
    (c-close (shiftf (output-descriptor output) -1))))

(defun delete-output (output)
  (c-unlink (c-string (output-path output))))

(defmacro with-output ((variable form) &body body)
  `(let ((,variable ,form))
     (unwind-protect (progn ,@body)
       (close-output ,variable))))
