;;;; Allocation samples leave the Lisp as they are taken, through a ring in shared memory. So we need
;;;; no thread or descriptor, and lose none however the Lisp ends. An object's type follows its sample
;;;; as soon as it is known. cli/launch/allocation_ring.h has the layout.

(in-package #:lisp-perf-host)

(defconstant +ring-count+ 16)
(defconstant +ring-words+ (expt 2 20))
(defconstant +child-count+ 1024)
(defconstant +header-words+ (+ 8 +child-count+))
(defconstant +record-words+ 6)
(defconstant +ticket-count+ 64)
(defconstant +cons-ticket+ +ticket-count+)
(defconstant +no-ticket+ (1+ +ticket-count+))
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
  (segment 0 :type address)
  ;; It is 0 once we have left the segment.
  (ring 0 :type address)
  (process (process-id) :type fixnum)
  (clock-offset (lisp-perf-agent:learn-clock-offset) :type fixnum)
  (addresses (fixnums +depth-limit+) :type fixnums)
  (widetag-types (widetag-types) :type simple-vector)
  ;; By ticket, the address of an object whose type is yet to be sent, or 0; and when those held.
  (objects (fixnums +ticket-count+) :type fixnums)
  (epoch nil))

(declaim (type (or null sender) *sender*))
(sb-ext:defglobal *sender* nil)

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

(declaim (inline words-used has-room-p))
(defun words-used (ring)
  (ldb (byte 60 0) (- (header-number ring :written) (header-number ring :read))))

(defun has-room-p (ring length)
  (declare (type (unsigned-byte 32) length))
  (and (<= length +depth-limit+) (<= (+ (words-used ring) +record-words+ length) +ring-words+)))

(defmacro with-record ((ring &rest fields) &body body)
  "Appends a record of FIELDS and of the words that BODY gives to PUT."
  `(let ((at (header-number ,ring :written)))
     (declare (type (unsigned-byte 60) at))
     (flet ((put (value)
              (setf (word ,ring (+ +header-words+ (mod at +ring-words+))) value)
              (incf at)))
       (declare (inline put))
       ,@(loop for field in fields collect `(put ,field))
       ,@body
       (setf (header ,ring :written) at))))

