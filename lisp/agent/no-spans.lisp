;;;; Spans on a Lisp that cannot note them.

(in-package #:lisp-perf-agent)

(defmacro with-span ((name) &body body)
  "Evaluates NAME and then BODY, and returns BODY's values. Only SBCL's samples get spans."
  (let ((text (gensym "NAME")))
    `(let ((,text ,name))
       (unless (stringp ,text)
         (error 'type-error :datum ,text :expected-type 'string))
       (locally ,@body))))

(declaim (ftype (function () (values null &optional)) prepare-spans))
(defun prepare-spans ()
  nil)
