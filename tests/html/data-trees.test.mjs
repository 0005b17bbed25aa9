// The viewer's trees and sums: by example, and against a plain account of what each should hold.
import assert from "node:assert/strict";
import { test } from "node:test";
import { createAnalysis } from "../../html/data/analysis.js";
import { layOutFlame } from "../../html/data/flame.js";
import { ALL_LEVELS, listUntil, NEAR_ROWS, Outline } from "../../html/data/outline.js";
import { sortedByWeight } from "../../html/data/scope.js";
import { initialState } from "../../html/data/state.js";
import {
  analyse,
  foldedModel,
  foldingOf,
  functionNamed,
  isSystems,
  modelOf,
  nameOfNode,
  seeded,
  weightsOf,
} from "./made-model.mjs";

const NAMES = ["a", "b", "c", "d", "SYS:e", "SYS:g", "LIB:f"];
const START = ["SYS:start", "SYS:starting"];

function randomSamples(random) {
  const frame = () => NAMES[random(NAMES.length)] + ["", "+4"][random(2)];
  return Array.from({ length: 60 }, () => ({
    stack: [...START.slice(0, random(3)), ...Array.from({ length: 1 + random(6) }, frame)].join(
      ";",
    ),
    span: ["x", "y"][random(2)],
    ...{ weight: 1 + random(50), thread: random(3), bucket: random(4) },
  }));
}

function randomChoices(random) {
  const some = (limit) => (random(2) ? [random(limit)] : []);
  return {
    ...{ merge: some(NAMES.length), hide: some(NAMES.length), omitThreads: some(3) },
    ...{ fold: !random(2), offsets: !random(2), range: random(2) ? [1, 2] : [] },
    internals: ["show", "fold", "fold", "merge", "hide"][random(5)],
    by: ["", "", "span"][random(3)],
  };
}

const nameOf = (frame) => frame.split("+")[0];

/** The frames that a sample shows under these choices; undefined if it is left out. */
function shownFrames(model, { stack, thread, bucket, span }, choices) {
  const isIn = (list) => (frame) => list.includes(functionNamed(model, nameOf(frame)));
  const frames = stack.split(";");
  const [from = 0, to = Infinity] = choices.range;
  if (choices.omitThreads.includes(thread) || bucket < from || bucket > to) return undefined;
  if (frames.some(isIn(choices.hide))) return undefined;
  if (choices.internals === "hide" && isSystems(frames.at(-1))) return undefined;
  const shown = choices.by ? [`[span ${span}]`] : [];
  const isMerging = ["merge", "hide"].includes(choices.internals);
  frames.forEach((frame, i) => {
    const folding = choices.internals === "fold" ? foldingOf(frames.slice(0, i + 1)) : 0;
    if (isIn(choices.merge)(frame) || (isMerging && isSystems(frame)) || folding === 1) return;
    const name = folding ? "[start-up]" : nameOf(frame);
    const earlier = shown.map(nameOf).indexOf(name);
    const offset =
      choices.offsets && !START.includes(frame) ? `+0x${frame.split("+")[1] ?? 0}` : "";
    if ((choices.fold || folding) && earlier >= 0) shown.length = earlier + 1;
    else shown.push(name + offset);
  });
  return shown.length ? shown : ["[merged]"];
}

/** Adds each sample's weight once to each of the keys that its frames have. */
function sumBy(shown, keysOf) {
  const sums = {};
  for (const { frames, weight } of shown) {
    for (const key of new Set(keysOf(frames))) sums[key] = (sums[key] ?? 0) + weight;
  }
  return sums;
}

const prefixes = (frames) => frames.map((_, depth) => frames.slice(0, depth + 1).join(";"));

