// The agent's files are believed only for the process that wrote them, and cost a fork nothing.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { agentFiles, checkGenerations, generations, takeMap } from "./support/agent.mjs";
import { needsNamespaces } from "./support/busy.mjs";
import { program, sbcl, sbcls, scratch, start, succeed } from "./support/lisp-perf.mjs";
import { needsPerf, perfRecord, record, recordLisp, report, userClock } from "./support/perf.mjs";
import { forbidding } from "./support/seccomp.mjs";
import { count, parseFolded, profile, self, total } from "./support/stacks.mjs";

const POSIX = "(require :sb-posix)";
const MOVING = `${POSIX} (setf sb-c::*compile-to-memory-space* :dynamic)`;
const EXEC = [program, "exec", "-q", "--"];
const MONOTONIC = ["-k", "mono"];
const withPerf = { skip: sbcl.needs().skip || needsPerf().skip };
const script = (forms, setup = POSIX, lisp = sbcl) => lisp.script(generations(forms, setup));

/** Defines and calls a function. Two programs that begin so have theirs at the same address. */
const work = (name, seconds) => `(define ${name} () (for-seconds ${seconds} (burn 100))) (${name})`;

/** A form by which the Lisp becomes another command. */
function become(command) {
  const line = `exec ${command.map((word) => `'${word}'`).join(" ")}`;
  return `(sb-alien:alien-funcall
    (sb-alien:extern-alien "execl" (function sb-alien:int ${"sb-alien:c-string ".repeat(5)}))
    "/bin/sh" "sh" "-c" "${line}" nil)`;
}

const READY = '(format t "ready ~d~%" (sb-posix:getpid)) (finish-output)';

/** Starts a command, and returns the ID that it prints with READY. That process ends with `t`. */
async function startServer(t, command) {
  const pid = Number((await start(t, command).waitFor(/ready (\d+)/))[1]);
  t.after(() => {
    process.kill(pid, "SIGKILL");
    takeMap(pid);
  });
  return pid;
}

/** With the heap out of reach, names can only come from files. */
function attachBlind(pid) {
  const attach = [program, "attach", "--max-samples", "100", "-f", "folded", String(pid)];
  const result = succeed([...forbidding("process_vm_readv"), ...attach]);
  return { ...result, stacks: parseFolded(result.stdout) };
}

