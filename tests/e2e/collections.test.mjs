// Garbage collections as markers, and the advice that follows from them.
import assert from "node:assert/strict";
import test from "node:test";
import { profileCollections } from "./support/collections.mjs";
import { inImage } from "./support/image.mjs";
import {
  lispPerfOk,
  sbcl,
  sbcls,
  scratchFile,
  shared,
  statistically,
} from "./support/lisp-perf.mjs";
import { needsNobody } from "./support/nobody.mjs";

const KEPT = 32e6;

function checkTotals({ truth, count, pause, summary }) {
  assert.equal(count, truth.count, summary);
  assert.ok(Math.abs((1000 * pause) / truth.pause - 1) <= 0.1, `${truth.pause} µs\n${summary}`);
}

function checkMarkers({ markers, longest, summary }) {
  assert.equal(
    Math.max(...markers.map(({ duration }) => duration / 1e6)).toFixed(1),
    longest.toFixed(1),
  );
  const full = markers.filter(({ generation }) => generation === 5);
  assert.ok(full.length > 0, JSON.stringify(markers));
  for (const { survived, heap } of full) {
    assert.ok(
      survived >= KEPT && survived < KEPT + 12e6 && heap > survived,
      `${survived}, ${heap}`,
    );
  }
  const young = markers.filter(({ generation, heap }) => generation === 0 && heap);
  assert.ok(
    young.some(({ survived }) => survived < 1e6),
    JSON.stringify(markers),
  );
  assert.match(summary, /% goes to copying what survives collections$/m);
}

for (const lisp of sbcls) {
  for (const command of ["run", "attach"]) {
    for (const isNobody of [false, true]) {
      const title = `${command} counts and times the collections${isNobody ? " as nobody" : ""}`;
      const options = isNobody ? needsNobody(lisp.needs()) : lisp.needs();
      test(`${title}, on ${lisp.label}`, options, (t) =>
        statistically(
          t,
          () => profileCollections(t, lisp, command, { isNobody }),
          (result) => {
            checkTotals(result);
            checkMarkers(result);
          },
        ),
      );
    }
  }

  test(`the REPL's profile has only its own collections, on ${lisp.label}`, lisp.needs(), () => {
    const text = `(lisp-perf:start-agent :temporary t) (gc) (gc)
      (dolist (event '(:cpu :alloc))
        (lisp-perf:with-profiling (:event event :output-file nil)
          (dotimes (i 7) (gc) (print (length (make-list 10000)) (make-broadcast-stream)))))`;
    assert.equal(inImage(lisp, text).stdout.match(/^7 collections, longest/gm)?.length, 2);
  });

  const retained = shared("workloads/retained.lisp");
  test(`who sets off the copying is not blamed, on ${lisp.label}`, lisp.needs(retained), (t) =>
    statistically(
      t,
      () => {
        const env = { ...process.env, RETAINED_SECONDS: "0" };
        return lispPerfOk(["run", "-o", "p.json", ...lisp.script(retained)], { env }).stderr;
      },
      (summary) => {
        const advice = summary.split("Advice:")[1] ?? "";
        assert.match(advice, /goes to copying what survives collections\n.*lisp-perf heap PID/);
        assert.doesNotMatch(advice, /RENDER-PAGE|nursery/);
      },
    ),
  );
}

test("-e alloc has the collections too, and a trace their survivors", sbcl.needs(), async (t) => {
  const result = await profileCollections(t, sbcl, "run", { flags: ["-e", "alloc"] });
  assert.equal(result.count, result.truth.count);
  const trace = JSON.parse(lispPerfOk(["report", "-q", "-f", "chrome", result.file]).stdout);
  const starts = trace.traceEvents.filter(({ name, ph }) => name === "collection" && ph === "b");
  assert.deepEqual(
    starts.map(({ args }) => args),
    result.markers.map(({ generation, survived, heap }) => ({ generation, survived, heap })),
  );
});

test("collections before --delay and after --duration are left out", sbcl.needs(), () => {
  const script = sbcl.script(scratchFile("gc.lisp", "(gc) (gc)"));
  const late = sbcl.script(scratchFile("gc.lisp", "(sleep 2) (gc) (gc)"));
  const summary = (flags, command) =>
    lispPerfOk(["run", "-o", "p.json", ...flags, ...command]).stderr;
  assert.match(summary([], script), /^2 collections/m);
  assert.doesNotMatch(summary(["--delay", "1000"], script), /collection/);
  assert.doesNotMatch(summary(["-e", "alloc", "--duration", "0.5"], late), /collection/);
});
