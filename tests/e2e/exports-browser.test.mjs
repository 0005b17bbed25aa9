// The svg in each browser, and speedscope and chrome files in the speedscope viewer.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { browserTests, launchBrowser, needsBrowser } from "./support/browser.mjs";
import { exported } from "./support/exports.mjs";
import { savedProfile } from "./support/made-profiles.mjs";
import { fixture, needs, source } from "./support/lisp-perf.mjs";

const viewer = path.join(source, "node_modules/speedscope/dist/release/index.html");
const needsViewer = { skip: needsBrowser.skip || needs(viewer).skip };

const awkward = 'APP::|</title><script>alert("𝔽*")</script> (1 samples, 2%)|';
const profile = savedProfile([
  { frames: ["APP::MAIN", "APP::HEAVY"], count: 500 },
  { frames: ["APP::MAIN", "APP::HEAVY", "APP::HEAVY"], count: 100 },
  { frames: ["APP::MAIN", "APP::LIGHT"], count: 360 },
  { frames: ["APP::MAIN", "APP::RARE"], count: 30 },
  { frames: ["APP::MAIN", "APP::RARE", awkward], count: 10 },
]);

const testInBrowsers = browserTests();

let launched;
const browser = () => (launched ??= launchBrowser());
after(async () => (await launched)?.close());

/** The [label, width] of each box that is shown. */
const shownBoxes = (page) =>
  page.$$eval(".box", (boxes) =>
    boxes
      .filter((box) => getComputedStyle(box).display !== "none")
      .map((box) => [box.children[2].textContent, Math.round(box.children[1].getBBox().width)]),
  );
const boxOf = (page, name) => page.locator(".box", { hasText: `${name} (` }).first();

testInBrowsers("the svg zooms in and out, and shows tooltips", async (open) => {
  const page = await open(exported(profile, "p.svg", "--names", "full"));
  const whole = await shownBoxes(page);
  assert.deepEqual(whole[2], ["APP::HEAVY", 708]);
  await boxOf(page, "APP::LIGHT").hover();
  assert.equal(await page.textContent(".details"), "APP::LIGHT (360 samples, 36.00%)");

  await boxOf(page, "APP::RARE").click();
  assert.deepEqual(await shownBoxes(page), [
    ["all", 1180],
    ["APP::MAIN", 1180],
    ["APP::RARE", 1180],
    [`${awkward.slice(0, 39)}…`, 295],
  ]);
  await page.locator(".box").last().click();
  assert.deepEqual((await shownBoxes(page)).at(-1), [awkward, 1180]);
  await page.click(".reset");
  assert.deepEqual(await shownBoxes(page), whole);
});

testInBrowsers("the svg's search is literal, and counts recursion once", async (open) => {
  const page = await open(exported(profile, "p.svg", "--names", "full"));
  const found = async () => [
    await page.locator(".match").count(),
    await page.textContent(".matched"),
  ];
  await page.keyboard.type("/heavy");
  assert.deepEqual(await found(), [2, "Matched: 60.0%"]);
  await page.keyboard.press("Escape");
  assert.deepEqual(await found(), [0, ""]);
  await page.keyboard.type('*")</');
  assert.deepEqual(await found(), [1, "Matched: 1.0%"]);
});

testInBrowsers(
  "a box that is written as a stroke becomes a whole one, in its place",
  async (open) => {
    const uneven = savedProfile([
      { frames: ["APP::MAIN", "APP::WIDE"], count: 9990 },
      { frames: ["APP::MAIN", awkward, "APP::LEAF"], count: 10 },
    ]);
    const file = exported(uneven, "p.svg", "--names", "full");
    assert.equal(fs.readFileSync(file, "utf8").match(/<path /g).length, 2);
    const page = await open(file);
    const place = (name) =>
      boxOf(page, name).evaluate(({ children: [, box] }) =>
        ["x", "y"].map((key) => Number(box.getAttribute(key))),
      );
    assert.deepEqual(await place(awkward), [1188.82, (await place("APP::WIDE"))[1]]);
    await boxOf(page, "APP::LEAF").dispatchEvent("click");
    assert.deepEqual((await shownBoxes(page)).slice(2), [
      [awkward, 1180],
      ["APP::LEAF", 1180],
    ]);
    await boxOf(page, "APP::LEAF").hover();
    assert.equal(await page.textContent(".details"), "APP::LEAF (10 samples, 0.10%)");
  },
);

