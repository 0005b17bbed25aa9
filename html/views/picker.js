// Choosing samples by their labels or their threads, and grouping them by a key.
import { omittedThreads } from "../data/labels.js";
import { counted, grouped, percentText, shortName, threadText } from "../data/words.js";
import { button, byId, element, fill, inputById, onKey } from "./dom.js";
/** @import { App } from "../app.js" */

/** @typedef {{index: number, name: string, weight: number}} Item A label or a thread. */

/**
 * Returns a row for each of `items`, and adds to `renderers` what keeps its box up to date.
 * @param {App} app @param {"omitLabels" | "omitThreads"} list @param {Item[]} items
 * @param {(() => void)[]} renderers
 */
function rowsOf(app, list, items, renderers) {
  const { model, state } = app;
  const indexes = items.map(({ index }) => index);
  const omit = (/** @type {number[]} */ more, /** @type {number} */ kept) =>
    app.change({ [list]: [...new Set([...state[list], ...more])].filter((at) => at !== kept) });
  const boxes = items.map(() => element("input", { type: "checkbox" }));
  const render = () => {
    const omitted = new Set(state[list]);
    boxes.forEach((box, i) => (box.checked = !omitted.has(indexes[i])));
  };
  renderers.push(render);
  render();
  return items.map(({ index, name, weight }, i) => {
    boxes[i].addEventListener("change", () => omit([index], boxes[i].checked ? index : -1));
    const only = button("only", () => omit(indexes, index));
    only.setAttribute("aria-label", `Only ${name}`);
    const share = element("span", "dim", percentText(weight, model.total.weight));
    return element("div", "", element("label", "", boxes[i], name), share, only);
  });
}

/** There may be thousands, so they are listed only on request. @param {App} app @param {(() => void)[]} renderers */
function singleThreads(app, renderers) {
  const { model } = app;
  const list = () => {
    const items = model.threads.map((_, index) => ({
      index,
      name: threadText(model, index),
      weight: 0,
    }));
    model.tallies.thread.forEach((thread, i) => (items[thread].weight += model.tallies.weight[i]));
    items.sort((a, b) => b.weight - a.weight);
    for (const row of rowsOf(app, "omitThreads", items, renderers)) details.append(row);
  };
  const heading = element("summary", "", "Single threads");
  heading.addEventListener("click", list, { once: true });
  const details = element("details", "", heading);
  return details;
}

/** Returns its renderer. @param {App} app */
export function createPicker(app) {
  const { model, state } = app;
  const picker = /** @type {HTMLDetailsElement} */ (byId("threads"));
  if (model.threads.length < 2 && model.labels.length <= model.keys.length) return () => {};
  picker.hidden = false;
  byId("grouping").hidden = !model.keys.length;
  const by = inputById("by");
  for (const { key } of model.keys) by.append(element("option", { value: key }, shortName(key)));
  by.addEventListener("change", () =>
    app.change({ by: by.value, function: -1, at: [], root: -1, tip: [] }),
  );

  /** @type {(() => void)[]} */
  const renderers = [];
  const list = () => {
    const all = button("All samples", () => app.change({ omitThreads: [], omitLabels: [] }));
    const labels = model.labels.map((label, index) => ({
      ...label,
      index,
      name: shortName(label.value),
    }));
    const sections = model.keys.flatMap(({ key }) => [
      element("p", "dim", shortName(key)),
      ...rowsOf(
        app,
        "omitLabels",
        labels.filter((label) => label.key === key),
        renderers,
      ),
    ]);
    fill(byId("thread-list"), [all, ...sections, singleThreads(app, renderers)]);
  };
  byId("threads-chosen").addEventListener("click", list, { once: true });
  addEventListener("pointerdown", (event) => {
    if (!event.composedPath().includes(picker)) picker.open = false;
  });
  onKey(picker, (key) => {
    if (key !== "Escape" || !picker.open) return false;
    picker.open = false;
    byId("threads-chosen").focus();
    return true;
  });
  return () => {
    const { size } = omittedThreads(model, state);
    const chosen = size ? `${grouped(model.threads.length - size)} of ` : "";
    byId("threads-chosen").textContent = chosen + counted(model.threads.length, "thread");
    by.value = state.by;
    for (const render of renderers) render();
  };
}
