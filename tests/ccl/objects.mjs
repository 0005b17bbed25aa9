// Descriptions of CCL's objects on x86-64. A number is a fixnum and a bigint is a word as it stands.
// Objects that can be part of a function's name have `spelling`, which is how profiles show them.

export const NIL = 0x1300bn;
export const UNBOUND = 0x12n;

export const subtags = {
  symbol: 0x15,
  population: 0x55,
  package: 0x65,
  slotVector: 0x75,
  function: 0x95,
  struct: 0x36,
  istruct: 0x46,
  instance: 0x86,
  vector: 0xb6,
  string: 0xc9,
  octets: 0xe7,
};

export const spelling = (object) =>
  object === NIL ? "COMMON-LISP:NIL" : (object.spelling ?? object);

export const cons = (car, cdr) => ({ kind: "cons", slots: [cdr, car] });

export function list(...items) {
  if (items.length === 0) return NIL;
  const head = items.reduceRight((rest, item) => cons(item, rest), NIL);
  return Object.assign(head, { spelling: `(${items.map(spelling).join(" ")})` });
}

/** An object with a header whose elements are all Lisp values. */
export const boxed = (subtag, slots) => ({ kind: "boxed", subtag, slots });
export const vector = (slots) => boxed(subtags.vector, slots);

const unboxed = (subtag, length, bytes) => ({ kind: "unboxed", subtag, length, bytes });
export const octets = (bytes) => unboxed(subtags.octets, bytes.length, Buffer.from(bytes));
export const cString = (text) => octets(Buffer.from(`${text}\0`));

export function string(text) {
  const codes = Uint32Array.from([...text], (character) => character.codePointAt(0));
  const object = unboxed(subtags.string, codes.length, Buffer.from(codes.buffer));
  return Object.assign(object, { spelling: `"${text}"` });
}

/**
 * The symbol that is printed as `text`: APP::NAME, APP:NAME, :NAME or #:NAME, with bars around the
 * whole name where it needs them. `cells` may hold `value`, `definition`, `bindingIndex` and
 * `predicate`. Descriptions with the same text are one symbol in the image.
 */
export function symbol(text, cells = {}) {
  const [, prefix, colons, name] = text.match(/^([^:]*)(::?)\|?(.*?)\|?$/su);
  const home = prefix === "#" ? undefined : prefix || "KEYWORD";
  return { kind: "symbol", spelling: text, name, home, external: colons === ":", ...cells };
}

export const cl = (name, cells) => symbol(`COMMON-LISP:${name}`, cells);

export const istruct = (type, ...slots) => {
  return boxed(subtags.istruct, [cons(symbol(`CCL::${type}`), NIL), ...slots]);
};

export const struct = (type, ...slots) => {
  const cell = istruct("CLASS-CELL", symbol(type), NIL, NIL, NIL);
  return boxed(subtags.struct, [list(cell), ...slots]);
};

/** The slot vector of `owner`, which it points back to. */
export const slotVector = (owner, slots) => boxed(subtags.slotVector, [owner, ...slots]);

export function instance(ofClass, slots) {
  const object = boxed(subtags.instance, [4711, ofClass.wrapper]);
  object.slots.push(slotVector(object, slots));
  return object;
}

/** A class whose instances have slots of these names. Without a metaclass it is its own. */
export function defclass(name, slotNames, metaclass) {
  const names = vector(slotNames.map((slot) => symbol(`CCL::${slot}`)));
  const wrapper = istruct("CLASS-WRAPPER", 1, NIL, names, ...Array(9).fill(NIL));
  const slots = [NIL, NIL, name, NIL, wrapper, ...Array(12).fill(NIL)];
  const object = instance(metaclass ?? { wrapper }, slots);
  wrapper.slots[2] = object;
  return Object.assign(object, { wrapper, spelling: name.spelling });
}

const classSlots = ["DIRECT-METHODS", "PROTOTYPE", "NAME", "PRECEDENCE-LIST", "OWN-WRAPPER"];
const metaclass = defclass(cl("STANDARD-CLASS"), classSlots);
export const standardClass = (name, slotNames = []) => defclass(name, slotNames, metaclass);

const builtIn = standardClass(cl("BUILT-IN-CLASS"), classSlots);
export const builtInClass = (name) => defclass(cl(name), [], builtIn);

const eqlClass = standardClass(symbol("CCL:EQL-SPECIALIZER"), ["DIRECT-METHODS", "OBJECT"]);
export function eqlSpecializer(object) {
  const specializer = instance(eqlClass, [NIL, object]);
  return Object.assign(specializer, { spelling: list(cl("EQL"), object).spelling });
}

const methodSlots = ["QUALIFIERS", "SPECIALIZERS", "FUNCTION", "GENERIC-FUNCTION", "NAME"];
const methodClass = standardClass(cl("STANDARD-METHOD"), [...methodSlots, "LAMBDA-LIST"]);
export function method(name, qualifiers, specializers) {
  const slots = [list(...qualifiers), list(...specializers), NIL, NIL, name, NIL];
  const { spelling } = list(cl("METHOD"), name, ...qualifiers, list(...specializers));
  return Object.assign(instance(methodClass, slots), { spelling });
}

const processClass = standardClass(symbol("CCL:PROCESS"), ["NAME", "THREAD", "INITIAL-FORM"]);

/** A process and its `thread`, whose element 1 is to hold the address of the thread's TCR. */
export function lispProcess(text) {
  const name = string(text);
  const thread = istruct("LISP-THREAD", 0, name, ...Array(9).fill(NIL));
  const slots = [name, thread, cons(NIL, NIL), 0, ...Array(14).fill(NIL)];
  return Object.assign(instance(processClass, slots), { thread });
}
