// The sortable tables of functions and of packages.
import { derived } from "../data/analysis.js";
import { growthOf } from "../data/change.js";
import { hueOf } from "../data/model.js";
import { hasSamples, ranked } from "../data/scope.js";
import { amountAt, largeEnough } from "../data/tree.js";
import { besideText, grouped, nameOf, percentText, placeText, shortName } from "../data/words.js";
import { changeCells, CHANGE_HEADINGS, flagOf } from "./cells.js";
import { button, capitalized, element, fill, nameElement, swatch, withBar } from "./dom.js";
import { RowList } from "./row_list.js";
/** @import { App } from "../app.js" */
/** @import { Amount } from "../data/model.js" */
/** @import { Amounts } from "../data/scope.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Subject What a table lists.
 * @property {string} noun
 * @property {() => Amounts & {sides: Amounts[]}} sums
 * @property {() => ArrayLike<number | boolean> | undefined} found which items the search leaves
 * @property {(item: number) => string} name
 * @property {(item: number) => Child[]} caption
 * @property {(func: number) => number} itemOf
 * @property {(item: number) => number} functionOf the one to select with the item
 *
 * @typedef {object} Column
 * @property {string} key its class, and its name in the state
 * @property {string} heading
 * @property {(sums: ReturnType<Subject["sums"]>) => Float64Array} values by which it sorts
 * @property {(value: number) => string} [text] without it, the column shows a share
 */

/** @param {App} app @returns {Subject} */
export function functionSubject(app) {
  const { model, analysis } = app;
  const name = (/** @type {number} */ func) => nameOf(model, func);
  return {
    noun: "Function",
    sums: analysis.byFunction,
    found: () => analysis.matches()?.isMatch,
    name,
    caption: (func) => [
      swatch(hueOf(model, func)),
      flagOf(app, func),
      nameElement(name(func), placeText(model, func)),
      element("span", "place", besideText(model, func)),
    ],
    itemOf: (func) => func,
    functionOf: (func) => func,
  };
}

/** @param {App} app @returns {Subject} */
export function packageSubject(app) {
  const { model, analysis } = app;
  const name = (/** @type {number} */ item) => shortName(model.packages[item]);
  const member = new Int32Array(model.packages.length);
  model.packageOf.forEach((item, func) => (member[item] = func));
  return {
    noun: "Package",
    sums: analysis.byPackage,
    found() {
      const matches = analysis.matches();
      const holders = new Set(matches?.functions.map((func) => model.packageOf[func]));
      return matches && model.packages.map((_, item) => holders.has(item));
    },
    name,
    caption: (item) => [swatch(hueOf(model, member[item])), element("span", "name", name(item))],
    itemOf: (func) => model.packageOf[func],
    functionOf: (item) => app.functionsOfPackage(item)[0],
  };
}

/** @param {App} app @returns {Column[]} */
function columnsOf({ model, words }) {
  const counts = `${capitalized(words.count)}s`;
  const { weight, weightText } = words;
  /** @type {Column[]} */
  const columns = [
    { key: "self", heading: "Self", values: (sums) => sums.selfWeight },
    { key: "self-count", heading: counts, values: (sums) => sums.selfCount, text: grouped },
    {
      key: "self-weight",
      heading: `Self ${weight}`,
      values: (sums) => sums.selfWeight,
      text: weightText,
    },
    { key: "share", heading: "Total", values: (sums) => sums.weight },
    { key: "count", heading: counts, values: (sums) => sums.count, text: grouped },
    { key: "weight", heading: `Total ${weight}`, values: (sums) => sums.weight, text: weightText },
  ];
  return columns.filter(({ key }) => key !== "count" || model.counts !== "calls");
}

/** @param {Amounts[]} sides @param {number} item @param {boolean} isSelf */
const sidesAt = (sides, item, isSelf) =>
  sides.map((side) =>
    amountAt(isSelf ? { count: side.selfCount, weight: side.selfWeight } : side, item),
  );

/** The change of self, and then all that the trees show of the total. @returns {Column[]} */
function comparedColumns() {
  /** @type {(measure: (sides: Amount[]) => number, isSelf?: boolean) => Column["values"]} */
  const by =
    (measure, isSelf = false) =>
    (sums) =>
      sums.weight.map((any, item) => any && Math.abs(measure(sidesAt(sums.sides, item, isSelf))));
  /** @type {Record<string, Column["values"]>} */
  const values = {
    change: by(growthOf),
    ratio: by((sides) => Math.min(Math.abs((1e4 * growthOf(sides)) / sides[0].weight), 1e12)),
    before: ({ sides }) => sides[0].weight,
    after: ({ sides }) => sides[1].weight,
  };
  return [
    { key: "self-change", heading: "Self change", values: by(growthOf, true) },
    ...CHANGE_HEADINGS.map(([key, heading]) => ({ key, heading, values: values[key] })),
  ];
}

export class TableView {
  remark = "";
  /** @type {string | undefined} */
  #drawnSort;

