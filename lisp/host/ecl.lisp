;;;; The host interface on ECL.

(in-package #:lisp-perf-host)

(defun clock () (values (lisp-perf-agent:monotonic-time)))

;;; Threads

(defun current-thread () mp:*current-process*)
(defun thread-hash () 0)
(defun thread-name (thread) (mp:process-name thread))
(defun thread-alive-p (thread) (mp:process-active-p thread))
(defun make-lock (name) (mp:make-lock :name name :recursive t))

(defun call-with-lock (lock function)
  (mp:with-lock (lock)
    (funcall function)))

;;; Functions. ECL has no advice, so a wrapped function is replaced.

(defstruct replacement
  original
  current
  (wrappers '()))

(defvar *replacements* (make-hash-table :test #'equal))

(defun find-replacement (name)
  "What holds NAME's wrappers, unless NAME has been defined anew since."
  (let ((replacement (gethash name *replacements*)))
    (and replacement
         (fboundp name)
         (eq (fdefinition name) (replacement-current replacement))
         replacement)))

(defun install-wrappers (name replacement wrappers)
  (let ((function (reduce (lambda (inner entry)
                            (lambda (&rest arguments) (apply (cdr entry) inner arguments)))
                          wrappers :initial-value (replacement-original replacement))))
    (setf (fdefinition name) function
          (replacement-current replacement) function
          (replacement-wrappers replacement) wrappers
          (gethash name *replacements*) replacement)))

(defmacro own-frame () 0)
(defmacro called-by-frame-p (frame) `(progn ,frame nil))

(defun wrap (name kind wrapper)
  (unless (typep (fdefinition name) 'generic-function)
    (let ((replacement (or (find-replacement name)
                           (make-replacement :original (fdefinition name)))))
      (install-wrappers name replacement (acons kind wrapper (replacement-wrappers replacement))))))

(defun wrapped-p (name kind)
  (let ((replacement (find-replacement name)))
    (and replacement (assoc kind (replacement-wrappers replacement)))))

(defun unwrap (name kind)
  (let ((replacement (find-replacement name)))
    (when replacement
      (install-wrappers name replacement
                        (remove kind (replacement-wrappers replacement) :key #'car)))))

(defun references (function)
  ;; Only the source of an interpreted function tells.
  (list (function-lambda-expression function)))

(defun internal-package-p (package)
  (member (package-name package) '("SI" "EXT" "CLOS" "MP" "FFI" "GRAY" "C" "WALKER")
          :test #'string=))

;;; The operating system

(defun needs-agent-p () t)

(defun spawn (path arguments)
  (let ((process (nth-value 2 (ext:run-program path arguments
                                               :wait nil :input :stream :output :stream
                                               :error :stream :external-format :utf-8))))
    (values process
            (ext:external-process-input process)
            (ext:external-process-output process)
            (ext:external-process-error-stream process))))

(defun wait-for-child (process)
  (multiple-value-bind (status code) (ext:external-process-wait process t)
    (and (eq status :exited) code)))

(ffi:clines "#include <unistd.h>")

(defun stream-descriptor (stream) (ext:file-stream-fd stream))
(defun environment-variable (name) (ext:getenv name))
(defun native-name (pathname) (namestring (translate-logical-pathname pathname)))

(defun file-access-p (path mode)
  ;; ECL opens no file whose name is not a base string.
  (and (every (lambda (character) (typep character 'base-char)) path)
       (zerop (ffi:c-inline ((si:copy-to-simple-base-string path) mode) (:cstring :int) :int
                            "access(#0, #1)" :one-liner t))))

(defun call-at-exit (name) (pushnew name si:*exit-hooks*))
(defun add-module-provider (name) (pushnew name ext:*module-provider-functions*))
