// Choosing and grouping samples by their labels, as --where and --by do.
/** @import { Digest, Model, Saved } from "./model.js" */
/** @import { State } from "./state.js" */

/** @typedef {{key: string, value: string, sets: number[], weight: number}} Label */

/**
 * The labels that samples have, by key and then the heaviest first.
 * @param {Saved} saved @param {Digest} digest
 */
export function labelsOf({ tallies }, { keys }) {
  /** @type {number[]} */
  const weights = [];
  tallies.labels.forEach((set, i) => (weights[set] = (weights[set] ?? 0) + tallies.weight[i]));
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

/**
 * Starts each of the stacks with a frame [KEY VALUE].
 * @param {Saved} saved @param {Digest} digest @param {Digest["keys"][number]} grouping
 */
export function groupBy(saved, digest, { key, valueOfSet }) {
  const { functions, frames, stacks: old, tallies } = saved;
  /** @type {Saved["stacks"]} */
  const stacks = (saved.stacks = { parent: [], frame: [] });
  const add = (/** @type {number} */ parent, /** @type {number} */ frame) =>
    stacks.frame.push(frame) && stacks.parent.push(parent) - 1;
  const ownPackage = digest.packages.push(`[${key}]`) - 1;
  /** For each value, the copy of each stack; its frame is the copy of -1. */
  const copiesOf = new Map();
  tallies.stack = tallies.stack.map((stack, i) => {
    const value = valueOfSet[tallies.labels[i]];
    if (!copiesOf.has(value)) {
      const func = functions.push({ name: `[${key} ${value}]`, kind: "unknown" }) - 1;
      digest.packageOf.push(ownPackage);
      digest.isInternal.push(0);
      copiesOf.set(value, new Map([[-1, add(-1, frames.function.push(func) - 1)]]));
    }
    const copies = copiesOf.get(value);
    const path = [];
    for (let at = stack; !copies.has(at); at = old.parent[at]) path.push(at);
    for (const at of path.reverse()) copies.set(at, add(copies.get(old.parent[at]), old.frame[at]));
    return copies.get(stack);
  });
}
