// `run` leaves the command as it would be without us, and says what went wrong before it starts.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { agentFiles, takeMap } from "./support/agent.mjs";
import { needsNamespaces } from "./support/busy.mjs";
import {
  ccl,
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
  start,
  statistically,
} from "./support/lisp-perf.mjs";
import { isRunning } from "./support/mcp.mjs";
import { asNobody, needsNobody } from "./support/nobody.mjs";
import { childOf } from "./support/processes.mjs";
import { count, parseFolded, profile, total } from "./support/stacks.mjs";

const shell = (script) => ["sh", "-c", script];
const run = (command, flags = [], options) =>
  lispPerf(["run", "--quiet", "-o", "p.json", ...flags, "--", ...command], options);
const read = (folder, name) => fs.readFileSync(path.join(folder, name), "utf8");
const BUSY = "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done";

function lispProgram(text) {
  const common = JSON.stringify(fixture("stacks/common.lisp"));
  return scratchFile("program.lisp", `(load ${common}) (in-package #:stacks) ${text}`);
}

test("input, output, errors and the exit status are the command's", () => {
  const { stdout, stderr, status } = run(shell(`cat; ${BUSY}; echo oops >&2; exit 7`), [], {
    input: "some\ninput",
  });
  assert.deepEqual(
    { stdout, stderr, status },
    { stdout: "some\ninput", stderr: "oops\n", status: 7 },
  );
});

test("descriptors, signal settings, limits, priority and environment are as without us", () => {
  const probe = shell(
    "ls /proc/$$/fd; grep '^Sig[BI]' /proc/self/status; cat /proc/$$/limits; nice; env | sort",
  );
  const cwd = scratch();
  const prelude = shell(`trap '' HUP; ulimit -Sn 200; exec "$@"`).concat("sh");
  const profiled = execute([...prelude, program, "run", "--quiet", "--", ...probe], { cwd });
  assert.equal(profiled.stdout, execute([...prelude, ...probe], { cwd }).stdout);
});

test("we die of the signal that killed the command, after writing its profile", () => {
  const { signal, cwd } = run(shell(`${BUSY}; kill -SEGV $$`));
  assert.equal(signal, "SIGSEGV");
  assert.ok(JSON.parse(read(cwd, "p.json")).events[0].samples > 0);
});

test("our own failures are 125, 126 and 127, and come before the command starts", () => {
  const cases = [
    [["run", "--", "no-such-command"], 127, /no-such-command/],
    [["run", "--", scratchFile("plain", "")], 126, /plain/],
    [["run"], 125, /command to run is missing/],
    [["run", "--fast", "--", "touch", "ran"], 125, /no option --fast/],
    [["run", "-F", "0", "--", "touch", "ran"], 125, /whole number from 1/],
    [["run", "-F", "1000000", "--", "touch", "ran"], 125, /perf_event_max_sample_rate/],
    [["run", "-e", "joules", "--", "touch", "ran"], 125, /no event "joules"/],
    [["run", "-o", "none/p.html", "--", "touch", "ran"], 125, /none\/p.html.*create its folder/],
  ];
  for (const [args, status, message] of cases) {
    const result = lispPerf(args);
    assert.equal(result.status, status, args.join(" "));
    assert.match(result.stderr, message);
    assert.deepEqual(fs.readdirSync(result.cwd), []);
  }
});

test("a run with no samples says why that may be", () => {
  assert.match(run(["true"], ["--delay", "30"]).stderr, /no samples.*--delay/);
  // Sampling ends before the program wakes: its exit takes enough CPU time to be sampled.
  const asleep = run(["sleep", "2"], ["--delay", "0.5", "--duration", "0.5"]);
  assert.match(asleep.stderr, /no samples.*-e wall/);
});

