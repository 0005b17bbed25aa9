// The profile as the page holds it, and what follows from it without any choice by the reader.
import { addIdleLabel, labelsOf, MOST_BUCKETS } from "./labels.js";
/** @import { Choice, Label } from "./labels.js" */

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
 * @property {Record<"function" | "code" | "offset" | "line" | "inlined", number[]> & {address: string[]}} frames
 * @property {{function: number}[]} code
 * @property {{parent: number[], frame: number[]}} stacks
 * @property {Record<"stack" | "thread" | "bucket" | "count" | "weight" | "labels", number[]>} tallies
 * @property {{name: string, thread: number, start: number, duration: number,
 *   generation?: number, survived?: number}[]} markers
 * @property {{name: string, count: number, duration: number}[]} marker_sums
 * @property {Spans} [spans]
 *
 * @typedef {object} Digest What the program worked out when it wrote the page: see digest.h.
 * @property {string} noun
 * @property {string[]} names
 * @property {string[]} fronts
 * @property {string[]} packages
 * @property {number[]} packageOf
 * @property {number[]} ownerOf
 * @property {string} folding
 * @property {{key: string, valueOfSet: string[]}[]} keys
 * @property {string[]} waitAnswer
 * @property {string[]} waitDetails
 * @property {string[]} spanTable
 * @property {string} idleOfTally
 * @property {string[]} texts
 * @property {Record<"name" | "owner" | "isUnknown" | "isBuild" | "reach", number[]>} units
 * @property {Record<ChargeColumn, number[]>} charges
 * @property {number[]} chargeOfTally
 * @property {{cost: string, remedy: string, minPercent: number, blamesNobody?: boolean}[]} rules
 * @property {Record<Limit, number>} limits
 * @property {Comparison} [comparison]
 * @property {{addresses: boolean, minPercent: number, minCount: number, internals: string}} options
 *
 * @typedef {"unit" | "function" | "line" | "place" | "method" | "call" | "library" | "rule" |
 *   "culprit" | "culpritFunction" | "culpritLine"} ChargeColumn
 * @typedef {"ownPercent" | "buildFactor" | "adviceSamples" | "culpritPercent" |
 *   "solePercent" | "mostAdvice" | "standardErrors"} Limit
 * @typedef {{unit: number, functions: number[], word: string, grew: boolean}} Flag
 * @typedef {{key: string, sides: string[], names: string[], runs: number, threshold: number, lines: string[],
 *   flags: Flag[]}} Comparison
 *
 * @typedef {{count: number, weight: number}} Amount
 * @typedef {ReturnType<typeof createModel>} Model
 */

/** A kind's number is its index. @type {Kind[]} */
export const KINDS = ["lisp", "foreign", "gc", "kernel", "unknown"];
/** The colours: of each owner by its number, of the collector, and of what is not known. */
export const HUES = ["system", "library", "user", "gc", "unknown"];
export const [SYSTEM, LIBRARY, USER, COLLECTOR] = HUES.keys();
/** The timeline has more colours, each for the waits whose labels start with these words. */
export const WAITS = [
  { hue: "wait-cpu", name: "no CPU", words: ["runnable"] },
  { hue: "wait-lock", name: "lock", words: ["lock"] },
  { hue: "wait-io", name: "I/O", words: ["socket", "pipe", "file"] },
  { hue: "wait-other", name: "other wait", words: ["condition", "join", "sleep", "other"] },
];
export const TIMELINE_HUES = [...HUES, ...WAITS.map(({ hue }) => hue)];
/** What becomes of a stack's innermost frame when the system's frames are folded. */
export const [SHOWN, FOLDED, STARTING] = [0, 1, 2];

/**
 * Adds a function that stands for something else, with a frame.
 * @param {Saved} saved @param {Digest} digest @param {string} name @param {number} inPackage
 */
function addMadeUp({ functions, frames }, digest, name, inPackage) {
  digest.packageOf.push(inPackage);
  digest.ownerOf.push(SYSTEM);
  const func = functions.push({ name, kind: "unknown" }) - 1;
  frames.function.push(func);
  frames.code.push(-1);
  frames.offset.push(0);
  frames.line.push(0);
  frames.address.push("");
  return func;
}

/**
 * Every loop over tallies meets one kind of array, which keeps it fast. A weight is that of one run.
 * @param {Saved["tallies"]} tallies @param {number} runs
 */
function typedTallies({ stack, thread, labels, bucket, count, weight }, runs) {
  const weights = new Float64Array(weight.some(Boolean) ? weight : count);
  return {
    stack: new Int32Array(stack),
    thread: new Int32Array(thread),
    labels: new Int32Array(labels),
    bucket: new Int32Array(bucket),
    count: new Float64Array(count),
    weight: runs > 1 ? weights.map((sum) => sum / runs) : weights,
  };
}

/**
 * The model takes over both arguments. After the profile's own functions come `merged`, for stacks
 * that lose all their frames, `startup`, and one for each label.
 * @param {Saved} saved @param {Digest} digest
 */
