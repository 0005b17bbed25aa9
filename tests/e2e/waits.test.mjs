// Elapsed time: where it goes, what it waits for, and who holds the lock.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { ecl, fixture, lispPerfOk, sbcl, sbcls, scratchFile } from "./support/lisp-perf.mjs";
import { scratch, shared, start, statistically, succeed } from "./support/lisp-perf.mjs";
import { publicCopy, users } from "./support/nobody.mjs";
import { assertShares, count, parseFolded, percent, profile, total } from "./support/stacks.mjs";
import { periodAt, withFineClock } from "./support/stacks.mjs";
import { startStuck } from "./support/stuck.mjs";

const SECONDS_PER_SAMPLE = periodAt() / 1e9;
const BY = ["--by", "wait", "--by", "holder"];
const wall = (command, user, flags = BY) =>
  profile(command, ["-e", "wall", ...flags], { profiler: user.profiler() });
const having =
  (...names) =>
  (frames) =>
    names.every((name) => frames.includes(name));
const script = (lisp, text) => lisp.script(scratchFile("program.lisp", text));

function attach(user, pid, flags) {
  const words = ["attach", "-e", "wall", "--duration", "1", ...flags, "-o", "p.folded", `${pid}`];
  const result = succeed([...user.profiler(), ...words]);
  const stacks = parseFolded(fs.readFileSync(path.join(result.cwd, "p.folded"), "utf8"));
  return { ...result, stacks };
}

/** The seconds for which a virtual machine's host has kept its CPUs from running. */
const stolenSeconds = () => Number(fs.readFileSync("/proc/stat", "utf8").split(/ +/)[8]) / 100;

function clocked(command, user) {
  const before = stolenSeconds();
  const run = wall(command, user);
  return { ...run, stolen: stolenSeconds() - before };
}

/**
 * No function may get another's time. It may lack time that is shown as unknown, if that was a wait
 * for a CPU, or as far as the host has taken the CPUs.
 */
function checkShares({ stacks, truth, stolen }) {
  const seconds = [...truth.values()].reduce((a, b) => a + b);
  for (const [name, own] of truth) {
    const excess = (100 * (total(stacks, name) * SECONDS_PER_SAMPLE - own)) / seconds;
    assert.ok(excess <= 3, `${name} has ${excess.toFixed(1)} points that are not its own`);
  }
  const unknown = percent(stacks, (frames) => /^\[(unknown|lost)\]$/.test(frames.at(-1)));
  const runnable = percent(stacks, having("[wait runnable]", "[unknown]"));
  assertShares(stacks, truth, 3 + Math.min(unknown, runnable + (100 * stolen) / seconds));
}

function checkCatalogue({ stacks, stderr }) {
  const waiting = count(
    stacks,
    having("WORKLOAD::LOOK-UP", "[wait lock catalogue]", "[holder WORKLOAD::REBUILD-CATALOGUE]"),
  );
  assert.ok(waiting > 0.9 * total(stacks, "WORKLOAD::LOOK-UP"), stderr);
  assert.match(
    stderr.split("\n")[1],
    /^LOOK-UP waits (9\d|100)% of its time for the lock "catalogue", held by REBUILD-CATALOGUE$/,
  );
}

