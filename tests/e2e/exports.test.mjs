// The exports in their consumers, apart from those that need a browser.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import * as read from "./support/exports.mjs";
import { exported, readJson, selfCounts, sum } from "./support/exports.mjs";
import { savedProfile } from "./support/made-profiles.mjs";
import { fixture, needs, scratchFile, succeed, which } from "./support/lisp-perf.mjs";
import { parseFolded } from "./support/stacks.mjs";

const flamegraphPl = which("flamegraph.pl") ?? "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";

const awkwardNames = [
  "APP::|a;b|",
  "APP::<&>]]>",
  "APP::|</script><script>alert(1)</script>|",
  'APP::|say "it\'s" \\N \\|',
  "APP::|&amp; &#60;|",
  "APP::STEP 42",
  "APP::|two\nlines\u001b[31m|",
  "APP::ΛΆΜΔΑ-関数-𝔽",
  "(COMMON-LISP:FLET APP::HELPER :IN APP::MAIN)",
  "(SB-PCL::FAST-METHOD APP::AREA (APP::CIRCLE))",
  "std::vector<int>::push_back(int const&)",
];

const samples = [
  ...awkwardNames.flatMap((name, i) => [
    { frames: ["APP::MAIN", name], count: 100 + i },
    { frames: ["APP::MAIN", name, "APP::LEAF"], count: 7, bucket: 1 },
    { frames: ["APP::WORKER", name, name], count: 3 * i + 1, thread: 1, bucket: 9 },
  ]),
  { frames: ["APP::MAIN"], count: 1204, bucket: 1 },
  { frames: ["APP::MAIN", "APP::LEAF"], count: 1, bucket: 2 },
];
const awkward = savedProfile(samples);
const selfOf = (stacks) => selfCounts(stacks.map(({ frames, count }) => [frames.at(-1), count]));

const descent = Array.from({ length: 30_000 }, (_, i) => (i % 2 ? "APP::ODD" : "APP::EVEN"));
const deepSamples = [
  { frames: descent, count: 5 },
  { frames: [...descent.slice(0, 20_000), "APP::LEAF"], count: 3, bucket: 1 },
];
const deep = savedProfile(deepSamples);
const traced = fixture("saved/version-1.json");
const mixed = scratchFile("mixed.json", JSON.stringify({ ...readJson(traced), spans: undefined }));
const empty = savedProfile([]);

const foldedSelf = (file) => selfOf(parseFolded(fs.readFileSync(file, "utf8")));
const flatSelf = (file) => {
  const rows = fs.readFileSync(file, "utf8").matchAll(/^ *[\d.]+% +(\d+) +[\d.]+% +\d+ +(.*)$/gm);
  return selfCounts([...rows].map(([, self, name]) => [name, Number(self)]));
};
const savedSelf = (file) => foldedSelf(exported(file, "p.folded"));

const formats = [
  { name: "p.folded", selfIn: foldedSelf, tools: [] },
  { name: "p.txt", selfIn: flatSelf, tools: [] },
  { name: "p.json", selfIn: savedSelf, tools: [] },
  { name: "p.html", selfIn: savedSelf, tools: [] },
  { name: "p.svg", selfIn: read.svgSelf, tools: ["xmllint"] },
  { name: "p.pb.gz", selfIn: read.pprofSelf, tools: ["go"] },
  { name: "p.speedscope.json", selfIn: read.speedscopeSelf, tools: [] },
  { name: "p.trace.json", selfIn: read.chromeSelf, tools: [] },
  { name: "p.dot", selfIn: read.dotSelf, tools: ["dot", "xmllint"] },
];

for (const { name, selfIn, tools } of formats) {
  const written = (input, ...flags) => exported(input, name, "--names", "full", ...flags);

  test(`${name} has each function's self count, whatever its name`, needs(...tools), () => {
    assert.deepEqual(selfIn(written(awkward)), selfOf(samples));
  });

  test(`${name} holds stacks 30,000 deep`, needs(...tools), () => {
    assert.deepEqual(selfIn(written(deep)), selfOf(deepSamples));
  });

  test(`${name} follows the filters`, needs(...tools), () => {
    const kept = samples.filter(({ frames }) => frames.includes("APP::WORKER"));
    assert.deepEqual(selfIn(written(awkward, "--thread", "8")), selfOf(kept));
  });

  test(`${name} agrees on a profile with inlined, foreign and lost frames`, needs(...tools), () => {
    const counts = selfIn(written(mixed));
    assert.deepEqual(counts, savedSelf(mixed));
    assert.equal(sum(Object.values(counts)), 100);
  });

  test(`${name} is sound without samples`, needs(...tools), () => {
    assert.deepEqual(selfIn(written(empty)), {});
  });
}

const uneven = savedProfile(
  [
    { frames: ["APP::MAIN", "APP::A"], count: 10, weight: 9000 },
    { frames: ["APP::MAIN", "APP::B"], count: 90, weight: 9000 },
  ],
  { events: [{ name: "cycles", unit: "events", samples: 100 }] },
);

for (const [name, selfIn, ...tools] of [
  ["p.folded", foldedSelf],
  ["p.pb.gz", read.pprofSelf, "go"],
  ["p.speedscope.json", read.speedscopeSelf],
  ["p.trace.json", (file) => selfCounts(read.chromeTimes(file))],
]) {
  test(`${name} gives the summary's shares where periods differ`, needs(...tools), () => {
    assert.deepEqual(selfIn(exported(uneven, name)), { "APP::A": 9000, "APP::B": 9000 });
  });
}

