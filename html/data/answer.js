// The verdict, own time and advice for the chosen samples. The program has decided what each stack is
// charged to (see digest.h); this only adds up.
import { directionOf } from "./change.js";
import { addChosen, identityOf } from "./labels.js";
import { LIBRARY, sumOf, SYSTEM, USER } from "./model.js";
import { hasSamples } from "./scope.js";
import { HIDE, HIDE_SELF } from "./transforms.js";
import { amountAt } from "./tree.js";
/** @import { Choice } from "./labels.js" */
/** @import { Amount, Flag, Model } from "./model.js" */

/**
 * @typedef {Record<keyof Amount, Float64Array>} Sums
 * @typedef {Amount & {charge: number}} Share Of the charges that have one key, and the first of them.
 * @typedef {ReturnType<typeof answerOf>} Side
 * @typedef {Side & {sides: Side[], changed: () => number[], flags?: Flag[]}} Answer
 *   It has sides only in a comparison.
 */

/**
 * For each stack, 1 if its samples are hidden; undefined if none are.
 * @param {Model} model @param {Uint8Array} fates
 */
export function hiddenStacks({ stacks, frames }, fates) {
  if (!fates.some((fate) => fate >= HIDE_SELF)) return undefined;
  // The second bit says that its callees are hidden too.
  const hidden = new Uint8Array(stacks.frame.length);
  for (let stack = 0; stack < hidden.length; stack++) {
    const fate = fates[frames.function[stacks.frame[stack]]];
    const parent = stacks.parent[stack];
    const isWhole = fate === HIDE || (parent >= 0 && hidden[parent] > 1);
    hidden[stack] = isWhole ? 3 : Number(fate === HIDE_SELF);
  }
  return hidden;
}

/** @param {number} size @returns {Sums} */
const createSums = (size) => ({ count: new Float64Array(size), weight: new Float64Array(size) });

/** @param {Sums} sums @param {number[]} groupOf -1 for none @param {number} size */
function sumInto({ count, weight }, groupOf, size) {
  const groups = createSums(size);
  for (let i = 0; i < groupOf.length; i++) {
    if (groupOf[i] < 0) continue;
    groups.count[groupOf[i]] += count[i];
    groups.weight[groupOf[i]] += weight[i];
  }
  return groups;
}

/** -1 if there are none. @param {number[]} items @param {(a: number, b: number) => number} order */
const firstBy = (items, order) =>
  items.reduce((best, other) => (order(best, other) > 0 ? other : best), items[0] ?? -1);

/** @param {Amount} a @param {Amount} b */
const heavierFirst = (a, b) => b.weight - a.weight || b.count - a.count;

/**
 * Sums some charges by their values in some columns, the heaviest first. Of equal ones, that with
 * the lower values is first.
 * @param {Sums} sums @param {number[]} charges @param {number[][]} columns @returns {Share[]}
 */
function sharesBy(sums, charges, ...columns) {
  /** @type {Map<number | string, Share>} */
  const shares = new Map();
  for (const charge of charges) {
    const key = columns.length > 1 ? columns.map((of) => of[charge]).join() : columns[0][charge];
    const share = shares.get(key) ?? { charge, count: 0, weight: 0 };
    shares.set(key, share);
    share.count += sums.count[charge];
    share.weight += sums.weight[charge];
  }
  /** @param {Share} a @param {Share} b */
  const lowerFirst = (a, b) => columns.map((of) => of[a.charge] - of[b.charge]).find(Boolean) ?? 0;
  return [...shares.values()].sort((a, b) => heavierFirst(a, b) || lowerFirst(a, b));
}

/** The charges with samples that have a value. @param {Sums} sums @param {number[]} column @param {number} value */
function chargesWith({ count, weight }, column, value) {
  const found = [];
  for (let charge = -1; (charge = column.indexOf(value, charge + 1)) >= 0;)
    if (count[charge] + weight[charge] > 0) found.push(charge);
  return found;
}

/**
 * The least owner whose units can be the verdict, as own_time.c chooses it.
 * @param {Model} model @param {Sums} byUnit @param {number} whole
 */
function leadingOwner({ units, limits }, { weight }, whole) {
  const owners = [0, 0, 0];
  let build = 0;
  units.owner.forEach((owner, unit) => {
    if (units.isBuild[unit]) build += weight[unit];
    owners[owner] += weight[unit];
  });
  const leads = (/** @type {number} */ part) =>
    100 * part >= limits.ownPercent * whole && build <= limits.buildFactor * part;
  return [USER, LIBRARY].find((owner) => leads(owners[owner])) ?? SYSTEM;
}

/**
 * A unit's hottest line, the calls by which its time leaves it, and its methods.
 * @param {Model} model @param {Sums} sums @param {number} unit
 */
function describeUnit({ charges, texts }, sums, unit) {
  const own = chargesWith(sums, charges.unit, unit);
  const hottestOf = (/** @type {number[]} */ some) => {
    const [hottest] = sharesBy(sums, some, charges.line, charges.place);
    const there = some.filter((other) => charges.place[other] === charges.place[hottest.charge]);
    const [{ charge }] = sharesBy(sums, there, charges.function);
    return { function: charges.function[charge], line: charges.line[charge] };
  };
  const having = (/** @type {number[]} */ column) =>
    sharesBy(sums, own, column).filter(({ charge }) => column[charge] >= 0);
  return {
    ...hottestOf(own),
    self: sumOf(own.map((charge) => (charges.call[charge] < 0 ? sums.weight[charge] : 0))),
    calls: having(charges.call)
      .map((share) => ({ ...share, name: texts[charges.call[share.charge]] }))
      .sort((a, b) => heavierFirst(a, b) || (a.name < b.name ? -1 : 1)),
    methods: () =>
      having(charges.method).map((share) => {
        const method = charges.method[share.charge];
        const inside = own.filter((charge) => charges.method[charge] === method);
        return { ...share, method, ...hottestOf(inside) };
      }),
  };
}

