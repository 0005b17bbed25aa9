// ECL's compiled code is C in shared objects, which come and go. What it loads as source is bytecode.
import assert from "node:assert/strict";
import test from "node:test";
import { checkGenerations, generations, withAgent } from "./support/agent.mjs";
import { ecl, execute, fixture, lispPerfOk, scratchFile } from "./support/lisp-perf.mjs";
import { assertShares, count, profile, total } from "./support/stacks.mjs";

const COMMON = `(load ${JSON.stringify(fixture("stacks/common.lisp"))})`;

// By the thread's own clock: that of the process also counts the work of the agent's thread.
const SCHEDSTAT = "/proc/thread-self/schedstat";
const CLOCK_BOTH = `(defun thread-time ()
    (with-open-file (in "${SCHEDSTAT}")
      (floor (* (read in) internal-time-units-per-second) 1000000000)))
  (clock 'large #'thread-time) (clock 'small #'thread-time)`;
const needsClock = ecl.needs(SCHEDSTAT);

test("ecl: a file that is compiled and loaded has its names while it runs", needsClock, () => {
  const unit = scratchFile(
    "unit.lisp",
    `(in-package #:stacks)
     (define large () (for-seconds 3/5 (burn 2000)))
     (defmethod area ((side integer)) (for-seconds 1/5 (burn 2000)))
     (define small () (area 1))
     (define sorting () (for-seconds 1/10 (sort (loop repeat 10000 collect (random 99)) #'<)))
     ${CLOCK_BOTH} (sorting)`,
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

const profileSource = (forms) => profile(ecl.script(scratchFile("main.lisp", COMMON + forms)));

/** The distinct stacks, with only the frames of package STACKS, and no package prefixes. */
function ownStacks(stacks) {
  const own = ({ frames }) => frames.filter((frame) => frame.includes("STACKS::")).join(";");
  return new Set(stacks.map((stack) => own(stack).replaceAll(/STACKS::|COMMON-LISP:/g, "")));
}

test("ecl: bytecode has its shares, and the verdict names it", needsClock, () => {
  const { stacks, truth, stderr, saved } = profileSource(`(in-package #:stacks)
    (define large () (for-seconds 3/5 (burn 5)))
    (define small () (for-seconds 1/5 (burn 5)))
    ${CLOCK_BOTH}`);
  assertShares(stacks, truth, 5);
  for (const summary of [stderr, lispPerfOk(["report", saved]).stderr]) {
    assert.match(summary, /^You are spending [5-8]\d% of your time in STACKS::LARGE$/m);
    assert.match(summary, /goes to the interpreter, from STACKS::LARGE/);
  }
});

test("ecl: each kind of bytecode function has its name", ecl.needs(), () => {
  const found = ownStacks(profile(ecl.script(fixture("names/bytecode.lisp"))).stacks);
  const countdown = "(LABELS COUNTDOWN :IN OUTER)";
  for (const stack of [
    "PLAIN",
    "(SETF PLACE)",
    "EXPANDER",
    `OUTER;(LAMBDA (ITEM &OPTIONAL STEP) :IN OUTER);${countdown};${countdown};(FLET HELPER :IN OUTER)`,
    "(LAMBDA NIL :IN MAKE-CLOSURE)",
    "OVER-TOPLEVEL;(FLET HIDDEN)",
    "NESTED",
    "(METHOD AREA :AROUND (NUMBER));(METHOD AREA (INTEGER))",
    "(METHOD TURN)",
    "CHANGING;PLAIN",
    "CHANGING;NESTED",
  ]) {
    assert.ok(found.has(stack), `${stack} is not among\n${[...found].join("\n")}`);
  }
});

test("ecl: a call that has just begun does not get the name of the last", ecl.needs(), () => {
  const { stacks } = profileSource(`(in-package #:stacks)
    (defun left-leaf ()) (defun left () (left-leaf))
    (defun right-leaf ()) (defun right () (right-leaf))
    (for-seconds 1 (dotimes (turn 1000) (left) (right)))`);
  const possible = ["", "LEFT", "LEFT;LEFT-LEAF", "RIGHT", "RIGHT;RIGHT-LEAF"];
  const whole = stacks.filter(({ frames }) => frames[0] !== "[truncated]");
  const found = [...ownStacks(whole)].filter((stack) => stack !== "FOR-SECONDS");
  assert.deepEqual(found.sort(), possible);
});

for (const flags of [[], ["--no-pin"]]) {
  test(`ecl: bytecode that is dropped leaves no wrong name ${flags}`.trim(), ecl.needs(), () => {
    // The forms that EVAL runs have no name, and take the addresses that are free.
    const forms = "(churn 0 20 '(for-seconds 1/25 (eval '(burn 1))))";
    const program = generations(forms, "(push :bytecode *features*)");
    const { stacks, truth } = profile(ecl.script(program), flags);
    checkGenerations(stacks);
    const named = [...truth.keys()].filter((name) => total(stacks, name) > 0);
    assert.ok(named.length >= (flags.length ? 5 : 20), `only ${named}`);
  });
}

test("ecl: samples in GMP's assembly code keep their callers", ecl.needs(), () => {
  const { stacks } = profileSource(`(in-package #:stacks)
    (define scale (number) (for-seconds 1/2 (dotimes (turn 100) (* number 12345))))
    (scale (ash 1 20000))`);
  const inGmp = (frames) => frames.at(-1).startsWith("__gmpn_");
  const rooted = count(stacks, (frames) => inGmp(frames) && frames.includes("STACKS::SCALE"));
  assert.ok(rooted > count(stacks, inGmp) / 2, `${rooted} of ${count(stacks, inGmp)}`);
});

test("ecl: time in the collector counts as GC, with or without its symbols", ecl.needs(), () => {
  const { stderr } = profileSource(`(in-package #:stacks)
    (defvar *kept* (make-list 500000))
    (for-seconds 1/2 (setf (car *kept*) (make-list 100000)))`);
  assert.match(stderr, /GC [1-9]\d/);
});

test("ecl: a program sees no difference", ecl.needs(), () => {
  const text = `(print (list (ext:command-args) ext:*unprocessed-ecl-command-args* *package*
                             *features* *gensym-counter* *modules*))
                (ext:quit 7)`;
  const command = [...ecl.script(scratchFile("probe.lisp", text)), "argument"];
  const expected = execute(command).stdout;
  // QUIT ends the agent's thread wherever it is, which differs from run to run.
  for (let run = 0; run < 10; run++) {
    const { status, stdout, stderr, map } = withAgent(command);
    assert.deepEqual([status, stdout, stderr], [7, expected, ""]);
    assert.match(map, / COMMON-LISP:SORT$/m);
  }
});
