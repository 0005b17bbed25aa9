// ECL's compiled code is C in shared objects, which come and go.
import assert from "node:assert/strict";
import test from "node:test";
import { checkGenerations, generations, withAgent } from "./support/agent.mjs";
import { ecl, execute, fixture, scratchFile } from "./support/lisp-perf.mjs";
import { assertShares, profile, total } from "./support/stacks.mjs";

const COMMON = `(load ${JSON.stringify(fixture("stacks/common.lisp"))})`;

test("ecl: a file that is compiled and loaded has its names while it runs", ecl.needs(), () => {
  const unit = scratchFile(
    "unit.lisp",
    `(in-package #:stacks)
     (define large () (for-seconds 3/5 (burn 2000)))
     (defmethod area ((side integer)) (for-seconds 1/5 (burn 2000)))
     (define small () (area 1))
     (define sorting () (for-seconds 1/10 (sort (loop repeat 10000 collect (random 99)) #'<)))
     (clock 'large) (clock 'small) (sorting)`,
  );
  const main = scratchFile("main.lisp", `${COMMON} (load (compile-file "${unit}"))`);
  const { stacks, truth } = profile(ecl.script(main));
  assertShares(stacks, truth, 5);
  assert.ok(total(stacks, "(COMMON-LISP:METHOD STACKS::AREA (COMMON-LISP:INTEGER))") > 0);
  assert.ok(total(stacks, "COMMON-LISP:SORT") > 0);
});

test("ecl: libraries that are unloaded leave no wrong name", ecl.needs(), () => {
  const program = generations("(churn 0 5 '(burn 20000))");
  const { stacks, truth } = profile(ecl.script(program), ["--no-pin"]);
  checkGenerations(stacks);
  assert.equal(truth.size, 5);
  for (const name of truth.keys()) assert.ok(total(stacks, name) > 0, name);
});

test("ecl: a program sees no difference", ecl.needs(), () => {
  const text = `(print (list (ext:command-args) ext:*unprocessed-ecl-command-args* *package*
                             *features* *gensym-counter* *modules*))
                (ext:quit 7)`;
  const command = [...ecl.script(scratchFile("probe.lisp", text)), "argument"];
  const { status, stdout, stderr, map } = withAgent(command);
  assert.deepEqual([status, stdout, stderr], [7, execute(command).stdout, ""]);
  assert.match(map, / COMMON-LISP:SORT$/m);
});