/**
 * The rules that count, the heaviest first, as advice_find chooses them.
 * @param {Model} model @param {Sums} sums @param {number} whole
 */
function adviceOf({ charges, rules, limits }, sums, whole) {
  const byRule = sumInto(sums, charges.rule, rules.length);
  const found = rules.flatMap((rule, index) => {
    const { count, weight } = amountAt(byRule, index);
    if (count < limits.adviceSamples || 100 * weight < rule.minPercent * whole) return [];
    if (rule.blamesNobody) {
      return [{ ...rule, count, weight, unit: -1, function: -1, line: 0, isShared: false }];
    }
    const blamed = chargesWith(sums, charges.rule, index).filter((at) => charges.culprit[at] >= 0);
    const [culprit] = sharesBy(sums, blamed, charges.culprit);
    if (!culprit || 100 * culprit.weight < limits.culpritPercent * whole) return [];
    const unit = charges.culprit[culprit.charge];
    const own = blamed.filter((at) => charges.culprit[at] === unit);
    const [{ charge }] = sharesBy(sums, own, charges.culpritFunction, charges.culpritLine);
    const place = { function: charges.culpritFunction[charge], line: charges.culpritLine[charge] };
    const isShared = 100 * culprit.weight < limits.solePercent * weight;
    return [{ ...rule, count, weight, unit, ...place, isShared }];
  });
  return found.sort(heavierFirst).slice(0, limits.mostAdvice);
}

/** @param {Model} model @param {Choice} choice @param {Uint8Array} [hidden] as from hiddenStacks */
export function answerOf(model, choice, hidden) {
  const { tallies, charges, units, texts } = model;
  const sums = createSums(charges.unit.length);
  const slots = identityOf(charges.unit.length + 1).fill(-1, -1);
  const keys = hidden
    ? model.chargeOfTally.map((charge, i) => (hidden[tallies.stack[i]] ? slots.length - 1 : charge))
    : model.chargeOfTally;
  addChosen(tallies, choice, keys, slots, sums.count, sums.weight);
  const byUnit = sumInto(sums, charges.unit, units.name.length);
  const total = { count: sumOf(byUnit.count), weight: sumOf(byUnit.weight) };
  const level = leadingOwner(model, byUnit, total.weight);
  const isHeavier = (/** @type {number} */ a, /** @type {number} */ b) =>
    byUnit.weight[b] - byUnit.weight[a] || byUnit.count[b] - byUnit.count[a];
  const sampled = [...units.name.keys()].filter((unit) => hasSamples(byUnit, unit));
  const able = sampled.filter((unit) => units.reach[unit] >= level);
  const leaders = able.length ? able : sampled;
  const unit = firstBy(leaders, isHeavier);
  const verdict = unit < 0 ? undefined : describeUnit(model, sums, unit);
  return {
    ...{ total, byUnit, level, unit, verdict, function: verdict?.function ?? -1 },
    advice: adviceOf(model, sums, total.weight),
    /** The units that could be the verdict, the heaviest first. */
    leaders: () => leaders.toSorted(isHeavier),
    describe: (/** @type {number} */ other) => describeUnit(model, sums, other),
    byLibrary: () => sumInto(sums, charges.library, texts.length),
  };
}

/**
 * The one side's answer. Of two, that after, with the units in order of their change. The program's own flags come first, and
 * hold only for the two whole profiles.
 * @param {Model} model @param {Side[]} sides @param {boolean} isWhole @returns {Answer}
 */
export function joinAnswers(model, sides, isWhole) {
  if (sides.length < 2) return { ...sides[0], sides: [], changed: () => [] };
  const flags = isWhole ? model.comparison?.flags : undefined;
  const [before, after] = sides.map(({ byUnit }) => byUnit);
  const sampled = [...model.units.name.keys()].filter(
    (unit) => hasSamples(before, unit) || hasSamples(after, unit),
  );
  const sizes = after.weight.map((weight, unit) => Math.abs(weight - before.weight[unit]));
  const ranks = new Int32Array(sizes.length);
  for (const unit of sampled)
    ranks[unit] = Number(
      directionOf(model, [amountAt(before, unit), amountAt(after, unit)]) !== "same",
    );
  flags?.forEach(({ unit }, i) => unit >= 0 && (ranks[unit] = 2 + flags.length - i));
  /** @param {number} a @param {number} b */
  const order = (a, b) => ranks[b] - ranks[a] || sizes[b] - sizes[a];
  const unit = firstBy(sampled, order);
  const changed = () => sampled.toSorted(order);
  const side = sides.findLast(({ byUnit }) => hasSamples(byUnit, unit));
  const verdict = side?.describe(unit);
  return { ...sides[1], sides, flags, changed, unit, verdict, function: verdict?.function ?? -1 };
}
