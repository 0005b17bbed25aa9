// Three programs from Debian under lisp-perf and under sb-sprof, on the SBCL on PATH: the share of
// self time of each function that is in the top ten of either. Each profiler has its own run.
//
// sb-sprof cannot see the kernel, and charges its time to the user function that entered it, so the
// same is done to our stacks. It names only exported C functions, so all C is one row for both.
import fs from "node:fs";
import path from "node:path";
import { needs, sbcl, scratch, source, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { count, self } from "../tests/e2e/support/stacks.mjs";
import { profilers } from "./profilers.mjs";
import { printTable, skipUnless } from "./support.mjs";

const libraries = "/usr/share/common-lisp/source";
skipUnless(
  needs(
    "sbcl",
    "wrk",
    ...["ironclad", "cl-ppcre", "hunchentoot"].map((name) => `${libraries}/${name}`),
  ),
);

const C_CODE = "(all C code)";
const isLisp = (name) => /^[("]|^[^ ]*[A-Z]:|^\[unknown\]$/.test(name);

function selfShares({ stacks }) {
  const leaves = stacks.map(({ frames, count }) => {
    return { frames: [isLisp(frames.at(-1) ?? "") ? frames.at(-1) : C_CODE], count };
  });
  const names = [...new Set(leaves.map(({ frames }) => frames[0]))];
  const shares = names.map((name) => [name, (100 * self(leaves, name)) / count(leaves)]);
  return new Map(shares.sort((a, b) => b[1] - a[1]));
}

function compare(title, name, { isCompiledAnew = false, flags = [] } = {}) {
  const file = path.join(source, "bench/real", `${name}.lisp`);
  const cache = scratch();
  process.env.ASDF_OUTPUT_TRANSLATIONS = `/:${cache}/`;
  if (!isCompiledAnew)
    succeed([...sbcl.script(file)], { env: { ...process.env, WORK_SECONDS: "1" } });
  const [ours, theirs] = ["lisp-perf", "sb-sprof"].map((who) => {
    if (isCompiledAnew) fs.rmSync(cache, { recursive: true, force: true });
    return selfShares(profilers[who](sbcl, file, flags));
  });
  const top = new Set([ours, theirs].flatMap((shares) => [...shares.keys()].slice(0, 10)));
  printTable(`${title}: self time, %`, [
    ["function", "lisp-perf", "sb-sprof", "difference"],
    ...[...top].map((function_) => {
      const [a, b] = [ours, theirs].map((shares) => shares.get(function_) ?? 0);
      const label = function_.replaceAll("COMMON-LISP:", "");
      return [`\`${label}\``, ...[a, b, a - b].map((share) => share.toFixed(1))];
    }),
  ]);
}

process.env.CL_SOURCE_REGISTRY = `${libraries}//`;
process.env.WORK_SECONDS = "15";
compare("Compiling cl-ironclad", "ironclad", { isCompiledAnew: true });
compare("Matching with cl-ppcre", "ppcre");
compare("Serving with Hunchentoot", "hunchentoot", { flags: ["--thread", "hunchentoot"] });
