// The cells and marks of a comparison, which the trees, the tables and the panel share.
import { directionOf, growthOf, growthText, noiseText, ratioText } from "../data/change.js";
import { element, withBar } from "./dom.js";
/** @import { App } from "../app.js" */
/** @import { Amount } from "../data/model.js" */

/** The class and the title of each of changeCells. */
export const CHANGE_HEADINGS = [
  ["change", "Change"],
  ["ratio", "Percent"],
  ["before", "Before"],
  ["after", "After"],
];

/** @param {App} app @param {Amount[]} sides */
export function changeCells({ model, words, analysis }, sides) {
  const direction = directionOf(model, sides);
  const whole = Math.max(...analysis.scope().sides.map(({ total }) => total.weight));
  const title = direction === "same" ? `Within ${noiseText(model)}` : undefined;
  const change = element("span", { class: `change ${direction}`, title }, growthText(model, sides));
  return [
    withBar(change, Math.abs(growthOf(sides)) / whole),
    element("span", { class: `ratio ${direction}`, title }, ratioText(sides)),
    element("span", "before", words.weightText(sides[0].weight)),
    element("span", "after", words.weightText(sides[1].weight)),
  ];
}

/** The word with which `lisp-perf diff` flags a function, if it does. @param {App} app @param {number} func */
export function flagOf({ analysis }, func) {
  const flag = analysis.answer().flags?.find(({ functions }) => functions.includes(func));
  return flag && element("span", `flag ${flag.grew ? "more" : "less"}`, flag.word);
}
