// Writes the image of a program, with the library and the source file that it refers to.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { assemble } from "./assemble.mjs";
import { imageBytes, withKernel } from "./heap.mjs";
import { addNotes } from "./notes.mjs";
import { octets } from "./objects.mjs";
import * as names from "./programs/names.mjs";
import { harm, threads } from "./programs/process.mjs";
import * as slide from "./programs/slide.mjs";
import * as stacks from "./programs/stacks.mjs";
import { startup } from "./startup.mjs";
import { descriptions, internSymbols } from "./symbols.mjs";
import { possibleStacks } from "./truth.mjs";

export const programs = { ...names, ...stacks, ...slide, harm, threads };

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));

let library;
function writeLibrary(file) {
  if (library) return fs.writeFileSync(file, library);
  execFileSync("cc", ["-O2", "-shared", "-fPIC", "-o", file, here("foreign.c")]);
  library = fs.readFileSync(file);
}

/**
 * Writes `file`, `file`.so and `file`.lisp. With `kernel`, a path, `file` is a saved application.
 * The program sleeps for `pause` seconds before its work, and again after it.
 * Returns the `truth` for judge(), and the `functions`, with the `spelling` and `line` of each.
 */
export function writeImage(name, file, { seconds = 1, pause = 0, abi = 1042, kernel } = {}) {
  const stem = path.resolve(file);
  const program = programs[name](seconds);
  const roots = startup(program, `${stem}.so`, pause);
  const functions = descriptions(roots).filter(({ kind }) => kind === "function");
  assemble(functions, stem);
  fs.writeFileSync(`${stem}.lisp`, addNotes(functions, `${stem}.lisp`));
  writeLibrary(`${stem}.so`);
  const symbols = internSymbols(roots);
  if (program.alter) symbols.forEach(program.alter);
  const garbage = [octets(Buffer.alloc(1000))];
  const image = imageBytes({ garbage, symbols, purified: program.purified, abi });
  fs.writeFileSync(stem, kernel ? withKernel(fs.readFileSync(kernel), image) : image);
  if (kernel) fs.chmodSync(stem, 0o755);
  return { truth: possibleStacks(roots[0], program.isInterrupted), functions };
}
