// The top of the page: what ran, and where its time went. It is about the whole profile.
import { KINDS, timelineOf, sumOf } from "../data/model.js";
import { counted, grouped, percentText, printable, shortName, timeText } from "../data/words.js";
import { byId, element, fill, swatch } from "./dom.js";
/** @import { App } from "../app.js" */
/** @import { Model } from "../data/model.js" */

const MOST_MARKER_FACTS = 5;

export const KIND_NAMES = {
  lisp: "Lisp",
  internal: "Lisp's internals",
  foreign: "Foreign",
  gc: "GC",
  kernel: "Kernel",
  unknown: "Unknown",
};

/** The samples whose innermost frame has no name. @param {Model} model */
function unknownCount({ tallies, stacks, frames, functions }) {
  const isUnknown = functions.map(({ name }) => name === "[unknown]");
  const countOf = (/** @type {number} */ stack, /** @type {number} */ i) =>
    isUnknown[frames.function[stacks.frame[stack]]] ? tallies.count[i] : 0;
  return sumOf(tallies.stack.map(countOf));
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

/** @param {App} app */
function factsOf({ model, words }) {
  const event = model.events[model.event];
  const lost = event?.lost ?? 0;
  const facts = [
    model.implementation,
    model.duration && timeText(model.duration),
    ...markerFacts(model),
  ];
  if (model.counts === "calls") return [...facts, counted(model.total.count, "call")];
  const rate = model.frequency ? ` at ${grouped(model.frequency)} Hz` : "";
  return [
    ...facts,
    counted(model.total.count, words.count) + (event?.name ? ` of ${event.name}` : "") + rate,
    words.weight === "bytes" && words.weightText(model.total.weight),
    `${grouped(lost)} lost`,
    `${grouped(unknownCount(model))} unknown`,
    model.system_time && `${timeText(model.system_time)} in the kernel, not sampled`,
  ];
}

/** @param {Model} model */
function drawSplit(model) {
  const buckets = timelineOf(model, []);
  KINDS.forEach((kind, category) => {
    const weight = sumOf(buckets.map((weights) => weights[category]));
    if (!weight && (kind === "kernel" || kind === "unknown")) return;
    const share = element("b", "", percentText(weight, model.total.weight));
    byId("legend").append(element("li", "", swatch(kind), `${KIND_NAMES[kind]} `, share));
    if (!weight) return;
    const part = byId("split").appendChild(element("i", kind));
    part.style.flexGrow = String((100 * weight) / model.total.weight);
  });
}

/**
 * A sentence in which the names of these functions are links.
 * @param {App} app @param {string} text @param {number[]} functions in the order of their names
 */
function linked(app, text, functions) {
  const pieces = [];
  for (const func of functions) {
    const name = app.model.functions[func]?.name;
    const at = name ? `${text} `.indexOf(` ${name} `) + 1 : 0;
    if (!at) continue;
    const link = element(
      "button",
      { class: "link", click: () => app.goToFunction(func) },
      shortName(name),
    );
    pieces.push(printable(text.slice(0, at)), link);
    text = text.slice(at + name.length);
  }
  return [...pieces, printable(text)];
}

/** @param {App} app */
export function drawSummary(app) {
  const { model } = app;
  document.title = `${printable(model.command || "Profile")} – lisp-perf`;
  fill(byId("verdict"), linked(app, model.verdict, [model.hottest]));
  byId("command").textContent = byId("command").title = printable(model.command);
  const facts = factsOf(app).filter(Boolean);
  fill(
    byId("facts"),
    facts.map((fact) => element("li", "", printable(String(fact)))),
  );
  // Wrappers see only Lisp functions, so the other kinds would be unmeasured rather than zero.
  if (model.counts !== "calls") drawSplit(model);
  const remarks = [
    ...model.advice.map(({ text, remedy, functions }) =>
      element(
        "li",
        "advice",
        ...linked(app, text, functions),
        ". ",
        element("span", "dim", remedy),
      ),
    ),
    ...model.notes.map((note) => element("li", "note", printable(note))),
  ];
  fill(byId("remarks"), remarks).hidden = !remarks.length;
}
