// The lines and the instructions of a function, with the chosen samples that fell on each.
import { USER } from "./model.js";
import { nameOf } from "./words.js";
/** @import { Model } from "./model.js" */

/**
 * @typedef {object} Source What html/source.c writes.
 * @property {boolean} isFull whether comments and strings are there
 * @property {string[]} texts of definitions
 * @property {Record<number, {text?: number, line?: number, lack?: string}>} functions the hot ones
 * @property {Record<number, string>} instructions by code; a line has offset, "c" or "-", and text
 *
 * @typedef {object} Heat Weights at a line or at an instruction.
 * @property {number} self
 * @property {number} total with callees; a sample counts once, however deep the recursion
 * @property {number} own without what it calls of the user's code, as the verdict counts
 *
 * @typedef {Heat & {line: number, text: string, offset?: number}} Row Line 0 is an unknown one.
 * @typedef {ReturnType<typeof stackColumns>} Columns
 * @typedef {ReturnType<typeof heatOf>} Heats
 */

const LONGEST_LISTING = 300;
const ROWS_AROUND_HEAT = 12;
const MOST_CODES = 3;

/** @returns {Heat} */
const noHeat = () => ({ self: 0, total: 0, own: 0 });

/**
 * The functions whose samples are shown for `func`, each with how far its line numbers are from
 * those of `func`. A named function has its local functions and lambdas with it.
 * @param {Model} model @param {Source} source @param {number} func
 */
