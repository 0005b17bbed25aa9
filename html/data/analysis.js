// All that is derived from the model and the state. Each step runs again only if its inputs change.
import { answerOf, hiddenStacks, joinAnswers } from "./answer.js";
import { areLabelsChosen, identityOf, sidesOf } from "./labels.js";
import { groupedBy, preorderOf } from "./preorder.js";
import {
  createAmounts,
  neighboursOf,
  ranked,
  scopeOf,
  sumByGroup,
  sumByStack,
  sumHolding,
} from "./scope.js";
import { nameMatcher } from "./search.js";
import { selectFor } from "./selection.js";
import { Merger } from "./shape.js";
import {
  captionFrames,
  fatesOf,
  FOLD,
  foldedFunctionAt,
  KEEP,
  rootAt,
  UNFOLD,
} from "./transforms.js";
import { callTree, invertedTree } from "./tree.js";
import { nameOf } from "./words.js";
/** @import { Model } from "./model.js" */
/** @import { Amounts } from "./scope.js" */
/** @import { State } from "./state.js" */

/** Grouping adds nodes, and memory costs nothing until it is used. */
const SPARE_ROOM = 1.5;

/**
 * Returns a function that calls `compute` unless its keys are the same as the last time.
 * Arrays of numbers or strings are the same if their items are.
 * @template T
 * @param {() => unknown[]} keysOf @param {() => T} compute @returns {() => T}
 */
export function derived(keysOf, compute) {
  /** @type {{keys: unknown[], value: T} | undefined} */
  let last;
  return () => {
    const keys = keysOf().map((key) =>
      Array.isArray(key) && typeof key[0] !== "object" ? key.join() : key,
    );
    if (last?.keys.every((key, i) => key === keys[i])) return last.value;
    last = { keys, value: compute() };
    return last.value;
  };
}

/**
 * For each function, 1 if the search finds it; undefined without a search. In the table of packages
 * their names come first, if any of them matches.
 * @param {Model} model @param {Readonly<State>} state
 */
function matchNames(model, { search, view }) {
  const isMatch = nameMatcher(search);
  if (!isMatch) return undefined;
  const packages = view === "packages" ? model.packages.map((name) => isMatch(name, name)) : [];
  const isByPackage = packages.includes(true);
  return new Uint8Array(model.functions.length).map((_, func) =>
    Number(
      isByPackage
        ? packages[model.packageOf[func]]
        : isMatch(model.functions[func].name, nameOf(model, func)),
    ),
  );
}

/**
 * The transforms that the state asks for. Folding spares what the reader has asked to see: a root,
 * the selection, and what the search finds.
 * @param {Model} model @param {Readonly<State>} state @param {() => Uint8Array | undefined} isMatch
 */
function deriveTransforms(model, state, isMatch) {
  const captions = derived(
    () => [state.offsets, state.addresses],
    () => captionFrames(model, state.offsets, state.addresses),
  );
  const asked = derived(
    () => [state.internals, state.merge, state.hide, state.mergePackages, state.hidePackages],
    () => fatesOf(model, state),
  );
  const found = derived(
    () => [asked(), isMatch()],
    () => {
      const [fates, matches = []] = [asked(), isMatch()];
      const list = [];
      for (let func = 0; func < matches.length; func++)
        if (matches[func] && fates[func] === FOLD) list.push(func);
      return { list, key: list.join() };
    },
  );
  const roots = derived(
    () => [state.root, state.tip],
    () => [state.root, state.tip].map((place) => foldedFunctionAt(model, place)),
  );
  const selected = () =>
    asked()[state.function] === FOLD &&
    model.isAlwaysFolded[state.function] &&
    !isMatch()?.[state.function]
      ? [state.function]
      : [];
  const fates = derived(
    () => [asked(), found().key, selected(), roots()],
    () => {
      const spared = asked().slice();
      const [root, tip] = roots();
      for (const func of [...found().list, ...selected(), tip])
        if (spared[func] === FOLD) spared[func] = UNFOLD;
      if (asked()[root] === FOLD) spared[root] = KEEP;
      return spared;
    },
  );
  const unrooted = derived(
    () => [captions(), fates(), state.fold, state.by],
    () => ({ captions: captions(), fates: fates(), fold: state.fold, by: state.by, root: [] }),
  );
  const root = derived(
    () => [unrooted(), state.root],
    () => {
      const above = fates().map((fate) => (fate === UNFOLD ? FOLD : fate));
      return rootAt(model, { ...unrooted(), fates: above }, state.root, false);
    },
  );
  const transforms = derived(
    () => [root()],
    () => ({ ...unrooted(), root: root().path.map((step) => step.function) }),
  );
  const tip = derived(
    () => [transforms(), state.tip],
    () => rootAt(model, transforms(), state.tip, true),
  );
  return { asked, transforms, root, tip };
}

