;;;; What the portable core asks of a Lisp. An adapter defines all of it, in two parts:
;;;; LISP-system.lisp comes before the core, and LISP.lisp after it.

(in-package #:lisp-perf-agent)

(deftype octets () '(simple-array (unsigned-byte 8) (*)))
(deftype index () '(integer 0 (#.(min array-dimension-limit (ash 1 48)))))
(deftype address () '(unsigned-byte 60))
(deftype nanoseconds () '(unsigned-byte 64))

(defconstant +toplevel-by-number+ #x80000000
  "Added to the number of a top-level form, it stands in for a position that is not known.")

(defstruct (range (:copier nil) (:predicate nil))
  "The machine code of one function, within a piece of code that moves as a whole."
  (offset 0 :type index)
  (size 0 :type index)
  (name (error "A range needs a name.") :type octets)
  ;; An assembly routine or a trampoline, which may run without a frame.
  (routine-p nil :type boolean)
  ;; No machine code, but an object that an interpreter runs. See RECORD-INTERPRETER.
  (interpreted-p nil :type boolean)
  ;; 1 + the file position at which the top-level form was read, or 0; and the subform's number.
  (toplevel 0 :type index)
  (form 0 :type index)
  ;; The bytes from that position to the end of the top-level form, or 0.
  (extent 0 :type integer)
  ;; The universal time at which the source file had been written when it was read.
  (date nil :type (or null integer))
  ;; Lists (OFFSET TOPLEVEL FORM) in order of OFFSET, which counts from the start of the range.
  (places '() :type list))

(defvar *current-chore* nil "What this thread is for, if it is one of ours.")

;;; The system
;;;
;;; The macro (DEFINE-C-FUNCTION NAME C-NAME RESULT-TYPE ARGUMENT-TYPE...) defines a function that
;;; calls the C library and returns the result and errno. The types are :INT, :LONG, :OCTETS and,
;;; for a number that C takes as a pointer, :ADDRESS.

(declaim
 ;; Calls a function while no other thread is in such a call and no collection can happen.
 (ftype (function (function) *) call-exclusively)
 ;; Calls a function so that the program's interrupts and deadlines cannot unwind it.
 (ftype (function (function) *) call-undisturbed)
 ;; (READ-MEMORY ADDRESS SIZE OCTETS START)
 (ftype (function (address index octets index) *) read-memory)
 (ftype (function (t) *) make-weak-reference weak-reference-value)
 ;; Returns an integer that changes when the code of a weak reference moves or goes.
 (ftype (function (t) *) reference-mark)
 ;; (MAKE-THREAD NAME FUNCTION) and (JOIN-THREAD THREAD). The program must not find the thread.
 (ftype (function (string function) *) make-thread)
 (ftype (function (t) *) join-thread)
 ;; Turns on or off whatever else it takes to keep the threads of *CHORES* out of the program's way.
 (ftype (function (t) *) conceal-chores))

;;; Code
;;;
;;; A piece of code is any object that the adapter chooses, other than NIL.

(declaim
 ;; Returns all pieces of code.
 (ftype (function () *) list-code)
 ;; Returns where a piece is now, or NIL if it has been unloaded. May not wait for any lock.
 (ftype (function (t) *) code-address)
 ;; Returns :ORIGINAL for a piece that has been in place since the process began and will stay,
 ;; :PINNED for a later one that will stay, and otherwise :MOVABLE.
 (ftype (function (t) *) code-state)
 ;; (CODE-RANGES CODE PLACES-P) returns a piece's ranges, and its source file or NIL.
 (ftype (function (t t) *) code-ranges))

;;; Changes

(declaim
 ;; Returns the strategies that this Lisp can follow, the best first. If it is not as the adapter
 ;; needs it, signals an error that says why.
 (ftype (function () *) strategies)
 ;; Arranges for NOTE-NEW-CODE to be called before new code runs, for STOP-AGENT before an image is
 ;; saved and for NOTE-EXIT at the end. If the strategy is :HOOKS, it also arranges for
 ;; NOTE-COLLECTION to be called after each collection, before any thread goes on.
 (ftype (function () *) install-hooks)
 (ftype (function () *) remove-hooks)
 ;; The rest serves the strategy :SNAPSHOT.
 ;; Returns a number that grows by one or more whenever code may have moved or gone.
 (ftype (function () *) collection-count)
 ;; False if a piece that has left an address never comes back to it.
 (ftype (function () *) code-may-return-p)
 ;; Returns, once each, the pieces that came without a call to NOTE-NEW-CODE.
 (ftype (function () *) unannounced-code))
