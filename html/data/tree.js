// The call tree and the inverted tree, behind one interface.
import { climbTo, hasSamples, heaviestNode, sortedByWeight } from "./scope.js";
/** @import { Place, Scope } from "./scope.js" */

/**
 * @typedef {object} Tree Node 0 stands above the outermost rows and is never shown.
 * @property {Scope} scope
 * @property {boolean} isInverted
 * @property {number} top the one outermost row, or 0 if there may be several
 * @property {ArrayLike<number>} caption like the next three, it may be replaced as the tree grows
 * @property {ArrayLike<number>} parent
 * @property {ArrayLike<number>} count
 * @property {ArrayLike<number>} weight
 * @property {(node: number) => number[]} children those with samples, the heaviest first
 * @property {(node: number) => Place} placeOf
 * @property {(func: number, place: Place) => number} find the node at `place` if that is one of
 *   `func`, else the one that shows the function best; 0 if there is none
 */

const WORTH_REMEMBERING = 32;
const FIRST_CAPACITY = 1024;
export const HOT_SHARE = 0.1;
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

/** @param {Scope} scope @returns {Tree} */
export function callTree(scope) {
  const { caption, parent, count, weight, end } = scope;
  const children = heaviestFirst(scope, (node) => {
    const found = [];
    for (let child = node + 1; child < end[node]; child = end[child]) {
      if (hasSamples(scope, child)) found.push(child);
    }
    return found;
  });
  return {
    ...{ scope, isInverted: false, top: scope.root, caption, parent, count, weight, children },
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
 * Links the nodes in scope that have self samples, and returns the first of the list.
 * @param {Scope} scope @param {Int32Array} nextLeaf @param {Int32Array} cursor starts at each leaf
 */
function linkLeaves(scope, nextLeaf, cursor) {
  let first = 0;
  for (let leaf = scope.first; leaf < scope.limit; leaf++) {
    if (!hasSelf(scope, leaf)) continue;
    nextLeaf[leaf] = first;
    first = cursor[leaf] = leaf;
  }
  return first;
}

/** @param {number} capacity */
function createInvertedNodes(capacity) {
  const column = () => new Int32Array(capacity);
  return {
    caption: column(),
    parent: column(),
    count: new Float64Array(capacity),
    weight: new Float64Array(capacity),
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
  nodes = createInvertedNodes(FIRST_CAPACITY);

  /** @param {Scope} scope */
  constructor(scope) {
    this.scope = scope;
    this.nodes.count[0] = scope.total.count;
    this.nodes.weight[0] = scope.total.weight;
    this.nextLeaf = new Int32Array(scope.limit);
    // For each leaf, the ancestor that its next node is made from.
    this.cursor = new Int32Array(scope.limit);
    this.latestOfCaption = new Int32Array(scope.captions.function.length);
    this.nodes.firstLeaf[0] = linkLeaves(scope, this.nextLeaf, this.cursor);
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
    const larger = createInvertedNodes(3 * size);
    for (const [name, column] of Object.entries(larger)) {
      column.set(this.nodes[/** @type {keyof larger} */ (name)].subarray(0, this.size));
    }
    Object.assign(this.nodes, larger);
  }

  /** @param {number} node */
  #grow(node) {
    const { scope, cursor, nextLeaf, latestOfCaption } = this;
    const { caption, parent, count, weight, depth, heaviestLeaf, firstLeaf } = this.nodes;
    const first = this.size;
    for (let leaf = firstLeaf[node], next; leaf; leaf = next) {
      next = nextLeaf[leaf];
      if (cursor[leaf] < scope.first) continue;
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
      count[child] += scope.selfCount[leaf];
      weight[child] += scope.selfWeight[leaf];
      if (scope.selfWeight[leaf] > scope.selfWeight[heaviestLeaf[child]])
        heaviestLeaf[child] = leaf;
      nextLeaf[leaf] = firstLeaf[child];
      firstLeaf[child] = leaf;
    }
  }

  /** @param {number[]} path nodes of the call tree, from a leaf upwards */
  follow(path) {
    let node = 0;
    for (const step of path) {
      const [first, limit] = this.#childRange(node);
      const at = this.nodes.caption.subarray(first, limit).indexOf(this.scope.caption[step]);
      if (at < 0) return 0;
      node = first + at;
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
  const { nodes } = inversion;
  // The tree is the object whose columns are replaced as they grow.
  return Object.assign(nodes, {
    scope,
    isInverted: true,
    top: inversion.follow(climbTo(scope, tip)),
    children: heaviestFirst(nodes, (node) => inversion.children(node)),
    /** @type {Tree["placeOf"]} */
    placeOf: (node) => [scope.stack[nodes.heaviestLeaf[node]], nodes.depth[node] - 1],
    /** @type {Tree["find"]} */
    find(func, place) {
      const node = inversion.follow(climbTo(scope, place));
      if (node && scope.captions.function[nodes.caption[node]] === func) return node;
      const busiest = heaviestNode(scope, func, scope.selfWeight);
      if (!busiest || hasSelf(scope, busiest)) return busiest && inversion.follow([busiest]);
      return inversion.follow(pathFromLeaf(scope, heaviestNode(scope, func, scope.weight)));
    },
  });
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
export function largeEnough(amounts, whole, { minPercent, minCount }) {
  return (/** @type {number} */ index) =>
    amounts.count[index] >= minCount && 100 * amounts.weight[index] >= minPercent * whole;
}
