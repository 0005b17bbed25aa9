// A sample gets the name of the function that held its address at that moment.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { checkGenerations, generations, withAgent } from "./support/agent.mjs";
import {
  ccl,
  fixture,
  isSanitized,
  lispPerfOk,
  sbcls,
  scratch,
  scratchFile,
  source,
} from "./support/lisp-perf.mjs";
import { count, parseFolded, profile, shareErrors, total } from "./support/stacks.mjs";

const MOVING = "(setf sb-c::*compile-to-memory-space* :dynamic)";
const FIXED = "(setf sb-c::*compile-to-memory-space* :immobile)";
const SNAPSHOT = ["--agent-strategy", "snapshot"];
const CHURN = "(churn 0 16 '(burn 25000))";
const CONSING = "(churn 0 4 '(for-seconds 1/4 (cons-some) (burn 10)))";

/** Profiles generations, which must all be named, and none wrongly. */
function profileGenerations(command, flags, leastNamed) {
  const result = profile(command, flags);
  const named = checkGenerations(result.stacks);
  assert.ok(result.truth.size > 0);
  // A sanitized build can take longer to read the journal than a generation lives.
  const excused = isSanitized() && total(result.stacks, "[lost]") > 0 ? 2 : 0;
  const missing = [...result.truth.keys()].filter((name) => total(result.stacks, name) === 0);
  assert.ok(missing.length <= excused, `no samples of ${missing}`);
  assert.ok(named >= leastNamed, `${named.toFixed(1)}% named`);
  assert.doesNotMatch(result.stderr, /the agent/);
  return result;
}

