// lisp-perf dump, on processes that no longer answer.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { ecl, eventually, fixture, lispPerf, lispPerfOk } from "./support/lisp-perf.mjs";
import { sbcl, sbcls, scratchFile, start, statistically } from "./support/lisp-perf.mjs";
import { users } from "./support/nobody.mjs";
import { dumpOf, startStuck } from "./support/stuck.mjs";

const textOf = (pid) => lispPerfOk(["dump", `${pid}`]).stdout;

/** Waits until the dump of a process matches. */
function awaitDump(pid, pattern) {
  let text;
  return eventually(
    () => pattern.test((text = textOf(pid))) && text,
    () => text,
  );
}

for (const lisp of sbcls) {
  for (const user of users) {
    const options = user.needs(lisp.needs());
    test(`${lisp.label}, ${user.label}: waits, locks, stacks and the cycle`, options, async (t) => {
      const { pid } = await startStuck(t, lisp, user);
      const { threads, deadlocks } = dumpOf(user, pid);
      const named = (wanted) => threads.find(({ name }) => name === wanted);
      const [pay, refund, hog, peek, ship] = ["pay", "refund", "hog", "peek", "ship"].map(named);
      assert.deepEqual(
        deadlocks.map((cycle) => new Set(cycle)),
        [
          new Set([
            { tid: pay.tid, lock: 'orders <&"é>' },
            { tid: refund.tid, lock: "accounts" },
          ]),
        ],
      );
      assert.deepEqual([pay.holds, pay.owner], [["accounts"], refund.tid]);
      assert.deepEqual([peek.wait, peek.owner, peek.holds], ["lock hash-table lock", hog.tid, []]);
      assert.deepEqual([ship.debugger, ship.condition], ["lisp", "STUCK::OUT-OF-STOCK"]);
      assert.deepEqual(named("worker 0").holds, []);
      assert.deepEqual(hog.holds, ["hash-table lock"]);
      const lines = fs.readFileSync(fixture("waits/stuck.lisp"), "utf8").split("\n");
      assert.equal(
        pay.stack.find((frame) => frame.function.includes("STUCK::PAY")).line,
        1 + lines.findIndex((line) => line.endsWith("; pay waits here")),
      );
    });
  }

  test(
    `${lisp.label}: the text has the news first, and like threads once`,
    lisp.needs(),
    async (t) => {
      const text = textOf((await startStuck(t, lisp, users[0])).pid);
      const [, deadlock, debugging] = text.split("\n");
      assert.match(deadlock, /^Deadlock: /);
      for (const part of ["STUCK::PAY at stuck.lisp:", "STUCK::REFUND", 'the lock "accounts"'])
        assert.ok(deadlock.includes(part), deadlock);
      assert.match(debugging, /^In the debugger: "ship" .* of type STUCK::OUT-OF-STOCK$/);
      assert.match(text, /^5 threads: "worker \d".*\n {2}waiting for the condition "jobs"$/m);
      assert.equal(text.match(/^ {4}STUCK::TAKE-JOB at stuck.lisp:\d+$/gm).length, 1);
    },
  );

  test(`${lisp.label}: a thread's locks are those of its stack`, lisp.needs(), async (t) => {
    const { child, waitFor } = start(t, lisp.script(fixture("waits/holding.lisp")));
    await waitFor(/READY/);
    const held = new Set();
    for (let round = 0; round < 15; round++) {
      for (const { name, holds, stack } of dumpOf(users[0], child.pid).threads) {
        if (stack.some((frame) => frame.function === "HOLDING::OUTSIDE"))
          assert.deepEqual(holds, [], name);
        if (stack.length) holds.forEach((lock) => held.add(`${name}: ${lock}`));
      }
    }
    for (const name of ["guarded", "polled", "awaited"])
      assert.ok(held.has(`${name}: ${name}`), [...held].join("\n"));
  });

  test(`${lisp.label}: neither a fork nor collections hide a wait`, lisp.needs(), async (t) => {
    const { child, waitFor } = start(t, lisp.script(fixture("waits/collecting.lisp")));
    t.after(() => child.stdin.end());
    const pid = Number((await waitFor(/READY (\d+)\n/))[1]);
    const isWhole = ({ threads, deadlocks }) =>
      deadlocks.length === 1 &&
      threads.some(({ name, owner }) => name === "reader" && owner === pid) &&
      threads.some(({ tid, holds }) => tid === pid && holds.includes("settings"));
    await statistically(
      t,
      () => Array.from({ length: 10 }, () => dumpOf(users[0], pid)),
      (dumps) => assert.ok(dumps.filter(isWhole).length >= 8, JSON.stringify(dumps.map(isWhole))),
    );
  });

  test(`${lisp.label}: turns at a lock are no deadlock`, lisp.needs(), async (t) => {
    const { child, waitFor } = start(t, lisp.script(fixture("waits/turns.lisp")));
    await waitFor(/READY/);
    const dumps = Array.from({ length: 30 }, () => dumpOf(users[0], child.pid));
    assert.deepEqual(
      dumps.flatMap(({ deadlocks }) => deadlocks),
      [],
    );
    assert.ok(dumps.some(({ threads }) => threads.some(({ wait }) => wait === "lock turns")));
  });

  test(`${lisp.label}: a lock that its owner left behind is told`, lisp.needs(), async (t) => {
    const file = scratchFile(
      "left.lisp",
      `(defvar *lock* (sb-thread:make-mutex :name "left"))
       (sb-thread:join-thread (sb-thread:make-thread (lambda () (sb-thread:grab-mutex *lock*))))
       (write-line "READY")
       (finish-output)
       (sb-thread:grab-mutex *lock* :timeout 1000)`,
    );
    const { child, waitFor } = start(t, lisp.script(file));
    await waitFor(/READY/);
    await awaitDump(child.pid, /waiting for the lock "left", held by a thread that has ended/);
  });

  test(`${lisp.label}: a Lisp in ldb is named`, lisp.needs(), async (t) => {
    const file = scratchFile(
      "crash.lisp",
      `(defun crash ()
         (alien-funcall (extern-alien "lose" (function void c-string)) "lost") nil)
       (crash)`,
    );
    // Without a terminal, ldb reads standard input.
    const words = [lisp.command, "--no-sysinit", "--no-userinit", "--load", file];
    const { child, waitFor } = start(t, words, { detached: true });
    await waitFor(/ldb>/);
    await awaitDump(child.pid, /^In ldb: "main thread" \(\d+\) in COMMON-LISP-USER::CRASH/m);
  });
}

test("a stopped process is read, and stays stopped", sbcl.needs(), async (t) => {
  const child = await startStuck(t, sbcl, users[0]);
  const isStopped = () => /\) T /.test(fs.readFileSync(`/proc/${child.pid}/stat`, "utf8"));
  child.kill("SIGSTOP");
  await eventually(isStopped);
  await awaitDump(child.pid, /STUCK::HOG/);
  assert.ok(isStopped());
});

test("ecl: each thread has its stack and its system call", ecl.needs(), async (t) => {
  const { child } = start(t, ecl.script(scratchFile("doze.lisp", "(sleep 1000)")));
  await awaitDump(child.pid, /^ {2}waiting in a sleep\n( {4}.*\n)* {4}.*sleep/im);
});

test("what cannot be dumped is refused", () => {
  for (const [words, status, message] of [
    [["4194305"], 1, /4194305/],
    [["-f", "svg", "1"], 2, /text or json/],
    [[], 2, /PID/],
  ]) {
    const result = lispPerf(["dump", ...words]);
    assert.deepEqual([result.status, result.stdout], [status, ""]);
    assert.match(result.stderr, message);
  }
});
