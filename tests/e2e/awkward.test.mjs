// Programs that notice a profiler easily have the same output, files and exit status with us.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { environment } from "./support/image.mjs";
import {
  ecl,
  execute,
  fixture,
  program,
  sbcls,
  scratch,
  scratchFile,
  start,
  succeed,
} from "./support/lisp-perf.mjs";

const load = (name) => `(load ${JSON.stringify(fixture(`awkward/${name}.lisp`))} :verbose nil)`;
const SYSTEM = `(let ((*standard-output* (make-broadcast-stream))) (require "asdf"))
  (let ((*standard-output* (make-broadcast-stream))) (asdf:load-system :lisp-perf))`;

/** Compiles the system. An SBCL that has it in its core starts much sooner than one that loads it. */
function withSystem(lisp) {
  const core = path.join(scratch(), "system.core");
  const text = `${SYSTEM} #+sbcl (sb-ext:save-lisp-and-die "${core}")`;
  succeed(lisp.script(scratchFile("save.lisp", text)), { env: environment });
  return lisp.kind === "sbcl"
    ? { prelude: "", options: ["--core", core] }
    : { prelude: SYSTEM, options: [] };
}

/** Each way has the words before the Lisp's command, or the form around the program. */
function waysFor(lisp, output) {
  const run = (...flags) => ({ before: [program, "run", "-q", ...flags, "-o", output, "--"] });
  const starting = (options) => (form) => {
    return `(lisp-perf:start-profiling :output-file "${output}" ${options}) ${form}`;
  };
  const ways = {
    "run -e cpu": run(),
    "run -e wall": run("-e", "wall"),
    "run -e page-faults": run("-e", "page-faults"),
    "start-profiling :seconds": { around: starting(":seconds 100") },
    "with-profiling": {
      around: (form) => `(lisp-perf:with-profiling (:output-file "${output}" :quiet t) ${form})`,
    },
  };
  if (lisp.kind !== "sbcl") return ways;
  return {
    ...ways,
    "run -e alloc --duration": run("-e", "alloc", "--duration", "100"),
    "run --agent-strategy snapshot": run("--agent-strategy", "snapshot"),
    "start-profiling :alloc": { around: starting(":event :alloc :seconds 100") },
  };
}

/** What the world sees of a run. The Lisp's reports of its own troubles hold addresses. */
async function observe(t, lisp, name, system, { before = [], around }) {
  const { prelude, options } = around ? system : { prelude: "", options: [] };
  const text = `${prelude} ${load("common")} ${(around ?? String)(load(name))}`;
  const [command, ...words] = lisp.script(scratchFile("program.lisp", text));
  const heap = lisp.kind === "sbcl" ? ["--dynamic-space-size", "300MB"] : [];
  const result = start(t, [...before, command, ...options, ...heap, ...words], {
    env: environment,
    stdio: ["ignore", "pipe", "pipe"],
  });
  const ending = await result.ended;
  const contents = (file) => {
    if (!file.endsWith(".core")) return fs.readFileSync(path.join(result.cwd, file), "utf8");
    const { status, stdout } = execute([command, "--core", file, "--noinform"], {
      cwd: result.cwd,
    });
    return { status, stdout };
  };
  const files = fs.readdirSync(result.cwd).sort();
  const seen = {
    ...ending,
    stdout: result.stdout,
    files: Object.fromEntries(files.map((file) => [file, contents(file)])),
    stderr: ["heap", "stack"].includes(name) ? "" : result.stderr.replace(/^lisp-perf: .*\n/gm, ""),
  };
  fs.rmSync(result.cwd, { recursive: true });
  return seen;
}

const PROGRAMS = {
  forking: { status: 3, stdout: /\(10 11 12 13 14 15\)/ },
  daemon: { status: 4, stdout: /:STARTING/ },
  reopening: { status: 0, stdout: /:MISSED 0/ },
  detaching: { status: 0, stdout: /:SERVED/ },
  joining: { status: 0, stdout: /^\n0 \n:DONE/ },
  heap: { status: 5, stdout: /:EXHAUSTED/ },
  stack: { status: 1, stdout: /:EXHAUSTED \n:EXHAUSTED/ },
  saving: { status: 0, stdout: /^$/, only: "sbcl" },
};

for (const lisp of [...sbcls, ecl]) {
  let system;
  for (const [name, { status, stdout, only = lisp.kind }] of Object.entries(PROGRAMS)) {
    if (only !== lisp.kind) continue;
    const options = { ...lisp.needs(), timeout: 300_000 };
    test(`${lisp.label}: ${name} goes as it does without us`, options, async (t) => {
      system ??= withSystem(lisp);
      const plain = await observe(t, lisp, name, system, {});
      assert.equal(plain.status, status);
      assert.match(plain.stdout, stdout);
      const ways = Object.entries(waysFor(lisp, path.join(scratch(), "profile.folded")));
      const takeWays = async () => {
        while (ways.length) {
          const [title, way] = ways.shift();
          const seen = await observe(t, lisp, name, system, way);
          assert.deepEqual({ title, ...seen }, { title, ...plain });
        }
      };
      await Promise.all([takeWays(), takeWays()]);
    });
  }
}
