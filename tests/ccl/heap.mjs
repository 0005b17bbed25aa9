// Gives objects their areas and addresses, and writes the image file that CCL's kernel loads.
//
// Purifying moves compiled functions and unboxed vectors to the read-only area, which the collector
// never reads. So what those functions refer to goes to the managed static area, where a bitmap
// marks the references to the dynamic area. CCL's own functions have been through that in any image.
import { NIL, subtags } from "./objects.mjs";
import { functionSlots, reachable } from "./symbols.mjs";

const PAGE = 4096;
const BASE = 0x300000000000;
const FIRST_SYMBOL = 0x1020;

/** In the file's order. */
const areas = {
  static: { code: 8, start: 0x12000 },
  readOnly: { code: 4, start: BASE },
  dynamic: { code: 9, start: BASE + 2 ** 37 },
  managed: { code: 7, start: BASE + 2 ** 30 },
  conses: { code: 6 },
};
const tags = { cons: 3, boxed: 13, unboxed: 13, symbol: 14, function: 15 };

const roundUp = (size, unit) => Math.ceil(size / unit) * unit;
const paged = (bytes) => Buffer.concat([bytes], roundUp(bytes.length, PAGE));
const slotsOf = (object) =>
  object.kind === "function" ? functionSlots(object) : (object.slots ?? []);
const bytesOf = (object) => object.bytes?.length ?? 0;
const firstSlot = (object) => (object.kind === "cons" ? 0 : 8 + bytesOf(object));
const sizeOf = (object) => roundUp(firstSlot(object) + 8 * slotsOf(object).length, 16);

/** Returns a Map from each object to the name of its area. */
function chooseAreas(objects, parts, purified) {
  const pure = objects.filter((object) => object.compiled && (purified || object.system));
  const held = reachable(pure.flatMap(parts), (object) =>
    object.kind === "cons" ? parts(object) : [],
  );
  const homes = new Map(objects.map((object) => [object, "dynamic"]));
  for (const object of held) homes.set(object, object.kind === "unboxed" ? "readOnly" : "managed");
  for (const object of objects) {
    if (object.subtag === subtags.package) homes.set(object, "managed");
    if (purified && object.kind === "unboxed") homes.set(object, "readOnly");
    if (pure.includes(object)) homes.set(object, "readOnly");
    if (object.area) homes.set(object, object.area);
  }
  return homes;
}

function writeObject(bytes, offset, object, wordOf) {
  const slots = slotsOf(object);
  if (object.kind !== "cons") {
    const count = object.length ?? bytesOf(object) / 8 + slots.length;
    bytes.writeBigUInt64LE(BigInt(count * 256 + (object.subtag ?? subtags[object.kind])), offset);
    object.bytes?.copy(bytes, offset + 8);
  }
  const start = offset + firstSlot(object);
  slots.forEach((slot, i) =>
    bytes.writeBigUInt64LE(BigInt.asUintN(64, wordOf(slot)), start + 8 * i),
  );
}

/** A bit for each pair of words, highest bit first, which is set if one may be a dynamic object. */
function referenceBits(bytes) {
  const bits = new BigUint64Array(Math.ceil(bytes.length / 1024));
  for (let offset = 0; offset < bytes.length; offset += 8) {
    if (bytes.readBigUInt64LE(offset) >> 32n !== BigInt(areas.dynamic.start) >> 32n) continue;
    bits[offset >> 10] |= 1n << BigInt(63 - ((offset >> 4) & 63));
  }
  return Buffer.from(bits.buffer);
}

/** The page of the kernel's globals is a vector, and NIL straddles the two conses after it. */
function writeStaticStart(bytes) {
  bytes.writeBigUInt64LE((511n << 8n) | 0xean, 0);
  bytes.writeBigUInt64LE(NIL, PAGE + 8);
  bytes.writeBigUInt64LE(NIL, PAGE + 16);
}

/** Returns each area's bytes. */
function layOut(roots, symbols, purified) {
  const resolve = (object) => (object.kind === "symbol" ? symbols.get(object.spelling) : object);
  const parts = (object) => slotsOf(object).map(resolve);
  // Symbols and functions come mixed, as they do from loading a file. The kernel's keep their order.
  const fixed = [...symbols.values()].filter(({ area }) => area);
  const objects = [...new Set([...fixed, ...reachable([...roots, ...symbols.values()], parts)])];
  const homes = chooseAreas(objects, parts, purified);
  const sizes = { static: FIRST_SYMBOL, readOnly: 0, dynamic: 0, managed: 0, conses: 0 };
  const offsets = new Map();
  for (const object of objects) {
    offsets.set(object, sizes[homes.get(object)]);
    sizes[homes.get(object)] += sizeOf(object);
  }
  const wordOf = (value) => {
    if (!value.kind) return typeof value === "number" ? BigInt(value) << 3n : value;
    const object = resolve(value);
    return BigInt(areas[homes.get(object)].start + offsets.get(object) + tags[object.kind]);
  };
  const contents = Object.fromEntries(Object.keys(areas).map((n) => [n, Buffer.alloc(sizes[n])]));
  objects.forEach((o) => writeObject(contents[homes.get(o)], offsets.get(o), o, wordOf));
  writeStaticStart(contents.static);
  return contents;
}

const longs = (...values) => Buffer.from(Uint32Array.from(values).buffer);
const words = (...values) => Buffer.from(BigUint64Array.from(values, BigInt).buffer);

/** The bytes of an image. The objects of `garbage` come first in the dynamic area. */
export function imageBytes({ garbage, symbols, purified, abi }) {
  const contents = layOut(garbage, symbols, purified);
  const signature = Buffer.from("OpenMCLImageFile").swap32();
  const linuxOnX8664 = 0x51;
  const header = Buffer.concat([
    signature,
    longs(0, 0, 0, Object.keys(areas).length, abi, 0, 0, linuxOnX8664),
    words(BASE, BASE),
    ...Object.entries(areas).map(([name, { code }]) =>
      words(8 * code, 0, contents[name].length, 0),
    ),
  ]);
  const sections = [header, ...Object.values(contents), referenceBits(contents.managed)];
  const body = Buffer.concat(sections.map(paged));
  return Buffer.concat([body, signature.subarray(0, 12), longs(-(body.length + 16))]);
}

/** A saved application: the image, on the page after the kernel's last. */
export const withKernel = (kernel, image) => Buffer.concat([paged(kernel), image]);
