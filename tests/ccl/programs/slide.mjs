// Functions that the collector slides twenty times a second.
//
// Each round copies the functions of two chains, with decoys that never run, and makes the copies
// their definitions. They run where they were made, and again once a collection has slid them.
// All are of one size and their order turns, so an address soon belongs to another function: a name
// from the wrong moment is a decoy's, or makes a stack that is neither chain.
import * as code from "../code.mjs";
import { asm, call, integer, load, repeat, spin, until, valueOf } from "../code.mjs";
import { defun, required } from "../functions.mjs";
import { NIL, cons, symbol } from "../objects.mjs";
import { collector, mainLoop, step } from "./common.mjs";
import { inThreads } from "./process.mjs";

const HALF_ROUND = 25_000; // microseconds

/** Copies the function in %rsi to a new object, a word at a time. */
const copyFunction = () => {
  return defun("CCL::%COPY-FUNCTION", required(1), [
    asm`mov -15(%rsi),%rax; mov %rax,%rdx; shr $8,%rdx; or $1,%rdx; lea -5(,%rdx,8),%rdx`,
    code.allocate,
    asm`mov -8(%rbp),%rdi; shr $8,%rax; xor %edx,%edx
      1: mov -7(%rdi,%rdx,8),%rcx; mov %rcx,-5(%rsi,%rdx,8); inc %edx; cmp %eax,%edx; jb 1b
      add $2,%rsi`,
  ]);
};

/** A chain of three functions, outermost first, of which the last ends with `bottom`. */
function linked(prefix, ...bottom) {
  const link = (n, body) =>
    Object.assign(step(`${prefix}-${n}`, spin(50_000), body), { codeWords: 24 });
  const last = link(3, bottom.length ? bottom : load(symbol(":END"), "%rsi"));
  const middle = link(2, call(last));
  return [link(1, call(middle)), middle, last];
}

/** Redefines the functions in a ring of symbols, starting one further on each time. */
function redefine(functions) {
  const ring = functions.map(({ global }) => cons(global, NIL));
  ring.forEach((cell, i) => (cell.slots[0] = ring[(i + 1) % ring.length]));
  const next = symbol("APP::*NEXT*", { value: ring[0] });
  const advance = [
    valueOf(next, "%rsi"),
    asm`mov -3(%rsi),%rsi`,
    load(next, "%r8"),
    code.storeInSymbol(1),
  ];
  const current = asm`${valueOf(next, "%r8")} mov 5(%r8),%r8`;
  const copy = [current, asm`mov 10(%r8),%rsi`, code.argumentCount(1), code.invoke(copyFunction())];
  return step(
    "REDEFINES",
    repeat(ring.length, copy, current, code.storeInSymbol(2), advance),
    advance,
  );
}

/** `others` are further chains that move. */
function sliding(seconds, collect, others = []) {
  const [left, right] = [linked("LEFT"), linked("RIGHT")];
  const chains = [left, linked("DECOY"), right, ...others];
  const all = left.flatMap((_, level) => chains.map((chain) => chain[level]));
  const work = step(
    "WORKS",
    until("rig_tick", integer(HALF_ROUND), repeat(5, call(left[0]), call(right[0]))),
  );
  return { main: mainLoop(seconds, call(redefine(all)), call(work), call(collect), call(work)) };
}

export const slide = (seconds) => sliding(seconds, collector("CCL:GC", 0));

/** CCL's kernel moves the copies to the read-only area. The stand-in only collects. */
export const slidePurifying = (seconds) => sliding(seconds, collector("CCL::PURIFY", 1));

/**
 * For CCL's kernel only. The collector stops one more thread in Lisp, and moves the callers of
 * another, whose C keeps their old address in %r13 through several collections.
 */
export function slideThreads(seconds) {
  const [stopped, away] = [
    linked("STOPPED"),
    linked("AWAY", code.callC(["rig_left"], integer(2e8))),
  ];
  return {
    ...sliding(seconds, collector("CCL:GC", 0), [stopped, away]),
    ...inThreads({ stopped: call(stopped[0]), away: call(away[0]) }),
    isInterrupted: true,
  };
}

/** The same in a heap of some size, with 20,000 more decoys and 8 MB of conses among them. */
export function slideCrowded(seconds) {
  const crowd = symbol("APP::*CROWD*", { value: NIL });
  const decoy = step("DECOY-IN-CROWD");
  const add = [
    [
      call(copyFunction(), decoy),
      asm`mov %rsi,%rdi`,
      valueOf(crowd, "%rsi"),
      repeat(25, code.consOnto),
    ],
    [load(crowd, "%r8"), code.storeInSymbol(1)],
  ];
  return { ...slide(seconds), before: call(step("FILLS", repeat(20_000, add))) };
}

/** Here allocation brings on the collections, and a vector that outlives each fills the generations. */
export function slideEphemeral(seconds) {
  const keep = [load(symbol("APP::*KEPT*", { value: NIL }), "%r8"), code.storeInSymbol(1)];
  const fill = [code.allocateOctets(1 << 19), keep, repeat(3, code.allocateOctets(1 << 19))];
  return sliding(seconds, step("ALLOCATES", fill));
}
