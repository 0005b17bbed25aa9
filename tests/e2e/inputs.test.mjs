// Other profilers' files as inputs of report and diff, and any input under gzip.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { gzipSync } from "node:zlib";
import { exported, pprofSelf, selfCounts } from "./support/exports.mjs";
import { fixture, lispPerf, lispPerfOk, needs, scratch } from "./support/lisp-perf.mjs";
import { execute, program, scratchFile, succeed } from "./support/lisp-perf.mjs";
import { savedProfile } from "./support/made-profiles.mjs";
import { compileBranches, needsPerf, record, report } from "./support/perf.mjs";
import { count, parseFolded, total } from "./support/stacks.mjs";

const folded = (input, ...flags) =>
  lispPerfOk(["report", "-q", "-f", "folded", ...flags, "-"], { input });
const stacksIn = (input, ...flags) => parseFolded(folded(input, ...flags).stdout);
const selfOf = (stacks) => selfCounts(stacks.map(({ frames, count }) => [frames.at(-1), count]));

const profileWith = (emits) =>
  savedProfile([
    { frames: ["APP::MAIN", "APP::PARSE"], count: 600 },
    { frames: ["APP::MAIN", "APP::EMIT"], count: emits, thread: 1 },
  ]);
const [before, after] = [profileWith(400), profileWith(900)];
const readBack = ["p.json", "p.html", "p.folded", "p.pb.gz", "p.speedscope.json"];

test("each format reads back, plain or gzipped, from a file or a pipe", () => {
  const expected = "APP::MAIN;APP::PARSE 600\nAPP::MAIN;APP::EMIT 400\n";
  for (const name of readBack) {
    const bytes = fs.readFileSync(exported(before, name));
    assert.equal(folded(bytes).stdout, expected, name);
    assert.equal(folded(gzipSync(bytes)).stdout, expected, name);
    const packed = scratchFile("packed", gzipSync(bytes));
    assert.equal(lispPerfOk(["report", "-f", "folded", packed]).stdout, expected, name);
  }
});

test("diff finds the same change in each format", () => {
  const pairs = readBack.map((name) => [before, after].map((file) => exported(file, name)));
  pairs.push([before, exported(after, "p.pb.gz")]);
  pairs.push([before, after].map((file) => exported(file, "p.speedscope.json", "--weights")));
  for (const pair of pairs) {
    const { status, stderr } = lispPerf(["diff", "--fail-above", "25", ...pair]);
    assert.equal(status, 1);
    assert.match(stderr, /APP::EMIT grew by 125\.0%/);
  }
});

test("diff compares two columns, and report names them", () => {
  const input = "main;parse 600 600\nmain;emit 400 900\n";
  const compared = lispPerf(["diff", "--fail-above", "25", "-"], { input });
  assert.match(compared.stderr, /emit grew by 125\.0%/);
  const refused = lispPerf(["report", "-"], { input });
  assert.equal(refused.status, 1);
  assert.match(refused.stderr, /two columns.*lisp-perf diff FILE/);
  assert.match(lispPerf(["diff", "-"], { input: "a 1\n" }).stderr, /line 1: no two counts/);
  assert.equal(lispPerf(["diff", before]).status, 2);
});

test("files with and without fractions are merged and compared on one scale", () => {
  const files = ["a 3\nb 2\n", "a 3\nb 4.5\n"].map((text) => scratchFile("in", text));
  assert.equal(lispPerfOk(["report", "-f", "folded", ...files]).stdout, "b 6500\na 6000\n");
  assert.match(lispPerf(["diff", "--fail-above", "25", ...files]).stderr, /b grew by 125\.0%/);
});

test("inclusive counts are pointed out, and read with --inclusive", () => {
  const input = "main 50\nmain;a 30\nmain;a;b 20\nmain;c 20\n";
  assert.match(folded(input).stderr, /look inclusive.*--inclusive/);
  const { stdout, stderr } = folded(input, "--inclusive");
  assert.deepEqual([stdout, stderr], ["main;a 10\nmain;a;b 20\nmain;c 20\n", ""]);
  assert.equal(lispPerf(["report", "--inclusive", before]).status, 2);
});

test("what cannot be read is named, with the remedy", () => {
  const whole = gzipSync("main;work 12\n".repeat(100));
  for (const [input, pattern] of [
    [whole.subarray(0, -4), /gzip data ends early/],
    [gzipSync(""), /is empty/],
    [gzipSync(Buffer.alloc(100)), /is not a profile/],
    ["heap profile: 1: 8 [1: 8] @ heap/1048576\n", /go tool pprof -proto/],
  ]) {
    const { status, stderr } = lispPerf(["report", "-"], { input });
    assert.equal(status, 1);
    assert.match(stderr, pattern);
  }
});

