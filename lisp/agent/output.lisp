;;;; Files that the agent appends to. They bypass Lisp streams, which take locks and are not safe
;;;; while the collector has stopped the world.

(in-package #:lisp-perf-agent)

(define-c-function c-getpid "getpid" :int)
(define-c-function c-syscall "syscall" :long :long :octets :long)
(define-c-function c-syscall-into "syscall" :long :long :long :octets)
(define-c-function c-getrlimit "getrlimit" :int :int :octets)
(define-c-function c-open "open" :int :octets :int :int)
(define-c-function c-close "close" :int :int)
(define-c-function c-unlink "unlink" :int :octets)
(define-c-function c-rename "rename" :int :octets :octets)
(define-c-function c-fcntl "fcntl" :int :int :int :long)
(define-c-function c-lseek "lseek" :long :int :long :int)
(define-c-function c-pread "pread" :long :int :octets :long :long)
(define-c-function c-pwrite "pwrite" :long :int :octets :long :long)
(define-c-function c-ftruncate "ftruncate" :int :int :long)
(define-c-function c-fstatfs "fstatfs" :int :int :octets)
(define-c-function c-mmap "mmap" :long :address :long :int :int :int :long)
(define-c-function c-madvise "madvise" :int :address :long :int)
(define-c-function c-usleep "usleep" :int :int)

(defconstant +rlimit-fsize+ 1)
(defconstant +seek-set+ 0)
(defconstant +seek-current+ 1)
(defconstant +seek-end+ 2)
(defconstant +duplicate-close-on-exec+ 1030)
(defconstant +open-read-write+ #o2000002 "O_RDWR with O_CLOEXEC.")
(defconstant +open-new+ #o300 "O_CREAT with O_EXCL, which follows no link.")

(defconstant +copy-size+ 262144)
(defconstant +room-step+ 65536 "A file may grow by this much before we look at the disk again.")
(defconstant +head-size+ 31 "This many octets at the start of a file tell it from any other.")
(defconstant +lowest-descriptor+ 200
  "Ours are out of the way, so that the program's files get their usual numbers.")
(defconstant +signature+ #x6C707266
  "Where our descriptors stay positioned. It tells them from one that took over the number.")

(declaim (ftype (function () (values t &optional)) arm-p))
(defun arm-p ()
  (load-time-value (and (member (machine-type) '("ARM64" "aarch64") :test #'string-equal) t)))

(declaim (ftype (function () (values integer &optional)) process-id thread-id file-size-limit))
(defun process-id ()
  "Returns the ID of this process."
  (values (c-getpid)))

(defun thread-id ()
  (values (c-syscall (if (arm-p) 178 186) (load-time-value (make-octets 0)) 0)))

(defun file-size-limit ()
  (let ((limits (make-octets 16)))
    (c-getrlimit +rlimit-fsize+ limits)
    (get-64 limits 0)))

(declaim (ftype (function (integer) (values list &optional)) descriptor-identity))
(defun descriptor-identity (descriptor)
  "Returns the device and inode of what DESCRIPTOR is now, or NIL if it is closed."
  (let ((status (make-octets 256)))
    ;; An older C library has no function named fstat.
    (and (zerop (c-syscall-into (if (arm-p) 80 5) descriptor status))
         (list (get-64 status 0) (get-64 status 8)))))

(defstruct (output (:include buffer) (:constructor make-output (path))
                   (:copier nil) (:predicate nil))
  "A file, and the octets that are yet to be appended to it."
  (path "" :type string)
  (descriptor -1 :type fixnum)
  (written 0 :type index)
  ;; The disk had room for it to grow to this size.
  (room 0 :type index)
  ;; Its first octets, once they have been written.
  (head nil :type (or null octets)))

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

(declaim (ftype (function (output) (values output &optional)) create-output))
(defun create-output (output)
  (c-unlink (c-string (output-path output)))
  (setf (output-descriptor output) (open-descriptor (output-path output) +open-new+))
  (c-lseek (output-descriptor output) +signature+ +seek-set+)
  output)

(declaim (ftype (function (string) (values output &optional)) reopen-output))
(defun reopen-output (path)
  (let ((output (make-output path))
        (descriptor (open-descriptor path (if (arm-p) #o100000 #o400000))) ; O_NOFOLLOW
        (head (make-octets +head-size+)))
    (c-pread descriptor head +head-size+ 0)
    (setf (output-descriptor output) descriptor
          (output-written output) (c-lseek descriptor 0 +seek-end+)
          (output-head output) head)
    (c-lseek descriptor +signature+ +seek-set+)
    output))

(declaim (ftype (function () *) await-standard-descriptors))
(defun await-standard-descriptors ()
  "A daemon that has closed its descriptors counts on getting 0, 1 and 2 from its next opens. An open
in another thread would take one for a moment. Some leave them closed, so this waits 0.3 s at most."
  (loop repeat 300
        until (every #'descriptor-identity '(0 1 2))
        do (c-usleep 1000)))

(declaim (ftype (function (output) *)
                descriptor-ours-p usable-descriptor flush-output close-output)
         (ftype (function (output output) *) same-file-p))
(defun descriptor-ours-p (output)
  (= (c-lseek (output-descriptor output) 0 +seek-current+) +signature+))

(defun same-file-p (output again)
  "A process in another PID namespace may have put a file of its own under the name."
  (and (>= (output-written again) (output-written output))
       (equalp (output-head output) (output-head again))))

(defun usable-descriptor (output)
  "Opens OUTPUT again if the program has closed its descriptor, as a daemon does."
  (unless (descriptor-ours-p output)
    (when *current-chore*
      (await-standard-descriptors))
    (let ((again (reopen-output (output-path output))))
      (unless (same-file-p output again)
        (close-output again)
        (error "~a has been replaced" (output-path output)))
      (setf (output-descriptor output) (output-descriptor again))))
  (output-descriptor output))

(declaim (ftype (function (output index) *) claim-room))
(defun claim-room (output size)
  "Fails unless OUTPUT can grow to SIZE and leave the program four times as much, and a quarter of
the disk or 64 MB, and 1,000 more files."
  (let ((disk (make-octets 128))
        (room (+ size +room-step+)))
    (c-fstatfs (usable-descriptor output) disk)
    (destructuring-bind (block-size blocks unused free-blocks files free-files)
        (loop for position from 8 to 48 by 8 collect (get-64 disk position))
      (declare (ignore unused))
      ;; Some file systems count no blocks, and some no files.
      (when (or (and (plusp blocks)
                     (< (- (* free-blocks block-size) (- room (output-written output)))
                        (max (* 4 room) (min (floor (* blocks block-size) 4) 64000000))))
                (< free-files (min (floor files 4) 1000)))
        (error "cannot write ~a: little space is left, and that is the program's"
               (output-path output))))
    (setf (output-room output) room)))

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
    (let ((end (+ (output-written output) (output-size output))))
      (when (> end (output-room output))
        (claim-room output end))
      (write-at output output (output-written output))
      (unless (output-head output)
        (setf (output-head output) (subseq (output-octets output) 0 +head-size+)))
      (setf (output-written output) end
            (output-size output) 0))))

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

(defmacro with-output ((variable form) &body body)
  `(let ((,variable ,form))
     (unwind-protect (progn ,@body)
       (close-output ,variable))))

(declaim (ftype (function (output &optional (or null index)) *) delete-output))
(defun delete-output (output &optional kept)
  "Leaves alone a file that is no longer the one that we made. If KEPT is a size, the room beyond
that is given back at once, although the file may be mapped or open."
  (when (if (output-head output)
            (ignore-errors (with-output (again (reopen-output (output-path output)))
                             (and (same-file-p output again)
                                  (or (not kept) (c-ftruncate (output-descriptor again) kept)))))
            (descriptor-ours-p output))
    (c-unlink (c-string (output-path output)))))
