;;;; Finds the functions that a form can reach, by the constants of compiled code.

(in-package #:lisp-perf-trace)

(defun users-name-p (name)
  (let ((package (symbol-package (name-symbol name))))
    (not (and package
              (or (eq package (find-package '#:common-lisp)) (internal-package-p package))))))

(defgeneric recursable (name)
  (:documentation "True if RECORD should look inside the function NAME for more functions to trace.
By default, false only of the Lisp's own functions. Add EQL methods to steer it.")
  (:method (name) (users-name-p name)))

(defgeneric timable (name)
  (:documentation "True if RECORD should log the calls of the function NAME.
By default, false only of the Lisp's own functions. Add EQL methods to steer it.")
  (:method (name) (users-name-p name)))

(defun defined-name (function)
  "The name that FUNCTION was defined with, if that is the name of a global function."
  (let ((name (nth-value 2 (function-lambda-expression function))))
    (and name (function-name-p name) (fboundp name) name)))

(declaim (ftype (function (list t t) (values list &optional)) reachable-names))
(defun reachable-names (roots recursable timable)
  "The TIMABLE names that ROOTS, functions and source forms, lead to through RECURSABLE ones."
  (let ((seen (make-hash-table :test #'eq))
        (seen-names (make-hash-table :test #'equal))
        (pending roots)
        (names '()))
    (labels ((first-visit-p (key table)
               (not (shiftf (gethash key table) t)))
             (visit-name (name)
               (when (and (wrappable-p name) (first-visit-p name seen-names))
                 (when (funcall timable name)
                   (push name names))
                 (when (funcall recursable name)
                   (look-inside (fdefinition name)))))
             (look-inside (function)
               (setf pending (append (references function) pending)))
             (visit-function (function)
               (let ((name (defined-name function)))
                 (when (or (null name) (and (not (own-name-p name)) (funcall recursable name)))
                   (look-inside function))))
             (visit-value (symbol)
               ;; A variable may hold a function, or a list of hooks.
               (when (and (boundp symbol) (users-name-p symbol) (not (own-name-p symbol))
                          (typep (symbol-value symbol)
                                 '(or function symbol (cons (or function symbol)))))
                 (push (symbol-value symbol) pending)))
             (visit (item)
               (typecase item
                 (symbol (visit-name item) (visit-value item))
                 (function (visit-function item))
                 (cons (if (function-name-p item)
                           (visit-name item)
                           (setf pending (list* (car item) (cdr item) pending)))))))
      (loop while pending
            do (let ((item (pop pending)))
                 (when (and (typep item '(or symbol function cons)) (first-visit-p item seen))
                   (visit item)))))
    names))
