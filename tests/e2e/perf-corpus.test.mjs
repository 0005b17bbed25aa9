// Recordings that other people made, with other versions of perf and on other machines.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { needs, shared } from "./support/lisp-perf.mjs";
import { report } from "./support/perf.mjs";
import { count } from "./support/stacks.mjs";

const table = shared("corpus/counts.tsv");
const corpus = (name) => shared(`corpus/${name}`);

test("every public recording gives its count of samples", needs(table), async (t) => {
  const rows = fs.readFileSync(table, "utf8").trim().split("\n").slice(1);
  assert.ok(rows.length > 0);
  for (const [name, samples] of rows.map((row) => row.split("\t"))) {
    await t.test(name, () => {
      const { saved, stacks } = report(corpus(name));
      const counts = saved.events.map((event) => event.samples);
      assert.equal(
        counts.reduce((a, b) => a + b),
        Number(samples),
      );
      assert.equal(
        count(stacks, (frames) => !frames.includes("[lost]")),
        counts.find(Boolean),
      );
    });
  }
});

test("lost samples and throttling are counted", needs(table), () => {
  const { events } = report(corpus("perf.data.lost_samples-4.4")).saved;
  assert.equal(events[0].lost + events[1].lost + events[2].lost, 2);
  const [throttled] = report(corpus("perf.data.piped.target.throttled-3.4")).saved.events;
  assert.equal(throttled.throttled, 1);
});

test("another kernel's frames get no names from this one", needs(table), () => {
  const { stacks } = report(corpus("perf.data.callgraph-3.8"));
  assert.deepEqual(
    stacks.flatMap(({ frames }) => frames).filter((name) => !name.startsWith("[")),
    [],
  );
});

// The expected counts are from "perf script -F comm,pid,tid".
test("--pid, --tid and --comm select from a system-wide recording", needs(table), () => {
  const samples = (...flags) => count(report(corpus("perf.data.systemwide.5-3.8"), flags).stacks);
  assert.equal(samples("--pid", "13642"), 2033 + 969);
  assert.equal(samples("--tid", "13777,1837"), 969 + 128);
  assert.equal(samples("--comm", "powerd,shill"), 14 + 128);
  assert.equal(samples("--comm", "chrome", "--pid", "13506"), 6);
  assert.equal(samples("--comm", "swapper"), 825);
});
