// All that is derived from the model and the state. Each step runs again only if its inputs change.
import { omittedSets } from "./labels.js";
import { flagsOf } from "./model.js";
import {
  createAmounts,
  matchNames,
  neighboursOf,
  scopeOf,
  searchFor,
  sortTallies,
  sumByGroup,
  weigh,
} from "./scope.js";
import { busiestFunction, heirOf, hotSpot } from "./selection.js";
import { fatesOf, captionFrames, Merger } from "./shape.js";
import { callTree, invertedTree } from "./tree.js";
/** @import { Model } from "./model.js" */
/** @import { State } from "./state.js" */

/**
 * Returns a function that calls `compute` unless its keys are the same as the last time.
 * Arrays are the same if their items are.
 * @template T
 * @param {() => unknown[]} keysOf @param {() => T} compute @returns {() => T}
 */
export function derived(keysOf, compute) {
  /** @type {{keys: unknown[], value: T} | undefined} */
  let last;
  return () => {
    const keys = keysOf().map((key) => (Array.isArray(key) ? key.join() : key));
    if (last?.keys.every((key, i) => key === keys[i])) return last.value;
    last = { keys, value: compute() };
    return last.value;
  };
}

/** @typedef {ReturnType<typeof createAnalysis>} Analysis */

/**
 * A scope and its trees are valid only until the state changes, since the next takes their memory.
 * @param {Model} model @param {Readonly<State>} state is read afresh at each call
 */
export function createAnalysis(model, state) {
  const merger = new Merger(model);
  const tallies = sortTallies(model, merger.sourceOfStack);
  const room = createAmounts(merger.capacity);
  const captions = derived(
    () => [state.offsets, state.addresses],
    () => captionFrames(model, state.offsets, state.addresses),
  );
  const fates = derived(
    () => [state.internals, state.merge, state.hide, state.mergePackages, state.hidePackages],
    () => fatesOf(model, state),
  );
  const shape = derived(
    () => [captions(), fates(), state.fold],
    () => merger.merge(captions(), fates(), state.fold),
  );
  const omitted = () => ({
    thread: flagsOf(state.omitThreads, model.threads),
    labels: omittedSets(model, state.omitLabels),
  });
  const amounts = derived(
    () => [shape(), state.omitThreads, state.omitLabels, state.range],
    () => weigh(shape(), tallies, omitted(), state.range, room),
  );
  const scope = derived(
    () => [amounts(), state.root],
    () => scopeOf(shape(), amounts(), state.root),
  );
  /** @param {unknown[]} groups @param {Int32Array} groupOf */
  const sumsBy = (groups, groupOf) =>
    derived(
      () => [scope()],
      () => sumByGroup(scope(), groups.length, groupOf),
    );
  const byFunction = sumsBy(
    model.functions,
    new Int32Array(model.functions.length).map((_, func) => func),
  );
  const tree = derived(
    () => [scope()],
    () => callTree(scope()),
  );
  const isMatch = derived(
    () => [state.search],
    () => matchNames(model, state.search),
  );
  const select = () => {
    const isRemoved = fates()[state.function] > 0 && state.view !== "trace";
    if (state.function >= 0 && !isRemoved) return { function: state.function, at: state.at };
    const heir = heirOf(tree(), state.at);
    if (heir) return heir;
    const busiest = busiestFunction(byFunction(), model.hottest);
    const isTopDown = state.view === "tree" || state.view === "flame";
    return isTopDown ? hotSpot(tree(), busiest.function) : busiest;
  };
  const selection = derived(() => [scope(), state.function, state.at, state.view], select);
  return {
    scope,
    byFunction,
    byPackage: sumsBy(model.packages, new Int32Array(model.packageOf)),
    tree,
    selection,
    neighbours: derived(
      () => [scope(), selection().function],
      () => neighboursOf(model, scope(), selection().function),
    ),
    inverted: derived(
      () => [scope(), state.tip],
      () => invertedTree(scope(), state.tip),
    ),
    matches: derived(
      () => [scope(), state.search],
      () => (state.search ? searchFor(scope(), byFunction(), isMatch()) : undefined),
    ),
  };
}
