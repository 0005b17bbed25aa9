;;;; The ECL adapter: foreign calls, locks and threads. It needs ECL's C compiler.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <string.h>")

(defmacro define-c-function (name c-name result &rest types)
  (declare (ignore result))
  (let ((arguments (loop repeat (length types) collect (gensym)))
        (expressions (loop for type in types
                           for number from 0
                           collect (format nil (if (eq type :octets)
                                                   "(void *)(#~d)->vector.self.b8"
                                                   "#~d")
                                           number))))
    `(progn
       (ffi:clines "#include <errno.h>" "#include <fcntl.h>" "#include <stdio.h>"
                   "#include <time.h>" "#include <unistd.h>" "#include <sys/mman.h>"
                   "#include <sys/resource.h>")
       (defun ,name ,arguments
         (ffi:c-inline ,arguments ,(substitute :object :octets types) (values :long :int)
                       ,(format nil "{ long result = (long)~a(~{~a~^, ~}); int number = errno;
                                       @(return 0) = result; @(return 1) = number; }"
                                c-name expressions))))))

(defvar *lock* (mp:make-lock :name "lisp-perf agent"))

(defun call-undisturbed (function)
  (mp:without-interrupts (funcall function)))

;; The collector moves nothing, and the library of a function that we hold stays loaded.
(defun call-exclusively (function)
  (mp:with-lock (*lock*)
    (funcall function)))

(defun read-memory (address size octets start)
  (ffi:c-inline (address size octets start) (:long :long :object :long) :void
                "memcpy((#2)->vector.self.b8 + #3, (void *)#0, #1)" :one-liner t))

(defun make-weak-reference (object)
  (ext:make-weak-pointer object))

(defun weak-reference-value (reference)
  (values (ext:weak-pointer-value reference)))

(defun start-thread (name function)
  (mp:process-run-function name function))

(defun join-thread (thread)
  (mp:process-join thread))
