// Each rule of advice names the function and line of a real program that has its fault, and is
// silent on the twin that follows its remedy.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { programs } from "../fixtures/advice/programs.mjs";
import { fixture, lispPerfOk, sbcls, shared, source, statistically } from "./support/lisp-perf.mjs";

/** The costs of memory. */
const MEMORY = [...programs.keys()].slice(0, 4);

/** The cost of each function of kinds/faults.lisp, by the start of its name. */
const kinds = {
  "WALK-": "walking a long list again and again",
  "END-": "NCONC or LAST on a long list",
  "COPY-": "APPEND in a loop",
  "SEARCH-": "searching a long list",
  "KEYS-": "hash keys that collide",
  "MAP-": "untyped MAP, REDUCE and the like",
  "BOXED-": "boxed floats",
  "INSTANCE-": "MAKE-INSTANCE's slow path",
  "TYPE-": "TYPEP of a type made at run time",
  "SIGNAL-": "signalling conditions in a loop",
  "EVAL-": "the compiler at run time",
};

/** Profiles a command, and returns the path of the profile. @param {string[]} command */
function record(command, flags = ["-F", "3000"], env = process.env) {
  const { cwd } = lispPerfOk(["run", "-q", ...flags, "-o", "p.json", "--", ...command], { env });
  return path.join(cwd, "p.json");
}

/** The summary, and a map from each cost in it to whom it blames. */
function advise(profile, focus) {
  const filter = focus ? ["--focus", focus] : [];
  const { stderr } = lispPerfOk(["report", "-o", "p.folded", ...filter, profile]);
  assert.match(stderr, /^You are spending/m);
  const lines = stderr.matchAll(/^ {2}\d+% goes to (.+?)(?:, from (.+?)(?: and others)?)?$/gm);
  return {
    summary: stderr,
    blames: new Map([...lines].map((match) => [match[1], match[2] ?? "nobody"])),
  };
}

/** Checks that only memory gets advice: how much it costs depends on the machine. */
function checkSilent({ summary, blames }) {
  for (const cost of MEMORY) blames.delete(cost);
  assert.equal(blames.size, 0, summary);
}

/** Calls `check` with the name and the advice of each function of a file in kinds/. */
function checkKinds(t, lisp, name, check) {
  const file = fixture(`advice/kinds/${name}.lisp`);
  const names = fs.readFileSync(file, "utf8").match(/(?<=\(kind )\S+/g);
  const env = { ...process.env, WORK_SECONDS: "1/12" };
  return statistically(
    t,
    () => record(lisp.script(file), ["-F", "4000"], env),
    (profile) => {
      for (const kind of names) check(kind.toUpperCase(), advise(profile, `ADVICE::${kind}`));
    },
  );
}

test("every rule has a program", () => {
  const table = fs.readFileSync(`${source}/analysis/advice_rules.c`, "utf8");
  const costs = [...table.matchAll(/^ {4}\{"(.+?)",/gm)].map((match) => match[1]);
  assert.deepEqual(costs, [...programs.keys()]);
});

for (const lisp of sbcls) {
  for (const [cost, name] of programs) {
    test(`${lisp.label}: ${cost} is traced to its line, until it is fixed`, lisp.needs(), (t) => {
      const file = fixture(`advice/${name}.lisp`);
      const lines = fs.readFileSync(file, "utf8").split("\n");
      const line = 1 + lines.findIndex((text) => text.endsWith("; here"));
      return statistically(
        t,
        () => record(lisp.script(file)),
        (profile) => {
          const [slow, fixed] = ["CULPRIT", "FIXED"].map((f) => advise(profile, `ADVICE::${f}`));
          const blame = line ? RegExp(`^(ADVICE::)?CULPRIT at ${name}.lisp:${line}$`) : /^nobody$/;
          assert.match(slow.blames.get(cost) ?? "", blame, slow.summary);
          // A larger nursery makes the copying rarer, and does not end it.
          const collecting = ({ summary }) => Number(summary.match(/, GC ([\d.]+)%/)[1]);
          const isRarer = name === "recopying" && collecting(fixed) < collecting(slow);
          assert.ok(isRarer || !fixed.blames.has(cost), fixed.summary);
        },
      );
    });
  }

  test(`${lisp.label}: other ways to pay a cost get its advice`, lisp.needs(), (t) =>
    checkKinds(t, lisp, "faults", (kind, { summary, blames }) => {
      assert.ok(blames.has(kinds[kind.match(/^\w+-/)[0]]), summary);
    }),
  );

  test(`${lisp.label}: short lists and good tables get no advice`, lisp.needs(), (t) =>
    checkKinds(t, lisp, "ordinary", (_, advice) => checkSilent(advice)),
  );

  for (const event of ["wall", "alloc"]) {
    test(`${lisp.label}: -e ${event} gets advice too`, lisp.needs(), () => {
      const profile = record(lisp.script(fixture("advice/append.lisp")), ["-e", event]);
      const { summary, blames } = advise(profile, "ADVICE::CULPRIT");
      assert.match(blames.get("APPEND in a loop") ?? "", /^ADVICE::CULPRIT at append/, summary);
    });
  }

  const split = shared("workloads/split.lisp");
  test(`${lisp.label}: plain loops get no advice`, lisp.needs(split), () => {
    assert.doesNotMatch(advise(record(lisp.script(split), [])).summary, /Advice/);
  });

  const fact = shared("workloads/fact.lisp");
  test(`${lisp.label}: a factorial points at bignum multiplication`, lisp.needs(fact), () => {
    const { summary, blames } = advise(record(lisp.script(fact), []));
    assert.match(blames.get("bignum multiplication") ?? "", /^WORKLOAD::FACT /, summary);
  });
}
