// The call tree and the inverted tree as rows.
import { derived } from "../data/analysis.js";
import { hueOf } from "../data/model.js";
import { ALL_LEVELS, listUntil, MAX_ROWS, NEAR_ROWS, Outline } from "../data/outline.js";
import { isInScope } from "../data/scope.js";
import { hotNode, largeEnough, pathTo } from "../data/tree.js";
import { besideText, grouped, captionText, percentText, placeText } from "../data/words.js";
import { changeCells, CHANGE_HEADINGS, flagOf } from "./cells.js";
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
  return hueOf(
    model,
    func,
    tree.isInverted ? undefined : model.isCollecting[tree.scope.stack[node]],
  );
}

/**
 * Returns what gives the filter of the thresholds, which spare the way to the node that the reader
 * has selected. The filter is a new one only when it passes other nodes.
 * @param {App} app @param {() => Tree} treeOf @param {() => number} selectedNode
 */
export function shownNodes({ state }, treeOf, selectedNode) {
  const isLarge = derived(
    () => [treeOf(), state.minPercent, state.minCount],
    () => largeEnough(treeOf(), treeOf().weight[0], state),
  );
  const spared = () => (state.function >= 0 && !isLarge()(selectedNode()) ? selectedNode() : 0);
  return derived(
    () => [isLarge(), spared()],
    () => {
      const [large, path] = [isLarge(), new Set(pathTo(treeOf(), spared()))];
      return path.size ? (/** @type {number} */ node) => large(node) || path.has(node) : large;
    },
  );
}

export class TreeView {
  /** @type {Rows} */
  rows;
  /** Why rows are missing, if they are. */
  #remarks = { selection: "", cut: "" };
  /** Set when the selection is moved within the rows, which then stay as they are. */
  #isOwnMove = false;
  /** What the rows were last made for. @type {{selection?: object, isShown?: object}} */
  #drawn = {};
  #listingTimer = 0;

  /** @param {App} app @param {() => Tree} treeOf @param {string} caption */
  constructor(app, treeOf, caption) {
    this.app = app;
    this.tree = treeOf;
    /** @type {RowList} */
    this.list = new RowList("tree", caption, {
      draw: (first, limit) => this.#drawRows(first, limit),
      select: (row) => this.#select(row),
      click: (row, target) => (target.matches(".twisty") ? this.#toggle(row) : this.#select(row)),
      activate: (row) => this.#toggle(row),
      selectEnd: (isLast) => this.#selectNode(this.outline.endNode(this.isShown(), isLast)),
    });
    this.element = this.list.element;
    onKey(this.element, (key) => this.#press(key));

    this.drawHead = derived(
      () => [treeOf().scope.sides.length],
      () => fill(this.list.head, this.#headings()),
    );
    this.selection = derived(
      () => [treeOf(), app.analysis.selection().function, app.analysis.selection().at],
      () => ({ node: app.selectedNode(treeOf()) }),
    );
    /** @type {() => Filter} */
    this.isShown = shownNodes(app, treeOf, () => this.selection().node);
    this.outline = new Outline(treeOf(), NaN);
    this.rows = this.#nearRows(() => false, 0);
  }

  get remark() {
    return `${this.#remarks.selection} ${this.#remarks.cut}`.trim();
  }

  /** What the state opens, and then what the reader opened by hand. @param {Outline} previous */
  #createOutline(previous) {
    const tree = this.tree();
    const { state, analysis } = this.app;
    const outline = new Outline(tree, state.depth);
    const openTo = (/** @type {number} */ node) =>
      node && outline.reveal(tree.children(node)[0] ?? node);
    if (!state.depth && tree.isInverted) {
      if (analysis.tip().path.length) tree.children(0).forEach(openTo);
    } else if (!state.depth) {
      openTo(tree.find(analysis.answer().function, []) || hotNode(tree));
    }
    if (previous.depth === state.depth) outline.copy(previous);
    return outline;
  }

  render() {
    const { state } = this.app;
    const selection = this.selection();
    const hasMoved = selection !== this.#drawn.selection;
    const isNewTree = this.outline.tree !== this.tree();
    // What was open only for the last selection closes, so that a link gives the same rows.
    const isNewOutline =
      isNewTree || this.outline.depth !== state.depth || (hasMoved && !this.#isOwnMove);
    this.#isOwnMove = false;
    this.drawHead();
    if (isNewOutline) this.outline = this.#createOutline(this.outline);
    // A chosen depth wins over the page's own selection, but not over the reader's.
    const shouldReveal = (isNewOutline || hasMoved) && (state.function >= 0 || !state.depth);
    const wasClosed = shouldReveal && this.outline.reveal(selection.node);
    const isNewRows = isNewOutline || wasClosed || this.isShown() !== this.#drawn.isShown;
    this.#drawn = { selection, isShown: this.isShown() };
    const before = isNewTree ? -1 : this.rows.node.indexOf(selection.node);
    if (isNewRows || this.element.ariaBusy || (hasMoved && this.#isNearCut(before))) {
      this.rows = this.#nearRows(this.isShown(), selection.node);
      this.#remarks.cut = "";
      this.#listTheRest(selection.node);
    }
    const row = this.rows.node.indexOf(selection.node);
    this.#remarks.selection = row < 0 ? this.#whyUnseen(selection.node) : "";
    const isLost = row < 0 && isNewRows;
    const shift = isLost ? -Infinity : row < 0 || before < 0 ? 0 : row - before;
    this.list.show(this.rows.node.length, row, true, shift);
  }

  /** @param {number} node is selected, and has no row */
  #whyUnseen(node) {
    if (node)
      return `The selection is below ${this.isShown()(node) ? "the depth" : "the threshold"}.`;
    const { analysis } = this.app;
    const isElsewhere = isInScope(analysis.scope(), analysis.selection().function);
    return isElsewhere ? "The selection is outside the root." : "";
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
    this.#remarks.cut = `Only ${grouped(MAX_ROWS)} rows around the selection are listed.`;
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
    this.#selectNode(this.rows.node[row]);
  }

  /** @param {number} node */
  #selectNode(node) {
    this.#isOwnMove = true;
    this.app.selectNode(this.tree(), node);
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
    const { isInverted, scope } = this.tree();
    const numbers = isInverted
      ? [["share", "Self"], counts, own]
      : [["share", "Total"], counts, ["self", "Self"], own];
    const columns = [
      ...(scope.sides.length ? CHANGE_HEADINGS : numbers),
      ["caption", isInverted ? "Function, then its callers" : "Function"],
    ];
    return columns.map(([name, text]) => element("span", name, text));
  }

  /** @param {number} node */
  #numberCells(node) {
    const tree = this.tree();
    const { words, model } = this.app;
    if (tree.scope.sides.length) return changeCells(this.app, tree.sidesOf(node));
    const whole = tree.weight[0];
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
      flagOf(this.app, func),
      nameElement(captionText(model, captions, caption), place),
      element("span", "place", besideText(model, func, captions.line(caption))),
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
