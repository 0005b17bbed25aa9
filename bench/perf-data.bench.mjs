// Reading perf.data, beside "perf report --stdio" and "perf script", whose output is discarded.
//
// The files are made from one real recording (perf record -g) of a C program that walks a tree of
// calls at random. Its samples are repeated, with their times shifted and in rounds as perf writes
// them, up to one and ten million. So both files have the same distinct stacks, and perf reads them
// as it reads its own. Our output is the default HTML page. The files are in the page cache.
//
// The map has a million entries in random order. Its time is that of a report on a tiny recording
// with --map, from start to end.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { needs, program, scratch, scratchFile } from "../tests/e2e/support/lisp-perf.mjs";
import {
  compileBranches,
  needsPerf,
  record,
  report,
  userClock,
} from "../tests/e2e/support/perf.mjs";
import { interleave, measure, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const MILLION = 1_000_000;
const SAMPLE = 9;
const TIME_OFFSET = 24; // in a sample, after the header, the address and the thread
const SAMPLES_PER_ROUND = 4000;
const ROUND_MARK = Buffer.from([68, 0, 0, 0, 0, 0, 8, 0]);

/** Parts a little-endian file into its head, the records before the samples, those, and its tail. */
function dissect(file) {
  const bytes = fs.readFileSync(file);
  const start = Number(bytes.readBigUInt64LE(40));
  const end = start + Number(bytes.readBigUInt64LE(48));
  const [setup, samples] = [[], []];
  for (let at = start; at < end; at += bytes.readUInt16LE(at + 6)) {
    const [type, record] = [
      bytes.readUInt32LE(at),
      bytes.subarray(at, at + bytes.readUInt16LE(at + 6)),
    ];
    if (type === SAMPLE) samples.push(record);
    else if (type !== 4 /* EXIT */ && type !== ROUND_MARK[0]) setup.push(record);
  }
  return { head: bytes.subarray(0, start), setup, samples, tail: bytes.subarray(end) };
}

/** The tail starts with the offset and size of each feature that the head has a bit for. */
function moveFeatures(head, tail, distance) {
  const count = head.readBigUInt64LE(72).toString(2).replaceAll("0", "").length;
  for (let at = 0; at < 16 * count; at += 16) {
    tail.writeBigUInt64LE(tail.readBigUInt64LE(at) + distance, at);
  }
}

function repeatSamples(original, wanted) {
  const { head, setup, samples, tail } = dissect(original);
  const timeOf = (sample) => sample.readBigUInt64LE(TIME_OFFSET);
  samples.sort((a, b) => Number(timeOf(a) - timeOf(b)));
  const span = timeOf(samples.at(-1)) - timeOf(samples[0]) + 1n;
  const file = path.join(scratch(), "perf.data");
  const out = fs.openSync(file, "w");
  let size = fs.writeSync(out, Buffer.concat([head, ...setup])) - head.length;
  for (let done = 0; done < wanted; done += SAMPLES_PER_ROUND) {
    const round = Array.from(
      { length: SAMPLES_PER_ROUND },
      (_, i) => samples[(done + i) % samples.length],
    );
    size += fs.writeSync(out, Buffer.concat([...round, ROUND_MARK]));
    for (const sample of round) sample.writeBigUInt64LE(timeOf(sample) + span, TIME_OFFSET);
  }
  moveFeatures(head, tail, BigInt(size) - head.readBigUInt64LE(48));
  head.writeBigUInt64LE(BigInt(size), 48);
  fs.writeSync(out, tail);
  fs.writeSync(out, head, 0, head.length, 0);
  fs.fsyncSync(out);
  fs.closeSync(out);
  return file;
}

function shuffledMap(entries) {
  const line = (_, i) => {
    const start = 0x50000000 + ((i * 387_419) % entries) * 256;
    return `${start.toString(16)} f0 (COMMON-LISP:FLET APP::HELPER-${i} :IN APP::MAIN)\n`;
  };
  return scratchFile("large.map", Array.from({ length: entries }, line).join(""));
}

skipUnless(needs("time"));
skipUnless(needsPerf("cc"));
const branches = compileBranches();
const original = record([...userClock, "-g", "-F", "10000"], [branches, "2000000"]).file;
const [small, large] = [MILLION, 10 * MILLION].map((count) => repeatSamples(original, count));
const { saved, stacks } = report(small);
assert.equal(saved.events[0].samples, MILLION);
const tiny = record([...userClock, "-g"], [branches, "10000"]).file;
const map = shuffledMap(MILLION);

const run = (command) => () => measure(command, { stdio: ["ignore", "ignore", "pipe"] });
const results = await interleave(
  {
    ours: run([program, "report", small]),
    report: run(["perf", "report", "--stdio", "-i", small]),
    script: run(["perf", "script", "-i", small]),
    tenfold: run([program, "report", large]),
    map: run([program, "report", "--map", map, tiny]),
  },
  Math.min(rounds, 3),
);

const column = (name, figure) => results[name].map((result) => result[figure]);
const row = (label, name) => [
  label,
  spread(column(name, "seconds")),
  spread(ratios(column(name, "seconds"), column("ours", "seconds")), 1),
  spread(ratios(column(name, "cpuSeconds"), column("ours", "cpuSeconds")), 1),
  spread(column(name, "megabytes"), 0),
];
printTable(`perf.data: a million samples in ${stacks.length} distinct stacks of functions`, [
  ["reader", "seconds", "times ours", "times our CPU", "peak MB"],
  row("lisp-perf report", "ours"),
  row("perf report --stdio", "report"),
  row("perf script", "script"),
  row("lisp-perf report, ten million samples", "tenfold"),
]);
printTable("A perf map of a million entries", [
  ["seconds", "CPU seconds", "peak MB"],
  ["seconds", "cpuSeconds", "megabytes"].map((figure) => spread(column("map", figure))),
]);
