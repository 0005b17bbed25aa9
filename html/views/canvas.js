// Drawing on a canvas in the page's colours.
import { element } from "./dom.js";

export const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");

/**
 * Sizes and clears a canvas. Its context then measures in CSS pixels.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

/** @type {Map<string, CSSStyleDeclaration>} */
const probes = new Map();

/** The present value of the style sheet's colour --name. @param {string} name */
function colourOf(name) {
  let style = probes.get(name);
  if (!style) {
    const probe = document.body.appendChild(element("i", { hidden: "" }));
    probe.style.color = `var(--${name})`;
    probes.set(name, (style = getComputedStyle(probe)));
  }
  return style.color;
}

/** A colourOf that asks for each colour once, for the length of one drawing. */
export function createPalette() {
  /** @type {Record<string, string>} */
  const colours = {};
  return (/** @type {string} */ name) => (colours[name] ??= colourOf(name));
}
