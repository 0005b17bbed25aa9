// -e alloc, from the command line and in the image.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { lispSuite } from "./support/image.mjs";
import { ccl, ecl, lispPerf, sbcl, sbcls, scratchFile } from "./support/lisp-perf.mjs";
import { parseFolded, total } from "./support/stacks.mjs";

const workload = `
(defvar *sink*)
(declaim (notinline more less))
(defun more () (setf *sink* (make-list 300)))
(defun less () (setf *sink* (make-string 396)))
(defun work () (dotimes (i 50000) (more) (less)))`;
const [more, less] = ["COMMON-LISP-USER::MORE", "COMMON-LISP-USER::LESS"];

/** Runs the workload and then `text`. Adds `stacks`, in bytes, if a profile was written. */
function allocate(lisp, text, flags = []) {
  const command = lisp.script(scratchFile("allocate.lisp", `${workload}\n${text}\n`));
  const output = ["--weights", "-o", "p.folded"];
  const result = lispPerf(["run", "-e", "alloc", ...flags, ...output, "--", ...command]);
  const file = path.join(result.cwd, "p.folded");
  return { ...result, stacks: fs.existsSync(file) && parseFolded(fs.readFileSync(file, "utf8")) };
}

for (const lisp of sbcls) {
  lispSuite(lisp, "allocation");

  test(`run -e alloc finds 3 to 1, and the bytes, on ${lisp.label}`, lisp.needs(), () => {
    const { stacks, status, stdout, stderr } = allocate(lisp, "(work) (princ 42) (exit :code 3)");
    assert.deepEqual([status, stdout], [3, "42"], stderr);
    const bytes = total(stacks, more) + total(stacks, less);
    assert.ok(Math.abs(total(stacks, more) / bytes - 0.75) <= 0.05, stderr);
    assert.ok(Math.abs(bytes / (50000 * 6400) - 1) <= 0.05, `${bytes} bytes`);
    assert.match(stderr, /in COMMON-LISP-USER::MORE/);
  });

  test(`a program that dies of an error is profiled, on ${lisp.label}`, lisp.needs(), () => {
    const { stacks, status, stderr } = allocate(lisp, '(work) (error "broken")');
    assert.equal(status, 1, stderr);
    assert.ok(total(stacks, more) > 200e6, stderr);
  });
}

test("--delay and --duration bound the allocation that is sampled", sbcl.needs(), () => {
  assert.equal(total(allocate(sbcl, "(work)", ["--delay", "1000"]).stacks, more), 0);
  const text = `(loop while (find "lisp-perf timer" (sb-thread:list-all-threads)
                                :key #'sb-thread:thread-name :test #'equal)
                      do (less))
                (work)`;
  assert.equal(total(allocate(sbcl, text, ["--duration", "0.2"]).stacks, more), 0);
});

test("a Lisp that is killed leaves a message and no profile", sbcl.needs(), () => {
  const { stacks, stderr } = allocate(sbcl, "(sb-unix:unix-kill (sb-unix:unix-getpid) 9)");
  assert.match(stderr, /no allocation profile.*--duration/);
  assert.equal(stacks, false);
});

test("a command that is no SBCL is refused before it runs", () => {
  const { status, stdout, stderr } = lispPerf(["run", "-e", "alloc", "--", "echo", "ran"]);
  assert.deepEqual([status, stdout], [125, ""]);
  assert.match(stderr, /only with SBCL/);
});

for (const lisp of [ccl, ecl]) {
  test(`run -e alloc tells ${lisp.label} that it needs SBCL`, lisp.needs(), () => {
    assert.match(allocate(lisp, "").stderr, /only with SBCL/);
  });
}
