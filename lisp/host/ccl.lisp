;;;; The host interface on Clozure CL, written from the source of version 1.13.

(in-package #:lisp-perf-host)

(defun clock () (values (ccl:current-time-in-nanoseconds)))

;;; Threads

(defun current-thread () ccl:*current-process*)
(defun thread-hash () (values (ccl:process-serial-number ccl:*current-process*)))
(defun thread-name (thread) (ccl:process-name thread))
(defun thread-alive-p (thread) (not (ccl:process-exhausted-p thread)))
(defun make-lock (name) (ccl:make-lock name))

(defun call-with-lock (lock function)
  (ccl:with-lock-grabbed (lock)
    (funcall function)))

;;; Functions

(defmacro own-frame () 0)
(defmacro called-by-frame-p (frame) `(progn ,frame nil))

(defun wrap (name kind wrapper)
  ;; ADVISE is a macro, and the variable that it binds to the arguments is CCL's.
  (funcall (compile nil `(lambda (wrapper)
                           (ccl:advise ,name
                                       (flet ((proceed () (:do-it)))
                                         (declare (dynamic-extent #'proceed))
                                         (funcall (the function wrapper) #'proceed))
                                       :when :around :name ,kind :dynamic-extent-arglist t)))
           wrapper)
  t)

(defun wrapped-p (name kind)
  (and (fboundp name) (ccl::advisedp-1 name :around kind)))

(defun unwrap (name kind)
  (when (wrapped-p name kind)
    (ccl::%unadvise-1 name :around kind)))

(defun references (function)
  (let ((function (ccl::find-unencapsulated-definition function))
        (items '()))
    (if (typep function 'generic-function)
        (setf items (mapcar #'ccl:method-function (ccl:generic-function-methods function)))
        ;; Code calls (SETF F) through a symbol that stands for that name.
        (ccl::%map-lfimms function
                          (lambda (item)
                            (push (if (symbolp item) (ccl::maybe-setf-name item) item) items))))
    items))

(defun internal-package-p (package)
  (member (package-name package)
          '("CCL" "SETF" "ARCH" "X86" "X8664" "X86-LINUX64" "GRAY" "INSPECTOR" "ANSI-LOOP"
            "OPENMCL-MOP" "OPENMCL-SOCKET")
          :test #'string=))

;;; The operating system

(defun needs-agent-p () nil)

(defun spawn (path arguments)
  (let ((process (ccl:run-program (ccl:native-to-pathname path)
                                  (mapcar (lambda (text) (coerce text 'simple-string)) arguments)
                                  :wait nil :input :stream :output :stream :error :stream
                                  :sharing :lock :external-format :utf-8)))
    (values process
            (ccl:external-process-input-stream process)
            (ccl:external-process-output-stream process)
            (ccl:external-process-error-stream process))))

(defun wait-for-child (process)
  (loop (multiple-value-bind (status code) (ccl:external-process-status process)
          (if (member status '(:running :stopped))
              (sleep 0.001)
              (return (and (eq status :exited) code))))))

(defun stream-descriptor (stream)
  (ccl::stream-device stream (if (input-stream-p stream) :input :output)))

(defun environment-variable (name) (ccl:getenv name))
(defun native-name (pathname) (ccl:native-translated-namestring pathname))

(defun file-access-p (path mode)
  (ccl::with-filename-cstrs ((text path))
    (zerop (ccl:external-call "access" :address text :signed-fullword mode :signed-fullword))))

(defun call-at-exit (name)
  (pushnew name ccl:*lisp-cleanup-functions*)
  (pushnew name ccl:*save-exit-functions*))

(defun add-module-provider (name)
  (pushnew name ccl:*module-provider-functions*))
