;;;; The host interface on SBCL. What concerns allocation is in sbcl-allocator.lisp.

(in-package #:lisp-perf-host)

(declaim (inline clock current-thread thread-hash))

(defun clock ()
  (declare #.*hot-path*)
  (lisp-perf-agent:quick-clock))

;;; Threads

(defun current-thread ()
  sb-thread:*current-thread*)

(defun thread-hash ()
  ;; Threads' structures lie whole pages apart.
  (mod (logand (ash (sb-sys:sap-int (sb:current-thread-sap)) -12) #xffffff) 251))

(defun thread-name (thread) (sb-thread:thread-name thread))
(defun thread-alive-p (thread) (sb-thread:thread-alive-p thread))
(defun make-lock (name) (sb-thread:make-mutex :name name))

(defun call-with-lock (lock function)
  (sb-thread:with-recursive-lock (lock)
    (funcall function)))

;;; Functions

(defmacro own-frame ()
  '(logand (sb-sys:sap-int (sb:current-fp)) most-positive-fixnum))

(defmacro called-by-frame-p (frame)
  `(= (sb:get-lisp-obj-address (sb:%caller-frame)) ,frame))

(defun change-generic-wrappers (generic-function change)
  ;; SB-INT:ENCAPSULATE would empty the dispatch cache, and refilling it would be measured.
  (setf (sb:generic-function-encapsulations generic-function)
        (funcall change (sb:generic-function-encapsulations generic-function)))
  (sb-mop:set-funcallable-instance-function
   generic-function (sb-mop:compute-discriminating-function generic-function)))

(defun wrap (name kind wrapper)
  (let ((missing (lisp-perf-agent::missing-internal *wrapper-internals*)))
    (when missing
      (lisp-perf-agent::lack missing)))
  (let ((function (fdefinition name)))
    (if (typep function 'standard-generic-function)
        (change-generic-wrappers function (lambda (wrappers) (acons kind wrapper wrappers)))
        (sb-ext:without-package-locks (sb:encapsulate name kind wrapper))))
  t)

(defun wrapped-p (name kind)
  (and (fboundp name) (sb:encapsulated-p name kind)))

(defun unwrap (name kind)
  (when (wrapped-p name kind)
    (let ((function (fdefinition name)))
      (if (typep function 'standard-generic-function)
          (change-generic-wrappers function (lambda (wrappers) (remove kind wrappers :key #'car)))
          (sb-ext:without-package-locks (sb:unencapsulate name kind))))))

(defun linked-names (code)
  "The names that CODE calls through the linkage table, in versions that have one."
  (declare (ignorable code))
  (lisp-perf-agent::if-defined (sb:linkage-addr->name)
    (loop for index in (values (sb:unpack-code-fixup-locs (sb:%code-fixups code)))
          collect (sb:linkage-addr->name index :index))))

(defun code-references (code)
  (loop for item in (append (loop for index from sb:code-constants-offset
                                    below (sb:code-header-words code)
                                  collect (sb:code-header-ref code index))
                            (linked-names code))
        collect (if (sb:fdefn-p item) (sb:fdefn-name item) item)))

(defun closure-values (closure)
  (let ((values '()))
    (sb:do-closure-values (value closure)
      (push (if (= (sb:widetag-of value) sb:value-cell-widetag)
                (sb:value-cell-ref value)
                value)
            values))
    values))

(defun method-code (method)
  (or (sb:safe-method-fast-function method) (sb-mop:method-function method)))

(defun unwrapped (function)
  "In some releases FDEFINITION gives a wrapped function with its wrappers."
  (lisp-perf-agent::if-defined (sb:unencapsulated-function)
    (sb:unencapsulated-function function)
    function))

(defun references (function)
  (cond ((typep function 'generic-function)
         (mapcar #'method-code (sb-mop:generic-function-methods function)))
        ((sb:funcallable-instance-p function)
         (list (sb:%funcallable-instance-fun function)
               (function-lambda-expression function)))
        ((not (eq (unwrapped function) function)) (list (unwrapped function)))
        ((sb:closurep function)
         (cons (sb:%closure-fun function) (closure-values function)))
        (t (code-references (sb:fun-code-header function)))))

(defun internal-package-p (package)
  (eql 0 (search "SB-" (package-name package))))

;;; The operating system

(defun needs-agent-p () t)

(defun spawn (path arguments)
  ;; A child whose input is a pipe gets a process group of its own, out of the way of Ctrl-C.
  (let ((process (sb-ext:run-program (sb-ext:parse-native-namestring path) arguments
                                     :wait nil :input :stream :output :stream :error :stream
                                     :external-format '(:utf-8 :replacement #\?))))
    (values process
            (sb-ext:process-input process)
            (sb-ext:process-output process)
            (sb-ext:process-error process))))

(defun wait-for-child (process)
  ;; SB-EXT:PROCESS-WAIT can sleep for a second after the child has ended.
  (loop while (sb-ext:process-alive-p process) do (sleep 0.001))
  (and (eq (sb-ext:process-status process) :exited) (sb-ext:process-exit-code process)))

(defun stream-descriptor (stream) (sb-sys:fd-stream-fd stream))
(defun environment-variable (name) (sb-ext:posix-getenv name))
(defun native-name (pathname) (sb-ext:native-namestring (translate-logical-pathname pathname)))
(defun file-access-p (path mode) (values (sb-unix:unix-access (coerce path 'simple-string) mode)))

(defun call-at-exit (name)
  (pushnew name sb-ext:*exit-hooks*)
  (pushnew name sb-ext:*save-hooks*))

(defun add-module-provider (name)
  (pushnew name sb-ext:*module-provider-functions*))
