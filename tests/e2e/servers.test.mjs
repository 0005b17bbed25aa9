// Servers as they are run: a thread for each request, forked workers, other programs on the same
// CPUs, and namespaces. With privilege whole CPUs are sampled, and without it each thread.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import test from "node:test";
import {
  eventually,
  execute,
  fixture,
  program,
  sbcl,
  sbcls,
  scratch,
  scratchFile,
  start,
  statistically,
  succeed,
} from "./support/lisp-perf.mjs";
import { asNobody, needsNobody, nobody, publicCopy } from "./support/nobody.mjs";
import {
  assertShares,
  count,
  parseFolded,
  parseTruth,
  periodAt,
  percent,
  profile,
  total,
} from "./support/stacks.mjs";

const SHORT = "[short threads]";
const SAMPLES_A_SECOND = 1e9 / periodAt();

function needsBpf(options) {
  if (process.getuid() !== 0) return { skip: "only root can sample whole CPUs" };
  if (!fs.existsSync("/sys/kernel/btf/vmlinux")) return { skip: "the kernel has no BTF" };
  const hasLibrary = fs.readFileSync(program).includes("bpf_prog_load");
  return hasLibrary ? options : { skip: "lisp-perf was built without libbpf" };
}

const root = { label: "root", prefix: [], profiler: () => [program], needs: needsBpf };
const ordinary = { label: "nobody", prefix: nobody, profiler: asNobody, needs: needsNobody };

let copy;
function publicFixture(relative) {
  if (!copy) {
    copy = scratch();
    for (const folder of ["servers", "stacks"]) {
      fs.renameSync(publicCopy(fixture(folder)), path.join(copy, folder));
    }
  }
  return path.join(copy, relative);
}

const lispProgram = (text) =>
  scratchFile(
    "server.lisp",
    `(load ${JSON.stringify(publicFixture("stacks/common.lisp"))}) (in-package #:stacks)
     (defun say (word) (print word) (finish-output))
     (defun await () (read-line *standard-input* nil))
     (defmacro c (name &rest arguments)
       \`(sb-alien:alien-funcall
          (sb-alien:extern-alien ,name (function sb-alien:int ,@(mapcar #'first arguments)))
          ,@(mapcar #'second arguments)))
     ${text}`,
  );

async function serve(t, command) {
  const server = start(t, command);
  await server.waitFor(/UP/);
  return server;
}

/** Profiles from a line of input to `server` until it says DONE, or what `until` matches. */
async function attach(t, server, { profiler = [program], flags = [], until = /DONE/, ready } = {}) {
  const outputs = ["-o", "p.folded", "-o", "p.json"];
  const pid = String(server.child.pid);
  const running = start(t, [...profiler, "attach", "--control", ...outputs, ...flags, pid]);
  await running.waitFor(/^ready$/m);
  await ready?.(running);
  server.child.stdin.write("\n");
  await server.waitFor(until);
  running.child.stdin.write("stop\n");
  assert.equal((await running.ended).status, 0, running.stderr);
  const read = (name) => fs.readFileSync(path.join(running.cwd, name), "utf8");
  return { stacks: parseFolded(read("p.folded")), text: read("p.json"), stderr: running.stderr };
}

const processesOf = (text) => new Set(JSON.parse(text).threads.map((thread) => thread.pid));
const descriptorsOf = ({ child }) => fs.readdirSync(`/proc/${child.pid}/fd`).length;

for (const lisp of sbcls) {
  const requests = () => lisp.script(publicFixture("servers/requests.lisp"));

  test(`${lisp.label}: short threads get their share and names`, needsBpf(lisp.needs()), (t) => {
    const measure = () => profile(requests(), ["--by", "thread"]);
    return statistically(t, measure, ({ stacks, truth }) => {
      assertShares(stacks, truth, 5);
      assert.equal(total(stacks, SHORT), 0);
      const serving = stacks.filter(({ frames }) => frames.includes("STACKS::SERVE"));
      const named = percent(serving, (frames) => frames[0] === "[thread request *]");
      assert.ok(named >= 95, `${named}% of the requests' samples have their thread's name`);
    });
  });
}

test("a thread's first instant has a whole stack of its own", needsBpf(sbcl.needs()), () => {
  // Threads that come one by one use a stack again. In a crowd each has a fresh one, of which the
  // kernel copies nothing.
  const script = lispProgram(`
    (dotimes (i 5000) (sb-thread:join-thread (sb-thread:make-thread #'values)))
    (dotimes (crowd 30)
      (let* ((gate (sb-thread:make-semaphore))
             (threads (loop repeat 100 collect (sb-thread:make-thread #'sb-thread:wait-on-semaphore
                                                                      :arguments gate))))
        (sb-thread:signal-semaphore gate 100)
        (mapc #'sb-thread:join-thread threads)))`);
  const { stacks } = profile(sbcl.script(script), ["-F", "4000"]);
  const newborn = stacks.filter(({ frames }) => frames.includes("ret_from_fork"));
  const inClone = newborn.filter(({ frames }) => frames.some((name) => /^_*clone3?$/.test(name)));
  assert.ok(count(inClone) > 0);
  for (const { frames } of inClone) assert.match(frames[0], /^_*clone3?$/);
});

