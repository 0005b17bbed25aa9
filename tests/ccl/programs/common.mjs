// What the programs share. A program is a function from its length in seconds to {main, ...}.
import { asm, call, integer, spin, trap, until } from "../code.mjs";
import { defun, frameless, required } from "../functions.mjs";

/** A function of no arguments. */
export const step = (name, ...body) => defun(name, required(0), body);
/** A function that only takes time. */
export const leaf = (name, turns = 20_000) => step(name, spin(turns));

/** APP::MAIN. A turn of its body should take a millisecond or more, beside which the clock is free. */
export function mainLoop(seconds, ...body) {
  return step("MAIN", until("rig_expired", integer(Math.round(seconds * 1e6)), body));
}

/** Calls the first of these functions, each of which calls the next. The last runs `body`. */
export function chain(names, ...body) {
  return names.reduceRight((inner, name) => call(step(name, inner)), body);
}

/** A function that traps to the kernel, to ask for the work that has this number. */
export function collector(name, request) {
  return defun(name, frameless(0), trap, asm`mov $${request},%eax; int $0xc4; ret`);
}
