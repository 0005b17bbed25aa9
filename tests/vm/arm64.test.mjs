// SBCL on aarch64, whose frames are on a second stack.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { checkGenerations, generations } from "../e2e/support/agent.mjs";
import { startReady } from "../e2e/support/busy.mjs";
import { inImage } from "../e2e/support/image.mjs";
import {
  eventually,
  execute,
  fixture,
  lispPerf,
  lispPerfOk,
  program,
  sbcl,
  shared,
  statistically,
  succeed,
} from "../e2e/support/lisp-perf.mjs";
import { asNobody, nobody } from "../e2e/support/nobody.mjs";
import {
  count,
  parseFolded,
  profile,
  shareErrors,
  shareUnder,
  total,
} from "../e2e/support/stacks.mjs";
import { expectWell, startSteady, steadyFile } from "../e2e/support/steady.mjs";
import {
  asRoot,
  assertAtLeast,
  assertSteady,
  assertTrueCallers,
  attach,
  slowly,
  sysctl,
  wholeShare,
} from "./support.mjs";

const workloads = sbcl.needs(shared("workloads"));
const run = (file, flags = [], options = {}) =>
  profile(sbcl.script(file), [...slowly, ...flags], options);
const workload = (name, ...rest) => run(shared(`workloads/${name}.lisp`), ...rest);
const CALLS = ["DRIVER", "OUTER", "MIDDLE", "INNER"].map((name) => `WORKLOAD::${name}`);

const FEWEST = 10; // samples of one function, at the slow rate

function ordinaryUser(t) {
  sysctl(t, "kernel.perf_event_paranoid", 2);
  return { profiler: asNobody() };
}

for (const [who, user] of [
  ["root", () => ({})],
  ["an ordinary user", ordinaryUser],
]) {
  test(`split.lisp is within 3 points for ${who}`, workloads, (t) => {
    const options = user(t);
    return statistically(
      t,
      () => workload("split", [], options),
      ({ stacks, truth, stderr }) => {
        assert.match(stderr, /^You are spending \d+% of your time in WORKLOAD::HEAVY$/m);
        const worst = Math.max(...shareErrors(stacks, truth).values());
        t.diagnostic(`largest error: ${worst.toFixed(1)} points`);
        assert.ok(truth.size === 3 && worst <= 3, `${worst} points`);
      },
    );
  });
}

test("churn.lisp has each generation in its own time, and in no other", workloads, (t) => {
  const { stacks, truth, saved } = workload("churn");
  const { functions, frames, stacks: tree, tallies } = JSON.parse(fs.readFileSync(saved, "utf8"));
  const bucketsOf = (name) =>
    tallies.bucket.filter(
      (_, i) => functions[frames.function[tree.frame[tallies.stack[i]]]]?.name === name,
    );
  let end = 0;
  for (let index = 0; index < 40; index++) {
    const buckets = bucketsOf(`WORKLOAD::GENERATION-${index}`);
    assert.ok(buckets.length && Math.min(...buckets) >= end, `generation ${index}: ${buckets}`);
    end = Math.max(...buckets);
  }
  assert.ok(Math.max(...shareErrors(stacks, truth).values()) <= 3);
  const unknown = count(stacks, (frames) => frames.at(-1) === "[unknown]");
  assertAtLeast(t, "percent named", 100 - (100 * unknown) / count(stacks), 98);
});

test("code that moves and dies gets no wrong name, with the agent or from the heap", (t) => {
  const file = generations("(churn 0 10 '(burn 100000))");
  assertAtLeast(t, "percent named by the agent", checkGenerations(run(file).stacks), 95);
  const { stacks } = run(file, ["--no-agent"]);
  assertAtLeast(t, "percent named from the heap", checkGenerations(stacks), 25);
});

