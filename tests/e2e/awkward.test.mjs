// Programs that notice a profiler easily have the same output, files and exit status with us.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { takeMap } from "./support/agent.mjs";
import { environment } from "./support/image.mjs";
import {
  ecl,
  execute,
  fixture,
  program,
  sbcls,
  scratch,
  scratchFile,
  succeed,
} from "./support/lisp-perf.mjs";

const load = (name) => `(load ${JSON.stringify(fixture(`awkward/${name}.lisp`))} :verbose nil)`;
const SYSTEM = `(require "asdf")
  (let ((*standard-output* (make-broadcast-stream)) (*error-output* (make-broadcast-stream)))
    (asdf:load-system :lisp-perf))`;

/** An SBCL that has the system in its core starts much sooner than one that loads it. */
function withSystem(lisp) {
  if (lisp.kind !== "sbcl") return { prelude: SYSTEM, options: [] };
  const core = path.join(scratch(), "system.core");
  const save = scratchFile("save.lisp", `${SYSTEM} (sb-ext:save-lisp-and-die "${core}")`);
  succeed(lisp.script(save), { env: environment });
  return { prelude: "", options: ["--core", core] };
}

/** Each way has the words before the Lisp's command, or the form around the program. */
function waysFor(lisp, output) {
  const run = (...flags) => ({ before: [program, "run", "-q", ...flags, "-o", output, "--"] });
  const start = (options) => (form) => {
    return `(lisp-perf:start-profiling :output-file "${output}" ${options}) ${form}`;
  };
  const ways = {
    "run -e cpu": run(),
    "run -e wall": run("-e", "wall"),
    "run -e page-faults": run("-e", "page-faults"),
    exec: { before: [program, "exec", "-q", "--"] },
    "start-profiling :seconds": { around: start(":seconds 100") },
    "with-profiling": {
      around: (form) => `(lisp-perf:with-profiling (:output-file "${output}" :quiet t) ${form})`,
    },
  };
  if (lisp.kind !== "sbcl") return ways;
  return {
    ...ways,
    "run -e alloc --duration": run("-e", "alloc", "--duration", "100"),
    "run --agent-strategy snapshot": run("--agent-strategy", "snapshot"),
    "start-profiling :alloc": { around: start(":event :alloc :seconds 100") },
  };
}

/** What the world sees of a run. The Lisp's reports of its own troubles hold addresses. */
function observe(lisp, name, system, { before = [], around }) {
  const { prelude, options } = around ? system() : { prelude: "", options: [] };
  const text = `${prelude} ${load("common")} ${(around ?? String)(load(name))}`;
  const [command, ...words] = lisp.script(scratchFile("program.lisp", text));
  const heap = lisp.kind === "sbcl" ? ["--dynamic-space-size", "400MB"] : [];
  const result = execute([...before, command, ...options, ...heap, ...words], {
    env: environment,
    timeout: 120_000,
  });
  takeMap(result.pid);
  const contents = (file) => {
    if (!file.endsWith(".core")) return fs.readFileSync(path.join(result.cwd, file), "utf8");
    const { status, stdout } = execute([command, "--core", file, "--noinform"], { cwd: result.cwd });
    return { status, stdout };
  };
  const files = fs.readdirSync(result.cwd).sort();
  const seen = {
    status: result.status ?? result.signal,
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
  detaching: { status: 0, stdout: /:SERVED/ },
  joining: { status: 0, stdout: /^\n0 \n:DONE/ },
  heap: { status: 5, stdout: /:EXHAUSTED/ },
  stack: { status: 1, stdout: /:EXHAUSTED \n:EXHAUSTED/ },
  saving: { status: 0, stdout: /^$/, only: "sbcl" },
};

for (const lisp of [...sbcls, ecl]) {
  let made;
  const system = () => (made ??= withSystem(lisp));
  for (const [name, { status, stdout, only = lisp.kind }] of Object.entries(PROGRAMS)) {
    if (only !== lisp.kind) continue;
    test(`${lisp.label}: ${name} goes as it does without us`, lisp.needs(), () => {
      const plain = observe(lisp, name, system, {});
      assert.equal(plain.status, status);
      assert.match(plain.stdout, stdout);
      const output = path.join(scratch(), "profile.folded");
      for (const [title, way] of Object.entries(waysFor(lisp, output))) {
        assert.deepEqual({ title, ...observe(lisp, name, system, way) }, { title, ...plain });
      }
    });
  }
}
