// Past each limit of docs/limits.md, the refusal is clear, and comes within caps on memory and CPU.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { execute, isSanitized, needs, program, scratchFile } from "./support/lisp-perf.mjs";

const MIB = 1 << 20;
const options = needs("prlimit");

function reportCapped(file, memory = 512 * MIB) {
  // AddressSanitizer reserves terabytes of address space, so such a build gets only the cap on CPU.
  const caps = isSanitized() ? ["--cpu=60"] : ["--cpu=10", `--as=${memory}`];
  const output = scratchFile("earlier.folded", "earlier 1\n");
  const result = execute(["prlimit", ...caps, program, "report", "-q", "-o", output, file]);
  assert.deepEqual(fs.readdirSync(path.dirname(output)), ["earlier.folded"]);
  return { ...result, written: fs.readFileSync(output, "utf8") };
}

function assertRefused(file, pattern, memory) {
  const { status, stderr, written } = reportCapped(file, memory);
  assert.equal(status, 1, stderr);
  assert.match(stderr, /^lisp-perf: .*\n$/);
  assert.match(stderr, pattern);
  assert.equal(written, "earlier 1\n");
}

const foldedStack = (depth) => scratchFile("in.folded", `${"f;".repeat(depth - 1)}f 1\n`);

function sparseFile(start, size) {
  const file = scratchFile("input", start);
  fs.truncateSync(file, size);
  return file;
}

const words = (...values) => Buffer.from(new BigUint64Array(values.map(BigInt)).buffer);
const ATTR = 64;
const COMPRESSED = 81;
const FINISHED_ROUND = 68;

function record(type, body = Buffer.alloc(0)) {
  const header = Buffer.alloc(8);
  header.writeUInt32LE(type);
  header.writeUInt16LE(header.length + body.length, 6);
  return Buffer.concat([header, body]);
}

/** A cpu-clock event whose samples hold an address, a thread, a time and an identifier. */
const event = (id) => record(ATTR, words((64n << 32n) | 1n, 0, 1, 0x10007, 0, 0, 0, 0, id));

const pipedRecording = (records) =>
  scratchFile("perf.data", Buffer.concat([Buffer.from("PERFILE2"), words(16), ...records]));

const zstdStart = (windowLog) => Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) << 3]);

test("a folded stack may have 1,000,000 frames and no more", options, () => {
  const deepest = foldedStack(1_000_000);
  assert.ok(reportCapped(deepest).written === fs.readFileSync(deepest, "utf8"));
  assertRefused(foldedStack(1_000_001), /limit of 1,000,000 frames/);
});

test("a folded line above 64 MiB is refused", options, () => {
  assertRefused(scratchFile("in.folded", `f 1\n${"x".repeat(65 * MIB)} 1\n`), /limit of 64 MiB/);
});

test("counts that overflow together are refused", options, () => {
  assertRefused(scratchFile("in.folded", `f ${2n ** 62n}\ng ${2n ** 62n}\n`), /add up to more/);
});

test("a name above 64 KiB is cut between characters, and says so", options, () => {
  const { written } = reportCapped(scratchFile("in.folded", `${"λ".repeat(MIB)} 1\n`));
  assert.match(written, /^λ{32000,}… 1\n$/);
  assert.ok(Buffer.byteLength(written) <= 65536 + Buffer.byteLength("… 1\n"));
});

test("JSON nested more than 2,048 deep is refused", options, () => {
  const text = `{"format": "lisp-perf", "version": 1, "events": ${"[".repeat(MIB)}`;
  assertRefused(scratchFile("in.json", text), /nests more than 2,?048 deep/);
});

test("a saved profile above 1 GiB is refused unread", options, () => {
  const start = '{"format": "lisp-perf"'.padEnd(MIB);
  assertRefused(sparseFile(start, 1025 * MIB), /limit of 1024 MiB/);
});

test("endless input that is no profile is refused", options, () => {
  assertRefused("/dev/zero", /is not a profile/);
});

test("a recording with more than 16,384 events is refused", options, () => {
  const events = Array.from({ length: 16385 }, (_, index) => event(index + 1));
  assertRefused(pipedRecording(events), /limit of 16,384 events/);
});

test("a zstd window above 128 MiB is refused", options, () => {
  const frame = Buffer.concat([zstdStart(30), Buffer.alloc(10)]);
  assertRefused(pipedRecording([event(1), record(COMPRESSED, frame)]), /window above the limit/);
});

test("records that expand without bound are refused", options, () => {
  // A zstd block of 128 KiB of one byte takes four. That byte repeated is a record's header too.
  const block = Buffer.from([0x02, 0x00, 0x10, 0x08]);
  const blocks = record(COMPRESSED, Buffer.concat(Array(16000).fill(block)));
  const start = [event(1), record(FINISHED_ROUND), record(COMPRESSED, zstdStart(20))];
  assertRefused(pipedRecording([...start, ...Array(50).fill(blocks)]), /expands to more than/);
});

const canCap = isSanitized() ? { skip: "a sanitized build cannot start under the cap" } : options;
test("running out of memory is a message, and spares the earlier output", canCap, () => {
  const text = Array.from({ length: 1_000_000 }, (_, index) => `function-${index} 1\n`).join("");
  assertRefused(scratchFile("in.folded", text), /out of memory; raise the limit/, 48 * MIB);
});
