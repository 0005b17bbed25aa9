;;;; The SBCL adapter: noticing new code, collections, threads and forks.

(in-package #:lisp-perf-agent)

(declaim (type list *own-code*) (type index *collections*))
(defvar *own-code* '()
  "The agent's code stays put, because it runs between a collection and the records of the moves.")
(defvar *collections* 0)

(defun code-state (code)
  (cond ((original-code-p code) :original)
        ((vectorp code) :pinned)
        (t :movable)))

(defun collection-count ()
  *collections*)

(defun code-may-return-p ()
  t)

(defun unannounced-code ()
  '())

;;; Hooks. Each gets the function that it wraps, and that function's arguments.

(declaim (ftype (function (function t) *) collect-garbage))
(defun collect-garbage (collect generation)
  "Runs while the world is stopped. Profiles show it as the caller of the collector."
  ;; The collector moves nothing that a stack points to.
  (let ((pins (make-array (the (integer 0 4000) (length *own-code*)) :initial-element 0)))
    (declare (dynamic-extent pins))
    (replace pins *own-code*)
    (incf *collections*)
    (multiple-value-prog1 (funcall collect generation)
      (fill pins 0)
      (in-main-heap (note-collection)))))

(declaim (ftype (function (function &rest t) *)
                announce-argument announce-instance announce-result announce-thread
                omit-chores pause-for-fork resume-after-fork))
(defun announce-argument (function &rest arguments)
  (let ((*compiling* (and (boundp 'sb-c::*source-info*) sb-c::*source-info*)))
    (note-new-code (list (first arguments))))
  (apply function arguments))

(defun announce-instance (function &rest arguments)
  (when (executable-instance-p (first arguments))
    (note-new-code (list (first arguments))))
  (apply function arguments))

(defun announce-result (function &rest arguments)
  (let ((code (apply function arguments)))
    (note-new-code (list code))
    code))

(declaim (ftype (function (sb-thread:thread t) *) name-thread))
(defun name-thread (thread id)
  (let ((name (sb-thread:thread-name thread)))
    (when (and (stringp name) (typep id '(integer 1)))
      (note-thread id name))))

(defun announce-thread (function &rest arguments)
  (name-thread sb-thread:*current-thread* (thread-id))
  (apply function arguments))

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

(defun strategies ()
  '(:hooks #+sb-thread :snapshot))

(defvar *wrapped* '() "Each name of a function that has one of our hooks around it, with its kind.")

(declaim (ftype (function (string string symbol &optional symbol) (values t &optional)) wrap))
(defun wrap (package name hook &optional (kind 'agent))
  "Returns false if this version of SBCL has no such function."
  (let ((symbol (find-symbol name package)))
    (when (and symbol (fboundp symbol))
      (sb-int:encapsulate symbol kind (fdefinition hook))
      (push (cons symbol kind) *wrapped*))))

(declaim (ftype (function (symbol) *) unwrap))
(defun unwrap (kind)
  (loop for (symbol . its-kind) in *wrapped*
        when (eq its-kind kind)
          do (sb-int:unencapsulate symbol kind))
  (setf *wrapped* (remove kind *wrapped* :key #'cdr)))

(defun conceal-chores (conceal-p)
  (unwrap 'chore)
  (setf sb-ext:*save-hooks* (append (remove 'stop-chores sb-ext:*save-hooks*)
                                    (and conceal-p '(stop-chores))))
  (when conceal-p
    (wrap "SB-THREAD" "LIST-ALL-THREADS" 'omit-chores 'chore)
    (wrap "SB-IMPL" "FINALIZER-THREAD-STOP" 'pause-for-fork 'chore)
    (wrap "SB-IMPL" "FINALIZER-THREAD-START" 'resume-after-fork 'chore)))

(defun install-hooks (strategy)
  (declare (ignore strategy))
  (unless (and (wrap "SB-KERNEL" "COLLECT-GARBAGE" 'collect-garbage)
               (wrap "SB-FASL" "POSSIBLY-LOG-NEW-CODE" 'announce-argument))
    (error "SBCL ~a lacks the functions that the agent watches" (lisp-implementation-version)))
  (wrap "SB-VM" "UPDATE-DYNAMIC-SPACE-CODE-TREE" 'announce-instance)
  (wrap "SB-VM" "MAKE-SIMPLIFYING-TRAMPOLINE" 'announce-result)
  (wrap "SB-ALIEN" "ALIEN-CALLBACK-ASSEMBLER-WRAPPER" 'announce-result)
  (wrap "SB-THREAD" "RUN" 'announce-thread)
  (dolist (thread (sb-thread:list-all-threads))
    (name-thread thread (sb-thread:thread-os-tid thread)))
  (push 'stop-agent sb-ext:*save-hooks*)
  (push 'note-exit sb-ext:*exit-hooks*))

(defun remove-hooks ()
  (unwrap 'agent)
  (setf sb-ext:*save-hooks* (remove 'stop-agent sb-ext:*save-hooks*)
        sb-ext:*exit-hooks* (remove 'note-exit sb-ext:*exit-hooks*)))

(setf sb-ext:*posix-argv* (without-our-arguments sb-ext:*posix-argv*))

(setf *own-code*
      (loop for symbol being the present-symbols of '#:lisp-perf-agent
            when (and (fboundp symbol) (not (macro-function symbol)))
              collect (sb-kernel:fun-code-header (sb-kernel:%fun-fun (fdefinition symbol)))))
