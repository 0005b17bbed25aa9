// The chosen samples, summed over the merged tree and over groups of its nodes.
import { addChosen, isChosen } from "./labels.js";
/** @import { Choice } from "./labels.js" */
/** @import { Amount, Model } from "./model.js" */
/** @import { Shape } from "./shape.js" */

/**
 * @typedef {Record<"count" | "weight" | "selfCount" | "selfWeight", Float64Array>} Amounts
 * @typedef {Shape & Amounts & {limit: number, total: Amount, sides: Scope[]}} Scope
 *   Its nodes are those below `limit`. In a comparison, `sides` has the samples before and after,
 *   and the scope itself has their sum.
 */

const SHORTEST_RADIX_SORT = 500;
const RADIX = 2048;

/** @param {number} size @returns {Amounts} */
export function createAmounts(size) {
  const column = () => new Float64Array(size);
  return { count: column(), weight: column(), selfCount: column(), selfWeight: column() };
}

/**
 * Sums the chosen samples over the tree.
 * @param {Shape} shape @param {Choice[]} choices one, or the two that are compared
 * @param {Amounts[]} rooms are overwritten: one for the sum, and one for each side
 * @param {boolean} areCalls whether the counts are of calls
 * @returns {Scope}
 */
export function scopeOf(shape, choices, [amounts, ...rooms], areCalls) {
  const limit = shape.end[0];
  const { tallies } = shape.source;
  const sides =
    choices.length > 1 ? choices.map((one, i) => scopeOf(shape, [one], [rooms[i]], areCalls)) : [];
  for (const [name, column] of Object.entries(amounts)) {
    const [before, after] = sides.map((side) => side[/** @type {keyof Amounts} */ (name)]);
    if (sides.length) addColumns(column, limit, before, after);
    else column.fill(0, 0, limit);
  }
  if (!sides.length) {
    const { selfCount, selfWeight } = amounts;
    addChosen(tallies, choices[0], tallies.node, shape.nodeOfSource, selfCount, selfWeight);
    if (areCalls) uncountMerged(shape, choices[0], selfCount);
    sumUpwards(shape, amounts);
  }
  const total = { count: amounts.count[0], weight: amounts.weight[0] };
  return { ...shape, ...amounts, limit, total, sides };
}

/** @param {Float64Array} into @param {number} size @param {Float64Array} a @param {Float64Array} b */
function addColumns(into, size, a, b) {
  for (let i = 0; i < size; i++) into[i] = a[i] + b[i];
}

/**
 * A merged function gives its caller its time, but its calls were not calls of that.
 * @param {Shape} shape @param {Choice} choice @param {Float64Array} counts
 */
function uncountMerged({ source, nodeOfSource, function: functionOf }, choice, counts) {
  const { node, thread, labels, bucket, count } = source.tallies;
  for (let i = 0; i < node.length; i++) {
    const heir = nodeOfSource[node[i]];
    const isMerged = heir >= 0 && functionOf[heir] !== source.function[node[i]];
    if (isMerged && isChosen(choice, thread[i], labels[i], bucket[i])) counts[heir] -= count[i];
  }
}

/** @param {Shape} shape @param {Amounts} amounts */
function sumUpwards({ parent, end }, { count, weight, selfCount, selfWeight }) {
  for (let node = end[0] - 1; node > 0; node--) {
    count[parent[node]] += count[node] += selfCount[node];
    weight[parent[node]] += weight[node] += selfWeight[node];
  }
}

/**
 * For each of the profile's stacks, the weight in scope of the samples that end in it.
 * @param {Shape} shape @param {Choice} choice @param {Float64Array} weights is overwritten
 */
export function sumByStack({ source, nodeOfSource }, choice, weights) {
  const { node, thread, labels, bucket, weight } = source.tallies;
  weights.fill(0);
  for (let i = 0; i < node.length; i++) {
    if (nodeOfSource[node[i]] >= 0 && isChosen(choice, thread[i], labels[i], bucket[i]))
      weights[source.stack[node[i]]] += weight[i];
  }
  return weights;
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
  for (let node = 1; node < scope.limit; node++) {
    groups.add(node, groupOfFunction[scope.function[node]]);
  }
  return sums;
}

/** The samples that hold any of some functions. @param {Scope} scope @param {Uint8Array} isOne */
export function sumHolding({ limit, function: functionOf, end, count, weight }, isOne) {
  const sum = { count: 0, weight: 0 };
  for (let node = 1; node < limit; node++) {
    if (!isOne[functionOf[node]]) continue;
    sum.count += count[node];
    sum.weight += weight[node];
    node = end[node] - 1;
  }
  return sum;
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
  const { parent, function: functionOf, limit } = scope;
  for (let node = 1; node < limit; node++) {
    const caller = parent[node] ? functionOf[parent[node]] : -1;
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
 * @param {number[]} indexes @param {ArrayLike<number>} keys not negative; fractions are ignored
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
 * The node of `func` that has the most of `weights`; 0 if it has no samples in scope.
 * @param {Scope} scope @param {number} func @param {Float64Array} weights
 */
export function heaviestNode(scope, func, weights) {
  let best = 0;
  const column = scope.function.subarray(0, scope.limit);
  for (let node = 0; (node = column.indexOf(func, node + 1)) >= 0;) {
    if (hasSamples(scope, node) && (!best || weights[node] > weights[best])) best = node;
  }
  return best;
}

/** Whether any node of `func` has samples. @param {Scope} scope @param {number} func */
export function isInScope(scope, func) {
  const column = scope.function.subarray(0, scope.limit);
  let node = column.indexOf(func, 1);
  while (node >= 0 && !hasSamples(scope, node)) node = column.indexOf(func, node + 1);
  return node >= 0;
}
