;;;; Spans on a Lisp that cannot note them.

(in-package #:lisp-perf-agent)

(defmacro with-span ((name) &body body)
  "Evaluates NAME and then BODY, and returns BODY's values. Only SBCL's samples get spans."
  `(progn ,name (locally ,@body)))
