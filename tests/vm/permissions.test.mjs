// Each refusal that a kernel setting causes, and each remedy that we print for it, as printed.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { startReady } from "../e2e/support/busy.mjs";
import {
  execute,
  fixture,
  program,
  sbcl,
  scratchFile,
  succeed,
} from "../e2e/support/lisp-perf.mjs";
import { publicCopy } from "../e2e/support/nobody.mjs";
import { count, parseFolded } from "../e2e/support/stacks.mjs";
import { expectWell, steadyFile } from "../e2e/support/steady.mjs";
import { assertSteady, attach, newUser, shell, slowly, sysctl } from "./support.mjs";

const user = newUser();
const plain = [...user, "lisp-perf"];
const withSudo = [...user, "sudo", "lisp-perf"];
const PARANOID = "kernel.perf_event_paranoid";
const YAMA = "kernel.yama.ptrace_scope";
const SHARES = sbcl.script(fixture("stacks/shares.lisp"));
const VERDICT = /^You are spending \d+% of your time in STACKS::LARGE$/m;

const startOwn = (t) => startReady(t, [...user, ...sbcl.script(steadyFile)]);
const run = (prefix, ...flags) => execute([...prefix, "run", ...slowly, ...flags, "--", ...SHARES]);

/** Runs the command that stands in quotes in a message, as root. */
function obey(t, message) {
  const [, command, setting] = message.match(/"(sysctl ([\w.]+)=\d)"/) ?? assert.fail(message);
  sysctl(t, setting, succeed(["sysctl", "-n", setting]).stdout);
  succeed([...user, "sh", "-c", `sudo ${command}`]);
}

/** The start of a command line for a copy of the program with the capabilities in a message. */
function withCapabilities(message) {
  const copy = publicCopy(program);
  const names = [...new Set(message.match(/CAP_\w+/g))];
  succeed(["setcap", `${names.join(",").toLowerCase()}+ep`, copy]);
  return [...user, copy];
}

/** A Lisp of the user's that has loaded the installed ASDF system, and then evaluates `text`. */
const inInstalledImage = (text) => [
  ...user,
  ...sbcl.script(
    scratchFile("image.lisp", `(require "asdf") (asdf:load-system :lisp-perf) ${text}`),
  ),
];

test("at Debian's default, run refuses before the program starts, and sysctl mends that", (t) => {
  const refused = run(plain);
  assert.deepEqual([refused.status > 0, refused.stdout], [true, ""]);
  assert.match(refused.stderr, /^lisp-perf: cannot sample: kernel.perf_event_paranoid is 3; .*\n$/);
  assert.deepEqual(fs.readdirSync(refused.cwd), []);
  obey(t, refused.stderr);
  assert.match(run(plain).stderr, VERDICT);
});

test("sudo mends it too, and the user can open the result", () => {
  assert.match(run(plain).stderr, /or run lisp-perf with sudo/);
  const { stderr, cwd } = run(withSudo);
  assert.match(stderr, VERDICT);
  assert.match(succeed([...user, "head", "-c", "100", "profile.html"], { cwd }).stdout, /html/);
});

test("attach and doctor name the same setting, and dump needs none for sleepers", async (t) => {
  const running = await startOwn(t);
  const refused = attach(plain, running.pid);
  assert.match(refused.stderr, /^lisp-perf: cannot sample: kernel.perf_event_paranoid is 3; .*\n$/);
  const doctor = execute([...plain, "doctor"]);
  assert.equal(doctor.status, 1);
  assert.match(doctor.stdout, /^FAIL +sampling: .*"sysctl kernel.perf_event_paranoid=2"/m);
  assert.match(succeed([...plain, "dump", String(running.pid)]).stdout, /READ-LINE/);
  assertSteady(attach(withSudo, running.pid));
  obey(t, refused.stderr);
  assertSteady(attach(plain, running.pid));
  await expectWell(running);
});