const canMount = () => execute(["unshare", "--mount", "true"]).status === 0;

test("the copy of a piped or gzipped recording leaves room for others", needs("unshare"), (t) => {
  if (!canMount()) return t.skip("a private mount needs root");
  const script = 'mount -t tmpfs -o size=4m none "$TMPDIR" && exec "$0" report -';
  const env = { ...process.env, TMPDIR: scratch() };
  // It would just fit.
  const recording = Buffer.alloc(4_100_000);
  recording.write("PERFILE2");
  for (const input of [recording, gzipSync(recording)]) {
    const command = ["unshare", "--mount", "sh", "-c", script, program];
    const { status, stderr } = execute(command, { input, env });
    assert.equal(status, 1);
    assert.match(stderr, /cannot keep a copy in .*No space left.*set TMPDIR/);
  }
});

test("a file that go tool pprof wrote gives that tool's numbers", needs("go"), () => {
  const lines = [
    ...["--- heapz 1 ---", "format = java", "resolution = bytes"],
    ...["4096 2 @ 0x02 0x01", "900000 30 @ 0x03 0x02 0x01", "64 1 @ 0x03 0x01", ""],
    ...["main", "parse", "grow"].map((name, i) => `0x0${i + 1} app.${name} (App.java:${i + 5})`),
  ];
  const old = scratchFile("heap", `${lines.join("\n")}\n`);
  const file = path.join(scratch(), "heap.pb.gz");
  succeed(["go", "tool", "pprof", "-symbolize=none", "-proto", "-output", file, old]);
  for (const event of ["inuse_objects", "inuse_space"]) {
    const theirs = pprofSelf(file, `-sample_index=${event}`, "-unit=B");
    assert.deepEqual(Object.keys(theirs).sort(), ["app.grow", "app.parse"]);
    assert.deepEqual(selfOf(stacksIn(fs.readFileSync(file), "-e", event)), theirs);
  }
});

test("the text of perf script gives what its recording gives", needsPerf("cc"), async (t) => {
  const workload = path.join(scratch(), "my 1 (a) b");
  fs.copyFileSync(compileBranches(), workload);
  const events = ["-e", "cpu-clock:u,page-faults:u", "--sample-cpu", "-F", "999"];
  const { file } = record([...events, "-g"], [workload, "30000"]);
  const script = (...flags) => succeed(["perf", "script", "-i", file, ...flags]).stdout;
  const { stacks } = report(file);
  const steps = ["heavy", "medium", "light"];
  const own = (some) => steps.map((name) => selfOf(some)[name]);
  assert.ok(own(stacks)[0] > 0);

  for (const flags of [
    [],
    ["--header", "--ns", "-F", "+pid,+misc"],
    ["--show-task-events", "--show-mmap-events"],
    ["-F", "+srcline"],
    ["-F", "event,ip,sym"],
    ["-F", "comm,tid,period,event,ip,sym,dso"],
  ]) {
    await t.test(`perf script ${flags.join(" ")}`, () => {
      const [chains, leaves] = [script(...flags), script("-G", ...flags)].map((s) => stacksIn(s));
      for (const read of [chains, leaves]) {
        assert.equal(count(read), count(stacks));
        assert.deepEqual(own(read), own(stacks));
      }
      assert.ok(total(chains, "main") > 0);
      assert.ok(leaves.every(({ frames }) => frames.length === 1));
    });
  }

  await t.test("threads, and the other event", () => {
    const text = script();
    assert.match(folded(text).stderr, /several events, and this is cpu-clock:u/);
    assert.match(folded(text, "--thread-frames").stdout, /^\[thread \d+ my 1 \(a\) b\];/);
    const faults = ["-e", "page-faults", "--weights"];
    assert.equal(count(stacksIn(text, ...faults)), count(report(file, faults).stacks));
  });

  await t.test("the recording may be gzipped too", () => {
    const packed = gzipSync(fs.readFileSync(file));
    assert.deepEqual(stacksIn(packed), stacks);
    assert.deepEqual(report(scratchFile("perf.data.gz", packed)).stacks, stacks);
  });
});

test("perf script's text may have a byte order mark and CRLF", () => {
  const text = fs.readFileSync(fixture("fuzz/perf_script/chains.txt"), "utf8");
  const expected =
    "APP::MAIN;(FLET APP::STEP :IN APP::MAIN);[libc.so.6] 1\nAPP::MAIN;add;inner 1\n";
  assert.equal(folded(`\ufeff${text.replaceAll("\n", "\r\n")}`).stdout, expected);
});
