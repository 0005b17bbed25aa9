// -e alloc, from the command line and in the image.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { allocationByType } from "./support/collections.mjs";
import { inImage, lispSuite } from "./support/image.mjs";
import {
  ccl,
  ecl,
  eventually,
  fixture,
  lispPerf,
  lispPerfOk,
  program,
  sbcl,
  sbcls,
  scratchFile,
  start,
  statistically,
  succeed,
} from "./support/lisp-perf.mjs";
import { childOf } from "./support/processes.mjs";
import { parseFolded, total } from "./support/stacks.mjs";

const workload = `
(defvar *sink*)
(declaim (notinline more less))
(defun more () (setf *sink* (make-list 300)))
(defun less () (setf *sink* (make-string 396)))
(defun work () (dotimes (i 50000) (more) (less)))`;
const [more, less] = ["COMMON-LISP-USER::MORE", "COMMON-LISP-USER::LESS"];

/** Runs the workload and then `text`. Adds `stacks`, in bytes, if a profile was written. */
function allocate(lisp, text, flags = []) {
  const command = lisp.script(scratchFile("allocate.lisp", `${workload}\n${text}\n`));
  const output = ["--weights", "-o", "p.folded"];
  const result = lispPerf(["run", "-e", "alloc", ...flags, ...output, "--", ...command]);
  const file = path.join(result.cwd, "p.folded");
  return { ...result, stacks: fs.existsSync(file) && parseFolded(fs.readFileSync(file, "utf8")) };
}

for (const lisp of sbcls) {
  lispSuite(lisp, "allocation");

  test(`run -e alloc finds 3 to 1, and the bytes, on ${lisp.label}`, lisp.needs(), () => {
    const { stacks, status, stdout, stderr } = allocate(lisp, "(work) (princ 42) (exit :code 3)");
    assert.deepEqual([status, stdout], [3, "42"], stderr);
    const bytes = total(stacks, more) + total(stacks, less);
    assert.ok(Math.abs(total(stacks, more) / bytes - 0.75) <= 0.05, stderr);
    assert.ok(Math.abs(bytes / (50000 * 6400) - 1) <= 0.05, `${bytes} bytes`);
    assert.match(stderr, /in COMMON-LISP-USER::MORE/);
    assert.match(stderr, /^By type: CONS \d+%, \(SIMPLE-ARRAY CHARACTER \(\*\)\) \d+%/m);
  });

  test(`a program that dies of an error is profiled, on ${lisp.label}`, lisp.needs(), () => {
    const { stacks, status, stderr } = allocate(lisp, '(work) (error "broken")');
    assert.equal(status, 1, stderr);
    assert.ok(total(stacks, more) > 200e6, stderr);
  });
}

const loadTypes = `(load ${JSON.stringify(fixture("allocation-types.lisp"))})`;

for (const lisp of sbcls) {
  const ways = {
    run() {
      const file = scratchFile("types.lisp", `${loadTypes} (shop::truth) (shop::work)`);
      return lispPerfOk(["run", "-e", "alloc", "-o", "p.json", ...lisp.script(file)]);
    },
    "the REPL": () =>
      inImage(
        lisp,
        `${loadTypes} (shop::truth)
        (lisp-perf:with-profiling (:event :alloc :output-file "p.json" :quiet t) (shop::work))`,
      ),
  };
  for (const [way, profile] of Object.entries(ways)) {
    test(`${way} has each type's bytes and line, on ${lisp.label}`, lisp.needs(), (t) =>
      statistically(t, profile, ({ cwd, stdout }) => {
        const types = allocationByType(path.join(cwd, "p.json"), stdout);
        assert.equal(types.length, 8);
        for (const { bytes, found, atLine } of types) {
          const isNear = [found, atLine].every((sum) => Math.abs(sum / bytes - 1) <= 0.05);
          assert.ok(isNear, JSON.stringify(types, null, 1));
        }
      }),
    );
  }
}

test("attach -e alloc is refused, and says what serves a running Lisp", () => {
  const { status, stderr } = lispPerf(["attach", "-e", "alloc", String(process.pid)]);
  assert.notEqual(status, 0);
  assert.match(stderr, /"lisp-perf heap PID".*with-profiling/s);
});

test("locate gives lines to a profile that has only forms", () => {
  const file = scratchFile("a.lisp", "\n\n(defun f ()\n  (g))\n");
  const profile = {
    ...{ format: "lisp-perf", version: 1, implementation: "SBCL 2.2.9" },
    events: [{ name: "alloc", unit: "bytes" }],
    threads: [{ pid: 1, tid: 1, name: "main" }],
    functions: [{ name: "APP::F", kind: "lisp", file, toplevel: 1, form: 0 }],
    frames: { function: [0], toplevel: [1], form: [0] },
    stacks: { parent: [-1], frame: [0] },
    tallies: { stack: [0], thread: [0], count: [1], weight: [16] },
  };
  const located = JSON.parse(lispPerfOk(["locate"], { input: JSON.stringify(profile) }).stdout);
  assert.deepEqual([located.functions[0].line, located.frames.line[0]], [3, 3]);
});

