// All that is derived from the model and the state. Each step runs again only if its inputs change.
import { scopeOf, searchFor, sumByGroup, weigh } from "./scope.js";
import { busiestFunction, heirOf, hotSpot } from "./selection.js";
import { fatesOf, labelFrames, mergeStacks, reshape } from "./shape.js";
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

/** @param {Model} model @param {Readonly<State>} state is read afresh at each call */
export function createAnalysis(model, state) {
  const merged = derived(
    () => [state.offsets, state.addresses],
    () => mergeStacks(model, labelFrames(model, state.offsets, state.addresses)),
  );
  const fates = derived(
    () => [state.internals, state.merge, state.hide, state.mergePackages, state.hidePackages],
    () => fatesOf(model, state),
  );
  const shape = derived(
    () => [merged(), fates(), state.fold],
    () => reshape(merged(), fates(), state.fold),
  );
  const amounts = derived(
    () => [shape(), state.omitThreads, state.range],
    () => weigh(model, shape(), state.omitThreads, state.range),
  );
  const scope = derived(
    () => [amounts(), state.root],
    () => scopeOf(shape(), amounts(), state.root),
  );
  /** @param {unknown[]} groups @param {number[]} groupOf */
  const sumsBy = (groups, groupOf) =>
    derived(
      () => [scope()],
      () => sumByGroup(scope(), groups.length, groupOf),
    );
  const byFunction = sumsBy(model.functions, [...model.functions.keys()]);
  const tree = derived(
    () => [scope()],
    () => callTree(scope()),
  );
  const select = () => {
    const isRemoved = fates()[state.function] > 0 && state.view !== "trace";
    if (state.function >= 0 && !isRemoved) return { function: state.function, at: state.at };
    const busiest = busiestFunction(byFunction(), model.hottest);
    const isTopDown = state.view === "tree" || state.view === "flame";
    return heirOf(tree(), state.at) ?? (isTopDown ? hotSpot(tree(), busiest.function) : busiest);
  };
  return {
    scope,
    byFunction,
    byPackage: sumsBy(model.packages, model.packageOf),
    tree,
    selection: derived(() => [scope(), state.function, state.at, state.view], select),
    inverted: derived(
      () => [scope(), state.tip],
      () => invertedTree(scope(), state.tip),
    ),
    matches: derived(
      () => [scope(), state.search],
      () => (state.search ? searchFor(model, scope(), byFunction(), state.search) : undefined),
    ),
  };
}
