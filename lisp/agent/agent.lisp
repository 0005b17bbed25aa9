;;;; Starting and stopping.

(in-package #:lisp-perf-agent)

(declaim (ftype (function () (values boolean &optional)) agent-running-p))
(defun agent-running-p ()
  "Returns true if the agent is following the code of this process."
  (and *agent* t))

(declaim (ftype (function () (values (or null string) &optional)) journal-path perf-map-path))
(defun journal-path ()
  "Returns the native path of the journal, or NIL if the agent is not running."
  (let ((agent *agent*))
    (and agent (output-path (journal-output (agent-journal agent))))))

(defun perf-map-path ()
  "Returns the native path of the perf map, or NIL if the agent is not running."
  (let ((agent *agent*))
    (and agent (output-path (journal-map (agent-journal agent))))))

(declaim (ftype (function () (values &optional)) refresh-agent))
(defun refresh-agent ()
  "Brings the files up to date at once. Only the strategy :SNAPSHOT ever lags."
  (call-with-agent (lambda (agent)
                     (if (eq (agent-strategy agent) :snapshot)
                         (look agent)
                         (update agent (constantly nil)))))
  (values))

;;; The code that is there at the start. Most of it came with the image, and to name that takes
;;; most of the time. So its records are cached, for any process that has it at the same addresses.

(defvar *cache-folder* nil "A native path that ends in a slash, or NIL.")

(defconstant +most-pieces-with-places+ 100000
  "Of the code that was loaded before the agent, the source places within functions are recorded
only if there are no more pieces than this. Each takes some 10 microseconds to decode.")

(declaim (ftype (function (t) (values boolean &optional)) original-p))
(defun original-p (code)
  (eq (code-state code) :original))

(declaim (ftype (function (list) (values (or null string) &optional)) cache-prefix))
(defun cache-prefix (originals)
  (when *cache-folder*
    (let ((first 0)
          (second 0))
      (declare (type (unsigned-byte 32) first second))
      (dolist (code originals)
        (let ((address (ldb (byte 48 0) (the address (code-address code)))))
          (setf first (mod (+ (* first 65599) address) 4294967291)
                second (mod (+ (* second 92821) address) 4294967279))))
      (format nil "~aoriginals-~d-~36r-~36r" *cache-folder* (length originals) first second))))

(declaim (ftype (function (journal string) (values list &optional)) cached-parts))
(defun cached-parts (journal prefix)
  "Returns (OUTPUT START PATH) for each of the two files, which hold only their headers."
  (loop for output in (list (journal-map journal) (journal-output journal))
        for ending in '(".map" ".dump")
        collect (list output (output-written output) (concatenate 'string prefix ending))))

(declaim (ftype (function (agent list) *) name-originals))
(defun name-originals (agent originals)
  (update agent (lambda () (record-implementation (agent-journal agent))))
  (add-code agent originals nil)
  (update agent (lambda () (record-file (agent-journal agent) nil))))

(declaim (ftype (function (agent) *) add-original-code add-other-code))
(defun add-original-code (agent)
  "Nothing else is in the files yet, and no hook is installed."
  (let* ((originals (delete-if-not #'original-p (list-code)))
         (prefix (cache-prefix originals))
         (parts (and prefix (cached-parts (agent-journal agent) prefix))))
    (if (and parts (every (lambda (part) (probe-file (third part))) parts))
        (update agent (lambda ()
                        (loop for (output nil path) in parts
                              do (with-output (cached (reopen-output path))
                                   (copy-output cached output 0)))))
        (name-originals agent originals))
    (setf (journal-next-index (agent-journal agent)) +first-later-index+)))

(defun add-other-code (agent)
  (let ((others (delete-if #'original-p (list-code))))
    (add-code agent others (<= (length others) +most-pieces-with-places+)))
  (update agent (lambda ()
                  (let ((journal (agent-journal agent)))
                    (setf (agent-trusted agent)
                          (if (eq (agent-strategy agent) :hooks) +forever+ (journal-time journal)))
                    (record-ready journal)
                    (flush-journal journal)
                    (publish-trust journal (agent-trusted agent) nil)))))

(declaim (ftype (function () *) fill-cache))
(defun fill-cache ()
  "Keeps the records of the original code in *CACHE-FOLDER*. The agent is not running."
  (strategies)
  (let* ((originals (delete-if-not #'original-p (list-code)))
         (folder (string-right-trim "/" *cache-folder*))
         (journal (prepare-journal folder folder))
         (*agent* (make-agent :journal journal)))
    (flush-journal journal)
    (delete-journal journal)
    (let ((parts (cached-parts journal (cache-prefix originals))))
      (name-originals *agent* originals)
      (when *agent*
        (loop for (output start path) in parts
              do (with-output (copy (create-output
                                     (make-output (format nil "~a.~d" path (process-id)))))
                   (copy-output output copy start)
                   (c-rename (c-string (output-path copy)) (c-string path))))
        (close-journal journal)))
    (values)))

;;; Starting and stopping

(declaim (ftype (function (t) (values keyword &optional)) choose-strategy))
(defun choose-strategy (wanted)
  (let ((strategies (strategies)))
    (cond ((null wanted) (first strategies))
          ((member wanted strategies) wanted)
          (t (error "~a has no strategy ~(~a~); choose ~(~{~a~^ or ~}~)"
                    (lisp-implementation-type) wanted strategies)))))

(declaim (ftype (function (t) (values string &optional)) native-directory))
(defun native-directory (directory)
  (string-right-trim "/" (etypecase directory
                           (null "/tmp")
                           (string directory)
                           (pathname (namestring (truename directory))))))

(declaim (ftype (function (t t t t) (values (or null agent) &optional)) create-agent))
(defun create-agent (directory strategy pin temporary)
  "Returns NIL if another thread has been quicker."
  (let ((strategy (choose-strategy strategy))
        (directory (native-directory directory)))
    (call-exclusively
     (lambda ()
       (unless *agent*
         (let ((journal (prepare-journal directory)))
           (flush-journal journal)
           (setf *agent* (make-agent :journal journal :directory directory :strategy strategy
                                     :pin-p pin :temporary-p temporary))))))))

(declaim (ftype (function (t t t t) (values (or null string) &optional)) begin-agent))
(defun begin-agent (directory strategy pin temporary)
  "Returns why the agent did not start, or NIL. Files with only a part of the code are deleted."
  (let ((agent (handler-case (create-agent directory strategy pin temporary)
                 (error (condition) (return-from begin-agent (describe-failure condition))))))
    (when agent
      (call-with-agent (lambda (agent)
                         (remove-hooks)
                         (add-original-code agent)
                         (install-hooks)
                         (add-other-code agent)
                         (start-watcher agent)))
      (when (agent-failure agent)
        (stop-watcher agent)
        (remove-hooks)
        (delete-output (journal-output (agent-journal agent)) +failure-position+)
        (delete-output (journal-map (agent-journal agent)) 0))
      (agent-failure agent))))

(declaim (ftype (function (agent) (values t &optional)) inherited-p)
         (ftype (function (&key (:delete-files t)) (values &optional)) stop-agent))
(defun inherited-p (agent)
  (let ((journal (agent-journal agent)))
    (or (plusp (journal-first-index journal)) (/= (journal-process journal) (process-id)))))

(declaim (ftype (function (&key (:directory (or null string pathname)) (:strategy symbol) (:pin t)
                                (:temporary t))
                          (values (or null string) (or null string) &optional))
                start-agent))
(defun start-agent (&key directory strategy (pin t) temporary)
  "Keeps /tmp/perf-PID.map and the journal DIRECTORY/lisp-perf-PID.dump fresh from now on.

Returns the path of the journal, which by then holds all existing code; or NIL and the reason why
not. If the agent is running already, it stays as it is, except that a forked child gets whole
files.

DIRECTORY is /tmp by default. STRATEGY is :HOOKS, :SNAPSHOT, or NIL for the best that this Lisp has.
On ECL, code that has a name is never freed, unless PIN is false. If TEMPORARY is true, the files
are deleted when the Lisp exits."
  (let* ((agent *agent*)
         (failure (cond ((not agent) (begin-agent directory strategy pin temporary))
                        ((inherited-p agent)
                         (stop-agent)
                         (begin-agent (agent-directory agent) (agent-strategy agent)
                                      (agent-pin-p agent) (agent-temporary-p agent)))
                        (t (values (refresh-agent))))))
    (values (journal-path) failure)))

(defun stop-agent (&key delete-files)
  "Stops the agent and removes its hooks. The files stay, unless they are temporary or DELETE-FILES
is true."
  (call-with-agent
   (lambda (agent)
     (stop-watcher agent)
     (refresh-agent)
     (call-exclusively (lambda ()
                         (when (eq *agent* agent)
                           (setf *agent* nil)
                           (leave-journal agent))))
     (let ((journal (agent-journal agent)))
       (when (and (or delete-files (agent-temporary-p agent))
                  (= (journal-process journal) (process-id)))
         (delete-journal journal)))))
  (remove-hooks)
  (values))

(declaim (ftype (function () *) note-exit))
(defun note-exit ()
  "Under :HOOKS the agent works to the very end, unless it has files to delete."
  (let ((agent *agent*))
    (when (and agent (or (agent-temporary-p agent) (agent-watcher agent)))
      (stop-agent))))

(declaim (ftype (function (list) (values list &optional)) without-our-arguments))
(defun without-our-arguments (arguments)
  "Returns a command line without the option by which `lisp-perf run` loaded the agent."
  (let ((position (position-if (lambda (word) (search "\"LISP-PERF-BOOT\"" word)) arguments)))
    (if (and position (plusp position))
        (append (subseq arguments 0 (1- position)) (subseq arguments (1+ position)))
        arguments)))
