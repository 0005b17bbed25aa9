// Building elements. Text only ever enters the page as text nodes and attribute values.
import { splitPackages } from "../data/words.js";

/** @typedef {Node | string | false | undefined} Child */

/**
 * An attribute that is undefined is left out; a function is a listener for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | boolean | undefined | (() => void)>} attributes
 *   or just the class
 * @param {Child[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes || undefined } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") made.addEventListener(name, value);
    else if (value !== undefined) made.setAttribute(name, String(value));
  }
  return fill(made, children);
}

/** Replaces the children. @template {Element} T @param {T} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  return parent;
}

/** One of the elements of page.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id */
export const inputById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Child} caption @param {() => void} click @param {string} [title] */
export const button = (caption, click, title) => element("button", { click, title }, caption);

/** @param {string} hue */
export const swatch = (hue) => element("i", `swatch ${hue}`);

/**
 * A name with its packages dimmed. Where room is short, each shows only the last time.
 * @param {string} name @param {string} place for the tooltip, where it tells two lambdas apart
 */
export function nameElement(name, place = "") {
  const pieces = splitPackages(name).map((text, i, all) =>
    i % 2 ? element("span", all.includes(text, i + 2) ? "dim repeated" : "dim", text) : text,
  );
  return element("span", { class: "name", title: place ? `${name}\n${place}` : name }, ...pieces);
}

/** Gives a cell a bar that shows a share. @param {HTMLElement} cell @param {number} share 0 to 1 */
export function withBar(cell, share) {
  cell.classList.add("bar");
  cell.style.setProperty("--share", `${100 * share || 0}%`);
  return cell;
}

/**
 * Calls `handle` with the name of each key pressed without Control, Alt or Meta. If it returns
 * true, the key has no other effect.
 * @param {HTMLElement} target @param {(key: string, event: KeyboardEvent) => boolean} handle
 */
export function onKey(target, handle) {
  target.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey || !handle(event.key, event)) return;
    event.preventDefault();
    event.stopPropagation();
  });
}

/** @param {number} value @param {number} lowest @param {number} highest */
export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(value, highest));

/** @param {string} text */
export const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
