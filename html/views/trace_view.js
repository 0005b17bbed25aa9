// Traced calls in order of time, in one lane for each thread.
import { derived } from "../data/analysis.js";
import { omittedThreads } from "../data/labels.js";
import { callsByLength, lanesOf, spanBeside, ticksOf, visibleSpans } from "../data/lanes.js";
import { hueOf } from "../data/model.js";
import { counted, grouped, nameOf, threadText, timeText } from "../data/words.js";
import { Chart } from "./chart.js";
import { button, clamp, element, fill, onKey } from "./dom.js";
/** @import { App } from "../app.js" */
/** @import { Spans } from "../data/model.js" */
/** @import { Box } from "./chart.js" */

const SHORTEST_STRETCH = 10;
const PIXELS_PER_TICK = 110;
const DRAG_THRESHOLD = 4;

export class TraceView {
  remark = "";
  #scrolledTo = -1;

  /** @param {App} app @param {Spans} spans */
  constructor(app, spans) {
    const { lanes, extent } = lanesOf(spans);
    this.app = app;
    this.spans = spans;
    this.extent = extent;
    /** The chosen lanes, and the chart's rows: for each lane a heading, then one for each depth. */
    this.layout = derived(
      () => [app.state.omitThreads, app.state.omitLabels],
      () => {
        const omitted = omittedThreads(app.model, app.state);
        const shown = lanes.filter(({ thread }) => !omitted.has(thread));
        const rows = shown.flatMap((lane) => [[], ...lane.rows].map((row) => ({ lane, row })));
        return { shown, rows };
      },
    );
    const selected = () => app.analysis.selection().function;
    this.calls = derived(
      () => [this.layout(), selected()],
      () => callsByLength(spans, this.layout().shown, selected()),
    );
    /** The call that was chosen, while it is of the selected function; or else the longest. */
    this.selected = derived(
      () => [this.calls(), app.state.span],
      () => {
        const { span } = app.state;
        const isShown = this.layout().shown.some(({ thread }) => thread === spans.thread[span]);
        if (!isShown || spans.function[span] !== selected())
          return { span: this.calls().at(0), rank: 0 };
        return { span, rank: this.calls().rankOf(span) };
      },
    );
    /** @type {Chart} */
    this.chart = new Chart("Trace", {
      boxes: (first, limit) => this.#boxes(first, limit),
      describe: (span) => this.#describe(span),
      select: (span) => this.#select(span),
      activate: (span) => this.#zoomTo(span),
      resized: () => this.render(),
    });
    this.axis = element("div", "axis");
    const buttons = [
      button("Zoom in", () => this.#zoomBy(1 / 2), "+, or Control and the wheel"),
      button("Zoom out", () => this.#zoomBy(2), "-"),
      button("Whole trace", () => app.change({ zoom: [] }), "0"),
      button("Longest call", () => this.#goToRank(0), "Of the selected function (l)"),
      button("Next longest", () => this.#goToNextLongest(), "Of the selected function (Shift+L)"),
    ];
    this.stretchText = element("span", { class: "dim", id: "stretch" });
    this.callText = element("span", { id: "call" });
    const tools = element("div", "tools", ...buttons, this.stretchText, this.callText);
    this.element = element("div", "trace", tools, this.axis, this.chart.element);
    onKey(this.chart.element, (key, event) => this.#press(key, event.shiftKey));
    this.#followPointer();
  }

  get #stretch() {
    const { zoom } = this.app.state;
    return zoom.length ? zoom : this.extent;
  }

  get #span() {
    return this.selected().span;
  }

  get isEmpty() {
    return !this.layout().rows.length;
  }

  render() {
    const { spans } = this;
    const { rows } = this.layout();
    const span = this.#span;
    const heading = rows.findIndex(({ lane }) => lane.thread === spans.thread[span]);
    const hasMoved = heading >= 0 && span !== this.#scrolledTo;
    this.#scrolledTo = span;
    this.chart.show(
      rows.length,
      hasMoved ? { item: span, row: heading + 1 + spans.depth[span] } : undefined,
    );
    this.#drawAxis();
    this.#drawCall();
  }

  #drawCall() {
    const { span, rank } = this.selected();
    if (span < 0) return void fill(this.callText, []);
    const [name, time] = this.#describe(span);
    const all = counted(this.calls().count, "call");
    const place = rank
      ? `number ${grouped(rank + 1)} by length of ${all}`
      : `the longest of ${all}`;
    fill(this.callText, [
      "This call: ",
      element("b", "", time),
      element("span", "dim", `; ${place} of ${name}`),
    ]);
  }

  #drawAxis() {
    const [from, to] = this.#stretch;
    const { width } = this.chart;
    const { step, times } = ticksOf([from, to], width / PIXELS_PER_TICK);
    const ticks = times.map((time) => {
      const tick = element("span", "", timeText(time, step));
      tick.style.left = `${((time - from) / (to - from)) * width}px`;
      return tick;
    });
    fill(this.axis, ticks);
    this.stretchText.textContent = `${timeText(to - from)} in sight`;
  }

  /** @param {number} first @param {number} limit */
  #boxes(first, limit) {
    const { model, analysis } = this.app;
    const { spans } = this;
    const { width } = this.chart;
    const [from, to] = this.#stretch;
    const pixel = (to - from) / width;
    const isMatch = analysis.matches()?.isMatch;
    /** @param {number} span @param {number} row @returns {Box} */
    const boxOf = (span, row) => {
      const func = spans.function[span];
      const x = Math.max((spans.start[span] - from) / pixel, 0);
      return {
        item: span,
        row,
        x,
        width: Math.max(Math.min((spans.end[span] - from) / pixel, width) - x, 1),
        hue: hueOf(model, func),
        text: () => nameOf(model, func),
        isSelected: span === this.#span,
        isDimmed: isMatch && !isMatch[func],
      };
    };
    return this.layout()
      .rows.slice(first, limit)
      .flatMap(({ lane, row }, i) => {
        const text = () => threadText(model, lane.thread);
        if (!row.length) return { item: -1, row: first + i, x: 0, width, hue: "faint", text };
        return visibleSpans(spans, row, [from, to], pixel).map((span) => boxOf(span, first + i));
      });
  }

