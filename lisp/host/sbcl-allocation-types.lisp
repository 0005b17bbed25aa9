;;;; The types of sampled objects on SBCL.
;;;;
;;;; The hook sees an object before its header has been written. So it clears the header, and keeps
;;;; the address until a later look finds one there. An address holds only until the next collection.
;;;; Those looks are made inside the hook, or while no collection can begin, and allocate nothing.

(in-package #:lisp-perf-host)

(defparameter *widetag-types*
  '(bignum ratio double-float complex symbol simple-array simple-vector simple-bit-vector
    simple-base-string sb-ext:weak-pointer
    ("COMPLEX-RATIONAL" complex)
    ("COMPLEX-SINGLE-FLOAT" (complex single-float)) ("COMPLEX-DOUBLE-FLOAT" (complex double-float))
    ("COMPLEX-BASE-STRING" base-string) ("COMPLEX-CHARACTER-STRING" string)
    ("COMPLEX-BIT-VECTOR" bit-vector) ("COMPLEX-VECTOR" vector) ("COMPLEX-ARRAY" array)
    ("SAP" sb-sys:system-area-pointer)
    ("CLOSURE" "SB-KERNEL:CLOSURE") ("VALUE-CELL" "SB-KERNEL::VALUE-CELL") ("FDEFN" "SB-KERNEL:FDEFN")
    ("FUNCALLABLE-INSTANCE" "SB-KERNEL:FUNCALLABLE-INSTANCE")
    ("SIMD-PACK" "SB-EXT:SIMD-PACK") ("SIMD-PACK-256" "SB-EXT:SIMD-PACK-256"))
  "Each is a type that has a widetag of its name, or a widetag's name and its type.")

(declaim (ftype (function () (values simple-vector &optional)) widetag-types))
(defun widetag-types ()
  "The printed type that each byte stands for in a header, as a census of the heap has it; or NIL."
  (let ((types (make-array 256 :initial-element nil)))
    (flet ((add (widetag type)
             (setf (svref types widetag)
                   (coerce (if (stringp type) type (lisp-perf-agent:frame-name type))
                           'simple-string))))
      (loop for kind across sb:*specialized-array-element-type-properties*
            do (add (sb:saetp-typecode kind) `(simple-array ,(sb:saetp-specifier kind) (*))))
      (dolist (row *widetag-types* types)
        (destructuring-bind (name type) (if (consp row) row (list (symbol-name row) row))
          (let ((widetag (find-symbol (concatenate 'string name "-WIDETAG") "SB-VM")))
            (when (and widetag (boundp widetag))
              (add (symbol-value widetag) type))))))))

(declaim (ftype (function (address) (values t &optional)) await-header))
(defun await-header (object)
  "Returns false if OBJECT is not in the dynamic space. An arena may be unmapped at any time."
  (declare #.*hot-path*)
  (when (sb:dynamic-space-obj-p (sb:%make-lisp-obj (logior object sb:other-pointer-lowtag)))
    (setf (word object 0) 0
          (word object 1) 0)))

(declaim (inline instance-type))
(defun instance-type (instance)
  (let ((layout (sb:%instance-layout instance)))
    (unless (zerop (sb:get-lisp-obj-address layout))
      (let ((name (sb:classoid-name (lisp-perf-agent::if-defined (sb:wrapper-classoid)
                                      (sb:wrapper-classoid (sb:wrapper-of instance))
                                      (sb:layout-classoid layout)))))
        (if (and name (symbolp name)) name 'standard-object)))))

(declaim (ftype (function (address simple-vector) (values (or symbol simple-string) &optional))
                object-type))
(defun object-type (object widetag-types)
  "The name or the printed form of the type of the object at that address; NIL if it has none yet."
  (declare #.*hot-path*)
  (let ((widetag (ldb (byte 8 0) (word object))))
    (if (= widetag sb:instance-widetag)
        (instance-type (sb:%make-lisp-obj (logior object sb:instance-pointer-lowtag)))
        (and (plusp widetag) (svref widetag-types widetag)))))
