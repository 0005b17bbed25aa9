// The call tree and the inverted tree, behind one interface.
import { climbTo, hasSamples, heaviestNode } from "./scope.js";
/** @import { Place, Scope } from "./scope.js" */

/**
 * @typedef {object} Tree Node 0 stands above the outermost rows and is never shown.
 * @property {Scope} scope
 * @property {boolean} isInverted
 * @property {number} top the one outermost row, or 0 if there may be several
 * @property {ArrayLike<number>} label
 * @property {ArrayLike<number>} parent
 * @property {ArrayLike<number>} count
 * @property {ArrayLike<number>} weight
 * @property {(node: number) => number[]} children those with samples, the heaviest first
 * @property {(node: number) => Place} placeOf
 * @property {(func: number, place: Place) => number} find the node at `place` if that is one of
 *   `func`, else the one that shows the function best; 0 if there is none
 */

const WORTH_REMEMBERING = 32;
export const HOT_SHARE = 0.1;
const HOT_SELF_CALLS = 3;

/**
 * Makes a tree's `children` from a function that lists them in any order.
 * @param {Pick<Tree, "label" | "count" | "weight">} columns
 * @param {(node: number) => number[]} list
 */
function heaviestFirst({ label, count, weight }, list) {
  /** @type {Map<number, number[]>} */
  const remembered = new Map();
  /** @type {(a: number, b: number) => number} */
  const order = (a, b) => weight[b] - weight[a] || count[b] - count[a] || label[a] - label[b];
  return (/** @type {number} */ node) => {
    let children = remembered.get(node);
    if (children) return children;
    children = list(node);
    if (children.length > 1) children.sort(order);
    if (children.length > WORTH_REMEMBERING) remembered.set(node, children);
    return children;
  };
}

/** @param {Scope} scope @returns {Tree} */
export function callTree(scope) {
  const { label, parent, count, weight, end } = scope;
  const children = heaviestFirst(scope, (node) => {
    const found = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (hasSamples(scope, child)) found.push(child);
    }
    return found;
  });
  return {
    ...{ scope, isInverted: false, top: scope.root, label, parent, count, weight, children },
    placeOf: (node) => [scope.stack[node], 0],
    find(func, place) {
      const node = climbTo(scope, place).at(-1);
      const isRight = node && hasSamples(scope, node) && scope.function[node] === func;
      return isRight ? node : heaviestNode(scope, func, weight);
    },
  };
}

/** @param {Scope} scope @param {number} node */
const hasSelf = (scope, node) => scope.selfCount[node] + scope.selfWeight[node] > 0;

/**
 * Grows only as far as it is looked at: in full it can have the square of the call tree's nodes.
 * A node that has not grown holds a list of leaves, the call tree's nodes that have self samples.
 */
class Inversion {
  label = [0];
  parent = [0];
  count = [0];
  weight = [0];
  depth = [0];
  heaviestLeaf = [0];
  firstLeaf = [0];
  firstChild = [0];
  childLimit = [0];

  /** @param {Scope} scope */
  constructor(scope) {
    this.scope = scope;
    this.count[0] = scope.total.count;
    this.weight[0] = scope.total.weight;
    this.nextLeaf = new Int32Array(scope.limit);
    // For each leaf, the ancestor that its next node is made from.
    this.cursor = new Int32Array(scope.limit);
    this.latestOfLabel = new Int32Array(scope.labels.function.length);
    for (let leaf = scope.first; leaf < scope.limit; leaf++) {
      if (!hasSelf(scope, leaf)) continue;
      this.cursor[leaf] = leaf;
      this.nextLeaf[leaf] = this.firstLeaf[0];
      this.firstLeaf[0] = leaf;
    }
  }

  /** @param {number} node */
  children(node) {
    if (this.firstLeaf[node]) this.grow(node);
    const found = [];
    for (let child = this.firstChild[node]; child < this.childLimit[node]; child++)
      found.push(child);
    return found;
  }

