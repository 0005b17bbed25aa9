// Machine code in the sequences that CCL's compiler emits for x86-64, as text for GNU as.
//
// Code is a nested array. A string is assembly, {constant} is the operand that refers to one of the
// function's constants, and {edge} notes what can be found above the function on a stack:
//   {call: F}, {tail: F}   a Lisp function
//   {subprimitive: NAME}   with `leaves` if it takes the function's frame down
//   {foreign: [NAME...]}   C functions, outermost first; an empty list is a trap
//
// Registers: %r8, %rdi and %rsi are the last three arguments, %ecx is 8 times their number, %r13 is
// the running function, %rbx names the callee, and %r10 can hold a return address.
import { NIL, symbol } from "./objects.mjs";

/** Text with code, numbers and Lisp objects in it. An object becomes a reference to a constant. */
export function asm(texts, ...values) {
  const piece = (value) => (value.kind ? { constant: value } : value);
  return [...texts.flatMap((text, i) => (i ? [piece(values[i - 1]), text] : [text])), "\n"];
}

let labels = 0;
export const newLabel = () => `.L${labels++}`;

export const globals = { imports: 0x12fe0, ret1valn: 0x12fb8, lexpr: 0x12f10, lexpr1v: 0x12f08 };
export const tcr = { self: 24, foreignSp: 80, valueStack: 96, next: 216, base: 224, activate: 240 };

/** Each subprimitive's place in the table at 0x15000, then the others that it goes on to. */
const subprimitives = {
  mkcatch1v: [3],
  nthrowvalues: [7, "unbind_to"],
  nthrow1value: [8, "unbind_to"],
  bind: [9],
  nvalret: [25],
  heap_rest_arg: [32],
  simple_keywords: [35, "keyword_bind"],
  ffcall: [38],
  call_closure: [45],
  spreadargz: [47],
  tcallsymgen: [51],
  gvset: [68],
  builtin_plus: [99],
  builtin_length: [110],
  builtin_memq: [113],
  unbind_interrupt_level: [145],
  unbind: [146],
  nmkunwind: [153, "bind_interrupt_level", "bind_interrupt_level_0"],
};

export const edge = (fields) => ({ edge: fields });
export const trap = edge({ foreign: [] });
const entryOf = (name) => 0x15000 + 8 * subprimitives[name][0];
const enters = (name, leaves) => {
  return [name, ...subprimitives[name].slice(1)].map((n) => edge({ subprimitive: n, leaves }));
};

// In all code, "0:" is the function's entry point.
export const recoverFunction = asm`lea 0b(%rip),%r13`;

/** Pads, so that the address after an instruction of `size` bytes is tagged as a return address. */
const aligned = (size, instruction) => [asm`.nops (0b - . + 5 - ${size}) & 7`, instruction];

/** A place that is returned to, but follows no call. */
const returnPoint = (label) => [asm`.p2align 3; .long ${label} - 0b; ${label}:`, recoverFunction];
const addressOf = (label, register) => asm`{disp32} lea ${label} - 0b(%r13),${register}`;

export function load(value, register) {
  if (value.kind) return asm`mov ${value},${register}`;
  return asm`mov $${typeof value === "number" ? 8 * value : value},${register}`;
}

export const push = (value) => [load(value, "%rsi"), asm`push %rsi`];
export const argumentCount = (n) => (n ? asm`mov $${8 * n},%ecx` : asm`xor %ecx,%ecx`);

function pass(values, reserve = true) {
  const stacked = values.slice(0, -3);
  const registers = ["%r8", "%rdi", "%rsi"].slice(-Math.min(3, values.length));
  return [
    stacked.length > 0 && reserve ? asm`push $0x52; push $0x52` : [],
    stacked.map(push),
    values.slice(-3).map((value, i) => load(value, registers[i])),
    argumentCount(values.length),
  ];
}

export function callSubprimitive(name) {
  return [enters(name), aligned(7, asm`call *${entryOf(name)}`), recoverFunction];
}

