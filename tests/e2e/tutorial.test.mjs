// Does what docs/tutorial.md says, in its order, and looks for what it shows.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { program, sbcl, scratch, source, succeed } from "./support/lisp-perf.mjs";

const read = (file) => fs.readFileSync(path.join(source, file), "utf8");
const blocksOf = (page) => [...read(page).matchAll(/^```(\w*)\n([^]*?)^```$/gm)];

/** A line of output as a pattern. Shares, times and columns of counts are free. */
function patternOf(line) {
  const measured = /^[ \d.,%]+%|-?\d[\d.]*(%| m?s\b)/g;
  const escaped = line.replace(measured, "\0").replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return new RegExp(escaped.replaceAll("\0", "[-\\d.,% ]+(.?s)?"));
}

function applyChange(change, cwd) {
  const side = (sign) => change.match(new RegExp(`(?<=^\\${sign}).*`, "gm")).join("\n");
  const file = path.join(cwd, "words.lisp");
  const old = fs.readFileSync(file, "utf8");
  assert.ok(old.includes(side("-")));
  fs.writeFileSync(path.join(cwd, "words-old.lisp"), old);
  fs.writeFileSync(file, old.replace(side("-"), side("+")));
}

test("the tutorial leads from the slow example to a proven fix", sbcl.needs(), () => {
  const cwd = scratch();
  fs.writeFileSync(path.join(cwd, "words.lisp"), read("examples/words.lisp"));
  const env = { ...process.env, PATH: `${path.dirname(program)}:${process.env.PATH}` };
  let output;
  for (const [, language, text] of blocksOf("docs/tutorial.md")) {
    if (language === "sh")
      output = succeed(["sh", "-ec", `exec 2>&1\n${text}`], { cwd, env }).stdout;
    else if (language === "diff") applyChange(text, cwd);
    else for (const line of text.match(/^[^…\n].*/gm)) assert.match(output, patternOf(line));
  }
  assert.match(output, /^WORDS::MAKE-DICTIONARY is faster/m);
});

test("the README shows the tutorial's verdict", () => {
  const [verdict] = read("docs/tutorial.md").match(/^You are spending.*\n.*/m);
  assert.ok(read("README.md").includes(verdict));
});
