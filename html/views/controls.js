// The tabs, the search box, the options and the keys that work everywhere.
import { viewsOf } from "../data/state.js";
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
    app[state.search && input.value ? "adjust" : "change"]({ search: input.value });
    if (!analysis.matches()?.functions.includes(analysis.selection().function)) app.stepMatch(1);
  });
  onKey(input, (key, event) => {
    if (key === "Enter") app.stepMatch(event.shiftKey ? -1 : 1);
    if (key === "Escape") app.change({ search: "" });
    if (key === "Escape" || key === "ArrowDown") focusView();
    return ["Enter", "Escape", "ArrowDown"].includes(key);
  });
  return () => {
    if (input.value !== state.search) input.value = state.search;
    const found = analysis.matches();
    const share = found && percentText(found.weight, analysis.scope().total.weight);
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
  let typingIn = "";
  for (const key of numbers) {
    byId(key).addEventListener("blur", () => (typingIn = ""));
    byId(key).addEventListener("input", () => {
      app[typingIn === key ? "adjust" : "change"]({ [key]: numberIn(key) });
      typingIn = key;
    });
  }
  for (const key of switches) {
    byId(key).addEventListener("change", () => app.change({ [key]: inputById(key).checked }));
  }
  for (const key of choices) {
    byId(key).addEventListener("change", () => app.change({ [key]: inputById(key).value }));
  }
  byId("count-noun").textContent = `${app.words.count}s`;
  byId("show-options").addEventListener("click", () => {
    const isOpen = byId("options").classList.toggle("open");
    byId("show-options").setAttribute("aria-expanded", String(isOpen));
  });
  return () => {
    for (const key of numbers) {
      if (numberIn(key) !== state[key]) inputById(key).value = String(state[key] || "");
    }
    for (const key of switches) inputById(key).checked = state[key];
    for (const key of choices) inputById(key).value = state[key];
    document.documentElement.dataset.theme = state.theme;
  };
}

export function focusView() {
  /** @type {HTMLElement | null} */ (byId("view").querySelector(".scroller"))?.focus({
    preventScroll: true,
  });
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
    o: () => app.change({ offsets: !state.offsets }),
    a: () => app.change({ addresses: !state.addresses }),
    i: () => app.change({ internals: state.internals === "show" ? "merge" : "show" }),
  };
  viewsOf(app.model).forEach((view, i) => (actions[i + 1] = () => app.change({ view })));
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
