// Made-up profiles for the viewer's data/ modules, and their trees as plain objects.
import { createAnalysis } from "../../html/data/analysis.js";
import { createModel } from "../../html/data/model.js";
import { initialState } from "../../html/data/state.js";

const intern = (table, value) =>
  table.includes(value) ? table.indexOf(value) : table.push(value) - 1;

const kindOf = (name) => ({ gc: "gc", memcpy: "foreign", syscall: "kernel" })[name] ?? "lisp";

export const isSystems = (frame) => /^(SYS:|gc$|memcpy$|syscall$)/.test(frame);

/** 0 if the last of these frames stays, 1 if it is folded, 2 if it is part of the start-up. */
export function foldingOf(frames) {
  if (frames.every((frame) => frame.startsWith("SYS:start"))) return 2;
  return Number(frames.length > 1 && frames.slice(-2).every(isSystems));
}

/**
 * A sample is {stack: "a;b+4", count, weight, thread, bucket, span}. "+4" is an offset. The package
 * of SYS:F is SYS, which is the system's, as the collector is. Folding keeps one of those only under
 * another's frame, and SYS:start is the start-up. `span` is the value of a label. A sample is charged
 * to its innermost function.
 */
export function modelOf(samples, fields = {}) {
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
      code: frames.map(() => -1),
      line: frames.map(() => 0),
      address: frames.map(() => ""),
    },
    functions: names.map((name) => ({ name, kind: kindOf(name) })),
    ...fields,
  };
  const [own, all] = [[...names.keys()], (value) => names.map(() => value)];
  const ownerOf = names.map((name) => (isSystems(name) ? 0 : name.startsWith("LIB:") ? 1 : 2));
  const digest = {
    ...{
      names: [],
      fronts: [],
      rules: [],
      texts: names,
      limits: { ownPercent: 5, buildFactor: 2 },
    },
    folding: paths.map((path) => foldingOf(path.split(";"))).join(""),
    chargeOfTally: tallies.stack.map((stack) => saved.frames.function[stacks.frame[stack]]),
    charges: {
      ...{ unit: own, function: own, place: own, line: all(0) },
      ...{ method: all(-1), call: all(-1), library: all(-1), rule: all(-1) },
    },
    units: { name: own, owner: ownerOf, reach: ownerOf, isUnknown: all(0), isBuild: all(0) },
    ownerOf: [...ownerOf],
    packageOf: names.map((name) => intern(packages, name.match(/^(\w+):/)?.[1] ?? "APP")),
    packages,
    keys: [{ key: "span", valueOfSet: spans }],
    options: { addresses: false, minPercent: 0, minCount: 0, internals: "show" },
  };
  return createModel(saved, digest);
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
  for (const node of tree.children(0)) visit(node, []);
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
