// Choosing samples by their time, their thread and their labels, as --thread and --where do.
/** @import { Digest, Model } from "./model.js" */
/** @import { Tallies } from "./preorder.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {{key: string, value: string, sets: number[], weight: number}} Label
 *
 * @typedef {object} Choice Which samples count.
 * @property {Uint8Array} thread for each thread, 1 if it is left out
 * @property {Uint8Array} labels the same for each set of labels
 * @property {number} from the first bucket
 * @property {number} to the last
 * @property {number} scale by which their weights are multiplied
 *
 * @typedef {Pick<State, "omitThreads" | "omitLabels" | "range" | "baseRange" | "versus">} Filters
 */

/** How far the timeline goes on after the last sample, at most. */
export const MOST_BUCKETS = 512;

/** For each row of the table, 1 if it is listed. @param {number[]} indexes @param {unknown[]} table */
export function flagsOf(indexes, table) {
  const flags = new Uint8Array(table.length);
  for (const index of indexes) flags[index] = 1;
  return flags;
}

export const IDLE = { key: "state", value: "idle" };

/**
 * Makes being idle a label like the others. Each set gets a twin for its idle tallies.
 * @param {Int32Array} sets of the tallies @param {Digest} digest
 */
export function addIdleLabel(sets, { keys, idleOfTally }) {
  if (!idleOfTally) return;
  const { length } = keys[0].valueOfSet;
  for (let i = 0; i < sets.length; i++) if (idleOfTally[i] === "1") sets[i] += length;
  for (const one of keys) one.valueOfSet = one.valueOfSet.concat(one.valueOfSet);
  const valueOfSet = Array(2 * length).fill(IDLE.value);
  keys.push({ key: IDLE.key, valueOfSet: valueOfSet.fill("at work", 0, length) });
}

/** What is left out at first. @param {Model} model */
export const idleLabels = ({ labels, idleOfTally }) =>
  idleOfTally
    ? [labels.findLastIndex(({ key, value }) => key === IDLE.key && value === IDLE.value)]
    : [];

/** Whether the reader has left out other labels than those. @param {Model} model @param {number[]} omitted */
export const areLabelsChosen = (model, omitted) => `${omitted}` !== `${idleLabels(model)}`;

/**
 * The labels that samples have, by key and then the heaviest first.
 * @param {{labels: Int32Array, weight: Float64Array}} tallies @param {Digest} digest
 */
export function labelsOf({ labels: sets, weight }, { keys }) {
  /** @type {number[]} */
  const weights = [];
  for (let i = 0; i < sets.length; i++) weights[sets[i]] = (weights[sets[i]] ?? 0) + weight[i];
  return keys.flatMap(({ key, valueOfSet }) => {
    /** @type {Map<string, Label>} */
    const labels = new Map();
    weights.forEach((weight, set) => {
      const value = valueOfSet[set];
      const label = labels.get(value) ?? { key, value, sets: [], weight: 0 };
      labels.set(value, label);
      label.sets.push(set);
      label.weight += weight;
    });
    return [...labels.values()].sort((a, b) => b.weight - a.weight);
  });
}

/** For each set, 1 if it has one of these labels. @param {Model} model @param {number[]} labels */
export function omittedSets(model, labels) {
  const flags = new Uint8Array(model.keys[0]?.valueOfSet.length ?? 1);
  for (const label of labels) for (const set of model.labels[label].sets) flags[set] = 1;
  return flags;
}

/**
 * The threads that are left out, by themselves or by the labels of all their samples.
 * @param {Model} model @param {Pick<State, "omitThreads" | "omitLabels">} state
 */
export function omittedThreads(model, { omitThreads, omitLabels }) {
  if (!omitLabels.length) return new Set(omitThreads);
  const isSetOmitted = omittedSets(model, omitLabels);
  const { thread, labels } = model.tallies;
  const isKept = new Uint8Array(model.threads.length);
  for (let i = 0; i < thread.length; i++) if (!isSetOmitted[labels[i]]) isKept[thread[i]] = 1;
  return new Set([...omitThreads, ...[...isKept.keys()].filter((index) => !isKept[index])]);
}