(declaim (ftype (function (address (unsigned-byte 8) (or symbol simple-string)) *) put-type))
(defun put-type (ring ticket type)
  "The printer would allocate, so the reader puts a symbol's name together."
  (declare #.*hot-path*)
  (let* ((package (and (symbolp type) (symbol-package type)))
         (prefix (or (and package (sb:package-%name package)) ""))
         (name (if (symbolp type) (symbol-name type) type))
         (length (+ (length prefix) (length name))))
    (declare (simple-string prefix name))
    (when (has-room-p ring length)
      (with-record (ring length ticket 0 (length prefix)
                         (cond ((stringp type) 2)
                               ((and package (eq (nth-value 1 (find-symbol name package)) :external))
                                1)
                               (t 0))
                         0)
        (loop for character across prefix do (put (char-code character)))
        (loop for character across name do (put (char-code character))))))
  nil)

(declaim (ftype (function (sender) *) put-types))
(defun put-types (sender)
  (declare #.*hot-path*)
  (let ((objects (sender-objects sender))
        (moved-p (not (eq (shiftf (sender-epoch sender) sb:*gc-epoch*) sb:*gc-epoch*))))
    (dotimes (ticket +ticket-count+)
      (let ((object (aref objects ticket)))
        (unless (zerop object)
          (let ((type (and (not moved-p) (object-type object (sender-widetag-types sender)))))
            (when type
              (put-type (sender-ring sender) ticket type))
            (when (or type moved-p)
              (setf (aref objects ticket) 0))))))))

(declaim (ftype (function (sender address) (values (unsigned-byte 8) &optional)) take-ticket))
(defun take-ticket (sender object)
  (declare #.*hot-path*)
  (if (zerop object)
      +cons-ticket+
      (dotimes (ticket +ticket-count+ +no-ticket+)
        (when (zerop (aref (sender-objects sender) ticket))
          (unless (await-header object)
            (return +no-ticket+))
          (setf (aref (sender-objects sender) ticket) object)
          (return ticket)))))

(declaim (ftype (function (sender nanoseconds address (unsigned-byte 40) address address) *)
                put-sample))
(defun put-sample (sender time frame samples bytes object)
  (declare #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (let* ((ring (sender-ring sender))
         (factor (thinning (words-used ring) bytes))
         (depth (if (zerop factor) 0 (gather-addresses (sender-addresses sender) frame))))
    (declare (type (unsigned-byte 13) factor depth))
    (cond ((zerop factor))
          ((not (has-room-p ring depth))
           (setf (header ring :lost) (+ (header-number ring :lost) (* factor samples))))
          (t (with-record (ring depth (take-ticket sender object) (* factor samples)
                                (ldb (byte 64 0) (* factor bytes)) time
                                (ldb (byte 32 0) (call-c "syscall" 186))) ; gettid
               (dotimes (index depth)
                 (put (the address (aref (sender-addresses sender) index))))))))
  nil)

(declaim (ftype (function (address fixnum) *) note-fork))
(defun note-fork (ring process)
  (declare #.*hot-path*)
  (loop for count = (header-number ring :forks)
        until (= (swap-word ring 6 count (1+ count)) count)
        finally (setf (word ring (+ 8 (mod count +child-count+))) (ldb (byte 32 0) process)))
  nil)

(defmacro with-ring ((ring sender) &body body)
  "Runs BODY unless the sender has stopped. No collection may begin meanwhile."
  `(progn (take-spin-lock (sender-lock ,sender))
          (let ((,ring (sender-ring ,sender)))
            (unless (zerop ,ring)
              ,@body))
          (setf (sender-lock ,sender) nil)))

(defun send-sample (sender frame samples bytes object)
  (declare (type sender sender) #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (let ((process (call-c "getpid")))
    (cond ((/= process (sender-process sender))
           (setf *on-sample* nil)
           (note-fork (sender-ring sender) process))
          (t (with-ring (ring sender)
               (put-types sender)
               (let ((time (ring-time sender)))
                 (cond ((>= time (header ring :until)) (setf *on-sample* nil))
                       ((>= time (header ring :from))
                        (put-sample sender time frame samples bytes object)))))))))

(defun own-sender ()
  "In a forked child, the lock may be held for good."
  (let ((sender *sender*))
    (and sender (= (sender-process sender) (process-id)) sender)))

(defun send-types ()
  (let ((sender (own-sender)))
    (when sender
      (sb:without-gcing (with-ring (ring sender) (put-types sender))))))

(defun send-types-before-collecting (collect generation)
  "Runs while the world is stopped, so no thread is inside the hook."
  (let ((sender (own-sender)))
    (when sender
      (with-ring (ring sender) (put-types sender))))
  (funcall collect generation))

(declaim (ftype (function (fixnum) (values (or null sender) &optional)) claim-ring))
(defun claim-ring (segment)
  (let ((base (sb-alien:alien-funcall
               (sb-alien:extern-alien "shmat" (function sb-alien:long
                                                        sb-alien:int sb-alien:long sb-alien:int))
               segment 0 0)))
    (unless (= base -1)
      (loop repeat +ring-count+
            for ring from base by (* 8 (+ +header-words+ +ring-words+))
            when (zerop (swap-word ring 0 0 (process-id)))
              return (make-sender :segment base :ring ring)
            finally (call-c "shmdt" base)))))

(defun await-reader (ring)
  "It must find our journal and our libraries while we live. Returns false if it has gone."
  (loop repeat (* 1000 +greeting-seconds+)
          thereis (plusp (header ring :until))
        do (call-c "usleep" 1000)))

(defun stop-allocation-samples ()
  (stop-samples)
  (let ((sender (own-sender)))
    (when sender
      (sb:without-gcing
        (with-ring (ring sender)
          (put-types sender)
          (setf (sender-ring sender) 0)))
      (call-c "shmdt" (sender-segment sender))))
  (unwrap 'sb:collect-garbage 'types)
  (setf *sender* nil
        sb-ext:*exit-hooks* (remove 'send-types sb-ext:*exit-hooks*)
        sb-ext:*save-hooks* (remove 'stop-allocation-samples sb-ext:*save-hooks*)))

(defun start-sending (sender)
  (stop-allocation-samples)
  (setf *sender* sender)
  (push 'send-types sb-ext:*exit-hooks*)
  (push 'stop-allocation-samples sb-ext:*save-hooks*)
  (wrap 'sb:collect-garbage 'types #'send-types-before-collecting)
  (start-samples (lambda (frame samples bytes object)
                   (send-sample sender frame samples bytes object))))

(defun send-allocation-samples (segment)
  "Sends samples to the System V shared memory SEGMENT from now on. Returns NIL, or why it cannot."
  ;; lisp-perf looks at our mappings when it greets us, and only now and then afterwards.
  (lisp-perf-agent:prepare-spans)
  (if (and (own-sender) *on-sample*)
      "it is being sampled already"
      (let ((sender (claim-ring segment)))
        (cond ((not sender) (format nil "lisp-perf has ended, or samples ~d others" +ring-count+))
              ((await-reader (sender-ring sender)) (start-sending sender) nil)
              (t (call-c "shmdt" (sender-segment sender))
                 "lisp-perf does not answer")))))
