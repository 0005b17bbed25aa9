// Telling what a process runs: a Lisp that we cannot name, or a program that only looks like an image.
import assert from "node:assert/strict";
import { test } from "node:test";
import { needs, scratchFile } from "./support/lisp-perf.mjs";
import { build } from "./support/native.mjs";
import { count, percent, profile } from "./support/stacks.mjs";

const work = `(let ((end (+ (get-internal-real-time) (/ internal-time-units-per-second 2))))
                (loop while (< (get-internal-real-time) end)))`;

const others = {
  CLISP: (file) => ["clisp", file],
  GCL: (file) => ["gcl", "-batch", "-load", file],
  ABCL: (file) => ["abcl", "--noinit", "--batch", "--load", file],
};

for (const [name, command] of Object.entries(others)) {
  test(`${name} is profiled, with one line on what is missing`, needs(command()[0]), () => {
    const { stderr, stacks } = profile(command(scratchFile("work.lisp", work)));
    const lines = stderr.split("\n").filter((line) => /not supported|start-agent/.test(line));
    assert.equal(lines.length, 1, stderr);
    assert.match(lines[0], new RegExp(`${name} is not supported.*still shows`));
    assert.ok(count(stacks) > 50, stderr);
  });
}

for (const file of ["server.core", "server.image"]) {
  test(`an executable named ${file} keeps its symbols`, needs("gcc"), () => {
    const cwd = build(`gcc -O2 -o ${file} "$F/main.c" "$F/work.c"`);
    const { stacks, stderr } = profile([`./${file}`], [], { cwd });
    assert.ok(percent(stacks, (frames) => frames.join(";").includes("main;work")) > 70, stderr);
    assert.doesNotMatch(stderr, /not supported/);
  });
}