/** One analysis serves many states in turn, as in the page, where each reuses the last's memory. */
function forRandomStates(check) {
  for (let seed = 1; seed <= 20; seed++) {
    const random = seeded(seed);
    const samples = randomSamples(random);
    const model = modelOf(samples);
    const state = initialState(model);
    const analysis = createAnalysis(model, state);
    for (let turn = 0; turn < 10; turn++) {
      Object.assign(state, randomChoices(random), { root: [], tip: [] });
      const shown = samples
        .map((sample) => ({ frames: shownFrames(model, sample, state), weight: sample.weight }))
        .filter(({ frames }) => frames);
      check({ model, state, analysis, shown, random });
    }
  }
}

test("a node of the call tree has the samples whose stacks start with its path", () => {
  forRandomStates(({ model, analysis, shown }) => {
    assert.deepEqual(weightsOf(model, analysis.tree()), sumBy(shown, prefixes));
  });
});

test("a node of the inverted tree has the samples whose stacks end with its path", () => {
  forRandomStates(({ model, analysis, shown }) => {
    const expected = sumBy(shown, (frames) => prefixes([...frames].reverse()));
    assert.deepEqual(weightsOf(model, analysis.inverted()), expected);
  });
});

/** The nodes of a tree, each with the functions from an outermost row down to it. */
function nodesOf(model, tree, node = 0, path = []) {
  return tree.children(node).flatMap((child) => {
    const longer = [...path, nameOf(nameOfNode(model, tree, child))];
    return [{ node: child, path: longer }, ...nodesOf(model, tree, child, longer)];
  });
}

/** The samples whose frames start with these functions, from the last of them on. */
const below = (shown, path) =>
  shown
    .filter(({ frames }) => path.every((name, i) => nameOf(frames[i] ?? "") === name))
    .map(({ frames, weight }) => ({ frames: frames.slice(path.length - 1), weight }));

const inverse = (shown) => shown.map((one) => ({ ...one, frames: one.frames.toReversed() }));

test("a root of either tree has the samples with its path, at all their offsets", () => {
  forRandomStates(({ model, state, analysis, shown, random }) => {
    for (const [key, treeOf] of [
      ["root", analysis.tree],
      ["tip", analysis.inverted],
    ]) {
      const nodes = nodesOf(model, treeOf()).filter(({ path }) => path[0] !== "[merged]");
      const chosen = nodes[random(nodes.length)];
      if (!chosen) return;
      state[key] = treeOf().placeOf(chosen.node);
      const rooted = below(key === "tip" ? inverse(shown) : shown, chosen.path);
      assert.deepEqual(weightsOf(model, treeOf()), sumBy(rooted, prefixes));
      shown = rooted;
    }
  });
});

test("a place leads back to its node, also under a root", () => {
  forRandomStates(({ model, state, analysis, random }) => {
    for (const key of ["root", "tip", "none"]) {
      for (const tree of [analysis.tree(), analysis.inverted()]) {
        for (const { node } of nodesOf(model, tree))
          assert.equal(tree.nodeAt(tree.placeOf(node)), node);
      }
      const tree = key === "root" ? analysis.tree() : analysis.inverted();
      const nodes = nodesOf(model, tree).filter(({ path }) => path.length < 3);
      if (nodes.length) state[key] = tree.placeOf(nodes[random(nodes.length)].node);
    }
  });
});

test("under any other transforms a root is the same function, or says why it is none", () => {
  forRandomStates(({ model, state, analysis, random }) => {
    const key = ["root", "tip"][random(2)];
    const treeOf = key === "root" ? analysis.tree : analysis.inverted;
    const nodes = nodesOf(model, treeOf()).filter(({ path }) => !path.at(-1).startsWith("["));
    const chosen = nodes[random(nodes.length)];
    if (!chosen || chosen.path.at(-1) === START[0]) return;
    Object.assign(state, { [key]: treeOf().placeOf(chosen.node) }, randomChoices(random));
    const { path, lost } = analysis[key]();
    assert.equal(model.functions[(lost ?? path.at(-1)).function].name, chosen.path.at(-1));
    const outermost = nodesOf(model, treeOf()).filter((one) => !one.path[0].startsWith("[span"));
    if (!lost) assert.ok(outermost.every((one) => one.path[0] === chosen.path.at(-1)));
  });
});

