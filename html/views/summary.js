// The top of the page: the answer for the chosen samples, and what ran.
import { derived } from "../data/analysis.js";
import { changeText, directionOf, noiseText } from "../data/change.js";
import { areLabelsChosen, sidesOf } from "../data/labels.js";
import { HUES, LIBRARY, sumOf, SYSTEM, USER } from "../data/model.js";
import { amountAt } from "../data/tree.js";
import {
  counted,
  grouped,
  percentText,
  placeText,
  printable,
  roundPercentText,
  shortName,
  timeText,
} from "../data/words.js";
import { byId, element, fill, swatch } from "./dom.js";
import { sideNames } from "./scope_bar.js";
import { rangeText } from "./timeline.js";
/** @import { App } from "../app.js" */
/** @import { Answer, Side } from "../data/answer.js" */
/** @import { Model } from "../data/model.js" */
/** @import { Child } from "./dom.js" */

const MOST_MARKER_FACTS = 5;
const MOST_CALLS = 3;
/** A call with less of its unit's time is not named. */
const LEAST_CALL_SHARE = 0.05;

/** In the order of HUES. */
export const HUE_NAMES = ["System", "Library", "Your code", "GC", "Unknown"];

/** The name and the tooltip of each share in the legend, in the same order. */
const LEGEND = [
  ["System", "with none of your functions or a library's on the stack"],
  ["Libraries", "with what they call in the system, where none of your functions called them"],
  ["Your functions", "with what they call in libraries and the system"],
  [],
  ["Unknown", "in code that has no name"],
];

/** The samples whose innermost frame has no name. @param {Model} model */
function unknownCount({ tallies, stacks, frames, functions }) {
  const isUnknown = functions.map(({ name }) => name === "[unknown]");
  if (!isUnknown.includes(true)) return 0;
  return sumOf(
    tallies.count.map(
      (count, i) => count * Number(isUnknown[frames.function[stacks.frame[tallies.stack[i]]]]),
    ),
  );
}

/** The number and the time of the markers of each name. @param {Model} model */
function markerFacts({ markers, marker_sums }) {
  const all = [...markers.map((marker) => ({ ...marker, count: 1 })), ...marker_sums];
  return [...new Set(all.map(({ name }) => name))].slice(0, MOST_MARKER_FACTS).map((name) => {
    const named = all.filter((marker) => marker.name === name);
    const time = timeText(sumOf(named.map(({ duration }) => duration)));
    return `${grouped(sumOf(named.map(({ count }) => count)))} × ${name}, ${time}`;
  });
}

/** What is known of the whole run. @param {App} app */
export function factsOf({ model, words }) {
  const event = model.events[model.event];
  const hasEvent = event?.name && event.name !== "samples";
  const rate = model.frequency ? ` at ${grouped(model.frequency)} Hz` : "";
  const sampling = () => [
    counted(model.total.count, words.count) + (hasEvent ? ` of ${event.name}` : "") + rate,
    words.weight === "bytes" && !model.comparison && words.weightText(model.total.weight),
    `${grouped(event?.lost ?? 0)} lost`,
    `${grouped(unknownCount(model))} unknown`,
    model.system_time && `${timeText(model.system_time)} in the kernel, not sampled`,
  ];
  const facts = [
    model.implementation,
    model.duration && timeText(model.duration),
    ...(model.counts === "calls"
      ? [counted(model.total.count, "call")]
      : sampling().slice(0, model.noun === "heap" ? 2 : undefined)),
    ...markerFacts(model),
  ];
  return facts.filter(Boolean).map((fact) => printable(String(fact)));
}

/** @param {App} app @param {string} text @param {number} func */
const linkTo = (app, text, func) =>
  element("button", { class: "link", click: () => app.goToFunction(func) }, text);

/** @param {Model} model @param {number} unit */
export const unitName = (model, unit) => shortName(model.texts[model.units.name[unit]]);

/**
 * "FORMAT 51%, SORT 14%, its own code 7%": where a unit's time goes, in the terminal's words.
 * @param {ReturnType<Side["describe"]>} described @param {number} weight the unit's
 * @param {number} whole
 */
export function callsText({ calls, self }, weight, whole) {
  const counts = (/** @type {{weight: number}} */ part) => part.weight >= LEAST_CALL_SHARE * weight;
  const named = calls.slice(0, MOST_CALLS).filter(counts);
  if (!named.length) return calls.length && 2 * self < weight ? "many small calls" : "its own code";
  return [...named, { name: "its own code", weight: self }]
    .filter(counts)
    .map((part) => `${shortName(part.name)} ${roundPercentText(part.weight, whole)}`)
    .join(", ");
}

/**
 * One piece of advice, without its remedy.
 * @param {App} app @param {Answer["advice"][number]} advice @param {number} whole @returns {Child[]}
 */
export function findingOf(app, { cost, weight, unit, function: func, line, isShared }, whole) {
  const share = `${roundPercentText(weight, whole)} goes to ${cost}`;
  if (unit < 0) return [share];
  const [name, place] = [unitName(app.model, unit), placeText(app.model, func, line)];
  return [
    `${share}, from `,
    linkTo(app, name, func),
    line > 0 && place && place !== name && ` at ${place}`,
    isShared && " and others",
  ];
}

