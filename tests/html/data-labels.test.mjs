// Choosing and grouping the viewer's samples by their labels.
import assert from "node:assert/strict";
import { test } from "node:test";
import { omittedThreads } from "../../html/data/labels.js";
import { sumOf, timelineOf } from "../../html/data/model.js";
import { analyse, modelOf, weightsOf } from "./made-model.mjs";

const samples = [
  { stack: "main;f", weight: 2, span: "login", thread: 0 },
  { stack: "main;f", weight: 5, span: "search", thread: 1 },
  { stack: "main;g", weight: 3, span: "search", thread: 0, bucket: 1 },
  { stack: "main", weight: 1, thread: 2 },
];

test("labels are listed with their weights, the heaviest first", () => {
  const listed = modelOf(samples).labels.map(({ key, value, weight }) =>
    [key, value, weight].join(),
  );
  assert.deepEqual(listed, ["span,search,8", "span,login,2", "span,none,1"]);
});

test("an omitted label leaves the tree and the timeline, with the threads that had no other", () => {
  const model = modelOf(samples);
  const choices = { omitThreads: [], omitLabels: [0] };
  assert.deepEqual(weightsOf(model, analyse(model, choices).tree()), { main: 3, "main;f": 2 });
  assert.deepEqual(timelineOf(model, [], choices.omitLabels).map(sumOf), [3, 0, 0, 0]);
  assert.deepEqual([...omittedThreads(model, choices)], [1]);
});

test("grouping starts each stack with its label's frame", () => {
  const model = modelOf(samples, { by: "span" });
  assert.deepEqual(weightsOf(model, analyse(model, { offsets: true }).tree()), {
    ...{ "[span search]": 8, "[span search];main": 8 },
    ...{ "[span search];main;f": 5, "[span search];main;g": 3 },
    ...{ "[span login]": 2, "[span login];main": 2, "[span login];main;f": 2 },
    ...{ "[span none]": 1, "[span none];main": 1 },
  });
});

test("a key that the profile lacks groups nothing", () => {
  const model = modelOf(samples, { by: "colour" });
  assert.equal(model.by, "");
  assert.deepEqual(weightsOf(model, analyse(model).tree()), { main: 11, "main;f": 7, "main;g": 3 });
});