testInBrowsers("a tall svg opens at its root, and zooms to its top", async (open) => {
  const deep = savedProfile([
    { frames: Array(2000).fill("APP::DESCEND"), count: 1 },
    { frames: ["APP::OTHER"], count: 1 },
  ]);
  const page = await open(exported(deep, "p.svg", "--names", "full"));
  const { y } = await boxOf(page, "all").boundingBox();
  assert.ok(y >= 0 && y < page.viewportSize().height);
  const width = await page.evaluate(() => {
    const deepest = document.querySelector('[data-place^="2000 "]');
    deepest.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    return deepest.children[1].getAttribute("width");
  });
  assert.equal(width, "1180");
});

testInBrowsers("the svg shows short names, and is searched as the viewer is", async (open) => {
  const shop = savedProfile([
    { frames: ["SHOP:MAIN", "SHOP::CATALOGUE"], count: 3999 },
    { frames: ["SHOP:MAIN", "SHOP::CATALOGUE", "COMMON-LISP:READ-CHAR"], count: 2000 },
    { frames: ["SHOP:MAIN", "(COMMON-LISP:FLET SHOP::STEP :IN SHOP:MAIN)"], count: 4000 },
    { frames: ["SHOP:MAIN", "COMMON-LISP:SORT"], count: 1 },
  ]);
  const page = await open(exported(shop, "p.svg"));
  assert.ok((await shownBoxes(page)).some(([label]) => label === "READ-CHAR"));
  for (const [text, share] of [
    ["shop:catalogue", "60.0"],
    ["#'catalogue ", "60.0"],
    ["cl:read-char", "20.0"],
    ["(flet", "40.0"],
    ["cl:sort", "0.0"],
  ]) {
    await page.keyboard.press("Escape");
    await page.locator("input").focus();
    await page.keyboard.type(text);
    assert.equal(await page.textContent(".matched"), `Matched: ${share}%`, text);
    assert.equal(await page.locator(".match").count(), 1, text);
  }
});

/** Loads a file in speedscope, and returns the rows of its table as [total, self, name]. */
async function speedscopeTable(t, file) {
  const page = await (await browser()).newPage({ viewport: { width: 800, height: 400 } });
  t.after(() => page.close());
  page.setDefaultTimeout(120_000);
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => {
    if (/fail|discard|frame was|tried to/i.test(message.text())) problems.push(message.text());
  });
  await page.goto(pathToFileURL(viewer).href);
  await page.setInputFiles("input[type=file]", file);
  await page.getByText("Sandwich").click();
  await page.waitForSelector("table > tr");
  const rows = await page.$$eval("table > tr", (all) =>
    all.map((row) => [...row.children].map((cell) => cell.textContent)),
  );
  assert.deepEqual(problems, []);
  return rows;
}

test("speedscope shows our counts and names", needsViewer, async (t) => {
  assert.deepEqual(await speedscopeTable(t, exported(profile, "p.speedscope.json")), [
    ["600 (60%)", "600 (60%)", "APP::HEAVY"],
    ["360 (36%)", "360 (36%)", "APP::LIGHT"],
    ["40 (4.0%)", "30 (3.0%)", "APP::RARE"],
    ["10 (1.0%)", "10 (1.0%)", awkward],
    ["1,000 (100%)", "0 (<0.01%)", "APP::MAIN"],
  ]);
});

test("speedscope reads the chrome format as the same profile", needsViewer, async (t) => {
  const rows = await speedscopeTable(t, exported(profile, "p.trace.json"));
  assert.deepEqual(rows[0], ["600.60ms (60%)", "600.60ms (60%)", "APP::HEAVY"]);
  assert.deepEqual(rows[3], ["10.01ms (1.0%)", "10.01ms (1.0%)", awkward]);
});

test("speedscope shows traced calls alike from both formats", needsViewer, async (t) => {
  const traced = fixture("saved/version-1.json");
  const rows = await speedscopeTable(t, exported(traced, "p.speedscope.json"));
  assert.ok(rows.length > 1);
  assert.deepEqual(await speedscopeTable(t, exported(traced, "p.trace.json")), rows);
});
