// Numbers and names as people read them.
/** @import { Amount, Model } from "./model.js" */
/** @import { Captions } from "./transforms.js" */

const TIME_UNITS = ["ns", "µs", "ms", "s"];
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];
const LONGEST_CAPTION = 300;

/** @param {number} number */
export const grouped = (number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} part @param {number} whole */
export function percentText(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * As in the terminal's sentences: with decimals only below 1, and a half rounded to the even.
 * @param {number} part @param {number} whole
 */
export function roundPercentText(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  const isDown = percent % 2 === 0.5 || percent === 0.25;
  const places = Number(percent < 1) + Number(percent < 0.1);
  return `${(isDown ? percent - 1e-9 : percent).toFixed(places)}%`;
}

/**
 * To three digits, or as many as it takes to show a difference of `resolution`.
 * @param {number} number @param {string[]} units @param {number} [resolution]
 */
function scaled(number, units, resolution) {
  let scale = 0;
  while (number >= 999.5 * 1000 ** scale && scale < units.length - 1) scale++;
  const value = number / 1000 ** scale;
  const usual = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  const places = resolution ? Math.ceil(3 * scale - Math.log10(resolution) - 1e-9) : usual;
  return `${value.toFixed(Math.max(0, Math.min(places, 3 * scale)))} ${units[scale]}`;
}

/** @param {number} nanoseconds @param {number} [resolution] */
export const timeText = (nanoseconds, resolution) =>
  nanoseconds ? scaled(nanoseconds, TIME_UNITS, resolution) : "0";

/** @param {number} bytes */
export const bytesText = (bytes) => scaled(bytes, BYTE_UNITS);

/**
 * What this profile's counts and weights are called, and how a weight is written.
 * @param {Model} model
 */
export function wordsOf(model) {
  const unit = model.events[model.event]?.unit;
  const count = model.counts === "calls" ? "call" : model.noun === "heap" ? "object" : "sample";
  if (unit === "nanoseconds") return { count, weight: "time", weightText: timeText };
  if (unit !== "bytes") return { count, weight: "weight", weightText: grouped };
  return { count, weight: "bytes", weightText: bytesText };
}

/** @param {Model} model @param {Amount} amount */
export function amountText(model, { count, weight }) {
  const words = wordsOf(model);
  const isRedundant = words.weight === "weight" && weight === count;
  return counted(count, words.count) + (isRedundant ? "" : `, ${words.weightText(weight)}`);
}

/**
 * Makes visible the characters that would break a line or turn the text around.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 32 ? String.fromCharCode(0x2400 + code) : `\\u{${code.toString(16)}}`;
  });
}

/** A name for one line. @param {string} name */
export function shortName(name) {
  const cut = name.length > LONGEST_CAPTION ? `${name.slice(0, LONGEST_CAPTION)}…` : name;
  return printable(cut);
}

/** What a function is called in the page. @param {Model} model @param {number} func */
export const nameOf = (model, func) => shortName(model.names[func] || model.functions[func].name);

/** Splits a name so that the odd pieces are package prefixes. @param {string} name */
export const splitPackages = (name) => name.split(/(?<=^|[( ])([A-Z][A-Z\d.+/-]*::?)/);

/** @param {Model} model @param {Captions} captions @param {number} caption */
export function captionText(model, captions, caption) {
  return nameOf(model, captions.function[caption]) + captions.suffix(caption);
}

/**
 * "file.lisp:12" or "libc.so.6".
 * @param {Model} model @param {number} func @param {number} [line] instead of the definition's
 */
export function placeText(model, func, line) {
  const { module, file, line: defined } = model.functions[func];
  const path = (line && file) || module || file || "";
  const number = path && path === file ? line || defined : 0;
  return printable(path.split(/[/;]/).pop() ?? "") + (number ? `:${number}` : "");
}

/**
 * What a row says beside a name: its place, or "part of FORMAT" for the system's, whose files are
 * not the reader's to open.
 * @param {Model} model @param {number} func @param {number} [line] that of an offset
 */
export const besideText = (model, func, line) =>
  model.fronts[func] && !line
    ? `part of ${shortName(model.fronts[func])}`
    : placeText(model, func, line);

/** @param {Model} model @param {number} thread */
export function threadText(model, thread) {
  const { name, tid } = model.threads[thread];
  return name ? `${shortName(name)} (${tid})` : `thread ${tid}`;
}
