;;;; Function names, as PRIN1 writes them with *PACKAGE* bound to KEYWORD.
;;;;
;;;; The printer itself is too slow for all the names of an image, and would run the program's
;;;; PRINT-OBJECT methods, so it only gets the atoms that need it.

(in-package #:lisp-perf-agent)

(defconstant +longest-name+ 2000
  "Once a name has this many octets, the rest of each list is left out. It may be circular.")

(defvar *printable-classes* '() "The names of the Lisp's own classes that it uses in names.")

(declaim (ftype (function (t) (values string &optional)) frame-name))
(defun frame-name (name)
  "Returns the function name NAME as profiles show it."
  (with-standard-io-syntax
    (let ((*package* (find-package "KEYWORD"))
          (*print-readably* nil)
          (*print-pretty* nil))
      (prin1-to-string name))))

(declaim (ftype (function (string) (values t &optional)) plain-token-p))
(defun plain-token-p (token)
  "True only if TOKEN needs no escapes: its characters are ordinary, and it cannot be a number."
  (let ((digits-p nil)
        (word-p nil)
        (after-letter-p nil))
    (do-characters (character token)
      (let ((letter-p (char<= #\A character #\Z)))
        (cond (letter-p (when after-letter-p (setf word-p t)))
              ((char<= #\0 character #\9) (setf digits-p t))
              ((not (member character '#.(coerce "-*%+/<>=&!?$_." 'list)))
               (return-from plain-token-p nil)))
        (setf after-letter-p letter-p)))
    (or word-p (and (not digits-p) (find #\. token :test #'char/=)))))

(declaim (ftype (function (buffer symbol) *) put-symbol))
(defun put-symbol (buffer symbol)
  (let* ((name (symbol-name symbol))
         (package (symbol-package symbol))
         (prefix (and package (package-name package))))
    (cond ((not (and prefix (plain-token-p name) (plain-token-p prefix)))
           (put-text buffer (frame-name symbol)))
          (t (unless (keywordp symbol)
               (put-text buffer prefix)
               (unless (eq (nth-value 1 (find-symbol name package)) :external)
                 (put-character buffer #\:)))
             (put-character buffer #\:)
             (put-text buffer name)))))

(declaim (ftype (function (buffer string) *) put-quoted))
(defun put-quoted (buffer string)
  (put-character buffer #\")
  (if (do-characters (character string)
        (when (member character '(#\" #\\))
          (return t)))
      (loop for character across string
            do (when (member character '(#\" #\\))
                 (put-character buffer #\\))
               (put-character buffer character))
      (put-text buffer string))
  (put-character buffer #\"))

(declaim (ftype (function (buffer t) *) put-name put-list))
(defun put-list (buffer list)
  (put-character buffer #\()
  (loop (when (> (buffer-size buffer) +longest-name+)
          (return (put-text buffer "...")))
        (put-name buffer (pop list))
        (typecase list
          (null (return))
          (cons (put-character buffer #\Space))
          (t (put-text buffer " . ")
             (return (put-name buffer list)))))
  (put-character buffer #\)))

(defun put-name (buffer name)
  (typecase name
    (symbol (put-symbol buffer name))
    (cons (put-list buffer name))
    (string (put-quoted buffer name))
    ((or number character pathname) (put-text buffer (frame-name name)))
    (t (let ((class (class-name (class-of name))))
         (cond ((member class *printable-classes*) (put-text buffer (frame-name name)))
               (t (put-text buffer "#<")
                  (put-name buffer class)
                  (put-text buffer ">")))))))

(declaim (ftype (function (t) (values octets &optional)) encode-name))
(defun encode-name (name)
  (let ((buffer (make-buffer)))
    (put-name buffer name)
    (buffer-contents buffer)))
