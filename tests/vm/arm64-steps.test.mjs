// An emulator takes interrupts only between blocks of instructions. In this guest each block is one
// instruction, so samples fall inside SBCL's calls and returns, as they do on a real processor.
import assert from "node:assert/strict";
import test from "node:test";
import { startReady } from "../e2e/support/busy.mjs";
import { fixture, sbcl, shared, succeed } from "../e2e/support/lisp-perf.mjs";
import { asNobody, nobody } from "../e2e/support/nobody.mjs";
import { count, parseFolded } from "../e2e/support/stacks.mjs";
import { asRoot, assertAtLeast, assertTrueCallers, sysctl, wholeShare } from "./support.mjs";

const named = (prefix, names) => names.map((name) => `${prefix}::${name}`);
const OWN = named("STACKS", ["TOP", "A", "B", "C", "D"]);
const CALLS = named("WORKLOAD", ["DRIVER", "OUTER", "MIDDLE", "INNER"]);

/** Loads a program, says READY once it has defined `last`, and runs it again and again. */
const repeating = (file, last) => `(progn
  (sb-thread:make-thread
   (lambda () (loop until (and (find-package "${last.split(":")[0]}")
                               (fboundp (read-from-string "${last}")))
                    do (sleep 1))
              (write-line "READY") (finish-output)))
  (load ${JSON.stringify(file)})
  (loop (funcall (read-from-string "${last}"))))`;

for (const [title, file, chain, options] of [
  ["calls.lisp", shared("workloads/calls.lisp"), CALLS, sbcl.needs(shared("workloads"))],
  ["every kind of call and return", fixture("stacks/conventions.lisp"), OWN, {}],
  ["non-local exits", fixture("stacks/exits.lisp"), OWN, {}],
  ["local functions and allocation", fixture("stacks/locals.lisp"), OWN, {}],
]) {
  test(`${title}: root gets exact stacks, and nobody a wrong caller`, options, async (t) => {
    sysctl(t, "kernel.perf_event_paranoid", 2);
    const command = [...nobody, sbcl.command, "--noinform", "--eval", repeating(file, chain[0])];
    const { pid } = await startReady(t, command);
    const sample = (profiler) => {
      const flags = ["-F", "79", "--max-samples", "1200", "-f", "folded", String(pid)];
      const stacks = parseFolded(succeed([...profiler, "attach", ...flags]).stdout);
      // A local function's name holds that of its parent, and the chain has it by its own.
      for (const stack of stacks) {
        stack.frames = stack.frames.map((name) => name.match(/LABELS (\S+) :IN/)?.[1] ?? name);
      }
      assertTrueCallers(stacks, chain);
      assert.ok(count(stacks, (frames) => frames.includes(chain[2])) > 30);
      // Of these functions, only the last allocates in the program with local functions.
      for (const { frames } of stacks.filter(({ frames }) =>
        frames.includes("SB-VM::ALLOC-TRAMP"),
      )) {
        assert.ok(
          !file.endsWith("locals.lisp") || !frames.includes(chain[2]) || frames.includes(chain[4]),
          frames.join(";"),
        );
      }
      return stacks;
    };
    assertAtLeast(t, "percent exact", wholeShare(sample(asRoot), chain), 95);
    sample(asNobody());
  });
}