test("tables and drawings give the summary's shares where periods differ", () => {
  for (const format of ["flat", "tree", "callers", "callees", "graph", "svg", "dot"]) {
    const text = fs.readFileSync(exported(uneven, "p", "-f", format), "utf8");
    assert.match(text, /\b50\.0+%/, format);
    assert.doesNotMatch(text, /\b[19]0\.0+%/, format);
  }
});

test("flamegraph.pl draws folded stacks with our total", needs("perl", flamegraphPl), () => {
  const { stdout, stderr } = succeed(["perl", flamegraphPl, exported(awkward, "p.folded")]);
  const total = sum(samples.map(({ count }) => count)).toLocaleString("en");
  assert.equal(stderr, "");
  assert.ok(stdout.includes(`<title>all (${total} samples, 100%)`));
  assert.ok(stdout.includes("<title>APP::|a；b| (107 samples"));
});

test("pprof has the weights, the threads and the lines", needs("go"), () => {
  const weights = Object.entries(selfOf(samples)).map(([name, n]) => [name, n * 1_001_001]);
  const file = exported(awkward, "p.pprof");
  assert.deepEqual(read.pprofSelf(file, "-sample_index=cpu", "-unit=ns"), selfCounts(weights));
  assert.match(read.pprof(exported(awkward, "p.pprof", "--weights"), "-top"), /^Type: cpu$/m);
  assert.match(read.pprof(file, "-tags"), /thread: [^]*\): w<"\*\n[^]*tid: [^]*\): 8\n/);

  const placed = savedProfile([{ frames: ["APP::F"], count: 2 }], {
    functions: [{ name: "APP::F", kind: "lisp", file: "app.lisp", line: 10 }],
    frames: { function: [0], line: [12] },
  });
  assert.match(read.pprof(exported(placed, "p.pprof"), "-top", "-lines"), /APP::F app.lisp:12/);
});

test("a long name is shortened before it is escaped", needs("xmllint", "dot"), () => {
  const names = ["&", '"', "\\", "é", "\uffff"].map((character) => character.repeat(20_000));
  const long = savedProfile(names.map((name) => ({ frames: [name], count: 1 })));
  assert.equal(read.svgSelf(exported(long, "p.svg"))[names[0]], 1);
  const labels = read.dotNodes(exported(long, "p.dot")).map(([label]) => label);
  for (const name of names.slice(0, 4)) assert.ok(labels.includes(`${name.slice(0, 79)}…`));
});

test("drawings say what they leave out", () => {
  const wide = (length) =>
    savedProfile(Array.from({ length }, (_, i) => ({ frames: ["MAIN", `F${i}`], count: i + 1 })));
  const graph = fs.readFileSync(exported(wide(600), "p.dot"), "utf8");
  assert.match(graph, /left out: the smallest 101 functions and 101 edges/);
  assert.ok(graph.includes('"F101\\n') && !graph.includes('"F100\\n'));
  const flames = fs.readFileSync(exported(wide(100_010), "p.svg"), "utf8");
  assert.match(flames, /The 12 narrowest boxes are left out/);
  assert.ok(/^F12$/m.test(flames) && !/^F11$/m.test(flames));
});

test("chrome puts samples in their thread, and near their time", () => {
  const calls = read.chromeCalls(exported(awkward, "p.trace.json"));
  const roots = calls.filter(({ depth }) => depth === 0);
  const places = roots.map(({ name, tid, ts }) => [name, tid, ts]);
  assert.deepEqual(places, [
    ["APP::MAIN", 7, 0],
    ["APP::WORKER", 8, 9e6],
  ]);
  assert.equal(sum(roots.map((root) => root.samples)), sum(samples.map(({ count }) => count)));
  assert.deepEqual(selfCounts(calls.map(({ name, self }) => [name, self])), selfOf(samples));
});

test("chrome gives each name of a renamed thread a lane", () => {
  const threads = ["import", "export"].map((name) => ({ pid: 7, tid: 7, name }));
  const jobs = [2, 3].map((count, thread) => ({ frames: [`APP::JOB-${thread}`], count, thread }));
  const file = exported(savedProfile(jobs, { threads }), "p.trace.json");
  const lanes = readJson(file).traceEvents.filter(({ name }) => name === "thread_name");
  const nameOf = (call) => lanes.find(({ tid }) => tid === call.tid).args.name;
  assert.deepEqual(read.chromeCalls(file).map(nameOf), ["import", "export"]);
});

test("chrome and speedscope keep the times of traced calls", () => {
  const { spans, functions } = readJson(traced);
  const expected = spans.start.map((start, i) => {
    return [functions[spans.function[i]].name, spans.depth[i], start, spans.end[i]];
  });
  assert.ok(expected.length > 1);

  const nanoseconds = (time) => Math.round(time * 1000);
  const inChrome = read.chromeCalls(exported(traced, "p.trace.json")).map((call) => {
    return [call.name, call.depth, nanoseconds(call.ts), nanoseconds(call.ts + call.dur)];
  });
  assert.deepEqual(inChrome, expected);

  const { shared, profiles } = readJson(exported(traced, "p.speedscope.json"));
  const [inSpeedscope, open] = [[], []];
  for (const { type, frame, at } of profiles.flatMap(({ events }) => events)) {
    if (type === "C") {
      assert.equal(open.at(-1)[0], shared.frames[frame].name);
      open.pop().push(at);
    } else {
      open.push([shared.frames[frame].name, open.length, at]);
      inSpeedscope.push(open.at(-1));
    }
  }
  assert.deepEqual(inSpeedscope, expected);
});
