// What each profiler costs the program at 999 Hz, and what lisp-perf adds to an empty run.
//
// The contenders of a round take turns: see race.mjs. Slowdown is the CPU time that the program
// clocks for itself, over that of the round's plain run: it has the sampling interrupts and our
// agent in it, but no start-up. "Plain again" shows the noise that is left. "Own CPU" is what
// lisp-perf's recorder used, as a share of the program's time.
//
// sb-sprof is asked for 999 Hz too. In its usual mode, :cpu, it gets no more than the kernel's tick,
// so lisp-perf is also run at the rate that it really gets. Its mode :time comes closer to 999 Hz,
// by a thread whose time is in the program's.
import path from "node:path";
import {
  needs,
  program,
  sbcls,
  scratchFile,
  shared,
  source,
} from "../tests/e2e/support/lisp-perf.mjs";
import { profilers, underPerf, underSprof } from "./profilers.mjs";
import { clocked, race } from "./race.mjs";
import { interleave, measure, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const split = shared("workloads/split.lisp");
skipUnless(needs("perf", "time", split));

const underUs = (command, ...flags) => [program, "run", "--quiet", ...flags, "--", ...command];

/** Usage counts would include the program, so read the recorder's own from /proc until it ends. */
function ownShare(command) {
  const watch = `"$@" &
    until read -r recorder < /proc/$!/task/$!/children; [ -n "$recorder" ]; do sleep 0.001; done
    while read -r s 2>/dev/null < /proc/$recorder/schedstat; do last=$s; sleep 0.01; done
    wait $! && echo "OWN $last"`;
  const result = measure(["bash", "-c", watch, "bash", ...command]);
  return Number(result.stdout.match(/^OWN (\d+)/m)[1]) / 1e9 / clocked(result);
}

/** Returns the commands of the contenders by name. The first is the measure of the others. */
function contenders(lisp, file, rates) {
  const plain = lisp.script(file);
  return {
    plain,
    "plain again": plain,
    "lisp-perf": underUs(plain),
    "lisp-perf --no-agent": underUs(plain, "--no-agent"),
    "perf record -g": underPerf(plain),
    [`sb-sprof :time (${rates.time} Hz)`]: underSprof(lisp, file, { mode: "time" }),
    [`lisp-perf at ${rates.cpu} Hz`]: underUs(plain, "-F", `${rates.cpu}`),
    [`sb-sprof :cpu (${rates.cpu} Hz)`]: underSprof(lisp, file),
  };
}

/** Returns a column of the table, by the names of its rows. */
async function slowdown(lisp, file, rates) {
  const commands = contenders(lisp, file, rates);
  const results = [];
  while (results.length < rounds) results.push(await race(Object.values(commands)));
  const seconds = (index) => results.map((result) => result[index]);
  const percent = (index) => ratios(seconds(index), seconds(0)).map((ratio) => 100 * (ratio - 1));
  const rows = Object.keys(commands).map((name, index) => [name, spread(percent(index), 1)]);
  const own = 100 * ownShare(commands["lisp-perf"]);
  return new Map([...rows.slice(1), ["lisp-perf's own CPU", own.toFixed(1)]]);
}

async function startUp(lisp) {
  const empty = lisp.script(scratchFile("empty.lisp", ""));
  measure(underUs(empty));
  const { plain, ours } = await interleave(
    { plain: () => measure(empty).seconds, ours: () => measure(underUs(empty)).seconds },
    2 * rounds,
  );
  return [lisp.version(), spread(ours.map((seconds, round) => seconds - plain[round]))];
}

const lisps = sbcls.filter(({ command }) => command);
const started = [["Lisp", "seconds added"]];
for (const lisp of lisps) started.push(await startUp(lisp));
printTable("An empty script", started);

const workloads = {
  split,
  compiling: path.join(source, "bench/compiling.lisp"),
  "compiling one-liners": path.join(source, "bench/one-liners.lisp"),
};
for (const lisp of lisps) {
  const rate = (mode) => Math.round(profilers["sb-sprof"](lisp, split, mode).rate);
  const rates = { cpu: rate("cpu"), time: rate("time") };
  const columns = [];
  for (const file of Object.values(workloads)) columns.push(await slowdown(lisp, file, rates));
  printTable(`Slowdown on ${lisp.version()}, %`, [
    ["", ...Object.keys(workloads)],
    ...[...columns[0].keys()].map((name) => [name, ...columns.map((column) => column.get(name))]),
  ]);
}
