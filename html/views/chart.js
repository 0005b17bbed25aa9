// Rows of labelled boxes on a canvas that scrolls: what the flame graph and the trace share.
import { splitPackages } from "../data/words.js";
import { createPalette, prepareCanvas } from "./canvas.js";
import { byId, clamp, element, fill } from "./dom.js";
import { scrollIntoSight } from "./row_list.js";

export const BOX_HEIGHT = 20;
const TEXT_MARGIN = 4;

/**
 * @typedef {object} Box
 * @property {number} item -1 for a box that cannot be chosen
 * @property {number} row
 * @property {number} x
 * @property {number} width
 * @property {string} hue
 * @property {() => string} text
 * @property {boolean} [isSelected]
 * @property {boolean} [isDimmed]
 *
 * @typedef {object} BoxSource
 * @property {(first: number, limit: number) => Box[]} boxes those in that range of rows
 * @property {(item: number) => string[]} describe a name, and lines about it
 * @property {(item: number) => void} select
 * @property {(item: number) => void} activate for a double click
 * @property {() => void} resized
 */

/** Drops the packages, and then the end. @param {string} text @param {number} room in characters */
function fitted(text, room) {
  if (text.length <= room) return text;
  const bare = splitPackages(text)
    .filter((_, i) => i % 2 === 0)
    .join("");
  return bare.length <= room ? bare : `${[...bare].slice(0, room - 1).join("")}…`;
}

export class Chart {
  /** @type {Box[]} */
  #boxes = [];
  /** Set by a drag, so that letting go is not a click. */
  wasDragged = false;

  /** @param {string} caption @param {BoxSource} source */
  constructor(caption, source) {
    this.source = source;
    this.canvas = element("canvas", "");
    this.content = element("div", "", this.canvas);
    this.status = element("div", { class: "spoken", role: "status" });
    const attributes = { class: "scroller chart", role: "application", "aria-label": caption };
    this.element = element("div", { ...attributes, tabindex: 0 }, this.content, this.status);
    this.element.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.element.isConnected && source.resized()).observe(this.element);
    this.canvas.addEventListener("click", (event) => {
      const item = this.#itemAt(event);
      if (item < 0 || this.wasDragged) return;
      if (event.detail === 2) source.activate(item);
      else source.select(item);
    });
    this.canvas.addEventListener("mousemove", (event) => this.#hover(event));
    this.canvas.addEventListener("mouseleave", () => (byId("tooltip").hidden = true));
  }

  get width() {
    return this.element.clientWidth;
  }

  /** @param {MouseEvent} event */
  #itemAt(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    const row = Math.floor((event.clientY - this.content.getBoundingClientRect().top) / BOX_HEIGHT);
    const isHit = (/** @type {Box} */ box) =>
      box.row === row && x >= box.x && x <= box.x + box.width;
    return this.#boxes.findLast(isHit)?.item ?? -1;
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const tooltip = byId("tooltip");
    const item = this.#itemAt(event);
    tooltip.hidden = item < 0;
    this.canvas.style.cursor = item < 0 ? "" : "pointer";
    if (item < 0) return;
    fill(
      tooltip,
      this.source.describe(item).map((line, i) => element("div", i ? "dim" : "name", line)),
    );
    const below = event.clientY + 18;
    const fits = below + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
    tooltip.style.top = `${fits ? below : event.clientY - tooltip.offsetHeight - 8}px`;
  }

  /**
   * @param {number} rows how many there are
   * @param {{item: number, row: number}} [selected] to scroll to, and to read out
   */
  show(rows, selected) {
    const isFirst = !this.content.style.height;
    this.content.style.height = `${rows * BOX_HEIGHT}px`;
    if (selected) {
      scrollIntoSight(
        this.element,
        selected.row * BOX_HEIGHT,
        BOX_HEIGHT,
        this.element.clientHeight,
        isFirst,
      );
      this.status.textContent = this.source.describe(selected.item).join(". ");
    }
    this.draw();
  }

  draw() {
    const { scrollTop } = this.element;
    const height = Math.min(this.element.clientHeight, this.content.offsetHeight);
    const context = prepareCanvas(this.canvas, this.width, height);
    this.canvas.style.height = `${height}px`;
    byId("tooltip").hidden = true;
    const first = Math.floor(Math.max(scrollTop, 0) / BOX_HEIGHT);
    this.#boxes = this.source.boxes(first, Math.ceil((scrollTop + height) / BOX_HEIGHT));
    context.translate(0, -Math.round(scrollTop));
    const colour = createPalette();
    const characterWidth = context.measureText("0").width;
    for (const box of this.#boxes) {
      const y = box.row * BOX_HEIGHT;
      const hue = box.isSelected ? "text" : box.isDimmed ? "faint" : box.hue;
      context.fillStyle = colour(hue);
      context.fillRect(box.x, y, box.width > 3 ? box.width - 1 : box.width, BOX_HEIGHT - 1);
      const room = Math.floor((box.width - 2 * TEXT_MARGIN) / characterWidth);
      if (room < 3) continue;
      context.fillStyle = colour(`on-${hue}`);
      context.fillText(fitted(box.text(), room), box.x + TEXT_MARGIN, y + BOX_HEIGHT / 2);
    }
  }
}
