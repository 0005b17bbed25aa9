// A Lisp that a wrapper starts gets our code, and nothing that we follow comes to harm.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { agentFiles, takeMap, withAgent } from "./support/agent.mjs";
import {
  ecl,
  eventually,
  execute,
  lispPerf,
  needs,
  program,
  sbcl,
  sbcls,
  scratch,
  scratchFile,
  start,
  succeed,
} from "./support/lisp-perf.mjs";
import { isRunning, startRaw } from "./support/mcp.mjs";
import { asNobody, needsNobody } from "./support/nobody.mjs";
import { forbidding } from "./support/seccomp.mjs";
import { parseFolded, total } from "./support/stacks.mjs";

const PROBE = `(defun probed () (dotimes (i 2000) (setf (get 'probed 'sink) (make-list 300))))
  (probed)
  (format t "pid ~d~%" (sb-unix:unix-getpid))
  (print (list sb-ext:*posix-argv* (with-open-file (f "/dev/null") (sb-sys:fd-stream-fd f))
               (remove "CL_LAUNCH_PID=" (sb-ext:posix-environ) :test #'search)
               (with-open-file (f "/proc/self/status")
                 (loop for line = (read-line f nil) while line
                       when (or (search "Name" line) (search "TracerPid" line)) collect line))))
  (sb-ext:exit :code 7)`;
const probe = scratchFile("probe.lisp", PROBE);
const PROBED = "COMMON-LISP-USER::PROBED";
const shell = (script, ...words) => ["sh", "-c", script, "sh", ...words];
const lispPid = (text) => text.match(/pid (\d+)/)[1];

function executable(name, text) {
  const file = scratchFile(name, text);
  fs.chmodSync(file, 0o755);
  return file;
}

function compiled(name, text) {
  const { cwd } = succeed(["cc", "-x", "c", "-o", name, "-"], { input: text });
  return path.join(cwd, name);
}

/** Runs a command with and without `exec`, which must make no difference. Returns the Lisp's map. */
function mapBehind(command, prefix = []) {
  const cwd = scratch();
  const seen = ({ status, stdout, stderr }) => [status, stdout.replace(/pid \d+/, ""), stderr];
  const result = execute([...prefix, program, "exec", "-q", "--", ...command], { cwd });
  const map = takeMap(lispPid(result.stdout));
  assert.deepEqual(seen(result), seen(execute([...prefix, ...command], { cwd })));
  return map;
}

const EXEC = "#include <unistd.h>\nint main(int n, char **w) { return execv(w[1], w + 1); }";
// As Qlot does it: a first SBCL puts the real one in its place.
const QLOT = scratchFile(
  "qlot.lisp",
  `(defpackage :qlot/cli (:use :cl :sb-alien) (:export #:main)) (in-package :qlot/cli)
   (defun main ()
     (let ((words (cdr (member "exec" sb-ext:*posix-argv* :test #'equal))))
       (alien-funcall (extern-alien "execl" (function int c-string c-string c-string c-string long))
                      (first words) (first words) (second words) (third words) 0)))`,
);
const qlot = [
  sbcl.command,
  "--noinform",
  "--load",
  QLOT,
  "--eval",
  "(qlot/cli:main)",
  "--",
  "exec",
];

for (const [title, tools, command] of [
  ["a shell that execs it", [], () => shell('exec "$@"', ...sbcl.script(probe), "a b", "")],
  ["a shell that waits for it", [], () => shell('cd /; ("$@"); exit $?', ...sbcl.script(probe))],
  ["a script without #!", [], () => [executable("plain", `${sbcl.command} --script ${probe}`)]],
  ["env -S", [], () => [executable("tool", `#!/usr/bin/env -S sbcl --script\n${PROBE}`), "a"]],
  ["a program in C", ["cc"], () => [compiled("ros", EXEC), ...sbcl.script(probe)]],
  ["a Lisp that execs it", [], () => [...qlot, ...sbcl.script(probe)]],
  ["cl-launch", ["cl-launch"], () => ["cl-launch", "--lisp", "sbcl", "--file", probe]],
]) {
  test(`behind ${title}, SBCL gets the agent and sees no difference`, sbcl.needs(...tools), () => {
    assert.ok(mapBehind(command()).includes(PROBED));
  });
}

function folded(flags, command) {
  const result = lispPerf(["run", ...flags, "-o", "p.folded", "--", ...command]);
  const text = fs.readFileSync(path.join(result.cwd, "p.folded"), "utf8");
  return { ...result, stacks: parseFolded(text) };
}

test("-e alloc samples each SBCL of a script, and removes their files", sbcls[1].needs(), () => {
  const both = shell(
    `"$1" --script "$3"; "$2" --script "$3"`,
    ...sbcls.map((l) => l.command),
    probe,
  );
  const { stacks, status, stdout, stderr } = folded(["-e", "alloc", "--weights"], both);
  assert.equal(status, 7, stderr);
  assert.ok(Math.abs(total(stacks, PROBED) / (2 * 2000 * 4800) - 1) < 0.05, stderr);
  for (const [, pid] of stdout.matchAll(/pid (\d+)/g)) assert.equal(takeMap(pid), undefined);
});

test("run names the functions of an ECL behind a script", ecl.needs(), () => {
  const text = `(defun spin () (dotimes (i 2000000))) (spin) (format t "pid ~d~%" (ext:getpid))`;
  const words = ecl.script(scratchFile("spin.lisp", text)).join(" ");
  const { stacks, stdout } = folded([], [executable("start", `#!/bin/sh\n${words}\nexit`)]);
  assert.ok(total(stacks, "COMMON-LISP-USER::SPIN") > 0);
  assert.equal(takeMap(lispPid(stdout)), undefined);
});

