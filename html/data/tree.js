// The call tree and the inverted tree, behind one interface.
import { hasSamples, heaviestNode, sortedByWeight } from "./scope.js";
import { stepsOf } from "./transforms.js";
/** @import { Amount, Model } from "./model.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Place, Step } from "./transforms.js" */

/**
 * @typedef {object} Tree Node 0 stands above the outermost rows and is never shown. With a root,
 *   those rows are the root's: one, or one for each of its offsets.
 * @property {Scope} scope
 * @property {boolean} isInverted
 * @property {ArrayLike<number>} caption like the next three, it may be replaced as the tree grows
 * @property {ArrayLike<number>} parent
 * @property {ArrayLike<number>} count
 * @property {ArrayLike<number>} weight
 * @property {(node: number) => Amount[]} sidesOf before and after; none unless two are compared
 * @property {(node: number) => number[]} children those with samples, the heaviest first
 * @property {(node: number) => Place} placeOf
 * @property {(place: Place) => number} nodeAt its node or its heir's; 0 if that has no samples
 * @property {(func: number, place: Place) => number} find the node at `place` if that is one of
 *   `func`, else the one that shows the function best; 0 if there is none
 */

const WORTH_REMEMBERING = 32;
const FIRST_CAPACITY = 1024;
const MOST_SEARCHED = 100_000;
const HOT_SHARE = 0.1;
const HOT_SELF_CALLS = 3;

/**
 * Makes a tree's `children` from a function that lists them in any order.
 * @param {Pick<Tree, "caption" | "count" | "weight">} columns
 * @param {(node: number) => number[]} list
 */
function heaviestFirst(columns, list) {
  /** @type {Map<number, number[]>} */
  const remembered = new Map();
  return (/** @type {number} */ node) => {
    let children = remembered.get(node);
    if (children) return children;
    children = list(node);
    if (children.length > 1)
      children = sortedByWeight(children, columns.weight, columns.count, columns.caption);
    if (children.length > WORTH_REMEMBERING) remembered.set(node, children);
    return children;
  };
}

/**
 * The place of the frame that is `levels` above a node of the call tree.
 * @param {Model} model @param {Scope} scope @param {number} node @param {number} levels
 * @returns {Place}
 */
function placeAbove(model, scope, node, levels) {
  let top = node;
  while (scope.by && scope.parent[top]) top = scope.parent[top];
  const group = Math.max(scope.by ? scope.function[top] : -1, scope.root[0] ?? -1);
  const label = group < model.firstLabelFunction ? [] : [group - model.firstLabelFunction];
  const place = [scope.stack[node], 0, ...label];
  if (!levels) return place;
  const { path } = stepsOf(model, scope, place);
  place[1] = belowRoot(model, scope, path).at(-1 - levels)?.steps ?? 0;
  return place;
}

/**
 * What the tree shows of a path; nothing if it lies outside the root.
 * @param {Model} model @param {Scope} scope @param {Step[]} path
 */
function belowRoot({ firstLabelFunction }, { root }, path) {
  if (!root.length) return path;
  const passing = Number(path[0]?.function >= firstLabelFunction && root[0] < firstLabelFunction);
  if (root.some((func, i) => path[passing + i]?.function !== func)) return [];
  return [...path.slice(0, passing), ...path.slice(passing + root.length - 1)];
}

/** @param {Model} model @param {Scope} scope @returns {Tree} */
export function callTree(model, scope) {
  const { caption, parent, count, weight, end } = scope;
  const children = heaviestFirst(scope, (node) => {
    const found = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (hasSamples(scope, child)) found.push(child);
    }
    return found;
  });
  /** @type {Tree["nodeAt"]} */
  const nodeAt = (place) => {
    const { path, heir } = stepsOf(model, scope, place);
    let node = 0;
    for (const step of belowRoot(model, scope, path.slice(0, heir + 1))) {
      const limit = end[node++];
      while (node < limit && caption[node] !== step.caption) node = end[node];
      if (node >= limit) return 0;
    }
    return hasSamples(scope, node) ? node : 0;
  };
  return {
    ...{ scope, isInverted: false, caption, parent, count, weight, children, nodeAt },
    sidesOf: (node) => scope.sides.map((side) => amountAt(side, node)),
    placeOf: (node) => placeAbove(model, scope, node, 0),
    find(func, place) {
      const node = nodeAt(place);
      return node && scope.function[node] === func ? node : heaviestNode(scope, func, weight);
    },
  };
}

/** @param {Record<keyof Amount, ArrayLike<number>>} amounts @param {number} index */
export const amountAt = ({ count, weight }, index) => ({
  count: count[index],
  weight: weight[index],
});

