;;;; The formats of the journal and the perf map. docs/internals/agent.md describes them, and
;;;; symbols/jit/journal_format.h has the same numbers.

(in-package #:lisp-perf-agent)

(defconstant +header-size+ 264)
(defconstant +trust-position+ 48)
(defconstant +failure-position+ 64)
(defconstant +progress-position+ 256)
(defconstant +forever+ (1- (ash 1 64)))
(defconstant +unix-epoch+ 2208988800)

(defconstant +load-record+ 0)
(defconstant +move-record+ 1)
(defconstant +bare-load-record+ #x4C00)
(defconstant +description-record+ #x4C01)
(defconstant +file-record+ #x4C02)
(defconstant +free-record+ #x4C03)
(defconstant +doubt-record+ #x4C05)
(defconstant +thread-record+ #x4C06)
(defconstant +implementation-record+ #x4C07)
(defconstant +ready-record+ #x4C08)
(defconstant +interpreter-record+ #x4C09)
(defconstant +inheritance-record+ #x4C0A)
(defconstant +vacancy-record+ #x4C0B)
(defconstant +ring-record+ #x4C0C)
(defconstant +collection-record+ #x4C0D)

(defconstant +records-before-ring+ 65536
  "Of threads and collections. Any more go round a ring, so that a server's journal stops growing.")
(defconstant +ring-size+ (ash 1 20))
(defconstant +longest-thread-name+ 1000)

(defconstant +routine-flag+ 1)
(defconstant +pinned-flag+ 2)
(defconstant +original-flag+ 4)
(defconstant +interpreted-flag+ 8)

(declaim (type index *generations*))
(defvar *generations* 0 "How many journals this process and those that it was forked from have had.")

(defstruct (journal (:copier nil) (:predicate nil))
  (process (process-id) :type (unsigned-byte 32))
  (output nil :type output)
  (map nil :type output)
  ;; It stands in both files and in the offset of a mapping, and so ties them to this process.
  (key 0 :type (unsigned-byte 32))
  (generation (incf *generations*) :type index)
  ;; The ranges with lower indexes are in an ancestor's journal.
  (first-index 0 :type index)
  (opened-p nil)
  ;; The time that records get.
  (time (host-time) :type nanoseconds)
  ;; The source file that the last file record named, and its date.
  (file '(nil . nil) :type cons)
  (next-index 0 :type index)
  (passing-count 0 :type index)
  ;; Where the ring is in the file, all that it has taken, and what it is yet to take.
  (ring-position 0 :type index)
  (ring-written 0 :type index)
  (ring-records (make-buffer) :type buffer))

(defconstant +first-later-index+ (ash 1 32) "The code that came with the image has lower indexes.")

(declaim (ftype (function (journal) (values nanoseconds &optional)) record-time))
(defun record-time (journal)
  "The records of the code that came with the image have no time, so that they can be cached."
  (if (< (journal-next-index journal) +first-later-index+) 0 (journal-time journal)))

(defmacro with-record ((output journal kind &optional (buffer `(journal-output ,journal)))
                       &body body)
  "Appends a record, whose fields BODY puts into OUTPUT."
  (let ((start (gensym "START")))
    `(let* ((,output ,buffer)
            (,start (extend ,output 8)))
       (put-64 ,output (record-time ,journal))
       ,@body
       (set-32 ,output ,start ,kind)
       (set-32 ,output (+ ,start 4) (- (buffer-size ,output) ,start)))))

;;; The files

(declaim (ftype (function (journal) *)
                put-headers mark-process open-journal publish-progress flush-ring flush-journal
                close-journal delete-journal))
(defun put-headers (journal)
  (let ((output (journal-output journal))
        (map (journal-map journal)))
    (dolist (word (list #x4A695444 1 +header-size+ (if (arm-p) 183 62) (journal-key journal)
                        (journal-process journal)))
      (put-32 output word))
    (put-64 output (journal-time journal))
    (put-64 output 0)
    (put-text output "lispperf")
    (put-octets output (make-octets (- +header-size+ +trust-position+)))
    (put-text map (format nil "0 0 lisp-perf~%0 0 key ~8,'0x~%" (journal-key journal)))))

(declaim (ftype (function (journal fixnum) (values t &optional)) map-key))
(defun map-key (journal descriptor)
  "Maps the file twice as code, which perf and the sampler notice. A forked child keeps only the
second mapping. Returns false if that is not allowed."
  (flet ((map-at (generation)
           (c-mmap 0 +header-size+ 5 2 descriptor ; readable, executable and private
                   (ash (logior (journal-key journal) (ash (min generation #x3FFF) 32)) 16))))
    (let ((own (map-at 0)))
      (unless (= own -1)
        (c-madvise own +header-size+ 10) ; MADV_DONTFORK
        (map-at (journal-generation journal))))))

(defun mark-process (journal)
  "Where the journal was not made, or its file system runs no code, a file in memory stands in."
  (let ((output (journal-output journal)))
    (setf (journal-opened-p journal) t)
    (unless (and (plusp (output-written output)) (map-key journal (output-descriptor output)))
      (let ((descriptor (c-syscall (if (arm-p) 279 319) (c-string (output-path output)) 1)))
        (unless (minusp descriptor)
          (map-key journal descriptor)
          (c-close descriptor))))))

(defun open-journal (journal)
  (let ((made-p nil))
    (unwind-protect (progn (flush-output (create-output (journal-output journal)))
                           (flush-output (create-output (journal-map journal)))
                           (setf made-p t))
      (mark-process journal)
      (unless made-p
        (delete-journal journal)
        (close-journal journal)))))

(defun publish-progress (journal)
  "Tells readers how far the ring has got."
  (let ((fields (make-buffer)))
    (put-64 fields (journal-ring-written journal))
    (write-at (journal-output journal) fields +progress-position+)))

(defun flush-ring (journal)
  (let ((records (journal-ring-records journal)))
    (loop while (plusp (buffer-size records))
          do (let* ((start (mod (journal-ring-written journal) +ring-size+))
                    (size (buffer-size records))
                    (part (min size (- +ring-size+ start)))
                    (octets (buffer-octets records)))
               (setf (buffer-size records) part)
               (write-at (journal-output journal) records (+ (journal-ring-position journal) start))
               (replace octets octets :start2 part :end2 size)
               (setf (buffer-size records) (- size part))
               (incf (journal-ring-written journal) part))))
  (publish-progress journal))

(declaim (ftype (function (journal) (values index &optional)) unwritten-size))
(defun unwritten-size (journal)
  (+ (output-size (journal-output journal)) (output-size (journal-map journal))
     (buffer-size (journal-ring-records journal))))

(defun flush-journal (journal)
  (when (plusp (unwritten-size journal))
    (let ((*file-size-limit* (file-size-limit)))
      (unless (journal-opened-p journal)
        (open-journal journal))
      (flush-output (journal-output journal))
      (flush-output (journal-map journal))
      (when (plusp (buffer-size (journal-ring-records journal)))
        (flush-ring journal)))))

(defun close-journal (journal)
  (close-output (journal-output journal))
  (close-output (journal-map journal)))

(defun delete-journal (journal)
  (delete-output (journal-output journal))
  (delete-output (journal-map journal)))

(declaim (ftype (function (journal nanoseconds t) *) publish-trust))
(defun publish-trust (journal time stopped-p)
  "Tells readers that the records are complete up to TIME. It takes no room on the disk."
  (let ((fields (make-buffer))
        (output (journal-output journal)))
    (put-64 fields time)
    (put-64 fields (if stopped-p 1 0))
    (if (journal-opened-p journal)
        (write-at output fields +trust-position+)
        (replace (output-octets output) (buffer-contents fields) :start1 +trust-position+))))

(declaim (ftype (function (journal string) *) publish-failure))
(defun publish-failure (journal reason)
  "Tells readers why the agent has stopped. This takes no room on the disk either."
  (let ((text (make-buffer)))
    (put-text text reason)
    (setf (buffer-size text) (min (buffer-size text) (- +progress-position+ +failure-position+ 1)))
    (write-at (journal-output journal) text +failure-position+)))

(declaim (ftype (function (string &optional string) (values journal &optional)) prepare-journal))
(defun prepare-journal (directory &optional (map-directory "/tmp"))
  "The files are made when the journal is first flushed."
  (learn-clock-offset)
  (let* ((process (process-id))
         (journal (with-standard-io-syntax
                    (make-journal
                     :output (make-output (format nil "~a/lisp-perf-~d.dump" directory process))
                     :map (make-output (format nil "~a/perf-~d.map" map-directory process))))))
    (setf (journal-key journal) (1+ (mod (journal-time journal) #xFFFFFFFB)))
    (put-headers journal)
    journal))

;;; The records

(declaim (ftype (function (journal) *) record-implementation))
(defun record-implementation (journal)
  (with-record (output journal +implementation-record+)
    (put-octets output (c-string (format nil "~a ~a" (lisp-implementation-type)
                                         (lisp-implementation-version))))))

(declaim (ftype (function (journal) *) record-ready))
(defun record-ready (journal)
  "Says that all code from before the agent is in the journal, and that the program goes on."
  (with-record (output journal +ready-record+)))

(declaim (ftype (function (journal string) (values journal &optional)) inherit-journal))
(defun inherit-journal (parent directory)
  "Returns a journal for a forked child, which holds only what changes from now on."
  (let ((journal (prepare-journal directory)))
    (setf (journal-next-index journal) (journal-next-index parent)
          (journal-first-index journal) (journal-next-index parent))
    (cond ((journal-opened-p parent)
           (with-record (output journal +inheritance-record+)
             (put-32 output (journal-key parent))
             (put-64 output (journal-time parent)))
           (record-implementation journal)
           (record-ready journal))
          (t (put-octets (journal-output journal)
                         (subseq (buffer-contents (journal-output parent)) +header-size+))))
    (close-journal parent)
    journal))

(declaim (ftype (function (journal range address) *) put-map-line))
(defun put-map-line (journal range start)
  (let ((map (journal-map journal))
        (space (char-code #\Space)))
    (put-hexadecimal map start)
    (put-octet map space)
    (put-hexadecimal map (range-size range))
    (put-octet map space)
    (let* ((name (range-name range))
           (start (extend map (length name)))
           (octets (buffer-octets map)))
      (dotimes (index (length name))
        (setf (aref octets (+ start index)) (max (aref name index) space))))
    (put-octet map (char-code #\Newline))))

(declaim (ftype (function (journal (or null string) &optional (or null integer)) *) record-file))
(defun record-file (journal file &optional date)
  "Says that the loads that follow come from FILE, as it was written at the universal time DATE."
  (unless (equal (cons file date) (journal-file journal))
    (setf (journal-file journal) (cons file date))
    (with-record (output journal +file-record+)
      (put-octets output (c-string (or file "")))
      (put-32 output (if date (ldb (byte 32 0) (- date +unix-epoch+)) 0)))))

(declaim (ftype (function (journal range keyword) *) record-description))
(defun record-description (journal range state)
  (with-record (output journal +description-record+)
    (put-32 output (logior (if (range-routine-p range) +routine-flag+ 0)
                           (if (range-interpreted-p range) +interpreted-flag+ 0)
                           (if (< 0 (range-extent range) (ash 1 24)) (ash (range-extent range) 8) 0)
                           (ecase state
                             (:movable 0)
                             (:pinned +pinned-flag+)
                             (:original (logior +pinned-flag+ +original-flag+)))))
    (put-32 output (range-toplevel range))
    (put-32 output (range-form range))
    (dolist (place (range-places range))
      (dolist (field place)
        (put-32 output field)))))

(declaim (ftype (function (journal range address keyword) *) record-load))
(defun record-load (journal range base state)
  "Records RANGE of the code at BASE, under the next index."
  (let ((start (+ base (range-offset range)))
        (size (range-size range))
        (bare-p (eq state :original)))
    (record-description journal range state)
    (with-record (output journal (if bare-p +bare-load-record+ +load-record+))
      (put-32 output (journal-process journal))
      (put-32 output (journal-process journal))
      (put-64 output start)
      (put-64 output start)
      (put-64 output size)
      (put-64 output (journal-next-index journal))
      (put-octets output (range-name range))
      (put-octet output 0)
      (unless bare-p
        (let ((position (extend output size)))
          (read-memory start size (buffer-octets output) position))))
    (incf (journal-next-index journal))
    (put-map-line journal range start)))

(declaim (ftype (function (journal range index address address) *) record-move))
(defun record-move (journal range index old-base new-base)
  (let ((start (+ new-base (range-offset range))))
    (with-record (output journal +move-record+)
      (put-32 output (journal-process journal))
      (put-32 output (journal-process journal))
      (put-64 output start)
      (put-64 output (+ old-base (range-offset range)))
      (put-64 output start)
      (put-64 output (range-size range))
      (put-64 output index))
    (put-map-line journal range start)))

(declaim (ftype (function (journal index index) *) record-free))
(defun record-free (journal first-index count)
  "Says that COUNT ranges have been freed."
  (with-record (output journal +free-record+)
    (put-64 output first-index)
    (put-32 output count)))

(declaim (ftype (function (journal range address) *) record-vacancy))
(defun record-vacancy (journal range base)
  "Says that RANGE of the code at BASE, which is in an ancestor's journal, is no longer there."
  (with-record (output journal +vacancy-record+)
    (put-64 output (+ base (range-offset range)))
    (put-64 output (range-size range))))

(declaim (ftype (function (journal nanoseconds) *) record-doubt))
(defun record-doubt (journal since)
  "Says that code moved at some time between SINCE and now."
  (with-record (output journal +doubt-record+)
    (put-64 output since)))

(declaim (ftype (function (journal) (values buffer &optional)) passing-records))
(defun passing-records (journal)
  "Returns where to put one more record of a kind that a program may make without end."
  (when (= (incf (journal-passing-count journal)) +records-before-ring+)
    (with-record (output journal +ring-record+)
      (setf (journal-ring-position journal) (+ (output-written output) (output-size output)))
      (put-octets output (make-octets +ring-size+))))
  (if (zerop (journal-ring-position journal))
      (journal-output journal)
      (journal-ring-records journal)))

(declaim (ftype (function (journal list) *) record-collection))
(defun record-collection (journal totals)
  "TOTALS are the number and the time of all collections, then each generation's bytes and count."
  (with-record (output journal +collection-record+ (passing-records journal))
    (put-64 output (pop totals))
    (put-64 output (pop totals))
    (loop while totals
          do (put-64 output (pop totals))
             (put-32 output (pop totals)))))

(declaim (ftype (function (journal integer string) *) record-thread))
(defun record-thread (journal id name)
  "NAME is empty for a thread that has none, so that it does not get that of an earlier one."
  (with-record (output journal +thread-record+ (passing-records journal))
    (put-32 output id)
    (put-text output (if (> (length name) +longest-thread-name+)
                         (subseq name 0 +longest-thread-name+)
                         name))
    (put-octet output 0)))

(declaim (ftype (function (journal address index index) *) record-interpreter))
(defun record-interpreter (journal start size slot-depth)
  "Says that each frame of the C function at START runs the object whose address it keeps SLOT-DEPTH
bytes below its canonical frame address."
  (with-record (output journal +interpreter-record+)
    (put-64 output start)
    (put-32 output slot-depth)
    (let ((position (extend output size)))
      (read-memory start size (buffer-octets output) position))))
