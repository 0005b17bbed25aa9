;;;; Allocation samples for "lisp-perf run -e alloc". Each leaves the Lisp as it is taken, through a
;;;; ring in shared memory, so we need no thread, descriptor or exit hook, and lose nothing however
;;;; the Lisp ends. cli/launch/allocation_ring.h has the layout, and names the addresses.

(in-package #:lisp-perf-host)

(defconstant +ring-count+ 16)
(defconstant +ring-words+ (expt 2 20))
(defconstant +child-count+ 1024)
(defconstant +header-words+ (+ 8 +child-count+))
(defconstant +record-words+ 5)
(defconstant +greeting-seconds+ 5)

(defmacro header (ring field)
  `(word ,ring ,(position field '(:pid :from :until :written :read :lost :forks))))

(defmacro header-number (ring field)
  `(the (unsigned-byte 60) (header ,ring ,field)))

(defmacro swap-word (address index old new)
  ;; An SBCL that is too old for the hook may be too old for this place.
  `(lisp-perf-agent::if-defined (sb:thread-cons-tlab-slot)
     (sb-ext:compare-and-swap (sb-sys:sap-ref-64 (sb-sys:int-sap ,address) (* 8 ,index)) ,old ,new)
     (progn ,address ,old ,new sb:thread-cons-tlab-slot)))

(defmacro call-c (name &rest numbers)
  `(sb-alien:alien-funcall
    (sb-alien:extern-alien ,name (function sb-alien:int
                                           ,@(mapcar (constantly 'sb-alien:long) numbers)))
    ,@numbers))

(defstruct (sender (:copier nil))
  (lock nil)
  (ring 0 :type address)
  (process (process-id) :type fixnum)
  (clock-offset (lisp-perf-agent:learn-clock-offset) :type fixnum)
  (addresses (fixnums +depth-limit+) :type fixnums))

(declaim (ftype (function (sender) (values nanoseconds &optional)) ring-time)
         (inline ring-time thinning))
(defun ring-time (sender)
  "The ring's times are on the host's clock, also in a time namespace."
  (- (clock) (sender-clock-offset sender)))

(defun thinning (used bytes)
  "How many samples this one stands for, or 0 to leave it out. As the ring fills we keep fewer, at
random, so that the shares stay right when the reader falls behind."
  (declare (type (unsigned-byte 60) used) (type address bytes))
  (let ((bits (min 12 (- (floor used (/ +ring-words+ 16)) 4))))
    (cond ((or (<= bits 0) (>= bytes +exact-size+)) 1)
          (t (next-interval)
             (if (zerop (ash *random-bits* (- bits 32))) (ash 1 bits) 0)))))

(declaim (ftype (function (sender nanoseconds address (unsigned-byte 40) address) *) put-sample))
(defun put-sample (sender time frame samples bytes)
  (declare #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (let* ((ring (sender-ring sender))
         (at (header-number ring :written))
         (used (ldb (byte 60 0) (- at (header-number ring :read))))
         (factor (thinning used bytes))
         (depth (if (zerop factor) 0 (gather-addresses (sender-addresses sender) frame))))
    (declare (type (unsigned-byte 60) at) (type (unsigned-byte 13) factor depth))
    (flet ((put (value)
             (setf (word ring (+ +header-words+ (mod at +ring-words+))) value)
             (incf at)))
      (declare (inline put))
      (cond ((zerop factor))
            ((> (+ used +record-words+ depth) +ring-words+)
             (setf (header ring :lost) (+ (header-number ring :lost) (* factor samples))))
            (t (put depth)
               (put time)
               (put (ldb (byte 32 0) (call-c "syscall" 186))) ; gettid
               (put (* factor samples))
               (put (ldb (byte 64 0) (* factor bytes)))
               (dotimes (index depth)
                 (put (the address (aref (sender-addresses sender) index))))
               (setf (header ring :written) at)))))
  nil)

(declaim (ftype (function (address fixnum) *) note-fork))
(defun note-fork (ring process)
  (declare #.*hot-path*)
  (loop for count = (header-number ring :forks)
        until (= (swap-word ring 6 count (1+ count)) count)
        finally (setf (word ring (+ 8 (mod count +child-count+))) (ldb (byte 32 0) process)))
  nil)

(defun send-sample (sender frame samples bytes)
  (declare (type sender sender) #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (let ((ring (sender-ring sender))
        (process (call-c "getpid"))
        (time (ring-time sender)))
    (cond ((/= process (sender-process sender))
           (setf *on-sample* nil)
           (note-fork ring process))
          ((>= time (header ring :until)) (setf *on-sample* nil))
          ((>= time (header ring :from))
           (take-spin-lock (sender-lock sender))
           (put-sample sender (ring-time sender) frame samples bytes)
           (setf (sender-lock sender) nil)))))

(declaim (ftype (function (fixnum) (values (or null address) &optional)) claim-ring))
(defun claim-ring (segment)
  (let ((base (sb-alien:alien-funcall
               (sb-alien:extern-alien "shmat" (function sb-alien:long
                                                        sb-alien:int sb-alien:long sb-alien:int))
               segment 0 0)))
    (unless (= base -1)
      (loop repeat +ring-count+
            for ring from base by (* 8 (+ +header-words+ +ring-words+))
            when (zerop (swap-word ring 0 0 (process-id)))
              return ring))))

(defun await-reader (ring)
  "It must find our journal and our libraries while we live. Returns false if it has gone."
  (loop repeat (* 1000 +greeting-seconds+)
          thereis (plusp (header ring :until))
        do (call-c "usleep" 1000)))

(defun stop-sending ()
  (stop-samples)
  (setf sb-ext:*save-hooks* (remove 'stop-sending sb-ext:*save-hooks*)))

(declaim (ftype (function (fixnum) (values (or null string) &optional)) send-allocation-samples))
(defun send-allocation-samples (segment)
  "Sends samples to the System V shared memory SEGMENT from now on. Returns NIL, or why it cannot."
  ;; lisp-perf looks at our mappings when it greets us, and only now and then afterwards.
  (lisp-perf-agent:prepare-spans)
  (let ((ring (claim-ring segment)))
    (cond ((not ring) (format nil "lisp-perf has ended, or samples ~d others" +ring-count+))
          ((not (await-reader ring)) "lisp-perf does not answer")
          (t (let ((sender (make-sender :ring ring)))
               (push 'stop-sending sb-ext:*save-hooks*)
               (start-samples (lambda (frame samples bytes)
                                (send-sample sender frame samples bytes)))
               nil)))))