/** For a subprimitive that leaves words on the stack, and so takes its return address in %r10. */
export function visitSubprimitive(name) {
  const back = newLabel();
  const jump = aligned(7, asm`jmp *${entryOf(name)}`);
  return [enters(name), addressOf(back, "%r10"), jump, asm`${back}:`, recoverFunction];
}

export const leaveBySubprimitive = (name) => [enters(name, true), asm`jmp *${entryOf(name)}`];

export const popFrame = asm`mov %rbp,%rsp; pop %rbp`;
export const returnOne = [popFrame, asm`ret`];
export const returnPushed = leaveBySubprimitive("nvalret");
export const returnValues = (...values) => [
  values.map(push),
  argumentCount(values.length),
  returnPushed,
];

/** Calls with the arguments as they stand: through the symbol, if the function has one. */
export function invoke(callee) {
  const transfer = callee.global ? aligned(3, asm`call *10(%rbx)`) : aligned(2, asm`call *%rbx`);
  return [edge({ call: callee }), load(callee.global ?? callee, "%rbx"), transfer, recoverFunction];
}

export const call = (callee, ...values) => [pass(values), invoke(callee)];

/** Calls this function again, past its check of the arguments, while %rsi counts down to 0. */
export function recurse(atBottom) {
  const [bottom, done] = [newLabel(), newLabel()];
  return [
    edge({ recursion: true }),
    asm`sub $8,%rsi; js ${bottom}`,
    [aligned(5, asm`call 9b`), recoverFunction, asm`jmp ${done}`],
    asm`${bottom}: ${atBottom} ${done}:`,
  ];
}

/** Calls for all the values, and leaves them on the stack with their count in %ecx. */
export function callForValues(callee, ...values) {
  const back = newLabel();
  return [
    [edge({ call: callee }), edge({ subprimitive: "ret1valn" })],
    [addressOf(back, "%rbx"), asm`push %rbx`, pass(values), load(callee.global, "%rbx")],
    [asm`pushq ${globals.ret1valn}`, aligned(3, asm`jmp *10(%rbx)`), returnPoint(back)],
  ];
}

/** As `funcall` does it: %r13 is the callee before the jump. The function has no arguments. */
export function funcallForValues(callee) {
  const back = newLabel();
  return [
    [edge({ call: callee }), edge({ subprimitive: "ret1valn" })],
    [addressOf(back, "%rbx"), asm`push %rbx`, argumentCount(0), load(callee, "%rbx")],
    asm`mov %ebx,%eax; and $15,%eax; cmp $14,%eax; cmovg %rbx,%r13`,
    [asm`pushq ${globals.ret1valn}; jmp *%r13`, returnPoint(back)],
  ];
}

export const dropValues = asm`add %rcx,%rsp`;

export function tailCall(callee, ...values) {
  const start = [edge({ tail: callee }), pass(values, false), load(callee.global, "%rbx")];
  if (values.length <= 3) return [start, popFrame, asm`jmp *10(%rbx)`];
  if (values.length > 4) return [start, leaveBySubprimitive("tcallsymgen")];
  const slide = asm`mov (%rsp),%r10; mov %r10,-8(%rbp); lea -8(%rbp),%rsp`;
  return [start, slide, asm`push 8(%rbp); mov (%rbp),%rbp; jmp *10(%rbx)`];
}

export function tailCallLocal(callee) {
  const jump = asm`mov %r13,%r9; mov %rbx,%r13; jmp *%r13`;
  return [edge({ tail: callee }), argumentCount(0), load(callee, "%rbx"), popFrame, jump];
}

export function apply(callee, items) {
  return [load(items, "%rsi"), argumentCount(0), visitSubprimitive("spreadargz"), invoke(callee)];
}

/** Takes about one cycle for each turn. */
export const spin = (turns) => asm`mov $${turns},%eax; 7: sub $1,%eax; jne 7b`;

export function repeat(times, ...body) {
  const again = newLabel();
  return asm`push $${8 * times}; ${again}: ${body} subq $8,(%rsp); jg ${again}; add $8,%rsp`;
}

/** Binds `variable` to the value in %rsi, for the rest of the function or until `unbind`. */
export const bind = (variable) => [load(variable, "%rdi"), visitSubprimitive("bind")];
export const unbind = callSubprimitive("unbind");