test("a search unfolds what it finds, and leaves a root the samples that it had", () => {
  const model = foldedModel({ "a;SYS:e;SYS:g;b;SYS:e;SYS:g": 5, "a;SYS:e;b": 2 });
  const treeOf = (choices) =>
    weightsOf(model, analyse(model, { internals: "fold", ...choices }).tree());
  const root = [model.tallies.stack[1]];
  assert.deepEqual(treeOf({ root }), { b: 7, "b;SYS:e": 5 });
  assert.deepEqual(treeOf({ root, search: "sys:g" }), { b: 7, "b;SYS:e": 5, "b;SYS:e;SYS:g": 5 });
  assert.equal(treeOf({ search: "sys:g" })["a;SYS:e;SYS:g;b"], 5);
});

test("a root from before grouping is shown under each label", () => {
  const model = modelOf(["x", "y"].map((span, i) => ({ stack: "a;b;c", span, weight: i + 1 })));
  const tree = analyse(model, { root: [model.tallies.stack[0]], by: "span" }).tree();
  const expected = { "[span y]": 2, "[span y];c": 2, "[span x]": 1, "[span x];c": 1 };
  assert.deepEqual(weightsOf(model, tree), expected);
});

test("in a comparison each node of either tree has both its sides", () => {
  forRandomStates(({ model, state, analysis }) => {
    for (const name of ["tree", "inverted"]) {
      const compared = analyse(model, { ...state, versus: [0, 1] })[name]();
      for (const side of [0, 1]) {
        const weight = [];
        for (const { node } of nodesOf(model, compared))
          weight[node] = compared.sidesOf(node)[side].weight;
        const sums = Object.entries(weightsOf(model, { ...compared, weight })).filter(([, n]) => n);
        state.omitLabels = [1 - side];
        assert.deepEqual(Object.fromEntries(sums), weightsOf(model, analysis[name]()));
        state.omitLabels = [];
      }
    }
  });
});

const byName = (model, column) =>
  Object.fromEntries(model.functions.map(({ name }, i) => [name, column[i]]).filter(([, n]) => n));

test("a sample counts once in a function's total, however deep it recurses", () => {
  const names = (frames) => frames.map(nameOf);
  forRandomStates(({ model, analysis, shown }) => {
    const { weight, selfWeight } = analysis.byFunction();
    assert.deepEqual(byName(model, weight), sumBy(shown, names));
    assert.deepEqual(
      byName(model, selfWeight),
      sumBy(shown, (frames) => names(frames).slice(-1)),
    );
  });
});

const shop = () => foldedModel({ "main;f;g": 5, "main;f": 1, "main;h;f;g": 2, "main;LIB:x": 12 });

test("a root keeps only what is below it", () => {
  const model = shop();
  const analysis = analyse(model, { root: [model.tallies.stack[1]] });
  assert.deepEqual(weightsOf(model, analysis.tree()), { f: 6, "f;g": 5 });
  assert.deepEqual(weightsOf(model, analysis.inverted()), { g: 5, "g;f": 5, f: 1 });
});

test("a merged package gives its samples to its callers, and a hidden one loses them", () => {
  const model = shop();
  const library = [model.packages.indexOf("LIB")];
  assert.equal(analyse(model).byPackage().weight[library[0]], 12);
  const merged = analyse(model, { mergePackages: library }).byFunction();
  assert.deepEqual(byName(model, merged.selfWeight), { main: 12, f: 1, g: 7 });
  assert.equal(analyse(model, { hidePackages: library }).scope().total.weight, 8);
});

test("a merged function's calls do not become its caller's", () => {
  const calls = [
    { stack: "f", count: 2 },
    { stack: "f;g", count: 120 },
  ];
  const model = modelOf(calls, { counts: "calls" });
  const sums = analyse(model, { merge: [functionNamed(model, "g")] }).byFunction();
  assert.deepEqual(
    [byName(model, sums.selfCount), byName(model, sums.selfWeight)],
    [{ f: 2 }, { f: 122 }],
  );
});

