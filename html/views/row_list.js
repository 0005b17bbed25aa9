// A scrolling list that has elements only for the rows in sight.
import { clamp, element, fill, onKey } from "./dom.js";

/** As --row in page.css. */
const ROW_HEIGHT = 22;

/**
 * @typedef {object} RowSource
 * @property {(first: number, limit: number) => HTMLElement[]} draw the rows in that range
 * @property {(row: number) => void} select
 * @property {(row: number, target: HTMLElement) => void} [click] in place of `select`
 * @property {(row: number) => void} activate for Enter and a double click
 * @property {(isLast: boolean) => void} [selectEnd] for Home and End, if the list may lack that row
 */

export class RowList {
  size = 0;
  selected = -1;
  /** The rows that have elements, and the width that they were made for. */
  #drawn = { first: 0, limit: 0, width: -1 };

  /** @param {"tree" | "grid"} role @param {string} caption @param {RowSource} source */
  constructor(role, caption, source) {
    this.source = source;
    const isGrid = role === "grid";
    this.head = element("div", {
      class: "row head",
      ...(isGrid ? { role: "row" } : { "aria-hidden": true }),
    });
    this.body = element("div", { class: "rows", role: isGrid ? "rowgroup" : "none" });
    const attributes = { class: "scroller", role, tabindex: 0, "aria-label": caption };
    this.element = element("div", attributes, this.head, this.body);
    this.element.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.#refit()).observe(this.element);
    this.body.addEventListener("click", (event) => {
      const row = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT);
      const target = /** @type {HTMLElement} */ (event.target);
      if (row < 0 || row >= this.size) return;
      if (event.detail === 2 && !target.matches(".twisty")) source.activate(row);
      else (source.click ?? source.select)(row, target);
    });
    onKey(this.element, (key, event) => event.target === this.element && this.#move(key));
  }

  get #rowsInSight() {
    return Math.max(1, Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1);
  }

  /** A selected row that was in sight stays so when the list gets shorter. */
  #refit() {
    const { first, limit } = this.#drawn;
    if (this.selected >= first && this.selected < limit) this.#scrollToSelected(false);
    this.draw();
  }

  /** @param {boolean} isNew */
  #scrollToSelected(isNew) {
    const height = this.#rowsInSight * ROW_HEIGHT;
    scrollIntoSight(this.element, this.selected * ROW_HEIGHT, ROW_HEIGHT, height, isNew);
  }

  /** @param {string} key */
  #move(key) {
    const page = this.#rowsInSight;
    const steps = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[key];
    if (step && this.size && !isFinite(step) && this.source.selectEnd)
      this.source.selectEnd(step > 0);
    else if (step && this.size) this.source.select(clamp(this.selected + step, 0, this.size - 1));
    else if (key === "Enter" && this.selected >= 0) this.source.activate(this.selected);
    else return false;
    return true;
  }

  /**
   * @param {number} size @param {number} selected @param {boolean} scrollToSelected
   * @param {number} shift by how many rows those in sight have moved down the list
   */
  show(size, selected, scrollToSelected, shift) {
    const isFirst = !this.size;
    this.selected = selected;
    this.#drawn.width = -1;
    fill(this.body, []);
    this.#resize(size, shift);
    if (scrollToSelected && selected >= 0) this.#scrollToSelected(isFirst);
    this.draw();
  }

  /**
   * Adds rows at both ends. Those in sight keep their elements, which may be under the pointer.
   * @param {number} size @param {number} above how many are new at the top
   */
  extend(size, above) {
    if (this.selected >= 0) this.selected += above;
    this.#drawn.first += above;
    this.#drawn.limit += above;
    this.#placeRows();
    this.#resize(size, above);
    this.draw();
  }

  /** @param {number} size @param {number} shift */
  #resize(size, shift) {
    const top = shift && this.element.scrollTop + shift * ROW_HEIGHT;
    this.size = size;
    this.body.style.height = `${size * ROW_HEIGHT}px`;
    if (shift) this.element.scrollTop = Math.max(top, 0);
  }

  #placeRows() {
    const rows = /** @type {HTMLElement[]} */ ([...this.body.children]);
    rows.forEach((row, i) => (row.style.top = `${(this.#drawn.first + i) * ROW_HEIGHT}px`));
  }

  draw() {
    const first = Math.min(Math.floor(Math.max(this.element.scrollTop, 0) / ROW_HEIGHT), this.size);
    const limit = Math.min(first + this.#rowsInSight + 2, this.size);
    const wanted = { first, limit, width: this.element.clientWidth };
    if (!this.element.isConnected || `${Object.values(wanted)}` === `${Object.values(this.#drawn)}`)
      return;
    this.#drawn = wanted;
    const rows = this.source.draw(first, limit);
    this.element.removeAttribute("aria-activedescendant");
    rows.forEach((row, i) => {
      row.setAttribute("aria-selected", String(first + i === this.selected));
      if (first + i !== this.selected) return;
      row.id = `row-${this.selected}`;
      this.element.setAttribute("aria-activedescendant", row.id);
    });
    fill(this.body, rows);
    this.#placeRows();
  }
}

/**
 * Scrolls just enough for a row that is near, and brings one that is far to the middle.
 * @param {HTMLElement} scroller @param {number} top @param {number} size the row's height
 * @param {number} height of what is in sight
 * @param {boolean} isNew to the reader, who then wants to see what is below the row too
 */
export function scrollIntoSight(scroller, top, size, height, isNew) {
  const nearest = clamp(scroller.scrollTop, top + size - height, top);
  const isFar = Math.abs(nearest - scroller.scrollTop) > 2 * size;
  scroller.scrollTop = isFar || isNew ? size * Math.round((top - height / 2) / size) : nearest;
}
