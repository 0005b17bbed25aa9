// Package LISP-PERF, in Lisps that were started without us. Most cases are in tests/lisp/.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { environment, imageCommand, inImage, lispSuite } from "./support/image.mjs";
import {
  ccl,
  ecl,
  eventually,
  sbcl,
  sbcls,
  scratchFile,
  source,
  start,
  succeed,
} from "./support/lisp-perf.mjs";

const busy = `(defun busy ()
  (loop with end = (+ (get-internal-run-time) (/ internal-time-units-per-second 10))
        while (< (get-internal-run-time) end) do (dotimes (i 100000))))`;

for (const lisp of [...sbcls, ccl, ecl]) {
  for (const suite of ["calls", "trace", "sampling"]) lispSuite(lisp, suite);
}

for (const lisp of sbcls) lispSuite(lisp, "reports");

for (const lisp of [ccl, ecl]) {
  test(`${lisp.label} says that allocation needs SBCL`, lisp.needs(), () => {
    const text = `(handler-case (lisp-perf:with-profiling (:event :alloc))
      (lisp-perf:profiler-error (condition) (princ condition)))`;
    assert.match(inImage(lisp, text).stdout, /needs a threaded SBCL/);
  });
}

for (const lisp of [...sbcls, ccl]) {
  test(`the systems compile without a warning on ${lisp.label}`, lisp.needs(), () => {
    const { stdout } = succeed(lisp.script(path.join(source, "tests/lisp/compile-check.lisp")));
    assert.match(stdout, /: 0 warnings$/m);
  });
}

test("leaving the Lisp writes the profile and removes the agent's files", sbcl.needs(), () => {
  const { cwd, stdout } = inImage(
    sbcl,
    `${busy} (lisp-perf:start-profiling :output-file "p.folded") (busy)
     (format t "~a~%~a" (lisp-perf-agent:journal-path) (lisp-perf-agent:perf-map-path))`,
  );
  assert.match(fs.readFileSync(path.join(cwd, "p.folded"), "utf8"), /COMMON-LISP-USER::BUSY/);
  assert.match(stdout, /^\/tmp\/.*\.dump\n\/tmp\/.*\.map$/);
  assert.deepEqual(stdout.split("\n").filter(fs.existsSync), []);
});

test("Ctrl-C at the REPL does not stop the sampler", sbcl.needs(), async (t) => {
  const text = `${busy} (lisp-perf:start-profiling :output-file "p.folded")
    (handler-case (progn (write-line "waiting") (finish-output) (sleep 100))
      (sb-sys:interactive-interrupt () (busy)))
    (lisp-perf:end-profiling)`;
  const lisp = start(t, imageCommand(sbcl, text), { env: environment, detached: true });
  await lisp.waitFor(/waiting/);
  process.kill(-lisp.child.pid, "SIGINT");
  assert.equal((await lisp.ended).status, 0, lisp.stderr);
  assert.match(fs.readFileSync(path.join(lisp.cwd, "p.folded"), "utf8"), /COMMON-LISP-USER::BUSY/);
});

test(":open gives the file to the browser", sbcl.needs(), async () => {
  const browser = scratchFile("browser", '#!/bin/sh\necho "$1" > "$0.opened"\n');
  fs.chmodSync(browser, 0o755);
  const text = `${busy} (lisp-perf:with-profiling (:output-file "seen.html" :open t) (busy))`;
  inImage(sbcl, text, { env: { ...environment, BROWSER: browser } });
  const opened = `${browser}.opened`;
  await eventually(() => fs.existsSync(opened) && /seen\.html/.test(fs.readFileSync(opened)));
});

test("a package CHUD that exists is left alone", sbcl.needs(), () => {
  const text = `(defpackage "CHUD" (:use)) (ignore-errors (require "CHUD-METERING"))
    (princ (find-symbol "METER" "CHUD"))`;
  assert.equal(inImage(sbcl, text).stdout, "NIL");
});

for (const lisp of sbcls) {
  test(`an image saved while counting goes on counting, on ${lisp.label}`, lisp.needs(), () => {
    const { cwd } = inImage(
      lisp,
      `(defun cells () (make-list 10000)) (lisp-perf:profile cells)
       (sb-ext:save-lisp-and-die "saved.core")`,
    );
    const form = `(progn (cells) (princ (getf (first (lisp-perf:call-counts)) :bytes)))`;
    const options = ["--core", "saved.core", "--noinform", "--no-userinit", "--non-interactive"];
    assert.equal(succeed([lisp.command, ...options, "--eval", form], { cwd }).stdout, "160000");
  });
}
