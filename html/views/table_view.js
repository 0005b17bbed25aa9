// The sortable tables of functions and of packages.
import { derived } from "../data/analysis.js";
import { hueOf } from "../data/model.js";
import { ranked } from "../data/scope.js";
import { largeEnough } from "../data/tree.js";
import { grouped, percentText, placeText, shortName } from "../data/words.js";
import { button, capitalized, element, fill, nameElement, swatch, withBar } from "./dom.js";
import { RowList } from "./row_list.js";
/** @import { App } from "../app.js" */
/** @import { Amounts } from "../data/scope.js" */
/** @import { Child } from "./dom.js" */

/**
 * @typedef {object} Subject What a table lists.
 * @property {string} noun
 * @property {() => Amounts} sums
 * @property {() => boolean[] | undefined} found which items the search leaves
 * @property {(item: number) => string} name
 * @property {(item: number) => Child[]} caption
 * @property {(func: number) => number} itemOf
 * @property {(item: number) => number} functionOf the one to select with the item
 *
 * @typedef {object} Column
 * @property {string} key its class, and its name in the state
 * @property {string} heading
 * @property {keyof Amounts} field
 * @property {(value: number) => string} [text] without it, the column shows a share
 */

/** @param {App} app @returns {Subject} */
export function functionSubject({ model, analysis }) {
  const name = (/** @type {number} */ func) => shortName(model.functions[func].name);
  return {
    noun: "Function",
    sums: analysis.byFunction,
    found: () => analysis.matches()?.isMatch,
    name,
    caption: (func) => [
      swatch(hueOf(model, func)),
      nameElement(name(func), placeText(model, func)),
      element("span", "place", placeText(model, func)),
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
    { key: "self", heading: "Self", field: "selfWeight" },
    { key: "self-count", heading: counts, field: "selfCount", text: grouped },
    { key: "self-weight", heading: `Self ${weight}`, field: "selfWeight", text: weightText },
    { key: "share", heading: "Total", field: "weight" },
    { key: "count", heading: counts, field: "count", text: grouped },
    { key: "weight", heading: `Total ${weight}`, field: "weight", text: weightText },
  ];
  return columns.filter(({ key }) => key !== "count" || model.counts !== "calls");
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
    this.columns = columnsOf(app);
    this.items = derived(
      () => [subject.sums(), state.search, state.sort, state.minPercent, state.minCount],
      () => this.#sortedItems(),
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
    const headings = [...this.columns, { key: "caption", heading: subject.noun }];
    this.headings = new Map(
      headings.map(({ key, heading }) => {
        const sort = () => app.change({ sort: state.sort === key ? `-${key}` : key });
        return [key, element("span", { class: key, role: "columnheader" }, button(heading, sort))];
      }),
    );
    fill(this.list.head, [...this.headings.values()]).setAttribute("aria-rowindex", "1");
  }

  #sortedItems() {
    const { state, analysis } = this.app;
    const key = state.sort.replace(/^-/, "");
    const sums = this.subject.sums();
    const found = this.subject.found();
    const isShown = largeEnough(sums, analysis.scope().total.weight, state);
    const field = this.columns.find((column) => column.key === key)?.field ?? "selfWeight";
    const items = ranked(sums, sums[field], (item) => isShown(item) && (!found || found[item]));
    if (key === "caption") {
      /** @type {string[]} */
      const names = new Array(sums.count.length);
      for (const item of items) names[item] = this.subject.name(item);
      items.sort((a, b) => (names[a] < names[b] ? -1 : Number(names[a] > names[b])));
    }
    return key === state.sort ? items : items.reverse();
  }

  render() {
    const { sort } = this.app.state;
    const selected = this.app.analysis.selection().function;
    for (const [key, heading] of this.headings) {
      const [usual, other] =
        key === "caption" ? ["ascending", "descending"] : ["descending", "ascending"];
      heading.setAttribute("aria-sort", sort === key ? usual : sort === `-${key}` ? other : "none");
    }
    const isResorted = sort !== (this.#drawnSort ?? sort);
    this.#drawnSort = sort;
    const items = this.items();
    this.element.setAttribute("aria-rowcount", String(items.length + 1));
    this.list.show(
      items.length,
      items.indexOf(this.subject.itemOf(selected)),
      !isResorted,
      isResorted ? -Infinity : 0,
    );
  }

  get isEmpty() {
    return !this.items().length;
  }

  /** @param {number} item @param {number} row */
  #drawRow(item, row) {
    const sums = this.subject.sums();
    const whole = this.app.analysis.scope().total.weight;
    const cells = this.columns.map(({ key, field, text }) => {
      const value = sums[field][item];
      const shown = value > 0 && (text ? text(value) : percentText(value, whole));
      const cell = element("span", { class: key, role: "gridcell" }, shown);
      return text ? cell : withBar(cell, value / whole);
    });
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
