// Lisp under "perf record -- lisp-perf exec".
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { sbcl, sbcls, scratch, shared } from "./support/lisp-perf.mjs";
import { needsPerf, recordLisp, report } from "./support/perf.mjs";
import { assertShares, percent, total } from "./support/stacks.mjs";

const [split, churn] = [shared("workloads/split.lisp"), shared("workloads/churn.lisp")];
const monotonic = ["-k", "mono"];

function needsAll(lisp, workload) {
  return { skip: lisp.needs(workload).skip || needsPerf().skip };
}

for (const lisp of sbcls) {
  for (const flags of [[], monotonic]) {
    const options = flags.join(" ") || "perf's own clock";
    test(`${lisp.label}: shares are right with ${options}`, needsAll(lisp, split), (t) => {
      const { file, truth } = recordLisp(t, flags, lisp.script(split));
      assertShares(report(file).stacks, truth, 3);
    });
  }
}

test("reused addresses are named exactly with -k mono", needsAll(sbcl, churn), (t) => {
  const { file, truth } = recordLisp(t, monotonic, sbcl.script(churn));
  const { stacks } = report(file);
  assertShares(stacks, truth, 2);
  for (const name of truth.keys()) assert.ok(total(stacks, name) > 0, name);
});

test("without a common clock, reused addresses get no wrong name", needsAll(sbcl, churn), (t) => {
  const { file, truth } = recordLisp(t, [], sbcl.script(churn));
  const { stacks, stderr } = report(file);
  for (const [name, seconds] of truth) {
    assert.ok(total(stacks, name) <= 1.3 * 999 * seconds + 5, `${name} has another's samples`);
  }
  assert.ok(total(stacks, "[unknown]") > 0 && total(stacks, "COMMON-LISP:LOAD") > 0);
  assert.match(stderr, /-k mono/);
});

test("--map and --symfs serve a recording from elsewhere", needsAll(sbcl, split), (t) => {
  const { file, truth, map, journal } = recordLisp(t, monotonic, sbcl.script(split));
  const root = scratch();
  // As when tar has kept the recording's time, and the copies are newer.
  const earlier = new Date(Date.now() - 5000);
  for (const original of [map, journal]) {
    fs.cpSync(original, path.join(root, original));
    fs.rmSync(original);
  }
  fs.utimesSync(file, earlier, earlier);
  const bare = report(file);
  assert.ok(percent(bare.stacks, (frames) => frames.at(-1).startsWith("[")) > 50);
  assert.match(bare.stderr, /lisp-perf exec/);
  assertShares(report(file, ["--map", path.join(root, map)]).stacks, truth, 3);
  assertShares(report(file, ["--map", path.join(root, journal)]).stacks, truth, 3);
  fs.rmSync(path.join(root, map));
  assertShares(report(file, ["--symfs", root]).stacks, truth, 3);
});
