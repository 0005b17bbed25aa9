// Profiling the rig's programs, for the tests and the benchmark.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { startReady } from "../e2e/support/busy.mjs";
import { execute, needs, program, scratch, succeed } from "../e2e/support/lisp-perf.mjs";
import { asNobody, needsNobody, publicCopy } from "../e2e/support/nobody.mjs";
import { count, parseFolded } from "../e2e/support/stacks.mjs";
import { here, writeImage } from "./image.mjs";
import { isUnnamed, judge } from "./truth.mjs";

const FREQUENCY = 1999;

function once(make) {
  let made;
  return () => (made ??= make());
}

function compileStandIn() {
  const file = path.join(scratch(), "stand-in");
  const sources = ["main.c", "collector.c", "subprimitives.S"].map((name) =>
    here(`stand-in/${name}`),
  );
  const options = ["-O2", "-D_GNU_SOURCE", "-no-pie", "-Wl,--export-dynamic", "-pthread"];
  succeed(["cc", ...options, "-o", file, ...sources, "-ldl"]);
  return file;
}

function kernel(label, makeFile, missing) {
  const file = once(makeFile);
  const isOtherProcessor = process.arch !== "x64" && "the rig is for x86-64";
  return {
    label,
    /** Its path, which anyone may run. */
    file,
    /** Options for test(), as from needs(). */
    needs: (...names) => ({
      skip: missing || isOtherProcessor || needs("cc", "as", "ld", ...names).skip,
    }),
    /** The version of image that it takes, which is an older one in CCL 1.11. */
    abi: once(() => {
      const image = path.join(scratch(), "probe");
      writeImage("turns", image, { seconds: 0.001 });
      return /too new/.test(execute([file(), "-I", image]).stderr) ? 1039 : 1042;
    }),
  };
}

const real = process.env.LISP_PERF_CCL_KERNEL;
export const kernels = [
  kernel("stand-in", compileStandIn),
  kernel("CCL's kernel", () => publicCopy(real), !real && "LISP_PERF_CCL_KERNEL is not set"),
];

const isRoot = process.getuid() === 0;

/** Why lisp-perf could not read the second stack at each sample, or false. */
const whyNoProbe = once(() => {
  const capabilities = fs.readFileSync("/proc/self/status", "utf8").match(/^CapEff:\s*(\w+)/m)[1];
  const [CAP_SYS_ADMIN, CAP_BPF] = [1n << 21n, 1n << 39n];
  if (!isRoot) return "we are not root";
  if (!(BigInt(`0x${capabilities}`) & (CAP_SYS_ADMIN | CAP_BPF))) return "we may not use BPF";
  return !fs.readFileSync(program).includes("libbpf.so") && "lisp-perf was built without libbpf";
});

/** `prefix()` starts a command as that user, and `profiler()` is a lisp-perf that they may run. */
export const root = {
  label: "root",
  needs: (options) => ({ skip: options.skip || whyNoProbe() }),
  prefix: () => [],
  profiler: () => [program],
};
export const ordinary = { ...root, label: "an ordinary user", needs: (options) => options };
/** Whoever runs the tests. */
export const ourselves = { ...ordinary };
if (isRoot) {
  const profiler = once(asNobody);
  Object.assign(ordinary, { needs: needsNobody, profiler, prefix: () => profiler().slice(0, -1) });
}

/** Adds `command` and `file` to the result of writeImage(). `saved` makes a saved application. */
export function prepare(kernel, name, { seconds, pause, saved } = {}) {
  const file = path.join(scratch(), name);
  const image = writeImage(name, file, {
    seconds,
    pause,
    abi: kernel.abi(),
    kernel: saved && kernel.file(),
  });
  return { ...image, file, command: saved ? [file] : [kernel.file(), "-I", file] };
}

const outputs = ["-F", String(FREQUENCY), "-o", "p.folded", "-o", "p.json"];

