// The selected function's lines with their heat, or its instructions.
import { derived } from "../data/analysis.js";
import {
  familyOf,
  heatOf,
  hottestRow,
  instructionRows,
  lineRows,
  stackColumns,
  thinned,
} from "../data/source.js";
import { grouped, nameOf, percentText, printable } from "../data/words.js";
import { button, element, fill } from "./dom.js";
/** @import { App } from "../app.js" */
/** @import { Row, Source } from "../data/source.js" */

/** Why a function has no text, by the word that the page has for that. @type {Record<string, string>} */
const LACKS = {
  none: "This page holds no source.",
  cold: "The page holds the source of hot functions only.",
  unread:
    "No source: the file was not there, or the profiled process was not known to be allowed to read it.",
  gone: "No source: the file could not be read when the page was written.",
  changed: "No source: the function has been edited since the profile was made.",
  absent: "No source: this function's definition was not found in its file.",
  large: "No source: the page has no room for this definition.",
};

/** @returns {Source | undefined} */
function readSource() {
  const text = document.getElementById("lisp-perf-source")?.textContent;
  return text ? JSON.parse(text) : undefined;
}

/** @param {Row} row @param {number} whole @param {number} most the largest total of a row */
function listingRow({ self, total, line, offset, text }, whole, most) {
  const isCode = offset !== undefined;
  const shown = text.split("\t").map(printable).join("\t");
  const made = element(
    "tr",
    "",
    element("td", "self", self ? percentText(self, whole) : ""),
    element("td", "total", total ? percentText(total, whole) : ""),
    element("td", "line", line ? String(line) : isCode ? "" : "?"),
    isCode && element("td", "offset", `+0x${offset.toString(16)}`),
    element("td", "text", element("span", "", line || isCode ? shown : "(no line is known)")),
  );
  if (total) made.style.setProperty("--heat", `${15 + (85 * total) / most}%`);
  return made;
}

/** @param {string[]} titles */
const listingHead = (titles) =>
  element(
    "thead",
    "",
    element("tr", "", ...titles.map((title) => element("th", { scope: "col" }, title))),
  );

/** @param {string} text */
const listingNote = (text) => element("tr", "note", element("td", { colspan: 5 }, text));

/**
 * The table, and the row in it to scroll to.
 * @param {App} app @param {{title?: string, rows: Row[]}[]} parts @param {boolean} isCode
 */
function listingTable({ analysis }, parts, isCode) {
  const all = parts.flatMap(({ rows }) => rows);
  const most = all.reduce((largest, { total }) => Math.max(largest, total), 0);
  const line = analysis.selectedLine();
  const hottest = hottestRow(all);
  const chosen = line ? hottestRow(all.filter((row) => row.line === line)) : undefined;
  const rowOf = (/** @type {Row | number} */ row) => {
    if (typeof row === "number") return listingNote(`${grouped(row)} more without samples`);
    const made = listingRow(row, analysis.byStack().total, most);
    made.classList.toggle("hottest", row === hottest);
    made.classList.toggle("chosen", row === chosen);
    return made;
  };
  const bodies = parts.map(({ title, rows }) =>
    element("tbody", "", title && listingNote(title), ...thinned(rows).map(rowOf)),
  );
  const titles = ["Self", "Total", "Line", ...(isCode ? ["Offset", "Instruction"] : ["Source"])];
  return element("table", "", listingHead(titles), ...bodies);
}

/** Puts the chosen or the hottest row in the middle, unless it is in sight. @param {HTMLElement} scroller */
function showHottest(scroller) {
  const row = scroller.querySelector(".chosen") ?? scroller.querySelector(".hottest");
  if (!(row instanceof HTMLElement)) return;
  const [top, height] = [row.offsetTop - scroller.scrollTop, scroller.clientHeight];
  if (top < row.offsetHeight || top + 3 * row.offsetHeight > height)
    scroller.scrollTop = row.offsetTop - height / 2;
}

/** Returns its renderer. @param {App} app @param {HTMLElement} parent */
export function createSource(app, parent) {
  const { model, analysis, state } = app;
  const held = readSource();
  const source = held ?? { isFull: false, texts: [], functions: {}, instructions: {} };
  const toggle = button(
    "Instructions",
    () => app.change({ code: !state.code }),
    "Show the machine code",
  );
  const note = element("p", "dim");
  const scroller = element("div", {
    class: "lines",
    tabindex: 0,
    role: "group",
    "aria-label": "Source",
  });
  fill(parent, [scroller, element("div", "tools", note, toggle)]);
  new ResizeObserver(() => showHottest(scroller)).observe(scroller);

  const selected = () => (state.view === "packages" ? -1 : analysis.selection().function);
  const hasPlaces = new Uint8Array(model.functions.length);
  model.frames.function.forEach((func, frame) => {
    if (model.frames.line[frame] || source.instructions[model.frames.code[frame]])
      hasPlaces[func] = 1;
  });
  const columns = derived(
    () => [],
    () => stackColumns(model),
  );
  const draw = () => {
    const func = selected();
    parent.hidden = !hasPlaces[func] && source.functions[func]?.text === undefined;
    if (parent.hidden) return;
    const heats = heatOf(
      model,
      columns(),
      familyOf(model, source, func),
      analysis.byStack().weight,
    );
    const codes = state.code ? instructionRows(model, source, heats) : [];
    const parts = codes.map(({ host, rows }) => {
      return {
        title: codes.length > 1 || host !== func ? `In ${nameOf(model, host)}` : undefined,
        rows,
      };
    });
    const isCode = parts.length > 0;
    const rows = isCode ? [] : lineRows(source, func, heats);
    fill(scroller, [listingTable(app, isCode ? parts : [{ rows }], isCode)]);
    scroller.hidden = !isCode && !rows.some(({ line }) => line);

    const lack = held ? (source.functions[func] ?? { lack: "cold" }).lack : "none";
    const omitted = source.isFull ? "" : "Comments and strings are left out.";
    const aboutCode = isCode ? "" : "The page holds no instructions for these samples.";
    const side = analysis.scope().sides.length ? "The shares are those after. " : "";
    note.textContent = side + (state.code ? aboutCode : lack ? LACKS[lack] : omitted);
    toggle.hidden = !held;
    toggle.ariaPressed = String(state.code);
    showHottest(scroller);
  };
  const top = derived(
    () => [selected(), state.code],
    () => void (scroller.scrollTop = scroller.scrollLeft = 0),
  );
  return derived(
    () => [selected(), state.code, analysis.byStack(), analysis.selectedLine()],
    () => (top(), draw()),
  );
}