  /** @param {number} span */
  #describe(span) {
    const { model } = this.app;
    const start = this.spans.start[span];
    const length = this.spans.end[span] - start;
    return [
      nameOf(model, this.spans.function[span]),
      `${timeText(length)}, from ${timeText(start, Math.max(length / 10, 1))}`,
      threadText(model, this.spans.thread[span]),
    ];
  }

  /** Also pans, if the span is out of sight. @param {number} span */
  #select(span) {
    const [from, to] = this.#stretch;
    const start = this.spans.start[span];
    const isInSight = start <= to && this.spans.end[span] >= from;
    const zoom = isInSight ? this.app.state.zoom : this.#within(start - (to - from) / 4, to - from);
    this.app.adjust({ function: this.spans.function[span], at: [], span, zoom });
  }

  /** @param {number} rank by length, among the calls of the selected function */
  #goToRank(rank) {
    const span = this.calls().at(rank);
    if (span >= 0) this.#zoomTo(span);
  }

  #goToNextLongest() {
    this.#goToRank((this.selected().rank + 1) % this.calls().count);
  }

  /**
   * The nearest stretch inside the trace, as a state's zoom.
   * @param {number} from @param {number} length
   */
  #within(from, length) {
    const [first, last] = this.extent;
    const kept = Math.round(Math.max(length, SHORTEST_STRETCH));
    const start = Math.round(clamp(from, first, last - kept));
    return kept >= last - first ? [] : [start, start + kept];
  }

  /** @param {number} span */
  #zoomTo(span) {
    const length = this.spans.end[span] - this.spans.start[span];
    const zoom = this.#within(this.spans.start[span] - length / 20, 1.1 * length);
    this.app.change({ function: this.spans.function[span], at: [], span, zoom });
  }

  /** How far across the part in sight of the selected call has its middle; else the chart's middle. */
  #focus() {
    const span = this.#span;
    const [from, to] = this.#stretch;
    const [start, end] = [
      Math.max(this.spans.start[span], from),
      Math.min(this.spans.end[span], to),
    ];
    return start <= end ? ((start + end) / 2 - from) / (to - from) : 0.5;
  }

  /** @param {number} factor @param {number} fixed how far across the point is that stays put */
  #zoomBy(factor, fixed = this.#focus()) {
    const [from, to] = this.#stretch;
    const length = Math.max((to - from) * factor, SHORTEST_STRETCH);
    this.app.adjust({ zoom: this.#within(from + (to - from - length) * fixed, length) });
  }

  /** @param {number} pixels */
  #pan(pixels, [from, to] = this.#stretch) {
    const length = to - from;
    this.app.adjust({ zoom: this.#within(from + (length * pixels) / this.chart.width, length) });
  }

  #followPointer() {
    const { chart } = this;
    const onWheel = (/** @type {WheelEvent} */ event) => {
      const factor = 2 ** clamp(event.deltaY / 100, -1, 1);
      if (event.ctrlKey || event.metaKey) this.#zoomBy(factor, event.offsetX / chart.width);
      else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#pan(event.deltaX);
      else return;
      event.preventDefault();
    };
    chart.element.addEventListener("wheel", onWheel, { passive: false });

    /** @type {{x: number, stretch: number[]} | undefined} */
    let grip;
    chart.canvas.addEventListener("pointerdown", (event) => {
      grip = { x: event.clientX, stretch: this.#stretch };
      chart.wasDragged = false;
      chart.canvas.setPointerCapture(event.pointerId);
    });
    chart.canvas.addEventListener("lostpointercapture", () => (grip = undefined));
    chart.canvas.addEventListener("pointermove", (event) => {
      if (!grip) return;
      chart.wasDragged ||= Math.abs(grip.x - event.clientX) > DRAG_THRESHOLD;
      if (chart.wasDragged) this.#pan(grip.x - event.clientX, grip.stretch);
    });
  }

  /** Past a lane's top or bottom, the arrows go on to the next lane. @param {string} key */
  #move(key) {
    const { shown } = this.layout();
    const at = shown.findIndex(({ thread }) => thread === this.spans.thread[this.#span]);
    const lane = at < 0 ? shown[0] : shown[at + ({ ArrowUp: -1, ArrowDown: 1 }[key] ?? NaN)];
    const beside = at < 0 ? undefined : spanBeside(this.spans, shown[at], this.#span, key);
    const span = beside ?? lane?.rows[0][0];
    if (span !== undefined) this.#select(span);
  }

  /** @param {string} key @param {boolean} isShifted */
  #press(key, isShifted) {
    const side = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (side && isShifted) this.#pan((side * this.chart.width) / 4);
    else if (key.startsWith("Arrow")) this.#move(key);
    else if (key === "+" || key === "=") this.#zoomBy(1 / 2);
    else if (key === "-") this.#zoomBy(2);
    else if (key === "0") this.app.change({ zoom: [] });
    else if (key === "l") this.#goToRank(0);
    else if (key === "L") this.#goToNextLongest();
    else if (key === "Enter" && this.#span >= 0) this.#zoomTo(this.#span);
    else return false;
    return true;
  }
}
