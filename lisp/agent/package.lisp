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
           #:with-span
           #:process-id
           #:monotonic-time
           #:learn-clock-offset
           #:descriptor-identity
           #:start-chore
           #:stop-chore))
