// Profiles made from a seed, for tests and benchmarks that need a certain shape or size.
import { scratchFile } from "./lisp-perf.mjs";

/** Returns a function that gives whole numbers below its argument. */
export function seededRandom(seed) {
  return (limit) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * limit);
  };
}

/** The weight of a sample, unless it has its own. */
export const PERIOD = 1_001_001;

/** Adds a row to a table of columns, and returns its index. */
function append(table, row) {
  let length;
  for (const column in row) length = table[column].push(row[column]);
  return length - 1;
}

/** Returns a function that calls `add` only for a key that is new. */
function interning(add) {
  const known = new Map();
  return (key, ...rest) => known.get(key) ?? known.set(key, add(key, ...rest)).get(key);
}

/**
 * Writes a saved profile, and returns its path. Each of `samples` has `frames` from the root (a
 * name, or a function's fields with `offset`, `address` and `frameLine`), `count`, and perhaps `thread`, `bucket`
 * and `weight`. `fields` replace the profile's own.
 */
export function savedProfile(samples, fields = {}) {
  const functions = [];
  const frames = { function: [], offset: [], address: [], line: [] };
  const stacks = { parent: [], frame: [] };
  const tallies = { stack: [], thread: [], bucket: [], count: [], weight: [] };
  const frameOf = interning((frame) => {
    const {
      offset = 0,
      address = "",
      frameLine: line = 0,
      ...func
    } = typeof frame === "string" ? { name: frame } : frame;
    return append(frames, { function: functions.push(func) - 1, offset, address, line });
  });
  const stackOf = interning((_, row) => append(stacks, row));
  const below = (parent, frame) => stackOf(`${parent} ${frame}`, { parent, frame });
  let total = 0;
  for (const { frames: path, count, thread = 0, bucket = 0, weight = count * PERIOD } of samples) {
    append(tallies, {
      stack: path.map((frame) => frameOf(frame)).reduce(below, -1),
      thread,
      bucket,
      count,
      weight,
    });
    total += count;
  }
  const profile = {
    format: "lisp-perf",
    version: 1,
    command: 'sbcl --eval "(< 1 2)" & \\',
    events: [{ name: "cpu-clock", unit: "nanoseconds", samples: total }],
    frequency: 999,
    bucket_width: 1e9,
    threads: ["main", 'w<"1'].map((name, i) => ({ pid: 7, tid: 7 + i, name })),
    ...{ functions, frames, stacks, tallies },
  };
  return scratchFile("profile.json", JSON.stringify({ ...profile, ...fields }));
}

/**
 * `count` distinct stacks of the frames that `frameAfter(stack)` gives. Each stack branches off an
 * earlier one, so that they share their outer frames as a program's do.
 */
function branchingStacks(count, random, frameAfter) {
  const stacks = [["APP::MAIN"]];
  const seen = new Set(["APP::MAIN"]);
  while (stacks.length < count) {
    const earlier = stacks[random(stacks.length)];
    const frames = earlier.slice(0, Math.max(1, earlier.length - random(3)));
    for (let more = 1 + random(5); more; more--) frames.push(frameAfter(frames));
    if (seen.size < seen.add(frames.join(";")).size) stacks.push(frames);
  }
  return stacks;
}

/** Folded text with `count` distinct stacks over 5,000 functions. */
export function manyStacks(count) {
  const random = seededRandom(1);
  const nameOf = (func) => `PACKAGE-${func % 40}::FUNCTION-${func}`;
  const stacks = branchingStacks(count, random, () => nameOf(random(5000)));
  return stacks.map((frames) => `${frames.join(";")} ${1 + random(9)}\n`).join("");
}

/**
 * Writes a saved profile of `count` distinct stacks with all that a server's would have: a few very
 * common functions, recursion, Lisp's internals, foreign code, offsets, lines, 200 threads and a timeline.
 */
export function serverProfile(count) {
  const random = seededRandom(2);
  const frameOf = interning((key) => {
    const [func, site] = key.split("+").map(Number);
    const offset = 16 * (site + 1);
    if (func % 10 === 9) {
      const address = (0x7f000000 + 256 * func + offset).toString(16);
      return { name: `function_${func}`, kind: "foreign", module: "libc.so.6", offset, address };
    }
    const home = func % 4 === 3 ? "SB-IMPL" : `PACKAGE-${func % 40}`;
    return {
      name: `${home}::FUNCTION-${func}`,
      file: "app.lisp",
      line: func + 1,
      offset,
      frameLine: func + 1 + site,
    };
  });
  const stacks = branchingStacks(count, random, (stack) =>
    stack.length > 3 && random(5) === 0
      ? stack.at(-1 - random(3))
      : `${Math.floor(10_000 ** (random(1e6) / 1e6)) - 1}+${random(4)}`,
  );
  const threads = Array.from({ length: 200 }, (_, i) => ({ tid: i + 1, name: `worker ${i}` }));
  const samples = stacks.flatMap(([main, ...keys]) => {
    const frames = [main, ...keys.map((key) => frameOf(key))];
    const sample = () => ({
      frames,
      count: 1 + random(9),
      thread: random(200),
      bucket: random(128),
    });
    return Array.from({ length: 1 + random(3) }, sample);
  });
  return savedProfile(samples, { threads, duration: 128e9 });
}
