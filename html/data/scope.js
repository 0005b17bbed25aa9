// The chosen samples, summed over the merged tree and over groups of its nodes.
/** @import { Amount, Model } from "./model.js" */
/** @import { Shape } from "./shape.js" */

/**
 * @typedef {Record<"count" | "weight" | "selfCount" | "selfWeight", Float64Array>} Amounts
 * @typedef {Shape & Amounts & {root: number, first: number, limit: number, total: Amount}} Scope
 *   The nodes from `first` up to `limit` are in scope: the root, unless it is 0, and all below it.
 *
 * @typedef {number[]} Place A stack, and how many nodes to climb from it. Unlike a node's number,
 *   it keeps its meaning when the tree is merged in another way, and in the inverted tree.
 */

/** @param {number} size @returns {Amounts} */
function createAmounts(size) {
  const column = () => new Float64Array(size);
  return { count: column(), weight: column(), selfCount: column(), selfWeight: column() };
}

/**
 * @param {Model} model @param {Shape} shape @param {number[]} omittedThreads
 * @param {number[]} range the first bucket and the last; empty for all
 */
export function weigh({ tallies, threads }, shape, omittedThreads, [from = 0, to = Infinity]) {
  const isOmitted = new Uint8Array(threads.length);
  for (const thread of omittedThreads) isOmitted[thread] = 1;
  const amounts = createAmounts(shape.label.length);
  const { count, weight, selfCount, selfWeight } = amounts;
  for (let i = 0; i < tallies.stack.length; i++) {
    const node = shape.nodeOfStack[tallies.stack[i]];
    const bucket = tallies.bucket[i];
    if (node < 0 || bucket < from || bucket > to || isOmitted[tallies.thread[i]]) continue;
    selfCount[node] += tallies.count[i];
    selfWeight[node] += tallies.weight[i];
  }
  sumUpwards(shape.parent, selfCount, count);
  sumUpwards(shape.parent, selfWeight, weight);
  return amounts;
}

/** @param {Int32Array} parent @param {Float64Array} own @param {Float64Array} totals are filled */
function sumUpwards(parent, own, totals) {
  for (let node = own.length - 1; node > 0; node--)
    totals[parent[node]] += totals[node] += own[node];
}

/** @param {Shape} shape @param {Amounts} amounts @param {number} rootStack @returns {Scope} */
export function scopeOf(shape, amounts, rootStack) {
  const root = Math.max(shape.nodeOfStack[rootStack] ?? 0, 0);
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
 * @param {number[]} groupOfFunction
 */
export function sumByGroup(scope, size, groupOfFunction) {
  const groups = new GroupSums(scope, size);
  for (let node = scope.first; node < scope.limit; node++) {
    groups.add(node, groupOfFunction[scope.function[node]]);
  }
  return groups.sums;
}

/** Those in scope, in order. @param {Scope} scope @param {number} func */
function nodesOf(scope, func) {
  const column = scope.function.subarray(0, scope.limit);
  const nodes = [];
  for (let node = scope.first - 1; (node = column.indexOf(func, node + 1)) >= 0;) nodes.push(node);
  return nodes;
}

/**
 * The calls into and out of `func`, by the function at their other end.
 * @param {Model} model @param {Scope} scope @param {number} func
 */
export function neighboursOf(model, scope, func) {
  const callers = new GroupSums(scope, model.functions.length);
  const callees = new GroupSums(scope, model.functions.length);
  const children = [];
  for (const node of nodesOf(scope, func)) {
    if (scope.parent[node] >= scope.first) callers.add(node, scope.function[scope.parent[node]]);
    for (let child = node + 1; child < scope.end[node]; child = scope.end[child])
      children.push(child);
  }
  for (const child of Int32Array.from(children).sort()) callees.add(child, scope.function[child]);
  return { callers: callers.sums, callees: callees.sums };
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
  return indexes.sort((a, b) => weights[b] - weights[a] || amounts.weight[b] - amounts.weight[a]);
}

/**
 * The functions whose names hold `text`, in any case, and the samples that hold one of them.
 * @param {Model} model @param {Scope} scope @param {Amounts} byFunction @param {string} text
 */
export function searchFor(model, scope, byFunction, text) {
  const pattern = new RegExp(
    text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/:+/g, "::?"),
    "i",
  );
  const isMatch = model.functions.map(({ name }) => pattern.test(name));
  const sums = sumByGroup(scope, 2, isMatch.map(Number));
  const functions = ranked(byFunction, byFunction.weight, (func) => isMatch[func]);
  return { isMatch, functions, count: sums.count[1], weight: sums.weight[1] };
}

/**
 * The node of `func` that has the most of `weights`; 0 if it has no samples in scope.
 * @param {Scope} scope @param {number} func @param {Float64Array} weights
 */
export function heaviestNode(scope, func, weights) {
  let best = 0;
  for (const node of nodesOf(scope, func)) {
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
  for (let node = scope.nodeOfStack[stack]; path.length <= steps; node = scope.parent[node]) {
    if (!(node >= scope.first && node < scope.limit)) return [];
    path.push(node);
  }
  return path;
}
