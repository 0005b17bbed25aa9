// What each remedy gains: a program of tests/fixtures/advice against its twin, with no profiler.
import { fixture, sbcls, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { programs } from "../tests/fixtures/advice/programs.mjs";
import { median, printTable, rounds, skipUnless, spread } from "./support.mjs";

const lisps = sbcls.filter((lisp) => !lisp.needs().skip);
skipUnless(sbcls[0].needs());

/** @param {typeof sbcls[0]} lisp @param {string} name */
function gain(lisp, name) {
  const gains = Array.from({ length: rounds }, () => {
    const env = { WORK_SECONDS: "3/10", ...process.env };
    const { stdout } = succeed(lisp.script(fixture(`advice/${name}.lisp`)), { env });
    return Number(stdout.match(/^GAIN (.*)$/m)[1]);
  });
  if (median(gains) <= 1) process.exitCode = 1;
  return spread(gains, 1);
}

printTable("Times faster with the remedy", [
  ["cost", ...lisps.map((lisp) => lisp.version())],
  ...[...programs].map(([cost, name]) => [cost, ...lisps.map((lisp) => gain(lisp, name))]),
]);
