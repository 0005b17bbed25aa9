// Source notes, and a source file for them to point into.
import { flags } from "./functions.mjs";
import { NIL, cons, list, octets, string, struct, symbol } from "./objects.mjs";

const LONGEST_PACKED = 1 << 14;

function addNote(made, file, start, end) {
  const range =
    end - start < LONGEST_PACKED ? start * LONGEST_PACKED + end - start : cons(start, end);
  made.info = list(
    ...[symbol("CCL::PC-SOURCE-MAP"), octets([7, 20, 0, 8])],
    ...[symbol("CCL::FUNCTION-SYMBOL-MAP"), cons(NIL, NIL)],
    ...[symbol("CCL::%FUNCTION-SOURCE-NOTE"), struct("CCL:SOURCE-NOTE", NIL, file, range)],
  );
  made.bits |= flags.info;
}

/**
 * Gives each compiled function a note, and the program's own a `line` too. Returns the text of
 * `file`, where a form stands for each. Its comments make bytes and characters differ in number.
 */
export function addNotes(functions, file) {
  const [own, system] = [string(file), string("ccl:level-1;l1-boot-1.lisp.newest")];
  let text = "(in-package :app)\n";
  for (const made of functions.filter(({ compiled }) => compiled)) {
    if (made.system) {
      addNote(made, system, 1000, 1100);
      continue;
    }
    text += `\n;;; ${"→".repeat(40)}\n`;
    const start = Buffer.byteLength(text);
    made.line = text.split("\n").length;
    const steps = "\n  (step)".repeat(made.bytes.length >> 5);
    text += `(defun ${made.global?.spelling ?? "inner"} ()${steps})\n`;
    addNote(made, own, start, Buffer.byteLength(text) - 1);
  }
  return text;
}
