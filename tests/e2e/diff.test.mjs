// Comparing two profiles.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import {
  fixture,
  lispPerf,
  lispPerfOk,
  needs,
  program,
  sbcl,
  scratchFile,
  shared,
  succeed,
} from "./support/lisp-perf.mjs";
import { profile } from "./support/stacks.mjs";

const awkward = "APP::|</td><script>alert(1)</script>&|";
const before = scratchFile("before", `main;APP::A 6000\nmain;${awkward} 3000\nmain;APP::C 1000\n`);
const after = scratchFile("after", `main;APP::A 6600\nmain;${awkward} 4290\nmain;APP::C 1100\n`);

function flagged(first, second) {
  const { functions } = JSON.parse(lispPerfOk(["diff", "-f", "json", first, second]).stdout);
  return functions.filter((row) => row.flagged).map((row) => `${row.name} ${row.own.verdict}`);
}

test("the text shows time, share and the thresholds, and flags one function", () => {
  const { stdout } = lispPerfOk(["diff", before, after]);
  assert.match(
    stdout,
    /^slower +own +3,000 +4,290 +\+43.0% +\+30.0% +30.0% +35.8% +\+5.8 +APP::\|/m,
  );
  assert.match(stdout, /^noise +own +6,000 +6,600 +\+10.0% +\+0.0% .* APP::A$/m);
  assert.ok(stdout.startsWith(`${awkward} is slower: 3,000 to 4,290 (+43.0%).\n`), stdout);
  assert.match(stdout, /Drift.* is \+10.0%/);
  assert.match(stdout, /threshold of 20%/);
  assert.deepEqual(flagged(after, before), [`${awkward} faster`]);
});

test("--fail-above is a gate", () => {
  const status = (...words) => lispPerf(["diff", ...words]).status;
  assert.equal(status("--fail-above", "25", before, after), 1);
  assert.equal(status("--fail-above", "35", before, after), 0);
  assert.equal(status("--fail-above", "35", "--drift", "0", before, after), 1);
  assert.equal(status("--fail-above", "25", "--threshold", "40", before, after), 0);
  assert.equal(status("--fail-above", "0", after, before), 0);
  assert.equal(status("--fail-above", "0", before, before), 0);
  assert.equal(status("--fail-above", "0", before, scratchFile("none", "main 0\n")), 1);
  assert.equal(status("-f", "svg", before, after), 2);
});

test("where two runs cannot tell, the status is 3, unless the machine is said to be steady", () => {
  const more = scratchFile("more", `main;APP::A 7800\nmain;${awkward} 3900\nmain;APP::C 1300\n`);
  const unsure = lispPerf(["diff", "--fail-above", "20", before, more]);
  assert.equal(unsure.status, 3);
  assert.match(unsure.stdout, /^Cannot tell: .* 30.0% longer.*lisp-perf compare/);
  assert.equal(
    JSON.parse(lispPerfOk(["diff", "-f", "json", before, more]).stdout).outcome,
    "unsure",
  );
  const steady = lispPerf(["diff", "--fail-above", "20", "--drift", "0", before, more]);
  assert.equal(steady.status, 1);
  assert.match(steady.stderr, /APP::A grew by 30.0%, which is more than --fail-above 20 allows/);
});

const method = "(SB-PCL::FAST-METHOD APP::AREA (APP::SQUARE))";
const [cheap, dear] = [2000, 6000].map((count) => {
  const stacks = `${method};COMMON-LISP:FORMAT ${count}\n(COMMON-LISP:SETF APP::SIZE) 5000\n`;
  return scratchFile("stacks", stacks);
});

test("JSON has own time, and the self time and total of every function", () => {
  const { functions } = JSON.parse(lispPerfOk(["diff", "-f", "json", cheap, dear]).stdout);
  const rows = functions.map(({ name, flagged, own, self, total }) => {
    return [name, flagged, own.after, self.after, total.after];
  });
  assert.deepEqual(rows, [
    ["APP::AREA", true, 6000, 0, 6000],
    ["(COMMON-LISP:SETF APP::SIZE)", false, 5000, 5000, 5000],
    ["COMMON-LISP:FORMAT", false, 0, 6000, 6000],
  ]);
  const inverted = lispPerfOk(["diff", "--invert", "--max-depth", "1", cheap, dear]);
  assert.match(inverted.stdout, /^COMMON-LISP:FORMAT is slower/);
});

test("a terminal gets short names, and flagged rows unless it asks", needs("script"), () => {
  const shown = (options) => {
    const line = `'${program}' diff ${options} '${cheap}' '${dear}'`;
    return succeed(["script", "-qec", line, "/dev/null"]).stdout;
  };
  assert.match(shown(""), /slower +own .* APP::AREA[^]*--all shows 1 unflagged function too/);
  assert.doesNotMatch(shown(""), /SIZE/);
  assert.match(shown("--all"), /noise +own .* \(SETF APP::SIZE\)/);
  const piped = (...words) => lispPerfOk(["diff", ...words, cheap, dear]).stdout;
  assert.match(piped(), /noise +own .* \(COMMON-LISP:SETF APP::SIZE\)/);
  assert.doesNotMatch(piped("--flagged"), /SIZE/);
  assert.match(piped("--label", "old", "--label", "new"), /^Before: old, .*\nAfter: +new, /m);
});

test("the pairs in shared/cases", needs(shared("cases")), () => {
  const expected = {
    renumbered: [0, /^Nothing changed/],
    "speed-up": [0, /^APP::FIND-USER is faster: 6,000 to 2,000/],
    regression: [1, /^APP::EMIT is slower: 2,500 to 9,610[^]*Function\nslower .* APP::EMIT\n/],
  };
  for (const [name, [status, text]] of Object.entries(expected)) {
    const pair = ["before", "after"].map((side) => shared(`cases/${name}-${side}.folded`));
    const result = lispPerf(["diff", "--fail-above", "25", ...pair]);
    assert.equal(result.status, status);
    assert.match(result.stdout, text);
  }
});

test("real runs differ only in the function that was made slower", sbcl.needs(), () => {
  const run = (extra) => {
    const env = { ...process.env, EXTRA: extra };
    return profile(sbcl.script(fixture("reports/three.lisp")), ["-F", "3001"], { env }).saved;
  };
  const [first, second, slowed] = ["0", "0", "30"].map(run);
  assert.deepEqual(flagged(first, second), []);
  assert.deepEqual(flagged(first, slowed), ["THREE::SECOND-PART slower"]);

  const mixed = lispPerf(["diff", first, before]);
  assert.equal(mixed.status, 1);
  assert.match(mixed.stderr, /use profiles of one event/);
  const saved = fs.readFileSync(first);
  assert.equal(lispPerf(["diff", "-o", first, first, second]).status, 2);
  assert.deepEqual(fs.readFileSync(first), saved);
});
