// Profiles made from a seed, for tests and benchmarks that need a certain shape or size.
import { scratchFile } from "./lisp-perf.mjs";

/** Returns a function that gives whole numbers below its argument. */
export function seededRandom(seed) {
  return (limit) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * limit);
  };
}

/**
 * Writes a saved profile, and returns its path. Each of `samples` has `frames` from the root (a
 * function's fields, with `offset` and `address`), `count`, and perhaps `thread`, `bucket` and
 * `weight`. `fields` replace the profile's own.
 */
export function savedProfile(samples, fields = {}) {
  const functions = [];
  const frames = { function: [], offset: [], address: [] };
  const stacks = { parent: [], frame: [] };
  const tallies = { stack: [], thread: [], bucket: [], count: [], weight: [] };
  for (const { frames: path, count, thread = 0, bucket = 0, weight = count * 1e6 } of samples) {
    path.forEach(({ offset = 0, address = "", ...func }, depth) => {
      frames.function.push(functions.push(func) - 1);
      frames.offset.push(offset);
      frames.address.push(address);
      stacks.parent.push(depth ? stacks.frame.length - 1 : -1);
      stacks.frame.push(frames.function.length - 1);
    });
    const tally = { stack: stacks.frame.length - 1, thread, bucket, count, weight };
    for (const column of Object.keys(tallies)) tallies[column].push(tally[column]);
  }
  const events = [{ name: "cpu-clock", unit: "nanoseconds" }];
  const profile = { format: "lisp-perf", version: 1, events, functions, frames, stacks, tallies };
  return scratchFile("made.json", JSON.stringify({ ...profile, ...fields }));
}

/**
 * Folded text with `count` distinct stacks over 5,000 functions. Each stack branches off an
 * earlier one, so that they share their outer frames as a program's do.
 */
export function manyStacks(count) {
  const random = seededRandom(1);
  const stacks = [["APP::MAIN"]];
  const lines = new Set(["APP::MAIN"]);
  while (stacks.length < count) {
    const earlier = stacks[random(stacks.length)];
    const frames = earlier.slice(0, Math.max(1, earlier.length - random(3)));
    for (let more = 1 + random(5); more; more--) {
      const func = random(5000);
      frames.push(`PACKAGE-${func % 40}::FUNCTION-${func}`);
    }
    if (lines.size < lines.add(frames.join(";")).size) stacks.push(frames);
  }
  return [...lines].map((line) => `${line} ${1 + random(9)}\n`).join("");
}
