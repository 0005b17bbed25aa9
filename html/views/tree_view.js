// The call tree and the inverted tree as rows.
import { derived } from "../data/analysis.js";
import { hueOf } from "../data/model.js";
import { ALL_LEVELS, listUntil, MAX_ROWS, NEAR_ROWS, Outline } from "../data/outline.js";
import { hotNode, largeEnough } from "../data/tree.js";
import { grouped, captionText, percentText, placeText } from "../data/words.js";
import { capitalized, element, fill, nameElement, onKey, swatch, withBar } from "./dom.js";
import { RowList } from "./row_list.js";
import { drawScopeBar } from "./scope_bar.js";
/** @import { App } from "../app.js" */
/** @import { Model } from "../data/model.js" */
/** @import { Filter, Rows } from "../data/outline.js" */
/** @import { Tree } from "../data/tree.js" */

const INDENT = 14;
/** In milliseconds: the wait before the rows far from the selection are listed, and each spell. */
const LISTING_DELAY = 100;
const LISTING_SPELL = 6;

/** @param {Model} model @param {Tree} tree @param {number} node */
export function hueOfNode(model, tree, node) {
  const func = tree.scope.captions.function[tree.caption[node]];
  if (tree.isInverted) return hueOf(model, func);
  return hueOf(model, func, model.categoryOfStack[tree.scope.stack[node]]);
}

export class TreeView {
  /** @type {Rows} */
  rows;
  /** Why rows are missing, if they are. */
  remark = "";
  /** What the rows were last made for. @type {{selection?: object, isShown?: object}} */
  #drawn = {};
  #listingTimer = 0;

  /** @param {App} app @param {() => Tree} treeOf @param {string} caption */
  constructor(app, treeOf, caption) {
    const { state } = app;
    this.app = app;
    this.tree = treeOf;
    /** @type {RowList} */
    this.list = new RowList("tree", caption, {
      draw: (first, limit) => this.#drawRows(first, limit),
      select: (row) => this.#select(row),
      click: (row, target) => (target.matches(".twisty") ? this.#toggle(row) : this.#select(row)),
      activate: (row) => this.#toggle(row),
      selectEnd: (isLast) => app.selectNode(treeOf(), this.outline.endNode(this.isShown(), isLast)),
    });
    this.element = this.list.element;
    onKey(this.element, (key) => this.#press(key));
    fill(this.list.head, this.#headings());

    this.isShown = derived(
      () => [treeOf(), state.minPercent, state.minCount],
      () => largeEnough(treeOf(), treeOf().weight[treeOf().top], state),
    );
    this.selection = derived(
      () => [treeOf(), app.analysis.selection().function, app.analysis.selection().at],
      () => ({ node: app.selectedNode(treeOf()) }),
    );
    this.outline = this.#createOutline();
    this.rows = this.#nearRows(() => false, 0);
  }

  /** @param {Outline} [previous] */
  #createOutline(previous) {
    const tree = this.tree();
    const { depth } = this.app.state;
    const outline = new Outline(tree, depth);
    if (tree.isInverted) {
      if (tree.top && !depth) outline.open(tree.top, 1);
    } else {
      const isSameDepth = previous?.depth === depth;
      if (isSameDepth) outline.copy(previous);
      const hot = depth ? 0 : hotNode(tree);
      if (hot) outline.reveal(tree.children(hot)[0] ?? hot);
    }
    return outline;
  }

  render() {
    const { state } = this.app;
    const selection = this.selection();
    const isNewTree = this.outline.tree !== this.tree();
    const isNewOutline = isNewTree || this.outline.depth !== state.depth;
    if (isNewOutline) this.outline = this.#createOutline(this.outline);
    // A chosen depth wins over the selection, until the selection moves.
    const isFresh = isNewOutline || !this.#drawn.selection;
    const shouldReveal = isFresh ? !state.depth : selection !== this.#drawn.selection;
    const wasClosed = shouldReveal && this.outline.reveal(selection.node);
    const isNewRows = isNewOutline || wasClosed || this.isShown() !== this.#drawn.isShown;
    const hasMoved = selection !== this.#drawn.selection;
    this.#drawn = { selection, isShown: this.isShown() };
    const before = isNewTree ? -1 : this.rows.node.indexOf(selection.node);
    if (isNewRows || this.element.ariaBusy || (hasMoved && this.#isNearCut(before))) {
      this.rows = this.#nearRows(this.isShown(), selection.node);
      this.remark = "";
      this.#listTheRest(selection.node);
    }
    const row = this.rows.node.indexOf(selection.node);
    const isLost = row < 0 && isNewRows;
    const shift = isLost ? -Infinity : row < 0 || before < 0 ? 0 : row - before;
    this.list.show(this.rows.node.length, row, true, shift);
  }

  /** Tells whether a row is missing, or too close to rows that are. @param {number} row */
  #isNearCut(row) {
    const { node, isCutAbove, isCutBelow } = this.rows;
    const isNearEnd = row < 0 || node.length - row < NEAR_ROWS / 2;
    return (isCutAbove && row < NEAR_ROWS / 2) || (isCutBelow && isNearEnd);
  }

  /** @param {Filter} isShown @param {number} node */
  #nearRows(isShown, node) {
    return /** @type {Rows} */ (
      listUntil(this.outline.list(isShown, node, 2 * NEAR_ROWS), Infinity)
    );
  }

  /**
   * Only the scroll bar needs the rows that are far away, so they are listed between the reader's
   * actions. The tree is busy until then.
   * @param {number} around the node that the present rows were listed around
   */
  #listTheRest(around) {
    clearTimeout(this.#listingTimer);
    this.element.ariaBusy = this.rows.isCutAbove || this.rows.isCutBelow ? "true" : null;
    const listing = this.outline.list(this.isShown(), around, MAX_ROWS);
    const goOn = () => {
      if (!this.element.isConnected || !this.element.ariaBusy) return;
      const rows = listUntil(listing, performance.now() + LISTING_SPELL);
      if (rows) this.#showAll(rows);
      else this.#listingTimer = setTimeout(goOn);
    };
    this.#listingTimer = setTimeout(goOn, LISTING_DELAY);
  }

  /** Leaves what is in sight where it is. @param {Rows} rows hold the present ones */
  #showAll(rows) {
    const shift = rows.node.indexOf(this.rows.node[0]);
    this.rows = rows;
    this.element.ariaBusy = null;
    this.list.extend(rows.node.length, shift);
    if (!rows.isCutAbove && !rows.isCutBelow) return;
    this.remark = `Only ${grouped(MAX_ROWS)} rows around the selection are listed.`;
    drawScopeBar(this.app, this.remark);
  }

