// The Summary tab: the functions by own time, the libraries, all the advice, and the run.
import { derived } from "../data/analysis.js";
import { changeText, growthOf } from "../data/change.js";
import { addChosen, sidesOf } from "../data/labels.js";
import { hueOf, KINDS, sumOf } from "../data/model.js";
import { amountAt } from "../data/tree.js";
import { counted, nameOf, percentText, placeText, printable, shortName } from "../data/words.js";
import { changeCells, flagOf } from "./cells.js";
import { element, fill, nameElement, swatch, withBar } from "./dom.js";
import { callsText, chosenText, factsOf, findingOf, unitName } from "./summary.js";
/** @import { App } from "../app.js" */
/** @import { Side } from "../data/answer.js" */
/** @import { Amount } from "../data/model.js" */
/** @import { Child } from "./dom.js" */

const MOST_UNITS = 12;
/** A comparison lists no smaller unit: many come and go with one sample. */
const LEAST_SHARE = 0.005;
const MOST_METHODS = 50;
const MOST_LIBRARIES = 10;
const KIND_NAMES = ["Lisp", "foreign", "GC", "kernel", "unknown"];

/** A share of the whole, or a change. @param {App} app @param {Amount[]} amounts one, or before and after */
function amountCell(app, amounts) {
  if (amounts.length > 1) return changeCells(app, amounts)[0];
  const [{ weight }] = amounts;
  const whole = app.analysis.answer().total.weight;
  return withBar(element("span", "share", percentText(weight, whole)), weight / whole);
}

/**
 * A row that selects a function.
 * @param {App} app @param {string} name @param {Amount[]} amounts
 * @param {{function: number, line: number}} hottest
 */
function entryOf(app, name, amounts, { function: func, line }) {
  const { model } = app;
  return element(
    "button",
    { class: "entry", "data-function": func, click: () => app.goToFunction(func) },
    amountCell(app, amounts),
    swatch(hueOf(model, func)),
    flagOf(app, func),
    nameElement(name),
    element("span", "place", placeText(model, func, line)),
  );
}

/** A generic function opens into its methods. @param {App} app @param {Side[]} answers @param {number} unit */
function unitItem(app, answers, unit) {
  const { model } = app;
  const amounts = answers.map(({ byUnit }) => amountAt(byUnit, unit));
  const shown = answers[amounts.findLastIndex(({ count, weight }) => count + weight > 0)];
  const described = shown.describe(unit);
  const isCompared = answers.length > 1;
  const goes = isCompared
    ? changeText(model, amounts)
    : described.calls.length > 0 && callsText(described, amounts[0].weight, shown.total.weight);
  const methods = isCompared ? [] : described.methods();
  const methodItems = methods
    .slice(0, MOST_METHODS)
    .map((one) => element("li", "", entryOf(app, nameOf(model, one.method), [one], one)));
  return element(
    "li",
    "",
    entryOf(app, unitName(model, unit), amounts, described),
    goes && element("p", "goes", goes),
    methods.length > 1 &&
      element(
        "details",
        "",
        element("summary", "", counted(methods.length, "method")),
        element("ul", "", ...methodItems),
      ),
  );
}

/** @param {App} app @param {Side[]} answers */
function libraryItems(app, answers) {
  const sums = answers.map((answer) => answer.byLibrary());
  const sizeOf = (/** @type {Amount[]} */ amounts) =>
    amounts.length > 1 ? Math.abs(growthOf(amounts)) : amounts[0].weight;
  return app.model.texts
    .map((name, text) => ({ name, amounts: sums.map((side) => amountAt(side, text)) }))
    .filter(({ amounts }) => amounts.some(({ weight }) => weight))
    .sort((a, b) => sizeOf(b.amounts) - sizeOf(a.amounts))
    .slice(0, MOST_LIBRARIES)
    .map(({ name, amounts }) =>
      element("li", "entry", amountCell(app, amounts), element("span", "name", shortName(name))),
    );
}

