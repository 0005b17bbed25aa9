// The difference between two amounts, before and after.
import { wordsOf } from "./words.js";
/** @import { Amount, Model } from "./model.js" */

/** @param {Amount[]} sides */
export const growthOf = ([before, after]) => after.weight - before.weight;

/**
 * "more" or "less"; "same" if sampling alone could have made the difference, or it is under a
 * diff's threshold. The count of samples is a Poisson variable. Calls are timed, not sampled.
 * @param {Model} model @param {Amount[]} sides
 */
export function directionOf(model, sides) {
  const varianceOf = (/** @type {Amount} */ { count, weight }) =>
    count && model.counts !== "calls" ? (weight * weight) / count : 0;
  const error = Math.sqrt(varianceOf(sides[0]) + varianceOf(sides[1]));
  const growth = growthOf(sides);
  if (Math.abs(growth) <= model.limits.standardErrors * error) return "same";
  if (100 * Math.abs(growth) < (model.comparison?.threshold ?? 0) * sides[0].weight) return "same";
  return growth > 0 ? "more" : "less";
}

/** What a change that is "same" lies within. @param {Model} model */
export const noiseText = ({ comparison }) =>
  `sampling noise${comparison?.threshold ? ` or ${comparison.threshold}%` : ""}`;

/** "+1.20 s", or "0". @param {Model} model @param {Amount[]} sides */
export function growthText(model, sides) {
  const growth = Math.round(growthOf(sides));
  return growth ? (growth > 0 ? "+" : "−") + wordsOf(model).weightText(Math.abs(growth)) : "0";
}

/** "+25%", "new" or "gone". @param {Amount[]} sides */
export function ratioText([before, after]) {
  if (!before.weight || !after.weight) return before.weight ? "gone" : after.weight ? "new" : "";
  const percent = Math.round((100 * growthOf([before, after])) / before.weight);
  return `${percent < 0 ? "−" : "+"}${Math.abs(percent)}%`;
}

/** "1.20 s to 1.50 s (+25%)". @param {Model} model @param {Amount[]} sides */
export function changeText(model, sides) {
  const texts = sides.map(({ weight }) => wordsOf(model).weightText(weight)).join(" to ");
  return ratioText(sides) ? `${texts} (${ratioText(sides)})` : texts;
}
