;;;; The ECL adapter: noticing libraries and bytecode that come and go. Code never moves.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <link.h>"
            "static int note_unloads(struct dl_phdr_info *library, size_t size, void *count)
             { *(long *)count = library->dlpi_subs; return 1; }")

(defun strategies ()
  '(:snapshot))

(defun collection-count ()
  "Counts unloaded libraries. Unless it is pinned, bytecode may go with any collection."
  (+ (ffi:c-inline () () :long "{ long n; dl_iterate_phdr(note_unloads, &n); @(return) = n; }")
     (if (pinning-p) 0 (ffi:c-inline () () :long "GC_get_gc_no()" :one-liner t))))

(defun code-may-return-p ()
  nil)

;;; A library defines its functions one by one as it runs, and it may be the whole program. So
;;; searches go on while one is being loaded, further and further apart. They take a tenth of the
;;; time at most, on average. One may come just before the definitions that it is meant to find, so
;;; a second need not wait its turn, nor a third when the load is over.

(defconstant +search-patience+ 10)
(defconstant +defining-time+ 500000000
  "Nanoseconds for which a load is taken to be busy defining. A search for SETF functions would
contend with it for a lock, and slow both tenfold.")

(defvar *loads* 0 "How many libraries are being loaded.")
(defvar *search-wanted-p* nil)
(defvar *last-change* 0)
(defvar *next-search* 0)
(defvar *paid-until* 0 "When the searches so far will have taken only their share of the time.")
(defvar *search-pause* 0 "What the last search added to that.")
(defvar *last-cost* 0)

(defun unannounced-code ()
  (let ((began (monotonic-time)))
    (when (and *search-wanted-p*
               (>= began *next-search*)
               (>= began (- *paid-until* (* (if (plusp *loads*) 1 2) *search-pause*))))
      (setf *search-wanted-p* (plusp *loads*)
            *next-search* (+ began (floor (- began *last-change*) 4)))
      (multiple-value-bind (cost codes)
          (measure-cost (lambda ()
                          (find-new-code (or (zerop *loads*)
                                             (> began (+ *last-change* +defining-time+))))))
        ;; One search that met a lock or a collection says nothing of what the next will cost.
        (setf *search-pause* (* +search-patience+ (min cost (shiftf *last-cost* cost)))
              *paid-until* (+ (max began *paid-until*) *search-pause*))
        codes))))

(declaim (ftype (function (integer) *) note-loads))
(defun note-loads (change)
  (call-exclusively (lambda ()
                      (incf *loads* change)
                      (setf *search-wanted-p* t
                            *last-change* (monotonic-time)
                            *next-search* (if (plusp change) (+ *last-change* 20000000) 0)))))

(declaim (ftype (function (&rest t) *) load-and-announce))
(defun load-and-announce (&rest arguments)
  (note-loads 1)
  (unwind-protect (apply #'si:load-binary arguments)
    (note-loads -1)
    (refresh-agent)))

;;; Bytecode defines functions, macros and methods by calling two functions through their symbols.
;;; Code that is compiled to C calls the first directly.

(defvar *define-function* #'si:fset)
(defvar *define-method* #'clos::install-method)

(declaim (ftype (function (t function) *) announce-bytecode))
(defun announce-bytecode (function namer)
  "Records what NAMER names, and the functions of the top-level form that FUNCTION may close over."
  (when (bytecode-of function)
    (call-with-agent
     (lambda (agent)
       (let ((form (and (bytecode-closure-p function) (calling-toplevel-form))))
         (add-code agent
                   (collecting-found
                     (funcall namer)
                     (when form
                       (map-inner-bytecode #'name-code form nil)))
                   t))))))

(declaim (ftype (function (t t &rest t) *) define-function-and-announce))
(defun define-function-and-announce (name function &rest options)
  (announce-bytecode function (lambda () (name-function name function)))
  (apply *define-function* name function options))

(declaim (ftype (function (t t t t t &rest t) *) define-method-and-announce))
(defun define-method-and-announce (name qualifiers specializers parameters body &rest options)
  (let ((method (apply *define-method* name qualifiers specializers parameters body options)))
    (announce-bytecode body (lambda () (name-method name method)))
    method))

(declaim (ftype (function (symbol function function) *) replace-function))
(defun replace-function (name old new)
  "Unlike (SETF FDEFINITION), it leaves alone what the compiler knows of NAME."
  (when (eq (fdefinition name) old)
    (ffi:c-inline (name new) (:object :object) :void "ECL_SYM_FUN(#0) = #1" :one-liner t)))

(declaim (ftype (function (agent) *) describe-interpreter))
(defun describe-interpreter (agent)
  (let ((start (interpreter-address))
        (slot-depth (eval '(measure-slot-depth))))
    (when (and (plusp slot-depth) (not (arm-p)))
      (update agent (lambda ()
                      (record-interpreter (agent-journal agent) start (c-function-size start)
                                          slot-depth))))))

(defun conceal-chores (conceal-p)
  "QUIT ends only the threads that are listed, and then closes the libraries."
  (setf si::*exit-hooks* (append (remove #'stop-chores si::*exit-hooks*)
                                 (and conceal-p (list #'stop-chores)))))

(defun install-hooks ()
  (call-with-agent #'describe-interpreter)
  (replace-function 'si:fset *define-function* #'define-function-and-announce)
  (replace-function 'clos::install-method *define-method* #'define-method-and-announce)
  (setf ext:*load-hooks* (subst 'load-and-announce 'si:load-binary ext:*load-hooks*))
  (push #'note-exit si::*exit-hooks*))

(defun remove-hooks ()
  (replace-function 'si:fset #'define-function-and-announce *define-function*)
  (replace-function 'clos::install-method #'define-method-and-announce *define-method*)
  (setf ext:*load-hooks* (subst 'si:load-binary 'load-and-announce ext:*load-hooks*)
        si::*exit-hooks* (remove #'note-exit si::*exit-hooks*)))

(declaim (ftype (function (list) *) pretend-arguments))
(defun pretend-arguments (arguments)
  "Code that is compiled to C asks the runtime, and still sees the whole command line."
  (unless (equal arguments (funcall 'ext:command-args))
    (let ((si:*ignore-package-locks* t))
      (setf ext:*command-args* arguments
            (fdefinition 'ext:command-args) (lambda () (copy-list arguments))
            (fdefinition 'ext:argc) (lambda () (length arguments))
            (fdefinition 'ext:argv) (lambda (index) (elt arguments index))))))

(pretend-arguments (without-our-arguments (ext:command-args)))
