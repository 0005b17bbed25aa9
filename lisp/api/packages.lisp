;;;; The packages of the in-image API: LISP-PERF, and one behind it for each job.

(defpackage #:lisp-perf-host
  (:use #:common-lisp)
  (:import-from #:lisp-perf-agent #:define-c-function #:process-id
                #:thread-slot #:thread-number #:set-thread-number)
  (:documentation "What the in-image API needs from one Lisp. See host/interface.lisp.")
  (:export #:nanoseconds #:clock #:thread-bytes #:count-bytes-exactly
           #:current-thread #:thread-hash #:thread-name #:thread-alive-p
           #:make-lock #:call-with-lock #:with-lock
           #:wrap #:unwrap #:wrapped-p #:references #:internal-package-p #:*hot-path*
           #:own-frame #:called-by-frame-p
           #:needs-agent-p #:spawn #:wait-for-child #:stream-descriptor
           #:allow-to-read #:reap-orphan
           #:environment-variable
           #:native-name #:file-access-p
           #:call-at-exit #:add-module-provider
           #:allocation-obstacle #:send-allocation-samples #:stop-allocation-samples))

(defpackage #:lisp-perf-base
  (:use #:common-lisp #:lisp-perf-host)
  (:documentation "Conditions, function names and per-thread state.")
  (:export #:profiler-error #:unknown-name #:no-data #:invalid-format #:fail
           #:profiler-warning #:tape-overflow #:caution
           #:function-name-p #:wrappable-p #:name-symbol #:name-text #:own-name-p
           #:find-function-name #:find-named-package #:designated-names
           #:*suspended* #:with-wrappers-suspended
           #:lane #:lane-thread #:lane-name #:lanes #:make-lanes #:current-lane #:all-lanes
           #:clear-lanes #:finished-lanes))

(defpackage #:lisp-perf-saved
  (:use #:common-lisp)
  (:documentation "Builds a saved profile, the JSON that the lisp-perf program reads.")
  (:export #:make-document #:add-thread #:add-function #:add-stack #:add-tally #:add-span
           #:add-named-function #:add-note #:document-text))

(defpackage #:lisp-perf-program
  (:use #:common-lisp #:lisp-perf-host #:lisp-perf-base)
  (:documentation "Runs the lisp-perf program.")
  (:export #:*program* #:*show-foreign-address* #:*page-source*
           #:start-detached-child #:read-child-line
           #:child-ours-p #:finish-child #:abandon-child #:run-child #:call-with-piped-profile
           #:absolute-path #:output-path #:writable-directory #:render
           #:*filters* #:option-words #:function-word #:plain-word))

(defpackage #:lisp-perf-calls
  (:use #:common-lisp #:lisp-perf-host #:lisp-perf-base #:lisp-perf-saved)
  (:documentation "Exact call counts.")
  (:export #:profile #:unprofile #:profile-names #:unprofile-names #:reset-counts #:call-counts
           #:last-call-time #:*count-formats* #:print-counts #:counts-document))

(defpackage #:lisp-perf-trace
  (:use #:common-lisp #:lisp-perf-host #:lisp-perf-base #:lisp-perf-saved)
  (:documentation "Traces of every call's entry and exit.")
  (:export #:record #:recursable #:timable #:recorded #:clear-tape #:resize-tape #:adjust-tape
           #:tape-structure #:last-trace-time #:trace-document))

(defpackage #:lisp-perf-allocation
  (:use #:common-lisp #:lisp-perf-host)
  (:documentation "The Lisp's side of \"lisp-perf run -e alloc\".")
  (:export #:profile-allocation-until-exit))

(defpackage #:lisp-perf-sampling
  (:use #:common-lisp #:lisp-perf-host #:lisp-perf-base #:lisp-perf-program)
  (:documentation "Sampling this image, by way of \"lisp-perf attach\".")
  (:export #:start-profiling #:end-profiling #:with-profiling #:meter #:*map-directory*
           #:*spatch-directory-path* #:last-samples #:previous-samples #:keep-samples
           #:forget-samples))

(defpackage #:lisp-perf
  (:use #:common-lisp #:lisp-perf-base #:lisp-perf-program #:lisp-perf-calls #:lisp-perf-trace
        #:lisp-perf-sampling)
  (:import-from #:lisp-perf-agent #:start-agent #:with-span)
  (:documentation "Profiling from the REPL: sampling, allocation, call counts and traces.")
  (:export #:start-profiling #:end-profiling #:with-profiling #:meter #:report #:annotate #:diff
           #:heap #:reset #:*show-foreign-address* #:*map-directory* #:*program*
           #:*page-source* #:start-agent #:with-span
           #:profile #:unprofile #:profile-names #:unprofile-names #:call-counts
           #:find-function-name #:name-text
           #:record #:recursable #:timable #:recorded #:clear-tape #:resize-tape #:adjust-tape
           #:tape-structure #:profile-for-editor #:outline-for-editor
           #:profiler-error #:unknown-name #:no-data #:invalid-format
           #:profiler-warning #:tape-overflow))

(defpackage #:sample-profiler
  (:use)
  (:import-from #:lisp-perf-sampling #:start-profiling #:end-profiling)
  (:import-from #:lisp-perf-program #:*show-foreign-address*)
  (:documentation "The interface of Clozure's sample-profiler library.")
  (:export #:start-profiling #:end-profiling #:*show-foreign-address*))