export function createModel(saved, digest) {
  const tallies = typedTallies(saved.tallies, digest.comparison?.runs ?? 1);
  const total = { count: sumOf(tallies.count), weight: sumOf(tallies.weight) };
  addIdleLabel(tallies.labels, digest);
  const labels = labelsOf(tallies, digest);
  const [merged, startup] = ["[merged]", "[start-up]"].map((name) =>
    addMadeUp(saved, digest, name, digest.packages.push(name) - 1),
  );
  const firstLabelFrame = saved.frames.function.length;
  for (const { key } of digest.keys) {
    const inPackage = digest.packages.push(`[${key}]`) - 1;
    for (const label of labels)
      if (label.key === key) addMadeUp(saved, digest, `[${key} ${label.value}]`, inPackage);
  }
  const foldingOfStack = new Uint8Array(saved.stacks.frame.length);
  new TextEncoder().encodeInto(digest.folding, foldingOfStack);
  for (let stack = 0; stack < digest.folding.length; stack++) foldingOfStack[stack] &= 3;
  return {
    ...saved,
    ...digest,
    ...{ total, labels, merged, startup, firstLabelFunction: startup + 1, firstLabelFrame },
    ...{ tallies, foldingOfStack, chargeOfTally: new Int32Array(digest.chargeOfTally) },
    ...categorize(saved, foldingOfStack),
  };
}

/** @param {number[] | Float64Array} numbers */
export function sumOf(numbers) {
  let sum = 0;
  for (let i = 0; i < numbers.length; i++) sum += numbers[i];
  return sum;
}

/**
 * Finds each stack's kind, the functions that run only under the collector, and those that folding
 * takes away everywhere.
 * @param {Saved} saved @param {Uint8Array} folding
 */
function categorize({ stacks, frames, functions }, folding) {
  const gc = KINDS.indexOf("gc");
  const kindOf = functions.map(({ kind }) => KINDS.indexOf(kind));
  const kindOfStack = new Int32Array(stacks.frame.length);
  const isCollecting = new Uint8Array(stacks.frame.length);
  const isCollectors = new Uint8Array(functions.length).fill(1);
  const isAlwaysFolded = new Uint8Array(functions.length).fill(1);
  for (let stack = 0; stack < kindOfStack.length; stack++) {
    const func = frames.function[stacks.frame[stack]];
    const kind = kindOf[func];
    const parent = stacks.parent[stack];
    if (kind === gc || (parent >= 0 && isCollecting[parent])) isCollecting[stack] = 1;
    kindOfStack[stack] = isCollecting[stack] ? gc : kind;
    isCollectors[func] &= isCollecting[stack];
    if (folding[stack] === SHOWN) isAlwaysFolded[func] = 0;
  }
  return { kindOfStack, isCollecting, isCollectors, isAlwaysFolded };
}

/**
 * The weight of each hue in each bucket of the timeline. Running outside the collector has the hue
 * of the owner that it is charged to.
 * @param {Model} model @param {Choice} choice its range is ignored
 */
export function timelineOf(model, { thread: isOmitted, labels: isSetOmitted }) {
  const { tallies, units, charges, chargeOfTally, isCollecting, duration, bucket_width } = model;
  const hueOfCharge = charges.unit.map((unit) =>
    units.isUnknown[unit] ? HUES.indexOf("unknown") : units.owner[unit],
  );
  const hueOfSet = (model.keys.find(({ key }) => key === "wait")?.valueOfSet ?? []).map((value) => {
    const [word] = value.split(" ");
    const wait = WAITS.findIndex(({ words }) => words.includes(word));
    return word === "gc" ? COLLECTOR : wait < 0 ? 0 : HUES.length + wait;
  });
  const createBucket = () => new Float64Array(TIMELINE_HUES.length);
  const length = bucket_width && Math.min(Math.round(duration / bucket_width), MOST_BUCKETS);
  const buckets = Array.from({ length }, createBucket);
  for (let i = 0; i < tallies.stack.length; i++) {
    while (buckets.length <= tallies.bucket[i]) buckets.push(createBucket());
    if (isOmitted[tallies.thread[i]] || isSetOmitted[tallies.labels[i]]) continue;
    const hue = isCollecting[tallies.stack[i]] ? COLLECTOR : hueOfCharge[chargeOfTally[i]];
    buckets[tallies.bucket[i]][hueOfSet[tallies.labels[i]] || hue] += tallies.weight[i];
  }
  return buckets;
}

/**
 * The name of a function's colour.
 * @param {Model} model @param {number} func
 * @param {number} isCollecting whether it runs under the collector there
 */
export function hueOf(model, func, isCollecting = model.isCollectors[func]) {
  if (model.functions[func].kind === "unknown" && func !== model.startup) return "unknown";
  const owner = model.ownerOf[func];
  return HUES[isCollecting && owner === SYSTEM && func < model.merged ? COLLECTOR : owner];
}