/** @param {Model} model @param {Filters} filters @returns {Choice} */
export function choiceOf(model, { omitThreads, omitLabels, range: [from = 0, to = MOST_BUCKETS] }) {
  const thread = flagsOf(omitThreads, model.threads);
  return { thread, labels: omittedSets(model, omitLabels), from, to, scale: 1 };
}

/**
 * The time that a range of buckets covers. The run may end within the last.
 * @param {Model} model @param {number[]} range
 */
function lengthOfRange({ bucket_width: width, duration }, [first, last]) {
  const end = (last + 1) * width;
  return (duration > first * width ? Math.min(end, duration) : end) - first * width;
}

/**
 * The samples that are shown: one choice, or the two that are compared, before and after. Of two
 * ranges, the first is scaled to the length of the second.
 * @param {Model} model @param {Filters} filters @returns {Choice[]}
 */
export function sidesOf(model, filters) {
  const { versus, range, baseRange } = filters;
  const chosen = choiceOf(model, filters);
  if (versus.length) {
    return versus.map((label) => {
      const labels = omittedSets(model, [label]).map((has, set) => chosen.labels[set] | (has ^ 1));
      return { ...chosen, labels };
    });
  }
  if (!baseRange.length || !range.length) return [chosen];
  const scale = lengthOfRange(model, range) / lengthOfRange(model, baseRange);
  return [{ ...chosen, from: baseRange[0], to: baseRange[1], scale }, chosen];
}

/** @param {Choice} choice @param {number} thread @param {number} set @param {number} bucket */
export const isChosen = (choice, thread, set, bucket) =>
  bucket >= choice.from && bucket <= choice.to && !choice.thread[thread] && !choice.labels[set];

/**
 * Sums the chosen samples by some property of their tallies.
 * @param {Omit<Tallies, "node">} tallies
 * @param {Choice} choice
 * @param {Int32Array} keys one for each tally
 * @param {Int32Array} slotOfKey where its samples go; nowhere if that is negative
 * @param {Float64Array} counts is added to @param {Float64Array} weights likewise
 */
export function addChosen(tallies, choice, keys, slotOfKey, counts, weights) {
  const { thread, labels, bucket, count, weight } = tallies;
  const { scale } = choice;
  for (let i = 0; i < keys.length; i++) {
    const slot = slotOfKey[keys[i]];
    if (slot < 0 || !isChosen(choice, thread[i], labels[i], bucket[i])) continue;
    counts[slot] += count[i];
    weights[slot] += weight[i] * scale;
  }
}

/** @param {number} size */
export function identityOf(size) {
  const indexes = new Int32Array(size);
  for (let index = 0; index < size; index++) indexes[index] = index;
  return indexes;
}

/**
 * The weight of each thread, or of each label of a key, among the samples that the other filters
 * leave. Its own filter is ignored, so that what is left out still shows what it would add.
 * @param {Model} model @param {Filters} filters @param {string} [key] none for threads
 */
export function sharesOf(model, filters, key) {
  const { tallies, labels } = model;
  const isThreads = key === undefined;
  const choice = choiceOf(model, {
    ...filters,
    omitThreads: isThreads ? [] : filters.omitThreads,
    omitLabels: filters.omitLabels.filter((label) => labels[label].key !== key),
  });
  const size = isThreads ? model.threads.length : labels.length;
  const slots = isThreads ? identityOf(size) : labelOfSets(model, key);
  const [counts, weights] = [new Float64Array(size), new Float64Array(size)];
  addChosen(tallies, choice, isThreads ? tallies.thread : tallies.labels, slots, counts, weights);
  return weights;
}

/** For each set, the index of its label of that key. @param {Model} model @param {string} key */
export function labelOfSets(model, key) {
  const found = new Int32Array(model.keys[0].valueOfSet.length);
  model.labels.forEach((label, index) => {
    if (label.key === key) for (const set of label.sets) found[set] = index;
  });
  return found;
}
