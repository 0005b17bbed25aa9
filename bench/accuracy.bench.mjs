// How right each profiler is on the workloads that clock themselves, all at 999 Hz.
// `perf record -g` runs the Lisp under `lisp-perf exec`, so that it has a complete perf map, and its
// stacks come from `perf script`. sb-sprof's come from its own traces. Kernel frames are left out.
// On ECL the workload runs through COMPILE-FILE, and as the bytecode that LOAD makes of its source.
// Bytecode would take minutes, so there each loop has a hundredth of its turns.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { prefixShare } from "../tests/e2e/support/accuracy.mjs";
import { ecl, needs, sbcls, scratchFile, shared } from "../tests/e2e/support/lisp-perf.mjs";
import { publicCopy } from "../tests/e2e/support/nobody.mjs";
import { count, shareErrors } from "../tests/e2e/support/stacks.mjs";
import { profilers } from "./profilers.mjs";
import { interleave, printTable, skipUnless, spread } from "./support.mjs";

const workloads = shared("workloads");
skipUnless(needs("perf", workloads));

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 2);
const CHAIN = ["DRIVER", "OUTER", "MIDDLE", "INNER"].map((name) => `WORKLOAD::${name}`);
const errors = ({ stacks, truth }) => [...shareErrors(stacks, truth).values()].map((e) => e || 0);
const named = ({ stacks, truth }) => count(stacks, (frames) => frames.some((f) => truth.has(f)));

/** The samples under the clocked functions, against those that their own clock calls for. */
function coverage(run) {
  const seconds = [...run.truth.values()].reduce((a, b) => a + b, 0);
  return (100 * named(run)) / (seconds * run.rate);
}

const ifNamed = (figure) => (run) => (named(run) ? figure(run) : NaN);
const worstError = ifNamed((run) => Math.max(...errors(run)));
const underClocked = ["samples under the clocked functions, % of their time", coverage];
const measures = {
  split: [["worst error, points", worstError]],
  churn: [
    ["sum of errors, points", ifNamed((run) => errors(run).reduce((a, b) => a + b, 0))],
    underClocked,
  ],
  calls: [["exact stacks, %", ({ stacks }) => prefixShare(stacks, CHAIN)]],
  foreign: [underClocked],
  fact: [underClocked],
};

const show = (values) => (values.some(Number.isNaN) ? "no names" : spread(values, 1));

async function compare(lisp, contenders, names) {
  const rows = [["workload", "measure", ...Object.keys(contenders)]];
  for (const name of names) {
    const file = path.join(workloads, `${name}.lisp`);
    const turns = Object.entries(contenders).map(([who, run]) => [who, () => run(lisp, file)]);
    const runs = Object.values(await interleave(Object.fromEntries(turns), ROUNDS));
    for (const [title, figure] of measures[name]) {
      rows.push([name, title, ...runs.map((results) => show(results.map(figure)))]);
    }
  }
  printTable(`Accuracy on ${lisp.version()}`, rows);
}

for (const lisp of sbcls.filter(({ command }) => command)) {
  await compare(lisp, profilers, Object.keys(measures));
}
if (ecl.command) {
  const compiled = (lisp, file) => {
    const folder = publicCopy(workloads);
    const forms = `(load "${folder}/common.lisp") (load (compile-file "${folder}/${path.basename(file)}"))`;
    return profilers["lisp-perf"](lisp, scratchFile("main.lisp", forms));
  };
  const bytecode = (lisp, file) => {
    const folder = publicCopy(workloads);
    const common = path.join(folder, "common.lisp");
    const text = fs.readFileSync(common, "utf8");
    assert.ok(text.includes("(* 1000000 "), `${common} has no count of turns to shorten`);
    fs.writeFileSync(common, text.replace("(* 1000000 ", "(* 10000 "));
    return profilers["lisp-perf"](lisp, path.join(folder, path.basename(file)));
  };
  await compare(ecl, { "lisp-perf, compiled to C": compiled, "lisp-perf, bytecode": bytecode }, [
    "split",
  ]);
}
