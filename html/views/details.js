// The panel about the selected function: its source, its cost, its callers and its callees.
import { derived } from "../data/analysis.js";
import { hueOf } from "../data/model.js";
import { ranked } from "../data/scope.js";
import { grouped, percentText, placeText, printable, shortName } from "../data/words.js";
import { button, byId, capitalized, element, fill, nameElement, swatch, withBar } from "./dom.js";
import { KIND_NAMES } from "./summary.js";
/** @import { App } from "../app.js" */
/** @import { Amounts } from "../data/scope.js" */

const FIRST_ENTRIES = 8;
const MORE_ENTRIES = 200;

/** @param {App} app @param {Amounts} sums @param {number} index */
function amountsTable({ model, words, analysis }, sums, index) {
  const whole = analysis.scope().total.weight;
  /** @param {string} title @param {number | undefined} count @param {number} weight */
  const row = (title, count, weight) => {
    const texts = [
      percentText(weight, whole),
      count !== undefined && grouped(count),
      words.weightText(weight),
    ];
    const cells = texts.map((text) => element("td", "", text));
    return element("tr", "", element("th", { scope: "row" }, title), ...cells);
  };
  const headings = ["share", `${words.count}s`, words.weight].map((text) =>
    element("th", { scope: "col" }, capitalized(text)),
  );
  return element(
    "table",
    "",
    element("tr", "", element("td", ""), ...headings),
    row("Self", sums.selfCount[index], sums.selfWeight[index]),
    row("Total", model.counts === "calls" ? undefined : sums.count[index], sums.weight[index]),
  );
}

/**
 * @param {App} app @param {string} title @param {number[]} functions
 * @param {Float64Array} counts @param {Float64Array} weights
 */
function functionList(app, title, functions, counts, weights) {
  const { model } = app;
  const whole = app.analysis.scope().total.weight;
  const entry = (/** @type {number} */ func) => {
    const name = shortName(model.functions[func].name);
    const share = element("span", "share", percentText(weights[func], whole));
    const link = element(
      "button",
      { class: "entry", title: name, click: () => app.goToFunction(func) },
      withBar(share, weights[func] / whole),
      element("span", "count", grouped(counts[func])),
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
  return [
    button(
      "Merge package",
      () => app.removeSelected("mergePackages"),
      "Give its time to its callers (Shift+M)",
    ),
    button(
      "Hide package",
      () => app.removeSelected("hidePackages"),
      "Leave out the stacks that hold it (Shift+H)",
    ),
  ];
}

/** @param {App} app */
function packageDetails(app) {
  const { model, analysis } = app;
  const index = model.packageOf[analysis.selection().function];
  const { selfCount, selfWeight } = analysis.byFunction();
  return [
    element("h2", "name", printable(model.packages[index])),
    amountsTable(app, analysis.byPackage(), index),
    element("div", "tools", ...packageButtons(app)),
    ...functionList(
      app,
      `Functions by self ${app.words.weight}`,
      app.functionsOfPackage(index),
      selfCount,
      selfWeight,
    ),
  ];
}

/** @param {App} app @param {() => void} expandSelected */
function functionDetails(app, expandSelected) {
  const { model, analysis, state } = app;
  const func = analysis.selection().function;
  const { name, file, line, module } = model.functions[func];
  const hue = hueOf(model, func);
  const { own, callers, callees } = analysis.neighbours();
  const countField = model.counts === "calls" ? "selfCount" : "count";
  const isOutline = state.view === "tree" || state.view === "inverted";
  const home = printable(module ?? model.packages[model.packageOf[func]]);
  return [
    element("h2", "", nameElement(printable(name))),
    element("p", "dim", swatch(hue), `${KIND_NAMES[hue]} · ${home}`),
    file && element("p", { id: "source" }, printable(file) + (line ? `:${line}` : "")),
    amountsTable(app, own, 0),
    element(
      "div",
      "tools",
      app.shownTree() &&
        button(
          "Make root",
          () => app.rootAtSelection(),
          "Show only this node and what is below it (R)",
        ),
      isOutline && button("Expand all", expandSelected, "Open everything below this node (*)"),
      button("Merge", () => app.removeSelected("merge"), "Give its time to its callers (M)"),
      button("Hide", () => app.removeSelected("hide"), "Leave out the stacks that hold it (H)"),
      ...packageButtons(app),
    ),
    ...functionList(app, "Callers", ranked(callers), callers[countField], callers.weight),
    ...functionList(app, "Callees", ranked(callees), callees[countField], callees.weight),
  ];
}

/** Returns its renderer. @param {App} app @param {() => void} expandSelected */
export function createDetails(app, expandSelected) {
  const { state } = app;
  const selected = () => app.analysis.selection().function;
  const contents = () => {
    if (selected() < 0) return [element("p", "dim", "No function is selected.")];
    return state.view === "packages" ? packageDetails(app) : functionDetails(app, expandSelected);
  };
  return derived(
    () => [app.analysis.scope(), selected(), state.view],
    () => void fill(byId("details"), contents()),
  );
}
