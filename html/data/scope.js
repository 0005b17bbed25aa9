// The chosen samples, summed over the merged tree and over groups of its nodes.
import { MOST_BUCKETS } from "./model.js";
/** @import { Amount, Model } from "./model.js" */
/** @import { Shape } from "./shape.js" */

/**
 * @typedef {Record<"count" | "weight" | "selfCount" | "selfWeight", Float64Array>} Amounts
 * @typedef {Shape & Amounts & {root: number, first: number, limit: number, total: Amount}} Scope
 *   The nodes from `first` up to `limit` are in scope: the root, unless it is 0, and all below it.
 *
 * @typedef {ReturnType<typeof sortTallies>} Tallies
 * @typedef {{thread: Uint8Array, labels: Uint8Array}} Omitted By thread, and by set of labels.
 *
 * @typedef {number[]} Place A stack, and how many nodes to climb from it. Unlike a node's number,
 *   it keeps its meaning when the tree is merged in another way, and in the inverted tree.
 */

const SHORTEST_RADIX_SORT = 500;
const RADIX = 2048;

/** @param {number} size @returns {Amounts} */
export function createAmounts(size) {
  const column = () => new Float64Array(size);
  return { count: column(), weight: column(), selfCount: column(), selfWeight: column() };
}

/**
 * The tallies in the order of their nodes in the source, so that weighing never jumps about.
 * @param {Model} model @param {Int32Array} sourceOfStack
 */
export function sortTallies({ tallies }, sourceOfStack) {
  const { length } = tallies.stack;
  const next = new Int32Array(sourceOfStack.length + 2);
  for (let i = 0; i < length; i++) next[sourceOfStack[tallies.stack[i]] + 1]++;
  for (let node = 1; node < next.length; node++) next[node] += next[node - 1];
  const [source, thread, labels, bucket] = [0, 1, 2, 3].map(() => new Int32Array(length));
  const [count, weight] = [0, 1].map(() => new Float64Array(length));
  const sorted = { source, thread, labels, bucket, count, weight };
  for (let i = 0; i < length; i++) {
    const node = sourceOfStack[tallies.stack[i]];
    const at = next[node]++;
    source[at] = node;
    thread[at] = tallies.thread[i];
    labels[at] = tallies.labels[i];
    bucket[at] = tallies.bucket[i];
    count[at] = tallies.count[i];
    weight[at] = tallies.weight[i];
  }
  return sorted;
}

/**
 * Sums the chosen samples over the tree.
 * @param {Shape} shape @param {Tallies} tallies @param {Omitted} isOmitted
 * @param {number[]} range the first bucket and the last; empty for all
 * @param {Amounts} amounts is overwritten
 */
export function weigh(shape, tallies, isOmitted, [from = 0, to = MOST_BUCKETS], amounts) {
  for (const column of Object.values(amounts)) column.fill(0);
  addTallies(shape, tallies, isOmitted, from, to, amounts);
  sumUpwards(shape, amounts);
  return { ...amounts };
}

/**
 * @param {Shape} shape @param {Tallies} tallies @param {Omitted} isOmitted
 * @param {number} from @param {number} to @param {Amounts} amounts
 */
function addTallies({ nodeOfSource }, tallies, isOmitted, from, to, { selfCount, selfWeight }) {
  const { source, thread, labels, bucket, count, weight } = tallies;
  for (let i = 0; i < source.length; i++) {
    const node = nodeOfSource[source[i]];
    if (node < 0 || bucket[i] < from || bucket[i] > to) continue;
    if (isOmitted.thread[thread[i]] || isOmitted.labels[labels[i]]) continue;
    selfCount[node] += count[i];
    selfWeight[node] += weight[i];
  }
}

/** @param {Shape} shape @param {Amounts} amounts */
function sumUpwards({ parent, end }, { count, weight, selfCount, selfWeight }) {
  for (let node = end[0] - 1; node > 0; node--) {
    count[parent[node]] += count[node] += selfCount[node];
    weight[parent[node]] += weight[node] += selfWeight[node];
  }
}

/** -1 if its samples are hidden, or it is no stack. @param {Shape} shape @param {number} stack */
export const nodeOfStack = (shape, stack) => shape.nodeOfSource[shape.sourceOfStack[stack]] ?? -1;

/** @param {Shape} shape @param {Amounts} amounts @param {number} rootStack @returns {Scope} */
export function scopeOf(shape, amounts, rootStack) {
  const root = Math.max(nodeOfStack(shape, rootStack), 0);
  const total = { count: amounts.count[root], weight: amounts.weight[root] };
  return { ...shape, ...amounts, root, first: root || 1, limit: shape.end[root], total };
}

/** @param {Record<keyof Amount, ArrayLike<number>>} amounts @param {number} index */
export const hasSamples = (amounts, index) => amounts.count[index] + amounts.weight[index] > 0;

/**
 * Sums nodes, which must come in order, by group. A sample counts once in a group's total, however
 * deep it recurses.
 */
class GroupSums {
  /** @param {Scope} scope @param {number} size how many groups there are */
  constructor(scope, size) {
    this.scope = scope;
    this.sums = createAmounts(size);
    this.coveredUpTo = new Int32Array(size);
  }

  /** @param {number} node @param {number} group */
  add(node, group) {
    const { scope, sums, coveredUpTo } = this;
    sums.selfCount[group] += scope.selfCount[node];
    sums.selfWeight[group] += scope.selfWeight[node];
    if (node < coveredUpTo[group]) return;
    coveredUpTo[group] = scope.end[node];
    sums.count[group] += scope.count[node];
    sums.weight[group] += scope.weight[node];
  }
}

