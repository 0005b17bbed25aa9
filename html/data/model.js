// The profile as the page holds it, and what follows from it without any choice by the reader.
import { groupBy, labelsOf, omittedSets } from "./labels.js";
/** @import { Label } from "./labels.js" */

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
 * @property {Record<"stack" | "thread" | "bucket" | "count" | "weight" | "labels", number[]>} tallies
 * @property {{name: string, thread: number, start: number, duration: number}[]} markers
 * @property {{name: string, count: number, duration: number}[]} marker_sums
 * @property {Spans} [spans]
 *
 * @typedef {object} Digest What the program worked out when it wrote the page: see digest.h.
 * @property {string} verdict
 * @property {number} hottest
 * @property {{text: string, remedy: string, functions: number[]}[]} advice
 * @property {string[]} packages
 * @property {number[]} packageOf
 * @property {number[]} isInternal
 * @property {{key: string, valueOfSet: string[]}[]} keys
 * @property {{addresses: boolean, minPercent: number, minCount: number}} options
 *
 * @typedef {{count: number, weight: number}} Amount
 * @typedef {Saved & Digest & ReturnType<typeof categorize> & Extras} Model
 * @typedef {{total: Amount, labels: Label[], by: string}} Extras
 */

/** A category is an index into this. @type {Kind[]} */
export const KINDS = ["lisp", "foreign", "gc", "kernel", "unknown"];
export const GC = KINDS.indexOf("gc");
const KERNEL = KINDS.indexOf("kernel");
/** How far the timeline goes on after the last sample, at most. */
export const MOST_BUCKETS = 512;

/**
 * The model takes over both arguments. Its last function stands for stacks that have had all
 * their frames merged away.
 * @param {Saved} saved
 * @param {Digest} digest
 * @param {string} by the key of the labels whose frames are to start the stacks, if there is one
 * @returns {Model}
 */
export function createModel(saved, digest, by = "") {
  const grouping = digest.keys.find(({ key }) => key === by);
  if (grouping) groupBy(saved, digest, grouping);
  saved.functions.push({ name: "[merged]", kind: "unknown" });
  digest.packageOf.push(digest.packages.push("[merged]") - 1);
  digest.isInternal.push(0);
  const { tallies } = saved;
  if (!tallies.weight.some(Boolean)) tallies.weight = tallies.count;
  const total = { count: sumOf(tallies.count), weight: sumOf(tallies.weight) };
  const labels = labelsOf(saved, digest);
  return { ...saved, ...digest, total, labels, by: grouping ? by : "", ...categorize(saved) };
}

/** @param {number[] | Float64Array} numbers */
export function sumOf(numbers) {
  let sum = 0;
  for (let i = 0; i < numbers.length; i++) sum += numbers[i];
  return sum;
}

/** For each row of the table, 1 if it is listed. @param {number[]} indexes @param {unknown[]} table */
export function flagsOf(indexes, table) {
  const flags = new Uint8Array(table.length);
  for (const index of indexes) flags[index] = 1;
  return flags;
}

/**
 * A function that runs only under the collector has its category.
 * @param {Saved} saved
 */
function categorize({ stacks, frames, functions }) {
  const kindOf = functions.map(({ kind }) => KINDS.indexOf(kind));
  const categoryOfFunction = new Int8Array(functions.length).fill(-1);
  const categoryOfStack = new Uint8Array(stacks.frame.length);
  const isCollecting = new Uint8Array(stacks.frame.length);
  for (let stack = 0; stack < categoryOfStack.length; stack++) {
    const func = frames.function[stacks.frame[stack]];
    const kind = kindOf[func];
    const parent = stacks.parent[stack];
    if (kind === GC || (parent >= 0 && isCollecting[parent])) isCollecting[stack] = 1;
    categoryOfStack[stack] = isCollecting[stack] && kind !== KERNEL ? GC : kind;
    if (categoryOfFunction[func] !== kind) categoryOfFunction[func] = categoryOfStack[stack];
  }
  return { categoryOfStack, categoryOfFunction };
}

/**
 * The weight of each category in each bucket of the timeline.
 * @param {Model} model
 * @param {number[]} omittedThreads
 * @param {number[]} omittedLabels
 */
export function timelineOf(model, omittedThreads, omittedLabels = []) {
  const { tallies, categoryOfStack, duration, bucket_width } = model;
  const isOmitted = flagsOf(omittedThreads, model.threads);
  const isSetOmitted = omittedSets(model, omittedLabels);
  const length = bucket_width && Math.min(Math.round(duration / bucket_width), MOST_BUCKETS);
  const buckets = Array.from({ length }, () => new Float64Array(KINDS.length));
  for (let i = 0; i < tallies.stack.length; i++) {
    while (buckets.length <= tallies.bucket[i]) buckets.push(new Float64Array(KINDS.length));
    if (isOmitted[tallies.thread[i]] || isSetOmitted[tallies.labels[i]]) continue;
    buckets[tallies.bucket[i]][categoryOfStack[tallies.stack[i]]] += tallies.weight[i];
  }
  return buckets;
}

/**
 * The name of the colour that a function has where its time is of this category.
 * @param {Model} model @param {number} func
 */
export function hueOf(model, func, category = model.categoryOfFunction[func]) {
  const { kind } = model.functions[func];
  const hue = category === GC && kind !== "unknown" ? "gc" : kind;
  return hue === "lisp" && model.isInternal[func] ? "internal" : hue;
}
