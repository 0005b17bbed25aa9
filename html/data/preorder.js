// The profile's stacks in preorder, with their tallies: what every shape is made from.
import { labelOfSets } from "./labels.js";
/** @import { Model } from "./model.js" */

/**
 * @typedef {Record<"node" | "thread" | "labels" | "bucket", Int32Array> &
 *   Record<"count" | "weight", Float64Array>} Tallies
 *
 * @typedef {object} Preorder Node 0 stands above all stacks.
 * @property {Int32Array} stack -1 for the frame of a label
 * @property {Int32Array} frame
 * @property {Int32Array} function
 * @property {Int32Array} folding as in the model
 * @property {Int32Array} parent
 * @property {Int32Array} end the node after its last descendant
 * @property {Tallies} tallies in the order of their nodes, so that weighing never jumps about
 */

/**
 * Where each item goes in a stable sort by its key.
 * @param {ArrayLike<number>} keys @param {number} limit is above all of them
 */
function placesByKey(keys, limit) {
  const next = new Int32Array(limit + 1);
  for (let i = 0; i < keys.length; i++) next[keys[i] + 1]++;
  for (let key = 1; key < limit; key++) next[key] += next[key - 1];
  const places = new Int32Array(keys.length);
  for (let i = 0; i < keys.length; i++) places[i] = next[keys[i]]++;
  return places;
}

/**
 * @param {Tallies} from @param {Int32Array} places
 * @returns {Tallies}
 */
function reordered(from, places) {
  const [node, thread, labels, bucket] = [0, 1, 2, 3].map(() => new Int32Array(places.length));
  const [count, weight] = [0, 1].map(() => new Float64Array(places.length));
  for (let i = 0; i < places.length; i++) {
    const at = places[i];
    node[at] = from.node[i];
    thread[at] = from.thread[i];
    labels[at] = from.labels[i];
    bucket[at] = from.bucket[i];
    count[at] = from.count[i];
    weight[at] = from.weight[i];
  }
  return { node, thread, labels, bucket, count, weight };
}

