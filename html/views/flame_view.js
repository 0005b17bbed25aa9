// The flame graph, with callers above their callees. To zoom is to make a node the root.
import { derived } from "../data/analysis.js";
import { changeText, directionOf } from "../data/change.js";
import { layOutFlame } from "../data/flame.js";
import { amountAt, pathTo } from "../data/tree.js";
import { amountText, captionText, percentText, placeText } from "../data/words.js";
import { Chart } from "./chart.js";
import { onKey } from "./dom.js";
import { hueOfNode, shownNodes } from "./tree_view.js";
/** @import { App } from "../app.js" */
/** @import { Amount } from "../data/model.js" */
/** @import { Scope } from "../data/scope.js" */
/** @import { Box } from "./chart.js" */

export class FlameView {
  remark = "";

  /** @param {App} app */
  constructor(app) {
    const { tree } = app.analysis;
    this.app = app;
    this.tree = tree;
    this.chart = new Chart("Flame graph", {
      boxes: (first, limit) => this.#boxes(first, limit),
      describe: (node) => this.#describe(node),
      select: (node) => app.selectNode(tree(), node),
      activate: (node) => app.setRoot(tree(), node),
      resized: () => this.render(),
    });
    this.element = this.chart.element;
    onKey(this.element, (key) => this.#press(key));
    this.selection = derived(
      () => [app.analysis.selection()],
      () => {
        const item = app.selectedNode(tree());
        return { item, row: pathTo(tree(), item).length - 1 };
      },
    );
    const isShown = shownNodes(app, tree, () => this.selection().item);
    this.layout = derived(
      () => [isShown(), this.chart.width],
      () => ({ rows: layOutFlame(tree(), this.chart.width, isShown()) }),
    );
  }

  render() {
    const selection = this.selection();
    const isDrawn = this.layout().rows[selection.row]?.some(({ node }) => node === selection.item);
    const key = "Widths are of before and after together. Red grew, and blue shrank. ";
    this.remark =
      (this.tree().scope.sides.length ? key : "") +
      (selection.item && !isDrawn ? "The selection is too small to draw; Enter zooms to it." : "");
    this.chart.show(this.layout().rows.length, selection.item ? selection : undefined);
  }

  get isEmpty() {
    return !this.layout().rows.length;
  }

  /** @param {number} first @param {number} limit @returns {Box[]} */
  #boxes(first, limit) {
    const { model, analysis } = this.app;
    const tree = this.tree();
    const selected = this.selection().item;
    const isMatch = analysis.matches()?.isMatch;
    const hueAt = (/** @type {number} */ node) =>
      tree.scope.sides.length
        ? directionOf(model, tree.sidesOf(node))
        : hueOfNode(model, tree, node);
    return this.layout()
      .rows.slice(first, limit)
      .flatMap((slabs, i) =>
        slabs.map(({ node, x, width }) => ({
          item: node || -1,
          row: first + i,
          x,
          width,
          hue: node ? hueAt(node) : "faint",
          text: () =>
            node ? captionText(model, tree.scope.captions, tree.caption[node]) : "smaller calls",
          isSelected: node > 0 && node === selected,
          isDimmed: isMatch && !isMatch[tree.scope.function[node]],
        })),
      );
  }

  /** @param {number} node */
  #describe(node) {
    const { model } = this.app;
    const { scope } = this.tree();
    const func = scope.function[node];
    const selfOf = (/** @type {Scope} */ { selfCount: count, selfWeight: weight }) =>
      amountAt({ count, weight }, node);
    /** @param {string} title @param {(scope: Scope) => Amount} amountOf */
    const line = (title, amountOf) =>
      scope.sides.length
        ? `${title} ${changeText(model, scope.sides.map(amountOf))}`
        : `${title} ${percentText(amountOf(scope).weight, scope.total.weight)}: ${amountText(model, amountOf(scope))}`;
    // Samples add up towards the root; calls do not.
    const totalOf = (/** @type {Scope} */ side) => ({
      count: (model.counts === "calls" ? side.selfCount : side.count)[node],
      weight: side.weight[node],
    });
    return [
      captionText(model, scope.captions, scope.caption[node]),
      line("Total", totalOf),
      line("Self", selfOf),
      placeText(model, func, scope.captions.line(scope.caption[node])),
    ].filter(Boolean);
  }

  /** @param {string} key */
  #press(key) {
    if (key === "Enter") this.app.rootAtSelection();
    if (!key.startsWith("Arrow")) return key === "Enter";
    const tree = this.tree();
    const { item, row } = this.selection();
    const drawn = (this.layout().rows[Math.max(row, 0)] ?? [])
      .map((slab) => slab.node)
      .filter(Boolean);
    const moves = {
      ArrowUp: row > 0 ? tree.parent[item] : 0,
      ArrowDown: tree.children(item)[0],
      ArrowLeft: drawn[drawn.indexOf(item) - 1],
      ArrowRight: drawn[drawn.indexOf(item) + 1],
    };
    const node = item ? moves[/** @type {keyof moves} */ (key)] : drawn[0];
    if (node) this.app.selectNode(tree, node);
    return true;
  }
}
