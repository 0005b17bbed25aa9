// Running a Lisp with the agent alone, and checking the generations of fixtures/names/common.lisp.
import assert from "node:assert/strict";
import fs from "node:fs";
import { execute, fixture, program, scratchFile } from "./lisp-perf.mjs";

export const agentFiles = (pid) => [`/tmp/perf-${pid}.map`, `/tmp/lisp-perf-${pid}.dump`];

/** Returns the text of a process's perf map, or undefined, and removes the agent's files. */
export function takeMap(pid) {
  const [map] = agentFiles(pid);
  const text = fs.existsSync(map) ? fs.readFileSync(map, "utf8") : undefined;
  for (const file of agentFiles(pid)) fs.rmSync(file, { force: true });
  return text;
}

/** Runs a command under `exec`, after the words of `prefix`. Adds its `map` to the result. */
export function withAgent(command, { flags = [], prefix = [], ...options } = {}) {
  const result = execute([...prefix, program, "exec", "-q", ...flags, "--", ...command], options);
  return { ...result, map: takeMap(result.pid) };
}

/** A program that runs `forms` with the generations at hand, after `setup`. */
export function generations(forms, setup = "") {
  const common = JSON.stringify(fixture("names/common.lisp"));
  return scratchFile("program.lisp", `${setup} (load ${common}) (in-package #:stacks) ${forms}`);
}

const numberOf = (prefix, frame) => frame?.match(`^STACKS::${prefix}-(\\d+)$`)?.[1];

/** Asserts that no stack is impossible. Returns the percentage of callees that have their name. */
export function checkGenerations(stacks) {
  let named = 0;
  let unnamed = 0;
  for (const { frames, count } of stacks) {
    const own = frames.filter((frame) => /^STACKS::|^\[(unknown|truncated)\]$/.test(frame));
    own.forEach((frame, depth) => {
      const generation = numberOf("GENERATION", frame);
      const caller = own[depth - 1];
      const via = numberOf("VIA", caller);
      if (generation && caller !== "[unknown]" && caller !== "[truncated]") {
        assert.equal(Number(via), generation % 7, `impossible stack: ${frames.join(";")}`);
      }
      if (via && frame.startsWith("STACKS::")) {
        assert.ok(generation || frame === "STACKS::CONS-SOME", `impossible: ${frames.join(";")}`);
      }
      if (generation) named += count;
    });
    const isClocked = frames.some((frame) => frame === "STACKS::RUN-GENERATION");
    const isNamed = frames.some((frame) => numberOf("GENERATION", frame));
    if (!isNamed && (isClocked ? frames.includes("[unknown]") : frames.at(-1) === "[unknown]")) {
      unnamed += count;
    }
  }
  return (100 * named) / (named + unnamed);
}
