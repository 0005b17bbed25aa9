;;;; What lisp-perf has a Lisp load first, from the cache folder. It loads the agent, compiled
;;;; for that Lisp, and leaves no mark that the program could trip over.

;; An init file may have changed the case in which symbols are read.
(|CL|:|SETQ| |CL|:|*READTABLE*| (|CL|:|COPY-READTABLE| ()))

(cl:or (cl:find-package "LISP-PERF-BOOT") (cl:make-package "LISP-PERF-BOOT" :use '("COMMON-LISP")))
(cl:setq cl:*package* (cl:find-package "LISP-PERF-BOOT"))

;; Builds of one version of SBCL differ in what compiled code assumes, and do not all check that.
(let* ((folder *load-truename*)
       (options (and (find-package "SB-IMPL") (find-symbol "+INTERNAL-FEATURES+" "SB-IMPL")))
       (build (sxhash (with-standard-io-syntax
                        (format nil "~{~a ~}"
                                (append (and options (boundp options) (symbol-value options))
                                        (intersection '(:sb-thread :sb-unicode :gencgc)
                                                      *features*)))))))
  (labels ((compiled-path (name type)
             (make-pathname :name (substitute-if-not #\- #'alphanumericp
                                                     (format nil "~a-~a-~a-~36r" name (machine-type)
                                                             (lisp-implementation-version) build))
                            :type type :defaults folder))
           (compile-unit (name type)
             ;; Others may be doing the same, so the file appears only when it is whole.
             (let* ((unique (format nil "~36r" (random (ash 1 60) (make-random-state t))))
                    (file (compile-file (make-pathname :name name :defaults folder)
                                        :output-file (compiled-path unique type))))
               (unless file
                 (error "it does not compile in ~a ~a"
                        (lisp-implementation-type) (lisp-implementation-version)))
               (unless (ignore-errors (rename-file file (compiled-path name type)))
                 (delete-file file))))
           (load-unit (name type)
             (unless (probe-file (compiled-path name type))
               (compile-unit name type))
             (load (compiled-path name type)))
           (call-agent (name &rest arguments)
             (flet ((agent (name) (intern (string name) "LISP-PERF-AGENT")))
               (progv (list (agent "*CACHE-FOLDER*")) (list (directory-namestring folder))
                 (apply (agent name) arguments))))
           (call-quietly (function)
             (with-standard-io-syntax
               (let* ((*print-readably* nil)
                      (*features* *features*)
                      (*standard-output* (make-broadcast-stream))
                      (*error-output* *standard-output*))
                 (handler-bind ((warning #'muffle-warning))
                   (funcall function))))))
    (setf (fdefinition 'boot)
          (lambda (units type &rest call)
            (handler-case
                (let ((failure (nth-value 1 (call-quietly (lambda ()
                                                            (dolist (unit units)
                                                              (load-unit unit type))
                                                            (when call
                                                              (apply #'call-agent call)))))))
                  (when failure
                    (format *error-output* "~&lisp-perf: the agent cannot start, and the program ~
                                            goes on: ~a~%" failure)))
              (error (condition)
                (format *error-output* "~&lisp-perf: cannot load the agent from ~a: ~a~%"
                        (directory-namestring folder) condition)))
            (delete-package "LISP-PERF-BOOT")
            (values)))))
