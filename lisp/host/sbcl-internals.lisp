;;;; What the host interface uses of SBCL's internals, beyond agent/sbcl-internals.lisp.

(in-package #:lisp-perf-host)

(eval-when (:compile-toplevel :load-toplevel :execute)
  (sb-ext:add-package-local-nickname "SB" "LISP-PERF-SBCL" "LISP-PERF-HOST"))

(lisp-perf-agent::define-internals *allocator-internals*
  ("SB-ALIEN" #:alien-lambda)
  ("SB-C" #:tn-offset)
  ("SB-IMPL" #:package-%name)
  ("SB-INT" #:make-static-vector)
  ("SB-KERNEL" #:classoid-name #:dynamic-space-obj-p #:*gc-epoch* #:%instance-layout
               #:%make-lisp-obj #:symbol-tls-index)
  ("SB-SYS" #:find-dynamic-foreign-symbol-address #:foreign-symbol-address)
  ("SB-THREAD" #:current-thread-sap)
  ("SB-VM" #:gencgc-page-bytes #:instance-pointer-lowtag #:instance-widetag
           #:other-pointer-lowtag #:saetp-specifier #:saetp-typecode
           #:*specialized-array-element-type-properties* #:thread-cons-tlab-slot
           #:thread-control-stack-end-slot #:thread-control-stack-start-slot
           #:thread-mixed-tlab-slot #:thread-tn))

;; For counting and tracing calls. Nothing is wrapped that could not be unwrapped.
(lisp-perf-agent::define-internals *wrapper-internals*
  ("SB-INT" #:encapsulate #:encapsulated-p #:unencapsulate)
  ("SB-KERNEL" #:%caller-frame #:current-fp)
  ("SB-PCL" #:generic-function-encapsulations)
  ("SB-THREAD" #:current-thread-sap))

(lisp-perf-agent::define-internals nil
  ("SB-C" #:unpack-code-fixup-locs)
  ("SB-EXT" #:unencapsulated-function)
  ("SB-KERNEL" #:%closure-fun #:closurep #:code-header-ref #:code-header-words #:do-closure-values
               #:fdefn-name #:fdefn-p #:%funcallable-instance-fun #:value-cell-ref #:widetag-of
               #:layout-classoid #:wrapper-classoid #:wrapper-of)
  ("SB-PCL" #:safe-method-fast-function)
  ("SB-VM" #:code-constants-offset #:%code-fixups #:linkage-addr->name #:value-cell-widetag
           #:thread-sys-cons-tlab-slot #:thread-sys-mixed-tlab-slot))