test("without privilege, the time of short threads is counted", needsNobody(sbcl.needs()), (t) => {
  const measure = async () => {
    const requests = sbcl.script(publicFixture("servers/requests.lisp"));
    const server = await serve(t, [...nobody, ...requests]);
    const result = await attach(t, server, { profiler: asNobody(), until: /CPU .*\n/ });
    assert.match(result.stderr, /\[short threads\] is CPU time .* 1 ms;.* sudo/);
    return { ...result, stdout: server.stdout };
  };
  return statistically(t, measure, ({ stacks, stdout }) => {
    const used = Number(stdout.match(/CPU (.*)/)[1]);
    const ratio = count(stacks) / SAMPLES_A_SECOND / used;
    assert.ok(ratio > 0.9 && ratio < 1.1, `the profile has ${ratio} of the CPU time`);
    const seen = total(stacks, SHORT) + total(stacks, "STACKS::SERVE");
    assert.ok(seen / SAMPLES_A_SECOND > 0.9 * parseTruth(stdout).get("STACKS::SERVE"));
  });
});

test("time in the kernel is not called short threads", needsNobody({}), () => {
  const copying = ["timeout", "0.5", "dd", "if=/dev/zero", "of=/dev/null", "bs=512"];
  const command = ["sh", "-c", '"$@"; true', "sh", ...copying];
  const { stacks, stderr } = profile(command, [], { profiler: asNobody() });
  assert.equal(total(stacks, SHORT), 0);
  assert.match(stderr, /System time, which was not sampled/);
});

test("with privilege, threads take no descriptors", needsBpf(sbcl.needs()), async (t) => {
  const counts = [];
  for (const threads of [0, 200]) {
    const script = lispProgram(`
      (dotimes (i ${threads}) (sb-thread:make-thread #'sleep :arguments 99))
      (say :up) (await) (say :done) (await)`);
    const ready = (profiler) => counts.push(descriptorsOf(profiler));
    await attach(t, await serve(t, sbcl.script(script)), { ready });
  }
  assert.ok(Math.abs(counts[1] - counts[0]) <= 3, `${counts}`);
});

for (const event of ["cpu", "wall"]) {
  test(
    `-e ${event}: nothing of a stranger is in the profile`,
    needsBpf(sbcl.needs()),
    async (t) => {
      const stranger = path.join(scratch(), "stranger");
      fs.copyFileSync("/bin/sh", stranger);
      start(t, [stranger, "-c", 'while :; do "$0" -c :; done', stranger]);
      const script = lispProgram(`
      (define work () (for-seconds 3/10 (burn 1000)))
      (say :up) (await) (work) (say :done) (await)`);
      const server = await serve(t, sbcl.script(script));
      const { stacks, text } = await attach(t, server, { flags: ["-e", event] });
      assert.ok(total(stacks, "STACKS::WORK") > 0);
      assert.deepEqual(processesOf(text), new Set([server.child.pid]));
      assert.doesNotMatch(text, /stranger/);
    },
  );
}

