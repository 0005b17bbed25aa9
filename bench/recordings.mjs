// Making one perf.data from another. Both are little-endian.
import fs from "node:fs";
import path from "node:path";
import { scratch } from "../tests/e2e/support/lisp-perf.mjs";

export const EXIT = 4;
export const SAMPLE = 9;
export const ROUND_MARK = 68;

/** @param {Buffer} record */
export const typeOf = (record) => record.readUInt32LE(0);

/** @param {bigint} word */
export const countBits = (word) => word.toString(2).replaceAll("0", "").length;

/**
 * Parts a file into its head, its records and its tail.
 * @param {string} file
 */
export function dissect(file) {
  const bytes = fs.readFileSync(file);
  const start = Number(bytes.readBigUInt64LE(40));
  const end = start + Number(bytes.readBigUInt64LE(48));
  const records = [];
  for (let at = start; at < end; at += bytes.readUInt16LE(at + 6)) {
    records.push(bytes.subarray(at, at + bytes.readUInt16LE(at + 6)));
  }
  return { head: bytes.subarray(0, start), records, tail: bytes.subarray(end) };
}

/**
 * Returns the path of a new file with the head and tail of a dissected one, and other records.
 * @param {{head: Buffer, tail: Buffer}} original
 * @param {Iterable<Buffer>} pieces each is one or more records
 */
export function assemble(original, pieces) {
  const [head, tail] = [Buffer.from(original.head), Buffer.from(original.tail)];
  const file = path.join(scratch(), "perf.data");
  const out = fs.openSync(file, "w");
  fs.writeSync(out, head);
  let size = 0n;
  for (const piece of pieces) size += BigInt(fs.writeSync(out, piece));
  // The tail starts with the offset and size of each feature that the head has a bit for.
  for (let at = 0; at < 16 * countBits(head.readBigUInt64LE(72)); at += 16) {
    tail.writeBigUInt64LE(tail.readBigUInt64LE(at) + size - head.readBigUInt64LE(48), at);
  }
  head.writeBigUInt64LE(size, 48);
  fs.writeSync(out, tail);
  fs.writeSync(out, head, 0, head.length, 0);
  fs.fsyncSync(out);
  fs.closeSync(out);
  return file;
}
