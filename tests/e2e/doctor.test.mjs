// doctor, and the refusals that can be provoked without changing a setting of the kernel.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { needsNamespaces } from "./support/busy.mjs";
import * as support from "./support/lisp-perf.mjs";
import { asNobody, needsNobody } from "./support/nobody.mjs";
import { forbidding } from "./support/seccomp.mjs";
import { startSteady } from "./support/steady.mjs";

const { execute, lispPerf, needs, program, sbcl, scratch, start, succeed } = support;

const CHECKS = [
  "names of new code",
  "names after a collection",
  "whole stacks",
  ...["multiple values", "in C", "subprimitive", "6 arguments", "the collector", "asleep"],
];

function assertPasses({ status, stdout }) {
  assert.equal(status, 0, stdout);
  assert.match(stdout, /^ok +versions: lisp-perf \S+ on Linux \d.*, as (root|an ordinary user)$/m);
  for (const check of CHECKS) assert.match(stdout, new RegExp(`^ok .*${check}: right in `, "m"));
}

for (const lisp of [...support.sbcls, support.ccl, support.ecl]) {
  test(`doctor passes ${lisp.label}`, lisp.needs(), () => {
    assertPasses(lispPerf(["doctor", lisp.command]));
  });
}

test("doctor passes without privilege", needsNobody(sbcl.needs()), () => {
  assertPasses(execute([...asNobody(), "doctor", sbcl.command]));
});

test("doctor says when it found no Lisp to test", () => {
  const { status, stdout } = lispPerf(["doctor"], { env: { ...process.env, PATH: scratch() } });
  assert.equal(status, 0);
  assert.match(stdout, /^note +self-test: not run/m);
});

test("doctor fails a Lisp that is missing, is none, or cannot start", sbcl.needs(), () => {
  const wrongCore = { env: { ...process.env, SBCL_HOME: scratch() } };
  fs.writeFileSync(path.join(wrongCore.env.SBCL_HOME, "sbcl.core"), "not a core");
  for (const [lisp, pattern, options] of [
    ["no-such-lisp", /^FAIL +no-such-lisp: .*is it on PATH/m],
    ["true", /^FAIL +true: it is not SBCL, CCL or ECL; /m],
    ["sbcl", /^FAIL +sbcl: .*; /m, wrongCore],
  ]) {
    const { status, stdout } = lispPerf(["doctor", lisp], options);
    assert.match(stdout, pattern);
    assert.equal(status, 1);
  }
});

/** Options for a command that finds an SBCL which evaluates `form` once the self-test is loaded. */
function spoiledBy(form) {
  const home = scratch();
  const spoiler = `(sb-int:encapsulate 'load 'test
      (lambda (load &rest arguments)
        (prog1 (apply load arguments)
          (when (find-package "SELF-TEST")
            (eval (read-from-string "${form.replaceAll('"', '\\"')}"))))))
    (save-lisp-and-die "sbcl.core")`;
  succeed(sbcl.script(support.scratchFile("save.lisp", spoiler)), { cwd: home });
  return { env: { ...process.env, SBCL_HOME: home } };
}

test("doctor passes without privilege where memory is slow", needsNobody(sbcl.needs()), () => {
  // Random bytes stand for page faults: they take most of the check's time, in the kernel.
  const form = `(defun self-test::consing ()
    (alien-funcall (extern-alien "getrandom" (function long (* char) long int))
                   (load-time-value (make-alien char 3000000)) 3000000 0)
    (setf self-test::*result* (loop for turn below 200000 collect turn)))`;
  assertPasses(execute([...asNobody(), "doctor", "sbcl"], spoiledBy(form)));
});

test("doctor fails a Lisp that drops a caller, and shows the stack", sbcl.needs(), () => {
  const form = "(setf (fdefinition 'self-test::in-c-caller) #'self-test::in-c)";
  const { status, stdout } = lispPerf(["doctor", "sbcl"], spoiledBy(form));
  assert.deepEqual(
    stdout.match(/^FAIL.* right in \d+/gm),
    ["FAIL  sbcl: stacks in C: right in 0"],
    stdout,
  );
  assert.match(stdout, /^note +sbcl: a wrong stack: .*RUN-CHECK;SELF-TEST::IN-C;.*rand/m);
  assert.match(stdout, /^note +sbcl: the run printed: SBCL \d/m);
  assert.equal(status, 1);
});

test("doctor fails a /tmp that cannot be written", needsNamespaces(sbcl), () => {
  const script =
    'exec 3< "$0" && mount -t tmpfs -o ro tmp /tmp && exec /proc/self/fd/3 doctor true';
  const { status, stdout } = execute(["unshare", "--mount", "sh", "-c", script, program], {
    cwd: "/",
  });
  assert.match(stdout, /^FAIL +\/tmp: Read-only file system; .*make it writable/m);
  assert.equal(status, 1);
});

test("a seccomp filter against sampling is named, with a remedy", needs("cc"), () => {
  const filtered = [...forbidding("perf_event_open"), program];
  const remedy = /seccomp filter forbids perf_event_open; .*PERFMON/;
  const attach = execute([...filtered, "attach", String(process.pid)]);
  assert.equal(attach.status, 1);
  assert.match(attach.stderr, remedy);
  const doctor = execute([...filtered, "doctor"]);
  assert.equal(doctor.status, 1);
  assert.match(doctor.stdout, remedy);
});

test("a seccomp filter against reading the heap is named", sbcl.needs("cc"), async (t) => {
  const filtered = [...forbidding("process_vm_readv"), program];
  const { pid } = await startSteady(t);
  const { stderr } = succeed([...filtered, "attach", "--duration", "0.5", String(pid)]);
  assert.match(stderr, /seccomp/);
  assert.match(
    execute([...filtered, "doctor", "true"]).stdout,
    /^note .*process_vm_readv is refused/m,
  );
});

test(
  "too little locked memory is refused with a remedy",
  needsNobody(needs("prlimit")),
  async (t) => {
    // The kernel's allowance is for each user, so take one that no other test uses.
    const nobody = asNobody();
    const user = nobody.slice(0, -1).map((word) => word.replace("65534", "65533"));
    const sleeper = start(t, [...user, "sh", "-c", "echo up; exec sleep 999"]);
    await sleeper.waitFor(/up/);
    const limited = ["prlimit", "--memlock=0", ...user, nobody.at(-1)];
    for (let profilers = 0; profilers < 16; profilers++) {
      const profiler = start(t, [...limited, "attach", "--control", String(sleeper.child.pid)]);
      await profiler.waitFor(/ready|lisp-perf:/);
      if (profiler.stdout) continue;
      assert.equal((await profiler.ended).status, 1);
      assert.match(profiler.stderr, /locked memory.*ulimit -l.*kernel\.perf_event_mlock_kb/);
      assert.match(execute([...limited, "doctor"]).stdout, /^FAIL +sampling: .*locked memory/m);
      return;
    }
    t.skip("this kernel's settings allow more locked memory than the test uses");
  },
);
