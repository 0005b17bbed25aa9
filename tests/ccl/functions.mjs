// Function objects of each kind, with the prologue that CCL compiles for each kind of lambda list.
import {
  argumentCount,
  asm,
  edge,
  globals,
  leaveBySubprimitive,
  newLabel,
  recoverFunction,
  returnOne,
  visitSubprimitive,
} from "./code.mjs";
import { NIL, cl, list, method, slotVector, standardClass, symbol, vector } from "./objects.mjs";

export const flags = {
  keys: 2,
  lexpr: 1 << 7,
  rest: 1 << 15,
  info: 1 << 23,
  closure: 1 << 24,
  generic: 1 << 27,
  method: 1 << 28,
  nameless: -1 << 29,
};

/** Traps if %ecx compares with `count` as `jump` says. The trap lies after the function's code. */
function check(count, jump, number) {
  const [resume, bad] = [newLabel(), newLabel()];
  return [
    asm`${resume}: ${count ? `cmp $${8 * count},%ecx` : "test %ecx,%ecx"}; ${jump} ${bad}`,
    asm`.subsection 1; .p2align 2; .long ${resume} - 0b; ${bad}: int $${number}; .byte 0; .subsection 0`,
  ];
}

const exactly = (count) => check(count, "jne", 0xc2);
const pushFrame = asm`push %rbp; mov %rsp,%rbp`;
/**
 * Links the two slots that the caller left above the arguments on the stack. CCL sets %rbp with `lea`.
 * The slow `xchg` draws samples to the one place where the frame is linked but not filled in.
 */
const linkFrame = (slot) => asm`mov %rbp,${slot}; lea ${slot},%rax; mov %rax,-8(%rsp)
  xchg %rbp,-8(%rsp); popq 8(%rbp)`;

const eitherFrame = asm`mov %ecx,%eax; sub $24,%rax; jle 1f
  ${linkFrame("8(%rsp,%rax)")} jmp 2f; 1: ${pushFrame} 2:`;

const pushRegisters = asm`test %ecx,%ecx; jz 3f; cmp $16,%ecx; jb 2f; je 1f
  push %r8; 1: push %rdi; 2: push %rsi; 3:`;

// Lambda lists. "9:" is where a function enters when it calls itself.

export function required(count) {
  const frame = count <= 3 ? pushFrame : linkFrame(`${8 * (count - 2)}(%rsp)`);
  const saved = ["%r8", "%rdi", "%rsi"].slice(3 - Math.min(3, count));
  const code = [exactly(count), asm`9:`, frame, saved.map((register) => asm`push ${register}`)];
  return { bits: count << 8, code };
}

export function optional(least, most) {
  const pad = asm`cmp $${8 * most},%ecx; mov %ecx,%eax; jae 2f
    1: add $8,%eax; cmp $${8 * most},%eax; push $${NIL}; jne 1b; 2:`;
  const checks = [check(least, "jb", 0xc0), check(most, "ja", 0xc1)];
  return {
    bits: (least << 8) | ((most - least) << 2),
    code: [checks, eitherFrame, pushRegisters, pad],
  };
}

export const rest = { bits: flags.rest, code: [eitherFrame, visitSubprimitive("heap_rest_arg")] };

export function keys(...names) {
  const code = [eitherFrame, asm`xor %r9d,%r9d`, visitSubprimitive("simple_keywords")];
  return { bits: flags.keys, code, constants: [vector(names)] };
}

/** Pushes the arguments, and then the return addresses that will discard them. */
const spreadLexpr = [
  [edge({ subprimitive: "popj", leaves: true }), edge({ subprimitive: "nvalret", leaves: true })],
  asm`mov (%rsp),%r10; ${eitherFrame} ${pushRegisters} push %rcx; mov %rsp,%rsi
    mov ${globals.ret1valn},%rax; cmp %rax,%r10; je 1f; pushq ${globals.lexpr1v}; jmp 2f
    1: pushq ${globals.lexpr}; push %rax; 2:`,
];

export const lexpr = {
  bits: flags.lexpr,
  code: [edge({ subprimitive: "ret1valn", leaves: true }), spreadLexpr, pushFrame],
};

/** As CCL's own assembly functions: no frame, so the body ends with its own `ret`. */
export const frameless = (count) => ({ bits: count << 8, code: exactly(count) });

/** `trailer` is what follows the constants and the information: the name, if there is one. */
function assembled(spelling, trailer, { bits, code, constants = [] }, body) {
  const parts = [recoverFunction, code, body].flat(Infinity);
  const referenced = parts.map((part) => part.constant).filter(Boolean);
  const edges = parts.map((part) => part.edge).filter(Boolean);
  const all = [...new Set([...constants, ...referenced])];
  return { kind: "function", spelling, trailer, bits, parts, edges, constants: all };
}

/** A compiled function that no symbol holds. Its name may be any object, or undefined. */
export function lambda(name, lambdaList, ...body) {
  const { spelling } = name ?? list(cl("LAMBDA"));
  const made = assembled(spelling, name ? [name] : [], lambdaList, [body, returnOne]);
  made.bits |= name ? 0 : flags.nameless;
  return Object.assign(made, { compiled: true, system: /^(CCL|COMMON-LISP):/.test(spelling) });
}

const define = (global, definition) => {
  return Object.assign(definition, { global: Object.assign(global, { definition }) });
};

/** A global function. A name without a colon is internal to APP. */
export function defun(text, lambdaList, ...body) {
  const name = symbol(text.includes(":") ? text : `APP::${text}`);
  return define(name, lambda(name, lambdaList, body));
}

export function defsetf(name, lambdaList, ...body) {
  const holder = symbol(`#:|(setf ${name.name})|`);
  return define(holder, lambda(list(cl("SETF"), name), lambdaList, body));
}

export function defmethod(name, qualifiers, specializers, ...body) {
  const object = method(name, qualifiers, specializers);
  const made = lambda(object, required(specializers.length), body);
  object.slots[2].slots[3] = made;
  return Object.assign(made, { bits: made.bits | flags.method });
}

/** A closure, which passes `values` to `inner` and is known by its name. */
export function closure(inner, values) {
  const lambdaList = {
    bits: flags.closure | flags.nameless,
    code: [],
    constants: [inner, ...values],
  };
  const body = [edge({ tail: inner }), leaveBySubprimitive("call_closure")];
  const made = assembled(inner.spelling, [], lambdaList, body);
  inner.bits = (inner.bits & ~(63 << 8)) | (values.length << 17);
  return Object.assign(made, { codeWords: 4 });
}

const genericClass = standardClass(cl("STANDARD-GENERIC-FUNCTION"), ["NAME"]);

/** A generic function, which passes its dispatch table and a lexpr to the function `dispatch`. */
export function defgeneric(name, dispatch, ...delay) {
  const slots = slotVector(NIL, [name, ...Array(6).fill(NIL)]);
  const table = vector(Array(8).fill(NIL));
  const constants = [genericClass.wrapper, slots, table, dispatch, 1234];
  const made = assembled(name.spelling, [], { bits: flags.generic, code: [], constants }, [
    [
      delay,
      spreadLexpr,
      edge({ tail: dispatch }),
      edge({ subprimitive: "ret1valn", leaves: true }),
    ],
    asm`mov ${table},%rdi; ${argumentCount(2)} jmp *${dispatch}`,
  ]);
  slots.slots[0] = made;
  return define(name, Object.assign(made, { codeWords: 18 }));
}
