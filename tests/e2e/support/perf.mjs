// Making recordings with perf, and reading them with perf and with the program under test.
import fs from "node:fs";
import path from "node:path";
import { agentFiles, takeMap } from "./agent.mjs";
import { execute, fixture, lispPerfOk, needs, program, scratch, succeed } from "./lisp-perf.mjs";
import { count, parseFolded, parseTruth } from "./stacks.mjs";

/** The start of a command line that records user time, and leaves ~/.debug alone. */
export const perfRecord = ["perf", "record", "--quiet", "--no-buildid-cache", "--no-bpf-event"];
export const userClock = ["-e", "cpu-clock:u"];

let canRecord;

/** Options for test(): as needs(), and perf must be allowed to sample. */
export function needsPerf(...names) {
  const found = needs("perf", ...names);
  if (found.skip) return found;
  canRecord ??= execute([...perfRecord, ...userClock, "--", "true"]).status === 0;
  return { skip: canRecord ? false : "perf record cannot sample here" };
}

/** Records a command line, and adds `file`, the recording's path, to the result. */
export function record(flags, command, options) {
  const result = succeed([...perfRecord, ...flags, "--", ...command], options);
  return { ...result, file: path.join(result.cwd, "perf.data") };
}

/**
 * Records a Lisp under `exec`. Adds `truth`, and the paths of the `map` and the `journal`, which go
 * when test `t` ends.
 */
export function recordLisp(t, flags, command) {
  const noteProcess = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh"];
  const wrapped = [...noteProcess, program, "exec", "--", ...command];
  const result = record([...userClock, "-F", "999", "-g", ...flags], wrapped);
  const pid = parseInt(fs.readFileSync(path.join(result.cwd, "pid"), "utf8"));
  const [map, journal] = agentFiles(pid);
  t.after(() => takeMap(pid));
  return { ...result, truth: parseTruth(result.stdout), map, journal };
}

/** Compiles the C program that the recordings are of, and returns its path. */
export function compileBranches(flags = ["-fno-omit-frame-pointer"]) {
  const output = path.join(scratch(), "branches");
  succeed(["cc", "-O1", "-g", ...flags, fixture("perf-data/branches.c"), "-o", output]);
  return output;
}

/** The stacks of a saved profile with their counts, which folded leaves out if periods differ. */
function countedStacks(saved) {
  const input = JSON.stringify({ ...saved, tallies: { ...saved.tallies, weight: undefined } });
  return parseFolded(lispPerfOk(["report", "-q", "-f", "folded", "-"], { input }).stdout);
}

/** Reports on a recording, and adds `stacks` and `saved`, the parsed JSON, to the result. */
export function report(file, flags = [], options = {}) {
  const outputs = ["-o", "p.folded", "-o", "p.json"];
  const result = lispPerfOk(["report", ...flags, ...outputs, file], options);
  const read = (name) => fs.readFileSync(path.join(result.cwd, name), "utf8");
  const saved = JSON.parse(read("p.json"));
  const stacks = parseFolded(read("p.folded"));
  const samples = saved.tallies.count.reduce((a, b) => a + b, 0);
  const isAsAsked = flags.includes("--weights") || count(stacks) === samples;
  return { ...result, stacks: isAsAsked ? stacks : countedStacks(saved), saved };
}

/** For each event with samples, perf report's rows: [{samples, module, symbol}]. */
export function perfReport(file) {
  const layout = ["--stdio", "--no-children", "--no-group", "-g", "none", "-t", "\t"];
  const { stdout } = succeed(["perf", "report", "-i", file, ...layout, "-F", "sample,dso,sym"]);
  const parse = ([, samples, module, symbol]) => ({ samples: Number(samples), module, symbol });
  return stdout
    .split("# Samples:")
    .slice(1)
    .map((table) => [...table.matchAll(/^ *(\d+) *\t(.*?) *\t\[.\] (.*?) *$/gm)].map(parse));
}
