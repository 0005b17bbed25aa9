// lisp-perf heap: what fills the heap of a live SBCL, and what keeps it alive.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import test from "node:test";
import { startReady } from "./support/busy.mjs";
import { inImage } from "./support/image.mjs";
import {
  eventually,
  execute,
  fixture,
  lispPerf,
  lispPerfOk,
  needs,
  program,
  sbcl,
  sbcls,
  scratch,
  scratchFile,
  shared,
  start,
} from "./support/lisp-perf.mjs";
import { hunchentoot, saveExecutable } from "./support/server.mjs";
import { count, parseFolded, parseTruth, self, total } from "./support/stacks.mjs";

/** Takes a census while the test's own work goes on. */
async function census(t, pid, ...options) {
  const outputs = ["-o", "c.folded", "-o", "c.json"];
  const running = start(t, [program, "heap", ...outputs, ...options, String(pid)]);
  assert.equal((await running.ended).status, 0, running.stderr);
  const stacks = parseFolded(fs.readFileSync(path.join(running.cwd, "c.folded"), "utf8"));
  return { stacks, summary: running.stderr, saved: path.join(running.cwd, "c.json") };
}

const under = (stacks, top) =>
  count(stacks, (frames) => `${frames.join(";")};`.startsWith(`${top};`));
const startScript = (t, lisp, text) => startReady(t, lisp.script(scratchFile("app.lisp", text)));
const ready = "(write-line (symbol-name :ready)) (finish-output)";

function assertNear(actual, expected, margin, what) {
  assert.ok(Math.abs(actual - expected) <= margin, `${what}: ${actual}, and not ${expected}`);
}

function threadStates(pid) {
  const state = (tid) =>
    fs.readFileSync(`/proc/${pid}/task/${tid}/stat`, "utf8").match(/\) (.)/)[1];
  return fs.readdirSync(`/proc/${pid}/task`).map(state);
}

function startLoad(port) {
  const agent = new http.Agent({ keepAlive: true });
  const load = { answered: 0, failures: [], isDone: false };
  const ask = () =>
    new Promise((resolve, reject) => {
      http.get({ host: "127.0.0.1", port, path: "/visit", agent }, resolve).on("error", reject);
    });
  async function keepAsking() {
    while (!load.isDone) {
      const response = await ask();
      let body = "";
      for await (const chunk of response) body += chunk;
      assert.match(body, /<li>thirty-seven<\/li>/);
      load.answered++;
    }
  }
  const clients = Array.from({ length: 12 }, () =>
    keepAsking().catch((error) => load.failures.push(error)),
  );
  load.stop = () => ((load.isDone = true), Promise.all(clients).then(() => agent.destroy()));
  return load;
}

