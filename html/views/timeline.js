// The run from start to end, on which a range can be chosen. Collections and markers are above it.
import { derived } from "../data/analysis.js";
import { choiceOf, omittedThreads } from "../data/labels.js";
import { COLLECTOR, HUES, sumOf, TIMELINE_HUES, timelineOf, WAITS } from "../data/model.js";
import { bytesText, shortName, timeText } from "../data/words.js";
import { createPalette, DARK_SCHEME, prepareCanvas } from "./canvas.js";
import { byId, clamp, element, fill, onKey, swatch } from "./dom.js";
/** @import { App } from "../app.js" */
/** @import { Model } from "../data/model.js" */

const MARK_HEIGHT = 6;

/** @param {Model} model @param {number[]} range */
export function rangeText({ bucket_width: width }, [first, last]) {
  return `${timeText(first * width, width)} to ${timeText((last + 1) * width, width)}`;
}

/** @param {Model["markers"][number]} marker */
function markerText({ name, duration, generation, survived }) {
  const which = generation === undefined ? "" : ` of generation ${generation}`;
  const left = survived === undefined ? "" : `, ${bytesText(survived)} survived`;
  return `${shortName(name)}${which}: ${timeText(duration)}${left}`;
}

/**
 * @param {HTMLCanvasElement} canvas @param {Float64Array[]} buckets
 * @param {number[][]} ranges the chosen one and the one that it is compared with; each may be empty
 */
function drawBuckets(canvas, buckets, ranges) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const context = prepareCanvas(canvas, width, height);
  const colour = createPalette();
  const scale = (height - MARK_HEIGHT - 2) / Math.max(...buckets.map(sumOf));
  const edge = (/** @type {number} */ bucket) => Math.round((bucket * width) / buckets.length);
  buckets.forEach((weights, bucket) => {
    const [left, right] = [edge(bucket), edge(bucket + 1)];
    const isIn = ranges.some(([first, last]) => bucket >= first && bucket <= last);
    context.globalAlpha = isIn || !ranges[0].length ? 1 : 0.25;
    let top = height;
    weights.forEach((weight, hue) => {
      if (!weight) return;
      top -= weight * scale;
      context.fillStyle = colour(TIMELINE_HUES[hue]);
      context.fillRect(left, top, right - left, weight * scale);
    });
    if (!weights[COLLECTOR]) return;
    const middle = (left + right) / 2;
    context.fillStyle = colour("gc");
    context.fill(new Path2D(`M${middle - 3} 0h6l-3 ${MARK_HEIGHT}z`));
  });
  context.globalAlpha = 1;
  context.strokeStyle = colour("text");
  ranges.forEach(([first, last], i) => {
    context.setLineDash(i ? [3, 2] : []);
    context.strokeRect(edge(first) + 0.5, 0.5, edge(last + 1) - edge(first) - 1, height - 1);
  });
  return context;
}

/**
 * The range after a key: arrows move it, and with Shift they move only its end.
 * @param {number[]} range @param {number} size @param {string} key @param {boolean} isShifted
 */
function rangeAfterKey(range, size, key, isShifted) {
  if (key === "Escape" && range.length) return [];
  const step = { ArrowLeft: -1, ArrowRight: 1, Home: -size, End: size }[key];
  if (!step) return undefined;
  if (!range.length) return key === "ArrowLeft" || key === "End" ? [size - 1, size - 1] : [0, 0];
  const [first, last] = range;
  if (isShifted) return [first, clamp(last + step, first, size - 1)];
  const shift = clamp(step, -first, size - 1 - last);
  return [first + shift, last + shift];
}

/** Returns its renderer. @param {App} app */
export function createTimeline(app) {
  const { model, state } = app;
  const canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
  const timeline = derived(
    () => [state.omitThreads, state.omitLabels],
    () => {
      const omitted = omittedThreads(model, state);
      const markers = model.markers.filter(({ thread }) => !omitted.has(thread));
      return { markers, buckets: timelineOf(model, choiceOf(model, state)) };
    },
  );
  const size = model.bucket_width && timeline().buckets.length;
  if (!size) return () => {};
  byId("time").hidden = false;
  const end = size * model.bucket_width;
  const isWholeRun = Math.abs(end - model.duration) < model.bucket_width;
  byId("time-end").textContent = timeText(isWholeRun ? model.duration : end);

  /** @type {{anchor: number, range: number[]} | undefined} */
  let drag;
  const draw = () => {
    const range = drag?.range ?? state.range;
    const hint = `Drag to choose ${state.baseRange.length ? "the range to compare it with" : "a range"}`;
    const text = range.length ? rangeText(model, range) : hint;
    // A screen reader says the text whenever it is set.
    if (byId("time-range").textContent !== text) byId("time-range").textContent = text;
    const context = drawBuckets(canvas, timeline().buckets, [range, state.baseRange]);
    const scale = canvas.clientWidth / end;
    context.fillStyle = createPalette()("text");
    for (const { start, duration } of timeline().markers) {
      context.fillRect(start * scale, MARK_HEIGHT, Math.max(duration * scale, 1), 2);
    }
  };
  canvas.addEventListener("mousemove", ({ offsetX }) => {
    const [from, to] = [-2, 2].map((slack) => ((offsetX + slack) / canvas.clientWidth) * end);
    const near = timeline().markers.filter(
      ({ start, duration }) => start <= to && start + duration >= from,
    );
    const [longest] = near.sort((a, b) => b.duration - a.duration);
    canvas.title = longest ? markerText(longest) : "";
  });
  const bucketAt = (/** @type {PointerEvent} */ event) =>
    clamp(Math.floor((event.offsetX / canvas.clientWidth) * size), 0, size - 1);
  canvas.addEventListener("pointerdown", (event) => {
    drag = {
      anchor: bucketAt(event),
      range: state.range.length ? [] : [bucketAt(event), bucketAt(event)],
    };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag || (!drag.range.length && bucketAt(event) === drag.anchor)) return;
    drag.range = [drag.anchor, bucketAt(event)].sort((a, b) => a - b);
    draw();
  });
  canvas.addEventListener("pointerup", () => drag && app.change({ range: drag.range }));
  canvas.addEventListener("lostpointercapture", () => {
    drag = undefined;
    draw();
  });
  onKey(canvas, (key, event) => {
    const range = rangeAfterKey(state.range, size, key, event.shiftKey);
    if (range) app.change({ range }, range.length ? "range" : "");
    return Boolean(range);
  });
  canvas.addEventListener("blur", () => app.endGesture());
  byId("compare-range").addEventListener("click", () => {
    app.change({ baseRange: state.range, range: [], versus: [] });
    canvas.focus();
  });
  new ResizeObserver(draw).observe(canvas);

  return derived(
    () => [timeline(), state.range, state.baseRange, state.theme, DARK_SCHEME.matches],
    () => {
      byId("compare-range").hidden = !state.range.length || state.baseRange.length > 0;
      const has = (/** @type {number} */ hue) => timeline().buckets.some((weights) => weights[hue]);
      byId("time-collections").hidden = !has(COLLECTOR);
      const legend = WAITS.flatMap(({ hue, name }, i) =>
        has(HUES.length + i) ? element("span", "", swatch(hue), name) : [],
      );
      fill(byId("time-waits"), legend).hidden = !legend.length;
      draw();
    },
  );
}
