// What the suites in a guest share. They change the kernel's settings, so they run nowhere else.
import assert from "node:assert/strict";
import fs from "node:fs";
import { execute, program, succeed } from "../e2e/support/lisp-perf.mjs";
import { count, parseFolded, self } from "../e2e/support/stacks.mjs";

assert.equal(process.env.LISP_PERF_GUEST, "yes", "this suite is for make check-vm");

/** Emulation is slow, and the usual rate would lose samples. */
export const slowly = ["-F", "199"];

export const shell = (line, options) => succeed(["sh", "-ec", line], options);

const fileOf = (setting) => `/proc/sys/${setting.replaceAll(".", "/")}`;

/** Changes a setting of the kernel until test `t` ends. */
export function sysctl(t, setting, value) {
  const before = fs.readFileSync(fileOf(setting), "utf8");
  fs.writeFileSync(fileOf(setting), String(value));
  t.after(() => fs.writeFileSync(fileOf(setting), before));
}

/** The start of a command line for an ordinary user with a home, who may use sudo. */
export function newUser() {
  if (execute(["id", "tester"]).status !== 0) {
    shell(`useradd --create-home tester
      echo 'tester ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/tester`);
  }
  const user = ["--reuid=tester", "--regid=tester", "--init-groups", "--reset-env"];
  return ["setpriv", ...user, "env", "LANG=C.UTF-8"];
}

/** Attaches until there are some samples. Adds `stacks` to the result. */
export function attach(prefix, pid, flags = ["--max-samples", "100"]) {
  const result = execute([...prefix, "attach", ...slowly, ...flags, "-f", "folded", String(pid)]);
  return { ...result, stacks: parseFolded(result.stdout) };
}

export const asRoot = [program];

/** The profile is of tests/fixtures/servers/steady.lisp, with its names and callers. */
export function assertSteady({ status, stacks, stdout, stderr }) {
  assert.equal(status, 0, stderr);
  assert.ok(self(stacks, "STEADY::HEAVY") > count(stacks) / 3, stdout + stderr);
  assert.match(stdout, /^SB-THREAD::RUN;.*;STEADY::BUSY-LOOP;STEADY::HEAVY \d+$/m);
}

/**
 * Asserts that wherever the functions of `chain` call each other, none is skipped or out of order,
 * and that the first of them is the outermost unless the stack says that it is cut.
 */
export function assertTrueCallers(stacks, chain) {
  for (const { frames } of stacks) {
    const own = frames.filter((name) => chain.includes(name));
    const first = frames[0] === "[truncated]" && own.length ? chain.indexOf(own[0]) : 0;
    assert.deepEqual(own, chain.slice(first, first + own.length), frames.join(";"));
  }
}

/** The percentage of the samples in `chain` whose stack reaches its thread's root. */
export function wholeShare(stacks, chain) {
  const inChain = (frames) => frames.some((name) => chain.includes(name));
  const isWhole = (frames) =>
    inChain(frames) && frames[0] !== "[truncated]" && !frames.includes("[unknown]");
  return (100 * count(stacks, isWhole)) / count(stacks, inChain);
}

export function assertAtLeast(t, what, value, lowest) {
  t.diagnostic(`${what}: ${Number(value.toFixed(1))}`);
  assert.ok(value >= lowest, `${what}: ${value} is below ${lowest}`);
}
