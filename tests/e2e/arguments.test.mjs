// How a command line is read, whatever the command.
import assert from "node:assert/strict";
import { test } from "node:test";
import { lispPerf, lispPerfOk, scratchFile } from "./support/lisp-perf.mjs";

const STACKS = "main;work 3\n";
const input = scratchFile("-in.folded", STACKS);

test("an option has each usual spelling, before or after an operand", () => {
  const env = { ...process.env, POSIXLY_CORRECT: "1" };
  for (const words of [
    ["-f", "folded", input],
    ["-ffolded", input],
    ["-qf", "folded", input],
    ["--format=folded", input],
    [input, "--format", "folded"],
    [input, "-f", "folded", "-o", "-"],
  ]) {
    assert.equal(lispPerfOk(["report", ...words], { env }).stdout, STACKS, words.join(" "));
  }
});

test("- is an operand, and so is all that follows --", () => {
  assert.equal(lispPerfOk(["report", "-", "-f", "folded"], { input: STACKS }).stdout, STACKS);
  const cwd = input.replace(/[^/]*$/, "");
  assert.equal(lispPerfOk(["report", "-ffolded", "--", "-in.folded"], { cwd }).stdout, STACKS);
});

test("the profiled command's words are its own, with or without --", () => {
  const own = ["-o", "x", "--help", "-h", "--", "--event=wall", ""];
  for (const mark of [[], ["--"]]) {
    const { stdout } = lispPerfOk(["run", "-o", "p.json", ...mark, "printf", "<%s>", ...own]);
    assert.equal(stdout, own.map((word) => `<${word}>`).join(""));
  }
});

test("a wrong option is a usage error that names it", () => {
  for (const [words, complaint] of [
    [["--form", "folded"], "report has no option --form;"],
    [["--form"], "report has no option --form;"],
    [["--hel"], "report has no option --hel;"],
    [["--f=x"], "report has no option --f=x;"],
    [["--formats=x"], "report has no option --formats=x;"],
    [["-Z"], "report has no option -Z;"],
    [["-:"], "report has no option -:;"],
    [["-λ"], "report has no option -λ;"],
    [["--quiet=yes"], "--quiet takes no value;"],
    [["-f"], "-f needs a value (FORMAT);"],
    [["--format"], "--format needs a value (FORMAT);"],
  ]) {
    const { status, stdout, stderr } = lispPerf(["report", input, ...words]);
    assert.deepEqual([status, stdout], [2, ""]);
    assert.equal(stderr, `lisp-perf: ${complaint} see "lisp-perf report --help"\n`);
  }
  assert.equal(lispPerf(["run", "--form", "folded", "true"]).status, 125);
});

test("--help ends the reading", () => {
  for (const help of ["--help", "-h"]) {
    assert.match(lispPerfOk(["diff", help, "--nonsense"]).stdout, /^Usage: lisp-perf diff/);
  }
});
