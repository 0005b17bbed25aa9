// The heat of lines and instructions.
import assert from "node:assert/strict";
import { test } from "node:test";
import { SYSTEM, USER } from "../../html/data/model.js";
import {
  familyOf,
  heatOf,
  hottestRow,
  instructionRows,
  lineRows,
  stackColumns,
  thinned,
} from "../../html/data/source.js";

const names = ["APP::WALK", "(COMMON-LISP:LAMBDA () :IN APP::WALK)", "APP::OTHER", "SORT"];
/** WALK calls itself twice from line 11, then SORT, its lambda and OTHER, each from a line of its own. */
const model = {
  names,
  functions: names.map((name) => ({ name })),
  ownerOf: [USER, USER, USER, SYSTEM],
  code: [{ function: 0 }],
  frames: {
    function: [0, 0, 0, 0, 1, 2, 3],
    line: [11, 12, 13, 14, 13, 40, 0],
    code: [0, 0, 0, 0, -1, -1, -1],
    offset: [2, 4, 6, 8, 0, 0, 0],
  },
  stacks: { parent: [-1, 0, 1, 2, 1, 4, 1, 6], frame: [0, 0, 1, 6, 2, 4, 3, 5] },
};
const weights = new Float64Array([1, 0, 2, 20, 0, 8, 0, 50]);
const source = {
  texts: ["a\nb\nc\nd\ne"],
  functions: { 0: { text: 0, line: 10 }, 1: { text: 0, line: 10 }, 2: { lack: "changed" } },
  instructions: { 0: "0 c call a\n2 c call b\n4 c call c\n6 c call d" },
};
const heatsOf = (func) =>
  heatOf(model, stackColumns(model), familyOf(model, source, func), weights);
const cells = (rows) => rows.map(({ line, text, self, total }) => [line, text, self, total]);

test("a line counts a sample once, and a holder has its lambda's samples", () => {
  assert.deepEqual(cells(lineRows(source, 0, heatsOf(0))), [
    [10, "a", 0, 0],
    [11, "b", 1, 81],
    [12, "c", 2, 22],
    [13, "d", 8, 8],
    [14, "e", 0, 50],
  ]);
  const ofLambda = lineRows(source, 1, heatsOf(1));
  assert.deepEqual(cells(ofLambda.filter(({ total }) => total)), [[13, "d", 8, 8]]);
});

test("the hottest line is neither a recursion nor a call of the user's other code", () => {
  assert.equal(hottestRow(lineRows(source, 0, heatsOf(0))).line, 12);
});

test("without text, the lines that have samples are listed", () => {
  assert.deepEqual(cells(lineRows(source, 2, heatsOf(2))), [[40, "", 50, 50]]);
});

test("a callee's time is at the call before its return address, also at the code's end", () => {
  assert.deepEqual(cells(instructionRows(model, source, heatsOf(0))[0].rows), [
    [11, "call a  ; APP::WALK", 0, 80],
    [12, "call b  ; SORT", 1, 21],
    [13, `call c  ; ${names[1]}`, 2, 10],
    [14, "call d  ; APP::OTHER", 0, 50],
  ]);
});

test("a long listing keeps its start and what is near samples", () => {
  const rows = Array.from({ length: 1000 }, (_, line) => ({ line, total: Number(line === 500) }));
  const kept = thinned(rows);
  assert.deepEqual(kept.filter(Number.isInteger), [475, 487]);
  assert.equal(kept.length, 1000 - 475 - 487 + 2);
});
