// Names from the heap of an SBCL that has no agent.
import assert from "node:assert/strict";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import test from "node:test";
import {
  busyFile,
  needsNamespaces,
  startBusy,
  startContained,
  startReady,
} from "./support/busy.mjs";
import {
  execute,
  fixture,
  lispPerf,
  program,
  sbcl,
  sbcls,
  scratch,
  scratchFile,
  shared,
  start,
  statistically,
} from "./support/lisp-perf.mjs";
import { hunchentoot, saveExecutable, saveServer } from "./support/server.mjs";
import {
  assertShares,
  count,
  parseFolded,
  parseTruth,
  percent,
  profile,
  self,
  total,
} from "./support/stacks.mjs";

/** Returns once it samples. `finish()` stops it unless it has ended, and gives the profile. */
async function attach(t, pid, flags = []) {
  const outputs = ["-o", "p.folded", "-o", "p.json"];
  const running = start(t, [program, "attach", "--control", ...flags, ...outputs, String(pid)]);
  running.child.stdin.on("error", () => {});
  await running.waitFor(/^ready$/m);
  const result = async () => {
    assert.equal((await running.ended).status, 0, running.stderr);
    const read = (name) => fs.readFileSync(path.join(running.cwd, name), "utf8");
    return { stacks: parseFolded(read("p.folded")), saved: read("p.json"), stderr: running.stderr };
  };
  return {
    result,
    child: running.child,
    stop: () => (running.child.stdin.write("stop\n"), result()),
  };
}

const sample = async (t, pid) => (await attach(t, pid, ["--max-samples", "300"])).result();

/** Attaches to a Lisp that has said READY, lets it go on, and follows it to its end. */
async function follow(t, command) {
  const running = await startReady(t, command);
  const { result } = await attach(t, running.pid);
  running.child.stdin.end("go\n");
  assert.equal((await running.ended).status, 0, running.stderr);
  return { ...(await result()), truth: parseTruth(running.stdout) };
}

/** A script that waits for a line and then loads `file`. It stays a moment, to be read. */
function gated(lisp, file, space = ":auto") {
  const wait = "(print 'ready) (terpri) (finish-output) (read-line)";
  const load = `(setf sb-c::*compile-to-memory-space* ${space}) (load "${file}") (sleep 0.2)`;
  return lisp.script(scratchFile("gated.lisp", `${wait} ${load}`));
}

function assertBusyIsNamed({ stacks }) {
  const isWorker = (frames) => /^BUSY::(LEFT|RIGHT)$/.test(frames.at(-1));
  assert.ok(percent(stacks, isWorker) > 95, JSON.stringify(stacks));
  assert.ok(percent(stacks, (frames) => frames.includes("SB-THREAD::RUN")) > 95);
}

function assertThreadsAreNamed({ saved }) {
  const names = JSON.parse(saved).threads.map((thread) => thread.name);
  assert.ok(names.includes("left worker") && names.includes("right worker"), String(names));
}

/** Asks over one connection until `isDone()`. A failed request rejects. */
async function keepAsking(port, route, expected, isDone) {
  const agent = new http.Agent({ keepAlive: true });
  while (!isDone()) {
    const response = await new Promise((resolve, reject) => {
      http.get({ host: "127.0.0.1", port, path: route, agent }, resolve).on("error", reject);
    });
    let body = "";
    for await (const chunk of response) body += chunk;
    assert.equal(response.statusCode, 200);
    assert.match(body, expected);
  }
  agent.destroy();
}

