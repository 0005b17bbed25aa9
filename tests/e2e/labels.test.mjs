// Labels, markers and several events in one profile, from the command line.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import zlib from "node:zlib";
import { fixture, lispPerf, lispPerfOk, sbcls, scratchFile } from "./support/lisp-perf.mjs";
import { count, parseFolded } from "./support/stacks.mjs";

const saved = fixture("fuzz/saved_profile/labelled.json");
const report = (...words) => lispPerfOk(["report", "-q", ...words]).stdout;
const folded = (...words) =>
  report("-f", "folded", ...words)
    .trim()
    .split("\n")
    .sort();
const json = (...words) => JSON.parse(report("-f", "json", ...words));
const savedAs = (...words) => scratchFile("copy.json", report("-f", "json", ...words));

test("--by starts each stack with its labels, in the order given", () => {
  assert.deepEqual(folded("--by", "wait", "--by", "thread", saved), [
    "[wait lock catalogue];[thread worker-*:*];APP::MAIN;APP::ASK 30",
    "[wait none];[thread main];APP::MAIN 5",
    "[wait running];[thread worker-*:*];APP::MAIN;APP::HOLD;COMMON-LISP:SORT 20",
  ]);
  assert.ok(folded("--by", "thread", "--invert", saved).includes("[thread main];APP::MAIN 5"));
  assert.match(
    lispPerfOk(["report", "--by", "span", saved]).stderr,
    /no sample has the label "span"/,
  );
});

test("a stack as a value is its innermost function of the user's, whatever the filters", () => {
  const expected = ["[holder APP::HOLD];APP::MAIN 30"];
  assert.deepEqual(folded("--by", "holder", "--focus", "ask", "--max-depth", "1", saved), expected);
  assert.deepEqual(folded("--where", "holder=APP::HOLD", saved), ["APP::MAIN;APP::ASK 30"]);
});

test("--where wants one of the values of each key", () => {
  const kept = (...labels) =>
    count(parseFolded(report("-f", "folded", ...labels.flatMap((at) => ["--where", at]), saved)));
  assert.equal(kept("thread=worker-*:*"), 50);
  assert.equal(kept("wait=none"), 5);
  assert.equal(kept("wait=none", "wait=running"), 25);
  assert.equal(kept("wait=none", "thread=main", "wait=running"), 5);
});

test("a label that is malformed or absent is refused, with the remedy", () => {
  for (const [words, message] of [
    [["report", "--where", "thread=worker", saved], /values of thread are: .*worker-\*:\*/],
    [["report", "--by", "thread=main", saved], /--by takes a label's key/],
    [["diff", "--where", "main", saved, saved], /--where takes KEY=VALUE/],
  ]) {
    const { status, stderr } = lispPerf(words);
    assert.equal(status, 2);
    assert.match(stderr, message);
  }
  assert.equal(lispPerf(["run", "--where", "main", "--", "echo", "ran"]).stdout, "");
});

test("diff compares groups", () => {
  const { stdout } = lispPerfOk([
    "diff",
    "--by",
    "wait",
    "--where",
    "thread=worker-*:*",
    saved,
    saved,
  ]);
  assert.match(stdout, /\[wait lock catalogue\]/);
  assert.doesNotMatch(stdout, /\[wait none\]/);
});

test("another event goes through filters, merges and saving", () => {
  const faults = (...words) => folded("-e", "page-faults", ...words);
  assert.deepEqual(faults(saved), ["APP::MAIN 1", "APP::MAIN;APP::HOLD;COMMON-LISP:SORT 7"]);
  assert.deepEqual(faults(savedAs("--thread", "main", saved, saved)), ["APP::MAIN 2"]);
  assert.deepEqual(faults(savedAs("--package", "app", saved)), [
    "APP::MAIN 1",
    "APP::MAIN;APP::HOLD 7",
  ]);
  assert.deepEqual(
    json("--focus", "hold", saved).events.map((event) => event.samples),
    [20, 7],
  );
  assert.deepEqual(folded("-e", "wall", savedAs("-e", "1", saved)), folded(saved));
  assert.match(lispPerfOk(["annotate", "-e", "page-faults", saved, "sort"]).stdout, /\b7\b/);
  const { status, stderr } = lispPerf(["report", "-e", "0", fixture("saved/version-1.json")]);
  assert.equal(status, 2);
  assert.match(stderr, /saved without the samples of page-faults/);
});

test("markers follow their threads, are merged end to end, and are exported", () => {
  const starts = (...words) =>
    json(...words).markers.map(({ name, start }) => `${name} ${start / 1e6}`);
  assert.deepEqual(starts(saved, saved), ["gc 100", "request 500", "gc 1100", "request 1500"]);
  assert.deepEqual(starts("--where", "thread=main", saved), ["gc 100"]);
  assert.deepEqual(starts("--invert", "--by", "thread", saved), starts(saved));
  assert.deepEqual(json(saved, saved).marker_sums, [
    { name: "gc", thread: -1, count: 6, duration: 4e7 },
  ]);
  const events = JSON.parse(report("-f", "chrome", saved)).traceEvents;
  assert.deepEqual(
    events.filter(({ name }) => name === "request").map(({ ph, tid, ts }) => [ph, tid, ts]),
    [
      ["b", 2, 500_000],
      ["e", 2, 800_000],
    ],
  );
});

test("json.gz is the json, gzipped, and reads back", () => {
  const { cwd } = lispPerfOk(["report", "-o", "p.json.gz", saved]);
  const packed = fs.readFileSync(path.join(cwd, "p.json.gz"));
  const text = report("-f", "json", saved);
  assert.equal(String(zlib.gunzipSync(packed)), text);
  assert.equal(lispPerfOk(["report", "-f", "json", "-"], { input: packed }).stdout, text);
  const cut = lispPerf(["report", "-"], { input: packed.subarray(0, -9) });
  assert.equal(cut.status, 1);
  assert.match(cut.stderr, /cut short/);
});

const workers = scratchFile(
  "workers.lisp",
  `(defvar *kept*)
   (defun serve ()
     (loop with end = (+ (get-internal-real-time) (floor internal-time-units-per-second 50))
           do (setf *kept* (make-list 20000))
           until (> (get-internal-real-time) end)))
   (dotimes (i 30)
     (sb-thread:join-thread
      (sb-thread:make-thread 'serve :name (format nil "request-worker-10.0.0.~d:~d" i (+ 40000 i)))))`,
);

for (const lisp of sbcls) {
  for (const event of ["cpu-clock", "alloc"]) {
    test(
      `${lisp.label}: threads named after clients are one group, with -e ${event}`,
      lisp.needs(),
      () => {
        const words = [
          "run",
          "-e",
          event,
          "--by",
          "thread",
          "-f",
          "folded",
          "--",
          ...lisp.script(workers),
        ];
        const stacks = parseFolded(lispPerfOk(words).stdout);
        const serving = stacks.filter(({ frames }) => frames.includes("COMMON-LISP-USER::SERVE"));
        assert.deepEqual(
          [...new Set(serving.map(({ frames }) => frames[0]))],
          ["[thread request-worker-*:*]"],
        );
      },
    );
  }
}

test("the timeline starts with the run, also if that begins idle", () => {
  const script = "sleep 0.6; i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done";
  const words = ["run", "--delay", "0.1", "-f", "json", "--", "sh", "-c", script];
  const { tallies, bucket_width, duration } = JSON.parse(lispPerfOk(words).stdout);
  const end = (Math.max(...tallies.bucket) + 1) * bucket_width;
  assert.ok(end > duration / 2 && end <= duration + bucket_width, `${end} of ${duration}`);
});
