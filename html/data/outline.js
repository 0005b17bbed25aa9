// Which nodes of a tree are open, and the rows that result.
import { outermostOf, pathTo } from "./tree.js";
/** @import { Tree } from "./tree.js" */

/**
 * @typedef {object} Rows One entry in each column for each row, from the top.
 * @property {Int32Array} node
 * @property {Int32Array} level from 0
 * @property {Int32Array} position among its siblings, from 1
 * @property {Int32Array} siblings how many, itself included
 */

/** Browsers cannot scroll over many more. */
export const MAX_ROWS = 500_000;
export const ALL_LEVELS = 2 ** 29;

export class Outline {
  /**
   * How many levels are open below a node. One without an entry has one less than its parent.
   * @type {Map<number, number>}
   */
  levels = new Map();

  /** @param {Tree} tree @param {number} depth how many levels of rows are shown */
  constructor(tree, depth) {
    this.tree = tree;
    this.depth = depth;
  }

  /** Opens what is open in an outline of another call tree. @param {Outline} other */
  copy(other) {
    for (const [node, levels] of other.levels) {
      const [stack] = other.tree.placeOf(node);
      this.levels.set(this.tree.scope.nodeOfStack[stack], levels);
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
  }

  /** At most MAX_ROWS. @param {(node: number) => boolean} isShown @returns {Rows} */
  rows(isShown) {
    const column = () => new Int32Array(MAX_ROWS);
    const [node, level, position, siblings] = Array.from({ length: 4 }, column);
    const shown = (/** @type {number[]} */ nodes) =>
      nodes.every(isShown) ? nodes : nodes.filter(isShown);
    const open = [{ nodes: shown(outermostOf(this.tree)), done: 0, levels: this.depth }];
    let size = 0;
    while (open.length && size < MAX_ROWS) {
      const list = open[open.length - 1];
      if (list.done === list.nodes.length) {
        open.pop();
        continue;
      }
      const current = (node[size] = list.nodes[list.done]);
      level[size] = open.length - 1;
      position[size] = ++list.done;
      siblings[size++] = list.nodes.length;
      const levels = this.levels.get(current) ?? list.levels - 1;
      const children = levels > 0 && this.tree.children(current);
      if (children && children.length) open.push({ nodes: shown(children), done: 0, levels });
    }
    return { node: node.subarray(0, size), level: level.subarray(0, size), position, siblings };
  }
}
