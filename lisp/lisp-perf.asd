;;;; The one list of the Lisp files. The build reads it too, with mk/join-lisp.awk, which needs each
;;;; component on a line of its own. Each system builds on the one before it.

(defsystem "lisp-perf/agent"
  :description "Tells profilers which function holds each address, and when."
  :serial t
  :components ((:file "agent/package")
               (:file "agent/adapter")
               (:file "agent/sbcl-internals" :if-feature :sbcl)
               (:file "agent/sbcl-system" :if-feature :sbcl)
               (:file "agent/ccl-system" :if-feature :ccl)
               (:file "agent/ecl-system" :if-feature :ecl)
               (:file "agent/buffer")
               (:file "agent/names")
               (:file "agent/output")
               (:file "agent/clock")
               (:file "agent/sbcl-clock" :if-feature :sbcl)
               (:file "agent/journal")
               (:file "agent/chores")
               (:file "agent/pieces")
               (:file "agent/tracking")
               (:file "agent/snapshot")
               (:file "agent/agent")
               (:file "agent/sbcl-spans" :if-feature (:and :sbcl :sb-thread :64-bit))
               (:file "agent/no-spans" :if-feature (:not (:and :sbcl :sb-thread :64-bit)))
               (:file "agent/sbcl-code" :if-feature :sbcl)
               (:file "agent/sbcl-checks" :if-feature :sbcl)
               (:file "agent/sbcl" :if-feature :sbcl)
               (:file "agent/ccl" :if-feature :ccl)
               (:file "agent/ecl-bytecode" :if-feature :ecl)
               (:file "agent/ecl-code" :if-feature :ecl)
               (:file "agent/ecl" :if-feature :ecl)))

(defsystem "lisp-perf/allocation"
  :description "As much of lisp-perf as it takes to sample allocation."
  :depends-on ("lisp-perf/agent")
  :serial t
  :components
  ((:file "api/packages")
   (:file "host/interface")
   (:file "host/sbcl-internals" :if-feature :sbcl)
   (:file "host/sbcl" :if-feature :sbcl)
   (:file "host/ccl" :if-feature :ccl)
   (:file "host/ecl" :if-feature :ecl)
   (:file "host/sbcl-allocator" :if-feature (:and :sbcl :x86-64 :sb-thread :gencgc))
   (:file "host/sbcl-allocation-types" :if-feature (:and :sbcl :x86-64 :sb-thread :gencgc))
   (:file "host/sbcl-allocation-ring" :if-feature (:and :sbcl :x86-64 :sb-thread :gencgc))
   (:file "host/no-allocator" :if-feature (:not (:and :sbcl :x86-64 :sb-thread :gencgc)))
   (:file "api/allocation")))

(defsystem "lisp-perf"
  :description "Profiling from the REPL: sampling, allocation, call counts and traces."
  :depends-on ("lisp-perf/allocation")
  :serial t
  :components ((:file "api/conditions")
               (:file "api/threads")
               (:file "api/saved")
               (:file "api/names")
               (:file "api/program")
               (:file "api/options")
               (:file "api/calls")
               (:file "api/call-report")
               (:file "api/reach")
               (:file "api/trace")
               (:file "api/trace-report")
               (:file "api/sampling")
               (:file "api/report")
               (:file "api/heap")))

(defsystem "lisp-perf/mcp"
  :description "The Lisp's side of the command lisp-perf mcp."
  :depends-on ("lisp-perf")
  :serial t
  :components ((:file "mcp/package")
               (:file "mcp/sbcl" :if-feature :sbcl)
               (:file "mcp/ccl" :if-feature :ccl)
               (:file "mcp/ecl" :if-feature :ecl)
               (:file "mcp/operations")
               (:file "mcp/server")))
