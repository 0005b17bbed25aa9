// Reads the profile from the page, and puts the views together.
import { App } from "./app.js";
import { createModel } from "./data/model.js";
import { DARK_SCHEME } from "./views/canvas.js";
import {
  createOptions,
  createSearch,
  createTabs,
  focusView,
  listenForKeys,
} from "./views/controls.js";
import { createDetails } from "./views/details.js";
import { byId } from "./views/dom.js";
import { FlameView } from "./views/flame_view.js";
import { createPicker } from "./views/picker.js";
import { drawScopeBar } from "./views/scope_bar.js";
import { drawSummary } from "./views/summary.js";
import { functionSubject, packageSubject, TableView } from "./views/table_view.js";
import { createTimeline } from "./views/timeline.js";
import { TraceView } from "./views/trace_view.js";
import { TreeView } from "./views/tree_view.js";

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => void} render
 * @property {boolean} isEmpty
 * @property {string} remark
 * @property {() => void} [expandSelected]
 */

/** @param {App} app @param {string} name @returns {View} */
function createView(app, name) {
  const { analysis, model } = app;
  if (name === "inverted") return new TreeView(app, analysis.inverted, "Inverted tree");
  if (name === "flame") return new FlameView(app);
  if (name === "functions") return new TableView(app, functionSubject(app));
  if (name === "packages") return new TableView(app, packageSubject(app));
  if (name === "trace" && model.spans) return new TraceView(app, model.spans);
  return new TreeView(app, analysis.tree, "Call tree");
}

/** @param {App} app @param {View} view */
function drawView(app, view) {
  if (!view.element.isConnected) byId("view").replaceChildren(view.element);
  // The bar takes its room first, so that the view knows its own height.
  drawScopeBar(app, view.remark);
  const { remark } = view;
  view.render();
  if (view.remark !== remark) drawScopeBar(app, view.remark);
  byId("empty").hidden = !view.isEmpty;
}

function start() {
  const read = (/** @type {string} */ id) => JSON.parse(byId(id).textContent ?? "");
  const by = new URLSearchParams(location.hash.slice(1)).get("by") ?? "";
  const app = new App(createModel(read("lisp-perf-profile"), read("lisp-perf-digest"), by));
  /** @type {Record<string, View>} */
  const views = {};
  const view = () => (views[app.state.view] ??= createView(app, app.state.view));
  drawSummary(app);
  listenForKeys(app);
  app.renderers.push(
    ...[createOptions, createTabs, createSearch, createPicker, createTimeline].map((create) =>
      create(app),
    ),
    createDetails(app, () => view().expandSelected?.()),
    () => drawView(app, view()),
    // What had the focus may just have been replaced.
    () => document.activeElement === document.body && focusView(),
  );
  DARK_SCHEME.addEventListener("change", () => app.render());
  app.render();
}

try {
  start();
} catch (error) {
  byId("verdict").textContent = `This page is damaged, or needs a newer browser (${error})`;
  throw error;
}
