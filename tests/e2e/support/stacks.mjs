// Reading folded stacks, and comparing them with what a workload measured of itself.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { fixture, program, succeed } from "./lisp-perf.mjs";

/** The period that the sampler really has at a rate, in nanoseconds. */
export const periodAt = (rate = 999) => Math.floor(1_016_180_340 / rate);

/** Returns [{frames, count}], with frames from the root. */
export function parseFolded(text) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const space = line.lastIndexOf(" ");
      return { frames: line.slice(0, space).split(";"), count: Number(line.slice(space + 1)) };
    });
}

/** The samples in stacks whose frames satisfy `wanted`. */
export function count(stacks, wanted = () => true) {
  return stacks.reduce((sum, stack) => sum + (wanted(stack.frames) ? stack.count : 0), 0);
}

export const total = (stacks, name) => count(stacks, (frames) => frames.includes(name));
export const self = (stacks, name) => count(stacks, (frames) => frames.at(-1) === name);
/** The percentage of samples in stacks whose frames satisfy `wanted`. */
export const percent = (stacks, wanted) => (100 * count(stacks, wanted)) / count(stacks);

/** The percentage of the samples in `inner`, at least `fewest`, that are below `outer`. */
export function shareUnder(stacks, inner, outer, fewest = 20) {
  assert.ok(total(stacks, inner) >= fewest, `${total(stacks, inner)} samples of ${inner}`);
  const both = count(stacks, (frames) => frames.includes(inner) && frames.includes(outer));
  return (100 * both) / total(stacks, inner);
}

/** Maps each name in the lines "TRUTH NAME SECONDS" to its seconds. */
export function parseTruth(text) {
  return new Map([...text.matchAll(/^TRUTH (.+) ([\d.]+)$/gm)].map((m) => [m[1], Number(m[2])]));
}

/** The command line with which an SBCL loads a file that clocks waits of a millisecond or less. */
export const withFineClock = (lisp, user, file) => [
  ...[lisp.command, "--noinform", "--no-sysinit", "--no-userinit", "--non-interactive"],
  ...["--load", user.readable(fixture("waits/fine-clock.lisp")), "--load", file],
];

/** For each clocked name, the points by which its share among them differs from the truth. */
export function shareErrors(stacks, truth) {
  const seconds = [...truth.values()].reduce((a, b) => a + b, 0);
  const samples = [...truth.keys()].reduce((sum, name) => sum + total(stacks, name), 0);
  const error = (name) => 100 * Math.abs(total(stacks, name) / samples - truth.get(name) / seconds);
  return new Map([...truth.keys()].map((name) => [name, error(name)]));
}

export function assertShares(stacks, truth, points) {
  assert.ok(truth.size > 0, "the workload printed no TRUTH");
  for (const [name, error] of shareErrors(stacks, truth)) {
    assert.ok(error <= points, `${name} is off by ${error.toFixed(1)} points`);
  }
}

/** Profiles a command line that must succeed. Adds `stacks`, `truth` and `saved` to the result. */
export function profile(command, flags = [], { profiler = [program], ...options } = {}) {
  const outputs = ["-o", "p.folded", "-o", "p.json"];
  const result = succeed([...profiler, "run", ...flags, ...outputs, "--", ...command], options);
  return {
    ...result,
    stacks: parseFolded(fs.readFileSync(path.join(result.cwd, "p.folded"), "utf8")),
    truth: parseTruth(result.stdout),
    saved: path.join(result.cwd, "p.json"),
  };
}