/** Adds the `saved` profile, and `stacks` without Linux's own frames, each with its `verdict`. */
function read(result, image) {
  const contents = (name) => fs.readFileSync(path.join(result.cwd, name), "utf8");
  const saved = JSON.parse(contents("p.json"));
  const inLinux = new Set(saved.functions.filter((f) => f.kind === "kernel").map((f) => f.name));
  const stacks = parseFolded(contents("p.folded")).map((stack) => {
    const frames = stack.frames.filter((frame) => !inLinux.has(frame));
    return { ...stack, frames, verdict: judge(image.truth, frames) };
  });
  // With -e wall the program's pause is sampled too.
  return {
    ...result,
    image,
    saved,
    stacks: stacks.filter(({ frames }) => !frames.includes("usleep")),
  };
}

/** Runs a prepared image to its end under `lisp-perf run`. */
export function runImage(image, { user = ourselves, flags = [], input, status = 0 } = {}) {
  const command = [...user.profiler(), "run", ...outputs, ...flags, "--", ...image.command];
  const result = execute(command, { input });
  assert.equal(result.status, status, result.stderr);
  return read(result, image);
}

/** Starts a program that runs until `owner`, a test, ends. Adds `image` to startReady()'s result. */
export async function startProgram(owner, kernel, name, { user = ourselves, saved } = {}) {
  const image = prepare(kernel, name, { seconds: 300, saved });
  return Object.assign(await startReady(owner, [...user.prefix(), ...image.command]), { image });
}

export function attachTo({ pid, image }, { user = ourselves, flags = [], seconds = 0.6 } = {}) {
  const limit = flags.includes("wall")
    ? ["--duration", seconds]
    : ["--max-samples", Math.round(seconds * FREQUENCY)];
  const command = [
    ...user.profiler(),
    "attach",
    ...outputs,
    ...flags,
    ...limit.map(String),
    String(pid),
  ];
  return read(succeed(command), image);
}

/** The two ways to profile a program for `seconds`. Each takes (owner, kernel, name, options). */
export const commands = {
  run(_, kernel, name, { seconds = 0.6, ...options } = {}) {
    return runImage(prepare(kernel, name, { ...options, seconds }), options);
  },
  async attach(owner, kernel, name, options) {
    const running = await startProgram(owner, kernel, name, options);
    const result = attachTo(running, options);
    running.child.kill("SIGKILL");
    return result;
  },
};

/** The stacks that have one of these verdicts. */
export const judged = (stacks, ...verdicts) =>
  stacks.filter(({ verdict }) => verdicts.includes(verdict));

/** The percentage with one of these verdicts, of the samples that are not outside the program. */
export function share(stacks, ...verdicts) {
  return (
    (100 * count(judged(stacks, ...verdicts))) / (count(stacks) - count(judged(stacks, "outside")))
  );
}

/** The percentage of samples in which every frame has a name. */
export const namedShare = (stacks) =>
  (100 * count(stacks, (f) => !f.some(isUnnamed))) / count(stacks);

/** The commonest stacks, as text for a failure's message. */
export function commonest(stacks) {
  const lines = stacks.toSorted((a, b) => b.count - a.count).slice(0, 12);
  return lines
    .map(({ count, verdict, frames }) => `\n${count} ${verdict}: ${frames.join(";")}`)
    .join("");
}

/** The places where stacks are hard to follow. In those `inC`, an ordinary user may get a gap. */
export const places = [
  {
    name: "values",
    where: "under calls for multiple values",
    frame: /^APP::(BOUND|KEPT|BELOW-LEXPR)$/,
  },
  { name: "foreign", where: "in C", frame: /^rig_inner$/, inC: true },
  { name: "subprimitives", where: "in subprimitives", frame: /^_SPbuiltin_(plus|length|memq)$/ },
  { name: "prologues", where: "in prologues", frame: /^APP::TAKES-[47]$/ },
  { name: "traps", where: "in traps and the collector", frame: /^signal_handler$/, inC: true },
  { name: "asleep", where: "asleep", frame: /^rig_sleep$/, inC: true, flags: ["-e", "wall"] },
];
