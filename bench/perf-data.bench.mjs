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
import { needs, program, scratchFile } from "../tests/e2e/support/lisp-perf.mjs";
import {
  compileBranches,
  needsPerf,
  record,
  report,
  userClock,
} from "../tests/e2e/support/perf.mjs";
import { assemble, dissect, EXIT, ROUND_MARK, SAMPLE, typeOf } from "./recordings.mjs";
import { interleave, measure, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const MILLION = 1_000_000;
const TIME_OFFSET = 24; // in a sample, after the header, the address and the thread
const SAMPLES_PER_ROUND = 4000;
const END_OF_ROUND = Buffer.from([ROUND_MARK, 0, 0, 0, 0, 0, 8, 0]);

function* repeatSamples(records, wanted) {
  yield* records.filter((record) => ![SAMPLE, EXIT, ROUND_MARK].includes(typeOf(record)));
  const samples = records.filter((record) => typeOf(record) === SAMPLE);
  const timeOf = (sample) => sample.readBigUInt64LE(TIME_OFFSET);
  samples.sort((a, b) => Number(timeOf(a) - timeOf(b)));
  const span = timeOf(samples.at(-1)) - timeOf(samples[0]) + 1n;
  for (let done = 0; done < wanted; done += SAMPLES_PER_ROUND) {
    const round = Array.from(
      { length: SAMPLES_PER_ROUND },
      (_, i) => samples[(done + i) % samples.length],
    );
    yield Buffer.concat([...round, END_OF_ROUND]);
    for (const sample of round) sample.writeBigUInt64LE(timeOf(sample) + span, TIME_OFFSET);
  }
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
const [small, large] = [MILLION, 10 * MILLION].map((count) => {
  const parts = dissect(original);
  return assemble(parts, repeatSamples(parts.records, count));
});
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