for (const user of [root, ordinary]) {
  const { label, prefix } = user;

  test(
    `${label}: attach takes the workers that were there`,
    user.needs(sbcl.needs()),
    async (t) => {
      const ours = user.profiler().at(-1);
      const script = lispProgram(`
      (define grandchild () (for-seconds 2/10 (burn 1000)))
      (define child () (for-seconds 2/10 (burn 1000)))
      (defun worker (function)
        (when (zerop (c "fork")) (funcall function) (sb-ext:exit :abort t)))
      (defun work (name) (loop until (probe-file "go") do (sleep 0.01)) (funcall name))
      (defun reap () (c "wait" (sb-alien:unsigned 0)))
      (worker (lambda () (worker (lambda () (say :up) (work 'grandchild))) (work 'child) (reap)))
      (sb-ext:run-program ${JSON.stringify(ours)} '("mcp") :input :stream :wait nil)
      (say :all) (await) (open "go" :direction :output) (reap) (say :done) (await)`);
      const server = await serve(t, [...prefix, ...sbcl.script(script)]);
      t.after(() => fs.writeFileSync(path.join(server.cwd, "go"), ""));
      await server.waitFor(/ALL/);
      const profiler = [...user.profiler().slice(0, -1), ours];
      const { stacks, text } = await attach(t, server, { profiler, flags: ["-e", "wall"] });
      assert.ok(total(stacks, "STACKS::CHILD") > 100);
      assert.ok(total(stacks, "STACKS::GRANDCHILD") > 100);
      assert.equal(processesOf(text).size, 3);
    },
  );

  test(
    `${label}: a Lisp whose main thread has ended has names`,
    user.needs(sbcl.needs()),
    async (t) => {
      const script = lispProgram(`
      (define work () (for-seconds 3/10 (burn 1000)))
      (sb-thread:make-thread (lambda () (await) (work) (say :done) (sleep 99)))
      (say :up) (c "syscall" (sb-alien:long #+x86-64 60 #-x86-64 93) (sb-alien:long 0))`);
      const server = await serve(t, [...prefix, ...sbcl.script(script)]);
      await eventually(() =>
        /\) Z /.test(fs.readFileSync(`/proc/${server.child.pid}/stat`, "utf8")),
      );
      const { stacks } = await attach(t, server, { profiler: user.profiler() });
      assert.ok(total(stacks, "STACKS::WORK") > 200);
    },
  );
}

test("a thread that was there before us may exec", needsBpf(sbcl.needs()), async (t) => {
  const next = lispProgram("(define work () (for-seconds 3/10 (burn 1000))) (work) (say :done)");
  const words = [sbcl.command, ...sbcl.script(next)].map((word) => JSON.stringify(word));
  const script = lispProgram(`
    (sb-thread:make-thread
     (lambda () (await)
       (c "execl" ${words.map((word) => `(sb-alien:c-string ${word})`).join(" ")} (sb-alien:long 0))))
    (say :up) (sleep 99)`);
  const { stacks } = await attach(t, await serve(t, sbcl.script(script)));
  assert.ok(total(stacks, "STACKS::WORK") > 150);
});

function needsToUnshare(flag, ...programs) {
  const options = sbcl.needs("unshare", ...programs);
  if (options.skip || execute(["unshare", flag, "--fork", "true"]).status === 0) return options;
  return { skip: `unshare ${flag} is refused` };
}

test("run works inside a time namespace", needsToUnshare("--time"), () => {
  const script = lispProgram("(define work () (for-seconds 3/10 (burn 1000))) (work)");
  const profiler = ["unshare", "--time", "--monotonic", "86400", "--fork", program];
  const { stacks } = profile(sbcl.script(script), [], { profiler });
  assert.ok(total(stacks, "STACKS::WORK") > 200);
});

test("run works inside a PID namespace", needsBpf(needsToUnshare("--pid")), () => {
  const profiler = ["unshare", "--pid", "--fork", "--mount", "--mount-proc", "sh", "-c"];
  profiler.push('"$@"; exit $?', "sh", program);
  const { stacks } = profile(sbcl.script(fixture("servers/requests.lisp")), [], { profiler });
  assert.ok(total(stacks, "STACKS::SERVE") > 200);
});

for (const user of [root, ordinary]) {
  const cpuset = fs.existsSync("/proc/self/cpuset") && fs.readFileSync("/proc/self/cpuset", "utf8");
  const options =
    cpuset && os.availableParallelism() > 1 && os.availableParallelism() === os.cpus().length
      ? user.needs(needsToUnshare("--mount", "taskset"))
      : { skip: "it takes cpusets, and all of several CPUs" };
  test(`${user.label}: only the cpuset is sampled, also as it grows`, options, async (t) => {
    const cgroups = scratch();
    const list = path.join(cgroups, cpuset.trim(), "cpuset.cpus.effective");
    fs.mkdirSync(path.dirname(list), { recursive: true });
    fs.writeFileSync(list, "0\n");
    const script = lispProgram(`
      (define work () (for-seconds 3/10 (burn 1000))) (say :up) (await) (work) (say :done) (await)`);
    const server = await serve(t, ["taskset", "-c", "0", ...user.prefix, ...sbcl.script(script)]);
    const mount = 'mount --bind "$0" /sys/fs/cgroup && exec "$@"';
    const profiler = ["unshare", "--mount", "sh", "-c", mount, cgroups, ...user.profiler()];
    const ready = async (running) => {
      const before = descriptorsOf(running);
      fs.writeFileSync(list, "0-1\n");
      succeed(["taskset", "-apc", "1", String(server.child.pid)]);
      await eventually(() => descriptorsOf(running) >= before + 7);
    };
    const { stacks } = await attach(t, server, { profiler, ready });
    assert.ok(total(stacks, "STACKS::WORK") > 200);
  });
}
