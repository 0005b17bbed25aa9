// The panel about the selected function: its cost, its callers and its callees.
import { derived } from "../data/analysis.js";
import { directionOf, growthText } from "../data/change.js";
import { hueOf, HUES } from "../data/model.js";
import { ranked } from "../data/scope.js";
import { amountAt } from "../data/tree.js";
import { grouped, nameOf, percentText, placeText, printable } from "../data/words.js";
import { flagOf } from "./cells.js";
import { button, byId, capitalized, element, fill, nameElement, swatch, withBar } from "./dom.js";
import { HUE_NAMES } from "./summary.js";
/** @import { App } from "../app.js" */
/** @import { Sums } from "../data/answer.js" */
/** @import { Amounts } from "../data/scope.js" */
/** @import { Child } from "./dom.js" */

const FIRST_ENTRIES = 8;
const MORE_ENTRIES = 200;

/** @param {Amounts} sums */
const selfOf = ({ selfCount: count, selfWeight: weight }) => ({ count, weight });

/**
 * @param {App} app @param {Amounts} sums @param {Amounts[]} sides the same before and after
 * @param {number} index
 */
function amountsTable({ model, words, analysis }, sums, sides, index) {
  const whole = analysis.scope().total.weight;
  /** @param {string} title @param {(sums: Amounts) => Sums} pick @param {boolean} hasCount */
  const row = (title, pick, hasCount) => {
    const { count, weight } = amountAt(pick(sums), index);
    const pair = sides.map((side) => amountAt(pick(side), index));
    const texts = pair.length
      ? [...pair.map((side) => words.weightText(side.weight)), growthText(model, pair)]
      : [percentText(weight, whole), hasCount && grouped(count), words.weightText(weight)];
    const cells = texts.map((text) => element("td", "", text));
    return element("tr", "", element("th", { scope: "row" }, title), ...cells);
  };
  const titles = sides.length
    ? ["before", "after", "change"]
    : ["share", `${words.count}s`, words.weight];
  const headings = titles.map((text) => element("th", { scope: "col" }, capitalized(text)));
  return element(
    "table",
    "",
    element("tr", "", element("td", ""), ...headings),
    row("Self", selfOf, true),
    row("Total", (all) => all, model.counts !== "calls"),
  );
}

/**
 * @param {App} app @param {string} title @param {number[]} functions
 * @param {Sums} sums @param {Sums[]} sides the same before and after
 */
function functionList(app, title, functions, sums, sides) {
  const { model } = app;
  const whole = app.analysis.scope().total.weight;
  const numbers = (/** @type {number} */ func) => {
    const pair = sides.map((side) => amountAt(side, func));
    if (pair.length)
      return [element("span", `change ${directionOf(model, pair)}`, growthText(model, pair))];
    const share = element("span", "share", percentText(sums.weight[func], whole));
    return [
      withBar(share, sums.weight[func] / whole),
      element("span", "count", grouped(sums.count[func])),
    ];
  };
  const entry = (/** @type {number} */ func) => {
    const name = nameOf(model, func);
    const link = element(
      "button",
      { class: "entry", title: name, click: () => app.goToFunction(func) },
      ...numbers(func),
      swatch(hueOf(model, func)),
      nameElement(name, placeText(model, func)),
    );
    return element("li", "", link);
  };
  const list = element("ul", { "aria-label": title });
  const more = button("", () => extend(MORE_ENTRIES));
  const extend = (/** @type {number} */ by) => {
    const shown = list.childElementCount;
    list.append(...functions.slice(shown, shown + by).map(entry));
    more.textContent = `${grouped(functions.length - list.childElementCount)} more…`;
    more.hidden = functions.length === list.childElementCount;
  };
  more.className = "link";
  extend(FIRST_ENTRIES);
  const none = !functions.length && element("p", "dim", "None");
  return [element("h3", "", title), none || list, more];
}

/** @param {App} app */
function packageButtons(app) {
  if (!app.canRemoveSelected) return [];
  return [
    button(
      "Merge package",
      () => app.removeSelected("mergePackages"),
      "Give its time to its callers (Shift m)",
    ),
    button(
      "Hide package",
      () => app.removeSelected("hidePackages"),
      "Leave out the stacks that hold it (Shift h)",
    ),
  ];
}

