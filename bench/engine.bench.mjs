// What one sample of Hunchentoot costs us, in CPU time. A core that takes 64,000 a second keeps up
// with 64 busy CPUs at the default rate.
//
// The replay: perf records a server that has the agent and serves wrk. "lisp-perf report" then takes
// the samples through the queue, decoder, unwinder, names and tallies of a live run. No sample is
// repeated, and no cost is taken off: the time includes starting, reading the file twice, the journal,
// the kernel's symbols and writing the stacks. It lacks what a live run spends on waking up and on
// watching the process. perf's readers get the same file, and the perf map.
//
// The samples are given the two shapes that the live sampler asks for. perf leaves out the chain of
// frame pointers when it copies the stack, so that is followed here, in the copy, as the kernel would.
// The room that a wide copy does not fill is cut out, since a live run never touches it.
//
// The attach: the same server, saved and without the agent, so that names come from its heap. The
// time is all of "lisp-perf attach", which chooses the width itself. The difference between two rates
// leaves out the costs that do not grow with the samples.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { takeMap } from "../tests/e2e/support/agent.mjs";
import {
  execute,
  fixture,
  needs,
  program,
  sbcls,
  scratch,
  start,
} from "../tests/e2e/support/lisp-perf.mjs";
import { needsPerf, perfRecord, report } from "../tests/e2e/support/perf.mjs";
import { hunchentoot, saveServer } from "../tests/e2e/support/server.mjs";
import { count, percent } from "../tests/e2e/support/stacks.mjs";
import { assemble, countBits, dissect, SAMPLE, typeOf } from "./recordings.mjs";
import { interleave, measure, owner, printTable, rounds, skipUnless, spread } from "./support.mjs";

skipUnless(needs("wrk", "time", hunchentoot));
skipUnless(needsPerf());
skipUnless({ skip: process.arch !== "x64" && "it knows only the registers of x86-64" });

const SAMPLES = 64_000;
const RECORDED_STACK = 16 * 1024; // a thread of this server has about 12 KiB
const WIDTHS = { narrow: 8 * 1024, wide: RECORDED_STACK };
const [USUAL_RATE, HIGH_RATE] = ["999", "10000"];

const LOSSES = [2, 13];
const FIELDS_BEFORE_CHAIN = 0x103cfn;
const CONTEXT_USER = BigInt.asUintN(64, -512n);
const LONGEST_CHAIN = 127;
const [RBP, RSP, RIP] = [6, 7, 8];

const words = (values) => Buffer.from(BigUint64Array.from(values).buffer);

function followFramePointers(register, stack, limit) {
  const chain = [register(RIP)];
  for (let frame = register(RBP); chain.length < limit;) {
    const at = Number(frame - register(RSP));
    if (at < 0 || at + 16 > stack.length) break;
    chain.push(stack.readBigUInt64LE(at + 8));
    frame = stack.readBigUInt64LE(at);
  }
  return chain;
}

/** `attr` is the event's perf_event_attr. */
function reshape(sample, attr, width) {
  const numberAt = (at) => Number(sample.readBigUInt64LE(at));
  const chainAt = 8 + 8 * countBits(attr.readBigUInt64LE(24) & FIELDS_BEFORE_CHAIN);
  const registersAt = chainAt + 8 + 8 * numberAt(chainAt);
  if (!numberAt(registersAt)) return sample;
  const stackAt = registersAt + 8 + 8 * countBits(attr.readBigUInt64LE(80)) + 8;
  const stackEnd = stackAt + numberAt(stackAt - 8);
  const stack = sample.subarray(stackAt, stackAt + numberAt(stackEnd));
  if (!stack.length) return sample;

  const register = (index) => sample.readBigUInt64LE(registersAt + 8 + 8 * index);
  const room = LONGEST_CHAIN - Math.max(numberAt(chainAt) - 1, 0);
  const chain = [CONTEXT_USER, ...followFramePointers(register, stack, room)];
  const copy = stack.subarray(0, Math.min(width, stack.length & ~7));
  const size = words([BigInt(copy.length)]);
  const reshaped = Buffer.concat([
    sample.subarray(0, chainAt),
    words([BigInt(numberAt(chainAt) + chain.length)]),
    sample.subarray(chainAt + 8, registersAt),
    words(chain),
    sample.subarray(registersAt, stackAt - 8),
    ...[size, copy, size],
    sample.subarray(stackEnd + 8),
  ]);
  reshaped.writeUInt16LE(reshaped.length, 6);
  return reshaped;
}

function* reshapeAll({ head, records }, width) {
  const attr = head.subarray(Number(head.readBigUInt64LE(24)));
  let left = SAMPLES;
  for (const record of records) {
    if (typeOf(record) === SAMPLE && left-- > 0) yield reshape(record, attr, width);
    else if (![SAMPLE, ...LOSSES].includes(typeOf(record))) yield record;
  }
}

