// lisp-perf map, and through it the names that the heap reader gives to a whole image.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import {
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
  start,
} from "./support/lisp-perf.mjs";
import { needsNamespaces, startBusy, startContained } from "./support/busy.mjs";

const idle = (lisp) => lisp.script(scratchFile("idle.lisp", "(print 'ready) (terpri) (read-line)"));

async function startIdle(t, lisp) {
  const running = start(t, idle(lisp));
  await running.waitFor(/READY/);
  const map = `/tmp/perf-${running.child.pid}.map`;
  t.after(() => fs.rmSync(map, { force: true }));
  return { pid: String(running.child.pid), map };
}

async function startWithAgent(t, lisp) {
  const running = start(t, [program, "exec", "--", ...idle(lisp)]);
  await running.waitFor(/READY/);
  const pid = String(running.child.pid);
  const files = [`/tmp/perf-${pid}.map`, `/tmp/lisp-perf-${pid}.dump`];
  t.after(() => files.forEach((file) => fs.rmSync(file, { force: true })));
  return { pid, map: files[0] };
}

/** Maps the end of each range to its name. Starts may differ by the padding before a function. */
function namesByEnd(map) {
  const ranges = [...map.matchAll(/^([0-9a-f]+) ([0-9a-f]+) (.*)$/gm)];
  return new Map(ranges.map((m) => [parseInt(m[1], 16) + parseInt(m[2], 16), m[3]]));
}

for (const lisp of sbcls) {
  test(`${lisp.label}: the names are the agent's`, lisp.needs(), async (t) => {
    const { pid, map } = await startWithAgent(t, lisp);
    const ours = namesByEnd(lispPerfOk(["map", "-o", "-", pid]).stdout);
    const agents = namesByEnd(fs.readFileSync(map, "utf8"));
    const common = [...ours].filter(([end]) => agents.has(end));
    assert.ok(common.length > 0.99 * ours.size, `${common.length} of ${ours.size} ranges match`);
    // The package of the agent's loader is gone by now, and the agent prints no structure itself.
    const isComparable = (end) => !/LISP-PERF-BOOT|#</.test(agents.get(end));
    const differing = common.filter(([end, name]) => isComparable(end) && agents.get(end) !== name);
    const shown = differing.slice(0, 10).map(([end, name]) => [name, agents.get(end)]);
    assert.deepEqual(shown, []);
  });

  test(`${lisp.label}: every name is what prin1 writes`, lisp.needs(), async (t) => {
    const running = start(t, lisp.script(fixture("heap/names.lisp")));
    await running.waitFor(/READY/);
    const map = path.join(scratch(), "names.map");
    const { stderr } = lispPerfOk(["map", "-o", map, String(running.child.pid)]);
    assert.doesNotMatch(stderr, /left out/);
    running.child.stdin.end(`${map}\n`);
    await running.ended;
    assert.deepEqual(running.stdout.match(/^WRONG.*/gm)?.slice(0, 10), undefined);
    assert.ok(Number(running.stdout.match(/CHECKED (\d+)/)?.[1]) > 10_000, running.stderr);
    const text = fs.readFileSync(map, "utf8");
    assert.match(text, / \(COMMON-LISP:FLET NAMES::LOCAL :IN NAMES:EXPORTED\)$/m);
    assert.match(text, /FAST-METHOD NAMES::MEASURE :AROUND \(NAMES::POINT COMMON-LISP:T\)\)$/m);
  });

  test(`${lisp.label}: the map goes into a container's /tmp`, needsNamespaces(lisp), async (t) => {
    const { pid } = await startContained(t, lisp);
    lispPerfOk(["map", String(pid)]);
    assert.match(fs.readFileSync(`/proc/${pid}/root/tmp/perf-1.map`, "utf8"), / BUSY::LEFT$/m);
    assert.equal(fs.statSync(`/proc/${pid}/root/tmp/perf-1.map`).mode & 0o777, 0o600);
    assert.ok(!fs.existsSync(`/tmp/perf-${pid}.map`));
  });

  test(`${lisp.label}: a Lisp that always collects gets a map`, lisp.needs(), async (t) => {
    const forms = "(defun hog () (loop (setf * (make-list 99999)))) (print 'ready) (terpri) (hog)";
    const running = start(t, lisp.script(scratchFile("hog.lisp", forms)));
    await running.waitFor(/READY/);
    const { stdout } = lispPerfOk(["map", "-o", "-", String(running.child.pid)]);
    assert.match(stdout, / COMMON-LISP-USER::HOG$/m);
  });
}

test("the map replaces a symbolic link and spares its target", sbcl.needs(), async (t) => {
  const { pid, map } = await startIdle(t, sbcl);
  const target = scratchFile("precious", "precious");
  fs.symlinkSync(target, map);
  lispPerfOk(["map", pid]);
  assert.equal(fs.readFileSync(target, "utf8"), "precious");
  assert.ok(fs.lstatSync(map).isFile());
  assert.match(fs.readFileSync(map, "utf8"), /^[0-9a-f]+ [0-9a-f]+ COMMON-LISP:SORT$/m);
});

test("the map of a running agent is left to it", sbcl.needs(), async (t) => {
  const { pid, map } = await startWithAgent(t, sbcl);
  const before = fs.statSync(map).ino;
  assert.match(lispPerfOk(["map", pid]).stderr, /agent/);
  assert.equal(fs.statSync(map).ino, before);
});

test("what is not an SBCL is refused with the remedy", needs("sleep"), (t) => {
  const { status, stderr } = lispPerf(["map", String(start(t, ["sleep", "60"]).child.pid)]);
  assert.equal(status, 1);
  assert.match(stderr, /not a running SBCL.*\(lisp-perf:start-agent\)/);
});

test("a PID must be a number, and exist", () => {
  assert.equal(lispPerf(["map", "12x"]).status, 2);
  const { status, stderr } = lispPerf(["map", "2147483647"]);
  assert.equal(status, 1);
  assert.match(stderr, /no process 2147483647/);
});

const asRoot = process.getuid() === 0 ? sbcl.needs("setpriv") : { skip: "it needs root" };
test("another user's process is refused with the remedy", asRoot, async (t) => {
  const { pid } = await startBusy(t, sbcl);
  const copy = path.join(scratch(), "lisp-perf");
  fs.copyFileSync(program, copy);
  const nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
  const { status, stderr } = execute([...nobody, copy, "map", "-o", "-", String(pid)]);
  assert.equal(status, 1);
  assert.match(stderr, /another user's process.*CAP_SYS_PTRACE/);
});