  /** @param {App} app @param {Subject} subject */
  constructor(app, subject) {
    const { state } = app;
    this.app = app;
    this.subject = subject;
    const isLarge = () => largeEnough(subject.sums(), app.analysis.scope().total.weight, state);
    // The thresholds spare what the reader has selected.
    const spared = () => (state.function >= 0 && !isLarge()(this.#selected) ? this.#selected : -1);
    this.head = derived(
      () => [app.analysis.scope().sides.length],
      () => this.#drawHead(),
    );
    this.items = derived(
      () => [subject.sums(), state.search, state.sort, state.minPercent, state.minCount, spared()],
      () => {
        const [large, kept] = [isLarge(), spared()];
        return this.#sortedItems((item) => large(item) || item === kept);
      },
    );
    this.list = new RowList("grid", `${subject.noun}s`, {
      draw: (first, limit) =>
        this.items()
          .slice(first, limit)
          .map((item, i) => this.#drawRow(item, first + i)),
      select: (row) => app.adjust({ function: subject.functionOf(this.items()[row]), at: [] }),
      activate: () => app.change({ view: "tree" }),
    });
    this.element = this.list.element;
  }

  get #selected() {
    return this.subject.itemOf(this.app.analysis.selection().function);
  }

  /** The state's order, or else that of the first column. */
  get #sort() {
    const { sort } = this.app.state;
    const { columns, headings } = this.head();
    return headings.has(sort.replace(/^-/, "")) ? sort : columns[0].key;
  }

  /** @returns {{columns: Column[], headings: Map<string, HTMLElement>}} */
  #drawHead() {
    const { app } = this;
    const columns = app.analysis.scope().sides.length ? comparedColumns() : columnsOf(app);
    const headings = new Map(
      [...columns, { key: "caption", heading: this.subject.noun }].map(({ key, heading }) => {
        const sort = () => app.change({ sort: this.#sort === key ? `-${key}` : key });
        return [key, element("span", { class: key, role: "columnheader" }, button(heading, sort))];
      }),
    );
    fill(this.list.head, [...headings.values()]).setAttribute("aria-rowindex", "1");
    return { columns, headings };
  }

  /** @param {(item: number) => boolean} isShown @returns {number[]} */
  #sortedItems(isShown) {
    const key = this.#sort.replace(/^-/, "");
    const sums = this.subject.sums();
    const found = this.subject.found();
    const { columns } = this.head();
    const { values } = columns.find((column) => column.key === key) ?? columns[0];
    const items = ranked(sums, values(sums), (item) => isShown(item) && (!found || !!found[item]));
    if (key === "caption") {
      /** @type {string[]} */
      const names = new Array(sums.count.length);
      for (const item of items) names[item] = this.subject.name(item);
      items.sort((a, b) => (names[a] < names[b] ? -1 : Number(names[a] > names[b])));
    }
    return key === this.#sort ? items : items.reverse();
  }

  render() {
    const sort = this.#sort;
    for (const [key, heading] of this.head().headings) {
      const [usual, other] =
        key === "caption" ? ["ascending", "descending"] : ["descending", "ascending"];
      heading.setAttribute("aria-sort", sort === key ? usual : sort === `-${key}` ? other : "none");
    }
    const isResorted = sort !== (this.#drawnSort ?? sort);
    this.#drawnSort = sort;
    const items = this.items();
    this.element.setAttribute("aria-rowcount", String(items.length + 1));
    const row = items.indexOf(this.#selected);
    const isFound = this.subject.found()?.[this.#selected] ?? true;
    const reason = isFound ? "is below the threshold" : "does not match the search";
    const isMissing = row < 0 && hasSamples(this.subject.sums(), this.#selected);
    this.remark = isMissing ? `The selection ${reason}.` : "";
    this.list.show(items.length, row, !isResorted, isResorted ? -Infinity : 0);
  }

  get isEmpty() {
    return !this.items().length;
  }

  /** @param {number} item */
  #numberCells(item) {
    const sums = this.subject.sums();
    if (sums.sides.length) {
      const [self] = changeCells(this.app, sidesAt(sums.sides, item, true));
      self.classList.replace("change", "self-change");
      return [self, ...changeCells(this.app, sidesAt(sums.sides, item, false))];
    }
    const whole = this.app.analysis.scope().total.weight;
    return this.head().columns.map(({ key, values, text }) => {
      const value = values(sums)[item];
      const cell = element(
        "span",
        key,
        value > 0 && (text ? text(value) : percentText(value, whole)),
      );
      return text ? cell : withBar(cell, value / whole);
    });
  }

  /** @param {number} item @param {number} row */
  #drawRow(item, row) {
    const cells = this.#numberCells(item);
    for (const cell of cells) cell.role = "gridcell";
    const caption = element(
      "span",
      { class: "caption", role: "gridcell" },
      ...this.subject.caption(item),
    );
    return element(
      "div",
      { class: "row", role: "row", "aria-rowindex": row + 2 },
      ...cells,
      caption,
    );
  }
}
