// Our BPF programs on Debian's kernel, and what is left where BPF is forbidden.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { startReady } from "../e2e/support/busy.mjs";
import {
  eventually,
  execute,
  program,
  sbcl,
  scratchFile,
  start,
  succeed,
} from "../e2e/support/lisp-perf.mjs";
import { publicCopy } from "../e2e/support/nobody.mjs";
import { count, profile, total } from "../e2e/support/stacks.mjs";
import { startSteady } from "../e2e/support/steady.mjs";
import { asRoot, assertSteady, attach, newUser, sysctl } from "./support.mjs";

// Each thread runs for far less than the 100 ms between its samples.
const brief = scratchFile(
  "brief.lisp",
  `(defun serve () (let ((sum 0)) (declare (fixnum sum))
     (dotimes (i 2000000 sum) (setf sum (logxor sum i)))))
   (loop while (< (get-internal-run-time) (* 8 internal-time-units-per-second))
         do (sb-thread:join-thread (sb-thread:make-thread #'serve)))`,
);
const profileBrief = (profiler) => profile(sbcl.script(brief), ["-F", "10"], { profiler });

function assertSeesShortThreads({ stacks, stderr }) {
  assert.ok(total(stacks, "COMMON-LISP-USER::SERVE") > count(stacks) / 10, stderr);
  assert.ok(total(stacks, "[short threads]") < count(stacks) / 5, stderr);
}

function assertCountsShortThreads({ stacks, stderr }) {
  assert.ok(total(stacks, "[short threads]") > count(stacks) / 3, stderr);
  assert.match(stderr, /\[short threads\] is CPU time that no sample saw/);
}

const programsOf = (pid) =>
  fs
    .readdirSync(`/proc/${pid}/fd`)
    .filter((fd) => /bpf/.test(execute(["readlink", `/proc/${pid}/fd/${fd}`]).stdout));

test("root samples threads that end within a period", () => {
  assertSeesShortThreads(profileBrief(asRoot));
});

test("so does a user with the capabilities that doctor names", (t) => {
  sysctl(t, "kernel.perf_event_paranoid", 2);
  const copy = publicCopy(program);
  succeed(["setcap", "cap_bpf,cap_perfmon+ep", copy]);
  assertSeesShortThreads(profileBrief([...newUser(), copy]));
});

test("an event on a whole CPU takes no sample of another process", async (t) => {
  const { pid } = await startSteady(t);
  await startReady(t, ["sh", "-c", "echo READY; while :; do :; done"]);
  const result = attach(asRoot, pid, ["--max-samples", "300", "--thread-frames"]);
  assert.equal(result.status, 0);
  assert.doesNotMatch(result.stdout, /\[(dash|sh|node)\b/);
  assert.ok(total(result.stacks, "STEADY::HEAVY") > count(result.stacks) / 3);
});

test("a profiler that is killed leaves no program in the kernel", async (t) => {
  const { pid } = await startSteady(t);
  const profiler = start(t, [program, "attach", String(pid)]);
  const loaded = () => fs.readFileSync("/proc/kallsyms", "utf8").includes("_lisp_perf");
  await eventually(() => programsOf(profiler.child.pid).length && loaded());
  profiler.child.kill("SIGKILL");
  await eventually(() => !loaded());
});

test("an ordinary user, to whom Debian forbids BPF, has that time counted", (t) => {
  sysctl(t, "kernel.perf_event_paranoid", 2);
  assert.notEqual(fs.readFileSync("/proc/sys/kernel/unprivileged_bpf_disabled", "utf8"), "0\n");
  assertCountsShortThreads(profileBrief([...newUser(), program]));
});

test("so has root under a filter that forbids it, and doctor says so", async (t) => {
  const filter = ["-p", "SystemCallFilter=~bpf", "-p", "SystemCallErrorNumber=EPERM"];
  const filtered = ["systemd-run", "--quiet", "--pipe", "--same-dir", ...filter, program];
  assertCountsShortThreads(profileBrief(filtered));
  assert.match(execute([...filtered, "doctor", "/bin/false"]).stdout, /^note +short threads/m);
  assertSteady(attach(filtered, (await startSteady(t)).pid));
});
