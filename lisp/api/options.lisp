;;;; Keyword arguments as the program's options. The program judges their values.

(in-package #:lisp-perf-program)

(declaim (ftype (function (t) (values string &optional))
                function-word package-word thread-word plain-word)
         (ftype (function (list list) (values list &optional)) option-words))

(defun function-word (name)
  (cond ((stringp name) name)
        ((function-name-p name) (name-text name))
        (t (fail 'profiler-error "~s does not name a function. Give a symbol or a string." name))))

(defun package-word (name)
  "A profile has no nicknames. It may have packages that this image lacks."
  (unless (typep name '(or package string symbol))
    (fail 'profiler-error "~s does not name a package. Give a symbol or a string." name))
  (let ((package (find-package name)))
    (if package (package-name package) (string name))))

(defun plain-word (value)
  (typecase value
    (string value)
    (symbol (string-downcase value))
    (integer (format nil "~d" value))
    (real (format nil "~,6f" (float value 1d0)))
    (t (fail 'profiler-error "~s cannot be an option's value. Give a number or a string." value))))

(defun thread-word (thread)
  (if (typep thread '(or string symbol integer))
      (plain-word thread)
      (plain-word (or (ignore-errors (thread-name thread)) thread))))

(defparameter *options*
  '((:own package-word :repeated) (:package package-word :repeated)
    (:focus function-word :repeated) (:ignore function-word :repeated)
    (:thread thread-word :repeated) (:where plain-word :repeated) (:by plain-word :repeated)
    (:source absolute-path)
    (:names plain-word) (:thin plain-word) (:max-depth plain-word) (:min-percent plain-word)
    (:min-count plain-word) (:threshold plain-word) (:floor plain-word) (:drift plain-word)
    (:fail-above plain-word) (:slower-than plain-word) (:faster-than plain-word))
  "Each option that has a value, with the function that spells it. The others are flags.")

(defparameter *filters*
  '(:own :names :focus :ignore :thread :where :slower-than :faster-than :thin :package
    :fold-recursion :offsets :invert :max-depth :by :min-percent :min-count))

(defun option-words (options allowed)
  "The words for the property list OPTIONS, whose keys must be among ALLOWED."
  (loop for (key value) on options by #'cddr
        for (speller repeated) = (rest (assoc key *options*))
        for flag = (if (member key allowed)
                       (format nil "--~(~a~)" key)
                       (fail 'profiler-error "~s is not an option here. Use ~{~s~^, ~}."
                             key allowed))
        append (cond ((null value) '())
                     ((not speller) (list flag))
                     (t (loop for item in (if (and repeated (listp value)
                                                   (not (function-name-p value)))
                                              value
                                              (list value))
                              append (list flag (funcall speller item)))))))
