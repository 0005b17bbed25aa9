// A program whose hot line is known, and reading the source that a page holds.
import fs from "node:fs";
import { fixture, sbcl, scratchFile } from "./lisp-perf.mjs";

export const HOT_LINE = 13;

/** Writes a copy of the program that runs for so long, and returns its path. */
export function hotProgram(seconds, edit = (text) => text) {
  const text = fs.readFileSync(fixture("source/hot.lisp"), "utf8");
  return scratchFile("hot.lisp", edit(`${text}(main ${seconds})\n`));
}

export const hotCommand = (seconds, edit) => sbcl.script(hotProgram(seconds, edit));

/** What html/source.c wrote in the page; undefined if nothing. */
export function sourceIn(file) {
  const [, json] =
    fs.readFileSync(file, "utf8").match(/id="lisp-perf-source">(.*?)<\/script>/s) ?? [];
  return json && JSON.parse(json);
}