/** The first two lines. @param {App} app @param {Answer} answer @returns {Child[][]} */
function verdictLines(app, { unit, verdict, byUnit, total }) {
  const { model, words } = app;
  if (!verdict) {
    const plural = `${words.count}s`;
    return [[model.total.count ? `No ${plural} are left.` : `The profile has no ${plural}.`], []];
  }
  const share = roundPercentText(byUnit.weight[unit], total.weight);
  const hasFile = Boolean(model.functions[verdict.function].file);
  const see = hasFile ? `; see ${placeText(model, verdict.function, verdict.line)}` : "";
  const calls = callsText(verdict, byUnit.weight[unit], total.weight);
  if (model.noun === "heap") {
    const [kept, all] = [byUnit.weight[unit], total.weight].map(words.weightText);
    return [
      [`${kept} of ${all} is kept by `, linkTo(app, unitName(model, unit), verdict.function)],
      [],
    ];
  }
  return [
    [
      `You are spending ${share} of your ${model.noun} in `,
      linkTo(app, unitName(model, unit), verdict.function),
    ],
    model.waitAnswer.length && !chosenText(app)
      ? [printable(model.waitAnswer[0])]
      : [model.units.owner[unit] !== SYSTEM && `It goes into ${calls}${see}`],
  ];
}

/** The same for a comparison. @param {App} app @param {Answer} answer @returns {Child[][]} */
function changeLines(app, { unit, sides, flags, function: func }) {
  const { model, state } = app;
  const [before, after] = sideNames(app);
  const [{ scale }] = sidesOf(model, state);
  const scaled = Math.abs(scale - 1) > 0.005 ? `, scaled by ${scale.toPrecision(3)},` : "";
  const whole = changeText(
    model,
    sides.map(({ total }) => total),
  );
  const second = [`In all ${whole}, from “${before}”${scaled} to “${after}”`];
  if (flags && model.comparison) return [[printable(model.comparison.lines[0])], second];
  const amounts = sides.map(({ byUnit }) => amountAt(byUnit, unit));
  if (unit < 0 || directionOf(model, amounts) === "same")
    return [[`No function changed by more than ${noiseText(model)}`], second];
  const link = linkTo(app, unitName(model, unit), func);
  return [[link, ` changed most: ${changeText(model, amounts)}`], second];
}

/** Says that the answer is of a part, where it is. @param {App} app */
export function chosenText({ model, state }) {
  const isHiding = state.hide.length || state.hidePackages.length || state.internals === "hide";
  return [
    !state.baseRange.length && state.range.length && rangeText(model, state.range),
    state.omitThreads.length && "chosen threads",
    areLabelsChosen(model, state.omitLabels) && "chosen labels",
    isHiding && "without what is hidden",
  ]
    .filter(Boolean)
    .join(", ");
}

/** Own time by owner. @param {Model} model @param {Answer} answer */
function legendOf({ units, noun }, { byUnit, total, sides }) {
  if (noun === "heap") return [];
  const unknown = HUES.indexOf("unknown");
  const weights = HUES.map(() => 0);
  units.owner.forEach(
    (owner, unit) => (weights[units.isUnknown[unit] ? unknown : owner] += byUnit.weight[unit]),
  );
  return [USER, LIBRARY, SYSTEM, ...(weights[unknown] ? [unknown] : [])].map((hue) => {
    const share = !sides.length && element("b", "", percentText(weights[hue], total.weight));
    const [name, title] = LEGEND[hue];
    return element("li", { title }, swatch(HUES[hue]), `${name} `, share);
  });
}

/** The first piece of advice or the first note, and the way to the others. @param {App} app @param {Answer} answer */
function drawRemarks(app, { advice, total, sides }) {
  const { notes } = app.model;
  const found = sides.length ? [] : advice;
  const count = found.length + notes.length;
  byId("remarks").hidden = !count;
  if (!count) return;
  const first = found.length
    ? element("span", "advice", ...findingOf(app, found[0], total.weight))
    : element("span", "note", printable(notes[0]));
  const text = count > 1 ? `and ${count - 1} more` : found.length ? "What to do" : "Summary";
  const more = element(
    "button",
    { class: "link", click: () => app.change({ view: "summary" }) },
    text,
  );
  fill(byId("remarks"), [first, more]);
}

/** Returns its renderer. @param {App} app */
export function createSummary(app) {
  const { model, analysis } = app;
  const title = model.comparison?.names.join(" → ") ?? model.command;
  document.title = `${printable(title || "Profile")} – lisp-perf`;
  // The sentence of a diff may take two lines.
  byId("verdict").classList.toggle("long", Boolean(model.comparison));
  byId("command").textContent = byId("command").title = printable(model.command);
  const facts = factsOf(app);
  fill(
    byId("facts"),
    facts.map((fact) => element("li", "", fact)),
  ).title = facts.join("\n");
  return derived(
    () => [analysis.answer()],
    () => {
      const answer = analysis.answer();
      const lines = (answer.sides.length ? changeLines : verdictLines)(app, answer);
      const chosen = chosenText(app);
      ["verdict", "spent", "chosen"].forEach((id, i) => {
        const line = fill(byId(id), lines[i] ?? [chosen && `(${chosen})`]);
        line.title = line.textContent ?? "";
      });
      fill(byId("legend"), legendOf(model, answer));
      drawRemarks(app, answer);
    },
  );
}
