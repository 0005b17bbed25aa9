(in-package #:lisp-perf-mcp)

(defun descriptor-stream (descriptor direction)
  (ccl::make-fd-stream descriptor :direction direction :encoding :utf-8 :sharing :lock))

(defun interrupt-thread (thread function)
  (ccl:process-interrupt thread function))

(defun replace-debugger (function)
  ;; Under --batch an error ends the Lisp, and no hook is called.
  (setf ccl::*batch-flag* nil
        *debugger-hook* function
        ccl:*break-hook* function))

(defun calling-functions (count)
  (mapcar #'first (ccl:backtrace-as-list :count count)))

(defun native-pathname (name)
  (ccl:native-to-pathname name))

(defun end-thread ()
  (ccl:process-kill ccl:*current-process*))

(defun end-lisp ()
  (ccl:quit))
