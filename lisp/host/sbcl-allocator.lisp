;;;; Watching SBCL's allocator on x86-64, for each thread's bytes and for sampling.
;;;;
;;;; A thread allocates inline from two regions of its own, for conses and for other objects. Later
;;;; releases have two more, for what must stay out of arenas, as instances of classes must. When
;;;; a request does not fit, it calls the C runtime through the alien linkage table, and we put
;;;; ourselves in that table. SBCL's own sampler hooks the same moment but is not told the size, and
;;;; since regions end where pages do, a regular loop has the same function take every sample. So we
;;;; pull the region's end in to the byte at which the next sample is due, a random one.
;;;;
;;;; The hook runs inside a pseudo-atomic section: no collection or interrupt can happen, and the
;;;; hook must neither allocate nor signal.

(in-package #:lisp-perf-host)

(defconstant +sample-interval+ 32768
  "The mean number of bytes from one sample to the next.")
(defconstant +exact-size+ (* 4 +sample-interval+)
  "An object of this size or more is recorded with its own size, as so many intervals' samples.")

(deftype address () '(unsigned-byte 56))

(declaim (type (or null function) *on-sample*)
         (type (unsigned-byte 32) *random-bits*)
         (type boolean *hooked*))
(sb-ext:defglobal *on-sample* nil
  "While sampling, a function of a frame pointer, a number of samples, their bytes, and the
object's address, which is 0 for conses.")
(sb-ext:defglobal *random-bits* 1)
(sb-ext:defglobal *hooked* nil)
(defvar *hook-users* '())

(defmacro word (address &optional (index 0))
  `(sb-sys:sap-ref-word (sb-sys:int-sap ,address) (* 8 ,index)))

(defmacro with-region ((kind) &body body)
  "Names the parts of this thread's region of KIND. MARK is where FREE was when we last looked, and
DUE the number of bytes from there to the next sample."
  (destructuring-bind (slot mark due)
      (ecase kind
        (:cons '(sb:thread-cons-tlab-slot cons-mark cons-due))
        (:mixed '(sb:thread-mixed-tlab-slot mixed-mark mixed-due))
        (:system-cons '(sb:thread-sys-cons-tlab-slot system-cons-mark system-cons-due))
        (:system-mixed '(sb:thread-sys-mixed-tlab-slot system-mixed-mark system-mixed-due)))
    `(symbol-macrolet ((thread (sb-sys:sap-int (sb:current-thread-sap)))
                       (free (the address (word thread ,slot)))
                       (end (the address (word thread (+ ,slot 1))))
                       (start (the address (word thread (+ ,slot 2))))
                       (mark (thread-number ,mark))
                       (due (thread-number ,due)))
       (macrolet ((set-mark (value) `(set-thread-number ,',mark ,value))
                  (set-due (value) `(set-thread-number ,',due ,value)))
         ,@body))))

(defmacro if-system-regions (then &optional else)
  (let ((features (lisp-perf-agent::find-internal "SB-IMPL" "+INTERNAL-FEATURES+")))
    (if (member :system-tlabs (append *features* (and features (symbol-value features))))
        then
        else)))

(defmacro add-to-total (bytes)
  `(set-thread-number total-bytes (+ (thread-number total-bytes) ,bytes)))

(defmacro count-inline-bytes ()
  "Inside WITH-REGION, accounts for what was allocated inline since the mark."
  `(let ((now free)
         (before mark))
     (when (and (/= now before) (< 0 start) (<= start before now))
       (add-to-total (- now before))
       (set-due (- due (- now before))))
     (set-mark now)))

(declaim (inline thread-bytes))
(defun thread-bytes ()
  (declare #.*hot-path*)
  (cond (*hooked* (with-region (:cons) (count-inline-bytes))
                  (with-region (:mixed) (count-inline-bytes))
                  (if-system-regions (progn (with-region (:system-cons) (count-inline-bytes))
                                            (with-region (:system-mixed) (count-inline-bytes))))
                  (thread-number total-bytes))
        ;; They cannot have the hook.
        (*hook-users* (logand (sb-ext:get-bytes-consed) most-positive-fixnum))
        (t 0)))

;;; The hook

(declaim (inline next-interval))
(defun next-interval ()
  (setf *random-bits* (logand (+ (* *random-bits* 1664525) 1013904223) #xffffffff))
  (+ (/ +sample-interval+ 2) (ash (* *random-bits* +sample-interval+) -32)))

(defmacro take-due-samples (bytes frame object)
  "Inside WITH-REGION, samples a request of BYTES, and makes the next sample's request not fit."
  `(let ((on-sample *on-sample*))
     (when on-sample
       (if (>= ,bytes +exact-size+)
           (funcall on-sample ,frame (round ,bytes +sample-interval+) ,bytes ,object)
           ;; DUE is 0 in a new thread, and far below where bytes were counted without sampling.
           (let ((left (- (if (or (zerop due) (< due -16)) (next-interval) due) ,bytes))
                 (samples 0))
             (declare (fixnum left) (type (unsigned-byte 16) samples))
             (loop while (< left 0)
                   do (incf samples) (incf left (next-interval)))
             (set-due (logior left 1))
             (when (plusp samples)
               (funcall on-sample ,frame samples (* samples +sample-interval+) ,object))))
       ;; The runtime finds a region's last page by its end, so that must stay on the same page.
       (let ((limit (+ free (logandc2 (max due 0) 15))))
         (when (and (< 0 start limit end)
                    (= (floor (1- limit) sb:gencgc-page-bytes)
                       (floor (1- end) sb:gencgc-page-bytes)))
           (setf end limit))))))

(defparameter *entry-points* '("alloc" "alloc_list" "make_list" "listify_rest_arg")
  "The runtime's allocators. The first two are given a size, and the others return a whole list.")

(declaim (type (simple-array sb-ext:word (4)) *originals*))
(sb-ext:define-load-time-global *originals* (sb:make-static-vector 4 :element-type 'sb-ext:word))

;;; A stub hands over the address of a block that it pushed: the index of the entry point and three
;;; argument registers. Its own frame follows.

(declaim (inline call-original allocated-bytes))
(defun call-original (block)
  (declare (type address block) #.*hot-path* (optimize (sb-c:alien-funcall-saves-fp-and-pc 0)))
  (the address
       (sb-alien:alien-funcall
        (sb-alien:sap-alien (sb-sys:int-sap (aref *originals* (word block)))
                            (function sb-alien:unsigned
                                      sb-alien:unsigned sb-alien:unsigned sb-alien:unsigned))
        (word block 1) (word block 2) (word block 3))))

(defun allocated-bytes (block result)
  ;; The arguments of the entry points that make lists differ between versions.
  (declare (type address block result) #.*hot-path*)
  (the address (cond ((< (word block) 2) (word block 1))
                     ((zerop result) 0)
                     (t (* 16 (length (the list (sb:%make-lisp-obj result))))))))

(declaim (ftype (function (address) (values address &optional)) allocate))
(defun allocate (block)
  "Stands in for an entry point."
  (declare #.*hot-path*)
  (macrolet ((serve (kind)
               `(with-region (,kind)
                  (count-inline-bytes)
                  (let* ((result (call-original block))
                         (bytes (allocated-bytes block result)))
                    (set-mark free)
                    (add-to-total bytes)
                    (take-due-samples bytes (+ block 32)
                                      ,(if (member kind '(:cons :system-cons)) 0 'result))
                    result))))
    (or (if-system-regions
         ;; The last argument, an int, says so.
         (and (logtest (word block (if (< (word block) 2) 2 3)) #xffffffff)
              (if (zerop (word block)) (serve :system-mixed) (serve :system-cons))))
        (if (zerop (word block)) (serve :mixed) (serve :cons)))))

;;; Installing it

(defconstant +stack-margin+ (* 128 1024)
  "The control stack's three guard pages, and room for the hook.")

(defun octets-of (count number)
  (loop for shift below (* 8 count) by 8 collect (ldb (byte 8 shift) number)))

(defun bypass-code (index)
  "Machine code that goes straight to the runtime when the stack is nearly used up. SBCL does not
survive an overflow inside its allocator, so our frames must not be the ones to cause it."
  `(#x49 #x8b #x84                      ; mov rax, [THREAD + the start of its stack]
    ,(+ #x18 (sb:tn-offset sb:thread-tn))
    ,@(octets-of 4 (* 8 sb:thread-control-stack-start-slot))
    #x48 #x05 ,@(octets-of 4 +stack-margin+) ; add rax, MARGIN
    #x48 #x39 #xc4 #x73 12              ; cmp rsp, rax; jae past the next two
    #x48 #xb8                           ; mov rax, the address of the original's address
    ,@(octets-of 8 (+ (sb-sys:sap-int (sb-sys:vector-sap *originals*)) (* 8 index)))
    #xff #x20))                         ; jmp [rax]

(defun stub-code (index callback)
  "Machine code that passes the argument registers to CALLBACK in memory. As arguments they could
be bignums, which would have to be allocated."
  `(,@(bypass-code index)
    #x55 #x48 #x89 #xe5                 ; push rbp; mov rbp, rsp
    #x52 #x56 #x57 #x6a ,index          ; push rdx; push rsi; push rdi; push INDEX
    #x48 #x89 #xe7                      ; mov rdi, rsp
    #x48 #xb8 ,@(octets-of 8 callback)  ; mov rax, CALLBACK
    #xff #xd0 #xc9 #xc3))               ; call rax; leave; ret

(defun make-stub (index callback)
  "Returns the stub's address. Static space is executable, and holds the callback's own code too."
  (let* ((code (stub-code index callback))
         (vector (sb:make-static-vector (length code) :initial-contents code)))
    (sb-sys:sap-int (sb-sys:vector-sap vector))))

(defvar *stubs* '())

(defun ensure-stubs ()
  (or *stubs*
      (let ((callback (sb-sys:sap-int
                       (sb-alien:alien-sap
                        (sb:alien-lambda sb-alien:unsigned ((block sb-alien:unsigned))
                          (allocate block))))))
        (setf *stubs* (loop for index below (length *entry-points*)
                            collect (make-stub index callback))))))

(defun linkage-cell (name)
  "The address of the word through which Lisp calls the C function NAME, or NIL."
  (let* ((entry (sb:foreign-symbol-address name))
         (sap (sb-sys:int-sap entry)))
    (when (= (sb-sys:sap-ref-16 sap 0) #x25ff) ; jmp [rip + displacement]
      (+ entry 6 (sb-sys:signed-sap-ref-32 sap 2)))))

(defun region-layout-p ()
  "True if a new cons moves what we take for the free pointer, between the start and the end."
  (with-region (:cons)
    (loop repeat 10
            thereis (let* ((before free)
                           (cons (funcall (symbol-function 'cons) 1 2)))
                      (and (= (logandc2 (sb:get-lisp-obj-address cons) 15) before)
                           (<= start before free end))))))

(defun allocation-obstacle ()
  (unless (and (not (lisp-perf-agent::missing-internal *allocator-internals*))
               (compiled-function-p #'allocate)
               (every #'sb:find-dynamic-foreign-symbol-address *entry-points*)
               (every #'linkage-cell *entry-points*)
               (<= 12 (sb:tn-offset sb:thread-tn) 15)
               (region-layout-p))
    (format nil (if (lisp-perf-agent::older-p '(2 2 3))
                    "it needs SBCL 2.2.3 or later, and this is ~a"
                    "the allocator of SBCL ~a is not laid out as expected")
            (lisp-implementation-version))))

(defvar *hook-lock* (make-lock "lisp-perf allocator hook"))

(defun set-hook (hooked)
  (unless (eq hooked *hooked*)
    (loop for name in *entry-points*
          for stub in (ensure-stubs)
          for index from 0
          do (setf (aref *originals* index) (sb:find-dynamic-foreign-symbol-address name)
                   (word (linkage-cell name)) (if hooked stub (aref *originals* index))))
    (setf *hooked* hooked)))

(defun update-hook ()
  (set-hook (and *hook-users* (not (allocation-obstacle)))))

(defun remove-hook ()
  (set-hook nil))

(defun use-hook (user wanted)
  (with-lock (*hook-lock*)
    (setf *hook-users* (if wanted (adjoin user *hook-users*) (remove user *hook-users*)))
    ;; A saved image starts with a fresh linkage table, and the runtime at another address.
    (pushnew 'remove-hook sb-ext:*save-hooks*)
    (pushnew 'update-hook sb-ext:*init-hooks*)
    (update-hook)))

(defun count-bytes-exactly (exactly)
  (use-hook :counting exactly))

;;; For those who take the samples

(declaim (ftype (function (function) *) start-samples))
(defun start-samples (on-sample)
  (use-hook :sampling t)
  (setf *on-sample* on-sample))

(defun stop-samples ()
  (setf *on-sample* nil)
  (use-hook :sampling nil))

(defmacro take-spin-lock (place)
  `(loop while (sb-ext:compare-and-swap ,place nil t)
         do (sb-alien:alien-funcall (sb-alien:extern-alien "sched_yield" (function sb-alien:void)))))

(defconstant +depth-limit+ 4096)

(deftype fixnums () '(simple-array fixnum (*)))

(defun fixnums (size)
  (make-array size :element-type 'fixnum :initial-element 0))

(declaim (ftype (function (fixnums address) (values fixnum &optional)) gather-addresses))
(defun gather-addresses (addresses stub-frame)
  "Follows the frame pointers, from the routine that called the stub. Returns how many it stored."
  (declare #.*hot-path*)
  (let ((stack-end (word (sb-sys:sap-int (sb:current-thread-sap))
                         sb:thread-control-stack-end-slot))
        (depth 0))
    (declare (fixnum depth))
    (do* ((inner stub-frame frame)
          (frame (word inner) (word inner)))
         ((or (= depth +depth-limit+) (logtest frame 7) (not (< inner frame (- stack-end 8))))
          depth)
      (declare (type sb-ext:word inner frame))
      (setf (aref addresses depth) (ldb (byte 56 0) (word frame 1)))
      (incf depth))))
