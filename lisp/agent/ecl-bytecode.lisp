;;;; The ECL adapter: bytecode, which is what LOAD of a source file and EVAL make.
;;;;
;;;; It has no machine code. Each call is a frame of the C function ecl_interpret, and that frame
;;;; points to the function's bytecodes object. So the piece is that object, which never moves.

(in-package #:lisp-perf-agent)

(ffi:clines "#include <unwind.h>" "#include <ecl/bytecodes.h>"
            "static cl_object bytecodes_of(cl_object function)
             { if (ecl_t_of(function) == t_bclosure) function = function->bclosure.code;
               return ecl_t_of(function) == t_bytecodes ? function : ECL_NIL; }"
            "static cl_object constant_bytecodes(cl_object parent, cl_index position)
             { cl_object constants = parent->bytecodes.data;
               if (position >= parent->bytecodes.code_size || !ECL_VECTORP(constants))
                 return ECL_NIL;
               cl_index index = ((cl_opcode *)parent->bytecodes.code)[position];
               if (index >= constants->vector.fillp) return ECL_NIL;
               return bytecodes_of(constants->vector.self.t[index]); }"
            "static cl_object operands_of(cl_object parent, cl_opcode wanted)
             { cl_opcode *code = (cl_opcode *)parent->bytecodes.code;
               cl_object found = ECL_NIL;
               for (cl_index at = 0; at + 1 < parent->bytecodes.code_size; at++) {
                 if (code[at] != wanted) continue;
                 int is_lambda = wanted == OP_CLOSE, count = is_lambda ? 1 : code[at + 1];
                 cl_object more = found;
                 for (cl_index next = at + (is_lambda ? 1 : 2); count > 0; count--, next++) {
                   cl_object child = constant_bytecodes(parent, next);
                   if (Null(child) || Null(child->bytecodes.name) != is_lambda) break;
                   more = ecl_cons(child, more); }
                 if (count == 0) found = more; }
               return found; }"
            "struct frame_search { uintptr_t slot, cfa; void *owner; };"
            "static _Unwind_Reason_Code find_frame(struct _Unwind_Context *context, void *data)
             { struct frame_search *search = data;
               search->cfa = _Unwind_GetCFA(context);
               if (search->cfa > search->slot) return _URC_END_OF_STACK;
               search->owner = (void *)_Unwind_GetRegionStart(context);
               return _URC_NO_REASON; }")

(declaim (ftype (function (t) (values t &optional))
                bytecode-of bytecode-closure-p bytecode-name bytecode-definition))
(defun bytecode-of (function)
  "Returns the object that FUNCTION runs, which closures share, or NIL if it is not bytecode."
  (ffi:c-inline (function) (:object) :object "bytecodes_of(#0)" :one-liner t))

(defun bytecode-closure-p (function)
  (ffi:c-inline (function) (:object) :bool "ecl_t_of(#0) == t_bclosure" :one-liner t))

(defun bytecode-name (code)
  (ffi:c-inline (code) (:object) :object "(#0)->bytecodes.name" :one-liner t))

(defun bytecode-definition (code)
  (ffi:c-inline (code) (:object) :object "(#0)->bytecodes.definition" :one-liner t))

(declaim (ftype (function (t) (values integer &optional)) bytecode-address))
(defun bytecode-address (code)
  (ffi:c-inline (code) (:object) :long "(long)#0" :one-liner t))

(declaim (ftype (function () (values t &optional)) calling-toplevel-form))
(defun calling-toplevel-form ()
  "Returns the innermost bytecode of this thread, if that is a form that EVAL is running. ECL frees
it when it returns."
  (let ((code (bytecode-of (ffi:c-inline () () :object "ecl_process_env()->ihs_top->function"
                                         :one-liner t))))
    (and code (eq (bytecode-name code) 'si::bytecodes) code)))

;;; Names

(declaim (ftype (function (t) (values list &optional)) lambda-name))
(defun lambda-name (code)
  (let ((definition (bytecode-definition code)))
    (if definition
        `(lambda ,(loop for parameter in (first definition)
                        until (eq parameter '&aux)
                        collect (if (consp parameter) (first parameter) parameter)))
        '(lambda))))

(declaim (ftype (function (t) (values list list list &optional)) inner-bytecode))
(defun inner-bytecode (code)
  "Returns what CODE makes by LAMBDA, by FLET and by LABELS. The instructions are found by their
look, so an operand may pass for one."
  (ffi:c-inline (code) (:object) (values :object :object :object)
                "{ cl_object lambdas = operands_of(#0, OP_CLOSE), flets = operands_of(#0, OP_FLET),
                             labels = operands_of(#0, OP_LABELS);
                   @(return 0) = lambdas; @(return 1) = flets; @(return 2) = labels; }"))

(declaim (ftype (function (function t t) *) map-inner-bytecode))
(defun map-inner-bytecode (visit code outer)
  "Calls VISIT with each function within CODE and its name, and goes into it if that returns true.
OUTER is the name of the global function around them, or NIL."
  (flet ((visit (inner name)
           (when (funcall visit inner (if outer `(,@name :in ,outer) name))
             (map-inner-bytecode visit inner outer))))
    (multiple-value-bind (lambdas flets labels) (inner-bytecode code)
      (dolist (inner lambdas)
        (visit inner (lambda-name inner)))
      (dolist (inner (set-difference flets labels))
        (visit inner `(flet ,(bytecode-name inner))))
      (dolist (inner (set-difference labels flets))
        (visit inner `(labels ,(bytecode-name inner)))))))

;;; The interpreter's frame

(declaim (ftype (function () (values integer &optional)) measure-slot-depth interpreter-address))
(defun measure-slot-depth ()
  "To be called from bytecode. Returns how far below its canonical frame address the interpreter
keeps the object that it runs, or 0 if it is not found in that frame."
  (ffi:c-inline () () :long
                "{ struct frame_search search = {(uintptr_t)&ecl_process_env()->ihs_top->function};
                   _Unwind_Backtrace(find_frame, &search);
                   @(return) = search.owner == (void *)ecl_interpret && search.cfa > search.slot
                               ? search.cfa - search.slot : 0; }"))

(defun interpreter-address ()
  (ffi:c-inline () () :long "(long)ecl_interpret" :one-liner t))
