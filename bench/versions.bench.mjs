// How much is named on each SBCL of LISP_PERF_SBCLS, by `attach` from the heap and by `run`.
import fs from "node:fs";
import { unknownShare } from "../tests/e2e/support/accuracy.mjs";
import { listedSbcls, needs, shared } from "../tests/e2e/support/lisp-perf.mjs";
import { count, profile, total } from "../tests/e2e/support/stacks.mjs";
import { isOlder, OLDEST_SBCL, reduction, ways } from "../tests/e2e/support/versions.mjs";
import { owner, printTable, skipUnless } from "./support.mjs";

skipUnless(needs(shared("workloads")));
skipUnless({ skip: listedSbcls.length === 0 && "LISP_PERF_SBCLS names no SBCL" });

/** The share of samples with no unknown frame. */
const namedShare = ({ stacks }) => (100 - unknownShare(stacks)).toFixed(1);

/** The samples of the clocked functions, against those and all whose innermost frame is unknown. */
function clockedShare({ stacks, truth }) {
  const named = count(stacks, (frames) => frames.some((frame) => truth.has(frame)));
  const unknown = count(stacks, (frames) => frames.at(-1) === "[unknown]");
  return ((100 * named) / (named + unknown)).toFixed(1);
}

/**
 * The generations run once each, in order. So a name is wrong if it is seen before the last sample
 * of an earlier one, or if it has far more samples than its own clock allows.
 */
function wrongNames({ saved, stacks, truth }) {
  const { functions, frames, stacks: tree, tallies } = JSON.parse(fs.readFileSync(saved, "utf8"));
  const seen = tallies.stack.flatMap((stack, row) => {
    const { name } = functions[frames.function[tree.frame[stack]]];
    const number = name.match(/GENERATION-(\d+)$/)?.[1];
    return number ? [{ name, number: Number(number), bucket: tallies.bucket[row] }] : [];
  });
  const isEarly = (one) =>
    seen.some((other) => other.number < one.number && other.bucket > one.bucket);
  const swollen = [...truth].filter(([name, seconds]) => total(stacks, name) > 1250 * seconds + 10);
  return new Set([
    ...seen.filter(isEarly).map(({ name }) => name),
    ...swollen.map(([name]) => name),
  ]).size;
}

const columns = ["split, % named", "churn, % named", "churn, wrong names"];
const heads = Object.keys(ways).flatMap((way) => columns.map((column) => `${way}: ${column}`));
const rows = [["SBCL", "program", ...heads]];
for (const lisp of listedSbcls.filter((lisp) => !isOlder(lisp, OLDEST_SBCL))) {
  const row = [lisp.version(), lisp.command];
  for (const follow of Object.values(ways)) {
    const split = await follow(owner, lisp, shared("workloads/split.lisp"));
    const churn = await follow(owner, lisp, shared("workloads/churn.lisp"));
    row.push(namedShare(split), clockedShare(churn), wrongNames(churn));
  }
  rows.push(row);
}
printTable("Names on each SBCL", rows);

skipUnless(needs("cafeobj"));
console.log(`\nrun -- cafeobj, a long reduction: ${namedShare(profile(reduction))}% named`);
