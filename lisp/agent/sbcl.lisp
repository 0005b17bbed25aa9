;;;; The SBCL adapter: noticing new code, collections, threads and forks.

(in-package #:lisp-perf-agent)

(declaim (type list *own-code*) (type index *collections*) (type nanoseconds *pause*))
(defvar *own-code* '()
  "The agent's code stays put, because it runs between a collection and the records of the moves.")
(defvar *collections* 0)
(defvar *pause* 0 "How long those have taken.")

(defun code-state (code)
  (cond ((original-code-p code) :original)
        ((vectorp code) :pinned)
        (t :movable)))

(defun collection-count ()
  *collections*)

(declaim (ftype (function () (values list &optional)) collector-totals))
(defun collector-totals ()
  "For RECORD-COLLECTION; or NIL if this SBCL has no generations."
  (if-defined (sb:generation-bytes-allocated sb:generation-number-of-gcs)
    (list* *collections* *pause*
           (loop for generation to 6
                 collect (sb:generation-bytes-allocated generation)
                 collect (sb:generation-number-of-gcs generation)))))

(defun code-may-return-p ()
  t)

(defun unannounced-code ()
  '())

;;; Hooks. Each gets the function that it wraps, and that function's arguments.

(declaim (ftype (function (function t) *) collect-garbage))
(defun collect-garbage (collect generation)
  "Runs while the world is stopped. Profiles show it as the caller of the collector."
  ;; The collector moves nothing that a stack points to.
  (let ((pins (make-array (the (integer 0 4000) (length *own-code*)) :initial-element 0))
        (start (monotonic-time)))
    (declare (dynamic-extent pins))
    (replace pins *own-code*)
    (incf *collections*)
    (multiple-value-prog1 (funcall collect generation)
      (fill pins 0)
      (incf *pause* (- (monotonic-time) start))
      (in-main-heap (note-collection (collector-totals))))))

(defvar *fasl-input* nil)

(declaim (ftype (function (list t t) *) note-arguments))
(defun note-arguments (arguments *compiling* *loading*)
  (note-new-code (remove-if-not (lambda (object) (typep object 'sb:code-component)) arguments)))

(declaim (ftype (function (function &rest t) *)
                announce-argument announce-loaded remember-input
                announce-instance announce-result announce-thread
                omit-chores pause-for-fork resume-after-fork)
         (ftype (function (function t t t &rest t) *) announce-thread-function)
         (ftype (function (function t &rest t) *) compile-in-span))
(defun announce-argument (function &rest arguments)
  (multiple-value-prog1 (apply function arguments)
    (note-arguments arguments (and (boundp 'sb:*source-info*) sb:*source-info*) nil)))

(defun announce-loaded (function &rest arguments)
  (multiple-value-prog1 (apply function arguments)
    (note-arguments arguments nil *fasl-input*)))

(defun remember-input (function &rest arguments)
  "The binding puts a frame of ours into the program's stacks, so it is made only where it helps."
  (if (source-slot (first arguments))
      (let ((*fasl-input* (first arguments)))
        (apply function arguments))
      (apply function arguments)))

(defun announce-instance (function &rest arguments)
  (when (instance-code-address (first arguments))
    (note-new-code (list (first arguments))))
  (apply function arguments))

(defun announce-result (function &rest arguments)
  (let ((code (apply function arguments)))
    (note-new-code (list code))
    code))

(declaim (ftype (function (sb-thread:thread t) *) name-thread))
(defun name-thread (thread id)
  (let ((name (sb-thread:thread-name thread)))
    (when (typep id '(integer 1))
      (note-thread id (if (stringp name) name "")))))

(defun announce-thread (function &rest arguments)
  (name-thread sb-thread:*current-thread* (thread-id))
  (apply function arguments))

(defun announce-thread-function (function thread semaphore body &rest arguments)
  "Where a thread sets itself up in FUNCTION, it is not yet fit to run the agent."
  (apply function thread semaphore
         (lambda (&rest arguments) (apply #'announce-thread body arguments))
         arguments))

(defun compile-in-span (function file &rest options)
  (let ((name (or (ignore-errors (namestring (merge-pathnames file))) "")))
    (with-span ((concatenate 'string "compile-file " (subseq name (max 0 (- (length name) 200)))))
      (apply function file options))))

(defun omit-chores (function &rest arguments)
  (remove-if (lambda (thread) (find thread *chores* :key #'chore-thread))
             (apply function arguments)))

;;; SB-POSIX:FORK, which refuses to run beside other threads, stops the finalizer's thread first and
;;; starts it again in both processes. After any fork, the next update notices the new ID.

(defun pause-for-fork (function &rest arguments)
  (mapc #'pause-chore *chores*)
  (apply function arguments))

(defun resume-after-fork (function &rest arguments)
  (mapc #'resume-chore *chores*)
  (apply function arguments))

(defparameter *code-hooks*
  '((("SB-FASL" "POSSIBLY-LOG-NEW-CODE" announce-argument))
    (("SB-C" "APPLY-CORE-FIXUPS" announce-argument)
     ("SB-C" "APPLY-FASL-FIXUPS" announce-loaded)
     ("SB-FASL" "LOAD-FASL-GROUP" remember-input)))
  "Sets of functions, with our hooks, that between them see all new code. Any one set will do.")

(declaim (ftype (function () (values list &optional)) code-hooks))
(defun code-hooks ()
  (flet ((missing (hooks) (missing-internal (mapcar #'butlast hooks))))
    (or (find-if-not #'missing *code-hooks*)
        (lack (missing (first *code-hooks*))))))

(defun strategies ()
  (check-sbcl)
  (code-hooks)
  '(:hooks #+sb-thread :snapshot))

(defvar *wrapped* '() "Each name of a function that has one of our hooks around it, with its kind.")

(declaim (ftype (function (string string symbol &optional symbol) (values t &optional)) wrap))
(defun wrap (package name hook &optional (kind 'agent))
  "Returns false if this version of SBCL has no such function."
  (let ((symbol (find-internal package name)))
    (when (and symbol (fboundp symbol))
      (sb:encapsulate symbol kind (fdefinition hook))
      (push (cons symbol kind) *wrapped*))))

(declaim (ftype (function (symbol) *) unwrap))
(defun unwrap (kind)
  (loop for (symbol . its-kind) in *wrapped*
        when (eq its-kind kind)
          do (sb:unencapsulate symbol kind))
  (setf *wrapped* (remove kind *wrapped* :key #'cdr)))

(defun conceal-chores (conceal-p)
  (unwrap 'chore)
  (setf sb-ext:*save-hooks* (append (remove 'stop-chores sb-ext:*save-hooks*)
                                    (and conceal-p '(stop-chores))))
  (when conceal-p
    (wrap "SB-THREAD" "LIST-ALL-THREADS" 'omit-chores 'chore)
    (wrap "SB-IMPL" "FINALIZER-THREAD-STOP" 'pause-for-fork 'chore)
    (wrap "SB-IMPL" "FINALIZER-THREAD-START" 'resume-after-fork 'chore)))

(declaim (ftype (function () (values list &optional)) own-movable-code))
(defun own-movable-code ()
  (loop for symbol being the present-symbols of '#:lisp-perf-agent
        for code = (and (fboundp symbol) (not (macro-function symbol))
                        (function-code (fdefinition symbol)))
        when (and code (not (if-defined (sb:immobile-space-obj-p) (sb:immobile-space-obj-p code))))
          collect code))

(defun install-hooks ()
  (setf *own-code* (own-movable-code))
  (wrap "SB-KERNEL" "COLLECT-GARBAGE" 'collect-garbage)
  (loop for (package name hook) in (code-hooks)
        do (wrap package name hook))
  (wrap "SB-VM" "UPDATE-DYNAMIC-SPACE-CODE-TREE" 'announce-instance)
  (wrap "SB-VM" "MAKE-IMMOBILE-FUNINSTANCE" 'announce-result)
  (wrap "SB-VM" "MAKE-SIMPLIFYING-TRAMPOLINE" 'announce-result)
  (wrap "SB-ALIEN" "ALIEN-CALLBACK-ASSEMBLER-WRAPPER" 'announce-result)
  (wrap "COMMON-LISP" "COMPILE-FILE" 'compile-in-span)
  (or (wrap "SB-THREAD" "RUN" 'announce-thread)
      (wrap "SB-THREAD" "NEW-LISP-THREAD-TRAMPOLINE" 'announce-thread-function))
  (if-defined (sb:thread-os-tid)
    (dolist (thread (sb-thread:list-all-threads))
      (name-thread thread (sb:thread-os-tid thread)))
    (name-thread sb-thread:*current-thread* (thread-id)))
  ;; In a mark-region heap, LIST-CODE finds only what has survived a collection.
  (if-defined (sb:map-objects-in-discontiguous-range) (sb-ext:gc))
  (note-first-totals #'collector-totals)
  (push 'stop-agent sb-ext:*save-hooks*)
  (push 'note-exit sb-ext:*exit-hooks*))

(defun remove-hooks ()
  (unwrap 'agent)
  (setf sb-ext:*save-hooks* (remove 'stop-agent sb-ext:*save-hooks*)
        sb-ext:*exit-hooks* (remove 'note-exit sb-ext:*exit-hooks*)))

(setf sb-ext:*posix-argv* (without-our-arguments sb-ext:*posix-argv*))
