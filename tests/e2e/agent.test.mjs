// The agent's threads and clock, and what the heap adds to its journal.
import assert from "node:assert/strict";
import test from "node:test";
import { checkGenerations, generations, takeMap } from "./support/agent.mjs";
import { execute, program, sbcl, sbcls } from "./support/lisp-perf.mjs";
import { forbidding } from "./support/seccomp.mjs";
import { count, profile, total } from "./support/stacks.mjs";

const MOVING = "(setf sb-c::*compile-to-memory-space* :dynamic)";

/** With the heap out of reach, names can only come from the journal. */
const profileBlind = (command, flags) =>
  profile(command, flags, { profiler: [...forbidding("process_vm_readv"), program] });

/** Leaves out the Lisp's start, which has no names without the heap. */
function assertGenerationsNamed(stacks) {
  const named = checkGenerations(
    stacks.filter(({ frames }) => frames.includes("SB-IMPL::PROCESS-SCRIPT")),
  );
  assert.ok(named > 90, `${named}% named`);
}

for (const lisp of sbcls) {
  const check = (title, body, ...tools) =>
    test(`${lisp.label}: ${title}`, lisp.needs(...tools), body);
  const script = (forms, setup) => lisp.script(generations(forms, setup));

  check(
    "threads of half a millisecond have their names, in a journal that stops growing",
    () => {
      const forms = `(define odd-job () (burn 300)) (define even-job () (burn 300))
        (define serve ()
          (dotimes (turn 300)
            (sb-thread:join-thread
             (sb-thread:make-thread (if (oddp turn) #'odd-job #'even-job)
                                    :name (if (oddp turn) "odd" "even")))))
        (defun journal-size ()
          (with-open-file (in (lisp-perf-agent:journal-path) :element-type '(unsigned-byte 8))
            (file-length in)))
        (define flood (count) (dotimes (turn count) (lisp-perf-agent::note-thread 1 "nobody")))
        (serve) (flood 66000) (lisp-perf-agent:refresh-agent)
        (let ((size (journal-size)))
          (flood 50000) (sleep 1/2) (serve)
          (assert (< (journal-size) (+ size 100000))))`;
      const { stacks } = profileBlind(script(forms), ["-F", "5000", "--thread-frames"]);
      for (const [job, own, other] of [
        ["STACKS::ODD-JOB", /odd/, /even|nobody/],
        ["STACKS::EVEN-JOB", /even/, /odd|nobody/],
      ]) {
        const under = (name) => count(stacks, (f) => f.includes(job) && name.test(f[0]));
        assert.equal(under(other), 0);
        assert.ok(under(own) > 0.8 * total(stacks, job), `${under(own)} of ${total(stacks, job)}`);
      }
    },
    "cc",
  );

  check("code that the agent missed is named from the heap", () => {
    const forms = `(let ((lisp-perf-agent::*agent* nil))
                     (define-native 'missed '() '(for-seconds 1/2 (burn 100))))
                   (missed) (assert (lisp-perf-agent:agent-running-p))`;
    const { stacks } = profile(script(forms, MOVING));
    const unknown = count(stacks, (frames) => frames.includes("[unknown]"));
    assert.ok(total(stacks, "STACKS::MISSED") > unknown);
  });
}

const shifted = (seconds) => ["unshare", "--time", `--monotonic=${seconds}`, "--fork"];

function needsTimeNamespace() {
  const options = sbcl.needs("unshare", "cc");
  if (options.skip || execute([...shifted(-1), "true"]).status === 0) return options;
  return { skip: "unshare may not make a time namespace" };
}

for (const seconds of [86400, -5]) {
  test(`a clock that is shifted by ${seconds} s spoils no name`, needsTimeNamespace(), () => {
    const forms = `(churn 0 4 '(burn 25000))
      (assert (= (lisp-perf-agent:learn-clock-offset) ${seconds}000000000))
      (format t "PID ~d" (lisp-perf-agent:process-id))`;
    const lisp = [program, "exec", "-q", "--", ...sbcl.script(generations(forms, MOVING))];
    const { stacks, stdout } = profileBlind([...shifted(seconds), ...lisp]);
    takeMap(Number(stdout.match(/PID (\d+)/)[1]));
    assertGenerationsNamed(stacks);
  });
}

test("allocation is sampled in a time namespace", needsTimeNamespace(), () => {
  const lisp = sbcl.script(generations("(churn 0 2 '(dotimes (turn 2000) (cons-some)))"));
  const { stacks } = profile([...shifted(86400), ...lisp], ["-e", "alloc", "--duration", "600"]);
  assert.ok(total(stacks, "STACKS::GENERATION-1") > 0);
});
