;;;; Function names: finding them without evaluating or interning anything.

(in-package #:lisp-perf-base)

(declaim (ftype (function (t) *) function-name-p wrappable-p name-symbol own-name-p name-text)
         (ftype (function (string) *) find-function-name)
         (ftype (function (list) (values list &optional)) designated-names))

(defun function-name-p (object)
  (typep object '(or symbol (cons (eql setf) (cons symbol null)))))

(defun name-symbol (name)
  (if (consp name) (second name) name))

(defparameter *own-packages*
  (mapcar #'find-package
          '(#:lisp-perf #:lisp-perf-agent #:lisp-perf-host #:lisp-perf-base #:lisp-perf-saved
            #:lisp-perf-program #:lisp-perf-calls #:lisp-perf-trace #:lisp-perf-allocation
            #:lisp-perf-sampling)))

(defun own-name-p (name)
  "True of the profiler's own functions, which the wrappers call."
  (member (symbol-package (name-symbol name)) *own-packages*))

(defun wrappable-p (name)
  (and (function-name-p name)
       (fboundp name)
       (or (consp name) (not (or (macro-function name) (special-operator-p name))))
       (not (own-name-p name))))

(defun name-text (name)
  "The function name NAME as a string, spelled as in every report."
  (lisp-perf-agent:frame-name name))

(defun read-token (text)
  "The name that this Lisp's reader makes of TEXT, in the current READTABLE-CASE, or NIL.
After #: the reader takes one token, and neither evaluates nor interns."
  (let ((case (readtable-case *readtable*))
        (uninterned (concatenate 'string "#:" text))
        (*readtable* (copy-readtable nil))
        (*read-suppress* nil))
    (setf (readtable-case *readtable*) case)
    (ignore-errors
     (multiple-value-bind (symbol end) (read-from-string uninterned t nil :preserve-whitespace t)
       (and (= end (length uninterned)) (symbol-name symbol))))))

(defun token-spellings (text)
  "The names that TEXT may stand for, the reader's choice first."
  (remove nil (list (read-token text) (string-upcase text) text)))

(defun find-named-package (text)
  (or (find-package text)
      (some #'find-package (token-spellings (string-left-trim "#:" text)))
      (fail 'unknown-name "There is no package named ~s. Load the code that defines it." text)))

(defun package-marker-position (text)
  (loop with in-bars = nil
        with index = 0
        while (< index (length text))
        do (case (char text index)
             (#\\ (incf index))
             (#\| (setf in-bars (not in-bars)))
             (#\: (unless in-bars (return index))))
           (incf index)))

(defun find-written-symbols (text)
  (let* ((colon (package-marker-position text))
         (package (cond ((null colon) *package*)
                        ((zerop colon) (find-package '#:keyword))
                        (t (find-named-package (subseq text 0 colon)))))
         (token (if colon (string-left-trim ":" (subseq text colon)) text)))
    (loop for spelling in (token-spellings token)
          for (symbol status) = (multiple-value-list (find-symbol spelling package))
          when status collect symbol)))

(defun trim (text)
  (string-trim '(#\Space #\Tab #\Newline) text))

(defun setf-operand (text)
  "For the text \"(setf f)\", returns \"f\"."
  (loop for prefix in '("(setf " "(cl:setf " "(common-lisp:setf ")
        when (and (eql (length prefix) (mismatch prefix text :test #'char-equal))
                  (char= #\) (char text (1- (length text)))))
          return (trim (subseq text (length prefix) (1- (length text))))))

(defun refuse-name (name)
  (fail 'unknown-name "~s does not name a function that can be profiled. Give a defined function, ~
                       not a macro, or a package's name as a string." name))

(defun find-function-name (text)
  "The defined function that TEXT names, as in \"my-app:compute\" or \"(setf my-app::size)\".
Nothing is evaluated or interned. Signals UNKNOWN-NAME if there is none."
  (let* ((operand (setf-operand (trim text)))
         (symbols (find-written-symbols (or operand (trim text)))))
    (or (find-if #'wrappable-p
                 (if operand (mapcar (lambda (symbol) `(setf ,symbol)) symbols) symbols))
        (refuse-name text))))

(defun package-function-names (package)
  (let ((symbols (make-hash-table :test #'eq)))
    (do-symbols (symbol package)
      (when (eq (symbol-package symbol) package)
        (setf (gethash symbol symbols) t)))
    (loop for symbol being the hash-keys of symbols
          append (remove-if-not #'wrappable-p (list symbol `(setf ,symbol))))))

(defun designator-names (designator)
  (cond ((packagep designator) (package-function-names designator))
        ((stringp designator) (package-function-names (find-named-package designator)))
        ((wrappable-p designator) (list designator))
        ((and (symbolp designator) (not (fboundp designator)) (find-package designator))
         (package-function-names (find-package designator)))
        ((typep designator '(cons (member quote function) (cons t null)))
         (designator-names (second designator)))
        (t (refuse-name designator))))

(defun designated-names (designators)
  "The function names that DESIGNATORS stand for: each is a name, a package or a package's name."
  (values (remove-duplicates (mapcan #'designator-names designators) :test #'equal :from-end t)))