test("a function's callers and callees are summed over all its nodes", () => {
  const model = shop();
  const { callers, callees } = analyse(model, { function: functionNamed(model, "f") }).neighbours();
  assert.deepEqual(byName(model, callers.weight), { main: 6, h: 2 });
  assert.deepEqual(byName(model, callees.weight), { g: 7 });
});

test("a search takes text in any case, and counts each sample once", () => {
  const model = foldedModel({ "APP::READ-A;APP::READ-B": 3, "APP::*X*": 4, "APP::WRITE": 5 });
  const found = (search) => analyse(model, { search }).matches();
  assert.deepEqual([found("app:read").weight, found("app:read").functions.length], [3, 2]);
  assert.equal(found("*x*").weight, 4);
  assert.equal(found(".").weight, 0);
});

test("the verdict's function is selected, until the reader chooses another", () => {
  const model = shop();
  const selected = (choices) => model.functions[analyse(model, choices).selection().function].name;
  const g = functionNamed(model, "g");
  assert.equal(selected({ function: functionNamed(model, "h") }), "h");
  assert.equal(selected({}), "g");
  assert.equal(selected({ function: g, at: [model.tallies.stack[0], 0], merge: [g] }), "f");
});

test("long lists are sorted as short ones are, also with weights above 32 bits", () => {
  const random = seeded(1);
  const column = (limit, unit) => Array.from({ length: 2000 }, () => random(limit) * unit);
  const [weights, seconds] = [column(40, 2 ** 31 + 1), column(3, 1)];
  const captions = weights.map((_, i) => 2000 - i);
  const order = (a, b) => weights[b] - weights[a] || seconds[b] - seconds[a] || b - a;
  const sorted = sortedByWeight([...weights.keys()], weights, seconds, captions);
  assert.deepEqual(sorted, [...weights.keys()].sort(order));
});

test("a flame's boxes lie on their callers, and the narrow ones become one", () => {
  const model = foldedModel({ "a;b": 600, "a;c": 380, "a;d": 9, "a;e": 6, f: 5 });
  const tree = analyse(model).tree();
  const text = ({ node, x, width }) =>
    `${node ? nameOfNode(model, tree, node) : "rest"} ${x.toFixed(1)} ${width.toFixed(1)}`;
  assert.deepEqual(
    layOutFlame(tree, 100, () => true).map((row) => row.map(text)),
    [["a 0.0 99.5"], ["b 0.0 60.0", "c 60.0 38.0", "rest 98.0 1.5"]],
  );
});

const listed = (outline, around = 0, most = 1000) =>
  listUntil(
    outline.list(() => true, around, most),
    Infinity,
  );

test("an outline lists the open rows, the heaviest first", () => {
  const model = shop();
  const tree = analyse(model).tree();
  const outline = new Outline(tree, 2);
  const rows = () => {
    const { node, level } = listed(outline);
    return [...node].map((n, row) => ".".repeat(level[row]) + nameOfNode(model, tree, n)).join(" ");
  };
  assert.equal(rows(), "main .LIB:x .f .h");
  assert.ok(outline.reveal(tree.find(functionNamed(model, "g"), [])));
  assert.equal(rows(), "main .LIB:x .f ..g .h");
  outline.open(tree.children(0)[0], ALL_LEVELS);
  assert.equal(rows(), "main .LIB:x .f ..g .h ..f ...g");
  outline.open(tree.children(0)[0], 0);
  assert.equal(rows(), "main");
});

test("a long outline is cut around the wanted row, and says so", () => {
  const model = modelOf(Array.from({ length: 2000 }, (_, i) => ({ stack: `f${i}` })));
  const tree = analyse(model).tree();
  const wanted = tree.children(0)[1000];
  const { node, isCutAbove, isCutBelow } = listed(new Outline(tree, 1), wanted, 600);
  assert.deepEqual([node.length, isCutAbove, isCutBelow], [600, true, true]);
  assert.equal(node.indexOf(wanted), 600 - NEAR_ROWS);
});