test("as root, the stacks of calls.lisp are exact, and annotate shows its code", workloads, (t) => {
  const { stacks, saved } = workload("calls");
  assertTrueCallers(stacks, CALLS);
  assertAtLeast(t, "percent exact", wholeShare(stacks, CALLS), 95);
  const { stdout } = lispPerfOk(["annotate", saved, "WORKLOAD::MIDDLE"]);
  assert.match(stdout, /\(define-compiled middle/);
  assert.match(stdout, /blr +x30 +; WORKLOAD::INNER/);
  assert.match(lispPerfOk(["report", "-f", "tree", saved]).stdout, /DRIVER[^]*OUTER[^]*MIDDLE/);
});

test("an ordinary user gets no wrong caller in calls.lisp, and is told why", workloads, (t) => {
  const { stacks, stderr } = workload("calls", [], ordinaryUser(t));
  assertTrueCallers(stacks, CALLS);
  assertAtLeast(t, "percent with a caller", shareUnder(stacks, CALLS[3], CALLS[2], FEWEST), 95);
  assert.match(stderr, /one caller at most, under \[truncated\]; whole stacks take root/);
});

test("callbacks, signal handlers and the collector keep the C and the Lisp above them", (t) => {
  const { stacks } = run(fixture("stacks/crossing.lisp"));
  for (const [inner, outer] of [
    ["STACKS::IN-CALLBACK", "STACKS::SORTING"],
    ["STACKS::IN-CALLBACK", "qsort_r"],
    ["STACKS::IN-HANDLER", "STACKS::INTERRUPTED"],
    ["STACKS::IN-HANDLER", "interrupt_handle_now"],
    ["collect_garbage", "SB-KERNEL:SUB-GC"],
  ]) {
    assertAtLeast(
      t,
      `percent of ${inner} under ${outer}`,
      shareUnder(stacks, inner, outer, FEWEST),
      85,
    );
  }
});

test("a deep stack is whole, and a deeper one says that it is cut", (t) => {
  const { stacks } = run(fixture("stacks/deep.lisp"));
  for (const { frames } of stacks.filter(({ frames }) => frames.includes("STACKS::WITHIN-REACH"))) {
    const depth = frames.filter((name) => name === "STACKS::DESCEND").length;
    assert.ok(depth === 1001 || frames[0] === "[truncated]", `${depth} deep`);
  }
  const whole = shareUnder(stacks, "STACKS::WITHIN-REACH", "STACKS::DEEP", FEWEST);
  assertAtLeast(t, "percent whole", whole, 50);
  assert.equal(shareUnder(stacks, "STACKS::BEYOND-REACH", "[truncated]", FEWEST), 100);
});

test("attach names a running Lisp from its heap, and leaves it well", async (t) => {
  const running = await startSteady(t);
  assertSteady(attach(asRoot, running.pid));
  const { cwd } = lispPerfOk(["map", "-o", "map", String(running.pid)]);
  assert.match(fs.readFileSync(`${cwd}/map`, "utf8"), / STEADY::HEAVY$/m);
  await expectWell(running);
});

test("an ordinary user gets whole stacks of sleeping threads", async (t) => {
  const { profiler } = ordinaryUser(t);
  const { pid } = await startReady(t, [...nobody, ...sbcl.script(steadyFile)]);
  const { stdout } = attach(profiler, pid, ["-e", "wall", "--by", "wait", "--duration", "8"]);
  assert.match(stdout, /^\[wait sleep\];SB-THREAD::RUN;.*;STEADY::BUSY-LOOP;.*nanosleep \d+$/m);
  assert.match(stdout, /^\[wait running\];\[truncated\];STEADY::BUSY-LOOP;STEADY::HEAVY \d+$/m);
});

test("-e wall tells who holds a lock", workloads, () => {
  const { stderr } = workload("locks", ["-e", "wall"]);
  assert.match(stderr, /LOOK-UP waits .* "catalogue", held by (WORKLOAD::)?REBUILD-CATALOGUE/);
});

test("dump names a deadlock, and shows sleeping and running threads", async (t) => {
  const { pid } = await startReady(t, sbcl.script(fixture("waits/stuck.lisp")));
  // A dump waits only briefly for a sample of a running thread.
  const stdout = await eventually(() => {
    return lispPerfOk(["dump", String(pid)]).stdout.match(
      /^[^]*STUCK::HOG[^]*\n.*STUCK::HOG[^]*/,
    )?.[0];
  });
  assert.match(stdout, /^Deadlock:.*"accounts"/m);
  for (const name of ["PAY", "REFUND", "TAKE-JOB", "DOZE", "HOG"]) {
    assert.match(stdout, new RegExp(`STUCK::${name}\\b.* at stuck.lisp:\\d+`));
  }
});

test("heap finds what a variable and a thread's stack keep alive", async (t) => {
  const forms = `(defvar *hoard* (make-list 1000000))
    (declaim (notinline hold))
    (defun hold (list) (write-line "READY") (finish-output) (sleep 1000) (length list))
    (hold (make-list 500000))`;
  const { pid } = await startReady(t, [sbcl.command, "--noinform", "--eval", `(progn ${forms})`]);
  const stacks = parseFolded(lispPerfOk(["heap", "-f", "folded", String(pid)]).stdout);
  const bytesOf = (root) => count(stacks, (frames) => root.test(frames[0]));
  assert.equal(bytesOf(/\*HOARD\*/), 16e6);
  assert.ok(Math.abs(bytesOf(/main thread/) - 8e6) < 5e5, `${bytesOf(/main thread/)} bytes`);
});

test("report reads what perf recorded here, and marks where its stacks end", () => {
  const lisp = [program, "exec", "--", ...sbcl.script(fixture("stacks/conventions.lisp"))];
  const chain = ["TOP", "A", "B", "C", "D"].map((name) => `STACKS::${name}`);
  for (const mode of ["fp", "dwarf"]) {
    const flags = ["-e", "cpu-clock", ...slowly, "-k", "mono", "--call-graph", mode];
    const { cwd } = succeed(["perf", "record", ...flags, "--", ...lisp]);
    const stacks = parseFolded(lispPerfOk(["report", "-f", "folded", "perf.data"], { cwd }).stdout);
    assert.ok(total(stacks, "STACKS::C") > 5, mode);
    assertTrueCallers(stacks, chain);
  }
});

test("the REPL's profiler and spans work", () => {
  const text = `(defun spin () (let ((sum 0)) (dotimes (i 200000000 sum) (setf sum (logxor sum i)))))
    (lisp-perf:with-profiling () (lisp-perf:with-span ("turn") (spin)))`;
  assert.match(inImage(sbcl, text).stdout, /SPIN/);
});

test("-e alloc says in one line that it does not work here, and the program runs", () => {
  const lisp = [sbcl.command, "--noinform", "--non-interactive", "--eval", "(princ 1)"];
  const { stdout, stderr } = lispPerf(["run", "-e", "alloc", "--", ...lisp]);
  assert.equal(stdout, "1");
  assert.match(stderr, /^lisp-perf: .*allocation is not sampled: .*x86-64.* on ARM64$/m);
});

test("a Lisp that a script starts has names, and under exec gets the agent", (t) => {
  const file = generations("(define large () (for-seconds 10 (burn 2000))) (large)");
  const command = ["sh", "-c", `"$@"; true`, "sh", ...sbcl.script(file)];
  const { stderr } = execute([program, "run", ...slowly, "--", ...command]);
  assert.match(stderr, /^You are spending \d+% of your time in STACKS::LARGE$/m);
  const check = '(princ (package-name (find-package "LISP-PERF-AGENT")))';
  const script = ["sh", "-c", `sbcl --noinform --non-interactive --eval '${check}'; true`];
  for (const profiler of [asRoot, ordinaryUser(t).profiler]) {
    assert.equal(succeed([...profiler, "exec", "--", ...script]).stdout, "LISP-PERF-AGENT");
  }
});
