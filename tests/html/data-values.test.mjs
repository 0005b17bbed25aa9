// The viewer's timeline, its state in the URL, its lanes of traced calls, and its wording.
import assert from "node:assert/strict";
import { test } from "node:test";
import { lanesOf, spanBeside, ticksOf, visibleSpans } from "../../html/data/lanes.js";
import { choiceOf } from "../../html/data/labels.js";
import { hueOf, HUES, timelineOf } from "../../html/data/model.js";
import { nameMatcher } from "../../html/data/search.js";
import { initialState, stateFromFragment, stateToFragment } from "../../html/data/state.js";
import * as words from "../../html/data/words.js";
import { foldedModel, functionNamed, modelOf } from "./made-model.mjs";

const collecting = () =>
  modelOf([
    { stack: "main", weight: 5, bucket: 1 },
    { stack: "main;gc;memcpy", weight: 7, bucket: 1, thread: 1 },
    { stack: "main;gc;syscall", weight: 2, bucket: 2 },
  ]);

test("the timeline lasts for the whole run, and has each bucket's weight by colour", () => {
  const named = (bucket) => HUES.flatMap((hue, i) => (bucket[i] ? `${hue} ${bucket[i]}` : []));
  const model = collecting();
  const timeline = (omitThreads) =>
    timelineOf(model, choiceOf(model, { omitThreads, omitLabels: [], range: [] })).map(named);
  assert.deepEqual(timeline([]), [[], ["user 5", "gc 7"], ["gc 2"], []]);
  assert.deepEqual(timeline([1]), [[], ["user 5"], ["gc 2"], []]);
});

test("C that runs only under the collector has the collector's colour", () => {
  const hue = (model) => hueOf(model, functionNamed(model, "memcpy"));
  assert.equal(hue(collecting()), "gc");
  assert.equal(hue(foldedModel({ "gc;memcpy": 1, "main;memcpy": 1 })), "system");
});

test("a profile without weights is weighed by its counts", () => {
  assert.deepEqual(modelOf([{ stack: "a", count: 3, weight: 0 }]).total, { count: 3, weight: 3 });
});

test("the state comes back from its fragment, which holds only what was changed", () => {
  const model = collecting();
  assert.equal(stateToFragment(model, initialState(model)), "");
  const changes = { view: "flame", search: "a&b=c_d %λ", fold: true, merge: [0, 2], range: [1, 2] };
  const state = { ...initialState(model), ...changes, minPercent: 0.5 };
  assert.deepEqual(stateFromFragment(model, stateToFragment(model, state)), state);
});

test("a fragment that does not fit the profile changes nothing", () => {
  const model = collecting();
  for (const fragment of [
    ...["view=trace", "view=constructor", "function=99", "function=0.5", "root=-2", "hide=0_99"],
    ...["range=2_1", "range=1", "at=0_x", "minPercent=NaN", "depth=-1", "theme=red", "other=1"],
    ...["by=colour", "root=-1", "root=0_0_9", "versus=0_9", "baseRange=3_1", "span=0"],
  ]) {
    assert.deepEqual(stateFromFragment(model, fragment), initialState(model), fragment);
  }
});

// In thread 0, a call from 0 to 100 makes three short calls and a long one.
const spans = {
  thread: [0, 0, 0, 0, 0, 1],
  depth: [0, 1, 1, 1, 1, 0],
  start: [0, 10, 12, 14, 50, 30],
  end: [100, 11, 13, 15, 90, 120],
};

test("traced calls are put in rows by thread and depth", () => {
  const lanes = [
    { thread: 0, rows: [[0], [1, 2, 3, 4]] },
    { thread: 1, rows: [[5]] },
  ];
  assert.deepEqual(lanesOf(spans), { lanes, extent: [0, 120] });
});

test("only calls in view are drawn, and of those in one pixel the first", () => {
  assert.deepEqual(visibleSpans(spans, [1, 2, 3, 4], [12, 40], 1), [2, 3]);
  assert.deepEqual(visibleSpans(spans, [1, 2, 3, 4], [0, 100], 10), [1, 4]);
});

