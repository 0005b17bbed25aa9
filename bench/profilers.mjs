// The three profilers, each as a function from a Lisp and a file to {stacks, truth, rate}.
import fs from "node:fs";
import path from "node:path";
import { program, scratch, source, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { parseFolded, parseTruth, profile } from "../tests/e2e/support/stacks.mjs";

export const RATE = 999;

/** The command line that runs `file` under sb-sprof, and writes folded stacks to `output`. */
export function underSprof(lisp, file, { mode = "cpu", output = "/dev/null" } = {}) {
  return [...lisp.script(path.join(source, "bench/sprof.lisp")), mode, file, output];
}

export const underPerf = (command) => [
  "perf",
  "record",
  "-qN",
  "-g",
  "-F",
  `${RATE}`,
  "--",
  ...command,
];

function lispPerf(lisp, file, flags = []) {
  const { stacks, truth, saved } = profile(lisp.script(file), flags);
  const { functions } = JSON.parse(fs.readFileSync(saved, "utf8"));
  const kernel = new Set(functions.filter((f) => f.kind === "kernel").map((f) => f.name));
  for (const stack of stacks) {
    while (kernel.has(stack.frames.at(-1))) stack.frames.pop();
  }
  return { stacks, truth, rate: RATE };
}

/** These make, from a PID, a command that says "ready" and ends after a line of input. */
export const attachUs =
  (rate, profiler = [program], flags = []) =>
  (pid) => [...profiler, "attach", "--control", "-F", `${rate}`, ...flags, "-o", "p.folded", pid];
export const attachPerf = (pid) => [
  ...["perf", "record", "-N", "-g", "-F", `${RATE}`, "-e", "cpu-clock", "-p", pid],
  ...["--", "sh", "-c", "echo ready; read line"],
];

/** The stacks, outside the kernel, of the perf.data in the folder `cwd`. */
export function perfStacks({ cwd }) {
  const samples = succeed(["perf", "script", "-F", "pid,ip,sym"], { cwd }).stdout.split("\n\n");
  return samples.filter(Boolean).map((sample) => {
    const frames = [...sample.matchAll(/^\t *(?!ffff)[0-9a-f]+ (.*)$/gm)].map((match) => match[1]);
    return { frames: frames.reverse(), count: 1, pid: parseInt(sample) };
  });
}

function perf(lisp, file) {
  const result = succeed(underPerf([program, "exec", "--", ...lisp.script(file)]));
  const stacks = perfStacks(result);
  for (const name of [`perf-${stacks[0].pid}.map`, `lisp-perf-${stacks[0].pid}.dump`]) {
    fs.rmSync(`/tmp/${name}`, { force: true });
  }
  return { stacks, truth: parseTruth(result.stdout), rate: RATE };
}

/** In the mode "cpu" its timer fires no faster than the kernel's tick, so its rate is measured. */
function sprof(lisp, file, mode) {
  const output = path.join(scratch(), "sprof.folded");
  const { stdout } = succeed(underSprof(lisp, file, { mode, output }));
  const stacks = parseFolded(fs.readFileSync(output, "utf8"));
  return { stacks, truth: parseTruth(stdout), rate: Number(stdout.match(/^RATE (.*)$/m)[1]) };
}

export const profilers = { "lisp-perf": lispPerf, "perf record -g": perf, "sb-sprof": sprof };