for (const lisp of sbcls) {
  const check = (title, body) => test(`${lisp.label}: ${title}`, lisp.needs(), body);

  for (const [title, forms, setup, flags, leastNamed] of [
    ["addresses that are used again", CHURN, FIXED, [], 99],
    ["code that moves", CHURN, MOVING, [], 99],
    ["code that moves among much garbage", CONSING, MOVING, [], 99],
    ["snapshots of code that moves", CHURN, MOVING, SNAPSHOT, 50],
    ["snapshots among much garbage", CONSING, MOVING, [...SNAPSHOT, "--no-pin"], 50],
  ]) {
    check(`no wrong name with ${title}`, () => {
      const command = lisp.script(generations(forms, setup));
      const { stacks, truth } = profileGenerations(command, flags, leastNamed);
      if (leastNamed < 95) return;
      for (const [name, error] of shareErrors(stacks, truth)) assert.ok(error < 5, name);
    });
  }

  for (const flags of [[], SNAPSHOT]) {
    const strategy = flags[1] ?? "hooks";
    // Snapshots leave the time around each collection in doubt, and these programs collect often.
    const leastNamed = strategy === "hooks" ? 90 : 50;

    check(`many threads compile at once under ${strategy}`, () => {
      const forms = `
        (defun work (first)
          (loop for number from first repeat 6
                do (run-generation number '(burn 30000)) (sb-ext:gc)))
        (mapc #'sb-thread:join-thread
              (loop for first below 48 by 6
                    collect (sb-thread:make-thread #'work :arguments first)))
        (dotimes (number 48) (format t "TRUTH STACKS::GENERATION-~d 0~%" number))`;
      profileGenerations(lisp.script(generations(forms, MOVING)), flags, leastNamed);
    });

    check(`a forked child has names of its own under ${strategy}`, () => {
      const forms = `
        (let ((child (sb-posix:fork)))
          (cond ((zerop child) (churn 100 4 '(burn 25000)))
                (t (churn 0 4 '(burn 25000)) (sb-posix:wait))))`;
      const command = lisp.script(generations(forms, `(require :sb-posix) ${MOVING}`));
      assert.equal(profileGenerations(command, flags, leastNamed).truth.size, 8);
    });
  }

  check("a snapshot leaves no doubt if no code can have moved", () => {
    const text = `${FIXED} (in-package #:lisp-perf-agent)
      (defun growth (collections)
        (let ((output (journal-output (agent-journal *agent*))))
          (- (- (output-written output)
                (progn (dotimes (turn collections) (sb-ext:gc))
                       (refresh-agent)
                       (output-written output))))))
      (stop-watcher *agent*)
      (format t "~{~d~^ ~}" (last (mapcar #'growth '(3 3 0 1 2)) 3))`;
    const { stdout } = withAgent(lisp.script(scratchFile("doubt.lisp", text)), { flags: SNAPSHOT });
    // In two collections, SBCL's code may go away and come back. A record of doubt has 24 bytes.
    assert.equal(stdout, "0 0 24");
  });

  check("a program that a child becomes gets none of the old names", () => {
    const other = generations("(churn 7 2 '(burn 100000))");
    const forms = `(churn 0 2 '(burn 25000))
      (sb-ext:run-program sb-ext:*runtime-pathname* '("--script" "${other}"))`;
    const { stacks } = profileGenerations(lisp.script(generations(forms)), [], 0);
    assert.ok(total(stacks, "STACKS::GENERATION-8") > 0);
  });

  check("a thread that is renamed has each job under the name of its time", () => {
    const forms = `(define import-job () (for-seconds 3/10 (burn 100)))
      (define export-job () (for-seconds 3/10 (burn 100)))
      (flet ((call-as (name job)
               (setf (sb-thread:thread-name sb-thread:*current-thread*) name) (funcall job)))
        (sb-thread:join-thread
         (sb-thread:make-thread (lambda () (call-as "task 1 of a pool's thread" 'import-job)
                                           (call-as "task 2 of a pool's thread" 'export-job)))))`;
    const { stacks, saved } = profile(lisp.script(generations(forms)));
    for (const [thread, own, other] of [
      ["task 1", "STACKS::IMPORT-JOB", "STACKS::EXPORT-JOB"],
      ["task 2", "STACKS::EXPORT-JOB", "STACKS::IMPORT-JOB"],
    ]) {
      const { stdout } = lispPerfOk(["report", "-q", "-f", "folded", "--thread", thread, saved]);
      assert.ok(total(parseFolded(stdout), own) > total(stacks, own) / 2, thread);
      assert.ok(total(parseFolded(stdout), other) < total(stacks, other) / 10, thread);
    }
  });

  check("every kind of function has a readable name", () => {
    const { stacks, saved } = profile(lisp.script(fixture("names/kinds.lisp")));
    for (const name of [
      /^\(COMMON-LISP:FLET STACKS::HELPER :IN STACKS::WITH-LOCAL\)$/,
      /^\(COMMON-LISP:LAMBDA \(STACKS::EXTRA\) :IN STACKS::MAKE-CLOSURE\)$/,
      /^\(SB-PCL::FAST-METHOD STACKS::AREA \(STACKS::SQUARE \(COMMON-LISP:EQL :INCH\)\)\)$/,
      /^\(COMMON-LISP:LAMBDA \(SB-PCL::\.ARG0\./,
      /^SB-VM::GENERIC-\+$/,
      /^STACKS::\|odd； name λ\|$/,
      /^STACKS::REDEFINED$/,
      /^STACKS::BY-COMPILE$/,
      /^STACKS::FROM-FASL$/,
    ]) {
      assert.ok(count(stacks, (frames) => frames.some((frame) => name.test(frame))) > 0, `${name}`);
    }
    assert.ok(count(stacks, (frames) => frames.at(-1) === "[unknown]") < count(stacks) / 100);
    assert.match(fs.readFileSync(saved, "utf8"), /"named worker"/);
  });

  check("names are what the printer would write", () => {
    const text = `
      (defpackage "lower" (:use) (:export "1+2" "OUT"))
      (let ((names '(|a| |1| |1E5| 1+ - |.| |..| || |A B| |A:B| |#A| +1A |1/2| |λ| :key #:free
                     |lower|:out (setf (a . b) "q\\"\\\\" 1.5 #\\a nil))))
        (do-all-symbols (symbol) (push symbol names))
        (dolist (name names)
          (assert (string= (sb-ext:octets-to-string (lisp-perf-agent::encode-name name)
                                                    :external-format :utf-8)
                           (let ((*package* (find-package :keyword)) (*print-pretty* nil))
                             (prin1-to-string name)))
                  () "~s" name))
        (print (length names)))`;
    const { stdout, stderr } = withAgent(lisp.script(scratchFile("names.lisp", text)));
    assert.ok(Number(stdout) > 10_000, stderr);
  });

  check("the perf map has the standard form, and new code is in it before it runs", () => {
    const text = `(defun |two\nlines| ()) (defun last-words () (sb-ext:exit :abort t)) (last-words)`;
    const { map } = withAgent(lisp.script(scratchFile("map.lisp", text)));
    const lines = map.split("\n");
    assert.equal(lines.pop(), "");
    assert.ok(lines.length > 20_000);
    for (const line of lines) assert.match(line, /^[0-9a-f]+ [0-9a-f]+ \S/);
    assert.match(map, / COMMON-LISP-USER::\|two lines\|$/m);
    assert.match(map, / COMMON-LISP-USER::LAST-WORDS$/m);
  });

  check("the system may be loaded over an agent that is running", () => {
    const system = JSON.stringify(path.join(source, "lisp/lisp-perf.asd"));
    const forms = `(require :asdf)
      (setf uiop:*user-cache* #p"${scratch()}/")
      (asdf:load-asd ${system}) (asdf:load-system "lisp-perf/agent")
      (assert (lisp-perf-agent:start-agent)) (churn 0 6 '(burn 25000))`;
    profileGenerations(lisp.script(generations(forms, MOVING)), [], 90);
  });

  check("when the agent has stopped, the heap takes over", () => {
    const forms = `(churn 0 2 '(burn 25000)) (lisp-perf-agent:stop-agent)
                   (churn 2 6 '(burn 25000))`;
    const { stacks } = profile(lisp.script(generations(forms, MOVING)));
    checkGenerations(stacks);
    for (const number of [1, 7]) assert.ok(total(stacks, `STACKS::GENERATION-${number}`) > 0);
  });
}

for (const [title, forms] of [
  ["addresses that are used again", CHURN],
  ["much garbage", CONSING],
]) {
  test(`ccl: no wrong name with ${title}`, ccl.needs(), () => {
    profileGenerations(ccl.script(generations(forms)), [], 90);
  });
}

test("a strategy that does not exist is refused", () => {
  assert.throws(
    () => lispPerfOk(["exec", "--agent-strategy", "guess", "--", "true"]),
    /takes hooks or snapshot/,
  );
});
