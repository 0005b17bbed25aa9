// The profile as the page holds it, and what follows from it without any choice by the reader.

/**
 * @typedef {"lisp" | "foreign" | "gc" | "kernel" | "unknown"} Kind
 * @typedef {{name: string, kind: Kind, module?: string, file?: string, line?: number}} Func
 * @typedef {{name: string, unit: string, samples: number, lost: number}} ProfileEvent
 * @typedef {Record<"thread" | "function" | "depth" | "start" | "end", number[]>} Spans
 *
 * @typedef {object} Saved The fields of docs/saved-profiles.md that the viewer reads.
 * @property {ProfileEvent[]} events
 * @property {number} event
 * @property {"samples" | "calls"} counts
 * @property {string} command
 * @property {string} implementation
 * @property {number} duration
 * @property {number} system_time
 * @property {number} frequency
 * @property {number} bucket_width
 * @property {string[]} notes
 * @property {{pid: number, tid: number, name: string}[]} threads
 * @property {Func[]} functions
 * @property {{function: number[], offset: number[], line: number[], address: string[]}} frames
 * @property {{parent: number[], frame: number[]}} stacks
 * @property {Record<"stack" | "thread" | "bucket" | "count" | "weight", number[]>} tallies
 * @property {Spans} [spans]
 *
 * @typedef {object} Digest What the program worked out when it wrote the page: see digest.h.
 * @property {string} verdict
 * @property {number} hottest
 * @property {{text: string, function: number}[]} advice
 * @property {string[]} packages
 * @property {number[]} packageOf
 * @property {number[]} isInternal
 * @property {{addresses: boolean, minPercent: number, minCount: number}} options
 *
 * @typedef {{count: number, weight: number}} Amount
 * @typedef {Saved & Digest & {categoryOfStack: Uint8Array, total: Amount}} Model
 */

/** A category is an index into this. @type {Kind[]} */
export const KINDS = ["lisp", "foreign", "gc", "kernel", "unknown"];
export const GC = KINDS.indexOf("gc");

/**
 * The model takes over both arguments. Its last function stands for stacks that have had all
 * their frames merged away.
 * @param {Saved} saved
 * @param {Digest} digest
 * @returns {Model}
 */
export function createModel(saved, digest) {
  saved.functions.push({ name: "[merged]", kind: "unknown" });
  digest.packageOf.push(digest.packages.push("[merged]") - 1);
  digest.isInternal.push(0);
  const { tallies } = saved;
  if (!tallies.weight.some(Boolean)) tallies.weight = tallies.count;
  const total = { count: sumOf(tallies.count), weight: sumOf(tallies.weight) };
  return { ...saved, ...digest, total, categoryOfStack: categorize(saved) };
}

/** @param {number[] | Float64Array} numbers */
export function sumOf(numbers) {
  let sum = 0;
  for (let i = 0; i < numbers.length; i++) sum += numbers[i];
  return sum;
}

/** @param {Saved} saved */
function categorize({ stacks, frames, functions }) {
  const kernel = KINDS.indexOf("kernel");
  const kindOf = functions.map(({ kind }) => KINDS.indexOf(kind));
  const categories = new Uint8Array(stacks.frame.length);
  const isCollecting = new Uint8Array(categories.length);
  for (let stack = 0; stack < categories.length; stack++) {
    const kind = kindOf[frames.function[stacks.frame[stack]]];
    const parent = stacks.parent[stack];
    if (kind === GC || (parent >= 0 && isCollecting[parent])) isCollecting[stack] = 1;
    categories[stack] = isCollecting[stack] && kind !== kernel ? GC : kind;
  }
  return categories;
}

/**
 * The weight of each category in each bucket of the timeline.
 * @param {Model} model
 * @param {number[]} omittedThreads
 */
export function timelineOf({ tallies, categoryOfStack }, omittedThreads) {
  const omitted = new Set(omittedThreads);
  /** @type {Float64Array[]} */
  const buckets = [];
  for (let i = 0; i < tallies.stack.length; i++) {
    while (buckets.length <= tallies.bucket[i]) buckets.push(new Float64Array(KINDS.length));
    if (omitted.size && omitted.has(tallies.thread[i])) continue;
    buckets[tallies.bucket[i]][categoryOfStack[tallies.stack[i]]] += tallies.weight[i];
  }
  return buckets;
}

/**
 * The name of the colour that a function has where its time is of this category.
 * @param {Model} model
 * @param {number} func
 * @param {Kind} kind
 */
export function hueOf(model, func, kind = model.functions[func].kind) {
  return kind === "lisp" && model.isInternal[func] ? "internal" : kind;
}
