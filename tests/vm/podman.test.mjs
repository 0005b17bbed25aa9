// A Lisp in a container of Debian's podman and crun, from the host and from inside.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { startReady } from "../e2e/support/busy.mjs";
import { execute, fixture, program, succeed } from "../e2e/support/lisp-perf.mjs";
import { expectWell, steadyFile } from "../e2e/support/steady.mjs";
import { asRoot, assertSteady, attach, newUser, shell, slowly, sysctl } from "./support.mjs";

// The Lisp and its libraries are at paths that the host lacks, or has other files at.
const { cwd } = shell(`mkdir -p root/app root/tmp && chmod 1777 root/tmp
  cp /usr/bin/sbcl /usr/lib/sbcl/sbcl.core ${program} ${steadyFile} root/app
  cp ${fixture("stacks/common.lisp")} ${fixture("stacks/shares.lisp")} root/app
  cp -L --parents $(ldd /usr/bin/sbcl ${program} | grep -o '/[^ ]*\\.so[^ ]*' | sort -u) root
  tar -C root -cf image.tar . && chmod a+r image.tar`);
const LISP = ["/app/sbcl", "--core", "/app/sbcl.core", "--script"];
const podmanRun = (...options) => ["podman", "run", "--rm", "--network=none", ...options, "shop"];

async function startContainer(t, user) {
  succeed([...user, "podman", "import", `${cwd}/image.tar`, "shop"]);
  t.after(() => execute([...user, "podman", "rm", "--force", "--time=0", "shop"]));
  const command = [...podmanRun("--interactive", "--name=shop"), ...LISP, "/app/steady.lisp"];
  const running = await startReady(t, [...user, ...command]);
  const inspect = ["podman", "inspect", "--format", "{{.State.Pid}}", "shop"];
  return Object.assign(running, { pid: succeed([...user, ...inspect]).stdout.trim() });
}

test("from the host, attach, dump and map see into a container", async (t) => {
  const running = await startContainer(t, []);
  assert.notEqual(
    fs.readlinkSync(`/proc/${running.pid}/ns/pid`),
    fs.readlinkSync("/proc/1/ns/pid"),
  );
  assertSteady(attach(asRoot, running.pid));
  const { stdout } = attach(asRoot, running.pid, [
    "-e",
    "wall",
    "--duration",
    "5",
    "--by",
    "thread",
  ]);
  assert.match(stdout, /^\[thread first worker\];.*BUSY-LOOP;.*clock_nanosleep \d+$/m);
  assert.match(succeed([program, "dump", running.pid]).stdout, /"first worker"[^]*BUSY-LOOP/);
  succeed([program, "map", running.pid]);
  const map = fs.readFileSync(`/proc/${running.pid}/root/tmp/perf-1.map`, "utf8");
  assert.match(map, / STEADY::HEAVY$/m);
  await expectWell(running);
});

test("a user attaches to a rootless container of their own", async (t) => {
  sysctl(t, "kernel.perf_event_paranoid", 2);
  const user = newUser();
  const running = await startContainer(t, user);
  assertSteady(attach([...user, program], running.pid));
  await expectWell(running);
});

for (const paranoid of [3, 2]) {
  test(`inside, at perf_event_paranoid ${paranoid}, the remedy leads to a profile`, (t) => {
    sysctl(t, "kernel.perf_event_paranoid", paranoid);
    const inside = ["/app/lisp-perf", "run", ...slowly, "-o", "/tmp/p.json", "--"];
    const run = (options) =>
      execute([...podmanRun(...options), ...inside, ...LISP, "/app/shares.lisp"]);
    const refused = run([]);
    assert.match(refused.stderr, /^lisp-perf: cannot sample: .*\n$/);
    const { stderr } = run(refused.stderr.match(/--cap-add \w+/)[0].split(" "));
    assert.match(stderr, /^You are spending \d+% of your time in STACKS::LARGE$/m);
  });
}
