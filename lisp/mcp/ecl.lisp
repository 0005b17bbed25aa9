(in-package #:lisp-perf-mcp)

(defun descriptor-stream (descriptor direction)
  (ext:make-stream-from-fd descriptor direction
                           :buffering :full :element-type 'character :external-format :utf-8))

(defun interrupt-thread (thread function)
  (mp:interrupt-process thread function))

(defun replace-debugger (function)
  ;; Around --eval, ECL has a handler that exits at any error.
  (setf si::*handler-clusters* '()
        ext:*invoke-debugger-hook* function))

(defun calling-functions (count)
  (declare (ignorable count))
  '())

(defun native-pathname (name)
  (pathname name))

(defun end-thread ()
  (mp:exit-process))

(defun end-lisp ()
  (ext:quit))
