// Servers that make a thread for each request.
//
// The program clocks two functions. Their shares of the samples are held against their shares of
// that time, and the worst difference is given: once among the two, and once of the whole process.
// "Covered" is the time that the profile stands for, with [short threads], as a percentage of the
// process's CPU time. perf is given the agent's map.
//
// Making a thread is timed in one Lisp, in which 500 others sleep. The contenders attach in turn,
// each for 2,000 threads that are made and joined one after the other.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { takeMap } from "../tests/e2e/support/agent.mjs";
import {
  needs,
  program,
  sbcls,
  scratchFile,
  shared,
  source,
  start,
  succeed,
} from "../tests/e2e/support/lisp-perf.mjs";
import { asNobody, needsNobody, nobody, publicCopy } from "../tests/e2e/support/nobody.mjs";
import { hunchentoot, saveExecutable } from "../tests/e2e/support/server.mjs";
import {
  count,
  parseFolded,
  parseTruth,
  shareErrors,
  total,
  periodAt,
} from "../tests/e2e/support/stacks.mjs";
import { attachPerf, attachUs, perfStacks, RATE } from "./profilers.mjs";
import { interleave, owner, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const workloads = shared("workloads");
skipUnless(needsNobody());
skipUnless(needs("wrk", "perf", hunchentoot, workloads));

const folded = ({ cwd }) => parseFolded(fs.readFileSync(path.join(cwd, "p.folded"), "utf8"));
const ours = { stacks: folded, rate: 1e9 / periodAt(RATE) };
const contenders = {
  "lisp-perf": { ...ours, attach: attachUs(RATE), prefix: [] },
  "lisp-perf, unprivileged": { ...ours, attach: attachUs(RATE, asNobody()), prefix: nobody },
  "perf record -g": { stacks: perfStacks, rate: RATE, attach: attachPerf, prefix: [] },
};

async function ask(lisp, pattern) {
  lisp.stdout = "";
  lisp.child.stdin.write("\n");
  return lisp.waitFor(pattern);
}

/** Calls `work` while `attach` samples `lisp`. Returns its result, and the profiler. */
async function during(attach, lisp, work) {
  const profiler = attach && start(owner, attach(String(lisp.child.pid)));
  await profiler?.waitFor(/^ready$/m);
  const result = await work(profiler);
  profiler?.child.stdin.end("stop\n");
  await profiler?.ended;
  return { result, profiler };
}

/** Profiles `work` in a new Lisp, which has printed its truth once that is done. */
async function judge(contender, command, work) {
  const withMap = contender.attach === attachPerf ? [program, "exec", "-q", "--"] : [];
  const lisp = start(owner, [...contender.prefix, ...withMap, ...command]);
  const [, port] = await lisp.waitFor(/PORT (\d+)/);
  const { result, profiler } = await during(contender.attach, lisp, () => work(lisp, port));
  const stacks = contender.stacks(profiler);
  lisp.child.kill("SIGKILL");
  if (withMap.length) takeMap(lisp.child.pid);
  const used = Number(result[1]);
  const truth = parseTruth(lisp.stdout);
  const errors = [...truth].map(([name, seconds]) =>
    Math.abs(total(stacks, name) / count(stacks) - seconds / used),
  );
  assert.equal(errors.length, 2);
  return [
    Math.max(...shareErrors(stacks, truth).values()),
    100 * Math.max(...errors),
    (100 * count(stacks)) / contender.rate / used,
  ];
}

function shortThreads(lisp) {
  const workload = JSON.stringify(path.join(publicCopy(workloads), "short-threads.lisp"));
  const script = `(format t "PORT 0~%") (finish-output) (read-line)
    (let ((start (get-internal-run-time)))
      (load ${workload})
      (format t "CPU ~,4f~%" (/ (- (get-internal-run-time) start) internal-time-units-per-second)))
    (finish-output) (read-line)`;
  return [lisp.script(scratchFile("run.lisp", script)), (running) => ask(running, /CPU (.*)\n/)];
}

function shop(lisp) {
  const file = path.join(source, "bench/real/clocked-shop.lisp");
  const work = async (running, port) => {
    await ask(running, /CPU .*\n/);
    succeed([
      "wrk",
      "-t1",
      "-c2",
      "-d4s",
      "-H",
      "Connection: close",
      `http://127.0.0.1:${port}/both`,
    ]);
    return ask(running, /CPU (.*)\n/);
  };
  const executable = saveExecutable(lisp, file, "shop::clocked-main");
  return [[executable], work];
}

async function shares(lisp, title, [command, work]) {
  const entries = Object.entries(contenders).map(([name, contender]) => [
    name,
    () => judge(contender, command, work),
  ]);
  return Object.entries(await interleave(Object.fromEntries(entries))).map(([name, results]) => [
    lisp.version(),
    title,
    name,
    ...results[0]
      .map((_, column) => results.map((result) => result[column]))
      .map((values) => (values.some(Number.isNaN) ? "names neither" : spread(values, 1))),
  ]);
}

async function making(lisp) {
  const script = `(dotimes (i 500) (sb-thread:make-thread #'sleep :arguments 9999))
    (defun now () (multiple-value-bind (seconds micros) (get-time-of-day) (+ (* seconds 1000000) micros)))
    (format t "UP~%") (finish-output)
    (loop while (read-line *standard-input* nil)
          do (let ((start (now)))
               (dotimes (i 2000) (sb-thread:join-thread (sb-thread:make-thread #'list)))
               (format t "TOOK ~f~%" (/ (- (now) start) 2000)) (finish-output)))`;
  const running = start(owner, [...nobody, ...lisp.script(scratchFile("make.lisp", script))]);
  await running.waitFor(/UP/);
  const turn = (attach) => async () => {
    const work = async (profiler) => {
      await ask(running, /TOOK .*\n/);
      return {
        micros: Number((await ask(running, /TOOK (.*)\n/))[1]),
        descriptors: profiler ? fs.readdirSync(`/proc/${profiler.child.pid}/fd`).length : 0,
      };
    };
    return (await during(attach, running, work)).result;
  };
  const attached = Object.entries(contenders).map(([name, { attach }]) => [name, turn(attach)]);
  const results = await interleave(
    { alone: turn(), "alone again": turn(), ...Object.fromEntries(attached) },
    4 * rounds,
  );
  running.child.kill("SIGKILL");
  const micros = (name) => results[name].map((result) => result.micros);
  return Object.keys(results).map((name) => [
    lisp.version(),
    name,
    spread(micros(name), 0),
    spread(ratios(micros(name), micros("alone"))),
    results[name][0].descriptors,
  ]);
}

const [accuracy, cost] = [[], []];
for (const lisp of sbcls.filter(({ command }) => command)) {
  accuracy.push(...(await shares(lisp, "short-threads.lisp", shortThreads(lisp))));
  accuracy.push(...(await shares(lisp, "Hunchentoot without keep-alive", shop(lisp))));
  cost.push(...(await making(lisp)));
}
printTable("A thread for each request", [
  [
    "Lisp",
    "program",
    "profiler",
    "error among the two, points",
    "error of the whole, points",
    "covered, %",
  ],
  ...accuracy,
]);
printTable("Making a thread, with 500 alive", [
  ["Lisp", "profiler", "µs", "ratio to alone", "descriptors"],
  ...cost,
]);
