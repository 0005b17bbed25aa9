;;;; The SBCL adapter: the one way to SBCL's internals, which any release may rename or drop.
;;;;
;;;; To read a symbol that SBCL lacks is an error. So our code says SB:NAME, in a package that holds
;;;; SBCL's own symbol where it has one, and otherwise a stand-in that compiles to a call of LACK.
;;;; Everything then loads on any SBCL, and each part asks MISSING-INTERNAL before it acts.

(in-package #:lisp-perf-agent)

(eval-when (:compile-toplevel :load-toplevel :execute)
  (defvar *internals* (or (find-package "LISP-PERF-SBCL") (make-package "LISP-PERF-SBCL" :use '())))

  (sb-ext:add-package-local-nickname "SB" *internals* "LISP-PERF-AGENT")

  (defun find-internal (package name)
    "Returns the symbol, if this SBCL defines it."
    (let ((symbol (and (find-package package) (find-symbol (string name) package))))
      (and symbol
           (or (fboundp symbol) (boundp symbol) (find-class symbol nil)
               (ignore-errors
                (not (eq (funcall (find-symbol "INFO" "SB-INT") :variable :kind symbol) :unknown))))
           symbol)))

  (defun make-stand-in (package name)
    (let ((symbol (intern (string name) *internals*))
          (form `(lack ,(format nil "~a::~a" package name))))
      (setf (macro-function symbol) (constantly form))
      (eval `(define-symbol-macro ,symbol ,form))
      symbol))

  (defun adopt-internals (table)
    (loop for (package . names) in table
          do (dolist (name names)
               ;; A fasl may intern a stand-in for a later form before it runs this one.
               (unless (eq (nth-value 1 (find-symbol (string name) *internals*)) :external)
                 (let ((symbol (or (find-internal package name) (make-stand-in package name))))
                   (import symbol *internals*)
                   (export symbol *internals*)))))))

(declaim (ftype (function (string) (values t &optional)) lack))
(defun lack (name)
  (error "SBCL ~a lacks ~a" (lisp-implementation-version) name))

(defmacro define-internals (variable &body table)
  "Each row of TABLE is a package and names in it. VARIABLE gets the table, unless it is NIL."
  `(progn (eval-when (:compile-toplevel :load-toplevel :execute)
            (adopt-internals ',table))
          ,@(and variable `((defparameter ,variable ',table)))))

(declaim (ftype (function (list) (values (or null string) &optional)) missing-internal))
(defun missing-internal (table)
  "Returns the full name of something in TABLE that this SBCL does not define, or NIL."
  (loop for (package . names) in table
          thereis (loop for name in names
                        unless (find-internal package name)
                          return (format nil "~a::~a" package name))))

(defmacro if-defined ((&rest internals) then &optional else)
  "Compiles THEN if none of INTERNALS is a stand-in, and otherwise ELSE."
  (if (find *internals* internals :key #'symbol-package) else then))

(define-internals *agent-internals*
  ("SB-C" #:compiled-debug-fun-blocks #:compiled-debug-fun-elsewhere-pc #:compiled-debug-fun-kind
          #:compiled-debug-fun-name #:compiled-debug-info #:core-debug-source
          #:core-debug-source-form #:debug-info-name #:debug-info-source #:debug-source
          #:debug-source-created #:debug-source-for-info #:debug-source-namestring #:*source-info*
          #:source-info-file-info)
  ("SB-DI" #:code-location-form-number #:code-location-toplevel-form-offset
           #:compiled-code-location-pc #:compiled-debug-block-code-locations
           #:%make-compiled-debug-fun #:parse-compiled-debug-blocks)
  ("SB-IMPL" #:*deadline*)
  ("SB-INT" #:encapsulate #:unencapsulate)
  ("SB-KERNEL" #:code-component #:%code-debug-info #:code-instructions #:%code-text-size
               #:collect-garbage #:copy-ub8-from-system-area #:fun-code-header #:%fun-fun
               #:funcallable-instance-p #:generation-of #:get-lisp-obj-address)
  ("SB-SYS" #:without-gcing)
  ("SB-THREAD" #:with-system-mutex)
  ("SB-VM" #:lowtag-mask #:map-allocated-objects #:n-word-bytes #:+pseudo-static-generation+))

;; Those that only some releases have.
(define-internals nil
  ("SB-C" #:compiled-debug-fun-form-number #:compiled-debug-fun-next #:compiled-debug-fun-offset
          #:compiled-debug-fun-tlf-number #:compiled-debug-info-char-offset
          #:compiled-debug-info-contexts #:compiled-debug-info-fun-map
          #:compiled-debug-info-tlf-number #:debug-name-marker #:debug-source-plist
          #:debug-source-start-positions #:file-info-pathname #:file-info-untruename)
  ("SB-DI" #:debug-fun-tlf-and-offset #:uncompact-fun-map)
  ("SB-EXT" #:generation-bytes-allocated #:generation-number-of-gcs)
  ("SB-FASL" #:*assembler-routines*)
  ("SB-KERNEL" #:immobile-space-obj-p #:%make-lisp-obj #:symbol-tls-index)
  ("SB-THREAD" #:current-thread-sap #:thread-os-tid)
  ("SB-VM" #:dynamic-space-start #:gencgc-page-bytes #:map-code-objects
           #:map-objects-in-discontiguous-range #:next-free-page #:page-table
           #:walk-dynamic-space #:without-arena #:write-funinstance-prologue))
