;;;; Logging each entry and exit on a tape for each thread.

(in-package #:lisp-perf-trace)

(defconstant +exit+ 0
  "The mark of an exit. That of an entry is the position of the name in the trace, plus one.")
(defconstant +tape-limit+ 64
  "At most this many threads hold a whole tape at once. The events of others are only counted.")
(defconstant +nesting-limit+ 1000
  "Inside this many calls, a tail call ends the call that makes it, and so takes no stack.")

(defvar *tape-size* 200000)

(deftype times () '(simple-array fixnum (*)))
(deftype marks () '(simple-array (unsigned-byte 32) (*)))

(defun touched-array (size type)
  ;; Filling it takes the page faults now, before anything is timed.
  (fill (make-array size :element-type type) 1))

(defstruct (tape (:include lane)
                 (:constructor make-tape (size &aux (room size)
                                                 (times (touched-array size 'fixnum))
                                                 (marks (touched-array size '(unsigned-byte 32))))))
  (times nil :type times)
  (marks nil :type marks)
  (fill 0 :type fixnum)
  ;; The places that are neither filled nor promised to the exit of a call in progress.
  (room 0 :type fixnum)
  (dropped 0 :type fixnum)
  ;; The number of logged calls in progress, and the OWN-FRAME of the innermost one's wrapper.
  (depth 0 :type fixnum)
  (frame 0 :type fixnum))

(defun trim-tape (tape)
  (when (> (length (tape-times tape)) (tape-fill tape))
    (setf (tape-room tape) 0
          (tape-times tape) (subseq (tape-times tape) 0 (tape-fill tape))
          (tape-marks tape) (subseq (tape-marks tape) 0 (tape-fill tape)))))

(defun tape-for-new-thread (lanes size)
  (let ((finished (finished-lanes lanes)))
    (mapc #'trim-tape finished)
    (make-tape (if (< (- (length (all-lanes lanes)) (length finished)) +tape-limit+) size 0))))

(defstruct tracing
  (names #() :type simple-vector)
  (lanes nil :type lanes)
  (start 0 :type fixnum)
  (end 0 :type fixnum)
  ;; Copies of the tapes' structures as of the end: other threads may still be in a traced call.
  (tapes '() :type list))

(defvar *lock* (make-lock "lisp-perf trace"))
(defvar *tracing-p* nil)
(defvar *last-tracing* nil)

(declaim (inline log-event))
(defun log-event (tape mark)
  (declare (type tape tape) (type (unsigned-byte 32) mark) #.*hot-path*)
  (let ((index (tape-fill tape)))
    (setf (tape-fill tape) (1+ index)
          (aref (tape-marks tape) index) mark
          (aref (tape-times tape) index) (clock))))

(defvar *hidden* nil
  "True inside a logged call of a function that is not recursable.")

(defun make-tracing-wrapper (mark lanes)
  (declare (type (unsigned-byte 32) mark) (type lanes lanes))
  (lambda (function &rest arguments)
    (declare (function function) (dynamic-extent arguments) #.*hot-path*)
    (let ((tape (and (not (or *suspended* *hidden*)) (current-lane lanes))))
      (cond ((null tape) (apply function arguments))
            ((< (tape-room tape) 2)
             (incf (tape-dropped tape) 2)
             (apply function arguments))
            ((and (>= (tape-depth tape) +nesting-limit+) (called-by-frame-p (tape-frame tape)))
             (decf (tape-room tape) 2)
             (log-event tape +exit+)
             (log-event tape mark)
             (apply function arguments))
            (t (let ((frame (shiftf (tape-frame tape) (own-frame))))
                 (decf (tape-room tape) 2)
                 (incf (tape-depth tape))
                 (log-event tape mark)
                 (unwind-protect (apply function arguments)
                   (log-event tape +exit+)
                   (decf (tape-depth tape))
                   (setf (tape-frame tape) frame))))))))

(defun hide-inner-calls (wrapper)
  (declare (function wrapper))
  (lambda (function &rest arguments)
    (flet ((call-hidden ()
             (let ((*hidden* t))
               (apply function arguments))))
      (declare (dynamic-extent #'call-hidden))
      (funcall wrapper #'call-hidden))))

(declaim (ftype (function () *) recorded clear-tape adjust-tape last-trace-time)
         (ftype (function (t) *) resize-tape))

(defun last-tapes ()
  (and *last-tracing* (tracing-tapes *last-tracing*)))

(defun tape-needed (tape)
  (+ (tape-fill tape) (tape-dropped tape)))

(defun recorded ()
  "The number of events, entries and exits, in the last RECORD, whether or not they fitted.
The second value is how many of them did not."
  (values (reduce #'+ (last-tapes) :key #'tape-needed)
          (reduce #'+ (last-tapes) :key #'tape-dropped)))

(defun overflow-message ()
  (multiple-value-bind (events dropped) (recorded)
    (when (plusp dropped)
      (format nil "The tape overflowed: ~:d of ~:d events were dropped, and their time counts as ~
                   their callers'. Call (lisp-perf:adjust-tape) and record again."
              dropped events))))

(defun clear-tape ()
  "Forgets the last trace."
  (setf *last-tracing* nil))

(defun resize-tape (size)
  "Clears the tape, and gives each thread room for SIZE events from now on. Returns SIZE."
  (unless (typep size `(integer 0 (,array-dimension-limit)))
    (fail 'profiler-error "A tape's size is a number of events, not ~s." size))
  (clear-tape)
  (setf *tape-size* size))

(defun adjust-tape ()
  "Clears the tape, and makes it twice what the last run's busiest thread needed. Returns the size,
which stays as it is if nothing was recorded."
  (let ((needed (reduce #'max (last-tapes) :key #'tape-needed :initial-value 0)))
    (resize-tape (if (plusp needed) (* 2 needed) *tape-size*))))

(defun last-trace-time ()
  (and *last-tracing* (tracing-end *last-tracing*)))

(defun prepare-tracing (roots recursable timable)
  (let* ((size *tape-size*)
         (lanes (make-lanes (lambda (lanes) (tape-for-new-thread lanes size)))))
    (clear-tape)
    (current-lane lanes)
    (make-tracing :names (coerce (reachable-names roots recursable timable) 'vector)
                    :lanes lanes)))

(defun run-tracing (tracing function recursable)
  (let ((names (tracing-names tracing))
        (lanes (tracing-lanes tracing)))
    (unwind-protect
         (progn (with-wrappers-suspended
                  (loop for name across names
                        for mark from 1
                        for wrapper = (make-tracing-wrapper mark lanes)
                        do (wrap name 'record
                                 (if (funcall recursable name)
                                     wrapper
                                     (hide-inner-calls wrapper)))))
                (setf (tracing-start tracing) (clock))
                (funcall function))
      (with-wrappers-suspended
        (setf (tracing-tapes tracing) (mapcar #'copy-tape (all-lanes lanes))
              (tracing-end tracing) (clock)
              *last-tracing* tracing)
        (loop for name across names do (unwrap name 'record))))))

(defun call-tracing (function form &key (recursable #'recursable) (timable #'timable))
  (when (with-lock (*lock*) (shiftf *tracing-p* t))
    (fail 'profiler-error "A trace is being recorded already. Let that RECORD end first."))
  (multiple-value-prog1
      (unwind-protect
           (run-tracing (with-wrappers-suspended
                            (prepare-tracing (list function form) recursable timable))
                          function recursable)
        (setf *tracing-p* nil))
    (let ((message (overflow-message)))
      (when message
        (caution 'tape-overflow "~a" message)))))

(defun form-symbols (form)
  "The symbols in FORM, which tell what it calls where it is not compiled."
  (let ((seen (make-hash-table :test #'eq))
        (symbols '()))
    (labels ((walk (item)
               (loop until (shiftf (gethash item seen) t)
                     do (typecase item
                          (symbol (push item symbols))
                          (cons (walk (pop item)))))))
      (walk form))
    symbols))

(defmacro record (form &rest options &key recursable timable)
  "Evaluates FORM and returns its values, logging the entry and exit of the functions that it calls,
directly or not, in any thread. RECURSABLE and TIMABLE are predicates on function names, which
stand in for the generic functions of those names. See TAPE-STRUCTURE and REPORT for the result."
  (declare (ignore recursable timable))
  `(call-tracing (lambda () ,form) ',(form-symbols form) ,@options))
