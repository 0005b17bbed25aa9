// Real programs whose slow part is known: is it in the first two lines of the summary?
// BENCH_PROGRAMS names some of them. BENCH_KEEP names a folder that gets their profiles.
import path from "node:path";
import {
  lispPerfOk,
  needs,
  sbcls,
  scratch,
  source,
  succeed,
} from "../tests/e2e/support/lisp-perf.mjs";
import { POSTGRESQL } from "../tests/e2e/support/postgresql.mjs";
import { withPgloader } from "./real/pgloader.mjs";
import { printTable } from "./support.mjs";

const libraries = "/usr/share/common-lisp/source";
const SECONDS = 5;
const ROWS = 60_000;

/** The programs of bench/real that any SBCL runs. `isWarm`: it is compiled before it is sampled. */
const scripts = [
  {
    name: "hunchentoot",
    answer: "CATALOGUE",
    needs: ["wrk", `${libraries}/hunchentoot`],
    isWarm: true,
  },
  {
    name: "build-and-test",
    answer: "COMPILE-FILE",
    needs: [`${libraries}/fiveam`, `${libraries}/cl-ppcre`, `${libraries}/cl-split-sequence`],
  },
  { name: "n-body", answer: "ATTRACT", needs: [] },
  { name: "mutex", answer: "RECORD-VISIT", needs: [] },
];

const rows = [["program", "Lisp", "the answer", "is in the first two lines"]];

/** Whether a program was asked for, and can run. */
function runs(name, { skip }) {
  if (!(process.env.BENCH_PROGRAMS?.split(" ").includes(name) ?? true)) return false;
  if (skip) console.log(`\nSKIP ${name}: ${skip}`);
  return !skip;
}

/** Profiles a command, prints how its summary starts, and adds a row. */
function judge({ name, answer }, lisp, command, env = process.env) {
  const folder = path.resolve(process.env.BENCH_KEEP ?? scratch());
  const saved = path.join(folder, `${name}-${lisp.replaceAll(" ", "-")}.json`);
  const { stderr } = lispPerfOk(["run", "-o", saved, "--", ...command], { env });
  const [lines] = stderr.match(/^You are spending.*\n.*/m) ?? [stderr];
  console.log(`\n${name}, ${lisp}:\n${lines.replace(/^/gm, "    ")}`);
  const isRight = new RegExp(`(?<![\\w-])${answer}(?![\\w-])`).test(lines);
  rows.push([name, lisp, `\`${answer}\``, isRight ? "yes" : "NO"]);
  if (!isRight) process.exitCode = 1;
}

for (const script of scripts) {
  for (const lisp of sbcls) {
    if (!runs(script.name, lisp.needs(...script.needs))) continue;
    const command = lisp.script(path.join(source, "bench/real", `${script.name}.lisp`));
    const env = {
      ...process.env,
      ASDF_OUTPUT_TRANSLATIONS: `/:${scratch()}/`,
      CL_SOURCE_REGISTRY: `${libraries}//`,
      WORK_SECONDS: `${SECONDS}`,
    };
    if (script.isWarm) succeed(command, { env: { ...env, WORK_SECONDS: "1" } });
    judge(script, lisp.version(), command, env);
  }
}

if (runs("pgloader", needs("pgloader", POSTGRESQL))) {
  const program = { name: "pgloader", answer: "READ-CSV" };
  await withPgloader(ROWS, (command) => judge(program, "its own SBCL", command));
}

printTable("The answer in the summary", rows);