/** Calls `use` with the PID of a server that is under load, and returns the result. */
async function whileServing(command, use) {
  const server = start(owner, command);
  const url = `http://127.0.0.1:${(await server.waitFor(/PORT (\d+)/))[1]}/catalogue`;
  const load = start(owner, ["wrk", "-t1", "-c2", "-d1h", url]);
  await sleep(1000); // perf misses a thread that is born while it attaches
  const result = await use(String(server.child.pid));
  server.child.stdin.end();
  await server.ended;
  load.child.kill("SIGKILL");
  return result;
}

function recordServer(lisp) {
  const serve = ["--load", fixture("server/server.lisp"), "--eval", "(shop:main)"];
  const command = [lisp.command, "--non-interactive", "--no-userinit", ...serve];
  return whileServing([program, "exec", "-q", "--", ...command], (pid) => {
    owner.after(() => takeMap(pid));
    const file = path.join(scratch(), "perf.data");
    execute([
      ...[...perfRecord, "-k", "mono", "-e", "cpu-clock", "-F", HIGH_RATE, "-m", "16M"],
      ...["--call-graph", `dwarf,${RECORDED_STACK}`, "-p", pid, "-o", file],
      ...["--max-size", `${Math.ceil((1.1 * SAMPLES * RECORDED_STACK) / 1024)}K`],
      ...["--", "sleep", "120"],
    ]);
    const recording = dissect(file);
    fs.rmSync(file);
    return recording;
  });
}

const isWhole = (frames) => !frames.includes("[unknown]") && !frames.includes("[truncated]");

async function measureReplay(file) {
  const { stacks } = report(file);
  assert.equal(count(stacks), SAMPLES);
  const rate = (command) => () =>
    SAMPLES / measure(command, { stdio: ["ignore", "ignore", "pipe"] }).cpuSeconds;
  const rates = await interleave(
    {
      ours: rate([program, "report", "-o", "p.folded", file]),
      report: rate(["perf", "report", "--stdio", "--no-inline", "-i", file]),
      script: rate(["perf", "script", "--no-inline", "-i", file]),
    },
    Math.min(rounds, 3),
  );
  return [
    (fs.statSync(file).size / SAMPLES).toFixed(0),
    percent(stacks, isWhole).toFixed(1),
    ...Object.values(rates).map((values) => spread(values, 0)),
  ];
}

async function measureAttach(pid) {
  const attach = (rate) => () => {
    const flags = ["-F", rate, "--duration", "5", "-o", "p.folded"];
    const { stdout, stderr, cpuSeconds } = measure([program, "attach", ...flags, pid]);
    const told = (pattern) =>
      Number((stdout + stderr).match(pattern)?.[1].replaceAll(",", "") ?? 0);
    const samples = told(/^([\d,]+) samples, /m) - told(/^Samples lost.*: ([\d,]+)$/m);
    assert.ok(samples > 0, stderr);
    return { samples, microseconds: 1e6 * cpuSeconds };
  };
  const { low, high } = await interleave(
    { low: attach(USUAL_RATE), high: attach(HIGH_RATE) },
    Math.min(rounds, 3),
  );
  const further = ({ samples, microseconds }, round) =>
    (microseconds - low[round].microseconds) / (samples - low[round].samples);
  const columns = [
    [high.map(({ samples }) => samples), 0],
    [high.map(({ samples, microseconds }) => microseconds / samples), 1],
    [high.map(further), 1],
  ];
  return columns.map(([values, digits]) => spread(values, digits));
}

const [replays, attaches] = [[], []];
for (const lisp of sbcls) {
  const { skip } = lisp.needs();
  if (skip) {
    console.log(`\nSKIP engine.bench.mjs: ${skip}`);
    continue;
  }
  const executable = saveServer(lisp);
  attaches.push([lisp.version(), ...(await whileServing([executable], measureAttach))]);
  const recording = await recordServer(lisp);
  for (const [name, width] of Object.entries(WIDTHS)) {
    const file = assemble(recording, reshapeAll(recording, width));
    replays.push([lisp.version(), name, ...(await measureReplay(file))]);
    fs.rmSync(file);
  }
}
printTable(`Replaying ${SAMPLES} samples of Hunchentoot: samples for each second of CPU time`, [
  ["Lisp", "copy", "bytes a sample", "% whole", "lisp-perf report", "perf report", "perf script"],
  ...replays,
]);
printTable(`Attached to Hunchentoot for 5 s at ${HIGH_RATE} Hz: our CPU time`, [
  ["Lisp", "samples", "µs a sample, all included", `µs for each beyond those at ${USUAL_RATE} Hz`],
  ...attaches,
]);