/**
 * @param {Scope} scope @param {number} size how many groups there are
 * @param {Int32Array} groupOfFunction
 */
export function sumByGroup(scope, size, groupOfFunction) {
  const groups = new GroupSums(scope, size);
  const { sums } = groups;
  for (let node = scope.first; node < scope.limit; node++) {
    groups.add(node, groupOfFunction[scope.function[node]]);
  }
  return sums;
}

/** The samples that hold any of some functions. @param {Scope} scope @param {boolean[]} isOne */
function sumHolding({ first, limit, function: functionOf, end, count, weight }, isOne) {
  const sums = new Float64Array(2);
  for (let node = first; node < limit; node++) {
    if (!isOne[functionOf[node]]) continue;
    sums[0] += count[node];
    sums[1] += weight[node];
    node = end[node] - 1;
  }
  return sums;
}

/**
 * The sums of `func` as group 0, and its calls in and out by the function at their other end.
 * @param {Model} model @param {Scope} scope @param {number} func
 */
export function neighboursOf(model, scope, func) {
  const callers = new GroupSums(scope, model.functions.length);
  const callees = new GroupSums(scope, model.functions.length);
  const own = new GroupSums(scope, 1);
  const neighbours = { own: own.sums, callers: callers.sums, callees: callees.sums };
  const { parent, function: functionOf, first, limit } = scope;
  for (let node = first; node < limit; node++) {
    const caller = parent[node] < first ? -1 : functionOf[parent[node]];
    if (functionOf[node] === func) {
      own.add(node, 0);
      if (caller >= 0) callers.add(node, caller);
    }
    if (caller === func) callees.add(node, functionOf[node]);
  }
  return neighbours;
}

/**
 * A stable radix sort.
 * @param {number[]} indexes @param {ArrayLike<number>} keys whole and not negative
 * @param {boolean} isFalling
 */
function sortedByKey(indexes, keys, isFalling) {
  const mask = RADIX - 1;
  const flip = isFalling ? mask : 0;
  const most = indexes.reduce((largest, index) => Math.max(largest, keys[index]), 0);
  let spare = indexes.slice();
  for (let unit = 1; unit <= most; unit *= RADIX) {
    const next = new Int32Array(RADIX + 1);
    for (let i = 0; i < spare.length; i++) next[(((keys[indexes[i]] / unit) & mask) ^ flip) + 1]++;
    for (let digit = 1; digit < RADIX; digit++) next[digit] += next[digit - 1];
    for (let i = 0; i < spare.length; i++) {
      spare[next[((keys[indexes[i]] / unit) & mask) ^ flip]++] = indexes[i];
    }
    [indexes, spare] = [spare, indexes];
  }
  return indexes;
}

/**
 * Sorts by falling weight, then by falling second weight, then by rising caption if there are captions.
 * @param {number[]} indexes is used up
 * @param {ArrayLike<number>} weights @param {ArrayLike<number>} seconds
 * @param {ArrayLike<number>} [captions]
 */
export function sortedByWeight(indexes, weights, seconds, captions) {
  if (indexes.length < SHORTEST_RADIX_SORT) {
    return indexes.sort(
      (a, b) =>
        weights[b] - weights[a] ||
        seconds[b] - seconds[a] ||
        (captions ? captions[a] - captions[b] : 0),
    );
  }
  if (captions) indexes = sortedByKey(indexes, captions, false);
  if (seconds !== weights) indexes = sortedByKey(indexes, seconds, true);
  return sortedByKey(indexes, weights, true);
}

/**
 * The indexes that have samples and are wanted, the heaviest first.
 * @param {Amounts} amounts @param {Float64Array} weights
 * @param {(index: number) => boolean} isWanted
 */
export function ranked(amounts, weights = amounts.weight, isWanted = () => true) {
  const indexes = [];
  for (let i = 0; i < weights.length; i++) {
    if (hasSamples(amounts, i) && isWanted(i)) indexes.push(i);
  }
  return sortedByWeight(indexes, weights, amounts.weight);
}

/**
 * For each function, whether its name holds `text`, in any case or normal form.
 * @param {Model} model @param {string} text
 */
export function matchNames(model, text) {
  const pattern = new RegExp(
    text
      .normalize("NFKC")
      .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      .replace(/:+/g, "::?"),
    "iu",
  );
  return model.functions.map(({ name }) => pattern.test(name.normalize("NFKC")));
}

/**
 * The matching functions that have samples, and the samples that hold one of them.
 * @param {Scope} scope @param {Amounts} byFunction @param {boolean[]} isMatch
 */
export function searchFor(scope, byFunction, isMatch) {
  const [count, weight] = sumHolding(scope, isMatch);
  const functions = ranked(byFunction, byFunction.weight, (func) => isMatch[func]);
  return { isMatch, functions, count, weight };
}

/**
 * The node of `func` that has the most of `weights`; 0 if it has no samples in scope.
 * @param {Scope} scope @param {number} func @param {Float64Array} weights
 */
export function heaviestNode(scope, func, weights) {
  let best = 0;
  const column = scope.function.subarray(0, scope.limit);
  for (let node = scope.first - 1; (node = column.indexOf(func, node + 1)) >= 0;) {
    if (hasSamples(scope, node) && (!best || weights[node] > weights[best])) best = node;
  }
  return best;
}

/**
 * The nodes from a place's stack up to the place; none if it is out of scope.
 * @param {Scope} scope @param {Place} place
 */
export function climbTo(scope, [stack, steps]) {
  const path = [];
  for (let node = nodeOfStack(scope, stack); path.length <= steps; node = scope.parent[node]) {
    if (!(node >= scope.first && node < scope.limit)) return [];
    path.push(node);
  }
  return path;
}
