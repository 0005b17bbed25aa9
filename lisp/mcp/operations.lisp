;;;; What can be asked. An operation takes strings, and returns a list of strings.

(in-package #:lisp-perf-mcp)

(defconstant +longest-text+ 40000
  "More than the server keeps of a result, so that it knows when it has cut one.")

(declaim (ftype (function (function t) (values string &optional)) printed)
         (ftype (function (string list) (values list &optional)) perform))

(defun printed (printer object)
  "OBJECT as PRINTER writes it, cut to length, also if it is circular or its printing fails."
  (let* ((*print-readably* nil)
         (*print-circle* (not (typep object 'condition)))
         (*print-length* (if *print-circle* +longest-text+ 50))
         (*print-level* (if *print-circle* 100 5))
         (*print-pretty* nil)
         (text (handler-case (funcall printer object)
                 (error () (format nil "#<~s that cannot be printed>" (type-of object))))))
    (subseq text 0 (min (length text) +longest-text+))))

(defun evaluate (text)
  "Reads and evaluates each form of TEXT in turn, and returns the values of the last."
  (loop with in = (make-string-input-stream text)
        with values = '()
        for form = (read in nil in)
        until (eq form in)
        do (setf values (multiple-value-list (eval form)))
        finally (return (mapcar (lambda (value) (printed #'prin1-to-string value)) values))))

(defun load-file (name)
  (load (native-pathname name))
  '())

(defun start-counting (package &rest functions)
  "PACKAGE is empty or names one. Returns the names of all functions that are counted."
  (let* ((home (and (plusp (length package)) (lisp-perf-base:find-named-package package)))
         (names (let ((*package* (or home *package*)))
                  (mapcar #'lisp-perf:find-function-name functions))))
    (mapcar #'lisp-perf:name-text (lisp-perf:profile-names (if home (cons home names) names)))))

(defun stop-counting ()
  (lisp-perf:unprofile-names)
  '())

(defun reset-counts ()
  (lisp-perf:reset)
  '())

(defun saved-counts ()
  (list (lisp-perf-calls:counts-document)))

(defparameter *operations*
  '(("eval" . evaluate)
    ("load" . load-file)
    ("start-counting" . start-counting)
    ("stop-counting" . stop-counting)
    ("reset-counts" . reset-counts)
    ("saved-counts" . saved-counts)))

(defun perform (operation arguments)
  (apply (cdr (assoc operation *operations* :test #'string=)) arguments))
