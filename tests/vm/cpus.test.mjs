// A machine with 32 CPUs, some of them offline, and a Lisp that a cpuset confines.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { startReady } from "../e2e/support/busy.mjs";
import { eventually, program, sbcl, start } from "../e2e/support/lisp-perf.mjs";
import { parseFolded, total } from "../e2e/support/stacks.mjs";
import { expectWell, steadyFile } from "../e2e/support/steady.mjs";
import { assertSteady, attach, newUser, shell, slowly, sysctl } from "./support.mjs";

const CPUS = "/sys/devices/system/cpu";
const GROUP = "/sys/fs/cgroup/shop";
const setOnline = (cpu, value) => fs.writeFileSync(`${CPUS}/cpu${cpu}/online`, String(value));
const confine = (cpus) => fs.writeFileSync(`${GROUP}/cpuset.cpus`, cpus);
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const ringsOf = (pid) => fs.readFileSync(`/proc/${pid}/maps`, "utf8").match(/perf_event/g)?.length;

for (let cpu = 1; cpu < 32; cpu++) setOnline(cpu, Number(![1, 5, 6, 7, 31].includes(cpu)));
shell(`echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p ${GROUP}`);
const user = newUser();

async function startConfined(t, cpus) {
  sysctl(t, "kernel.perf_event_paranoid", 2);
  confine(cpus);
  const enter = ["sh", "-c", `echo $$ >${GROUP}/cgroup.procs && exec "$@"`, "sh"];
  return startReady(t, [...enter, ...user, ...sbcl.script(steadyFile)]);
}

/** Attaches with periods of a second. `sees()` waits for a later period with the Lisp's work. */
function watch(t, prefix, pid) {
  const flags = [...slowly, "--every", "1", "--keep", "999", "-f", "folded", "-o", "periods"];
  const running = start(t, [...prefix, "attach", ...flags, String(pid)]);
  const folder = `${running.cwd}/periods`;
  const periods = () =>
    (fs.existsSync(folder) ? fs.readdirSync(folder) : []).filter((name) => /\.folded$/.test(name));
  const hasWork = (name) =>
    total(parseFolded(fs.readFileSync(`${folder}/${name}`, "utf8")), "STEADY::HEAVY") > 20;
  running.sees = () => {
    // The periods that are under way may have begun before now.
    const earlier = periods().length + 2;
    const check = () => pause(0.5).then(() => periods().sort().slice(earlier).some(hasWork));
    return eventually(check, () => running.stderr);
  };
  return running;
}

test("the guest has 32 CPUs, with holes among them", () => {
  assert.equal(fs.readFileSync(`${CPUS}/online`, "utf8"), "0,2-4,8-30\n");
});

for (const [who, prefix] of [
  ["root", [program]],
  ["an ordinary user", [...user, program]],
]) {
  test(`${who} samples a Lisp that may use them all`, async (t) => {
    const running = await startConfined(t, "0-31");
    assertSteady(attach(prefix, running.pid));
    await expectWell(running);
  });

  test(`${who} has rings only for a cpuset, and follows it as it changes`, async (t) => {
    const { pid } = await startConfined(t, "6-9");
    const profiler = watch(t, prefix, pid);
    await profiler.sees();
    assert.equal(ringsOf(profiler.child.pid), 4);
    confine("30");
    await profiler.sees();
  });

  test(`${who} samples a CPU that comes online, or comes back`, async (t) => {
    const { pid } = await startConfined(t, "20");
    const profiler = watch(t, prefix, pid);
    await profiler.sees();
    t.after(() => setOnline(5, 0));
    setOnline(5, 1);
    confine("5");
    await profiler.sees();
    setOnline(20, 0);
    setOnline(20, 1);
    confine("20");
    await profiler.sees();
  });
}
