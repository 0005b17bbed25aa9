// Choosing samples by their labels or their threads, grouping them by a key, and comparing two labels.
import { derived } from "../data/analysis.js";
import { omittedThreads, sharesOf } from "../data/labels.js";
import { sumOf } from "../data/model.js";
import { counted, grouped, percentText, shortName, threadText } from "../data/words.js";
import { button, byId, element, fill, inputById, onKey } from "./dom.js";
/** @import { App } from "../app.js" */

/** @typedef {{index: number, name: string}} Item A label or a thread. */

/**
 * Returns a row for each of `items`, and adds to `renderers` what keeps its box and its share up to date.
 * @param {App} app @param {Item[]} items @param {(() => void)[]} renderers
 * @param {string} [key] of the labels; none for threads
 */
function rowsOf(app, items, renderers, key) {
  const { model, state } = app;
  const list = key === undefined ? "omitThreads" : "omitLabels";
  const indexes = items.map(({ index }) => index);
  const omit = (/** @type {number[]} */ more, /** @type {number} */ kept) =>
    app.change({ [list]: [...new Set([...state[list], ...more])].filter((at) => at !== kept) });
  const boxes = items.map(() => element("input", { type: "checkbox" }));
  const shares = items.map(() => element("span", "dim"));
  const drawShares = derived(
    () => [
      state.range,
      key === undefined || state.omitThreads,
      state.omitLabels.filter((label) => model.labels[label].key !== key),
    ],
    () => {
      const weights = sharesOf(model, state, key);
      const whole = sumOf(weights);
      shares.forEach((share, i) => (share.textContent = percentText(weights[indexes[i]], whole)));
    },
  );
  const render = () => {
    const omitted = new Set(state[list]);
    boxes.forEach((box, i) => (box.checked = !omitted.has(indexes[i])));
    drawShares();
  };
  renderers.push(render);
  render();
  return items.map(({ index, name }, i) => {
    boxes[i].addEventListener("change", () => omit([index], boxes[i].checked ? index : -1));
    const only = button("only", () => omit(indexes, index));
    only.setAttribute("aria-label", `Only ${name}`);
    return element("div", "", element("label", "", boxes[i], name), shares[i], only);
  });
}

/**
 * Two lists of one key's labels. Once both have a choice, the page compares them.
 * @param {App} app @param {string} key @param {Item[]} items @param {(() => void)[]} renderers
 */
function comparer(app, key, items, renderers) {
  const lists = ["before", "after"].map((side) =>
    element(
      "select",
      { "aria-label": `Compare ${key}: ${side}`, change: () => choose() },
      element("option", { value: "" }, side),
      ...items.map(({ index, name }) => element("option", { value: index }, name)),
    ),
  );
  const isCompared = () => app.model.labels[app.state.versus[0]]?.key === key;
  const choose = () => {
    const versus = lists.map(({ value }) => parseInt(value));
    if (!versus.includes(NaN)) app.change({ versus, baseRange: [] });
    else if (isCompared()) app.change({ versus: [] });
  };
  const render = derived(
    () => [app.state.versus],
    () => lists.forEach((list, i) => (list.value = isCompared() ? `${app.state.versus[i]}` : "")),
  );
  renderers.push(render);
  render();
  return element("p", "versus", "Compare", lists[0], "with", lists[1]);
}

/** There may be thousands, so they are listed only on request. @param {App} app @param {(() => void)[]} renderers */
function singleThreads(app, renderers) {
  const { model, state } = app;
  const list = () => {
    const weights = sharesOf(model, { ...state, range: [], omitLabels: [] });
    const items = model.threads.map((_, index) => ({ index, name: threadText(model, index) }));
    items.sort((a, b) => weights[b.index] - weights[a.index]);
    for (const row of rowsOf(app, items, renderers)) details.append(row);
  };
  const heading = element("summary", "", "Single threads");
  heading.addEventListener("click", list, { once: true });
  const details = element("details", "", heading);
  return details;
}

/** "2 of 3 threads", or "3 threads". @param {App} app */
function threadsText({ model, state }) {
  const { size } = omittedThreads(model, state);
  const chosen = size ? `${grouped(model.threads.length - size)} of ` : "";
  return chosen + counted(model.threads.length, "thread");
}

/** Returns its renderer. @param {App} app */
export function createPicker(app) {
  const { model, state } = app;
  const picker = /** @type {HTMLDetailsElement} */ (byId("threads"));
  // The label that tells the two profiles of a diff apart is not the reader's to choose.
  const keys = model.keys.map(({ key }) => key).filter((key) => key !== model.comparison?.key);
  // It has many values, which would push the others out of sight.
  keys.sort((a, b) => Number(a === "duration") - Number(b === "duration"));
  const labels = model.labels.map(({ key, value }, index) => ({
    key,
    index,
    name: shortName(value),
  }));
  const sides = model.comparison?.sides.length ?? 1;
  if (model.threads.length <= sides && labels.length < model.keys.length + sides) return () => {};
  picker.hidden = false;
  byId("grouping").hidden = !keys.length;
  const by = inputById("by");
  for (const key of keys) by.append(element("option", { value: key }, shortName(key)));
  by.addEventListener("change", () => app.change({ by: by.value }));

  /** @type {(() => void)[]} */
  const renderers = [];
  const list = () => {
    const all = button("All samples", () => app.change({ omitThreads: [], omitLabels: [] }));
    const sections = keys.flatMap((key) => {
      const items = labels.filter((label) => label.key === key);
      return [
        element("p", "dim", shortName(key)),
        ...rowsOf(app, items, renderers, key),
        items.length > 1 && !model.comparison && comparer(app, key, items, renderers),
      ];
    });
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
  const drawTitle = derived(
    () => [state.omitThreads, state.omitLabels],
    () => (byId("threads-chosen").textContent = threadsText(app)),
  );
  // Summing the shares takes a pass over all samples for each key, so it waits until they are seen.
  const drawList = () => renderers.forEach((render) => render());
  byId("threads-chosen").addEventListener("click", drawList);
  return () => {
    drawTitle();
    by.value = state.by;
    if (picker.open) drawList();
  };
}