for (const lisp of sbcls) {
  test(`${lisp.label}: each kind of root keeps what it should`, lisp.needs(), async (t) => {
    const app = await startReady(t, lisp.script(fixture("census/roots.lisp")));
    const { stacks, summary, saved } = await census(t, app.pid);
    const truth = parseTruth(app.stdout);
    assert.ok(truth.size > 15);
    for (const [top, bytes] of truth) assertNear(under(stacks, top), bytes, 50_000, top);
    assert.match(summary, /^0 bytes could not be placed$/m);

    await t.test("what only weak references reach is garbage", () => {
      const lost = stacks.filter(({ frames }) => frames.includes("APP::LOST"));
      assert.deepEqual(
        lost.map(({ frames }) => frames),
        [["[garbage]", "APP::LOST"]],
      );
    });
    await t.test("a chain is one frame, and a tree is few", () => {
      const paths = (root) => stacks.filter(({ frames }) => frames[0] === root);
      assert.deepEqual(paths("APP::*CHAIN*"), [
        { frames: ["APP::*CHAIN*", "APP::NODE"], count: 3_200_000 },
      ]);
      assert.equal(paths("APP::*TREE*").length, 3);
    });
    await t.test("the totals by type are SBCL's own within 1%", () => {
      const types = new Map();
      for (const [, name, bytes] of app.stdout.matchAll(/^TYPE (.+) (\d+)$/gm)) {
        types.set(name, (types.get(name) ?? 0) + Number(bytes));
      }
      const all = [...types.values()].reduce((sum, bytes) => sum + bytes);
      assertNear(count(stacks), all, all / 100, "all");
      types.delete("COMMON-LISP:NIL");
      const large = [...types].filter(([, bytes]) => bytes > 60_000);
      assert.ok(large.length > 15);
      for (const [name, bytes] of large) assertNear(self(stacks, name), bytes, bytes / 100, name);
    });
    await t.test("it is a profile like any other, without the program's data", () => {
      assert.doesNotMatch(fs.readFileSync(saved, "utf8") + summary, /hunter2/);
      const report = (...args) => lispPerfOk(["report", ...args, saved]);
      const byType = parseFolded(report("--by", "type", "-f", "folded").stdout);
      assert.equal(under(byType, "[type APP::NODE]"), 3_200_000);
      const { stderr } = report("--where", "type=APP::NODE", "-o", "p.html");
      assert.match(stderr, /^3\.20 MB of 3\.20 MB is kept by APP::\*CHAIN\*: 100,000 APP::NODE$/m);
      const pprof = path.join(report("-o", "p.pb.gz").cwd, "p.pb.gz");
      assert.equal(lispPerfOk(["report", pprof]).stderr.split("\n")[0], summary.split("\n")[0]);
      assert.equal(report("-o", "p.svg").stderr.split("Wrote")[0], summary.split("Wrote")[0]);
    });
  });

  const retained = shared("workloads/retained.lisp");
  test(`${lisp.label}: retained.lisp is within 2%`, lisp.needs(retained), async (t) => {
    const env = { ...process.env, RETAINED_SECONDS: "300" };
    const app = await startReady(t, lisp.script(retained), { env });
    const { stacks, summary } = await census(t, app.pid);
    assert.equal(parseTruth(app.stdout).size, 2);
    for (const [name, bytes] of parseTruth(app.stdout)) {
      assertNear(total(stacks, name), bytes, bytes / 50, name);
    }
    assert.match(
      summary,
      /^99\.2 MB of \d+ MB is kept by WORKLOAD::\*SESSIONS\*: 400,000 WORKLOAD::SESSION, each with a SIMPLE-VECTOR\n/,
    );
  });

  test(`${lisp.label}: diff finds a loaded server's leak`, lisp.needs(hunchentoot), async (t) => {
    const server = start(t, [saveExecutable(lisp, fixture("census/leak.lisp"), "shop::serve")]);
    const load = startLoad(Number((await server.waitFor(/PORT (\d+)/))[1]));
    t.after(load.stop);
    const censuses = [];
    for (const more of [100, 500]) {
      const wanted = load.answered + more;
      await eventually(() => load.answered >= wanted || load.failures.length);
      const taken = await census(t, server.child.pid);
      assert.ok(under(taken.stacks, "SHOP::*VISITS*") >= wanted * 16000, taken.summary);
      censuses.push(taken.saved);
    }
    await load.stop();
    assert.deepEqual(load.failures, []);
    const { stdout } = lispPerfOk(["diff", ...censuses]);
    assert.match(stdout, /^SHOP::\*VISITS\* keeps more: /);
    assert.match(stdout, / Root\nmore .* SHOP::\*VISITS\*\n/);
    assert.doesNotMatch(stdout, /\[garbage\]/);
  });

  test(`${lisp.label}: --pause is exact on a program that never rests`, lisp.needs(), async (t) => {
    // The one large list goes back and forth, and is in a register for part of the way.
    const app = await startScript(
      t,
      lisp,
      `(defstruct item) (defvar *a* (loop repeat 200000 collect (make-item))) (defvar *b* nil)
       (setf (bytes-consed-between-gcs) 5000000) (gc) ${ready}
       (loop (rotatef *a* *b*) (setf * (make-list 100)))`,
    );
    const { stacks, summary } = await census(t, app.pid, "--pause");
    assert.match(summary, /the process was stopped for [\d.]+ ms/);
    assert.equal(self(stacks, "COMMON-LISP-USER::ITEM"), 3_200_000);
    assert.equal(under(stacks, "[garbage];COMMON-LISP-USER::ITEM"), 0);
    assert.ok(!threadStates(app.pid).includes("t"));
  });

  test(`${lisp.label}: what a program has overwritten is unplaced`, lisp.needs(), async (t) => {
    const app = await startScript(
      t,
      lisp,
      `(defstruct item next) (defvar *good* (make-list 100000))
       (defvar *items* (coerce (loop repeat 100000 collect (make-item :next (vector 1))) 'vector))
       (defun damage ()
         (loop for item across *items* for start = (- (sb-kernel:get-lisp-obj-address item) 3)
               when (zerop (random 20))
                 do (setf (sb-sys:sap-ref-32 (sb-sys:int-sap start) (* 4 (random 2)))
                          (random (ash 1 32)))))
       (gc :full t) (sb-sys:without-gcing (damage) ${ready} (read-line))`,
    );
    const { stacks, summary } = await census(t, app.pid);
    assert.match(summary, /^[\d.]+ [kM]B could not be placed$/m);
    assert.ok(under(stacks, "[unplaced]") > 10_000);
    assert.equal(under(stacks, "COMMON-LISP-USER::*GOOD*"), 1_600_000);
  });

  test(`${lisp.label}: (lisp-perf:heap) is the same from the REPL`, lisp.needs(), () => {
    const { stdout, cwd } = inImage(
      lisp,
      `(defstruct order) (defvar *orders* (loop repeat 500000 collect (make-order)))
       (lisp-perf:heap :output-file "c.folded")
       (defvar *more* (make-list 100000)) (lisp-perf:heap :stream nil :pause t) (lisp-perf:diff)`,
    );
    assert.match(
      stdout,
      /16\.0 MB of \d+(\.\d)? MB is kept by COMMON-LISP-USER::\*ORDERS\*: 500,000 /,
    );
    const stacks = parseFolded(fs.readFileSync(path.join(cwd, "c.folded"), "utf8"));
    assert.match(stdout, /^COMMON-LISP-USER::\*MORE\* is new: 0 bytes to 1\.60 MB/m);
    assert.equal(under(stacks, "COMMON-LISP-USER::*ORDERS*"), 16_000_000);
  });
}