test("children, and their children, are sampled", () => {
  const { cwd } = run(shell(`sh -c '(${BUSY}); ${BUSY}'; ${BUSY}`));
  assert.ok(new Set(JSON.parse(read(cwd, "p.json")).threads.map(({ pid }) => pid)).size >= 3);
});

test("another event can be sampled", sbcl.needs(), () => {
  const script = lispProgram("(define touch () (make-list 3000000)) (touch)");
  const { stacks, saved } = profile(sbcl.script(script), ["-e", "page-faults"]);
  assert.equal(JSON.parse(fs.readFileSync(saved)).events[0].name, "page-faults");
  assert.ok(total(stacks, "STACKS::TOUCH") > 0);
});

test("--delay skips the start, and after --duration the command goes on", sbcl.needs(), () => {
  const script = lispProgram(`
    (defmacro until (seconds)
      \`(loop while (< (get-internal-real-time) (* ,seconds internal-time-units-per-second))
             do (burn 1000)))
    (define early () (until 1)) (define middle () (until 3)) (define late () (until 3.3))
    (early) (middle) (late) (print :finished)`);
  const { stacks, stdout } = profile(sbcl.script(script), ["--delay", "2", "--duration", "0.5"]);
  assert.match(stdout, /FINISHED/);
  assert.equal(total(stacks, "STACKS::EARLY") + total(stacks, "STACKS::LATE"), 0);
  assert.ok(total(stacks, "STACKS::MIDDLE") > 0);
  assert.ok(count(stacks) <= 510);
});

test("-F sets the rate", sbcl.needs(), () => {
  const { stacks, truth } = profile(sbcl.script(fixture("stacks/shares.lisp")), ["-F", "200"]);
  const rate = total(stacks, "STACKS::LARGE") / truth.get("STACKS::LARGE");
  assert.ok(rate > 150 && rate < 300, `${rate} Hz`);
});

test("in a container, the command gets the request to stop", needsNamespaces(sbcl), async (t) => {
  const script = lispProgram(`(unwind-protect (progn (print :ready) (finish-output) (sleep 100))
    (print :cleaned))`);
  const unshare = ["unshare", "--pid", "--mount-proc", "--kill-child"];
  const running = start(t, [...unshare, program, "run", "--", ...sbcl.script(script)]);
  await running.waitFor(/READY/);
  process.kill(childOf(running.child.pid), "SIGTERM");
  await running.ended;
  assert.match(running.stdout, /CLEANED/);
  assert.deepEqual(fs.readdirSync(running.cwd), ["profile.html"]);
});

test("a report can go to the terminal by its name", needs("script"), () => {
  const line = `"${program}" run -q -f json -o /dev/tty -- true`;
  assert.match(execute(["script", "-qec", line, "/dev/null"]).stdout, /"version":/);
});

for (const signal of ["SIGKILL", "SIGTERM"]) {
  test(
    `the profile is written, and the program goes on, when we get ${signal}`,
    sbcl.needs(),
    async (t) => {
      const script = lispProgram(`
      (for-seconds 1/10 (burn 1000)) (format t "pid ~d~%" (sb-unix:unix-getpid)) (finish-output)
      (loop until (probe-file "go") do (sleep 0.01))
      (eval '(define later () (burn 1))) (sb-ext:gc :full t) (later) (print :finished)`);
      const running = start(t, [program, "run", "--", ...sbcl.script(script)]);
      const [, pid] = await running.waitFor(/pid (\d+)\n/);
      const recorder = childOf(running.child.pid);
      running.child.kill(signal);
      await eventually(() => running.child.signalCode === signal);
      await eventually(() => !isRunning(recorder));
      assert.deepEqual(fs.readdirSync(running.cwd), ["profile.html"]);
      assert.deepEqual(agentFiles(pid).filter(fs.existsSync), []);
      fs.writeFileSync(path.join(running.cwd, "go"), "");
      await running.waitFor(/FINISHED/);
    },
  );
}

