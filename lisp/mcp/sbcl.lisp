(in-package #:lisp-perf-mcp)

(defun descriptor-stream (descriptor direction)
  (sb-sys:make-fd-stream descriptor direction t :buffering :full :external-format :utf-8))

(defun interrupt-thread (thread function)
  (sb-thread:interrupt-thread thread function))

(defun replace-debugger (function)
  (setf sb-ext:*invoke-debugger-hook* function))

(defun calling-functions (count)
  (mapcar #'first (sb-debug:list-backtrace :count count :from :debugger-frame)))

(defun native-pathname (name)
  (sb-ext:parse-native-namestring name))

(defun end-thread ()
  (sb-thread:abort-thread :allow-exit t))

(defun end-lisp ()
  (sb-ext:exit :timeout 0.5))
