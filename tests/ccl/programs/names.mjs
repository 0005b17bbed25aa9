// Functions with each kind of name, and images in which names cannot be read.
import { asm, call, repeat, spin } from "../code.mjs";
import { closure, defgeneric, defmethod, defsetf, defun, lambda, required } from "../functions.mjs";
import {
  NIL,
  builtInClass,
  cl,
  eqlSpecializer,
  list,
  standardClass,
  string,
  symbol,
} from "../objects.mjs";
import { chain, leaf, mainLoop, step } from "./common.mjs";

const work = spin(20_000);
const internal = (...names) => list(symbol(":INTERNAL"), ...names);

function symbols() {
  const withPredicate = leaf("SHAPE");
  withPredicate.global.predicate = symbol("APP::SHAPE-P");
  const names = ["PLAIN", "APP:EXPORTED", "OTHER::PLAIN", "APP::|lower case|", "APP::|größe|"];
  const more = ["APP::|12|", "APP::計算", "#:UNINTERNED", "COMMON-LISP:SORT", "CCL::%SORT-LIST"];
  return [withPredicate, ...[...names, ...more].map((name) => leaf(name))].map((f) => call(f));
}

function methods() {
  const area = symbol("APP::AREA");
  const square = standardClass(symbol("APP::SQUARE"));
  const inner = lambda(internal(list(area, list(symbol("APP::SQUARE")))), required(0), work);
  const primary = defmethod(area, [], [square], work, call(inner));
  const around = defmethod(area, [symbol(":AROUND")], [square], work, call(primary, 1));
  const dispatch = defun("CCL::%%1ST-ARG-DCODE", required(2), work, call(around, 1));
  const specializers = [eqlSpecializer(symbol(":CIRCLE")), eqlSpecializer(7), builtInClass("T")];
  return [
    call(defgeneric(area, dispatch, work), 1),
    call(defmethod(symbol("APP:DRAW"), [], specializers, work), 1, 2, 3),
    call(defmethod(list(cl("SETF"), area), [], [builtInClass("INTEGER"), square], work), 1, 2),
  ];
}

function innerFunctions() {
  const outer = symbol("APP::OUTER");
  const [local, deeper] = [symbol("APP::LOCAL"), symbol("APP::DEEPER")];
  const innermost = lambda(internal(deeper, local, outer), required(0), work);
  return step(
    "OUTER",
    call(lambda(internal(local, outer), required(0), work, call(innermost))),
    call(closure(lambda(internal(outer), required(1), work), [5])),
  );
}

/** Its code, which is over 64 KB long, holds what looks like the start of another function. */
function large() {
  const impostor = asm`jmp 1f; .p2align 4; .quad 0x695; .long 4; .byte 0, 0, 0
    2: lea 2b(%rip),%r13; .p2align 3; .quad 0, 0xf2, 0x1302e, 0; 1:`;
  return step("LARGE", impostor, spin(10_000), asm`jmp 1f; .skip 70000, 0x95; 1:`, impostor, work);
}

export function names(seconds) {
  const body = [
    symbols(),
    call(defsetf(symbol("APP::FOO"), required(2), work), 1, 2),
    methods(),
    call(innerFunctions()),
    call(lambda(undefined, required(0), work)),
    call(large()),
  ];
  return { main: mainLoop(seconds, repeat(10, body)) };
}

/** The same in a saved application, where all compiled functions are read-only. */
export const purified = (seconds) => ({ ...names(seconds), purified: true });

/** As if from a CCL in which a symbol's name and its property list had changed places. */
export function unknownLayout(seconds) {
  const alter = ({ slots }) => ([slots[0], slots[5]] = [slots[5], slots[0]]);
  return { main: mainLoop(seconds, chain(["CALLER", "CALLEE"], spin(2_000_000))), alter };
}

/** A sound image, but for the names of three functions. */
export function damaged(seconds) {
  const wild = leaf("WILD");
  wild.trailer = [0x30100000000en];
  const main = mainLoop(
    seconds,
    repeat(
      50,
      [wild, ...["NO-STRING", "ENDLESS", "SOUND"].map((n) => leaf(n))].map((f) => call(f)),
    ),
  );
  const alter = ({ name, slots }) => {
    if (name === "NO-STRING") slots[0] = NIL;
    if (name === "ENDLESS") slots[0] = { ...string(name), length: 2 ** 40 };
  };
  return { main, alter };
}
