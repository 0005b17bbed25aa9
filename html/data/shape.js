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
    const hash = Math.imul(Math.imul(parent, 0x85ebca6b) + label, 0x9e3779b1);
    for (let probe = hash ^ (hash >>> 15); ; probe++) {
      const node = (slots[probe & (slots.length - 1)] ||= this.add(parent, label, stack));
      if (this.parent[node] === parent && this.label[node] === label) return node;
    }
  }

  /** The nearest node of `func` from `node` up, or 0. @param {number} node @param {number} func @param {Labels} labels */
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
 * @param {Model} model @param {Labels} labels @param {Uint8Array} fates
 * @param {boolean} fold whether a call to a function on the stack goes back to it: A B A C is A C
 * @returns {Shape}
 */
export function mergeStacks({ stacks, frames, functions }, labels, fates, fold) {
  const count = stacks.frame.length;
  const trie = new Trie(count + 2);
  const above = new Int32Array(count);
  const nodeOfStack = new Int32Array(count);
  const isPlaced = new Uint8Array(functions.length);
  for (let stack = 0; stack < count; stack++) {
    const frame = stacks.frame[stack];
    const func = frames.function[frame];
    const fate = fates[func];
    let node = stacks.parent[stack] < 0 ? 0 : above[stacks.parent[stack]];
    if (fate === HIDE) node = -1;
    if (node >= 0 && fate === KEEP) {
      const earlier = fold && isPlaced[func] && trie.ancestorOf(node, func, labels);
      node = earlier || trie.child(node, labels.ofFrame[frame], stack);
      isPlaced[func] = 1;
    }
    above[stack] = node;
    nodeOfStack[stack] =
      fate === HIDE_SELF ? -1 : node || trie.child(0, functions.length - 1, stack);
  }
  return { labels, ...inPreorder(trie, nodeOfStack) };
}

/** @param {Trie} trie @param {Int32Array} nodeOfStack is renumbered in place */
function inPreorder(trie, nodeOfStack) {
  const sizes = new Int32Array(trie.size).fill(1);
  for (let old = trie.size - 1; old > 0; old--) sizes[trie.parent[old]] += sizes[old];

  const column = () => new Int32Array(trie.size);
  const [numbers, label, parent, stack, end] = Array.from({ length: 5 }, column);
  // Until all of a node's children have their numbers, its `end` is where the next one goes.
  end[0] = 1;
  for (let old = 1; old < trie.size; old++) {
    const above = numbers[trie.parent[old]];
    const node = (numbers[old] = end[above]);
    end[above] += sizes[old];
    end[node] = node + 1;
    parent[node] = above;
    label[node] = trie.label[old];
    stack[node] = trie.stack[old];
  }
  for (let i = 0; i < nodeOfStack.length; i++) {
    if (nodeOfStack[i] > 0) nodeOfStack[i] = numbers[nodeOfStack[i]];
  }
  return { label, parent, stack, end, nodeOfStack };
}
