// Makes one symbol of all its descriptions, and sets up the symbols that the kernel knows by place.
import { NIL, UNBOUND, cl, cons, list, string, symbol, vector } from "./objects.mjs";
import { makePackages } from "./packages.mjs";

const fixedNames = `T NIL ::%ERR-DISP ::CMAIN EVAL ::APPLY-EVALUATED-FUNCTION ERROR ::%DEFUN ::%DEFVAR
  ::%DEFCONSTANT ::%MACRO ::%KERNEL-RESTART *PACKAGE* ::*TOTAL-BYTES-FREED* :ALLOW-OTHER-KEYS
  ::%TOPLEVEL-CATCH% ::%TOPLEVEL-FUNCTION% ::%PASCAL-FUNCTIONS% ::RESTORE-LISP-POINTERS
  ::*TOTAL-GC-MICROSECONDS* ::%BUILTIN-FUNCTIONS% ::%UNBOUND-FUNCTION% ::%INIT-MISC ::%MACRO-CODE%
  ::%CLOSURE-CODE% ::%NEW-GCABLE-PTR ::*GC-EVENT-STATUS-BITS* ::*POST-GC-HOOK* ::%HANDLERS%
  ::%ALL-PACKAGES% ::*KEYWORD-PACKAGE* ::%OS-INIT-FUNCTION% ::%FOREIGN-THREAD-CONTROL`;

const fixed = fixedNames.split(/\s+/).map((name) => {
  if (name.startsWith("::")) return symbol(`CCL${name}`);
  return name.startsWith(":") ? symbol(name) : cl(name);
});

/** What an undefined function's cell holds: a vector whose byte 15 starts a trap. */
const undefinedFunction = vector([0xcdn << 56n, 0xc7n]);

/** The Lisp values in a function, in their order after its code. */
export function functionSlots({ constants, info, trailer, bits }) {
  return [...constants, ...(info ? [info] : []), ...trailer, bits];
}

/** Every description that `roots` lead to, depth first. `parts` gives an object's own. */
export function reachable(roots, parts) {
  const found = new Set();
  const visit = (object) => {
    if (!object?.kind || found.has(object)) return;
    found.add(object);
    parts(object).forEach(visit);
  };
  roots.forEach(visit);
  return [...found];
}

export function descriptions(roots) {
  return reachable(roots, (object) => {
    if (object.kind === "symbol") return [object.value, object.definition, object.predicate];
    return object.kind === "function" ? functionSlots(object) : (object.slots ?? []);
  });
}

/** Returns a Map from spelling to symbol, each with its `slots`. The first are the kernel's. */
export function internSymbols(roots) {
  const symbols = new Map();
  for (const object of [...fixed, ...descriptions(roots)]) {
    if (object.kind !== "symbol") continue;
    symbols.set(object.spelling, { ...symbols.get(object.spelling), ...object });
  }
  const packages = makePackages([...symbols.values()]);
  const values = {
    "COMMON-LISP:T": cl("T"),
    "COMMON-LISP:NIL": NIL,
    "COMMON-LISP:*PACKAGE*": packages.get("COMMON-LISP-USER"),
    "CCL::%ALL-PACKAGES%": list(...packages.values()),
    "CCL::*KEYWORD-PACKAGE*": packages.get("KEYWORD"),
    "CCL::%UNBOUND-FUNCTION%": undefinedFunction,
  };
  for (const [spelling, object] of symbols) {
    const home = packages.get(object.home) ?? NIL;
    const value =
      object.value ?? values[spelling] ?? (object.home === "KEYWORD" ? object : UNBOUND);
    object.slots = [
      string(object.name),
      value,
      object.definition ?? undefinedFunction,
      object.predicate ? cons(home, object.predicate) : home,
      value === UNBOUND ? 0 : 16,
      NIL,
      object.bindingIndex ?? 0,
    ];
  }
  [...symbols.values()].slice(0, fixed.length).forEach((object) => (object.area = "static"));
  return symbols;
}
