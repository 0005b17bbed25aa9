// Traced calls, arranged so that any stretch of time can be drawn without visiting them all.
/** @import { Spans } from "./model.js" */

/** @typedef {{thread: number, rows: number[][]}} Lane A thread's spans, by depth and then time. */

/** @param {Spans} spans */
export function lanesOf(spans) {
  /** @type {Lane[]} */
  const lanes = [];
  let start = Infinity;
  let end = 0;
  spans.thread.forEach((thread, span) => {
    if (lanes.at(-1)?.thread !== thread) lanes.push({ thread, rows: [] });
    (lanes[lanes.length - 1].rows[spans.depth[span]] ??= []).push(span);
    start = Math.min(start, spans.start[span]);
    end = Math.max(end, spans.end[span]);
  });
  return { lanes, extent: [start, Math.max(end, start + 1)] };
}

/**
 * The first position in `row` at which a span's value is at least `least`.
 * @param {number[]} row @param {(span: number) => number} valueOf rises along the row
 * @param {number} least
 */
export function firstFrom(row, valueOf, least) {
  let low = 0;
  for (let high = row.length; low < high;) {
    const middle = (low + high) >> 1;
    if (valueOf(row[middle]) < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The spans of `row` that touch a stretch of time, but of those within one pixel only the first.
 * @param {Spans} spans @param {number[]} row @param {number[]} stretch
 * @param {number} pixel its time
 */
export function visibleSpans(spans, row, [from, to], pixel) {
  const endOf = (/** @type {number} */ span) => spans.end[span];
  const found = [];
  for (let at = firstFrom(row, endOf, from); at < row.length && spans.start[row[at]] <= to;) {
    found.push(row[at]);
    at = Math.max(at + 1, firstFrom(row, endOf, spans.start[row[at]] + pixel));
  }
  return found;
}

/**
 * The span's caller (up), first callee (down) or neighbour at its depth; undefined if none.
 * @param {Spans} spans @param {Lane} lane @param {number} span @param {string} key an arrow's name
 */
export function spanBeside(spans, lane, span, key) {
  const depth = spans.depth[span];
  if (key === "ArrowDown") return spans.depth[span + 1] > depth ? span + 1 : undefined;
  const row = lane.rows[key === "ArrowUp" ? depth - 1 : depth] ?? [];
  return row[firstFrom(row, (other) => other, span) + (key === "ArrowRight" ? 1 : -1)];
}

/**
 * The calls of `func` in some lanes, the longest first.
 * @param {Spans} spans @param {Lane[]} lanes @param {number} func
 */
export function callsByLength(spans, lanes, func) {
  const threads = new Set(lanes.map(({ thread }) => thread));
  /** @type {number[]} */
  const calls = [];
  for (let span = -1; (span = spans.function.indexOf(func, span + 1)) >= 0;) {
    if (threads.has(spans.thread[span])) calls.push(span);
  }
  const lengthOf = (/** @type {number} */ span) => spans.end[span] - spans.start[span];
  const order = new Float64Array(calls.length).map((_, i) => lengthOf(calls[i])).sort();
  return {
    count: calls.length,
    /** 0 for the longest. Calls of one length are in order of time. @param {number} span */
    rankOf: (span) =>
      calls.reduce(
        (rank, other) => rank + Number((lengthOf(other) - lengthOf(span) || span - other) > 0),
        0,
      ),
    /** @param {number} rank @returns {number} -1 if there is none */
    at(rank) {
      const length = order[calls.length - 1 - rank];
      const longer = calls.length - 1 - order.lastIndexOf(length);
      return calls.filter((span) => lengthOf(span) === length)[rank - longer] ?? -1;
    },
  };
}

/**
 * Round times within a stretch, about `wanted` of them.
 * @param {number[]} stretch @param {number} wanted
 */
export function ticksOf([from, to], wanted) {
  const rough = Math.max(1, (to - from) / Math.max(wanted, 1));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(from / step);
  const length = Math.floor(to / step) - first + 1;
  return { step, times: Array.from({ length }, (_, i) => (first + i) * step) };
}