  get isEmpty() {
    return !this.rows.node.length;
  }

  expandSelected() {
    if (this.list.selected >= 0) this.#open(this.list.selected, ALL_LEVELS);
  }

  /** @param {number} row */
  #select(row) {
    this.app.selectNode(this.tree(), this.rows.node[row]);
  }

  /** @param {number} row */
  #isOpen(row) {
    return this.rows.level[row + 1] > this.rows.level[row];
  }

  /** @param {number} row */
  #toggle(row) {
    this.#open(row, this.#isOpen(row) ? 0 : 1);
  }

  /** @param {number} row @param {number} levels */
  #open(row, levels) {
    this.outline.open(this.rows.node[row], levels);
    this.#drawn.isShown = undefined;
    this.#select(row);
  }

  /** @param {string} key */
  #press(key) {
    const row = this.list.selected;
    if (row < 0) return false;
    if (key === "*" || key === "e") {
      this.expandSelected();
    } else if (key === " ") {
      this.#toggle(row);
    } else if (key === "ArrowRight") {
      if (this.#isOpen(row)) this.#select(row + 1);
      else this.#open(row, 1);
    } else if (key === "ArrowLeft") {
      const { level } = this.rows;
      if (this.#isOpen(row)) this.#open(row, 0);
      else if (level[row]) this.#select(level.lastIndexOf(level[row] - 1, row));
    } else {
      return false;
    }
    return true;
  }

  #headings() {
    const { count, weight } = this.app.words;
    const counts = ["count", `${capitalized(count)}s`];
    const own = ["self-weight", `Self ${weight}`];
    const columns = this.tree().isInverted
      ? [["share", "Self"], counts, own, ["caption", "Function, then its callers"]]
      : [["share", "Total"], counts, ["self", "Self"], own, ["caption", "Function"]];
    return columns.map(([name, text]) => element("span", name, text));
  }

  /** @param {number} node */
  #numberCells(node) {
    const tree = this.tree();
    const { words, model } = this.app;
    const whole = tree.weight[tree.top];
    const weight = tree.weight[node];
    const share = withBar(element("span", "share", percentText(weight, whole)), weight / whole);
    // Samples add up towards the root; calls do not.
    const isOwnCount = model.counts === "calls" && !tree.isInverted;
    const count = element(
      "span",
      "count",
      grouped((isOwnCount ? tree.scope.selfCount : tree.count)[node]),
    );
    if (tree.isInverted)
      return [share, count, element("span", "self-weight", words.weightText(weight))];
    const own = tree.scope.selfWeight[node];
    return [
      share,
      count,
      withBar(element("span", "self", own > 0 && percentText(own, whole)), own / whole),
      element("span", "self-weight", own > 0 && words.weightText(own)),
    ];
  }

  /**
   * Where the rows in sight are too deep to indent in full, only the levels among them count.
   * @param {number} first @param {number} limit
   */
  #drawRows(first, limit) {
    const levels = this.rows.level.subarray(first, limit);
    const room = 0.4 * (this.list.head.lastElementChild?.clientWidth ?? 0);
    const inSight = [...new Set(levels)].sort((a, b) => a - b);
    const fits = Math.max(0, ...levels) * INDENT <= room;
    const step = Math.min(INDENT, room / inSight.length);
    return Array.from(levels, (level, i) =>
      this.#drawRow(first + i, fits ? level * INDENT : step * inSight.indexOf(level)),
    );
  }

  /** @param {number} row @param {number} indent */
  #drawRow(row, indent) {
    const { model, analysis } = this.app;
    const tree = this.outline.tree;
    const { captions } = tree.scope;
    const node = this.rows.node[row];
    const caption = tree.caption[node];
    const func = captions.function[caption];
    const place = placeText(model, func, captions.line(caption));
    const canOpen = this.#isOpen(row) || tree.children(node).some(this.isShown());
    const name = element(
      "span",
      "caption",
      element("i", canOpen ? "twisty" : "leaf"),
      swatch(hueOfNode(model, tree, node)),
      nameElement(captionText(model, captions, caption), place),
      element("span", "place", place),
    );
    name.style.paddingLeft = `${indent}px`;
    const attributes = {
      role: "treeitem",
      class: analysis.matches()?.isMatch[func] ? "row match" : "row",
      "aria-level": this.rows.level[row] + 1,
      "aria-posinset": this.rows.position[row],
      "aria-setsize": this.rows.siblings[row],
      "aria-expanded": canOpen ? this.#isOpen(row) : undefined,
    };
    return element("div", attributes, ...this.#numberCells(node), name);
  }
}
