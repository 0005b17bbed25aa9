// The line that says which samples are shown, with a button to undo each restriction.
import { changeText } from "../data/change.js";
import { areLabelsChosen } from "../data/labels.js";
import { hasSamples, isInScope } from "../data/scope.js";
import { amountAt } from "../data/tree.js";
import { amountText, counted, nameOf, percentText, shortName } from "../data/words.js";
import { button, byId, element, fill } from "./dom.js";
import { rangeText } from "./timeline.js";
/** @import { App } from "../app.js" */

const CRUMBS = 3;
const CRUMBS_IN_TITLE = 40;

/**
 * The way down to a root, or why it has no effect now.
 * @param {App} app @param {"root" | "tip"} which @param {string} whole
 */
function crumbsOf(app, which, whole) {
  const { path, lost } = app.analysis[which]();
  if (lost) {
    const text = `No root while ${nameOf(app.model, lost.function)} ${lost.reason}`;
    return element(
      "span",
      "lost",
      chip(text, () => app.moveRoot(which)),
    );
  }
  if (!path.length) return undefined;
  const crumbs = path.slice(-CRUMBS).map((step) => {
    const text = nameOf(app.model, step.function);
    return step === path.at(-1)
      ? element("b", "", text)
      : button(text, () => app.moveRoot(which, step), text);
  });
  const all = button(whole, () => app.moveRoot(which), "Escape");
  const names = path.slice(-CRUMBS_IN_TITLE).map((step) => nameOf(app.model, step.function));
  return element(
    "span",
    { class: `crumbs ${which}`, title: names.join("\n") },
    all,
    path.length > CRUMBS && element("span", "", "…"),
    ...crumbs,
  );
}

/** @param {string} text @param {() => void} undo */
function chip(text, undo) {
  return element(
    "button",
    { class: "chip", title: "Undo", click: undo },
    element("span", "", text),
  );
}

/** @param {App} app */
function chipsOf(app) {
  const { model, state } = app;
  const ofFunction = (/** @type {number} */ func) => nameOf(model, func);
  const ofPackage = (/** @type {number} */ index) => `package ${shortName(model.packages[index])}`;
  const lists = /** @type {const} */ ([
    ["merge", "Merged", ofFunction],
    ["hide", "Hidden", ofFunction],
    ["mergePackages", "Merged", ofPackage],
    ["hidePackages", "Hidden", ofPackage],
  ]);
  const chips = lists.flatMap(([list, verb, nameOf]) =>
    state[list].map((index) => {
      const others = state[list].filter((other) => other !== index);
      return chip(`${verb} ${nameOf(index)}`, () => app.change({ [list]: others }));
    }),
  );
  /** @type {["omitLabels" | "omitThreads" | "range" | "baseRange" | "versus", () => string][]} */
  const choices = [
    ["baseRange", () => `Before: ${rangeText(model, state.baseRange)}`],
    ["range", () => (state.baseRange.length ? "After: " : "") + rangeText(model, state.range)],
    ["versus", () => `From ${sideNames(app).join(" to ")}`],
    [
      "omitLabels",
      () =>
        areLabelsChosen(model, state.omitLabels)
          ? `Without ${counted(state.omitLabels.length, "label")}`
          : "Without idle waits",
    ],
    ["omitThreads", () => `Without ${counted(state.omitThreads.length, "thread")}`],
  ];
  const made = choices.filter(
    ([key]) => state[key].length && !(key === "versus" && model.comparison),
  );
  return [...made.map(([key, text]) => chip(text(), () => app.change({ [key]: [] }))), ...chips];
}

/** What is compared, before and after. @param {App} app */
export function sideNames({ model, state }) {
  if (model.comparison) return model.comparison.names.map(shortName);
  if (!state.versus.length)
    return [state.baseRange, state.range].map((range) => rangeText(model, range));
  return state.versus.map((label) => nameOf(model, model.firstLabelFunction + label));
}

/** What the reader would otherwise wonder about, in any view. @param {App} app @param {boolean} isEmpty */
function doubtOf({ model, state, analysis }, isEmpty) {
  if (state.view === "trace") {
    const lists = [state.root, state.merge, state.hide, state.mergePackages, state.hidePackages];
    return lists.some(({ length }) => length) && "The trace ignores roots, merging and hiding.";
  }
  const hasRoot = state.root.length > 0 || (state.view === "inverted" && state.tip.length > 0);
  if (isEmpty) return hasRoot && "The root has none of the samples that are left.";
  const func = analysis.selection().function;
  return (
    !isInScope(analysis.scope(), func) &&
    `The selection, ${nameOf(model, func)}, has none of the samples shown.`
  );
}

/** @param {App} app @param {string} remark from the view */
export function drawScopeBar(app, remark) {
  const { model, analysis } = app;
  const tree = app.shownTree() ?? analysis.tree();
  const shown = amountAt(tree, 0);
  const amount = tree.scope.sides.length
    ? changeText(model, tree.sidesOf(0))
    : `${amountText(model, shown)}: ${percentText(shown.weight, model.total.weight)} of the profile`;
  const remarks = [doubtOf(app, !hasSamples(tree, 0)), remark].filter(Boolean).join(" ");
  const parts = [
    crumbsOf(app, "root", "All"),
    tree.isInverted && crumbsOf(app, "tip", "All functions"),
    ...chipsOf(app),
    remarks && element("span", { id: "remark", role: "status" }, remarks),
    shown.count !== model.total.count && element("span", { id: "shown" }, amount),
  ];
  fill(byId("scope"), parts).hidden = !parts.some(Boolean);
}
