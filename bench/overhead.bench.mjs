// What each profiler costs the program at 999 Hz, and what lisp-perf adds to an empty run.
// Slowdown is the CPU time that the program clocks for itself, over that of the same round's plain
// run, so it has the sampling interrupts and our agent in it but no start-up. "Own CPU" is what
// lisp-perf's process used, as a share of the program's time. sb-sprof is asked for 999 Hz too, but
// gets no more than the kernel's tick, so lisp-perf is also run at the rate that it really gets.
import path from "node:path";
import {
  needs,
  program,
  sbcls,
  scratchFile,
  shared,
  source,
} from "../tests/e2e/support/lisp-perf.mjs";
import { parseTruth } from "../tests/e2e/support/stacks.mjs";
import { profilers, underPerf, underSprof } from "./profilers.mjs";
import { interleave, measure, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const split = shared("workloads/split.lisp");
skipUnless(needs("perf", "time", split));

const underUs = (command, ...flags) => [program, "run", "--quiet", ...flags, "--", ...command];
const clocked = ({ stdout }) => [...parseTruth(stdout).values()].reduce((a, b) => a + b, 0);

/** Usage counts would include the program, so read the process's own from /proc until it ends. */
function ownSeconds(command) {
  const watch = `"$@" & while [ -e /proc/$! ] && read -r s < /proc/$!/schedstat; do last=$s; sleep 0.02; done; wait $! && echo "OWN $last"`;
  const result = measure(["bash", "-c", watch, "bash", ...command]);
  return Number(result.stdout.match(/^OWN (\d+)/m)[1]) / 1e9 / clocked(result);
}

async function slowdown(lisp, name, file) {
  const runs = await interleave({
    plain: () => clocked(measure(lisp.script(file))),
    ours: () => clocked(measure(underUs(lisp.script(file)))),
    slow: () => clocked(measure(underUs(lisp.script(file), "-F", `${sprofRate}`))),
    perf: () => clocked(measure(underPerf(lisp.script(file)))),
    sprof: () => clocked(measure(underSprof(lisp, file))),
  });
  const percent = (who) => ratios(runs[who], runs.plain).map((ratio) => 100 * (ratio - 1));
  const own = 100 * ownSeconds(underUs(lisp.script(file)));
  return [
    name,
    ...["ours", "perf", "slow", "sprof"].map((who) => spread(percent(who), 1)),
    own.toFixed(1),
  ];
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
const sprofRate = Math.round(profilers["sb-sprof"](lisps[0], split).rate);
const started = [["Lisp", "seconds added"]];
for (const lisp of lisps) started.push(await startUp(lisp));
printTable("An empty script", started);

for (const lisp of lisps) {
  printTable(`Slowdown on ${lisp.version()}, %`, [
    [
      "workload",
      "lisp-perf",
      "perf record -g",
      `lisp-perf at ${sprofRate} Hz`,
      `sb-sprof (${sprofRate} Hz)`,
      "lisp-perf's own CPU",
    ],
    await slowdown(lisp, "split", split),
    await slowdown(lisp, "compiling", path.join(source, "bench/compiling.lisp")),
  ]);
}
