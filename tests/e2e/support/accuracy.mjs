// How right a profile of each shared workload is, in percent. Tests and benchmarks both ask.
import { count, percent } from "./stacks.mjs";

const isClocked = (truth) => (frames) => frames.some((name) => truth.has(name));
const share = (part, whole) => (100 * part) / whole;

/** The share of samples with an unknown frame anywhere in their stack. */
export const unknownShare = (stacks) => percent(stacks, (frames) => frames.includes("[unknown]"));

/**
 * Of the stacks with a function of `chain`, those that hold exactly a prefix of it from its first
 * function on. Frames for which `isIgnored` holds are left out first.
 */
export function prefixShare(stacks, chain, isIgnored = () => false) {
  const inChain = (frames) => frames.some((name) => chain.includes(name));
  const isPrefix = (frames) => {
    const below = frames.slice(frames.indexOf(chain[0])).filter((name) => !isIgnored(name));
    return frames.includes(chain[0]) && below.every((name, depth) => name === chain[depth]);
  };
  return share(count(stacks, isPrefix), count(stacks, inChain));
}

/**
 * The samples under the clocked functions, among those and all whose root is missing. It needs no
 * clock, which on a busy virtual machine runs on while the samples do not.
 */
export function rootedShare(stacks, truth) {
  const clocked = count(stacks, isClocked(truth));
  const cut = ["[truncated]", "[unknown]", "[lost]"];
  const lost = count(stacks, (frames) => cut.includes(frames[0]) && !isClocked(truth)(frames));
  return share(clocked, clocked + lost);
}
