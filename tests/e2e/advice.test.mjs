// Each rule of advice fires on a real program that deserves it, and names the function at fault.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { ccl, fixture, lispPerfOk, sbcls, shared, source } from "./support/lisp-perf.mjs";

const programs = new Map([
  ["garbage collection", "garbage-collection"],
  ["the compiler at run time", "compiler"],
  ["FORMAT and the printer", "printer"],
  ["hash-table growth", "hash-table-growth"],
  ["bignum multiplication", "bignum-multiplication"],
  ["bignum arithmetic", "bignum-arithmetic"],
  ["generic-function dispatch", "dispatch"],
  ["hairy array access", "hairy-array"],
  ["generic arithmetic", "generic-arithmetic"],
  ["the interpreter", "interpreter"],
]);

/** Profiles a file. Returns the summary, and a map from each cost in it to its first culprit. */
function advise(lisp, file) {
  const { stderr } = lispPerfOk(["run", "-o", "p.json", "--", ...lisp.script(file)]);
  assert.match(stderr, /^You are spending/m);
  const lines = stderr.matchAll(/^ {2}\d+% goes to (.+?)(?:, from (.+?) \(\d+%\).*)?$/gm);
  return { stderr, culprits: new Map([...lines].map((match) => [match[1], match[2]])) };
}

test("every rule has a program", () => {
  const table = fs.readFileSync(`${source}/analysis/advice.c`, "utf8");
  const costs = [...table.matchAll(/^ {4}\{"(.+?)",/gm)].map((match) => match[1]);
  assert.deepEqual(costs, [...programs.keys()]);
});

for (const lisp of [...sbcls, ccl]) {
  for (const [cost, name] of programs) {
    test(`${lisp.label}: ${cost} is traced to its cause`, lisp.needs(), () => {
      const { stderr, culprits } = advise(lisp, fixture(`advice/${name}.lisp`));
      assert.equal(culprits.get(cost), "ADVICE::CULPRIT", stderr);
    });
  }

  const split = shared("workloads/split.lisp");
  test(`${lisp.label}: plain loops get no advice`, lisp.needs(split), () => {
    assert.doesNotMatch(advise(lisp, split).stderr, /Advice/);
  });

  const fact = shared("workloads/fact.lisp");
  test(`${lisp.label}: a factorial points at bignum multiplication`, lisp.needs(fact), () => {
    const { stderr, culprits } = advise(lisp, fact);
    assert.equal(culprits.get("bignum multiplication"), "WORKLOAD::FACT", stderr);
  });
}
