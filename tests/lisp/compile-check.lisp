;;;; Compiles every system afresh, and exits with status 1 if there is any warning, of style too.
;;;;
;;;;   sbcl --script tests/lisp/compile-check.lisp
;;;;   ecl --norc --shell tests/lisp/compile-check.lisp
;;;;   ccl --no-init --batch --load tests/lisp/compile-check.lisp

(require "asdf")

(defun redefinition-p (warning)
  "Loading a file defines again the macros that compiling it defined."
  (search "REDEFINITION" (symbol-name (class-name (class-of warning)))))

(defun compile-warnings (definition cache)
  (asdf:initialize-output-translations
   `(:output-translations (t (,cache :**/ :*.*.*)) :ignore-inherited-configuration))
  (asdf:load-asd definition)
  (let ((warnings '())
        (*compile-verbose* nil)
        (*load-verbose* nil))
    (handler-bind ((warning (lambda (warning)
                              (unless (redefinition-p warning)
                                (push warning warnings)))))
      (asdf:load-system "lisp-perf/mcp"))
    (reverse warnings)))

(let* ((definition (truename (merge-pathnames "../../lisp/lisp-perf.asd" *load-truename*)))
       (cache (uiop:subpathname (uiop:temporary-directory)
                                (format nil "lisp-perf-compile-~36r/"
                                        (random (expt 36 10) (make-random-state t)))))
       (warnings (unwind-protect (compile-warnings definition cache)
                   (uiop:delete-directory-tree cache :validate t :if-does-not-exist :ignore))))
  (format t "~&~{~a~%~}~a ~a: ~d warning~:p~%"
          warnings (lisp-implementation-type) (lisp-implementation-version) (length warnings))
  (uiop:quit (if warnings 1 0)))
