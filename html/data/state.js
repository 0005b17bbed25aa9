// Everything that the reader has chosen, and its form in the URL's fragment.
import { idleLabels } from "./labels.js";
/** @import { Model } from "./model.js" */

/**
 * Functions, packages, threads, labels and stacks are indexes into the model; -1 is none.
 * @typedef {object} State
 * @property {string} view
 * @property {string} search
 * @property {number} function the one that the reader has selected
 * @property {number[]} at the Place of the selected node, if the selection is that exact
 * @property {number[]} root the Place of the root, in every view
 * @property {number[]} tip the Place of the inverted tree's root
 * @property {number} minPercent
 * @property {number} minCount
 * @property {number} depth to which the trees are open; 0 for the hot path
 * @property {boolean} offsets
 * @property {boolean} addresses
 * @property {boolean} fold
 * @property {string} internals what becomes of the system's frames: one of SYSTEM_FRAMES
 * @property {number[]} merge functions
 * @property {number[]} hide functions
 * @property {number[]} mergePackages
 * @property {number[]} hidePackages
 * @property {number[]} omitThreads
 * @property {number[]} omitLabels
 * @property {string} by the key of the labels that the stacks are grouped by; "" for none
 * @property {number[]} range the first bucket and the last
 * @property {number[]} baseRange the range that `range` is compared with
 * @property {number[]} versus the two labels that are compared, before and after
 * @property {boolean} code whether the source pane shows instructions
 * @property {number} span the call that is selected in the trace
 * @property {string} sort a column's key, after "-" for the other direction; "" for the first
 * @property {number[]} zoom the trace chart's first and last nanosecond
 * @property {string} theme "auto", "light" or "dark"
 */

const SYSTEM_FRAMES = ["fold", "show", "merge", "hide"];

/** @param {Model} model */
export function viewsOf(model) {
  const trace = model.spans ? ["trace"] : [];
  return ["summary", "tree", "inverted", "flame", "functions", "packages", ...trace];
}

/** The labels of the two profiles of a diff; none for another page. @param {Model} model */
export function comparedLabels({ comparison, labels }) {
  const indexOf = (/** @type {string} */ side) =>
    labels.findIndex(({ key, value }) => key === comparison?.key && value === side);
  return comparison?.sides.map(indexOf) ?? [];
}

/** @param {Model} model @returns {State} */
export function initialState(model) {
  return {
    view: model.spans ? "trace" : "tree",
    search: "",
    function: -1,
    at: [],
    root: [],
    tip: [],
    depth: 0,
    offsets: false,
    fold: false,
    merge: [],
    hide: [],
    mergePackages: [],
    hidePackages: [],
    omitThreads: [],
    omitLabels: idleLabels(model),
    by: "",
    range: [],
    baseRange: [],
    versus: comparedLabels(model),
    code: false,
    span: -1,
    sort: "",
    zoom: [],
    theme: "auto",
    ...model.options,
  };
}

/**
 * Only what differs from the initial state is written.
 * @param {Model} model @param {State} state
 */
export function stateToFragment(model, state) {
  /** @type {Record<string, unknown>} */
  const initial = initialState(model);
  const text = (/** @type {unknown} */ value) => (Array.isArray(value) ? value.join("_") : value);
  const changed = Object.entries(state).filter(([key, value]) => `${value}` !== `${initial[key]}`);
  return String(new URLSearchParams(changed.map(([key, value]) => [key, `${text(value)}`])));
}

/** @param {Model} model @returns {Record<string, (value: any) => boolean>} */
function checksOf(model) {
  const indexInto = (/** @type {{length: number}} */ table) => (/** @type {number} */ index) =>
    Number.isInteger(index) && index >= 0 && index < table.length;
  const all = (/** @type {{length: number}} */ table) => (/** @type {number[]} */ indexes) =>
    indexes.every(indexInto(table));
  const isPair = (/** @type {number[]} */ pair) =>
    pair.length === 2 && pair.every((number) => Number.isInteger(number) && number >= 0);
  const isRange = (/** @type {number[]} */ pair) =>
    model.bucket_width > 0 && isPair(pair) && pair[0] <= pair[1];
  const isPlace = (/** @type {number[]} */ [stack, steps = 0, ...label]) =>
    (stack === -1 ? label.length > 0 : indexInto(model.stacks.frame)(stack)) &&
    isPair([steps, label.length]) &&
    steps <= model.stacks.frame.length &&
    label.length < 2 &&
    all(model.labels)(label);
  const own = { length: model.merged };
  const isSize = (/** @type {number} */ number) => Number.isFinite(number) && number >= 0;
  return {
    view: (view) => viewsOf(model).includes(view),
    function: indexInto(model.functions),
    at: isPlace,
    root: isPlace,
    tip: isPlace,
    minPercent: isSize,
    minCount: isSize,
    depth: isSize,
    internals: (choice) => SYSTEM_FRAMES.includes(choice),
    merge: all(own),
    hide: all(own),
    mergePackages: all(model.packages),
    hidePackages: all(model.packages),
    omitThreads: all(model.threads),
    omitLabels: all(model.labels),
    by: (by) => model.keys.some(({ key }) => key === by),
    range: isRange,
    baseRange: isRange,
    versus: (pair) => !model.comparison && isPair(pair) && all(model.labels)(pair),
    span: indexInto(model.spans?.start ?? []),
    zoom: (pair) => isPair(pair) && pair[0] < pair[1],
    theme: (theme) => ["auto", "light", "dark"].includes(theme),
  };
}

/** @param {string} text @param {unknown} example */
function parseLike(text, example) {
  if (Array.isArray(example)) return text ? text.split("_").map(Number) : [];
  if (typeof example === "boolean") return text === "true";
  return typeof example === "number" ? Number(text) : text;
}

/**
 * What is missing or makes no sense for this profile keeps its initial value.
 * @param {Model} model @param {string} fragment
 */
export function stateFromFragment(model, fragment) {
  const state = initialState(model);
  const given = new URLSearchParams(fragment);
  const checks = checksOf(model);
  for (const [key, initial] of Object.entries(state)) {
    const text = given.get(key);
    if (text === null || (!text && !Array.isArray(initial))) continue;
    const value = parseLike(text, initial);
    if (checks[key]?.(value) ?? true) Object.assign(state, { [key]: value });
  }
  return state;
}
