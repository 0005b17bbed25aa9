// Which nodes of a tree are open, and the rows that result.
import { pathTo } from "./tree.js";
/** @import { Place } from "./transforms.js" */
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Rows Consecutive rows, with one entry in each column for each.
 * @property {Int32Array} node
 * @property {Int32Array} level from 0
 * @property {Int32Array} position among its siblings, from 1
 * @property {Int32Array} siblings how many, itself included
 * @property {boolean} isCutAbove
 * @property {boolean} isCutBelow
 *
 * @typedef {(node: number) => boolean} Filter
 */

/** Browsers cannot scroll over many more. */
export const MAX_ROWS = 500_000;
/** A list has at least this many rows on each side of the one that it is made around. */
export const NEAR_ROWS = 250;
export const ALL_LEVELS = 2 ** 29;
const ROWS_PER_PAUSE = 64;

/** Steps from row to row, and looks at no more of the tree than it passes. */
class Cursor {
  /** The siblings at each level down to the row. @type {{nodes: number[], at: number, levels: number}[]} */
  lists = [];

  /** Starts at the first row. @param {Outline} outline @param {Filter} isShown */
  constructor(outline, isShown) {
    this.outline = outline;
    this.isShown = isShown;
    this.#push(outline.tree.children(0), outline.depth);
  }

  get list() {
    return this.lists[this.lists.length - 1];
  }

  /** 0 if there are no rows. */
  get node() {
    return this.list?.nodes[this.list.at] ?? 0;
  }

  /** @param {number[]} nodes @param {number} levels */
  #push(nodes, levels) {
    if (!nodes.every(this.isShown)) nodes = nodes.filter(this.isShown);
    return nodes.length > 0 && this.lists.push({ nodes, at: 0, levels }) > 0;
  }

  /** Goes to the first child. Like each move, it tells whether there was such a row. */
  #enter() {
    const levels = this.outline.levels.get(this.node) ?? this.list.levels - 1;
    return levels > 0 && this.#push(this.outline.tree.children(this.node), levels);
  }

  /** Goes to the last row below this one. */
  sink() {
    while (this.#enter()) this.list.at = this.list.nodes.length - 1;
  }

  /** Goes from the first row to that of `node`, if it has one. @param {number} node */
  seek(node) {
    for (const step of pathTo(this.outline.tree, node)) {
      this.list.at = this.list.nodes.indexOf(step);
      if (this.list.at < 0 || step === node || !this.#enter()) break;
    }
    if (this.node === node) return;
    this.lists.length = 1;
    this.list.at = 0;
  }

  next() {
    if (this.#enter()) return true;
    while (this.list && ++this.list.at === this.list.nodes.length) this.lists.pop();
    return this.lists.length > 0;
  }

  previous() {
    if (!this.list.at) return this.lists.length > 1 && Boolean(this.lists.pop());
    this.list.at--;
    this.sink();
    return true;
  }
}

export class Outline {
  /**
   * How many levels are open below a node. One without an entry has one less than its parent.
   * @type {Map<number, number>}
   */
  levels = new Map();
  /**
   * What the reader has opened or closed, in that order. A place outlasts the tree.
   * @type {Map<number, {place: Place, levels: number}>}
   */
  #byHand = new Map();

  /** @param {Tree} tree @param {number} depth how many levels of rows are shown */
  constructor(tree, depth) {
    this.tree = tree;
    this.depth = depth;
  }

  /** Repeats what the reader did to another outline. @param {Outline} other */
  copy(other) {
    for (const [old, { place, levels }] of other.#byHand) {
      const node = other.tree === this.tree ? old : this.tree.nodeAt(place);
      if (node) this.open(node, levels);
    }
  }

  /** Opens the ancestors of `node`, and tells whether any was closed. @param {number} node */
  reveal(node) {
    let levels = this.depth;
    let wasClosed = false;
    for (const ancestor of pathTo(this.tree, node).slice(0, -1)) {
      levels = this.levels.get(ancestor) ?? levels - 1;
      if (levels > 0) continue;
      this.levels.set(ancestor, (levels = 1));
      wasClosed = true;
    }
    return wasClosed;
  }

  /** @param {number} node @param {number} levels 0 closes it */
  open(node, levels) {
    if (levels > 1) {
      // A parent has a lower number than its children.
      const below = new Set([node]);
      for (const other of [...this.levels.keys()].sort((a, b) => a - b)) {
        let above = other;
        while (above > node && !below.has(above)) above = this.tree.parent[above];
        if (!below.has(above)) continue;
        below.add(other);
        this.levels.delete(other);
      }
    }
    this.levels.set(node, levels);
    this.#byHand.delete(node);
    this.#byHand.set(node, { place: this.tree.placeOf(node), levels });
  }

  /** The node of the first row or of the last. @param {Filter} isShown @param {boolean} isLast */
  endNode(isShown, isLast) {
    const cursor = new Cursor(this, isShown);
    if (isLast && cursor.node) {
      cursor.list.at = cursor.list.nodes.length - 1;
      cursor.sink();
    }
    return cursor.node;
  }

  /**
   * Lists rows around that of `around`, or from the top if it has none. It yields now and then, so
   * that the caller can spread the work.
   * @param {Filter} isShown @param {number} around @param {number} most
   * @returns {Generator<void, Rows>}
   */
  *list(isShown, around, most) {
    const cursor = new Cursor(this, isShown);
    let hasMore = cursor.node > 0;
    if (hasMore) cursor.seek(around);
    for (let above = 1; hasMore && above <= most - NEAR_ROWS && cursor.previous(); above++) {
      if (above % ROWS_PER_PAUSE === 0) yield;
    }
    const isCutAbove = hasMore && (cursor.lists.length > 1 || cursor.list.at > 0);
    const [node, level, position, siblings] = Array.from({ length: 4 }, () => new Int32Array(most));
    let size = 0;
    for (; hasMore && size < most; hasMore = cursor.next()) {
      node[size] = cursor.node;
      level[size] = cursor.lists.length - 1;
      position[size] = cursor.list.at + 1;
      siblings[size++] = cursor.list.nodes.length;
      if (size % ROWS_PER_PAUSE === 0) yield;
    }
    const listed = { node: node.subarray(0, size), level: level.subarray(0, size) };
    return { ...listed, position, siblings, isCutAbove, isCutBelow: hasMore };
  }
}

/**
 * Goes on with a listing, and returns its rows unless the clock reaches the deadline first.
 * @param {Generator<void, Rows>} listing @param {number} deadline as from performance.now()
 */
export function listUntil(listing, deadline) {
  for (;;) {
    const step = listing.next();
    if (step.done) return step.value;
    if (performance.now() > deadline) return undefined;
  }
}
