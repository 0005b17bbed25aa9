(defpackage #:lisp-perf-agent
  (:use #:common-lisp)
  (:documentation "Tells profilers which function holds each address of this process, and when.")
  (:export #:start-agent
           #:stop-agent
           #:refresh-agent
           #:agent-running-p
           #:journal-path
           #:perf-map-path
           #:frame-name
           #:quick-clock
           #:with-span
           #:prepare-spans
           #:thread-slot
           #:thread-number
           #:set-thread-number
           #:process-id
           #:monotonic-time
           #:learn-clock-offset
           #:descriptor-identity
           #:start-chore
           #:stop-chore))
