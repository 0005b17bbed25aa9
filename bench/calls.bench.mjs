// What the in-image API costs, on SBCL.
//
// A loop calls a function that returns its argument. The cost of a call is the loop's time per call
// less that of the bare loop. Counting is set beside sb-profile, and tracing beside two readings of
// the clock that it uses (clock_gettime, CLOCK_MONOTONIC). The contenders take turns in one process.
//
// Starting is the time until start-profiling returns, in a fresh Lisp and then again.
import { inImage } from "../tests/e2e/support/image.mjs";
import { sbcl, sbcls } from "../tests/e2e/support/lisp-perf.mjs";
import { printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

skipUnless(sbcl.needs());

const timing = `
(defmacro nanoseconds (form)
  \`(let ((start (lisp-perf-host:clock))) ,form (- (lisp-perf-host:clock) start)))
(defun show (name figure) (format t "~&FIGURE ~a ~f~%" name figure))`;

const calls = `${timing}
(defconstant +calls+ 500000)
(declaim (notinline leaf))
(defun leaf (x) x)
(defun call-time () (/ (nanoseconds (dotimes (i +calls+) (leaf i))) +calls+))
(defun clock-time ()
  (/ (nanoseconds (dotimes (i +calls+) (lisp-perf-host:clock) (lisp-perf-host:clock))) +calls+))
(lisp-perf:resize-tape (+ 2 (* 2 +calls+)))
(dotimes (round ${rounds})
  (let ((bare (call-time)))
    (lisp-perf:profile leaf)
    (show "counted" (- (call-time) bare))
    (lisp-perf:unprofile)
    (sb-profile:profile leaf)
    (show "sb-profile" (- (call-time) bare))
    (sb-profile:unprofile)
    (show "traced" (- (lisp-perf:record (call-time)) bare))
    (assert (equal (multiple-value-list (lisp-perf:recorded)) (list (+ 2 (* 2 +calls+)) 0)))
    (show "clocks" (clock-time))))`;

const starts = `${timing}
(dolist (name '("first" "later"))
  (show name (/ (nanoseconds (lisp-perf:start-profiling)) 1e6))
  (lisp-perf:end-profiling :abort t))`;

/** Returns a function from a figure's name to its values. */
function figures(output) {
  const all = [...output.matchAll(/^FIGURE (\S+) (\S+)$/gm)];
  return (name) => all.filter((match) => match[1] === name).map((match) => Number(match[2]));
}

for (const lisp of sbcls.filter((lisp) => !lisp.needs().skip)) {
  const cost = figures(inImage(lisp, calls).stdout);
  const row = (what, ours, peer, peerName, target) => {
    const ratio = spread(ratios(cost(ours), cost(peer)));
    return [what, spread(cost(ours), 0), peerName, spread(cost(peer), 0), ratio, target];
  };
  printTable(`The cost of a call, on ${lisp.label}`, [
    ["what", "ns", "beside", "ns", "ratio", "target"],
    row("counted call", "counted", "sb-profile", "sb-profile", "at most 0.5"),
    row("traced call", "traced", "clocks", "two clock readings", "under 3"),
  ]);

  const runs = Array.from({ length: rounds }, () => inImage(lisp, starts).stdout);
  const start = figures(runs.join(""));
  printTable(`start-profiling, on ${lisp.label}`, [
    ["start", "ms", "target"],
    ["first", spread(start("first"), 0), "at most 300"],
    ["later", spread(start("later"), 0), "at most 50"],
  ]);
}