test("samples that we could not read in time are counted as lost", sbcl.needs(), (t) => {
  const script = lispProgram(`
    (define work () (for-seconds 1 (burn 1000)))
    (print :ready) (finish-output) (read-line) (clock 'work)`);
  const flags = ["-F", "2000", "-o", "p.folded"];
  const measure = async () => {
    const running = start(t, [program, "run", ...flags, "--", ...sbcl.script(script)]);
    await running.waitFor(/READY/);
    const recorder = childOf(running.child.pid);
    process.kill(recorder, "SIGSTOP");
    running.child.stdin.end("\n");
    await running.waitFor(/TRUTH/);
    process.kill(recorder, "SIGCONT");
    await running.ended;
    const stacks = parseFolded(read(running.cwd, "p.folded"));
    assert.ok(total(stacks, "[lost]") > 0);
    assert.match(running.stderr, /samples were lost/);
    return total(stacks, "[lost]") + total(stacks, "STACKS::WORK");
  };
  // On a busy virtual machine the program's clock runs on while the samples do not.
  return statistically(t, measure, (samples) => assert.ok(samples > 1800, `${samples} samples`));
});

for (const lisp of [...sbcls, ccl]) {
  test(`${lisp.label}: a program killed by SIGKILL has its names`, lisp.needs(), async (t) => {
    const script = lispProgram(`
      (define doomed () (for-seconds 3/10 (burn 1000)) (print :ready) (finish-output) (sleep 99))
      (doomed)`);
    const running = start(t, [program, "run", "-o", "p.folded", "--", ...lisp.script(script)]);
    await running.waitFor(/READY/);
    const lispPid = childOf(childOf(running.child.pid));
    assert.ok(fs.existsSync(`/tmp/perf-${lispPid}.map`));
    process.kill(lispPid, "SIGKILL");
    assert.equal((await running.ended).signal, "SIGKILL");
    assert.ok(total(parseFolded(read(running.cwd, "p.folded")), "STACKS::DOOMED") > 200);
    assert.ok(!fs.existsSync(`/tmp/perf-${lispPid}.map`));
    assert.ok(!fs.existsSync(`/tmp/lisp-perf-${lispPid}.dump`));
  });
}

for (const event of ["cpu", "alloc"]) {
  test(`under -e ${event}, we say how to attach to a daemon`, sbcl.needs(), async (t) => {
    const script = scratchFile(
      "daemon.lisp",
      `(require :sb-posix)
       (dotimes (i 2) (unless (zerop (sb-posix:fork)) (exit :code 0 :abort t)) (sb-posix:setsid))
       (format t "daemon ~d~%" (sb-posix:getpid)) (finish-output) (read-line *standard-input* nil)`,
    );
    const command = [program, "run", "-e", event, "--", ...sbcl.script(script)];
    const running = start(t, ["sh", "-c", '"$@"; echo status $?; read line', "sh", ...command]);
    const [, pid] = await running.waitFor(/daemon (\d+)\n/);
    await running.waitFor(/status 0/);
    running.child.stdin.end();
    await running.ended;
    takeMap(pid);
    assert.match(running.stderr, /\(sbcl\) go(es)? on unprofiled; use "lisp-perf attach \d+"/);
  });
}

test("Ctrl-Z stops the command, and fg goes on with it", needs("script", "bash"), async (t) => {
  const running = start(t, ["script", "-qec", "exec bash --norc -i", "/dev/null"]);
  const type = (text) => running.child.stdin.write(text);
  type(`'${program}' run -q -- sh -c 'echo pid $$; read line; exit $line'\n`);
  const [, pid] = await running.waitFor(/pid (\d+)/);
  type("\x1a");
  await running.waitFor(/Stopped/);
  await eventually(() => /\) T /.test(read(`/proc/${pid}`, "stat")));
  type("fg; exit $?\n");
  await eventually(() => /\) S /.test(read(`/proc/${pid}`, "stat")));
  type("6\n");
  assert.equal((await running.ended).status, 6);
});