function leaveCatch(subprimitive, exit) {
  const jump = asm`jmp *${entryOf(subprimitive)}`;
  return [asm`mov $8,%eax`, addressOf(exit, "%r10"), enters(subprimitive), jump, returnPoint(exit)];
}

export function catching(tag, ...body) {
  const exit = newLabel();
  const enter = [load(tag, "%rsi"), addressOf(exit, "%r9"), callSubprimitive("mkcatch1v")];
  return [enter, body, leaveCatch("nthrow1value", exit)];
}

/** `leave` is nthrow1value, or nthrowvalues for a body that leaves values on the stack. */
export function unwindProtect(leave, body, cleanup) {
  const [bodyLabel, cleanupLabel] = [newLabel(), newLabel()];
  return [
    [addressOf(bodyLabel, "%r10"), addressOf(cleanupLabel, "%r9")],
    [enters("nmkunwind"), asm`jmp *${entryOf("nmkunwind")}`],
    [returnPoint(cleanupLabel), cleanup, asm`ret`],
    [returnPoint(bodyLabel), body, leaveCatch(leave, newLabel())],
    callSubprimitive("unbind_interrupt_level"),
  ];
}

/** Takes `size` bytes, less the tag, from the thread's segment. The pointer is left in %rbx. */
const claim = (size) => [
  trap,
  asm`subq ${size},%gs:${tcr.next}; mov %gs:${tcr.next},%rbx; cmp %gs:${tcr.base},%rbx`,
  asm`.byte 0x77, 2; int $0xc5`,
];
const untagSegment = asm`andb $0xf0,%gs:${tcr.next}`;

/** Conses %rdi onto %rsi. */
export const consOnto = [
  claim("$13"),
  untagSegment,
  asm`mov %rdi,5(%rbx); mov %rsi,-3(%rbx); mov %rbx,%rsi`,
];

/** Allocates into %rsi an object whose header is in %rax, and whose size less 13 is in %rdx. */
export const allocate = [claim("%rdx"), asm`mov %rax,-13(%rbx)`, untagSegment, asm`mov %rbx,%rsi`];

export function allocateOctets(size) {
  return [asm`mov $${(size - 8) * 256 + 0xe7},%rax; mov $${size - 13},%edx`, allocate];
}

/** Stores %rsi in cell `index` of the symbol in %r8, past the write barrier. */
export const storeInSymbol = (index) => [
  asm`sub $1,%r8`,
  load(index, "%rdi"),
  callSubprimitive("gvset"),
];

/** Calls the C function whose address `entry` puts in %rsi. Each operand is code that sets %rax. */
export function callAddress(entry, operands, chain = []) {
  const sp = `%gs:${tcr.foreignSp}`;
  return [
    asm`mov ${sp},%rdx; subq $64,${sp}; mov ${sp},%rax; mov %rdx,(%rax); mov %rbp,8(%rax)`,
    operands.map((operand, i) => asm`${operand} mov ${sp},%r10; mov %rax,${16 + 8 * i}(%r10)`),
    [entry, asm`xor %eax,%eax`, edge({ foreign: chain }), callSubprimitive("ffcall")],
  ];
}

/** The variable that holds the address of a C function, once the image has started. */
export const entryPoint = (name) => symbol(`CCL::|${name}|`, { value: NIL, entryPoint: name });
export const valueOf = (variable, register) =>
  asm`mov ${variable},${register}; mov 2(${register}),${register}`;

export const integer = (value) => asm`mov $${value},%rax`;
export const dataOf = (vector) => asm`mov ${vector},%rsi; lea -5(%rsi),%rax`;

/** Calls the first C function of `chain`, which calls the next, and so on. */
export function callC(chain, ...operands) {
  return callAddress(valueOf(entryPoint(chain[0]), "%rsi"), operands, chain);
}

/** Runs the body again and again, until the C function `test` returns something other than 0. */
export function until(test, operand, ...body) {
  const again = newLabel();
  return asm`${again}: ${body} ${callC([test], operand)} test %eax,%eax; je ${again}`;
}
