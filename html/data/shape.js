// Merging the profile's stacks into one tree, whose shape does not depend on the samples chosen.
/** @import { Model } from "./model.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Labels What siblings are merged by. The first ones are the plain functions.
 * @property {number[]} ofFrame
 * @property {number[]} function
 * @property {string[]} suffix an offset or an address, where the label has one
 * @property {number[]} line where the label has an offset
 *
 * @typedef {object} Shape Nodes are in preorder. Node 0 stands above all stacks.
 * @property {Labels} labels
 * @property {Int32Array} label
 * @property {Int32Array} function
 * @property {Int32Array} parent
 * @property {Int32Array} end the node after its last descendant
 * @property {Int32Array} stack one of those that the node stands for
 * @property {Int32Array} nodeOfStack -1 where a stack's samples are hidden
 */

const KEEP = 0;
const MERGE = 1;
const HIDE_SELF = 2;
const HIDE = 3;

/** @param {Model} model @param {boolean} offsets @param {boolean} addresses @returns {Labels} */
export function labelFrames({ functions, frames }, offsets, addresses) {
  /** @type {Labels} */
  const labels = {
    ofFrame: frames.function,
    function: [...functions.keys()],
    suffix: [],
    line: [],
  };
  if (!offsets && !addresses) return labels;
  /** @type {Map<string, number>} */
  const known = new Map();
  labels.ofFrame = frames.function.map((func, frame) => {
    const offset = offsets && frames.offset[frame] ? `+0x${frames.offset[frame].toString(16)}` : "";
    const address = addresses && frames.address[frame] ? ` 0x${frames.address[frame]}` : "";
    const suffix = offset + address;
    if (!suffix) return func;
    const label = known.get(func + suffix) ?? labels.function.push(func) - 1;
    known.set(func + suffix, label);
    labels.suffix[label] = suffix;
    if (offsets) labels.line[label] = frames.line[frame];
    return label;
  });
  return labels;
}

/**
 * What becomes of each function's frames.
 * @param {Model} model
 * @param {Pick<State, "internals" | "merge" | "hide" | "mergePackages" | "hidePackages">} choices
 */
export function fatesOf(model, choices) {
  const internal = { merge: MERGE, hide: HIDE_SELF }[choices.internals] ?? KEEP;
  const ofPackage = new Uint8Array(model.packages.length);
  for (const index of choices.mergePackages) ofPackage[index] = MERGE;
  for (const index of choices.hidePackages) ofPackage[index] = HIDE;
  const fates = Uint8Array.from(model.packageOf, (index, func) =>
    Math.max(ofPackage[index], model.isInternal[func] ? internal : KEEP),
  );
  for (const func of choices.merge) fates[func] = Math.max(fates[func], MERGE);
  for (const func of choices.hide) fates[func] = HIDE;
  return fates;
}

/** A growing tree in which a node's children have different labels. */
class Trie {
  /** @param {number} capacity */
  constructor(capacity) {
    this.size = 1;
    this.parent = new Int32Array(capacity);
    this.label = new Int32Array(capacity);
    this.stack = new Int32Array(capacity);
    // Most nodes have one child, so only the later ones go into the hash table.
    this.eldest = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(capacity * 1.5)));
  }

  /** @param {number} parent @param {number} label @param {number} stack */
  child(parent, label, stack) {
    const { eldest, slots } = this;
    eldest[parent] ||= this.add(parent, label, stack);
    if (this.label[eldest[parent]] === label) return eldest[parent];
    // Siblings hash to near their parent's number, which keeps a walk in order within the cache.
    const stride = (Math.imul(label, 0x9e3779b1) >>> 8) | 1;
    for (let probe = parent + (stride >>> 16); ; probe = (probe + stride) | 0) {
      const node = (slots[probe & (slots.length - 1)] ||= this.add(parent, label, stack));
      if (this.parent[node] === parent && this.label[node] === label) return node;
    }
  }

  /**
   * The nearest node of `func` from `node` up, or 0.
   * @param {number} node @param {number} func @param {Labels} labels
   */
  ancestorOf(node, func, labels) {
    while (node && labels.function[this.label[node]] !== func) node = this.parent[node];
    return node;
  }

  /** @param {number} parent @param {number} label @param {number} stack */
  add(parent, label, stack) {
    this.parent[this.size] = parent;
    this.label[this.size] = label;
    this.stack[this.size] = stack;
    return this.size++;
  }
}

