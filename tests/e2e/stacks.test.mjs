// Whole stacks: prologues, foreign code, signal handlers, depth, threads, and time asleep.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { prefixShare, rootedShare, unknownShare } from "./support/accuracy.mjs";
import {
  ccl,
  fixture,
  needsSpeed,
  sbcl,
  sbcls,
  shared,
  statistically,
} from "./support/lisp-perf.mjs";
import { asNobody, needsNobody, publicCopy } from "./support/nobody.mjs";
import { assertShares, count, profile, shareUnder, total } from "./support/stacks.mjs";

const workloads = shared("workloads");
const own = (lisp, name, ...rest) => profile(lisp.script(fixture(`stacks/${name}.lisp`)), ...rest);
const workload = (lisp, name) => profile(lisp.script(path.join(workloads, `${name}.lisp`)));
const saved = (run) => JSON.parse(fs.readFileSync(run.saved, "utf8"));

function unprivileged(lisp, folder, name, flags = []) {
  const script = path.join(publicCopy(folder), `${name}.lisp`);
  return profile(lisp.script(script), flags, { profiler: asNobody() });
}

function kernelNames(run) {
  const inKernel = saved(run).functions.filter(({ kind }) => kind === "kernel");
  return new Set(inKernel.map(({ name }) => name));
}

function assertAtLeast(value, lowest) {
  assert.ok(value >= lowest, `${value} is below ${lowest}`);
}

/**
 * A share of the samples is statistical: on a busy virtual machine the program's clock runs on while
 * the samples do not. All else that `measure` asserts must hold each time.
 */
const expectShares = (t, points, measure) =>
  statistically(t, measure, ({ stacks, truth }) => assertShares(stacks, truth, points));

for (const lisp of [...sbcls, ccl]) {
  test(`${lisp.label}: shares follow the program's own clock`, lisp.needs(), (t) =>
    expectShares(t, 3, () => {
      const run = own(lisp, "shares");
      assert.match(run.stderr, /^You are spending \d+% of your time in STACKS::LARGE$/m);
      return run;
    }),
  );

  test(`${lisp.label}: split.lisp is named and within 3 points`, lisp.needs(workloads), (t) =>
    expectShares(t, 3, () => {
      const run = workload(lisp, "split");
      assert.ok(unknownShare(run.stacks) < 1, `${unknownShare(run.stacks)}% unknown`);
      return run;
    }),
  );

  test(`${lisp.label}: the same without privilege`, needsNobody(lisp.needs(workloads)), (t) =>
    expectShares(t, 3, () => {
      const run = unprivileged(lisp, workloads, "split");
      assert.ok(unknownShare(run.stacks) < 1, `${unknownShare(run.stacks)}% unknown`);
      assert.equal(kernelNames(run).size, 0);
      return run;
    }),
  );

  test(`${lisp.label}: calls.lisp skips and doubles no caller`, lisp.needs(workloads), () => {
    const run = workload(lisp, "calls");
    const chain = ["DRIVER", "OUTER", "MIDDLE", "INNER"].map((name) => `WORKLOAD::${name}`);
    const kernel = kernelNames(run);
    assertAtLeast(
      prefixShare(run.stacks, chain, (name) => kernel.has(name)),
      99.5,
    );
  });
}