  /** @param {number} node */
  grow(node) {
    const { scope, cursor, nextLeaf, latestOfLabel, heaviestLeaf } = this;
    const first = (this.firstChild[node] = this.label.length);
    for (let leaf = this.firstLeaf[node], next; leaf; leaf = next) {
      next = nextLeaf[leaf];
      if (cursor[leaf] < scope.first) continue;
      const label = scope.label[cursor[leaf]];
      cursor[leaf] = scope.parent[cursor[leaf]];
      if (latestOfLabel[label] < first) latestOfLabel[label] = this.add(node, label, leaf);
      const child = latestOfLabel[label];
      this.count[child] += scope.selfCount[leaf];
      this.weight[child] += scope.selfWeight[leaf];
      if (scope.selfWeight[leaf] > scope.selfWeight[heaviestLeaf[child]])
        heaviestLeaf[child] = leaf;
      nextLeaf[leaf] = this.firstLeaf[child];
      this.firstLeaf[child] = leaf;
    }
    this.firstLeaf[node] = 0;
    this.childLimit[node] = this.label.length;
  }

  /** @param {number} parent @param {number} label @param {number} leaf */
  add(parent, label, leaf) {
    this.parent.push(parent);
    this.count.push(0);
    this.weight.push(0);
    this.depth.push(this.depth[parent] + 1);
    this.heaviestLeaf.push(leaf);
    this.firstLeaf.push(0);
    this.firstChild.push(0);
    this.childLimit.push(0);
    return this.label.push(label) - 1;
  }

  /** @param {number[]} path nodes of the call tree, from a leaf upwards */
  follow(path) {
    let node = 0;
    for (const step of path) {
      const label = this.scope.label[step];
      node = this.children(node).find((child) => this.label[child] === label) ?? 0;
      if (!node) break;
    }
    return node;
  }
}

/**
 * The way up to `node` from the heaviest leaf below it.
 * @param {Scope} scope @param {number} node
 */
function pathFromLeaf(scope, node) {
  let leaf = node;
  for (let below = node; below < scope.end[node]; below++) {
    if (scope.selfWeight[below] > scope.selfWeight[leaf]) leaf = below;
  }
  const path = [];
  for (; leaf >= node; leaf = scope.parent[leaf]) path.push(leaf);
  return path;
}

/** @param {Scope} scope @param {Place} tip the place of its root; empty for none @returns {Tree} */
export function invertedTree(scope, tip) {
  const inversion = new Inversion(scope);
  const { label, parent, count, weight } = inversion;
  return {
    ...{ scope, isInverted: true, label, parent, count, weight },
    top: inversion.follow(climbTo(scope, tip)),
    children: heaviestFirst(inversion, (node) => inversion.children(node)),
    placeOf: (node) => [scope.stack[inversion.heaviestLeaf[node]], inversion.depth[node] - 1],
    find(func, place) {
      const node = inversion.follow(climbTo(scope, place));
      if (node && scope.labels.function[label[node]] === func) return node;
      const busiest = heaviestNode(scope, func, scope.selfWeight);
      if (!busiest || hasSelf(scope, busiest)) return busiest && inversion.follow([busiest]);
      return inversion.follow(pathFromLeaf(scope, heaviestNode(scope, func, scope.weight)));
    },
  };
}

/** @param {Tree} tree */
export const outermostOf = (tree) =>
  tree.top ? [tree.top].filter((top) => hasSamples(tree, top)) : tree.children(0);

/**
 * The nodes from an outermost row down to `node`; none if it is not below the top.
 * @param {Tree} tree @param {number} node
 */
export function pathTo(tree, node) {
  const path = [];
  for (; node && path.at(-1) !== tree.top; node = tree.parent[node]) path.push(node);
  return tree.top && path.at(-1) !== tree.top ? [] : path.reverse();
}

/**
 * The end of the hot path. That follows the heaviest child while it outweighs its parent's own
 * time and has HOT_SHARE of the whole, but not far into a function that calls itself.
 * @param {Tree} tree a call tree
 */
export function hotNode(tree) {
  const { scope } = tree;
  const least = HOT_SHARE * scope.total.weight;
  let node = outermostOf(tree)[0] ?? 0;
  for (let child, selfCalls = 0; node && (child = tree.children(node)[0]); node = child) {
    selfCalls = scope.function[child] === scope.function[node] ? selfCalls + 1 : 0;
    if (selfCalls > HOT_SELF_CALLS || tree.weight[child] < Math.max(scope.selfWeight[node], least))
      break;
  }
  return node;
}

/**
 * Tells whether an item is at or above both thresholds.
 * @param {Pick<Tree, "count" | "weight">} amounts @param {number} whole
 * @param {{minPercent: number, minCount: number}} thresholds
 */
export function largeEnough({ count, weight }, whole, { minPercent, minCount }) {
  return (/** @type {number} */ index) =>
    count[index] >= minCount && 100 * weight[index] >= minPercent * whole;
}