for (const lisp of sbcls) {
  const split = shared("workloads/split.lisp");
  const churn = shared("workloads/churn.lisp");

  test(`${lisp.label}: split is within 3 points`, lisp.needs(split), (t) =>
    statistically(
      t,
      () => follow(t, gated(lisp, split)),
      ({ stacks, truth }) => assertShares(stacks, truth, 3),
    ),
  );

  for (const space of ["auto", "dynamic"]) {
    test(`${lisp.label}: churn in ${space} space`, lisp.needs(churn), async (t) => {
      const measure = async () => {
        const { stacks, truth } = await follow(t, gated(lisp, churn, `:${space}`));
        let named = 0;
        for (const [name, seconds] of truth) {
          assert.ok(
            self(stacks, name) <= 1000 * seconds * 1.25 + 10,
            `${name} has others' samples`,
          );
          named += self(stacks, name);
        }
        return named / (10 * [...truth.values()].reduce((a, b) => a + b));
      };
      // Statistical: code that is collected before the reader gets to run stays unknown.
      await statistically(t, measure, (named) => assert.ok(named > 90, `${named}% were named`));
    });

    test(`${lisp.label}: reused ${space} space gives no wrong name`, lisp.needs(), async (t) => {
      const { stacks } = await follow(t, [...lisp.script(fixture("heap/reuse.lisp")), space]);
      const number = (frame, role) => frame?.match(`^\\(REUSE::${role} (\\d+)\\)$`)?.[1];
      const isPaired = (frames) => number(frames.at(-1), "CALLEE") !== undefined;
      for (const { frames } of stacks) {
        frames.forEach((frame, depth) => {
          const callee = number(frame, "CALLEE");
          const above = frames[depth - 1];
          if (callee && above !== "[unknown]") assert.equal(number(above, "CALLER"), callee);
          if (number(frame, "CALLER")) assert.match(above, /^REUSE::(RUN-PAIR|MAIN)$/);
        });
      }
      const isUnknown = (frames) => frames.at(-1) === "[unknown]";
      t.diagnostic(`named ${count(stacks, isPaired)}, unknown ${count(stacks, isUnknown)}`);
      assert.ok(count(stacks, isPaired) > 5 * count(stacks, isUnknown));
    });
  }

  test(`${lisp.label}: dead code on an open page lends no name`, lisp.needs(), async (t) => {
    const running = await startReady(t, lisp.script(fixture("heap/leftovers.lisp")));
    const { result, child } = await attach(t, running.pid);
    const rounds = [...Array(12).keys()];
    for (const round of rounds) {
      // The samples of OLD are looked up only when it is dead, and NEW is yet to come.
      await running.waitFor(`WAITING OLD ${round}\n`);
      child.kill("SIGSTOP");
      running.child.stdin.write("go\n");
      await running.waitFor(`WAITING NEW ${round}\n`);
      child.kill("SIGCONT");
      await new Promise((resolve) => setTimeout(resolve, 60));
      running.child.stdin.write("go\n");
    }
    const { stacks } = await result();
    await running.ended;
    if (!/SAME/.test(running.stdout)) return t.skip("this SBCL used no address twice");
    assert.deepEqual(
      rounds.filter((round) => self(stacks, `(LEFTOVERS::NEW ${round})`) === 0),
      [],
      JSON.stringify(
        stacks
          .map(({ frames, count }) => [frames.at(-1), count])
          .filter(([name]) => /LEFTOVERS/.test(name)),
      ),
    );
  });

  test(`${lisp.label}: threads, source and version are known`, lisp.needs(), async (t) => {
    const result = await sample(t, (await startBusy(t, lisp)).pid);
    assertBusyIsNamed(result);
    assertThreadsAreNamed(result);
    const { implementation, functions } = JSON.parse(result.saved);
    assert.match(implementation, /^SBCL \d+\.\d+/);
    const { file, line } = functions.find(({ name }) => name === "BUSY::RIGHT");
    assert.equal(file, busyFile);
    assert.match(fs.readFileSync(file, "utf8").split("\n")[line - 1], /^\(defun right /);
  });

  test(`${lisp.label}: code and threads that come later are named`, lisp.needs(), async (t) => {
    const running = await startBusy(t, lisp);
    const { result } = await attach(t, running.pid, ["--max-samples", "1500"]);
    running.child.stdin.write("compile\n");
    const { stacks, saved } = await result();
    assert.ok(self(stacks, "BUSY::LATE") > 100);
    assert.match(saved, /"late worker"/);
  });

  test(`${lisp.label}: a compressed executable is named`, lisp.needs(), async (t) => {
    const executable = saveExecutable(lisp, busyFile, "busy:main", ":compression 1");
    const { pid } = await startReady(t, [executable]);
    fs.rmSync(executable);
    assertBusyIsNamed(await sample(t, pid));
  });

  test(`${lisp.label}: namespaces change no name`, needsNamespaces(lisp), async (t) => {
    const result = await sample(t, (await startContained(t, lisp)).pid);
    assertBusyIsNamed(result);
    assertThreadsAreNamed(result);
  });

  test(`${lisp.label}: run names a Lisp behind a shell script`, lisp.needs(), () => {
    const forms = "(defun work () (loop until (> (get-internal-run-time) 800000))) (work)";
    const command = lisp.script(scratchFile("work.lisp", forms));
    const script = scratchFile("start", `${command.join(" ")}\nexit $?\n`);
    const { stacks, stderr } = profile(["sh", script]);
    assert.ok(total(stacks, "COMMON-LISP-USER::WORK") > 0, stderr);
    assert.ok(percent(stacks, (frames) => frames.includes("SB-IMPL::PROCESS-SCRIPT")) > 50);
    assert.doesNotMatch(stderr, /lays out its heap/);
  });

  test(`${lisp.label}: a loaded server is named`, lisp.needs(hunchentoot), async (t) => {
    const server = start(t, [saveServer(lisp)]);
    const port = Number((await server.waitFor(/PORT (\d+)/))[1]);
    let isDone = false;
    const load = Promise.all([
      keepAsking(port, "/primes", /^430$/, () => isDone),
      keepAsking(port, "/catalogue", /<li>thirty-seven<\/li>/, () => isDone),
    ]);
    const { result } = await attach(t, server.child.pid, ["--max-samples", "2000"]);
    const [{ stacks }] = await Promise.all([result().finally(() => (isDone = true)), load]);
    const named = percent(stacks, (frames) => !frames.includes("[unknown]"));
    t.diagnostic(`${named.toFixed(2)}% of the samples have no unknown frame`);
    assert.ok(named >= 99);
    assert.ok(total(stacks, "SHOP::PRIME-P") > 0 && total(stacks, "SHOP::CATALOGUE") > 0);
  });
}

test("an unknown layout gives the remedy and no names", sbcl.needs(), async (t) => {
  // A runtime in which a variable has another name, as in some other release.
  const runtime = fs.readFileSync(fs.realpathSync(sbcl.command), "latin1");
  const renamed = runtime.replace("\0gc_active_p\0", "\0gc_is_going\0");
  const command = path.join(scratch(), "sbcl");
  fs.writeFileSync(command, renamed, { encoding: "latin1", mode: 0o755 });
  const core = start(t, sbcl.script(scratchFile("core.lisp", "(princ sb-ext:*core-pathname*)")));
  await core.ended;
  const busy = [
    "--core",
    core.stdout,
    "--script",
    scratchFile("busy.lisp", `(load "${busyFile}") (busy:main)`),
  ];
  const { stacks, stderr } = await sample(t, (await startReady(t, [command, ...busy])).pid);
  assert.match(stderr, /SBCL \d+\.\d+\.\d+\S* lays out its heap.*\(lisp-perf:start-agent\)/);
  assert.ok(percent(stacks, (frames) => frames.at(-1) === "[unknown]") > 95);
});

test("a runtime in a shared library is found, with its version", async (t) => {
  const library = path.join(scratch(), "libsbcl.so");
  const command = path.join(scratch(), "application");
  for (const flags of [
    ["-shared", "-fPIC", fixture("heap/runtime.c"), "-o", library],
    [library, "-o", command],
  ]) {
    const { status, stderr } = execute(["cc", ...flags]);
    assert.equal(status, 0, stderr);
  }
  const { pid } = await startReady(t, [command]);
  assert.match(lispPerf(["map", "-o", "-", String(pid)]).stderr, /this SBCL 9\.8\.7 lays out/);
});
