// Turns the code of functions into bytes, with one run of GNU as.
import { execFileSync } from "node:child_process";
import fs from "node:fs";

/** Each function is a section of its own, laid out as its object is: the entry point is byte 15. */
function listing({ parts, constants, codeWords }, index) {
  const [object, end] = [`.Lobject${index}`, `.Lend${index}`];
  const text = (part) => {
    if (part.constant) return `${end} + ${8 * constants.indexOf(part.constant)} - 0b(%r13)`;
    return part.edge ? "" : part;
  };
  return `.section .text.${index},"ax"; .p2align 4
    ${object}: .quad 0; .long (${end} - ${object}) / 8 - 1; .byte 0, 0, 0
    0: ${parts.map(text).join("")}
    .subsection 1; ${codeWords ? `.org ${object} + ${8 * codeWords}` : ".p2align 3"}
    .quad 0xf2; ${end}:\n`;
}

/** Gives each function `bytes`: its unboxed words. Files that start with `stem` come and go. */
export function assemble(functions, stem) {
  const [object, binary] = [`${stem}.o`, `${stem}.bin`];
  execFileSync("as", ["--64", "-o", object], { input: functions.map(listing).join("") });
  execFileSync("ld", ["-e", "0", "-Ttext=0", "--oformat=binary", "-o", binary, object]);
  const bytes = fs.readFileSync(binary);
  [object, binary].forEach((file) => fs.rmSync(file));
  let start = 0;
  for (const made of functions) {
    const end = start + 8 + 8 * bytes.readUInt32LE(start + 8);
    made.bytes = bytes.subarray(start + 8, end);
    start = (end + 15) & ~15;
  }
}