for (const lisp of sbcls) {
  for (const user of users) {
    const name = (text) => `${lisp.label}, ${user.label}: ${text}`;
    const needs = (...names) => user.needs(lisp.needs(...names));
    const workload = (file) => path.join(user.readable(shared("workloads")), file);

    test(name("short sleeps keep their share"), needs(shared("workloads")), (t) => {
      const command = withFineClock(lisp, user, workload("waits.lisp"));
      return statistically(t, () => clocked(command, user), checkShares);
    });

    test(name("so do sleeps of 100 microseconds"), needs(), (t) =>
      statistically(
        t,
        () => clocked(lisp.script(user.readable(fixture("waits/brief.lisp"))), user),
        checkShares,
      ),
    );

    test(name("on one CPU, nothing runs for longer than the run"), needs(shared("cases")), () => {
      const file = user.readable(shared("cases/one-cpu-lock.lisp"));
      const { stacks, stdout } = wall(["taskset", "-c", "0", ...lisp.script(file)], user);
      const elapsed = 1000 * Number(stdout.match(/elapsed ([\d.]+)/)[1]);
      const score = "COMMON-LISP-USER::SCORE";
      const running = count(stacks, having(score, "[wait running]"));
      assert.ok(running > 0 && running < 1.1 * elapsed, `${running} of ${elapsed} ms`);
      assert.equal(running + count(stacks, having(score, "[wait runnable]")), total(stacks, score));
    });

    test(name("run names the lock and its holder"), needs(shared("workloads")), (t) =>
      statistically(t, () => wall(lisp.script(workload("locks.lisp")), user), checkCatalogue),
    );

    test(name("so does attach"), needs(shared("workloads")), async (t) => {
      const file = path.join(publicCopy(shared("workloads")), "locks.lisp");
      const endless = '(loop initially (write-line "READY") (finish-output) do';
      const text = fs.readFileSync(file, "utf8").replace("(dotimes (round 40)", endless);
      const longer = path.join(scratch(), "locks.lisp");
      fs.writeFileSync(longer, text.replace("*load-truename*", `"${file}"`));
      const target = start(t, [...user.prefix, ...lisp.script(longer)]);
      await target.waitFor(/READY/);
      await statistically(t, () => attach(user, target.child.pid, BY), checkCatalogue);
    });

    test(name("each kind of wait has its label"), needs(), async (t) => {
      const { pid } = await startStuck(t, lisp, user);
      const { stacks, stderr } = attach(user, pid, BY);
      for (const [waiter, wait, holder = "none"] of [
        ["PAY", 'lock orders <&"é>', "STUCK::REFUND"],
        ["REFUND", "lock accounts", "STUCK::PAY"],
        ["PEEK", "lock hash-table lock", "STUCK::HOG"],
        ["TAKE-JOB", "condition jobs"],
        ["TAKE-SLOT", "condition slots"],
        ["SUPERVISE", "join"],
        ["DRAIN", "pipe"],
        ["DOZE", "sleep"],
        ["LISTEN-IN", "socket"],
      ]) {
        const own = stacks.filter(({ frames }) => frames.includes(`STUCK::${waiter}`));
        assert.deepEqual(new Set(own.map(({ frames }) => frames[0])), new Set([`[wait ${wait}]`]));
        const holders = new Set(own.map(({ frames }) => frames[1]));
        holders.delete("[holder [unknown]]");
        assert.deepEqual(holders, new Set([`[holder ${holder}]`]), waiter);
      }
      assert.match(stderr, /^You are spending \d+% of your time in STUCK::(PAY|REFUND|PEEK|HOG)$/m);
      assert.match(stderr, /^Left out as idle, .*: TAKE-JOB for the condition "jobs"/m);
    });
  }

  /** The summary of six threads that each call WORK, which `definitions` make, for a second. */
  const parallel = (definitions, prefix = []) => {
    const text = `(defvar *sink*) ${definitions}
      (defun worker (end) (loop while (< (get-internal-real-time) end) do (work)))
      (let ((end (+ (get-internal-real-time) internal-time-units-per-second)))
        (mapc #'sb-thread:join-thread
              (loop repeat 6 collect (sb-thread:make-thread #'worker :arguments (list end)))))`;
    return wall([...prefix, ...script(lisp, text)], users[0], []).stderr;
  };
  const spin = "(dotimes (i 2000000) (setf *sink* i))";
  for (const [cause, definitions, prefix, pattern] of [
    [
      "a lock",
      `(defvar *lock* (sb-thread:make-mutex :name "l"))
       (defun work () (sb-thread:with-mutex (*lock*) ${spin}))`,
      [],
      /threads at work, .* for a lock, so more threads will not help$/m,
    ],
    [
      "the collector",
      `(defvar *kept* (make-list 2000000)) (defun work () (sb-ext:gc :full t))`,
      [],
      /threads at work, .* for the collector/m,
    ],
    [
      "one core",
      `(defun work () ${spin})`,
      ["taskset", "-c", "0"],
      /threads at work, .* for a CPU, so there are too few cores$/m,
    ],
  ]) {
    test(`${lisp.label}: a job that ${cause} holds back is told so`, lisp.needs(), (t) =>
      statistically(
        t,
        () => parallel(definitions, prefix),
        (summary) => assert.match(summary, pattern),
      ),
    );
  }

  test(`${lisp.label}: a wait until a connection can be accepted is idle`, lisp.needs(), () => {
    const command = lisp.script(fixture("waits/acceptor.lisp"));
    const { stacks, stderr } = wall(command, users[0], ["--by", "socket"]);
    const listening = (name) => count(stacks, having(`ACCEPTOR::${name}`, "[socket listening]"));
    assert.ok(listening("NEXT-CONNECTION") > total(stacks, "ACCEPTOR::NEXT-CONNECTION") / 2);
    assert.ok(listening("READ-REQUEST") < total(stacks, "ACCEPTOR::READ-REQUEST") / 2);
    assert.match(stderr, /^Left out as idle, .*NEXT-CONNECTION for a socket/m);
    assert.match(stderr, /READ-REQUEST waits \d+% of its time for a socket$/m);
  });

  test(`${lisp.label}: a wait at a function's very end is still its own`, lisp.needs(), () => {
    const text = `(defvar *lock* (sb-thread:make-mutex :name "l"))
      (defun take () (sb-thread:with-mutex (*lock*) 1))
      (defun caller () (take) nil)
      (defun keep ()
        (sb-thread:with-mutex (*lock*) (prog1 (sb-thread:make-thread #'caller) (sleep 0.5))))
      (sb-thread:join-thread (keep))`;
    const { stderr } = wall(script(lisp, text), users[0], []);
    assert.match(stderr, /^TAKE waits \d+% of its time for the lock "l", held by KEEP$/m);
    assert.doesNotMatch(stderr, /^CALLER waits/m);
  });
}

