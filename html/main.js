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
import { OverviewView } from "./views/overview.js";
import { createPicker } from "./views/picker.js";
import { drawScopeBar } from "./views/scope_bar.js";
import { createSource } from "./views/source_view.js";
import { createSummary } from "./views/summary.js";
import { functionSubject, packageSubject, TableView } from "./views/table_view.js";
import { createTimeline } from "./views/timeline.js";
import { TraceView } from "./views/trace_view.js";
import { TreeView } from "./views/tree_view.js";

/** With more, summing the lines takes long enough to be put off for PAUSE milliseconds. */
const MANY_STACKS = 50_000;
const PAUSE = 30;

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
  if (name === "summary") return new OverviewView(app);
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

/**
 * Returns what runs `render` once the reader pauses, so that the rest of the page need not wait for
 * it. Its element is busy until then.
 * @param {HTMLElement} element @param {() => void} render
 */
function afterPause(element, render) {
  let timer = 0;
  return () => {
    element.ariaBusy = "true";
    clearTimeout(timer);
    // The pause starts when the frame has been drawn.
    requestAnimationFrame(() => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        element.ariaBusy = null;
        render();
      }, PAUSE);
    });
  };
}

function start() {
  const read = (/** @type {string} */ id) => JSON.parse(byId(id).textContent ?? "");
  const app = new App(createModel(read("lisp-perf-profile"), read("lisp-perf-digest")));
  /** @type {Record<string, View>} */
  const views = {};
  const view = () => (views[app.state.view] ??= createView(app, app.state.view));
  const drawSource = createSource(app, byId("listing"));
  listenForKeys(app);
  app.renderers.push(
    ...[createSummary, createOptions, createTabs, createSearch, createPicker, createTimeline].map(
      (create) => create(app),
    ),
    createDetails(app, () => view().expandSelected?.()),
    app.model.stacks.frame.length > MANY_STACKS
      ? afterPause(byId("listing"), drawSource)
      : drawSource,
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
