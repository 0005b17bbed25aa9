;;;; cli/launch/agent_cache.c and cli/launch/image_api.c embed these files, and list them in the same order.

(defsystem "lisp-perf/agent"
  :description "Tells profilers which function holds each address, and when."
  :pathname "agent"
  :serial t
  :components ((:file "package")
               (:file "adapter")
               (:file "sbcl-system" :if-feature :sbcl)
               (:file "ccl-system" :if-feature :ccl)
               (:file "ecl-system" :if-feature :ecl)
               (:file "buffer")
               (:file "names")
               (:file "output")
               (:file "journal")
               (:file "tracking")
               (:file "snapshot")
               (:file "agent")
               (:file "sbcl-code" :if-feature :sbcl)
               (:file "sbcl" :if-feature :sbcl)
               (:file "ccl" :if-feature :ccl)
               (:file "ecl-bytecode" :if-feature :ecl)
               (:file "ecl-code" :if-feature :ecl)
               (:file "ecl" :if-feature :ecl)))

(defsystem "lisp-perf"
  :description "Profiling from the REPL: sampling, allocation, call counts and traces."
  :depends-on ("lisp-perf/agent")
  :serial t
  :components ((:file "api/packages")
               (:file "host/interface")
               (:file "host/sbcl" :if-feature :sbcl)
               (:file "host/ccl" :if-feature :ccl)
               (:file "host/ecl" :if-feature :ecl)
               (:file "host/sbcl-allocator" :if-feature (:and :sbcl :x86-64 :sb-thread :gencgc))
               (:file "host/sbcl-allocation-stacks"
                :if-feature (:and :sbcl :x86-64 :sb-thread :gencgc))
               (:file "host/no-allocator"
                :if-feature (:not (:and :sbcl :x86-64 :sb-thread :gencgc)))
               (:module "api"
                :serial t
                :components ((:file "conditions")
                             (:file "names")
                             (:file "threads")
                             (:file "saved")
                             (:file "program")
                             (:file "calls")
                             (:file "call-report")
                             (:file "reach")
                             (:file "trace")
                             (:file "trace-report")
                             (:file "allocation")
                             (:file "sampling")
                             (:file "report")))))