test("the arrows lead to a call's caller, first callee and neighbours", () => {
  const [lane] = lanesOf(spans).lanes;
  const around = (span) =>
    ["Up", "Down", "Left", "Right"].map((way) => spanBeside(spans, lane, span, `Arrow${way}`));
  assert.deepEqual(around(0), [undefined, 1, undefined, undefined]);
  assert.deepEqual(around(2), [0, undefined, 1, 3]);
  assert.deepEqual(around(4), [0, undefined, 3, undefined]);
});

test("ticks are round numbers within the stretch", () => {
  assert.deepEqual(ticksOf([130, 1010], 5), { step: 200, times: [200, 400, 600, 800, 1000] });
});

test("numbers have three digits and a unit", () => {
  const times = [0, 999, 999_499, 999_500, 12_345_678, 5e12].map((time) => words.timeText(time));
  assert.deepEqual(times, ["0", "999 ns", "999 µs", "1.00 ms", "12.3 ms", "5000 s"]);
  assert.equal(words.timeText(1_000_250_000, 10_000), "1.00025 s");
  const shares = [0, 1, 5000].map((part) => words.percentText(part, 10_000));
  assert.deepEqual(shares, ["0.0%", "<0.1%", "50.0%"]);
  const bytes = modelOf([{ stack: "a" }], { events: [{ name: "alloc", unit: "bytes" }] });
  assert.equal(words.amountText(bytes, { count: 1204, weight: 2.5e6 }), "1,204 samples, 2.50 MB");
});

test("a name fits one line, and cannot turn the text around", () => {
  assert.equal(words.shortName("a\nb\u202e"), "a␊b\\u{202e}");
  assert.equal(words.shortName("x".repeat(301)), `${"x".repeat(300)}…`);
});

test("the search takes a name as its source spells it", () => {
  const names = ["APP::GRÖßE", "APP::СЧЁТ", "APP::X2", "APP::ΛΌΓΟς", "APP::𐐀", "APP::|a-(b)|"];
  const found = (text) => names.filter((name) => nameMatcher(text)(name, name));
  ["app:gro\u0308ße", "счёт", "x²", "λόγος", "𐐨", "|a-(b"].forEach((text, i) => {
    assert.deepEqual(found(text), [names[i]]);
  });
});

test("the search takes a name as it is shown, in full, or as it is typed in Lisp", () => {
  const names = [
    ["(COMMON-LISP:FLET APP::STEP :IN APP:WALK)", "(FLET STEP :IN APP:WALK)"],
    ["COMMON-LISP:READ-CHAR", "READ-CHAR"],
    ["(SB-PCL::FAST-METHOD APP::AREA (APP::SQUARE))", "APP::AREA (SQUARE)"],
    ["COMMON-LISP-USER::MAIN", "CL-USER::MAIN"],
  ];
  const searches = [
    ["(flet", "(flet  step :in walk)", "(cl:flet app::step", "common-lisp:flet"],
    ["cl:read-char", "read-char ", " #'read-char", "'cl::read-char"],
    ["area (square)", "app:area (app:square)", "pcl::fast"],
    ["cl-user::main", "common-lisp-user:main"],
  ];
  searches.forEach((texts, i) => {
    for (const text of texts) {
      const found = names.filter((pair) => nameMatcher(text)(...pair));
      assert.deepEqual(found, [names[i]], text);
    }
  });
  assert.equal(nameMatcher("cl:fast")(...names[2]), false);
  assert.equal(nameMatcher("  "), undefined);
});

test("a share in a sentence is rounded as the terminal's are", () => {
  const shares = [1250, 1350, 9999, 25, 4].map((part) => words.roundPercentText(part, 10_000));
  assert.deepEqual(shares, ["12%", "14%", "100%", "0.2%", "0.04%"]);
});