test("--keep-files leaves the map", sbcl.needs(), () => {
  const script = lispProgram("(define kept () 1) (princ (sb-unix:unix-getpid))");
  const { stdout: pid } = run(sbcl.script(script), ["--keep-files"]);
  assert.match(read("/tmp", `perf-${pid}.map`), /^[0-9a-f]+ [0-9a-f]+ STACKS::KEPT$/im);
  fs.rmSync(`/tmp/perf-${pid}.map`);
  fs.rmSync(`/tmp/lisp-perf-${pid}.dump`);
});

for (const lisp of sbcls) {
  test(`${lisp.label}: Ctrl-C reaches the debugger`, lisp.needs("script"), async (t) => {
    const command = `exec '${program}' run -o p.folded -- '${lisp.command}' --no-userinit`;
    const running = start(t, ["script", "-qec", command, "/dev/null"]);
    const type = (text) => running.child.stdin.write(text);
    type(
      `(load ${JSON.stringify(lispProgram("(define after () (for-seconds 1/5 (burn 99)))"))})\n`,
    );
    type(`(progn (print (* 111 111)) (finish-output) (loop))\n`);
    await running.waitFor(/12321/);
    type("\x03");
    await running.waitFor(/INTERACTIVE-INTERRUPT[^]*0\] /);
    type("(progn (stacks::after) (sb-ext:exit :code 3 :abort t))\n");
    assert.equal((await running.ended).status, 3);
    assert.ok(total(parseFolded(read(running.cwd, "p.folded")), "STACKS::AFTER") > 100);
  });
}

const PPCRE = "/usr/share/common-lisp/source/cl-ppcre/cl-ppcre.asd";

for (const lisp of sbcls) {
  test(`${lisp.label}: the summary has a build and its library`, lisp.needs(PPCRE), () => {
    const script = lispProgram(`
      (require :asdf) (asdf:load-asd ${JSON.stringify(PPCRE)}) (asdf:load-system :cl-ppcre)
      (defvar *text* (format nil "~{~r ~}" (loop for n below 3000 collect n)))
      (for-seconds 3 (cl-ppcre:all-matches "([a-z]+)-(t|f)[a-z]*?e " *text*))`);
    const env = { ...process.env, XDG_CACHE_HOME: scratch() };
    const { stderr } = profile(lisp.script(script), [], { env });
    assert.match(stderr, /^ +\d+% program\.lisp:4: CL-PPCRE:ALL-MATCHES \d+%$/m);
    assert.match(stderr, /^(Not under those:| +\d+%) COMPILE-FILE/m);
    assert.match(stderr, /^By library: .*cl-ppcre \d+%/m);
  });
}

test("every command has help, and there is a version", () => {
  const overview = lispPerfOk(["--help"]).stdout;
  const names = [...overview.matchAll(/^ {2}([a-z]+) {2,}/gm)].map((match) => match[1]);
  for (const name of "run attach report diff annotate top exec map doctor mcp".split(" ")) {
    assert.ok(names.includes(name), name);
    assert.match(lispPerfOk([name, "--help"]).stdout, new RegExp(`^Usage: lisp-perf ${name} `));
  }
  assert.match(lispPerfOk(["--version"]).stdout, /^lisp-perf \d+\.\d+\.\d+\n$/);
  assert.equal(lispPerf(["dance"]).status, 2);
});

// The kernel's allowance is shared by all of a user's profilers, and `nobody` has none running.
test("the rings shrink to fit the limit on locked memory", needsNobody(needs("prlimit")), () => {
  // The kernel's allowance is for each user, so take one that no other test uses.
  const user = asNobody().map((word) => word.replace("=65534", "=65532"));
  const profiler = ["prlimit", "--memlock=0:0", ...user];
  const { stacks } = profile(shell(BUSY), [], { profiler });
  assert.ok(count(stacks) > 0);
});
