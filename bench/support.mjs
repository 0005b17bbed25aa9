// Measuring side by side: contenders take turns, and each figure is a median with its spread.
import fs from "node:fs";
import path from "node:path";
import { scratch, scratchFile, source, succeed } from "../tests/e2e/support/lisp-perf.mjs";

export const rounds = Number(process.env.BENCH_ROUNDS ?? 5);

const cleanups = [];
process.on("exit", () => cleanups.forEach((cleanup) => cleanup()));
/** Stands in for a test: what is started for it is killed when the benchmark ends. */
export const owner = { after: (cleanup) => cleanups.push(cleanup) };

export function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** "median (lowest to highest)" */
export function spread(values, digits = 2) {
  const show = (value) => value.toFixed(digits);
  return `${show(median(values))} (${show(Math.min(...values))} to ${show(Math.max(...values))})`;
}

/** The ratio of each round's pair. */
export const ratios = (above, below) => above.map((value, round) => value / below[round]);

/** Calls each function of {name: function} once a round, in rotating order: {name: [results]}. */
export async function interleave(contenders, count = rounds) {
  const names = Object.keys(contenders);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < count; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length];
      results[name].push(await contenders[name]());
    }
  }
  return results;
}

/** Runs a command, and adds `seconds`, `cpuSeconds` and peak `megabytes` to the result. */
export function measure(command, options) {
  const usage = scratchFile("usage", "");
  const began = process.hrtime.bigint();
  const result = succeed(["time", "-f", "%U %S %M", "-o", usage, ...command], options);
  const seconds = Number(process.hrtime.bigint() - began) / 1e9;
  const [user, system, kilobytes] = fs.readFileSync(usage, "utf8").split(" ").map(Number);
  return { ...result, seconds, cpuSeconds: user + system, megabytes: kilobytes / 1024 };
}

let clocks;
/** Stops the profiler PID, with its clocks on whole CPUs. Returns the function that lets it go on. */
export function suspend(pid) {
  if (!clocks) {
    clocks = path.join(scratch(), "clocks");
    succeed(["cc", "-O1", path.join(source, "bench/clocks.c"), "-o", clocks]);
  }
  const run = (...words) => succeed([clocks, `${pid}`, ...words], { cwd: "/" }).stdout;
  const signal = (name) => fs.existsSync(`/proc/${pid}`) && process.kill(pid, name);
  signal("SIGSTOP");
  const running = run().split("\n").filter(Boolean);
  return () => {
    if (running.length) run(...running);
    signal("SIGCONT");
  };
}

/** Prints a Markdown table under a heading. The first row names the columns. */
export function printTable(title, [head, ...rows]) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log(`\n## ${title}\n`);
  console.log([head, head.map(() => "---"), ...rows].map(line).join("\n"));
}

/** Ends the benchmark, and says so, if `needs(...)` gave a reason to skip it. */
export function skipUnless({ skip }) {
  if (!skip) return;
  console.log(`\nSKIP ${process.argv[1].split("/").at(-1)}: ${skip}`);
  process.exit(0);
}
