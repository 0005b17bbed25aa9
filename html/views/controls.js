// The tabs, the search box, the options and the keys that work everywhere.
import { changeText } from "../data/change.js";
import { initialState, viewsOf } from "../data/state.js";
import { counted, percentText } from "../data/words.js";
import { byId, inputById, onKey } from "./dom.js";
/** @import { App } from "../app.js" */

/** Each of these returns its renderer. @typedef {(app: App) => () => void} Control */

/** @type {Control} */
export function createTabs(app) {
  const views = viewsOf(app.model);
  for (const view of views) {
    byId(`tab-${view}`).hidden = false;
    byId(`tab-${view}`).addEventListener("click", () => app.change({ view }));
  }
  onKey(byId("tabs"), (key) => {
    const at = views.indexOf(app.state.view);
    const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[key];
    if (next === undefined) return false;
    app.change({ view: views.at(next % views.length) });
    byId(`tab-${app.state.view}`).focus();
    return true;
  });
  return () => {
    for (const view of views) {
      byId(`tab-${view}`).setAttribute("aria-selected", String(view === app.state.view));
      byId(`tab-${view}`).tabIndex = view === app.state.view ? 0 : -1;
    }
    byId("view").setAttribute("aria-labelledby", `tab-${app.state.view}`);
  };
}

/** @type {Control} */
export function createSearch(app) {
  const { state, analysis } = app;
  const input = inputById("search");
  input.addEventListener("input", () => {
    app.change({ search: input.value }, input.value && "search");
    if (!analysis.matches()?.functions.includes(analysis.selection().function)) app.stepMatch(1);
  });
  input.addEventListener("blur", () => app.endGesture());
  onKey(input, (key, event) => {
    if (key === "Enter") app.stepMatch(event.shiftKey ? -1 : 1);
    if (key === "Escape") app.change({ search: "" });
    if (key === "Escape" || key === "ArrowDown") focusView();
    return ["Enter", "Escape", "ArrowDown"].includes(key);
  });
  return () => {
    if (input.value !== state.search) input.value = state.search;
    const found = analysis.matches();
    const share = found?.sides.length
      ? changeText(app.model, found.sides)
      : found && percentText(found.weight, analysis.scope().total.weight);
    byId("found").textContent = found
      ? `${share} in ${counted(found.functions.length, "function")}`
      : "";
  };
}

/** The inputs of page.html whose ids are keys of the state. @type {Control} */
export function createOptions(app) {
  const { state } = app;
  const numbers = /** @type {const} */ (["minPercent", "minCount", "depth"]);
  const switches = /** @type {const} */ (["fold", "offsets", "addresses"]);
  const choices = /** @type {const} */ (["internals", "theme"]);
  const numberIn = (/** @type {string} */ key) => Math.max(inputById(key).valueAsNumber || 0, 0);
  for (const key of numbers) {
    byId(key).addEventListener("blur", () => app.endGesture());
    byId(key).addEventListener("input", () => {
      // "0." and "1e" are on the way to a number.
      if (!inputById(key).validity.badInput) app.change({ [key]: numberIn(key) }, key);
    });
    onKey(byId(key), (pressed) => ["Enter", "Escape"].includes(pressed) && focusView());
  }
  for (const key of switches) {
    byId(key).addEventListener("change", () => app.change({ [key]: inputById(key).checked }));
  }
  for (const key of choices) {
    byId(key).addEventListener("change", () => app.change({ [key]: inputById(key).value }));
  }
  for (const key of ["offsets", "addresses"])
    byId(`${key}-label`).hidden = Boolean(app.model.comparison);
  byId("count-noun").textContent = `${app.words.count}s`;
  const showOptions = (/** @type {boolean} */ isOpen) => {
    byId("options").classList.toggle("open", isOpen);
    byId("show-options").setAttribute("aria-expanded", String(isOpen));
  };
  byId("show-options").addEventListener("click", () =>
    showOptions(!byId("options").matches(".open")),
  );
  const usual = { ...initialState(app.model), minPercent: 0, minCount: 0 };
  const changed = () =>
    [...numbers, ...switches, "internals"].filter(
      (key) => state[/** @type {keyof usual} */ (key)] !== usual[/** @type {keyof usual} */ (key)],
    );
  showOptions(changed().length > 0);
  let drawn = { ...state, minPercent: NaN, minCount: NaN, depth: NaN };
  return () => {
    // A box that is being typed in keeps its text, unless something else has changed its number.
    for (const key of numbers) {
      if (drawn[key] !== state[key] && numberIn(key) !== state[key])
        inputById(key).value = String(state[key] || "");
    }
    drawn = { ...state };
    byId("show-options").textContent = changed().length
      ? `Options (${changed().length})`
      : "Options";
    for (const key of switches) inputById(key).checked = state[key];
    for (const key of choices) inputById(key).value = state[key];
    document.documentElement.dataset.theme = state.theme;
  };
}

export function focusView() {
  /** @type {HTMLElement | null} */ (byId("view").querySelector(".scroller"))?.focus({
    preventScroll: true,
  });
  return true;
}

/** The keys that page.html lists under "Everywhere". @param {App} app */
export function listenForKeys(app) {
  const { state } = app;
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  /** @type {Record<string, () => void>} */
  const actions = {
    "/": () => inputById("search").select(),
    "?": () => help.showModal(),
    n: () => app.stepMatch(1),
    N: () => app.stepMatch(-1),
    r: () => app.rootAtSelection(),
    u: () => app.leaveRoot(false),
    Escape: () => app.leaveRoot(true),
    m: () => app.removeSelected("merge"),
    M: () => app.removeSelected("mergePackages"),
    h: () => app.removeSelected("hide"),
    H: () => app.removeSelected("hidePackages"),
    f: () => app.change({ fold: !state.fold }),
    o: () => app.model.comparison || app.change({ offsets: !state.offsets }),
    a: () => app.model.comparison || app.change({ addresses: !state.addresses }),
    i: () => app.change({ internals: state.internals === "show" ? "fold" : "show" }),
  };
  viewsOf(app.model).forEach((view, i) => (actions[i || "s"] = () => app.change({ view })));
  byId("show-help").addEventListener("click", actions["?"]);
  byId("close-help").addEventListener("click", () => help.close());
  onKey(document.body, (key, { target }) => {
    const isTyping =
      target instanceof Element && target.matches("select, input:not([type=checkbox])");
    if (isTyping || help.open || !Object.hasOwn(actions, key)) return false;
    actions[key]();
    return true;
  });
}