test("a paused program goes on when we are killed", sbcl.needs(), async (t) => {
  const app = await startScript(
    t,
    sbcl,
    `(defvar *large* (make-array 30000000 :initial-element nil)) (gc)
     (sb-thread:make-thread (lambda () (loop (setf * (make-list 1000)) (sleep 0.001))))
     ${ready} (read-line) (gc) (write-line "alive")  (exit :abort (not (finish-output)))`,
  );
  // The pause is short, so this looks without rest, and tries again if it has missed it.
  await eventually(async () => {
    const running = start(t, [program, "heap", "--pause", "-q", String(app.pid)]);
    let isPaused = false;
    for (const end = Date.now() + 5000; !isPaused && Date.now() < end;) {
      isPaused = threadStates(app.pid).every((state) => state === "t");
    }
    running.child.kill("SIGKILL");
    await running.ended;
    return isPaused;
  });
  app.child.stdin.write("go\n");
  await app.waitFor(/alive/);
});

test("--above waits for the heap to fill, and says if it never does", sbcl.needs(), async (t) => {
  const file = scratchFile(
    "app.lisp",
    `(defvar *hoard* nil) ${ready} (read-line) (setf *hoard* (make-array 20000000)) (read-line)`,
  );
  const app = await startReady(t, [
    sbcl.command,
    "--dynamic-space-size",
    "400MB",
    "--script",
    file,
  ]);
  const never = start(t, [program, "heap", "--above", "90", String(app.pid)]);
  const waiting = census(t, app.pid, "--above", "30");
  await census(t, app.pid);
  app.child.stdin.write("go\n");
  const { stacks, summary } = await waiting;
  assert.ok(count(stacks) > 160e6);
  assert.match(summary, /the dynamic space is [45]\d% full/);
  app.child.stdin.end("go\n");
  assert.equal((await never.ended).status, 1);
  assert.match(never.stderr, /ended before its heap was 90% full/);
});

test("a leak in foreign code is seen for what it is", sbcl.needs(), async (t) => {
  const app = await startScript(
    t,
    sbcl,
    `(dotimes (i 3000) (make-alien-string (load-time-value (make-string 100000 :initial-element #\\x))))
     (gc :full t) ${ready} (read-line)`,
  );
  const { summary } = await census(t, app.pid);
  const [, lispHeap, malloc] = summary.match(
    /resident: Lisp heap ([\d.]+) MB, malloc ([\d.]+) MB, stacks/,
  );
  assert.ok(Number(malloc) >= 300 && Number(malloc) < 450 && Number(lispHeap) > 10, summary);
  assert.match(summary, /look for a leak in foreign code/);
});

const canMount = () =>
  sbcl.needs("unshare", "mount").skip ||
  (execute(["unshare", "--mount", "true"]).status !== 0 &&
    "unshare may not make a mount namespace");

test("it refuses where memory is short, also after --above", { skip: canMount() }, async (t) => {
  const app = await startScript(
    t,
    sbcl,
    `${ready} (read-line) (defvar *hoard* (make-array 20000000)) (read-line)`,
  );
  const meminfo = scratchFile("meminfo", "MemAvailable: 50000 kB\n");
  const script = 'mount --bind "$0" /proc/meminfo && exec "$@"';
  const command = ["unshare", "--mount", "sh", "-c", script, meminfo, program, "heap"];
  const refusal = /needs \d+ MB of memory, and this machine has 51 MB free/;
  for (const options of [[], ["--above", "99"]]) {
    const result = execute([...command, ...options, String(app.pid)]);
    assert.equal(result.status, 1);
    assert.match(result.stderr, refusal);
    assert.deepEqual(fs.readdirSync(result.cwd), []);
  }

  fs.writeFileSync(meminfo, "MemAvailable: 9000000 kB\n");
  const { summary } = await census(t, app.pid);
  const [, used, all] = summary.match(/full, ([\d.]+) of (\d+) MB/).map(Number);
  const waiting = start(t, [...command, "--above", `${(100 * (used + 80)) / all}`, `${app.pid}`]);
  // It has passed the first check once it sleeps again and again.
  const status = () => fs.readFileSync(`/proc/${waiting.child.pid}/status`, "utf8");
  await eventually(() => Number(status().match(/^voluntary_ctxt_switches:\s*(\d+)/m)[1]) > 100);
  fs.writeFileSync(meminfo, "MemAvailable: 50000 kB\n");
  app.child.stdin.write("go\n");
  assert.equal((await waiting.ended).status, 1);
  assert.match(waiting.stderr, refusal);
});

test("what is no SBCL is refused", needs("sleep"), (t) => {
  const other = start(t, ["sleep", "100"]);
  const result = lispPerf(["heap", String(other.child.pid)], { cwd: scratch() });
  assert.equal(result.status, 1);
  assert.match(result.stderr, /is not a running SBCL/);
  assert.equal(lispPerf(["heap", "--above", "101", String(other.child.pid)]).status, 2);
});