/**
 * Makes one node of the siblings that have one label.
 * @param {Model} model @param {Labels} labels
 */
export function mergeStacks({ stacks: { parent, frame } }, labels) {
  const trie = new Trie(frame.length + 1);
  const nodeOfStack = new Int32Array(frame.length);
  for (let stack = 0; stack < frame.length; stack++) {
    const above = parent[stack] < 0 ? 0 : nodeOfStack[parent[stack]];
    nodeOfStack[stack] = trie.child(above, labels.ofFrame[frame[stack]], stack);
  }
  return shapeOf(trie, labels, nodeOfStack);
}

/**
 * Merges and hides functions. The last function takes the stacks that lose all their frames.
 * @param {Shape} shape as from mergeStacks @param {Uint8Array} fates
 * @param {boolean} fold whether a call to a function on the stack goes back to it: A B A C is A C
 */
export function reshape(shape, fates, fold) {
  if (!fold && !fates.some(Boolean)) return shape;
  const trie = new Trie(shape.label.length + 1);
  const moved = moveNodes(shape, fates, fold, trie);
  return shapeOf(trie, shape.labels, renumber(shape.nodeOfStack.slice(), moved));
}

/**
 * Returns where in the trie each node's own samples go.
 * @param {Shape} shape @param {Uint8Array} fates @param {boolean} fold @param {Trie} trie
 */
function moveNodes(shape, fates, fold, trie) {
  const above = new Int32Array(shape.label.length);
  const moved = new Int32Array(above.length);
  const isPlaced = new Uint8Array(fates.length);
  for (let old = 1; old < above.length; old++) {
    const func = shape.function[old];
    const stack = shape.stack[old];
    let node = fates[func] === HIDE ? -1 : above[shape.parent[old]];
    if (node >= 0 && fates[func] === KEEP) {
      const earlier = fold && isPlaced[func] ? trie.ancestorOf(node, func, shape.labels) : 0;
      node = earlier || trie.child(node, shape.label[old], stack);
      isPlaced[func] = 1;
    }
    above[old] = node;
    moved[old] = fates[func] === HIDE_SELF ? -1 : node || trie.child(0, fates.length - 1, stack);
  }
  return moved;
}

/** @param {Trie} trie @param {Labels} labels @param {Int32Array} nodeOfStack @returns {Shape} */
function shapeOf(trie, labels, nodeOfStack) {
  const sizes = subtreeSizes(trie.parent, trie.size);
  const numbers = preorderNumbers(trie.parent, sizes);
  const label = scatter(trie.label, numbers);
  return {
    labels,
    label,
    function: labels.suffix.length ? label.map((index) => labels.function[index]) : label,
    parent: renumber(scatter(trie.parent, numbers), numbers),
    end: addPositions(scatter(sizes, numbers)),
    stack: scatter(trie.stack, numbers),
    nodeOfStack: renumber(nodeOfStack, numbers),
  };
}

// Each of these is one loop, which a browser optimizes long before its first run ends.

/** @param {Int32Array} parent @param {number} count */
function subtreeSizes(parent, count) {
  const sizes = new Int32Array(count).fill(1);
  for (let node = count - 1; node > 0; node--) sizes[parent[node]] += sizes[node];
  return sizes;
}

/** @param {Int32Array} parent @param {Int32Array} sizes */
function preorderNumbers(parent, sizes) {
  const numbers = new Int32Array(sizes.length);
  const taken = new Int32Array(sizes.length);
  for (let node = 1; node < sizes.length; node++) {
    numbers[node] = numbers[parent[node]] + 1 + taken[parent[node]];
    taken[parent[node]] += sizes[node];
  }
  return numbers;
}

/** @param {Int32Array} column @param {Int32Array} numbers where each entry goes */
function scatter(column, numbers) {
  const moved = new Int32Array(numbers.length);
  for (let i = 0; i < numbers.length; i++) moved[numbers[i]] = column[i];
  return moved;
}

/** @param {Int32Array} nodes is changed in place @param {Int32Array} numbers */
function renumber(nodes, numbers) {
  for (let i = 0; i < nodes.length; i++) if (nodes[i] > 0) nodes[i] = numbers[nodes[i]];
  return nodes;
}

/** @param {Int32Array} column is changed in place */
function addPositions(column) {
  for (let i = 0; i < column.length; i++) column[i] += i;
  return column;
}
