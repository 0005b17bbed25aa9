// How `attach` starts, stops and refuses. The names that it finds are tested with the heap reader.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import {
  fixture,
  lispPerf,
  execute,
  program,
  sbcl,
  scratchFile,
  start,
} from "./support/lisp-perf.mjs";
import { asNobody, needsNobody, nobody, publicCopy } from "./support/nobody.mjs";
import { count, parseFolded, total } from "./support/stacks.mjs";

/** A Lisp that evaluates what it is sent. */
async function server(t, prefix = []) {
  const script = scratchFile(
    "server.lisp",
    `(load ${JSON.stringify(publicCopy(fixture("stacks/common.lisp")))}) (in-package #:stacks)
     (define work () (for-seconds 3/10 (burn 1000)))
     (define rest-a-while () (print :resting) (finish-output) (sleep 99))
     (print :up) (finish-output)
     (loop (eval (read)) (print :done) (finish-output))`,
  );
  const lisp = start(t, [...prefix, ...sbcl.script(script)]);
  await lisp.waitFor(/UP/);
  return {
    ...lisp,
    pid: String(lisp.child.pid),
    profiler: prefix === nobody ? asNobody() : [program],
    send: (text) => lisp.child.stdin.write(`${text}\n`),
  };
}

async function attach(t, lisp, ...flags) {
  const profiler = start(t, [
    ...lisp.profiler,
    "attach",
    "--control",
    "-o",
    "p.folded",
    ...flags,
    lisp.pid,
  ]);
  await profiler.waitFor(/^ready$/m);
  return profiler;
}

async function stacksOf(profiler) {
  assert.equal((await profiler.ended).status, 0, profiler.stderr);
  return parseFolded(fs.readFileSync(path.join(profiler.cwd, "p.folded"), "utf8"));
}

const endings = {
  "Ctrl-C": (profiler) => profiler.child.kill("SIGINT"),
  SIGTERM: (profiler) => profiler.child.kill("SIGTERM"),
  "a stop order": (profiler) => profiler.child.stdin.write("stop\n"),
  "the end of the process": (_, lisp) => lisp.child.kill("SIGKILL"),
};

for (const [name, end] of Object.entries(endings)) {
  test(`a thread born later is sampled, until ${name}`, sbcl.needs(), async (t) => {
    const lisp = await server(t);
    const profiler = await attach(t, lisp);
    lisp.send("(sb-thread:join-thread (sb-thread:make-thread #'work))");
    await lisp.waitFor(/DONE/);
    end(profiler, lisp);
    assert.ok(total(await stacksOf(profiler), "STACKS::WORK") > 200);
  });
}

test("--max-samples is exact", sbcl.needs(), async (t) => {
  const lisp = await server(t);
  const profiler = await attach(t, lisp, "--max-samples", "77");
  lisp.send("(work)");
  assert.equal(count(await stacksOf(profiler)), 77);
});

test("when the controller goes away, nothing is written", sbcl.needs(), async (t) => {
  const profiler = await attach(t, await server(t));
  profiler.child.stdin.end();
  assert.equal((await profiler.ended).status, 0);
  assert.deepEqual(fs.readdirSync(profiler.cwd), []);
});

test("-e wall shows a thread that was asleep before we came", sbcl.needs(), async (t) => {
  const lisp = await server(t);
  lisp.send("(rest-a-while)");
  await lisp.waitFor(/RESTING/);
  const stacks = await stacksOf(await attach(t, lisp, "-e", "wall", "--duration", "0.5"));
  assert.ok(Math.abs(total(stacks, "STACKS::REST-A-WHILE") - 500) <= 25, JSON.stringify(stacks));
});

test(
  "a thread that is born as we attach is not sampled twice",
  needsNobody(sbcl.needs()),
  async (t) => {
    const lisp = await server(t, nobody);
    lisp.send(`(flet ((work ()
              (sleep 0.2)
              (loop while (< (nth-value 1 (sb-unix::clock-gettime sb-unix::clock-thread-cputime-id))
                             20000000)
                    do (burn 100))))
     (dotimes (i 300) (sb-thread:make-thread #'sleep :arguments 99))
     (print :started) (finish-output)
     (loop for i from 0 do (sb-thread:make-thread #'work :name (format nil "worker ~d" i))
           (sleep 0.02)))`);
    await lisp.waitFor(/STARTED/);
    const stacks = await stacksOf(await attach(t, lisp, "--duration", "1", "--thread-frames"));
    const workers = new Set(stacks.map(({ frames }) => frames[0]).filter((f) => /worker/.test(f)));
    const counts = [...workers].map((worker) => total(stacks, worker));
    assert.ok(Math.max(...counts) >= 10 && Math.max(...counts) < 34, `${counts}`);
  },
);

test("a wrong process ID is refused with a remedy", () => {
  assert.equal(lispPerf(["attach", "sbcl"]).status, 2);
  const gone = lispPerf(["attach", String(execute(["true"]).pid)]);
  assert.equal(gone.status, 1);
  assert.match(gone.stderr, /there is no process \d+; find its ID/);
});

test("another user's process is refused with a remedy", needsNobody(sbcl.needs()), async (t) => {
  const { status, stderr } = execute([...asNobody(), "attach", (await server(t)).pid]);
  assert.equal(status, 1);
  assert.match(stderr, /belongs to another user.*sudo/);
});

test(
  "too few descriptors are refused with a remedy",
  needsNobody(sbcl.needs("prlimit")),
  async (t) => {
    const lisp = await server(t, nobody);
    lisp.send("(dotimes (i 50) (sb-thread:make-thread #'sleep :arguments 99))");
    await lisp.waitFor(/DONE/);
    const limit = 40 + 2 * fs.readdirSync("/sys/devices/system/cpu").length;
    const { stderr } = execute([
      "prlimit",
      `--nofile=${limit}`,
      ...lisp.profiler,
      "attach",
      lisp.pid,
    ]);
    assert.match(stderr, /Too many open files.*ulimit -n/);
  },
);
