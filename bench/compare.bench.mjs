// How often "compare --fail-above 20" is right, on the same code and on 30% more work everywhere.
import path from "node:path";
import { lispPerf, sbcls, scratch, source, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { printTable, spread } from "./support.mjs";

const tries = Number(process.env.BENCH_TRIES ?? 20);

function compile(lisp) {
  const [from, to] = [
    path.join(source, "bench/mixed-work.lisp"),
    path.join(scratch(), "work.fasl"),
  ];
  const form = `(compile-file ${JSON.stringify(from)} :output-file ${JSON.stringify(to)})`;
  succeed([lisp.command, "--no-userinit", "--non-interactive", "--eval", form]);
  return to;
}

function compare(lisp, fasl, percent) {
  const command = (work) => `WORK=${work} '${lisp.script(fasl).join("' '")}'`;
  const options = ["-q", "--fail-above", "20", "-f", "json"];
  const { status, stdout, stderr } = lispPerf([
    "compare",
    ...options,
    command(100),
    command(percent),
  ]);
  if (!stdout) throw new Error(stderr);
  const { runs, whole } = JSON.parse(stdout);
  return { status, runs, change: whole.net };
}

const rows = [["Lisp", "work", "passed", "cannot tell", "failed", "goal", "change, %", "runs"]];
for (const lisp of sbcls) {
  if (lisp.needs().skip) {
    console.log(`SKIP: ${lisp.needs().skip}`);
    continue;
  }
  const fasl = compile(lisp);
  for (const [label, percent, right] of [
    ["the same", 100, 0],
    ["30% more", 130, 1],
  ]) {
    const results = Array.from({ length: tries }, () => compare(lisp, fasl, percent));
    const count = (wanted) => results.filter(({ status }) => status === wanted).length;
    const each = (key) => results.map((result) => result[key]);
    const goal = count(right) >= 0.95 * tries ? "met" : "MISSED";
    const figures = [spread(each("change"), 1), spread(each("runs"), 0)];
    rows.push([lisp.version(), label, count(0), count(3), count(1), goal, ...figures]);
  }
}
printTable(`compare --fail-above 20, in ${tries} tries; the goal is 19 right in 20`, rows);