/** @typedef {ReturnType<typeof createAnalysis>} Analysis */

/**
 * A scope and its trees are valid only until the state changes, since the next takes their memory.
 * @param {Model} model @param {Readonly<State>} state is read afresh at each call
 */
export function createAnalysis(model, state) {
  const plain = preorderOf(model);
  const source = derived(
    () => [state.by],
    () => (state.by ? groupedBy(model, plain, state.by) : plain),
  );
  const roomFor = (/** @type {{parent: Int32Array}} */ { parent }) =>
    new Merger(model, Math.ceil(SPARE_ROOM * parent.length));
  let merger = roomFor(plain);
  const isMatch = derived(
    () => [state.search, state.view === "packages"],
    () => matchNames(model, state),
  );
  const { asked, transforms, root, tip } = deriveTransforms(model, state, isMatch);
  const shape = derived(
    () => [transforms()],
    () => {
      if (merger.capacity <= source().parent.length) merger = roomFor(source());
      return merger.merge(source(), transforms());
    },
  );
  const choices = derived(
    () => [state.omitThreads, state.omitLabels, state.range, state.baseRange, state.versus],
    () => sidesOf(model, state),
  );
  /** @type {Amounts[]} */
  const rooms = [];
  const scope = derived(
    () => [shape(), choices()],
    () => {
      const { capacity } = merger;
      for (let i = 0; i < 2 * choices().length - 1; i++)
        if (!(rooms[i]?.count.length >= capacity)) rooms[i] = createAmounts(capacity);
      return scopeOf(shape(), choices(), rooms, model.counts === "calls");
    },
  );
  /** @param {unknown[]} groups @param {Int32Array} groupOf */
  const sumsBy = (groups, groupOf) =>
    derived(
      () => [scope()],
      () => ({
        ...sumByGroup(scope(), groups.length, groupOf),
        sides: scope().sides.map((side) => sumByGroup(side, groups.length, groupOf)),
      }),
    );
  const byFunction = sumsBy(model.functions, identityOf(model.functions.length));
  const tree = derived(
    () => [scope()],
    () => callTree(model, scope()),
  );
  const inverted = derived(
    () => [scope(), tip()],
    () =>
      invertedTree(
        model,
        scope(),
        tip().path.map((step) => step.function),
      ),
  );
  const hidden = derived(
    () => [state.hide, state.hidePackages, state.internals === "hide" && asked()],
    () => hiddenStacks(model, asked()),
  );
  const answer = derived(
    () => [choices(), hidden()],
    () => {
      const answers = choices().map((choice) => answerOf(model, choice, hidden()));
      const { omitThreads, omitLabels } = state;
      const isWhole = !hidden() && !omitThreads.length && !areLabelsChosen(model, omitLabels);
      return joinAnswers(model, answers, isWhole);
    },
  );
  /** @type {Float64Array | undefined} */
  let byStackRoom;
  const stackWeights = derived(
    () => [scope()],
    () => {
      byStackRoom ??= new Float64Array(model.stacks.frame.length);
      return sumByStack(shape(), choices()[choices().length - 1], byStackRoom);
    },
  );
  const selection = derived(
    () => [scope(), state.function, state.at, state.view === "trace"],
    () => selectFor(state, tree(), byFunction, answer().function),
  );
  return {
    ...{ scope, byFunction, tree, inverted, root, tip, answer, selection },
    byPackage: sumsBy(model.packages, new Int32Array(model.packageOf)),
    /** In a comparison, these are the samples after. They are summed only when they are read. */
    byStack: derived(
      () => [scope()],
      () => ({
        total: (scope().sides[1] ?? scope()).total.weight,
        get weight() {
          return stackWeights();
        },
      }),
    ),
    /** That of the selected row's offset; 0 if it has none. */
    selectedLine: derived(
      () => [selection(), state.view],
      () => {
        if (!state.offsets || !["tree", "inverted", "flame"].includes(state.view)) return 0;
        const shown = state.view === "inverted" ? inverted() : tree();
        const node = shown.find(selection().function, selection().at);
        return node && scope().captions.line(shown.caption[node]);
      },
    ),
    neighbours: derived(
      () => [scope(), selection().function],
      () => {
        const of = (/** @type {import("./scope.js").Scope} */ side) =>
          neighboursOf(model, side, selection().function);
        return { ...of(scope()), sides: scope().sides.map(of) };
      },
    ),
    /** The matching functions that have samples, and the samples that hold one of them. */
    matches: derived(
      () => [scope(), isMatch()],
      () => {
        const found = isMatch();
        if (!found) return undefined;
        return {
          isMatch: found,
          functions: ranked(byFunction(), byFunction().weight, (func) => found[func] > 0),
          ...sumHolding(scope(), found),
          sides: scope().sides.map((side) => sumHolding(side, found)),
        };
      },
    ),
  };
}
