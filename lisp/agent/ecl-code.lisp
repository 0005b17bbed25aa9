;;;; The ECL adapter: finding code.
;;;;
;;;; A piece is bytecode, or a function object whose code is one C function in a shared object. Its
;;;; size comes from that function's entry in .eh_frame. C closures have no name that we could find.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <link.h>"
            "static int find_own_code(struct dl_phdr_info *library, size_t size, void *bounds)
             { for (int i = 0; i < library->dlpi_phnum; i++) {
                 const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
                 uintptr_t start = library->dlpi_addr + segment->p_vaddr;
                 if (segment->p_type == PT_LOAD && (uintptr_t)cl_car - start < segment->p_memsz) {
                   ((uintptr_t *)bounds)[0] = start;
                   ((uintptr_t *)bounds)[1] = start + segment->p_memsz; } }
               return 0; }"
            "struct unwind_bases { void *text, *data, *function; };"
            "extern const int32_t *_Unwind_Find_FDE(void *address, struct unwind_bases *bases);")

(declaim (ftype (function (t) (values integer &optional)) entry-address))
(defun entry-address (object)
  "Returns 0 unless OBJECT is a C function without an environment."
  (ffi:c-inline (object) (:object) :long
                "ecl_t_of(#0) == t_cfunfixed ? (long)(#0)->cfunfixed.entry_fixed
                 : ecl_t_of(#0) == t_cfun ? (long)(#0)->cfun.entry : 0"
                :one-liner t))

(declaim (ftype (function (t) *) closure-values))
(defun closure-values (object)
  (ffi:c-inline (object) (:object) :object
                "ecl_t_of(#0) == t_cclosure && (#0)->cclosure.env ? (#0)->cclosure.env : ECL_NIL"
                :one-liner t))

(declaim (ftype (function (integer) (values integer &optional)) c-function-size))
(defun c-function-size (address)
  "Returns 0 unless an entry starts at ADDRESS. Its words 2 and 3 are the relative start and size."
  (ffi:c-inline (address) (:long) :long
                "{ struct unwind_bases bases;
                   const int32_t *entry = _Unwind_Find_FDE((void *)#0, &bases);
                   @(return) = entry && (long)(entry + 2) + entry[2] == #0 ? entry[3] : 0; }"))

(declaim (ftype (function (integer) (values t &optional)) built-in-p))
(defun built-in-p (address)
  "True for an address in the library that holds ECL itself."
  (ffi:c-inline (address) (:long) :bool
                "{ static uintptr_t bounds[2];
                   if (!bounds[1]) dl_iterate_phdr(find_own_code, bounds);
                   @(return) = bounds[0] <= #0 && #0 < bounds[1]; }"))

(defvar *names* (make-hash-table :test #'eq :weakness :key)
  "The name of each piece that has been found.")
(defvar *names-lock* (mp:make-lock :name "lisp-perf names"))
(defvar *pinned* (make-hash-table :test #'eq)
  "Pieces that we hold for good, from when they get their names: their libraries stay loaded, and no
form that EVAL runs takes the address of their bytecode.")

(declaim (ftype (function (t) (values t &optional)) known-name))
(defun known-name (code)
  (mp:with-lock (*names-lock*)
    (values (gethash code *names*))))

(declaim (ftype (function () (values t &optional)) pinning-p))
(defun pinning-p ()
  (let ((agent *agent*))
    (and agent (agent-pin-p agent))))

(defun code-address (code)
  (if (bytecode-of code) (bytecode-address code) (entry-address code)))

(defun code-state (code)
  (cond ((built-in-p (entry-address code)) :original)
        ((pinning-p) :pinned)
        (t :movable)))

(declaim (ftype (function (t) (values (or null string) &optional)) absolute-name))
(defun absolute-name (file)
  (let ((name (if (pathnamep file) (ignore-errors (namestring file)) file)))
    (and (stringp name) (eql (position #\/ name) 0) name)))

(defun code-ranges (code places-p)
  (declare (ignore places-p))
  (let ((size (if (bytecode-of code) 1 (c-function-size (entry-address code))))
        (name (known-name code)))
    (multiple-value-bind (file position) (ext:compiled-function-file code)
      (values (and name
                   (plusp size)
                   (list (make-range :name (encode-name name) :size size
                                     :interpreted-p (and (bytecode-of code) t)
                                     ;; ECL keeps no date, so this is the one at about the LOAD.
                                     :date (and (absolute-name file)
                                                (ignore-errors (file-write-date file)))
                                     :toplevel (if (typep position 'index) (1+ position) 0))))
              (absolute-name file)))))

(declaim (ftype (function (t t) (values list &optional)) method-name))
(defun method-name (name method)
  `(method ,name ,@(method-qualifiers method)
           ,(loop for specializer in (clos:method-specializers method)
                  collect (if (typep specializer 'class)
                              (class-name specializer)
                              (list 'eql (clos:eql-specializer-object specializer))))))

;;; Naming. Each of these functions puts the pieces that have got a name into *FOUND*.

(defvar *found*)

(defmacro collecting-found (&body body)
  `(let ((*found* '()))
     ,@body
     *found*))

(declaim (ftype (function (t t) (values t &optional)) rename-code name-code))
(defun rename-code (code name)
  (mp:with-lock (*names-lock*)
    (setf (gethash code *names*) name)
    (when (pinning-p)
      (setf (gethash code *pinned*) t)))
  (push code *found*))

(defun name-code (code name)
  "Returns true if CODE had no name before."
  (and name (not (known-name code)) (rename-code code name)))

(declaim (ftype (function (t t) *) name-function name-method))
(defun name-function (name function)
  "FUNCTION is the definition of NAME. It may have been made under another name, or none."
  (let ((code (bytecode-of function)))
    (cond ((plusp (entry-address function))
           (name-code function (ext:compiled-function-name function)))
          (code
           (let ((own (bytecode-name code)))
             (when (name-code code (if own (and (equal own name) name) (lambda-name code)))
               (map-inner-bytecode #'name-code code own)))))))

(defun name-method (name method)
  ;; The body of a method is wrapped in a closure of ECL's.
  (let* ((wrapper (clos:method-function method))
         (values (closure-values wrapper))
         (body (if (consp values) (first values) wrapper))
         (code (and (consp values) (bytecode-of body))))
    (cond ((plusp (entry-address body))
           (unless (or (ext:compiled-function-name body) (known-name body))
             (name-code body (method-name name method))))
          ((not (and code (equal (bytecode-name code) name))))
          ((name-code code (method-name name method))
           (map-inner-bytecode #'name-code code name))
          ;; One DEFMETHOD in a loop makes methods with one body.
          ((not (member (known-name code) (list (method-name name method) `(method ,name))
                        :test #'equal))
           (rename-code code `(method ,name))))))

(declaim (ftype (function (t) *) name-definition))
(defun name-definition (name)
  (let ((function (or (and (symbolp name) (macro-function name)) (fdefinition name))))
    (if (typep function 'generic-function)
        (dolist (method (clos:generic-function-methods function))
          (name-method (clos:generic-function-name function) method))
        (name-function name function))))

(declaim (ftype (function (t) (values list &optional)) find-new-code))
(defun find-new-code (writers-p)
  "WRITERS-P adds SETF functions. Asking for one takes the lock that each new definition needs."
  (collecting-found
    (dolist (package (list-all-packages))
      ;; Another thread may be changing the package. The next search makes up for a failure.
      (ignore-errors
       (with-package-iterator (next package :internal :external)
         (loop (multiple-value-bind (more-p symbol) (next)
                 (unless more-p (return))
                 (dolist (name (cons symbol (and writers-p `((setf ,symbol)))))
                   (when (and (fboundp name) (not (special-operator-p symbol)))
                     (name-definition name))))))))))

(declaim (ftype (function (t) (values index &optional)) name-rank))
(defun name-rank (function)
  "Lower for the better known of the names that share a C function, such as CAR and SI:CONS-CAR."
  (let ((name (ext:compiled-function-name function)))
    (if (and (symbolp name) (eq (symbol-package name) (symbol-package 'car)))
        (length (symbol-name name))
        1000)))

(defun list-code ()
  (mp:with-lock (*names-lock*)
    (clrhash *names*))
  (let ((by-address (make-hash-table)))
    (dolist (function (sort (find-new-code t) #'> :key #'name-rank))
      (setf (gethash (code-address function) by-address) function))
    (loop for function being the hash-values of by-address
          collect function)))