for (const flags of [[], MONOTONIC]) {
  const clock = flags.join(" ") || "perf's own clock";

  test(`what ran before an exec gets no later name, with ${clock}`, withPerf, (t) => {
    const second = [...EXEC, ...script(work("second-work", 0.1))];
    const command = script(`${work("first-work", 0.4)} ${become(second)}`);
    const { file, map, journal } = recordLisp(t, flags, command);
    const check = (options) => {
      const { stacks, stderr } = report(file, options);
      const named = total(stacks, "STACKS::SECOND-WORK");
      assert.ok(named > 0 && named < self(stacks, "[unknown]"), `${named} samples`);
      assert.match(stderr, /is from another program with the same process ID/);
    };
    check([]);
    check(["--map", journal]);
    fs.rmSync(journal);
    check([]);
    check(["--map", map]);
  });

  test(
    `a child has its parent's names, also of code that it moves, with ${clock}`,
    withPerf,
    (t) => {
      const forms = `(define inherited () (for-seconds 0.1 (burn 100)))
      (let ((child (sb-posix:fork)))
        (cond ((zerop child) (inherited) (churn 100 3 '(burn 25000)) (inherited))
              (t (churn 0 3 '(burn 25000)) (format t "child ~d~%" (sb-posix:wait)))))`;
      const { file, stdout } = recordLisp(t, flags, script(forms, MOVING));
      const child = stdout.match(/child (\d+)/)[1];
      t.after(() => takeMap(child));
      const { stacks, stderr } = report(file, ["--pid", child]);
      const named = checkGenerations(stacks);
      assert.doesNotMatch(JSON.stringify(stacks), /GENERATION-\d"/);
      assert.ok(total(stacks, "COMMON-LISP:LOAD") > count(stacks) / 2);
      if (!flags.length) return;
      assert.ok(named > 95, `${named}% named`);
      assert.ok(total(stacks, "STACKS::INHERITED") > 150);
      assert.doesNotMatch(stderr, /^lisp-perf: (?!wrote)/m);
    },
  );
}

test("a program that follows the agent's in one process gets none of its names", withPerf, (t) => {
  const command = script(`${work("first-work", 0.1)} ${become(script(work("second-work", 0.4)))}`);
  const { file, journal } = recordLisp(t, [], command);
  for (const options of [[], ["--map", journal]]) {
    const { stacks } = report(file, options);
    const named = total(stacks, "STACKS::FIRST-WORK");
    assert.ok(named > 0 && named < self(stacks, "[unknown]"), `${named} samples`);
  }
});

test("attach does not believe the files from before an exec", sbcl.needs("cc"), async (t) => {
  const second = script(`${work("second-work", 0)} ${READY} (loop (second-work))`);
  const pid = await startServer(t, [
    ...EXEC,
    ...script(`${work("first-work", 0)} ${become(second)}`),
  ]);
  const { stacks, stderr } = attachBlind(pid);
  assert.doesNotMatch(JSON.stringify(stacks), /STACKS::/);
  assert.match(stderr, /is from another program with the same process ID/);
});

test("another tool's map from an earlier owner of the ID is not believed", withPerf, (t) => {
  const stale = `echo $$ >pid; echo '0 7fffffffffff STALE' >/tmp/perf-$$.map
    touch -d '1 hour ago' /tmp/perf-$$.map; exec "$@"`;
  const command = ["sh", "-c", stale, "sh", ...script(work("own-work", 0.2))];
  const { file, cwd } = record([...userClock, "-g"], command);
  t.after(() => takeMap(parseInt(fs.readFileSync(path.join(cwd, "pid"), "utf8"))));
  const { stacks, stderr } = report(file);
  assert.equal(total(stacks, "STALE"), 0);
  assert.match(stderr, /is older than the process.*--map/);
});

const inNamespaces = sbcl.needs("cc").skip ? sbcl.needs("cc") : needsNamespaces(sbcl);

test(
  "two PID namespaces that share /tmp do not get each other's names",
  inNamespaces,
  async (t) => {
    const shared = scratch();
    const pids = [];
    for (const name of ["first-work", "second-work"]) {
      // The tests' files are under /tmp, so they are read first.
      const forms = `${work(name, 0)} (lisp-perf-agent:stop-agent :delete-files t)
      (sb-ext:run-program "mount" '("--bind" "${shared}" "/tmp") :search t)
      (assert (lisp-perf-agent:start-agent)) ${READY} (loop (${name}))`;
      const unshare = ["unshare", "--pid", "--mount-proc", "--kill-child"];
      const { child, waitFor } = start(t, [...unshare, ...EXEC, ...script(forms)]);
      await waitFor(/ready 1\n/);
      pids.push(parseInt(fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8")));
    }
    assert.doesNotMatch(JSON.stringify(attachBlind(pids[0]).stacks), /SECOND-WORK/);
    assert.ok(total(attachBlind(pids[1]).stacks, "STACKS::SECOND-WORK") > 50);
  },
);

const asRoot = process.getuid() === 0 ? withPerf : { skip: "needs root" };

test("another user's journal is trusted only if it is the file that was mapped", asRoot, (t) => {
  const { file, journal, map } = recordLisp(t, [], script(work("own-work", 0.1)));
  for (const each of [journal, map]) fs.chownSync(each, 65534, 65534);
  assert.ok(total(report(file).stacks, "STACKS::OWN-WORK") > 0);
  fs.copyFileSync(journal, `${journal}.copy`);
  fs.chownSync(`${journal}.copy`, 65534, 65534);
  fs.renameSync(`${journal}.copy`, journal);
  const { stacks, stderr } = report(file);
  assert.equal(total(stacks, "STACKS::OWN-WORK"), 0);
  assert.match(stderr, /dump was not used: it belongs to another user.*--map/);
  assert.doesNotMatch(stderr, /was found/);
});

for (const lisp of sbcls) {
  test(`${lisp.label}: a child's files hold only what it compiles`, lisp.needs(), () => {
    const forms = `(define before ())
      (dolist (job (list #'before #'collect (lambda () (eval '(defun in-child ())))
                         #'lisp-perf-agent:start-agent))
        (collect)
        (when (zerop (sb-posix:fork)) (funcall job) (sb-ext:exit))
        (print (sb-posix:wait)) (finish-output))`;
    const setup = `${POSIX} (setf sb-c::*compile-to-memory-space* :immobile)`;
    const { stdout, pid } = succeed([...EXEC, ...script(forms, setup, lisp)]);
    const children = stdout.match(/\d+/g);
    const size = (file) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
    const sizes = children.map((child) => agentFiles(child).reduce((n, file) => n + size(file), 0));
    const [, , compiling, whole] = children.map(takeMap);
    assert.doesNotMatch(takeMap(pid), /IN-CHILD/);
    assert.equal(sizes[0], 0);
    assert.ok(sizes[1] < 200_000 && sizes[2] < 4000, `${sizes}`);
    assert.match(compiling, /::IN-CHILD$/m);
    for (const name of [/COMMON-LISP:SORT$/m, /::BEFORE$/m]) assert.match(whole, name);
  });
}

for (const [title, more] of [
  ["has compiled nothing", ""],
  ["has moved its code", "(collect)"],
]) {
  const options = withPerf.skip ? withPerf : sbcl.needs("cc");
  test(`a daemon that ${title} has names from its ended parent`, options, async (t) => {
    const forms = `(define serve () (loop (burn 100)))
      (defun detach ()
        (when (plusp (sb-posix:fork)) (format t "parent ~d~%" (sb-posix:getpid)) (sb-ext:exit))
        ${more} ${READY} (serve))
      (detach)`;
    const running = start(t, [...EXEC, ...script(forms, MOVING)]);
    const pid = Number((await running.waitFor(/ready (\d+)/))[1]);
    t.after(() => {
      process.kill(pid, "SIGKILL");
      [pid, running.child.pid].forEach(takeMap);
    });
    const { cwd } = succeed([...perfRecord, ...userClock, "-g", "-p", `${pid}`, "sleep", "0.2"]);
    for (const { stacks } of [attachBlind(pid), report(path.join(cwd, "perf.data"))]) {
      assert.ok(self(stacks, "STACKS::SERVE") > 0.9 * count(stacks), JSON.stringify(stacks));
    }
    succeed([program, "map", `${pid}`]);
    assert.match(takeMap(pid), /COMMON-LISP:SORT$/m);
  });
}

/** Runs a command with a /tmp of its own, in which what the tests have there is still found. */
function withOwnTmp(options, command) {
  const root = path.dirname(scratch());
  const mount = `exec 3<${root}; mount -t tmpfs -o ${options} tmp /tmp && mkdir -p ${root} &&
    mount --no-canonicalize --bind /proc/self/fd/3 ${root} && exec "$@" 3<&-`;
  return ["unshare", "--mount", "sh", "-c", mount, "sh", ...command];
}

const outsideTmp = (options) =>
  fs.realpathSync(program).startsWith("/tmp/") ? { skip: "the build is under /tmp" } : options;

test("the agent leaves a small /tmp to the program", outsideTmp(inNamespaces), () => {
  // The names come from the heap, so the program must last until a slow build has read that.
  const forms = `${work("own-work", 1)}
    (with-open-file (out "/tmp/data" :direction :output :element-type '(unsigned-byte 8))
      (write-sequence (make-array 7500000 :element-type '(unsigned-byte 8)) out))`;
  const profiler = withOwnTmp("size=8m", [program]);
  const { stacks, stderr } = profile(script(forms), [], { profiler });
  assert.match(stderr, /the agent cannot start.*little space is left/);
  assert.ok(total(stacks, "STACKS::OWN-WORK") > 0);
});

test("a /tmp that runs no code still gets a journal", outsideTmp(inNamespaces), () => {
  const profiler = withOwnTmp("noexec", [...forbidding("process_vm_readv"), program]);
  const { stacks } = profile(script(work("own-work", 0.1)), [], { profiler });
  assert.ok(total(stacks, "STACKS::OWN-WORK") > 0);
});