export function familyOf(model, source, func) {
  const isLocal = (/** @type {number} */ other) =>
    /^\((COMMON-LISP:)?(LAMBDA|FLET|LABELS) /.test(model.functions[other].name);
  const family = new Map([[func, 0]]);
  const { text, line = 0 } = source.functions[func] ?? {};
  if (text === undefined || isLocal(func)) return family;
  for (const [key, held] of Object.entries(source.functions)) {
    if (held.text === text && isLocal(Number(key)))
      family.set(Number(key), line - (held.line ?? 0));
  }
  return family;
}

/** What does not depend on the selection. @param {Model} model */
export function stackColumns({ stacks, frames, ownerOf }) {
  const frame = new Int32Array(stacks.frame);
  const func = frame.map((at) => frames.function[at]);
  const isUsers = new Uint8Array(func.length).map((_, i) => Number(ownerOf[func[i]] === USER));
  return { parent: new Int32Array(stacks.parent), frame, func, isUsers };
}

/**
 * The weight in and below each stack, whole and without what other code of the user's or of the
 * family has taken; and the nearest member above each stack. A parent comes before its children.
 * @param {Columns} columns @param {Uint8Array} isMember @param {Float64Array} weights
 */
function sumStacks({ parent, func, isUsers }, isMember, weights) {
  const outer = new Int32Array(parent.length);
  const members = [];
  for (let stack = 0; stack < parent.length; stack++) {
    const above = parent[stack];
    outer[stack] = above < 0 || isMember[func[above]] ? above : outer[above];
    if (isMember[func[stack]]) members.push(stack);
  }
  const [total, own] = [weights.slice(), weights.slice()];
  for (let stack = parent.length - 1; stack >= 0; stack--) {
    if (outer[stack] < 0) continue;
    total[parent[stack]] += total[stack];
    if (!isMember[func[stack]] && !isUsers[stack]) own[parent[stack]] += own[stack];
  }
  return { outer, total, own, members: members.filter((stack) => total[stack]) };
}

/**
 * Sums the samples by the lines of a family, and by the frames in its machine code.
 * @param {Model} model @param {Columns} columns @param {Map<number, number>} family
 * @param {Float64Array} weights of the samples that end in each stack
 */
export function heatOf({ frames, functions }, columns, family, weights) {
  const { parent, frame: frameOf, func } = columns;
  const isMember = new Uint8Array(functions.length);
  for (const member of family.keys()) isMember[member] = 1;
  const { outer, total, own, members } = sumStacks(columns, isMember, weights);
  /** @param {(frame: number) => number} placeOf @param {Float64Array} self */
  const sumBy = (placeOf, self) => {
    /** @type {Map<number, Heat>} */
    const sums = new Map();
    const places = new Float64Array(frames.function.length);
    for (const stack of members) {
      const place = (places[frameOf[stack]] ||= placeOf(frameOf[stack]));
      let above = outer[stack];
      while (above >= 0 && places[frameOf[above]] !== place) above = outer[above];
      let heat = sums.get(place);
      if (!heat) sums.set(place, (heat = noHeat()));
      heat.self += self[stack];
      heat.own += own[stack];
      if (above < 0) heat.total += total[stack];
    }
    return sums;
  };
  const lineOf = (/** @type {number} */ frame) =>
    frames.line[frame] && frames.line[frame] + (family.get(frames.function[frame]) ?? 0);
  const byFrame = () => {
    // What is inlined ran in these very instructions.
    const running = weights.slice();
    /** For a member's frame, the heaviest stack that it leads to. @type {Map<number, number>} */
    const heaviest = new Map();
    for (let stack = parent.length - 1; stack >= 0; stack--) {
      if (outer[stack] < 0) continue;
      if (frames.inlined?.[frameOf[stack]]) running[parent[stack]] += running[stack];
      const from = frameOf[parent[stack]];
      if (outer[stack] === parent[stack] && total[stack] >= total[heaviest.get(from) ?? stack]) {
        heaviest.set(from, stack);
      }
    }
    const calleeOf = (/** @type {number} */ frame) => func[heaviest.get(frame) ?? -1];
    return { sums: sumBy((frame) => frame, running), calleeOf };
  };
  return { byLine: () => sumBy(lineOf, weights), byFrame, lineOf };
}

/**
 * Without the text, there is a row for each line that has samples.
 * @param {Source} source @param {number} func @param {Heats} heats @returns {Row[]}
 */
export function lineRows(source, func, heats) {
  const sums = heats.byLine();
  const { text, line: first = 0 } = source.functions[func] ?? {};
  const lines = text === undefined ? [] : source.texts[text].split("\n");
  const numbers = new Set([...lines.map((_, i) => first + i), ...sums.keys()]);
  return [...numbers]
    .sort((a, b) => (a || Infinity) - (b || Infinity))
    .map((line) => ({ ...(sums.get(line) ?? noHeat()), line, text: lines[line - first] ?? "" }));
}

/**
 * The rows of each of the heaviest codes whose instructions the page holds.
 * @param {Model} model @param {Source} source @param {Heats} heats
 * @returns {{host: number, rows: Row[]}[]}
 */
export function instructionRows(model, source, heats) {
  const { frames } = model;
  /** @type {Map<number, {weight: number, places: [number, Heat][]}>} */
  const codes = new Map();
  const { sums, calleeOf } = heats.byFrame();
  for (const [frame, heat] of sums) {
    if (!source.instructions[frames.code[frame]]) continue;
    const code = codes.get(frames.code[frame]) ?? { weight: 0, places: [] };
    codes.set(frames.code[frame], code);
    code.weight += heat.own;
    code.places.push([frame, heat]);
  }
  const heaviest = [...codes].sort((a, b) => b[1].weight - a[1].weight).slice(0, MOST_CODES);
  return heaviest.map(([code, { places }]) => {
    const rows = source.instructions[code].split("\n").map((row) => {
      const [, offset, kind, text] = row.match(/^(\d+) (.) (.*)$/) ?? [];
      return { ...noHeat(), line: 0, offset: Number(offset), isCall: kind === "c", text };
    });
    const indexes = new Map(rows.map(({ offset }, i) => [offset, i]));
    for (const [frame, { self, total, own }] of places) {
      const at = indexes.get(frames.offset[frame]) ?? rows.length;
      // The time in a callee is recorded at the return address, and shown at the call before it.
      const called = Math.max(total - self, 0);
      /** @type {[Row | undefined, Heat][]} */
      const parts = [
        [rows[at], { self, total: self, own: self }],
        [
          rows[rows[at - 1]?.isCall ? at - 1 : at],
          { self: 0, total: called, own: Math.max(own - self, 0) },
        ],
      ];
      const [call, callee] = [rows[at - 1], calleeOf(frame)];
      if (called && call?.isCall && !frames.inlined?.[frame] && !call.text.includes(";")) {
        call.text += `  ; ${nameOf(model, callee)}`;
      }
      for (const [row, heat] of parts) {
        if (!row || !heat.total) continue;
        if (!row.line || !heat.self) row.line = heats.lineOf(frame);
        row.self += heat.self;
        row.total += heat.total;
        row.own += heat.own;
      }
    }
    return { host: model.code[code].function, rows };
  });
}

/** The one that the verdict would name; undefined if none has samples. @param {Row[]} rows */
export function hottestRow(rows) {
  const placed = rows.filter((row) => row.total && (row.line || row.offset !== undefined));
  return placed.sort((a, b) => b.own - a.own || b.total - a.total)[0];
}

/**
 * In a long listing, each run of rows that are far from any sample becomes their number.
 * @param {Row[]} rows @returns {(Row | number)[]}
 */
export function thinned(rows) {
  if (rows.length <= LONGEST_LISTING) return rows;
  const isKept = new Uint8Array(rows.length);
  rows.forEach(({ total }, i) => {
    if (total || !i) isKept.fill(1, Math.max(i - ROWS_AROUND_HEAT, 0), i + ROWS_AROUND_HEAT + 1);
  });
  return rows.flatMap((row, i) => {
    if (isKept[i]) return /** @type {(Row | number)[]} */ ([row]);
    return isKept[i - 1] ? [(isKept.indexOf(1, i) + 1 || rows.length + 1) - 1 - i] : [];
  });
}
