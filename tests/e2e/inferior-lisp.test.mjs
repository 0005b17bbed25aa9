// `run` as the Lisp that SLIME or SLY starts, in batch Emacs. Their quit commands kill our group.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { agentFiles } from "./support/agent.mjs";
import { eventually, execute, program, sbcl, scratch } from "./support/lisp-perf.mjs";
import { parseFolded, total } from "./support/stacks.mjs";

const elpa = "/usr/share/emacs/site-lisp/elpa-src";
const slime = fs.existsSync(elpa) && fs.readdirSync(elpa).find((name) => /^slime-\d/.test(name));

for (const [editor, server, folder] of [
  ["slime", "swank", slime ? path.join(elpa, slime) : "/Debian's package slime"],
  ["sly", "slynk", process.env.LISP_PERF_SLY ?? "/the folder that LISP_PERF_SLY names"],
]) {
  test(`the profile is there after ${editor}-quit-lisp`, sbcl.needs("emacs", folder), async () => {
    const command = [program, "run", "-o", "p.folded", "--", sbcl.command, "--no-userinit"];
    const work = "(progn (defun spin () (dotimes (i 300000000))) (spin) (sb-unix:unix-getpid))";
    const session = `(progn
      (require '${editor})
      (setq ${editor}-contribs nil
            ${editor}-lisp-implementations '((profiled (${command.map((word) => JSON.stringify(word)).join(" ")}))))
      (defvar ready nil)
      (add-hook '${editor}-connected-hook (lambda () (setq ready t)))
      (${editor})
      (while (not ready) (accept-process-output nil 0.05))
      (princ (cadr (${editor}-eval '(${server}:eval-and-grab-output "${work}"))))
      (let ((inferior (${editor}-inferior-process)))
        (${editor}-quit-lisp)
        (while (process-live-p inferior) (accept-process-output nil 0.05))))`;
    const env = { ...process.env, HOME: scratch() };
    const emacs = ["emacs", "-Q", "--batch", "-L", folder, "--eval", session];
    const { status, stdout, stderr, cwd } = execute(emacs, { env });
    assert.equal(status, 0, stderr);
    const file = path.join(cwd, "p.folded");
    await eventually(() => fs.existsSync(file));
    assert.ok(total(parseFolded(fs.readFileSync(file, "utf8")), "COMMON-LISP-USER::SPIN") > 0);
    assert.match(stdout, /^\d+/);
    assert.deepEqual(agentFiles(parseInt(stdout)).filter(fs.existsSync), []);
  });
}