/** @param {Scope} scope @param {number} node */
const hasSelf = (scope, node) => scope.selfCount[node] + scope.selfWeight[node] > 0;

/**
 * The node that a path of functions leads to, from a leaf upwards; 0 if its callers are others.
 * @param {Scope} scope @param {number} leaf @param {Int32Array} path is not empty
 */
function climbAlong({ function: functionOf, parent }, leaf, path) {
  let node = leaf;
  for (let i = 0; node && functionOf[node] === path[i]; node = parent[node]) {
    if (++i === path.length) return node;
  }
  return 0;
}

/** @param {number} capacity @param {boolean} isCompared */
function createInvertedNodes(capacity, isCompared) {
  const side = () => new Float64Array(isCompared ? capacity : 0);
  const column = () => new Int32Array(capacity);
  return {
    caption: column(),
    parent: column(),
    count: new Float64Array(capacity),
    weight: new Float64Array(capacity),
    beforeCount: side(),
    beforeWeight: side(),
    afterWeight: side(),
    depth: column(),
    heaviestLeaf: column(),
    firstLeaf: column(),
    firstChild: column(),
    childLimit: column(),
  };
}

/**
 * Grows only as far as it is looked at: in full it can have the square of the call tree's nodes.
 * A node that has not grown holds a list of leaves, the call tree's nodes that have self samples.
 */
class Inversion {
  size = 1;

  /** @param {Scope} scope @param {Int32Array} tip the functions from a leaf up to the root */
  constructor(scope, tip) {
    this.scope = scope;
    this.nodes = createInvertedNodes(FIRST_CAPACITY, scope.sides.length > 0);
    this.nextLeaf = new Int32Array(scope.limit);
    // For each leaf, the ancestor that its next node is made from.
    this.cursor = new Int32Array(scope.limit);
    this.latestOfCaption = new Int32Array(scope.captions.function.length);
    this.#linkLeaves(tip);
  }

  /** @param {Int32Array} tip */
  #linkLeaves(tip) {
    const { scope, nextLeaf, cursor, nodes } = this;
    for (let leaf = 1; leaf < scope.limit; leaf++) {
      if (!hasSelf(scope, leaf)) continue;
      cursor[leaf] = tip.length ? climbAlong(scope, leaf, tip) : leaf;
      if (!cursor[leaf]) continue;
      nextLeaf[leaf] = nodes.firstLeaf[0];
      nodes.firstLeaf[0] = leaf;
      this.#add(0, leaf);
    }
  }

  /** @param {number} node @param {number} leaf */
  #add(node, leaf) {
    const { scope, nodes } = this;
    nodes.count[node] += scope.selfCount[leaf];
    nodes.weight[node] += scope.selfWeight[leaf];
    if (!scope.sides.length) return;
    nodes.beforeCount[node] += scope.sides[0].selfCount[leaf];
    nodes.beforeWeight[node] += scope.sides[0].selfWeight[leaf];
    nodes.afterWeight[node] += scope.sides[1].selfWeight[leaf];
  }

  /** Grows the node if need be, and returns its first child and their limit. @param {number} node */
  #childRange(node) {
    if (this.nodes.firstLeaf[node]) {
      // No node has more children than there are captions.
      this.#reserve(this.size + this.latestOfCaption.length);
      this.nodes.firstChild[node] = this.size;
      this.#grow(node);
      this.nodes.firstLeaf[node] = 0;
      this.nodes.childLimit[node] = this.size;
    }
    return [this.nodes.firstChild[node], this.nodes.childLimit[node]];
  }

  /** @param {number} node */
  children(node) {
    const [first, limit] = this.#childRange(node);
    const found = [];
    for (let child = first; child < limit; child++) found.push(child);
    return found;
  }

  /** @param {number} size */
  #reserve(size) {
    if (size <= this.nodes.caption.length) return;
    const larger = createInvertedNodes(3 * size, this.scope.sides.length > 0);
    for (const [name, column] of Object.entries(larger)) {
      column.set(this.nodes[/** @type {keyof larger} */ (name)].subarray(0, this.size));
    }
    Object.assign(this.nodes, larger);
  }

  /** @param {number} node */
  #grow(node) {
    const { scope, cursor, nextLeaf, latestOfCaption } = this;
    const { caption, parent, depth, heaviestLeaf, firstLeaf } = this.nodes;
    const first = this.size;
    for (let leaf = firstLeaf[node], next; leaf; leaf = next) {
      next = nextLeaf[leaf];
      if (!cursor[leaf]) continue;
      const key = scope.caption[cursor[leaf]];
      cursor[leaf] = scope.parent[cursor[leaf]];
      let child = latestOfCaption[key];
      if (child < first) {
        child = latestOfCaption[key] = this.size++;
        caption[child] = key;
        parent[child] = node;
        depth[child] = depth[node] + 1;
        heaviestLeaf[child] = leaf;
      }
      this.#add(child, leaf);
      if (scope.selfWeight[leaf] > scope.selfWeight[heaviestLeaf[child]])
        heaviestLeaf[child] = leaf;
      nextLeaf[leaf] = firstLeaf[child];
      firstLeaf[child] = leaf;
    }
  }

  /** @param {number[]} path captions, from an outermost row down */
  follow(path) {
    let node = 0;
    for (const caption of path) {
      const [first, limit] = this.#childRange(node);
      const at = this.nodes.caption.subarray(first, limit).indexOf(caption);
      if (at < 0) return 0;
      node = first + at;
    }
    return node;
  }
}

