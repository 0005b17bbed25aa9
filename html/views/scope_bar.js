// The line that says which samples are shown, with a button to undo each restriction.
import { amountText, counted, captionText, percentText, shortName } from "../data/words.js";
import { button, byId, element, fill } from "./dom.js";
import { rangeText } from "./timeline.js";
/** @import { App } from "../app.js" */
/** @import { Tree } from "../data/tree.js" */

const CRUMBS = 3;

/** The way down to a tree's root. @param {App} app @param {Tree} tree @param {string} whole */
function crumbsOf(app, tree, whole) {
  if (!tree.top) return undefined;
  const nodes = [];
  let node = tree.top;
  for (; node && nodes.length < CRUMBS; node = tree.parent[node]) nodes.unshift(node);
  const crumbs = nodes.map((crumb) => {
    const text = captionText(app.model, tree.scope.captions, tree.caption[crumb]);
    return crumb === tree.top
      ? element("b", "", text)
      : button(text, () => app.setRoot(tree, crumb), text);
  });
  const all = button(whole, () => app.setRoot(tree, 0), "Escape");
  return element("span", "crumbs", all, node > 0 && element("span", "", "…"), ...crumbs);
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
  const ofFunction = (/** @type {number} */ func) => shortName(model.functions[func].name);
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
  const without = `Without ${counted(state.omitLabels.length, "label")}`;
  if (state.omitLabels.length) chips.push(chip(without, () => app.change({ omitLabels: [] })));
  if (!state.range.length) return chips;
  return [chip(rangeText(model, state.range), () => app.change({ range: [] })), ...chips];
}

/** @param {App} app @param {string} remark from the view */
export function drawScopeBar(app, remark) {
  const { model, analysis } = app;
  const tree = app.shownTree() ?? analysis.tree();
  const shown = { count: tree.count[tree.top], weight: tree.weight[tree.top] };
  const share = percentText(shown.weight, model.total.weight);
  const isPart = shown.count !== model.total.count;
  const parts = [
    crumbsOf(app, analysis.tree(), "All"),
    tree.isInverted ? crumbsOf(app, tree, "All functions") : undefined,
    ...chipsOf(app),
    remark && element("span", "", remark),
    isPart &&
      element("span", { id: "shown" }, `${amountText(model, shown)}: ${share} of the profile`),
  ];
  fill(byId("scope"), parts).hidden = !parts.some(Boolean);
}
