// Profiles of programs that know their own collections, and their own allocation.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { fixture, lispPerfOk, program, start, succeed } from "./lisp-perf.mjs";
import { asNobody, nobody, publicCopy } from "./nobody.mjs";
import { parseFolded, total } from "./stacks.mjs";

const OUTPUT = ["-o", "p.json"];

function outcome(cwd, summary, stdout) {
  const truth = Object.fromEntries(
    [...stdout.matchAll(/^TRUTH (\w+) (\d+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  );
  const line = summary.match(/^(\d+) collections, longest ([\d.]+) ms.*, total ([\d.]+) ms$/m);
  assert.ok(line, summary);
  const [count, longest, pause] = line.slice(1).map(Number);
  const file = path.join(cwd, "p.json");
  const { markers } = JSON.parse(fs.readFileSync(file, "utf8"));
  return { truth, count, longest, pause, markers, summary, file };
}

/**
 * Profiles fixtures/collections.lisp with `command`, which is "run" or "attach". Returns its `truth`,
 * and the profile's `count`, `longest` and `pause` in milliseconds, `markers`, `summary` and `file`.
 * @param {{after: (cleanup: () => void) => void}} t
 */
export async function profileCollections(t, lisp, command, { isNobody = false, flags = [] } = {}) {
  const script = lisp.script(publicCopy(fixture("collections.lisp")));
  const profiler = isNobody ? asNobody() : [program];
  if (command === "run") {
    const { cwd, stderr, stdout } = succeed([...profiler, "run", ...flags, ...OUTPUT, ...script]);
    return outcome(cwd, stderr, stdout);
  }
  const target = start(t, [...(isNobody ? nobody : []), ...script]);
  await target.waitFor(/READY/);
  const pid = String(target.child.pid);
  const attached = start(t, [...profiler, "attach", "--control", ...flags, ...OUTPUT, pid]);
  await attached.waitFor(/^ready/);
  target.child.stdin.end("\n");
  await Promise.all([target.ended, attached.ended]);
  return outcome(attached.cwd, attached.stderr, target.stdout);
}

/**
 * For a profile of fixtures/allocation-types.lisp that has printed `stdout`, returns each `type` with
 * its `line`, its true `bytes`, and those `found` under its function and `atLine`.
 */
export function allocationByType(file, stdout) {
  const profile = JSON.parse(fs.readFileSync(file, "utf8"));
  const { tallies, stacks, frames, functions } = profile;
  const folded = lispPerfOk(["report", "-q", "--weights", "--by", "type", "-f", "folded", file]);
  const lineOf = (stack) => {
    while (stack >= 0 && !functions[frames.function[stacks.frame[stack]]].name.startsWith("SHOP:"))
      stack = stacks.parent[stack];
    return stack < 0 ? 0 : frames.line[stacks.frame[stack]];
  };
  return [...stdout.matchAll(/^TRUTH (.+) (\d+) (\d+)$/gm)].map(([, type, line, bytes]) => {
    const caller = { 25: "LARGE-OBJECTS", 29: "INSTANCES" }[line] ?? "SMALL-OBJECTS";
    const lines = folded.stdout.split("\n").filter((text) => text.startsWith(`[type ${type}];`));
    const isHere = (i) =>
      profile.label_sets[tallies.labels[i]].type === type &&
      lineOf(tallies.stack[i]) === Number(line);
    return {
      ...{ type, line: Number(line), bytes: Number(bytes) },
      found: total(parseFolded(lines.join("\n")), `SHOP::${caller}`),
      atLine: tallies.weight.reduce((sum, weight, i) => sum + (isHere(i) ? weight : 0), 0),
    };
  });
}
