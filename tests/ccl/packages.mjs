// Packages, with each symbol in the slot of the table where CCL's own search would find it.
import { NIL, boxed, cons, list, string, subtags, vector } from "./objects.mjs";

const nicknames = { "COMMON-LISP": ["CL"], "COMMON-LISP-USER": ["CL-USER"], APP: ["A"] };
const sizes = [41, 61, 97, 149, 223, 337, 509];
const strides = [5, 7, 11, 13, 17, 19, 23, 29];

/** CCL's hash of a name: the characters rotated together, then stirred a byte at a time. */
function hashOf(name) {
  let folded = 0;
  for (const character of name)
    folded = ((folded << 5) | (folded >>> 27)) ^ character.codePointAt(0);
  let hash = 0n;
  const add = (amount) => (hash = BigInt.asIntN(61, hash + amount));
  for (let rest = BigInt(folded >>> 0); rest > 0n; rest >>= 8n) {
    add(rest & 0xffn);
    add(hash << 10n);
    hash ^= hash >> 6n;
  }
  add(hash << 3n);
  hash ^= hash >> 11n;
  return BigInt.asUintN(61, add(hash << 15n));
}

/** `departed` are symbols that were once here, and so leave the mark of a deleted entry. */
function table(symbols, departed = []) {
  const size = sizes.find((candidate) => candidate > 1.25 * (symbols.length + departed.length));
  const slots = Array(size).fill(0);
  for (const symbol of [...departed, ...symbols]) {
    const hash = hashOf(symbol.name);
    let index = Number(hash % BigInt(size));
    while (slots[index] !== 0) index = (index + strides[hash & 7n]) % size;
    slots[index] = departed.includes(symbol) ? 0x12n : symbol;
  }
  return cons(vector(slots), cons(symbols.length + departed.length, size - (size >> 3)));
}

/** Returns a Map from name to package, for the homes of these symbols. */
export function makePackages(symbols) {
  const homes = symbols.map(({ home }) => home).filter(Boolean);
  const packages = new Map();
  for (const name of new Set(["COMMON-LISP", "COMMON-LISP-USER", ...homes])) {
    const own = symbols.filter(({ home }) => home === name);
    const external = own.filter((symbol) => symbol.external);
    const internal = own.filter((symbol) => !symbol.external);
    const usesNone = ["COMMON-LISP", "KEYWORD"].includes(name);
    const slots = [
      table(internal, usesNone ? [] : external),
      table(external),
      usesNone ? NIL : list(packages.get("COMMON-LISP")),
      NIL,
      list(...[name, ...(nicknames[name] ?? [])].map(string)),
    ];
    packages.set(name, boxed(subtags.package, [...slots, NIL, NIL, NIL]));
  }
  return packages;
}
