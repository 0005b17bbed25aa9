;;;; What "lisp-perf doctor" profiles. The package, COLLECT-GARBAGE, CALL-IN-THREAD and the macro
;;;; CALL-C are defined before this, by the Lisp's launcher. The rest is portable.
;;;;
;;;; Each check runs in a thread of its own, nearly always under the calls RUN-CHECK, NAME-CALLER,
;;;; NAME and perhaps NAME-CALLEE. judge.c knows the names.

(defvar *result* nil)

(declaim (notinline run-check))
(defun run-check (caller seconds &rest clocks)
  "Calls CALLER until each of CLOCKS has gone on by SECONDS."
  (let ((ends (loop for clock in clocks
                    collect (+ (funcall clock) (* seconds internal-time-units-per-second)))))
    (loop do (funcall caller)
          while (some (lambda (clock end) (< (funcall clock) end)) clocks ends))))

(defmacro define-check (name (&rest parameters) body &optional callee-parameters callee-body)
  "BODY takes about a millisecond, and may call CALLEE. No call is a tail call."
  (let ((caller (intern (format nil "~a-CALLER" name)))
        (callee (intern (format nil "~a-CALLEE" name))))
    `(progn (declaim (notinline ,caller ,name ,callee))
            (defun ,callee ,callee-parameters ,callee-body)
            (defun ,name ,(mapcar #'first parameters) (setf *result* ,(subst callee 'callee body)))
            (defun ,caller () (setf *result* (,name ,@(mapcar #'second parameters)))))))

(defmacro burn (turns)
  `(let ((state 1))
     (declare (type (unsigned-byte 24) state))
     (dotimes (turn ,turns state)
       (setf state (logand (+ (* state 5) 1) #xffffff)))))

;; ECL would make one function of two that are the same, so the numbers differ.
(define-check new-code () (1+ (callee)) () (burn 300000))
(define-check moved-code () (1- (callee)) () (burn 400000))

;; Deeper than the 127 frames at which the kernel stops.
(define-check deep ((depth 150)) (if (zerop depth) (callee) (deep (1- depth))) () (burn 500000))

(define-check many-values () (dotimes (turn 10000) (setf *result* (nth-value 1 (callee))))
  () (values (burn 50) 1))

(define-check in-c () (dotimes (turn 4000) (call-c "srandom" 1)))

;; Without types, these are calls of the Lisp's assembly routines or of its runtime.
(define-check routine ((cell (list 0)) (sequence (make-list 10)))
  (dotimes (turn 30000)
    (setf (first cell) (+ (first cell) (length sequence)))))

(define-check prologue () (dotimes (turn 200000) (callee turn 2 3 4 5 6))
  (a b c d e f) (if a b (list c d e f)))

(define-check consing ()
  (let ((list '()))
    (dotimes (turn 200000 list)
      (push turn list))))

(define-check asleep () (sleep 1/200))

(defun user-seconds ()
  "This process's CPU time outside the kernel: field 14 of its status, which is in hundredths."
  (let* ((line (with-open-file (in "/proc/self/stat") (read-line in)))
         (at (position #\) line :from-end t)))
    (loop for field from 3 to 14
          do (setf at (position #\Space line :start (1+ at))))
    (/ (parse-integer line :start at :junk-allowed t) 100)))

(defun check (caller seconds clock)
  ;; Run time is that of all threads, and a collector may have many.
  (call-in-thread (lambda () (run-check caller seconds clock 'get-internal-real-time))))

(defun check-cpu (caller)
  "An ordinary user gets no samples of the kernel, where a virtual machine may spend most of the
time that fresh memory takes. The check is then repeated, for longer."
  (loop for seconds in '(1/4 1/2 1 2 4)
        for start = (user-seconds)
        do (check caller seconds 'get-internal-run-time)
        until (>= (- (user-seconds) start) 1/8)))

(defun run (event)
  (format t "~a ~a~%" (lisp-implementation-type) (lisp-implementation-version))
  (cond ((string= event "wall") (check #'asleep-caller 1/4 'get-internal-real-time))
        (t (check-cpu #'new-code-caller)
           (collect-garbage)
           (check-cpu #'moved-code-caller)
           ;; The sampler copies more of each stack once it has seen deep ones.
           (check #'deep-caller 1/8 'get-internal-run-time)
           (mapc #'check-cpu (list #'deep-caller #'many-values-caller #'in-c-caller #'routine-caller
                                   #'prologue-caller #'consing-caller)))))