/** @typedef {{head: Child[], rest: Child[]}} Details What goes above the source, and what below. */

/** @param {App} app @returns {Details} */
function packageDetails(app) {
  const { model, analysis } = app;
  const index = model.packageOf[analysis.selection().function];
  const [functions, packages] = [analysis.byFunction(), analysis.byPackage()];
  return {
    head: [element("h2", "name", printable(model.packages[index]))],
    rest: [
      amountsTable(app, packages, packages.sides, index),
      element("div", "tools", ...packageButtons(app)),
      ...functionList(
        app,
        `Functions by self ${app.words.weight}`,
        app.functionsOfPackage(index),
        selfOf(functions),
        functions.sides.map(selfOf),
      ),
    ],
  };
}

/** @param {App} app @param {() => void} expandSelected */
function functionTools(app, expandSelected) {
  const { model, state } = app;
  const func = app.analysis.selection().function;
  const isFolded =
    state.internals === "fold" && (func === model.startup || app.analysis.scope().fates[func] > 0);
  const remove = [
    button("Merge", () => app.removeSelected("merge"), "Give its time to its callers (m)"),
    button("Hide", () => app.removeSelected("hide"), "Leave out the stacks that hold it (h)"),
  ];
  return [
    app.shownTree() &&
      func !== model.merged &&
      button("Make root", () => app.rootAtSelection(), "Show only this and what is below it (r)"),
    ["tree", "inverted"].includes(state.view) &&
      button("Expand all", expandSelected, "Open everything below this node (*)"),
    isFolded &&
      button("Unfold", () => app.change({ internals: "show" }), "Show all the system's frames (i)"),
    ...(app.canRemoveSelected ? remove : []),
    ...packageButtons(app),
  ];
}

/** @param {App} app @param {() => void} expandSelected @returns {Details} */
function functionDetails(app, expandSelected) {
  const { model, analysis } = app;
  const func = analysis.selection().function;
  const { name, file, line, module } = model.functions[func];
  const hue = hueOf(model, func);
  const neighbours = analysis.neighbours();
  const home = printable(module ?? model.packages[model.packageOf[func]]);
  const owner = HUE_NAMES[HUES.indexOf(hue)];
  const shownLine = analysis.selectedLine() || line;
  const title = model.names[func] || name;
  /** @param {string} heading @param {"callers" | "callees"} end */
  const list = (heading, end) => {
    const sumsOf = (/** @type {Amounts} */ { count, selfCount, weight }) => ({
      count: model.counts === "calls" ? selfCount : count,
      weight,
    });
    const sides = neighbours.sides.map((side) => sumsOf(side[end]));
    return functionList(app, heading, ranked(neighbours[end]), sumsOf(neighbours[end]), sides);
  };
  const ownSides = neighbours.sides.map(({ own }) => own);
  return {
    head: [
      element("h2", "", flagOf(app, func), nameElement(printable(title))),
      func < model.merged && element("p", "dim", swatch(hue), `${owner} · ${home}`),
      file && element("p", { id: "source" }, printable(file) + (shownLine ? `:${shownLine}` : "")),
    ],
    rest: [
      amountsTable(app, neighbours.own, ownSides, 0),
      element("div", "tools", ...functionTools(app, expandSelected)),
      ...list("Callers", "callers"),
      ...list("Callees", "callees"),
      ...(title === name
        ? []
        : [element("h3", "", "Full name"), element("p", "name", printable(name))]),
    ],
  };
}

/** Returns its renderer. @param {App} app @param {() => void} expandSelected */
export function createDetails(app, expandSelected) {
  const { state, analysis } = app;
  const selected = () => analysis.selection().function;
  /** @returns {Details} */
  const contents = () => {
    if (selected() < 0)
      return { head: [element("p", "dim", "No function is selected.")], rest: [] };
    return state.view === "packages" ? packageDetails(app) : functionDetails(app, expandSelected);
  };
  return derived(
    () => [analysis.scope(), selected(), analysis.selectedLine(), state.view],
    () => {
      const { head, rest } = contents();
      fill(byId("about"), head);
      fill(byId("costs"), rest);
    },
  );
}
