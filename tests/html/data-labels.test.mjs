// Choosing and grouping the viewer's samples by their labels.
import assert from "node:assert/strict";
import { test } from "node:test";
import { choiceOf, omittedThreads, sharesOf } from "../../html/data/labels.js";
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
  const choices = { omitThreads: [], omitLabels: [0], range: [] };
  assert.deepEqual(weightsOf(model, analyse(model, choices).tree()), { main: 3, "main;f": 2 });
  assert.deepEqual(timelineOf(model, choiceOf(model, choices)).map(sumOf), [3, 0, 0, 0]);
  assert.deepEqual([...omittedThreads(model, choices)], [1]);
});

test("grouping starts each stack with its label's frame", () => {
  const model = modelOf(samples);
  assert.deepEqual(weightsOf(model, analyse(model, { by: "span" }).tree()), {
    ...{ "[span search]": 8, "[span search];main": 8 },
    ...{ "[span search];main;f": 5, "[span search];main;g": 3 },
    ...{ "[span login]": 2, "[span login];main": 2, "[span login];main;f": 2 },
    ...{ "[span none]": 1, "[span none];main": 1 },
  });
});

test("the shares of threads and of labels follow every filter but their own", () => {
  const model = modelOf(samples);
  const filters = { omitThreads: [1], omitLabels: [1], range: [] };
  assert.deepEqual([...sharesOf(model, filters)], [3, 5, 1]);
  assert.deepEqual([...sharesOf(model, filters, "span")], [3, 2, 1]);
  assert.deepEqual([...sharesOf(model, { ...filters, range: [1, 1] })], [3, 0, 0]);
});

const sidesOf = (model, choices) => {
  const tree = analyse(model, choices).tree();
  return tree.sidesOf(tree.children(0)[0]).map(({ weight }) => weight);
};

test("two labels are compared within the other filters", () => {
  const model = modelOf(samples);
  assert.deepEqual(sidesOf(model, { versus: [1, 0] }), [2, 8]);
  assert.deepEqual(sidesOf(model, { versus: [1, 0], omitThreads: [1] }), [2, 3]);
});

test("of two ranges, the first is scaled to the length of the second", () => {
  const model = modelOf(samples, { duration: 35 });
  assert.deepEqual(sidesOf(model, { baseRange: [0, 0], range: [1, 1] }), [8, 3]);
  assert.deepEqual(sidesOf(model, { baseRange: [0, 0], range: [1, 3] }), [20, 3]);
});
