// Where the boxes of a flame graph go.
/** @import { Tree } from "./tree.js" */

/** @typedef {{node: number, x: number, width: number}} Slab Node 0 is "too small to draw". */

/**
 * The slabs of each depth, from the left. None is narrower than a pixel.
 * @param {Tree} tree @param {number} width in pixels @param {(node: number) => boolean} isShown
 */
export function layOutFlame(tree, width, isShown) {
  const scale = width / tree.weight[0];
  /** @param {number[]} nodes @param {number} x @param {Slab[]} row */
  const place = (nodes, x, row) => {
    let rest = 0;
    for (const node of nodes) {
      const pixels = tree.weight[node] * scale;
      if (pixels >= 1 && isShown(node)) {
        row.push({ node, x, width: pixels });
        x += pixels;
      } else {
        rest += pixels;
      }
    }
    if (rest >= 1) row.push({ node: 0, x, width: rest });
  };

  /** @type {Slab[][]} */
  const rows = [[]];
  place(tree.children(0), 0, rows[0]);
  for (let depth = 0; rows[depth].length; depth++) {
    rows.push([]);
    for (const { node, x } of rows[depth]) if (node) place(tree.children(node), x, rows[depth + 1]);
  }
  return rows.slice(0, -1);
}