/**
 * The captions on the way up to `node` from the heaviest leaf below it.
 * @param {Scope} scope @param {number} node
 */
function pathFromLeaf(scope, node) {
  let leaf = node;
  for (let below = node; below < scope.end[node]; below++) {
    if (scope.selfWeight[below] > scope.selfWeight[leaf]) leaf = below;
  }
  const path = [];
  for (; leaf >= node; leaf = scope.parent[leaf]) path.push(scope.caption[leaf]);
  return path;
}

/**
 * @param {Model} model @param {Scope} scope
 * @param {number[]} tip the functions from a leaf up to its root; empty for none
 * @returns {Tree}
 */
export function invertedTree(model, scope, tip) {
  const inversion = new Inversion(scope, new Int32Array(tip));
  const { nodes } = inversion;
  const skipped = Math.max(tip.length - 1, 0);
  const functionAt = (/** @type {number} */ node) => scope.captions.function[nodes.caption[node]];
  const follow = (/** @type {number[]} */ path) =>
    tip.every((func, i) => scope.captions.function[path[i]] === func)
      ? inversion.follow(path.slice(skipped))
      : 0;
  /** @type {Tree["nodeAt"]} */
  const nodeAt = (place) => {
    const { path, heir } = stepsOf(model, scope, place);
    const shown = belowRoot(model, scope, path);
    const at = shown.indexOf(path[heir]);
    const upwards = at < 0 ? [] : shown.slice(at).reverse();
    return follow(upwards.map(({ caption }) => caption));
  };
  /** Goes depth first, along the heaviest paths. @param {number} func */
  const search = (func) => {
    const waiting = [0];
    for (let node; (node = waiting.pop()) !== undefined && inversion.size < MOST_SEARCHED;) {
      if (node && functionAt(node) === func) return node;
      for (const child of children(node).toReversed()) waiting.push(child);
    }
    return 0;
  };
  const children = heaviestFirst(nodes, (node) => inversion.children(node));
  // The tree is the object whose columns are replaced as they grow.
  return Object.assign(nodes, {
    ...{ scope, isInverted: true, children, nodeAt },
    /** @type {Tree["sidesOf"]} */
    sidesOf(node) {
      if (!scope.sides.length) return [];
      const before = { count: nodes.beforeCount[node], weight: nodes.beforeWeight[node] };
      return [before, { count: nodes.count[node] - before.count, weight: nodes.afterWeight[node] }];
    },
    /** @type {Tree["placeOf"]} */
    placeOf: (node) =>
      placeAbove(model, scope, nodes.heaviestLeaf[node], skipped + nodes.depth[node] - 1),
    /** @type {Tree["find"]} */
    find(func, place) {
      const node = nodeAt(place);
      if (node && functionAt(node) === func) return node;
      const busiest = heaviestNode(scope, func, scope.selfWeight);
      if (!busiest) return 0;
      if (tip.length) return search(func);
      if (hasSelf(scope, busiest)) return follow([scope.caption[busiest]]);
      return follow(pathFromLeaf(scope, heaviestNode(scope, func, scope.weight)));
    },
  });
}

/** The nodes from an outermost row down to `node`. @param {Tree} tree @param {number} node */
export function pathTo(tree, node) {
  const path = [];
  for (; node; node = tree.parent[node]) path.push(node);
  return path.reverse();
}

/**
 * The end of the hot path. That follows the heaviest child while it outweighs its parent's own
 * time and has HOT_SHARE of the whole, but not far into a function that calls itself.
 * @param {Tree} tree a call tree
 */
export function hotNode(tree) {
  const { scope } = tree;
  const least = HOT_SHARE * scope.total.weight;
  let node = tree.children(0)[0] ?? 0;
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
export function largeEnough(amounts, whole, { minPercent, minCount }) {
  return (/** @type {number} */ index) =>
    amounts.count[index] >= minCount && 100 * amounts.weight[index] >= minPercent * whole;
}