test("no sleep ends early, and no system call fails", sbcl.needs(), () => {
  const text = `(require :sb-posix)
    (let ((request (sb-alien:make-alien sb-alien:long 2)) (pipe (sb-posix:pipe)))
      (setf (sb-alien:deref request 0) 0 (sb-alien:deref request 1) 200000)
      (dotimes (i 1000)
        (assert (zerop (sb-alien:alien-funcall
                        (sb-alien:extern-alien "nanosleep" (function sb-alien:int (* t) sb-alien:long))
                        request 0)))
        (assert (not (sb-unix:unix-simple-poll pipe :input 1)))))`;
  const { stacks } = wall(script(sbcl, text), users[0], ["--by", "wait"]);
  assert.ok(total(stacks, "[wait sleep]") > 50 && total(stacks, "[wait pipe]") > 500);
});

test("ecl: a wait is what its system call tells", ecl.needs(), () => {
  const { stacks } = wall(script(ecl, "(sleep 0.5)"), users[0], ["--by", "wait"]);
  assert.ok(total(stacks, "[wait sleep]") > 400);
});

test("pprof gets waits and holders as labels", sbcl.needs("go"), async (t) => {
  const { pid } = await startStuck(t, sbcl, users[0]);
  const words = ["attach", "-e", "wall", "--duration", "0.3", "-o", "p.pb.gz", `${pid}`];
  const { cwd } = lispPerfOk(words);
  const { stdout, stderr } = succeed(["go", "tool", "pprof", "-tags", "p.pb.gz"], { cwd });
  assert.match(
    stdout + stderr,
    /holder: Total[^]*: STUCK::PAY$[^]*wait: Total[^]*: lock accounts$/m,
  );
});
