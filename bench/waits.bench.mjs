// Elapsed time: how exact its shares are, and what spans and dumps cost.
//
// The shares are against each program's own clock. A span is timed around an empty body, beside the two
// readings of the clock that it needs. server.bench.mjs has what -e wall costs a server.
import { inImage } from "../tests/e2e/support/image.mjs";
import { fixture, sbcls, shared } from "../tests/e2e/support/lisp-perf.mjs";
import { users } from "../tests/e2e/support/nobody.mjs";
import { profile, shareErrors, withFineClock } from "../tests/e2e/support/stacks.mjs";
import { dumpOf, startStuck } from "../tests/e2e/support/stuck.mjs";
import { owner, printTable, rounds, spread } from "./support.mjs";

const repeated = (measure) => Array.from({ length: rounds }, measure);

function largestError(lisp, user, file) {
  const command = withFineClock(lisp, user, file);
  const { stacks, truth } = profile(command, ["-e", "wall"], { profiler: user.profiler() });
  return Math.max(...shareErrors(stacks, truth).values());
}

function dumpTime(user, pid) {
  const began = performance.now();
  dumpOf(user, pid);
  return performance.now() - began;
}

const SPAN_COSTS = `(defmacro nanoseconds (form)
    \`(let ((start (get-internal-real-time)))
       (dotimes (i 5000000) ,form)
       (format t "COST ~,1f~%" (/ (- (get-internal-real-time) start) 5000))))
  (defun measure (name)
    (nanoseconds (lisp-perf:with-span ("GET /orders") i))
    (nanoseconds (lisp-perf:with-span (name) i))
    (nanoseconds (logxor (lisp-perf-agent:quick-clock) (lisp-perf-agent:quick-clock))))
  (measure (make-string 20 :initial-element #\\a))`;

const [shares, spans] = [[], []];
for (const lisp of sbcls.filter((one) => !one.needs(shared("workloads")).skip)) {
  for (const user of users.filter((one) => !one.needs({}).skip)) {
    const files = [
      `${user.readable(shared("workloads"))}/waits.lisp`,
      user.readable(fixture("waits/brief.lisp")),
    ];
    const errors = files.map((file) => spread(repeated(() => largestError(lisp, user, file))));
    const stuck = await startStuck(owner, lisp, user);
    const dump = spread(
      repeated(() => dumpTime(user, stuck.pid)),
      0,
    );
    stuck.kill("SIGKILL");
    shares.push([lisp.version(), user.label, ...errors, dump]);
  }
  const costs = repeated(() =>
    inImage(lisp, SPAN_COSTS)
      .stdout.match(/(?<=COST )\S+/g)
      .map(Number),
  );
  spans.push([
    lisp.version(),
    ...[0, 1, 2].map((i) =>
      spread(
        costs.map((all) => all[i]),
        0,
      ),
    ),
  ]);
}
printTable("Shares of elapsed time, and dumps", [
  ["Lisp", "user", "error with waits of 1 ms, points", "of 100 µs", "a dump of 16 threads, ms"],
  ...shares,
]);
printTable("The cost of a span", [
  [
    "Lisp",
    "a literal name, ns",
    "a name of 20 characters in a variable",
    "two readings of the clock",
  ],
  ...spans,
]);