for (const lisp of sbcls) {
  test(`${lisp.label}: every kind of call and return keeps the chain`, lisp.needs(), () => {
    const chain = ["TOP", "A", "B", "C", "D"].map((name) => `STACKS::${name}`);
    const { stacks } = own(lisp, "conventions", ["-F", "3000"]);
    assertAtLeast(total(stacks, "STACKS::D"), 10);
    const isOthers = (name) => !chain.includes(name) && name !== "[unknown]";
    assertAtLeast(prefixShare(stacks, chain, isOthers), 99.5);
  });

  test(`${lisp.label}: a non-local exit has only true callers`, lisp.needs(), () => {
    const chain = ["TOP", "A", "B", "C", "D"].map((name) => `STACKS::${name}`);
    const { stacks } = own(lisp, "exits", ["-F", "3000"]);
    const exits = stacks.filter(({ frames }) => frames.at(-1) === "SB-C:UNWIND");
    assertAtLeast(total(exits, "STACKS::A"), 50);
    for (const { frames } of exits.filter(({ frames }) => frames.includes(chain[0]))) {
      const callers = frames.filter((name) => chain.includes(name) || name === "[unknown]");
      assert.deepEqual(callers, chain.slice(0, Math.max(2, callers.length)));
    }
  });

  test(`${lisp.label}: foreign.lisp keeps its Lisp callers`, lisp.needs(workloads), (t) =>
    expectShares(t, 3, () => {
      const run = workload(lisp, "foreign");
      assertAtLeast(rootedShare(run.stacks, run.truth), 98);
      assertAtLeast(shareUnder(run.stacks, "WORKLOAD::COMPARE-SLOWLY", "WORKLOAD::FROM-QSORT"), 99);
      return run;
    }),
  );

  test(`${lisp.label}: fact.lisp keeps its root`, lisp.needs(workloads), () => {
    const { stacks, truth, stderr } = workload(lisp, "fact");
    assertAtLeast(rootedShare(stacks, truth), 95);
    assert.match(stderr, /bignum/i);
  });

  test(
    `${lisp.label}: a deep stack is whole, and a deeper one says it is cut`,
    lisp.needs(),
    () => {
      const { stacks } = own(lisp, "deep");
      assertAtLeast(shareUnder(stacks, "STACKS::WITHIN-REACH", "STACKS::DEEP"), 85);
      for (const { frames } of stacks.filter(({ frames }) => frames.includes("STACKS::DEEP"))) {
        const depth = frames.filter((name) => name === "STACKS::DESCEND").length;
        if (frames.includes("STACKS::WITHIN-REACH")) assert.equal(depth, 1001);
      }
      assertAtLeast(shareUnder(stacks, "STACKS::BEYOND-REACH", "[truncated]"), 100);
    },
  );

  test(`${lisp.label}: callbacks, handlers and the collector have callers`, lisp.needs(), () => {
    const { stacks, stderr } = own(lisp, "crossing");
    assertAtLeast(shareUnder(stacks, "STACKS::IN-CALLBACK", "STACKS::SORTING"), 98);
    assertAtLeast(shareUnder(stacks, "STACKS::IN-HANDLER", "STACKS::INTERRUPTED"), 85);
    assertAtLeast(shareUnder(stacks, "collect_garbage", "STACKS::CONSING"), 85);
    assert.match(stderr, /GC [1-9]/);
  });

  test(`${lisp.label}: -e wall shows computing, sleep, locks and input`, lisp.needs(), (t) =>
    expectShares(t, 5, () => {
      const run = own(lisp, "waiting", ["-e", "wall"]);
      assert.ok(count(run.stacks, (frames) => frames.join().includes("FINALIZER-THREAD")) < 50);
      return run;
    }),
  );

  test(`${lisp.label}: -e wall needs no privilege`, needsNobody(lisp.needs()), (t) =>
    expectShares(t, 5, () => unprivileged(lisp, fixture("stacks"), "waiting", ["-e", "wall"])),
  );
}

function countedCrowd(run) {
  const { events, threads } = saved(run);
  assert.equal(count(run.stacks), events[0].samples + events[0].lost);
  return { ...events[0], workers: threads.filter(({ name }) => /^worker \d+$/.test(name)).length };
}

for (const [privilege, options, measure] of [
  ["", sbcl.needs(), () => countedCrowd(own(sbcl, "threads"))],
  [
    ", without privilege",
    needsNobody(sbcl.needs()),
    () => countedCrowd(unprivileged(sbcl, fixture("stacks"), "threads")),
  ],
]) {
  test(`each sample of 200 busy threads is counted${privilege}`, options, () => void measure());

  // Statistical: the loss depends on how soon the kernel lets the sampler run.
  test(`200 busy threads lose under 1% of their samples${privilege}`, needsSpeed(options), (t) =>
    statistically(t, measure, ({ samples, lost, workers }) => {
      assert.ok(lost < samples / 100, `${lost} lost`);
      assertAtLeast(workers, 190);
    }),
  );
}