/** @param {{parent: Int32Array, end: Int32Array}} nodes @param {number} size */
export function findEnds({ parent, end }, size) {
  end.fill(0, 0, size);
  end[0] = size;
  for (let node = size - 1; node > 0; node--) {
    end[node] = Math.max(end[node], node + 1);
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
}

/** @param {number} size */
function createOrder(size) {
  const column = () => new Int32Array(size);
  const [stack, frame, parent, end] = [column(), column(), column(), column()];
  return { stack, frame, parent, end, function: column(), folding: column() };
}

// A browser optimizes a function with one long loop much sooner than one with several.

/** The size of each stack's subtree, by the stack plus 1. @param {Int32Array} parents */
function subtreeSizes(parents) {
  const sizes = new Int32Array(parents.length + 1).fill(1);
  for (let stack = parents.length - 1; stack >= 0; stack--)
    sizes[parents[stack] + 1] += sizes[stack + 1];
  return sizes;
}

/**
 * Fills in the shape of the tree, and returns each stack's node, by the stack plus 1. A stack comes
 * after its parent, and takes the next free stretch of its parent's.
 * @param {Int32Array} parents @param {Omit<Preorder, "tallies">} order
 */
function numberStacks(parents, { parent, end, stack: stackOf }) {
  // Once a stack has its node, its size gives way to the first free node below it.
  const free = subtreeSizes(parents);
  const nodeOf = new Int32Array(free.length);
  end[0] = free[0];
  free[0] = 1;
  for (let stack = 0; stack < parents.length; stack++) {
    const above = parents[stack] + 1;
    const node = (nodeOf[stack + 1] = free[above]);
    end[node] = free[above] += free[stack + 1];
    free[stack + 1] = node + 1;
    parent[node] = nodeOf[above];
    stackOf[node] = stack;
  }
  return nodeOf;
}

/**
 * @param {Int32Array} into @param {number} size @param {Int32Array} indexes
 * @param {Int32Array} values
 */
export function gather(into, size, indexes, values) {
  for (let i = 0; i < size; i++) into[i] = values[indexes[i]];
  return into;
}

/** @param {Model} model @returns {Preorder} */
export function preorderOf({ stacks, frames, tallies, foldingOfStack }) {
  const size = stacks.parent.length + 1;
  const order = createOrder(size);
  const nodeOf = numberStacks(new Int32Array(stacks.parent), order).subarray(1);
  const below = order.stack.subarray(1);
  const frame = gather(order.frame.subarray(1), size - 1, below, new Int32Array(stacks.frame));
  gather(order.function.subarray(1), size - 1, frame, new Int32Array(frames.function));
  gather(order.folding.subarray(1), size - 1, below, new Int32Array(foldingOfStack));
  const node = tallies.stack.slice();
  gather(node, node.length, node, nodeOf);
  return { ...order, tallies: reordered({ ...tallies, node }, placesByKey(node, size)) };
}

/** A copy of the plain tree under each label, with only the nodes that its samples need. */
class Copies {
  size = 1;
  /** For each copy, the plain node. That of a label's frame is 0. */
  original = new Int32Array(1);
  parent = new Int32Array(1);

  /** @param {Preorder} plain */
  constructor(plain) {
    this.plain = plain;
    /** For each plain node, its latest copy. */
    this.copyOf = new Int32Array(plain.parent.length);
  }

  /**
   * Adds a label's tree, and returns the node of its frame.
   * @param {Int32Array} leaves of its tallies, rising; each is replaced by its copy
   */
  add(leaves) {
    const top = this.size;
    if (this.parent.length < top + this.copyOf.length) {
      for (const name of /** @type {const} */ (["original", "parent"])) {
        const larger = new Int32Array(2 * top + this.copyOf.length);
        larger.set(this[name]);
        this[name] = larger;
      }
    }
    this.copyOf[0] = top;
    this.size = this.#copyPaths(leaves, top);
    return top;
  }

  /** Returns the new size. @param {Int32Array} leaves @param {number} top */
  #copyPaths(leaves, top) {
    const { copyOf, original, parent } = this;
    const above = this.plain.parent;
    let size = top + 1;
    for (let i = 0; i < leaves.length; i++) {
      let known = leaves[i];
      for (; copyOf[known] < top; known = above[known]) size++;
      for (let old = leaves[i], node = size - 1; old !== known; old = above[old], node--) {
        copyOf[(original[node] = old)] = node;
        parent[node] = above[old] === known ? copyOf[known] : node - 1;
      }
      leaves[i] = copyOf[leaves[i]];
    }
    return size;
  }
}

/**
 * Starts each stack with a frame [KEY VALUE], as --by does.
 * @param {Model} model @param {Preorder} plain @param {string} key @returns {Preorder}
 */
export function groupedBy(model, plain, key) {
  const labelOfSet = labelOfSets(model, key);
  const { length } = plain.tallies.node;
  const labels = gather(new Int32Array(length), length, plain.tallies.labels, labelOfSet);
  const tallies = reordered(plain.tallies, placesByKey(labels, model.labels.length));
  gather(labels, length, tallies.labels, labelOfSet);
  const copies = new Copies(plain);
  const tops = [];
  for (let first = 0, limit; first < length; first = limit) {
    limit = labels.lastIndexOf(labels[first]) + 1;
    tops.push({ node: copies.add(tallies.node.subarray(first, limit)), label: labels[first] });
  }
  const order = createOrder(copies.size);
  for (const name of /** @type {const} */ (["stack", "frame", "function", "folding"]))
    gather(order[name], copies.size, copies.original, plain[name]);
  for (const { node, label } of tops) {
    order.stack[node] = -1;
    order.frame[node] = model.firstLabelFrame + label;
    order.function[node] = model.firstLabelFunction + label;
  }
  order.parent.set(copies.parent.subarray(0, copies.size));
  findEnds(order, copies.size);
  return { ...order, tallies };
}
