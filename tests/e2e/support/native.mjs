// Compiling the C, C++ and Rust programs of tests/fixtures/native.
import fs from "node:fs";
import { fixture, scratch, succeed } from "./lisp-perf.mjs";

/** Runs a shell script in a new folder, where $F is that of the fixtures. Returns the folder. */
export function build(script, cwd = scratch()) {
  succeed(["sh", "-ec", script], { cwd, env: { ...process.env, F: fixture("native") } });
  return cwd;
}

/** The number of the line of a fixture that holds `mark`. */
export function lineOf(name, mark) {
  const lines = fs.readFileSync(fixture(`native/${name}`), "utf8").split("\n");
  return lines.findIndex((line) => line.includes(mark)) + 1;
}
