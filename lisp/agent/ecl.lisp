;;;; The ECL adapter: noticing libraries that come and go. Code never moves.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <link.h>"
            "static int note_libraries(struct dl_phdr_info *library, size_t size, void *counts)
             { ((long *)counts)[0] = library->dlpi_adds;
               ((long *)counts)[1] = library->dlpi_subs;
               return 1; }")

(declaim (ftype (function () (values integer integer &optional)) library-counts))
(defun library-counts ()
  "Returns how many libraries have ever been loaded, and unloaded."
  (ffi:c-inline () () (values :long :long)
                "{ long counts[2]; dl_iterate_phdr(note_libraries, counts);
                   @(return 0) = counts[0]; @(return 1) = counts[1]; }"))

(defun strategies ()
  '(:snapshot))

(defun collection-count ()
  (nth-value 1 (library-counts)))

(defun pin-code (codes)
  (call-exclusively (lambda ()
                      (dolist (code codes t)
                        (setf (gethash code *pinned*) t)))))

;;; A library defines its functions one by one as it runs, and it may be the whole program. So
;;; searches go on while one is being loaded, further and further apart. They take a tenth of the
;;; time at most.

(defconstant +search-patience+ 10)

(defvar *loads* 0 "How many libraries are being loaded.")
(defvar *search-wanted-p* nil)
(defvar *last-change* 0)
(defvar *next-search* 0)
(defvar *earliest-search* 0)

(defun unannounced-code ()
  (let ((began (monotonic-time)))
    (when (and *search-wanted-p* (>= began (max *earliest-search* *next-search*)))
      (setf *search-wanted-p* (plusp *loads*)
            *next-search* (+ began (floor (- began *last-change*) 4)))
      (multiple-value-bind (cost codes) (measure-cost #'find-new-code)
        (setf *earliest-search* (+ began (* +search-patience+ cost)))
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

(defun install-hooks (strategy)
  (declare (ignorable strategy))
  (setf ext:*load-hooks* (subst 'load-and-announce 'si:load-binary ext:*load-hooks*))
  (push #'note-exit si::*exit-hooks*))

(defun remove-hooks ()
  (call-exclusively (lambda () (clrhash *pinned*)))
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