const SOME = "(dotimes (i 5000) (more))";
const assertSome = ({ stacks, stderr }) =>
  assert.ok(Math.abs(total(stacks, more) / (5000 * 4800) - 1) <= 0.05, stderr);

test("--delay and --duration bound the allocation that is sampled", sbcl.needs(), () => {
  assert.equal(total(allocate(sbcl, SOME, ["--delay", "1000"]).stacks, more), 0);
  assert.equal(total(allocate(sbcl, `(sleep 0.2) ${SOME}`, ["--duration", "0.1"]).stacks, more), 0);
});

for (const [title, ending, status, signal] of [
  ["SIGKILL", "(sb-unix:unix-kill (sb-unix:unix-getpid) 9)", null, "SIGKILL"],
  ["an abrupt exit", "(exit :code 5 :abort t)", 5, null],
  ["an exhausted heap", "(loop collect (make-array 100000000))", 1, null],
]) {
  test(`a Lisp that ends by ${title} has its profile and its status`, sbcl.needs(), () => {
    const result = allocate(sbcl, `${SOME} ${ending}`);
    assert.deepEqual([result.status, result.signal], [status, signal], result.stderr);
    assertSome(result);
  });
}

/** Starts a Lisp that runs `before`, waits for a file named go, and runs `after`. */
async function startWaiting(t, before, after) {
  const text = `${workload} ${before} (print :ready) (finish-output)
    (loop until (probe-file "go") do (sleep 0.01)) ${after} (print :finished) (finish-output)`;
  const flags = ["-e", "alloc", "--weights", "-o", "p.folded"];
  const running = start(t, [program, "run", ...flags, ...sbcl.script(scratchFile("a.lisp", text))]);
  await running.waitFor(/READY/);
  running.finish = () => {
    fs.writeFileSync(path.join(running.cwd, "go"), "");
    return running.waitFor(/FINISHED/);
  };
  running.stacks = () => parseFolded(fs.readFileSync(path.join(running.cwd, "p.folded"), "utf8"));
  return running;
}

test("SIGTERM writes the profile so far, and the Lisp goes on", sbcl.needs(), async (t) => {
  const running = await startWaiting(t, SOME, SOME);
  running.child.kill("SIGTERM");
  await eventually(() => running.child.signalCode === "SIGTERM");
  assertSome({ stacks: running.stacks() });
  await running.finish();
});

test("the shares hold while we are too slow for the samples", sbcl.needs(), async (t) => {
  const deep = "(defun deep (n) (if (zerop n) (work) (list (deep (1- n)))))";
  const running = await startWaiting(t, deep, "(deep 100)");
  const recorder = childOf(running.child.pid);
  process.kill(recorder, "SIGSTOP");
  await running.finish();
  process.kill(recorder, "SIGCONT");
  await running.ended;
  const bytes = total(running.stacks(), more) + total(running.stacks(), less);
  assert.ok(Math.abs(total(running.stacks(), more) / bytes - 0.75) <= 0.1);
  assert.ok(Math.abs(bytes / (50000 * 6400) - 1) <= 0.15, `${bytes} bytes`);
});

for (const lisp of sbcls) {
  test(`a program can fork, and save itself, on ${lisp.label}`, lisp.needs(), () => {
    const text = `(require :sb-posix) (princ (length (sb-thread:list-all-threads))) (finish-output)
      (if (zerop (sb-posix:fork)) (progn (work) (exit)) (sb-posix:wait))
      ${SOME} (save-lisp-and-die "image")`;
    const result = allocate(lisp, text, ["--duration", "1000"]);
    assert.equal(result.status, 0, result.stderr);
    assert.match(result.stdout, /^1/);
    assertSome(result);
    assert.equal(total(result.stacks, less), 0);
    assert.match(result.stderr, /leaves out forked children; 1 of them allocated/);
    const again = [lisp.command, "--core", "image", "--non-interactive", "--eval", SOME];
    succeed(again, { cwd: result.cwd });
  });
}

test("a command that is no SBCL is refused before it runs", () => {
  const { status, stdout, stderr } = lispPerf(["run", "-e", "alloc", "--", "/bin/echo", "ran"]);
  assert.deepEqual([status, stdout], [125, ""]);
  assert.match(stderr, /only with SBCL/);
});

for (const lisp of [ccl, ecl]) {
  test(`run -e alloc tells ${lisp.label} that it needs SBCL`, lisp.needs(), () => {
    assert.match(allocate(lisp, "").stderr, /only with SBCL/);
  });
}
