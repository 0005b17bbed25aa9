// Zoom and search for the flame graph that this script stands in. flame_graph.c draws it.
import { nameMatcher } from "../html/data/search.js";

(() => {
  "use strict";

  /**
   * @typedef {object} Box
   * @property {Element} element
   * @property {string} name
   * @property {string} fullName
   * @property {number} depth
   * @property {number} start As a fraction of the whole width, like `share`.
   * @property {number} share
   */

  const svg = /** @type {SVGSVGElement} */ (document.currentScript?.closest("svg"));
  /** @param {string} selector */
  const part = (selector) => /** @type {Element} */ (svg.querySelector(selector));
  /** @type {(element: Element, name: string) => number[]} */
  const numbers = (element, name) => (element.getAttribute(name) ?? "").split(" ").map(Number);
  /** @param {Element} element */
  const tooltip = (element) => element.children[0].textContent ?? "";

  const [margin, indent, characterWidth, row] = numbers(svg, "data-metrics");
  const fullWidth = svg.viewBox.baseVal.width - 2 * margin;
  const input = /** @type {HTMLInputElement} */ (part("input"));

  const texts = (part("metadata").textContent ?? "").split("\n");
  const all = part(".box");

  /** Makes a whole box, after the model of the first, of a narrow one. @param {Element} stroke */
  function widened(stroke) {
    const [depth, ...indexes] = numbers(stroke, "data-of");
    const [share, details, name] = indexes.map((index) => texts[index]);
    const [x, , width] = (stroke.getAttribute("d") ?? "").slice(1).split(/[ h]/);
    const element = /** @type {Element} */ (all.cloneNode(true));
    const [title, rectangle, caption] = element.children;
    element.setAttribute("data-place", `${depth} ${share} ${[...name].length} ${indexes[3]}`);
    title.textContent = `${name} (${details})`;
    caption.textContent = "";
    for (const child of [rectangle, caption]) {
      child.setAttribute("y", String(numbers(child, "y")[0] - depth * row));
    }
    rectangle.setAttribute("x", x);
    rectangle.setAttribute("width", width);
    rectangle.setAttribute("fill", stroke.getAttribute("stroke") ?? "");
    stroke.replaceWith(element);
    return element;
  }

  const nextStart = [0]; // by depth
  /** @type {Box[]} In preorder. */
  const boxes = [...part(".boxes").children].map((child) => {
    const element = child.localName === "path" ? widened(child) : child;
    const [depth, share, length, searched] = numbers(element, "data-place");
    const name = [...tooltip(element)].slice(0, length).join("");
    const start = (nextStart[depth + 1] = nextStart[depth]);
    nextStart[depth] += share;
    return { element, name, fullName: texts[searched] || name, depth, start, share };
  });

  /** @type {(name: string, width: number) => string} */
  function fitted(name, width) {
    const room = Math.floor((width - 2 * indent) / characterWidth);
    if (room < 3) return "";
    const characters = [...name];
    return characters.length <= room ? name : `${characters.slice(0, room - 1).join("")}…`;
  }

  /** @type {(box: Box, start: number, share: number) => void} */
  function place({ element, name }, start, share) {
    const [, rectangle, caption] = element.children;
    const x = margin + start * fullWidth;
    rectangle.setAttribute("x", String(x));
    rectangle.setAttribute("width", String(share * fullWidth));
    caption.setAttribute("x", String(x + indent));
    caption.textContent = fitted(name, share * fullWidth);
  }

  /** @param {number} index Of the box that is to fill the width. */
  function zoom(index) {
    const focus = boxes[index];
    let end = index + 1;
    while (end < boxes.length && boxes[end].depth > focus.depth) end++;
    let outerDepth = focus.depth - 1;
    for (let i = boxes.length - 1; i >= 0; i--) {
      const box = boxes[i];
      const isInner = i >= index && i < end;
      const isOuter = i < index && box.depth === outerDepth;
      box.element.classList.toggle("hidden", !isInner && !isOuter);
      box.element.classList.toggle("outer", isOuter);
      if (isInner) place(box, (box.start - focus.start) / focus.share, box.share / focus.share);
      if (isOuter) {
        place(box, 0, 1);
        outerDepth--;
      }
    }
    part(".reset").classList.toggle("hidden", index === 0);
  }

  /** @param {string} text */
  function search(text) {
    const isMatch = nameMatcher(text);
    let share = 0;
    let matchDepth = Infinity; // of the outermost match above the box at hand
    for (const box of boxes.slice(1)) {
      const matches = isMatch?.(box.fullName, box.name) ?? false;
      box.element.classList.toggle("match", matches);
      if (box.depth > matchDepth) continue;
      matchDepth = matches ? box.depth : Infinity;
      if (matches) share += box.share;
    }
    part(".matched").textContent = isMatch ? `Matched: ${(100 * share).toFixed(1)}%` : "";
  }

  /** @param {Event} event */
  const boxAt = (event) => /** @type {Element} */ (event.target).closest(".box");

  svg.addEventListener("click", (event) => {
    const element = boxAt(event);
    if (element) zoom(boxes.findIndex((box) => box.element === element));
  });
  svg.addEventListener("mouseover", (event) => {
    const element = boxAt(event);
    part(".details").textContent = element ? tooltip(element) : "";
  });
  part(".reset").addEventListener("click", () => zoom(0));
  input.addEventListener("input", () => search(input.value));
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      input.value = "";
      search("");
      zoom(0);
    } else if (event.key === "/" && event.target !== input) {
      event.preventDefault();
      input.focus();
    }
  });
  // Where scripts do not run, the search field stays out of the picture.
  part("foreignObject").classList.remove("hidden");
  // The root is at the bottom. Firefox does not scroll a part of an svg into view.
  if (svg.parentNode === document) scrollTo(0, svg.viewBox.baseVal.height);
})();
