// Made-up profiles for the viewer's data/ modules, and their trees as plain objects.
import { createAnalysis } from "../../html/data/analysis.js";
import { createModel } from "../../html/data/model.js";
import { initialState } from "../../html/data/state.js";
import { outermostOf } from "../../html/data/tree.js";

const intern = (table, value) =>
  table.includes(value) ? table.indexOf(value) : table.push(value) - 1;

const kindOf = (name) => ({ gc: "gc", memcpy: "foreign", syscall: "kernel" })[name] ?? "lisp";

/**
 * A sample is {stack: "a;b+4", count, weight, thread, bucket, span}. "+4" is an offset. The package
 * of SYS:F is SYS, whose functions are internal. `span` is the value of a label.
 */
export function modelOf(samples, { by = "", ...fields } = {}) {
  const [names, frames, paths, packages, spans] = [[], [], [], [], []];
  const stacks = { parent: [], frame: [] };
  const stackOf = (path) => {
    if (paths.includes(path)) return paths.indexOf(path);
    const cut = path.lastIndexOf(";");
    stacks.parent.push(cut < 0 ? -1 : stackOf(path.slice(0, cut)));
    stacks.frame.push(intern(frames, path.slice(cut + 1)));
    return paths.push(path) - 1;
  };
  const tallies = {
    stack: samples.map(({ stack }) => stackOf(stack)),
    thread: samples.map(({ thread = 0 }) => thread),
    bucket: samples.map(({ bucket = 0 }) => bucket),
    count: samples.map(({ count = 1 }) => count),
    weight: samples.map(({ count = 1, weight = count }) => weight),
    labels: samples.map(({ span = "none" }) => intern(spans, span)),
  };
  const saved = {
    ...{ events: [{ name: "cpu", unit: "nanoseconds" }], event: 0, counts: "samples" },
    ...{ duration: 40, bucket_width: 10, stacks, tallies, markers: [], marker_sums: [] },
    threads: [0, 1, 2].map((tid) => ({ pid: 1, tid, name: `worker ${tid}` })),
    frames: {
      function: frames.map((frame) => intern(names, frame.split("+")[0])),
      offset: frames.map((frame) => Number(frame.split("+")[1] ?? 0)),
      line: frames.map(() => 0),
      address: frames.map(() => ""),
    },
    functions: names.map((name) => ({ name, kind: kindOf(name) })),
    ...fields,
  };
  const digest = {
    hottest: 0,
    packageOf: names.map((name) => intern(packages, name.match(/^(\w+):/)?.[1] ?? "APP")),
    packages,
    isInternal: names.map((name) => Number(name.startsWith("SYS:"))),
    keys: [{ key: "span", valueOfSet: spans }],
    options: { addresses: false, minPercent: 0, minCount: 0 },
  };
  return createModel(saved, digest, by);
}

/** The same from {"a;b": COUNT}. */
export const foldedModel = (counts) =>
  modelOf(Object.entries(counts).map(([stack, count]) => ({ stack, count })));

export const functionNamed = (model, name) => model.functions.findIndex((f) => f.name === name);

export const analyse = (model, choices = {}) =>
  createAnalysis(model, { ...initialState(model), ...choices });

export function nameOfNode(model, tree, node) {
  const { captions } = tree.scope;
  return (
    model.functions[captions.function[tree.caption[node]]].name +
    captions.suffix(tree.caption[node])
  );
}

/** Each node of a tree, as {"a;b": WEIGHT}. */
export function weightsOf(model, tree) {
  const weights = {};
  const visit = (node, above) => {
    const path = [...above, nameOfNode(model, tree, node)];
    weights[path.join(";")] = (weights[path.join(";")] ?? 0) + tree.weight[node];
    for (const child of tree.children(node)) visit(child, path);
  };
  for (const node of outermostOf(tree)) visit(node, []);
  return weights;
}

/** Returns a function that gives seeded whole numbers below its argument. */
export function seeded(seed) {
  let state = seed;
  return (limit) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
}
