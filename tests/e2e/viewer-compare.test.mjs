// Comparing in the viewer: the page of lisp-perf diff, two ranges, and two labels.
import assert from "node:assert/strict";
import path from "node:path";
import { lispPerfOk } from "./support/lisp-perf.mjs";
import { savedProfile } from "./support/made-profiles.mjs";
import {
  browserTests,
  chooseView,
  goBack,
  pageOf,
  pressButton,
  readRows,
  selectedName,
  treeRow,
} from "./support/viewer.mjs";

const test = browserTests();
const ONCE = { only: "chromium" };

const AWKWARD = "UIOP/X::</script>";
const MAIN = { name: "APP::MAIN" };
const threads = ["login", "search"].map((name, i) => ({ pid: 1, tid: 1 + i, name }));

/** EMIT takes `emit` ms, and the compiler numbers a thunk. `fields` go in each sample. */
const samplesOf = (emit, counter, fields = {}) =>
  [
    [["APP::EMIT", "COMMON-LISP:FORMAT"], emit, 0],
    [
      ["APP::PARSE", `(COMMON-LISP:FLET "WITHOUT-INTERRUPTS-BODY-${counter}" :IN APP::PARSE)`],
      3000,
      1,
    ],
    [["APP::CHECK"], 2000, 1],
    [[AWKWARD], 1000, 0],
  ].map(([frames, count, thread]) => ({
    frames: [MAIN, ...frames],
    count,
    weight: count * 1e6,
    thread,
    ...fields,
  }));

const inputs = [samplesOf(1000, 12), samplesOf(4000, 57)].map((samples) =>
  savedProfile(samples, { threads }),
);
const file = path.join(lispPerfOk(["diff", "-o", "diff.html", ...inputs]).cwd, "diff.html");

/** Each row's change, before and after, by its name. */
const changesOf = async (page) =>
  Object.fromEntries(
    (await readRows(page)).map((row) => [row.name, [row.change, row.before, row.after]]),
  );
const GROWN = ["+3.00 s", "1.00 s", "4.00 s"];

test("a diff opens on the terminal's sentence, with the flagged function selected", async (open) => {
  const page = await open(file, { viewport: { width: 700, height: 720 } });
  const [sentence] = lispPerfOk(["diff", "--names", "short", ...inputs]).stdout.split("\n");
  assert.equal(await page.textContent("h1"), sentence);
  assert.equal(await selectedName(page), "APP::EMIT");
  assert.deepEqual(await page.locator("#view .flag").allTextContents(), ["slower"]);
  const changes = await changesOf(page);
  assert.deepEqual([changes["APP::EMIT"], changes.FORMAT], [GROWN, GROWN]);
  const names = page.locator("#view .rows .name");
  assert.ok(
    await names.evaluateAll((all) => all.every((name) => name.scrollWidth <= name.clientWidth)),
  );

  await page.keyboard.press("/");
  await page.keyboard.type("uiop/x");
  assert.equal(await page.inputValue("#search"), "uiop/x");
  assert.equal(await selectedName(page), AWKWARD);
  assert.equal(await page.textContent("#found"), "1.00 s to 1.00 s (+0%) in 1 function");
});

test(
  "every view and filter works on the difference",
  async (open) => {
    const page = await open(file, { fragment: "#view=functions" });
    const rows = await readRows(page);
    assert.deepEqual([rows[0].name, rows[0]["self-change"]], ["FORMAT", "+3.00 s"]);
    const thunks = rows.filter(({ name }) => name.includes("FLET"));
    assert.deepEqual(
      thunks.map(({ change, before }) => [change, before]),
      [["0", "3.00 s"]],
    );
    await chooseView(page, "Inverted");
    assert.deepEqual((await changesOf(page)).FORMAT, GROWN);
    await chooseView(page, "Summary");
    assert.match(await page.textContent("#view .entry"), /^\+3.00 sslowerAPP::EMIT/);

    await chooseView(page, "Flame graph");
    await page.hover("#view canvas", { position: { x: 5, y: 5 } });
    assert.match(await page.textContent("#tooltip"), /Total 7.00 s to 10.0 s \(\+43%\)/);
    const [red, , blue] = await page
      .locator("#view canvas")
      .evaluate((canvas) => [...canvas.getContext("2d").getImageData(1, 1, 1, 1).data]);
    assert.ok(red > blue + 50);

    await chooseView(page, "Call tree");
    await treeRow(page, "APP::EMIT", 2).click();
    await page.keyboard.press("r");
    assert.deepEqual(await changesOf(page), { "APP::EMIT": GROWN, FORMAT: GROWN });
    await goBack(page);
    await page.click("#threads-chosen");
    await pressButton(page, "Only search");
    assert.deepEqual((await changesOf(page))["APP::MAIN"], ["0", "5.00 s", "5.00 s"]);
    assert.equal(
      await page.textContent("h1"),
      "No function changed by more than sampling noise or 20%",
    );
    assert.equal(await page.locator(".flag").count(), 0);
  },
  ONCE,
);

test(
  "two ranges or two labels of one profile compare the same way",
  async (open) => {
    const halves = [
      ...samplesOf(1000, 1, { bucket: 0, thread: 0 }),
      ...samplesOf(4000, 1, { bucket: 1, thread: 1 }),
    ];
    const page = await open(pageOf(savedProfile(halves, { threads, duration: 2e9 })));
    const assertCompared = async () => {
      assert.equal(
        await page.textContent("h1"),
        "APP::EMIT changed most: 1.00 s to 4.00 s (+300%)",
      );
      assert.deepEqual((await changesOf(page))["APP::EMIT"], GROWN);
    };
    await page.press("#timeline", "Home");
    await pressButton(page, "Compare with another");
    await page.keyboard.press("End");
    await assertCompared();
    await goBack(page, 3);
    assert.match(await page.textContent("h1"), /^You are spending/);

    await page.click("#threads-chosen");
    await page.getByLabel("Compare thread: before").selectOption("login");
    await page.getByLabel("Compare thread: after").selectOption("search");
    await assertCompared();
  },
  ONCE,
);
