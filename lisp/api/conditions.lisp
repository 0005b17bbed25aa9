;;;; What goes wrong. Each message says what to do about it.

(in-package #:lisp-perf-base)

(define-condition profiler-error (simple-error) ()
  (:documentation "The type of every error that LISP-PERF signals."))

(define-condition unknown-name (profiler-error) ()
  (:documentation "There is no such function or package."))

(define-condition no-data (profiler-error) ()
  (:documentation "There is nothing to report on."))

(define-condition invalid-format (profiler-error) ()
  (:documentation "There is no such report format."))

(define-condition profiler-warning (simple-warning) ()
  (:documentation "The type of every warning that LISP-PERF signals."))

(define-condition tape-overflow (profiler-warning) ()
  (:documentation "A trace had more events than a tape holds."))

(declaim (ftype (function (symbol string &rest t) nil) fail))
(defun fail (type control &rest arguments)
  (error type :format-control control :format-arguments arguments))

(declaim (ftype (function (symbol string &rest t) *) caution))
(defun caution (type control &rest arguments)
  (warn type :format-control control :format-arguments arguments))
