;;;; Running the lisp-perf program. Profiles go through pipes, so there are no temporary files.

(in-package #:lisp-perf-program)

(defvar *program* nil
  "The path of the lisp-perf program, or NIL to look for it on PATH.")

(defvar *show-foreign-address* nil
  "If true, reports add hexadecimal addresses to foreign frames.")

(defvar *page-source* :code
  "How much of the hot functions' source an HTML page holds: :CODE, which leaves out comments and
strings; :FULL; or NIL for none.")

(defconstant +exists+ 0)
(defconstant +executable+ 1)
(defconstant +writable+ 2)

(defstruct (child (:constructor make-child (process input output errors)))
  ;; The Lisp's object for it; or its ID, if it is detached.
  process
  input output errors
  ;; What its streams' descriptors were at first.
  identities)

(defvar *forsaken* '()
  "Children whose descriptors may now be the program's. A stream that is freed closes its own.")

(declaim (ftype (function (list) (values child &optional)) start-child start-detached-child)
         (ftype (function (child) *) read-child-line child-ours-p abandon-child)
         (ftype (function (child string) *) finish-child)
         (ftype (function (list string) *) run-child)
         (ftype (function (string function) *) call-with-piped-profile)
         (ftype (function (t) (values string &optional))
                absolute-path output-path writable-directory)
         (ftype (function (string &key (:format t) (:path t) (:open t) (:words list) (:operand t))
                          *)
                render))

;;; Paths

(defun default-directory ()
  (merge-pathnames (make-pathname :name nil :type nil :version nil
                                  :defaults *default-pathname-defaults*)
                   (let ((*default-pathname-defaults* (make-pathname)))
                     (or (ignore-errors (truename "./")) *default-pathname-defaults*))))

(defun absolute-path (file)
  "A string is taken as the operating system would take it: [ and * are no wildcards."
  (cond ((pathnamep file) (native-name (merge-pathnames file (default-directory))))
        ((not (and (stringp file) (plusp (length file))))
         (fail 'profiler-error "~s does not name a file. Give a string or a pathname." file))
        ((char= (char file 0) #\/) file)
        ((eql 0 (search "~/" file))
         (concatenate 'string (native-name (user-homedir-pathname)) (subseq file 2)))
        (t (concatenate 'string (native-name (default-directory)) file))))

(defun output-path (file)
  "The absolute path of FILE, after a check that it could be written. Nothing is created."
  (let* ((path (absolute-path file))
         (directory (subseq path 0 (1+ (or (position #\/ path :from-end t) -1)))))
    (cond ((file-access-p (concatenate 'string path "/.") +exists+)
           (fail 'profiler-error "~a is a directory. Give the name of a file." path))
          ((or (file-access-p directory +writable+) (file-access-p path +writable+)) path)
          (t (fail 'profiler-error "Cannot write ~a: its directory is missing or not writable. ~
                                    Give another :OUTPUT-FILE." path)))))

(defun writable-directory (directory)
  "The absolute path of DIRECTORY, after a check that files could be made in it."
  (let ((path (absolute-path directory)))
    (unless (file-access-p (concatenate 'string path "/.") +writable+)
      (fail 'profiler-error "~a is not a directory that can be written to. Create it, or change ~
                             LISP-PERF:*MAP-DIRECTORY*." path))
    path))

(defun program-candidates ()
  (if *program*
      (list (absolute-path *program*))
      (loop with path = (or (environment-variable "PATH") "")
            for start = 0 then (1+ end)
            for end = (position #\: path :start start)
            for directory = (subseq path start end)
            when (plusp (length directory))
              collect (concatenate 'string directory "/lisp-perf")
            while end)))

(defun find-program ()
  (or (find-if (lambda (path)
                 (and (file-access-p path +executable+)
                      (not (file-access-p (concatenate 'string path "/.") +exists+))))
               (program-candidates))
      (fail 'profiler-error "The lisp-perf program is not ~:[on PATH~;at ~:*~a~]. Install it, or ~
                             set LISP-PERF:*PROGRAM* to its path." *program*)))

;;; Children

(defun child-streams (child)
  (list (child-input child) (child-output child) (child-errors child)))

(defun pipe-identities (child)
  (loop for stream in (child-streams child)
        collect (lisp-perf-agent:descriptor-identity (stream-descriptor stream))))

(defun start-child (arguments)
  (multiple-value-call #'make-child (spawn (find-program) arguments)))

(defun read-child-line (child)
  (values (read-line (child-output child) nil)))

(defun send (child text)
  ;; A child that has ended takes no input. What it wrote tells whether that is a failure.
  (handler-case (progn (write-string text (child-input child))
                       (finish-output (child-input child)))
    (stream-error ())))

(defun start-detached-child (arguments)
  "For a command with --detach, which may then read our memory. The program may wait for all its
children, and this process is none of them."
  (let* ((child (start-child arguments))
         (process (parse-integer (or (read-child-line child) "") :junk-allowed t)))
    (setf (child-identities child) (pipe-identities child))
    (when process
      (wait-for-child (shiftf (child-process child) process))
      (allow-to-read process)
      (send child (string #\Newline)))
    child))

(defun child-ours-p (child)
  "False if the program has closed the pipes of a detached CHILD, as a daemon does. It has then
ended, and must be left alone."
  (or (equal (pipe-identities child) (child-identities child))
      (not (pushnew child *forsaken*))))

(defun read-rest (stream)
  (with-output-to-string (out)
    (loop with buffer = (make-string 4096)
          for end = (read-sequence buffer stream)
          while (plusp end)
          do (write-string buffer out :end end))))

(defun abandon-child (child)
  "Closes CHILD's pipes, which ends it. Returns its exit status, or NIL if there is none to get."
  (dolist (stream (child-streams child))
    (ignore-errors (close stream :abort t)))
  (let ((process (child-process child)))
    (cond ((integerp process) (reap-orphan process) nil)
          (t (wait-for-child process)))))

(defun whole-document-p (text)
  (eql (find #\Newline text :test #'char/= :from-end t) #\}))

(defun finish-child (child input)
  "Sends INPUT to CHILD and waits for it. Returns its output and its messages, or fails with them."
  (let (output messages status)
    (unwind-protect (progn (send child input)
                           (ignore-errors (close (child-input child) :abort t))
                           (setf output (read-rest (child-output child))
                                 messages (read-rest (child-errors child))))
      (setf status (abandon-child child)))
    (unless (if (integerp (child-process child)) (whole-document-p output) (eql status 0))
      (fail 'profiler-error "~a" (if (plusp (length messages))
                                     (string-right-trim '(#\Newline) messages)
                                     "The lisp-perf program was killed. Try again.")))
    (values output messages)))

(defun run-child (arguments input)
  "As FINISH-CHILD, for the program with ARGUMENTS."
  (finish-child (start-child arguments) input))

(defun call-with-piped-profile (document function)
  "Calls FUNCTION with a path from which another child can read DOCUMENT, once. A child has only one
input, so this is the output of one that copies it."
  (let ((child (start-child '("report" "--quiet" "-f" "json" "-"))))
    (unwind-protect
         (progn (send child document)
                (ignore-errors (close (child-input child) :abort t))
                (funcall function (format nil "/proc/~d/fd/~d" (lisp-perf-agent:process-id)
                                          (stream-descriptor (child-output child)))))
      (abandon-child child))))

(defun render (document &key format path open words (operand "-"))
  "Has \"lisp-perf report\" write DOCUMENT, the text of a saved profile, to PATH or else to a
string. WORDS are more options, and OPERAND a file to read instead. Returns that string and the
summary."
  (run-child `("report"
               ,@(and format (list "-f" (string-downcase format)))
               ,@(and path (list "-o" path))
               ,@(and open '("--open"))
               ,@(and *show-foreign-address* '("--show-foreign-address"))
               ,@(case *page-source* (:code '()) (:full '("--full-source")) (t '("--no-source")))
               ,@words
               ,operand)
             document))
