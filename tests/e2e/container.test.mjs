// A Lisp with the agent, in PID and mount namespaces of its own, seen from the host.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { needsNamespaces, startReady } from "./support/busy.mjs";
import { environment } from "./support/image.mjs";
import { program, sbcls, succeed } from "./support/lisp-perf.mjs";
import { forbidding } from "./support/seccomp.mjs";
import { count, parseFolded, self } from "./support/stacks.mjs";
import { steadyFile } from "./support/steady.mjs";

// The sources may be under /tmp, so the private one is mounted once all has been read.
const forms = [
  '(require "asdf")',
  "(asdf:load-system :lisp-perf)",
  `(defvar *work* (make-string-input-stream (uiop:read-file-string ${JSON.stringify(steadyFile)})))`,
  '(uiop:run-program "mount -t tmpfs tmp /tmp")',
  "(lisp-perf:start-agent)",
  "(load *work*)",
];

for (const lisp of sbcls) {
  const options = lisp.needs("cc").skip ? lisp.needs("cc") : needsNamespaces(lisp);
  test(`the journal of ${lisp.label} is found under its own root`, options, async (t) => {
    const unshare = ["unshare", "--pid", "--mount-proc", "--kill-child"];
    const words = [
      "--no-userinit",
      "--non-interactive",
      ...forms.flatMap((form) => ["--eval", form]),
    ];
    const command = [...unshare, lisp.command, ...words];
    const outer = await startReady(t, command, { cwd: "/", env: environment });
    const pid = fs.readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, "utf8").trim();
    assert.ok(fs.existsSync(`/proc/${pid}/root/tmp/lisp-perf-1.dump`));

    // With the heap out of reach, the names can only be the journal's.
    const flags = ["--max-samples", "200", "-f", "folded", "--thread-frames"];
    const { stdout } = succeed([
      ...forbidding("process_vm_readv"),
      program,
      "attach",
      ...flags,
      pid,
    ]);
    const stacks = parseFolded(stdout);
    assert.ok(self(stacks, "STEADY::HEAVY") > count(stacks) / 2, stdout);
    assert.match(stdout, /first worker.*STEADY::HEAVY/);
  });
}
