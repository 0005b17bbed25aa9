;;;; The Lisp's side of `lisp-perf mcp`.

(defpackage #:lisp-perf-mcp
  (:use #:common-lisp)
  (:import-from #:lisp-perf-host #:current-thread)
  (:documentation "Serves the requests of \"lisp-perf mcp\".")
  (:export #:serve))

(in-package #:lisp-perf-mcp)

;;; What each Lisp's file in this folder defines

(declaim
 ;; (DESCRIPTOR-STREAM DESCRIPTOR DIRECTION) returns a UTF-8 stream that any thread may use.
 (ftype (function (fixnum (member :input :output)) *) descriptor-stream)
 (ftype (function (t function) *) interrupt-thread)
 ;; Has a function of a condition and one more argument called in place of the debugger.
 (ftype (function (function) *) replace-debugger)
 ;; Returns the names of at most this many functions that led to the debugger, the innermost first.
 (ftype (function (fixnum) *) calling-functions)
 ;; The pathname of a file, whatever characters its name holds.
 (ftype (function (string) *) native-pathname)
 (ftype (function () *) end-thread end-lisp))