test("the capabilities that are named for another user's process suffice", async (t) => {
  sysctl(t, PARANOID, 2);
  const { pid } = await startReady(t, sbcl.script(steadyFile));
  const refused = attach(plain, pid);
  assert.match(refused.stderr, /belongs to another user.*CAP_PERFMON/);
  const capable = withCapabilities(refused.stderr);
  assertSteady(attach(capable, pid));
  assert.match(succeed([...capable, "dump", String(pid)]).stdout, /READ-LINE/);
  const { stderr } = attach(withCapabilities("CAP_PERFMON CAP_SYS_PTRACE"), pid);
  assert.match(stderr, /cannot read the memory.*CAP_DAC_READ_SEARCH/);
});

test("kernel frames come with the setting that doctor names", (t) => {
  sysctl(t, PARANOID, 2);
  const lines = () => execute([...plain, "doctor", "/bin/false"]).stdout;
  const [, value] = lines().match(/^note +kernel frames: .*perf_event_paranoid=(\d)/m);
  shell(`sysctl ${PARANOID}=${value}`);
  assert.match(lines(), /^ok +kernel frames: sampled/m);
});

for (const scope of [1, 2]) {
  const restrict = (t) => [sysctl(t, PARANOID, 2), sysctl(t, YAMA, scope)];

  test(`under Yama's scope ${scope}, run has names, also through a script`, (t) => {
    restrict(t);
    assert.match(run(plain).stderr, VERDICT);
    const script = ["sh", "-c", '"$@"; true', "sh", ...SHARES];
    const { stderr, status } = execute([...plain, "run", ...slowly, "--", ...script]);
    assert.equal(status, 0);
    assert.match(stderr, scope === 1 ? VERDICT : /cannot read the memory.*ptrace_scope=0/);
  });

  test(`under scope ${scope}, attach gives no wrong name, and each remedy works`, async (t) => {
    restrict(t);
    const running = await startOwn(t);
    const blind = attach(plain, running.pid);
    assert.equal(blind.status, 0);
    assert.doesNotMatch(blind.stdout, /STEADY::/);
    assert.match(blind.stderr, /ptrace_scope is not 0: run lisp-perf as root.*start-agent/);
    assertSteady(attach(withSudo, running.pid));
    const agent = `(lisp-perf:start-agent) (load ${JSON.stringify(steadyFile)})`;
    assertSteady(attach(plain, (await startReady(t, inInstalledImage(agent))).pid));
    obey(t, blind.stderr);
    assertSteady(attach(plain, running.pid));
    await expectWell(running);
  });

  test(`under scope ${scope}, dump, heap and map refuse, and name the setting`, async (t) => {
    restrict(t);
    const { pid } = await startOwn(t);
    for (const command of ["dump", "heap", "map"]) {
      const { status, stderr } = execute([...plain, command, String(pid)]);
      assert.equal(status, 1, command);
      assert.match(stderr, /^lisp-perf: .*kernel.yama.ptrace_scope=0.*\n$/);
    }
    assert.match(execute([...plain, "doctor", "/bin/false"]).stdout, /^note .*ptrace_scope is/m);
  });

  test(`under scope ${scope}, the REPL's profiler has names, and sleepers or a remedy`, (t) => {
    restrict(t);
    const text = `(defun nap () (sleep 2) nil)
      (defun spin () (let ((sum 0)) (dotimes (i 400000000 sum) (setf sum (logxor sum i)))))
      (lisp-perf:with-profiling (:event :wall :frequency 99 :output-file "p.folded") (nap) (spin))`;
    const { cwd, stdout, stderr } = succeed(inInstalledImage(text));
    const stacks = parseFolded(fs.readFileSync(`${cwd}/p.folded`, "utf8"));
    const samplesOf = (name) => count(stacks, (frames) => frames.join().includes(`::${name}`));
    assert.ok(samplesOf("SPIN") > 10, stdout);
    if (scope === 1) assert.ok(samplesOf("NAP") > 100, stdout);
    else assert.match(stdout + stderr, /sleeping threads could not be read.*ptrace_scope=0/);
  });
}