/** "Lisp 80.0%, foreign 5.0%, GC 15.0%", by the innermost frame. @param {App} app */
function kindsText({ model, state }) {
  const [counts, weights] = [0, 1].map(() => new Float64Array(KINDS.length));
  const [choice] = sidesOf(model, state);
  addChosen(model.tallies, choice, model.tallies.stack, model.kindOfStack, counts, weights);
  return KIND_NAMES.flatMap((name, kind) =>
    weights[kind] ? `${name} ${percentText(weights[kind], sumOf(weights))}` : [],
  ).join(", ");
}

/** @param {string} title @param {Child[]} items @param {string} style */
const listSection = (title, items, style = "") =>
  items.length
    ? [element("h2", "", title), element("ul", { class: style, "aria-label": title }, ...items)]
    : [];

/** @param {App} app @returns {Child[]} */
function overviewOf(app) {
  const { model } = app;
  const answer = app.analysis.answer();
  const isCompared = answer.sides.length > 0;
  const answers = isCompared ? answer.sides : [answer];
  const units = isCompared ? answer.changed() : answer.leaders();
  const flagged = answer.flags?.length ?? 0;
  const isLarge = (/** @type {number} */ unit) =>
    answers.some(({ byUnit, total }) => byUnit.weight[unit] >= LEAST_SHARE * total.weight);
  const listed = units
    .filter((unit, i) => i < Math.max(flagged, 1) || !isCompared || isLarge(unit))
    .slice(0, Math.max(MOST_UNITS, flagged));
  const advice = (isCompared ? [] : answer.advice).map((one) =>
    element(
      "li",
      "advice",
      ...findingOf(app, one, answer.total.weight),
      element("p", "dim", one.remedy),
    ),
  );
  // Wrappers see only Lisp functions, so the other kinds would be unmeasured rather than zero.
  const kinds = !isCompared && app.words.count === "sample" && kindsText(app);
  const lines = (/** @type {(string | false)[]} */ texts, style = "") =>
    texts.flatMap((text) => (text ? element("li", style, printable(text)) : []));
  const own = `${isCompared ? "Changes in own" : "Own"} ${model.noun}`;
  const ofAll = isCompared || chosenText(app) ? ", of all samples" : "";
  const spanTable = element("pre", "table-lines", model.spanTable.map(printable).join("\n"));
  return [
    ...listSection("Outcome", lines((answer.flags && model.comparison?.lines) ?? [])),
    ...listSection(`Waits${ofAll}`, lines([...model.waitAnswer, ...model.waitDetails])),
    ...listSection(
      own,
      listed.map((unit) => unitItem(app, answers, unit)),
    ),
    ...listSection("By library", model.noun === "heap" ? [] : libraryItems(app, answers)),
    listed.length > 0 &&
      model.noun !== "heap" &&
      element("p", "dim", "Here a sample counts for its innermost frame outside the system."),
    ...(model.spanTable.length ? [element("h2", "", `Spans${ofAll}`), spanTable] : []),
    ...listSection("Advice", advice, "findings"),
    ...listSection("By the innermost frame", lines([kinds])),
    ...listSection("Notes", lines(model.notes, "note"), "findings"),
    ...listSection("The whole run", lines([model.command, factsOf(app).join(" · ")])),
  ];
}

export class OverviewView {
  remark = "";

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.element = element("div", { class: "scroller overview", tabindex: 0 });
    this.draw = derived(
      () => [app.analysis.answer()],
      () => fill(this.element, overviewOf(app)),
    );
  }

  get isEmpty() {
    return this.app.analysis.answer().unit < 0;
  }

  render() {
    const { analysis, state } = this.app;
    this.draw();
    this.remark = state.root.length ? "The summary ignores the root." : "";
    for (const entry of this.element.querySelectorAll("[data-function]"))
      entry.ariaCurrent = String(
        entry.matches(`[data-function="${analysis.selection().function}"]`),
      );
  }
}
