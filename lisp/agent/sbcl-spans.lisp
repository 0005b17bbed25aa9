;;;; Spans on SBCL. A thread notes them in memory that a profiler reads from outside, so they cost
;;;; the same with and without one. record/span_log.c has the layout, and says how it is used.
;;;;
;;;; A thread takes a lane for each outermost span, and first tries the one that it had last. That
;;;; and what else it remembers is in thread-local slots, which no saved image keeps. A page that
;;;; the kernel wipes at a fork tells a child that the memory is its parent's.

(in-package #:lisp-perf-agent)

(define-c-function c-memfd "syscall" :long :long :octets :long)
(define-c-function c-getauxval "getauxval" :long :long)

(defconstant +lanes+ 1024)
(defconstant +span-depths+ 32)
(defconstant +record-bytes+ 256)
(defconstant +record-head+ 24)
(defconstant +span-ring-bytes+ 131072)
(defconstant +ring-start+ (* +record-bytes+ (1+ +span-depths+)))
(defconstant +lane-bytes+ (+ +ring-start+ +span-ring-bytes+ +record-bytes+))
(defconstant +span-area-bytes+ (+ +record-bytes+ (* +lanes+ +lane-bytes+)))
(defconstant +claim-stride+ 8 "Each lane's claim has a cache line to itself.")

(deftype place () '(unsigned-byte 56))
(deftype lane-index () `(mod ,+lanes+))

(defstruct (span-area (:copier nil) (:predicate nil))
  (run 0 :type integer :read-only t)
  ;; 0 if there is no memory for spans.
  (address 0 :type place :read-only t)
  ;; A page whose first word is GENERATION, until a fork.
  (sentinel 0 :type place :read-only t)
  (generation 0 :type fixnum :read-only t)
  (claims (make-array (* +lanes+ +claim-stride+) :initial-element nil)
   :type simple-vector :read-only t))

(declaim (type (or null span-area) *span-area*))
(sb-ext:defglobal *span-area* nil)

(defmacro span-word (address &optional (offset 0))
  `(sb-sys:sap-ref-word (sb-sys:int-sap ,address) ,offset))

(defmacro span-number (address &optional (offset 0))
  `(ldb (byte 56 0) (span-word ,address ,offset)))

;;; Setting up, at the first span of a process and of a thread

(declaim (ftype (function () (values integer &optional)) this-run)
         (ftype (function () (values place &optional)) make-sentinel map-span-file))
(defun this-run ()
  "The kernel's random number for this exec, which tells it from that which saved the image."
  (sb-sys:signed-sap-ref-32 (sb-sys:int-sap (c-getauxval 25)) 0))

(defun make-sentinel ()
  (let ((page (c-mmap 0 4096 3 #x22 -1 0))) ; readable, writable, private and anonymous
    (if (and (plusp page) (zerop (c-madvise page 4096 18))) page 0))) ; MADV_WIPEONFORK

(defun map-span-file ()
  "Returns 0 if that fails. The descriptor stays open, since that is how a profiler gets the file."
  (let* ((low (if (< (file-size-limit) +span-area-bytes+)
                  -1
                  (c-memfd (if (arm-p) 279 319) (c-string "lisp-perf-spans-1") 3)))
         (file (if (minusp low) -1 (c-fcntl low +duplicate-close-on-exec+ +lowest-descriptor+)))
         (area (if (and (>= file 0) (zerop (c-ftruncate file +span-area-bytes+))
                        (zerop (c-fcntl file 1033 2))) ; F_ADD_SEALS, F_SEAL_SHRINK
                   (c-mmap 0 +span-area-bytes+ 3 1 file 0)
                   -1)))
    (unless (minusp low)
      (c-close low))
    (cond ((plusp area)
           (setf (sb-sys:signed-sap-ref-word (sb-sys:int-sap area) 16) (learn-clock-offset))
           ;; MADV_DONTFORK and MADV_DONTDUMP, and then the mapping that tells of the descriptor.
           (c-madvise area +span-area-bytes+ 10)
           (c-madvise area +span-area-bytes+ 16)
           (c-madvise (c-mmap 0 4096 5 2 file (ash file 16)) 4096 10)
           area)
          (t (unless (minusp file)
               (c-close file))
             0))))

(declaim (ftype (function () (values span-area &optional)) current-span-area))
(defun current-span-area ()
  (flet ((current (area)
           (and area (= (span-area-run area) (this-run))
                (or (zerop (span-area-sentinel area))
                    (plusp (span-word (span-area-sentinel area))))
                area)))
    (or (current *span-area*)
        (call-undisturbed
         (lambda ()
           (call-exclusively
            (lambda ()
              (or (current *span-area*)
                  (let ((sentinel (make-sentinel))
                        (generation (if *span-area* (1+ (span-area-generation *span-area*)) 1)))
                    (when (plusp sentinel)
                      (setf (span-word sentinel) generation))
                    (setf *span-area*
                          (make-span-area :run (this-run) :sentinel sentinel :generation generation
                                          :address (if (plusp sentinel) (map-span-file) 0))))))))))))

(declaim (ftype (function () (values boolean &optional)) prepare-spans))
(defun prepare-spans ()
  "Fills this thread's slots. Returns false if there can be no spans."
  (let ((area (current-span-area)))
    (set-thread-number span-lane 0)
    (set-thread-number span-hint 0)
    (set-thread-number span-thread (thread-id))
    (set-thread-number span-generation (span-area-generation area))
    (set-thread-number span-sentinel (span-area-sentinel area))
    (plusp (span-area-address area))))

(declaim (inline spans-prepared-p))
(defun spans-prepared-p ()
  (declare (optimize (safety 0)))
  (let ((sentinel (thread-number span-sentinel)))
    (and (plusp sentinel) (= (span-word sentinel) (thread-number span-generation)))))

;;; Each span

(declaim (inline claim-lane))
(declaim (ftype (function (span-area) (values fixnum &optional)) find-lane)
         (ftype (function (t) (values fixnum &optional)) begin-span)
         (ftype (function (fixnum) (values null &optional)) end-span))
(defun find-lane (area)
  "Claims the first lane that is free, so that few are ever touched. Returns -1 if none is."
  (let ((claims (span-area-claims area)))
    (dotimes (index +lanes+ -1)
      (when (and (null (svref claims (* index +claim-stride+)))
                 (null (sb-ext:compare-and-swap (svref claims (* index +claim-stride+)) nil t)))
        (set-thread-number span-hint index)
        (return index)))))

(defun claim-lane (area)
  "Returns the address of the lane, or 0."
  (declare (type span-area area) (optimize (safety 0)))
  (let* ((hint (thread-number span-hint))
         (slot (* (the lane-index hint) +claim-stride+))
         (index (if (sb-ext:compare-and-swap (svref (span-area-claims area) slot) nil t)
                    (find-lane area)
                    hint))
         (address (span-area-address area)))
    (declare (type (or (eql -1) lane-index) index))
    ;; If two threads race here, the next span makes it good.
    (when (>= index (span-number address))
      (setf (span-word address) (1+ index)))
    (if (minusp index) 0 (+ address +record-bytes+ (* index +lane-bytes+)))))

(declaim (ftype (function (string place) (values (unsigned-byte 8) &optional))
                put-any-span-name put-span-name))
(defun put-any-span-name (name at)
  "Writes NAME as UTF-8, as far as it fits. Returns the number of octets."
  (let ((size 0))
    (flet ((put (octet)
             (setf (sb-sys:sap-ref-8 (sb-sys:int-sap at) size) octet)
             (incf size)))
      (loop for character across name
            for code = (char-code character)
            for more = (cond ((< code #x80) 0) ((< code #x800) 1) ((< code #x10000) 2) (t 3))
            while (< (+ size more) (- +record-bytes+ +record-head+))
            do (put (logior (svref #(0 #xc0 #xe0 #xf0) more) (ash code (* -6 more))))
               (loop for index from (1- more) downto 0
                     do (put (logior #x80 (ldb (byte 6 (* 6 index)) code))))))
    size))

(declaim (inline put-span-name))
(defun put-span-name (name at)
  (declare (type place at) (optimize (speed 1) (safety 0)))
  (macrolet ((do-words ((word index per-word) &body body)
               `(let ((size (min (length name) (- +record-bytes+ +record-head+))))
                  (sb-sys:with-pinned-objects (name)
                    (dotimes (,index (ceiling size ,per-word) size)
                      (let ((,word (sb-sys:sap-ref-word (sb-sys:vector-sap name) (* ,index 8))))
                        ,@body))))))
    (typecase name
      (simple-base-string
       (do-words (word index 8)
         (setf (span-word at (* index 8)) word)))
      ((simple-array character (*))
       (do-words (pair index 2)
         (when (logtest pair #xffffff80ffffff80)
           (return (put-any-span-name name at)))
         (setf (sb-sys:sap-ref-16 (sb-sys:int-sap at) (* index 2))
               (logand (logior pair (ash pair -24)) #xffff))))
      (t (put-any-span-name name at)))))

(defun begin-span (name)
  "Returns what END-SPAN needs. Neither may be interrupted."
  (declare (optimize (speed 1) (safety 0) (debug 0)))
  (let ((area (and (or (spans-prepared-p) (prepare-spans)) *span-area*)))
    (if (or (null area) (zerop (span-area-address area)))
        -1
        (let* ((own (thread-number span-lane))
               (lane (if (plusp own) own (claim-lane area)))
               (depth (if (plusp own) (span-number own 16) 0)))
          (declare (type place lane depth))
          (if (or (zerop lane) (>= depth +span-depths+))
              (let ((address (span-area-address area)))
                (setf (span-word address 8) (1+ (span-number address 8)))
                -1)
              (let ((slot (+ lane (* (1+ depth) +record-bytes+))))
                (declare (type place slot))
                (setf (span-word slot) 0
                      (span-word lane 16) (1+ depth))
                (set-thread-number span-lane lane)
                (sb-thread:barrier (:write))
                (setf (span-word slot 16)
                      (logior (put-span-name name (+ slot +record-head+)) (ash depth 16)
                              (ash (the (unsigned-byte 30) (thread-number span-thread)) 32)))
                (sb-thread:barrier (:write))
                (setf (span-word slot) (quick-clock))
                (logior depth (ash (ldb (byte 30 0) (thread-number span-generation)) 8))))))))

(defun end-span (token)
  (declare (fixnum token) (optimize (speed 1) (safety 0) (debug 0)))
  ;; A span that was open at a fork is the parent's.
  (when (and (>= token 0) (spans-prepared-p) (= (ash token -8) (thread-number span-generation)))
    (let* ((lane (thread-number span-lane))
           (depth (ldb (byte 8 0) token))
           (slot (+ lane (* (1+ depth) +record-bytes+)))
           (size (logandc2 (+ +record-head+ (ldb (byte 8 0) (span-word slot 16)) 7) 7)))
      (declare (type place lane slot))
      (setf (span-word slot 8) (quick-clock))
      (let* ((written (span-number lane))
             (to (+ lane +ring-start+ (mod written +span-ring-bytes+))))
        (loop for offset of-type (unsigned-byte 9) below size by 8
              do (setf (span-word to offset) (span-word slot offset)))
        (sb-thread:barrier (:write))
        (setf (span-word lane) (+ written size)
              (span-word lane 8) (1+ (span-number lane 8))))
      (sb-thread:barrier (:write))
      (setf (span-word lane 16) depth)
      (when (zerop depth)
        (set-thread-number span-lane 0)
        (sb-thread:barrier (:write))
        (setf (svref (span-area-claims *span-area*)
                     (* (the lane-index (thread-number span-hint)) +claim-stride+))
              nil))))
  nil)

(declaim (inline span-name) (ftype (function (t) (values string &optional)) span-name))
(defun span-name (name)
  (if (stringp name) name (error 'type-error :datum name :expected-type 'string)))

(defmacro without-interrupts-or-exits (form)
  "Like WITHOUT-INTERRUPTS, which takes as long as a clock does, for a FORM that always returns."
  `(progn (let ((sb-sys:*interrupts-enabled* nil)
                (sb-sys:*allow-with-interrupts* nil))
            ,form)
          (when sb-sys:*interrupt-pending*
            (take-pending-interrupt))))

(declaim (ftype (function () (values null &optional)) take-pending-interrupt))
(defun take-pending-interrupt ()
  (sb-sys:without-interrupts nil))

(defmacro with-span ((name) &body body)
  "Evaluates BODY as a span called NAME, a string, and returns its values. A profiler labels the
samples that this thread takes meanwhile, and counts and times the spans of each name."
  (let ((text (gensym "NAME"))
        (token (gensym "SPAN")))
    `(let ((,text (span-name ,(if (and (stringp name) (every (lambda (c) (typep c 'base-char)) name))
                                  (coerce name 'simple-base-string)
                                  name)))
           (,token -1))
       (declare (fixnum ,token))
       (unwind-protect (progn (without-interrupts-or-exits (setq ,token (begin-span ,text)))
                              (locally ,@body))
         (without-interrupts-or-exits (end-span ,token))))))