test("run does not follow a script to SBCL, whose heap it reads", () => {
  const { stdout } = lispPerf(["run", "--", ...shell("grep TracerPid /proc/$$/status # sbcl")]);
  assert.match(stdout, /TracerPid:\s0/);
});

test("mcp serves and samples a Lisp behind a script", sbcl.needs(), async (t) => {
  const text = `#!/bin/sh\nexec 3>&1 4>&1 5>&1 6>&1 7>&1 8>&1 9>&1\n${sbcl.command} "$@"\nexit`;
  const server = startRaw(t, { ...sbcl, command: executable("start", text) }, []);
  await server.request("initialize", { protocolVersion: "2025-11-25" });
  const pid = await server.lispPid();
  await server.call("eval", { form: "(defun spin () (dotimes (i 200000000)))" });
  await server.call("sprof_start", {});
  await server.call("eval", { form: "(spin)" });
  assert.match((await server.call("sprof_report", {})).content[0].text, /::SPIN/);
  server.child.stdin.end();
  await server.ended;
  assert.equal(isRunning(pid), false);
  assert.deepEqual(agentFiles(pid).filter(fs.existsSync), []);
});

test("exec names the files of a Lisp behind a script, or says that none came", sbcl.needs(), () => {
  const { stdout, stderr } = lispPerf([
    "exec",
    "--",
    ...shell('"$@"; exit', ...sbcl.script(probe)),
  ]);
  takeMap(lispPid(stdout));
  assert.ok(stderr.includes(`names go to /tmp/perf-${lispPid(stdout)}.map`), stderr);
  assert.match(lispPerf(["exec", "--", ...shell("true")]).stderr, /start no Lisp/);
  assert.match(lispPerf(["exec", "--", "/bin/true"]).stderr, /no Lisp names: .*no sign/);
});

test("where ptrace is not allowed, we say so before the command starts", sbcl.needs("cc"), () => {
  // In a sanitized build, the leak check needs ptrace too.
  const without = [...forbidding("ptrace"), "env", "ASAN_OPTIONS=detect_leaks=0", program];
  const command = shell('"$@"; exit', ...sbcl.script(probe));
  const refused = execute([...without, "run", "-e", "alloc", "--", ...command]);
  assert.deepEqual([refused.status, refused.stdout], [125, ""]);
  assert.match(refused.stderr, /^lisp-perf: cannot follow sh .*ptrace is not allowed.*\n$/);
  const { status, stderr } = execute([...without, "exec", "--", ...command]);
  assert.deepEqual([status, stderr], [7, refused.stderr]);
});

test("a debugger in a script can trace its own child", needs("cc"), () => {
  const text =
    "#include <sys/ptrace.h>\nint main(void) { return ptrace(PTRACE_TRACEME, 0, 0, 0); }";
  const { status, stderr } = withAgent(shell('"$@"; exit', compiled("debugger", text), "sbcl"));
  assert.equal(status, 0);
  assert.match(stderr, /no Lisp gets the agent in or behind .*debugger: it may use ptrace/);
});

test("a set-user-ID program in a script keeps its privilege", needsNobody(sbcl.needs()), (t) => {
  const id = path.join(scratch(), "id");
  fs.copyFileSync("/usr/bin/id", id);
  // It becomes another user without privilege, and nobody may read it.
  fs.chownSync(id, 65533, 65533);
  fs.chmodSync(id, 0o4111);
  const command = shell(`${id} -u; "$@"; exec ${id} -u`, ...sbcl.script(probe));
  if (!execute([...asNobody().slice(0, -1), id, "-u"]).stdout.includes("65533")) {
    return t.skip("the folder for scratch files ignores set-user-ID");
  }
  const { stdout, stderr } = execute([...asNobody(), "exec", "-q", "--", ...command]);
  assert.ok(takeMap(lispPid(stdout)).includes(PROBED), stderr);
  assert.match(stdout, /^65533\n[^]*65533\n$/);
  assert.match(stderr, /id takes on other privileges/);
});

test("a Lisp that runs as another user is left as it is", needsNobody(sbcl.needs()), () => {
  const { status, stderr, map } = withAgent([...asNobody().slice(0, -1), ...sbcl.script(probe)]);
  assert.deepEqual([status, map], [7, undefined]);
  assert.match(stderr, /it runs as another user/);
});

test("a followed script gets its signals, stops, and outlives the follower", async (t) => {
  const script = "trap 'echo trapped' USR1; echo ready; while :; do read x && exit $x; done";
  const running = start(t, [program, "exec", "-q", "--", ...shell(script)]);
  await running.waitFor(/ready/);
  const status = () => fs.readFileSync(`/proc/${running.child.pid}/status`, "utf8");
  const follower = Number(status().match(/TracerPid:\s(\d+)/)[1]);
  assert.ok(follower > 0);
  running.child.kill("SIGUSR1");
  await running.waitFor(/trapped/);
  running.child.kill("SIGSTOP");
  await eventually(() => /State:\s[tT]/.test(status()));
  running.child.kill("SIGCONT");
  await eventually(() => /State:\sS/.test(status()));
  process.kill(follower, "SIGKILL");
  await eventually(() => !isRunning(follower));
  running.child.stdin.end("5\n");
  assert.equal((await running.ended).status, 5);
});

test("the follower holds no pipe open for a script that lives on", async (t) => {
  const script = "mkfifo gate; (read x <gate) >/dev/null 2>&1 &";
  const running = start(t, [program, "exec", "-q", "--", ...shell(script)]);
  assert.equal((await running.ended).status, 0);
  fs.writeFileSync(path.join(running.cwd, "gate"), "\n");
});
