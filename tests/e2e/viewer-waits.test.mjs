// The page of a profile of elapsed time.
import assert from "node:assert/strict";
import fs from "node:fs";
import { savedProfile } from "./support/made-profiles.mjs";
import { browserTests, chooseView, pageOf } from "./support/viewer.mjs";

const test = browserTests();

const samples = [
  { frames: ["APP::SERVE", "APP::LOOK-UP"], count: 300, labels: 0 },
  { frames: ["APP::SERVE", "APP::RENDER"], count: 100, labels: 1, bucket: 1 },
  { frames: ["APP::WORKER", "SB-THREAD:CONDITION-WAIT"], count: 5000, labels: 2, thread: 1 },
];
const saved = savedProfile(samples, {
  events: [{ name: "wall", unit: "nanoseconds", samples: 5400 }],
  duration: 2e9,
  label_sets: [
    { thread: "main", wait: "lock <b>", span: "/a" },
    { thread: "main", wait: "running", span: "/a" },
    { thread: "pool", wait: "condition jobs" },
  ],
  span_names: ["/a"],
  durations: { name: [0], from: [2e8], count: [2], total: [4e8], longest: [2e8] },
});
const profile = JSON.parse(fs.readFileSync(saved, "utf8"));
profile.tallies.labels = samples.map(({ labels }) => labels);
fs.writeFileSync(saved, JSON.stringify(profile));
const file = pageOf(saved);

test("idle workers are left out until the reader asks, also after a reload", async (open) => {
  const page = await open(file);
  assert.match(await page.textContent("#verdict"), /75% of your time in APP::LOOK-UP$/);
  assert.equal(
    await page.textContent("#spent"),
    'LOOK-UP waits 100% of its time for the lock "<b>"',
  );
  assert.doesNotMatch(await page.textContent("#view"), /WORKER/);
  await page.locator(".chip", { hasText: "Without idle waits" }).dispatchEvent("click");
  await page.waitForFunction(() => location.hash.includes("omitLabels="));
  await page.reload();
  await page.locator("#verdict", { hasText: "APP::WORKER" }).waitFor();
});

test("the timeline shows waits in their own colours", async (open) => {
  const page = await open(file);
  assert.deepEqual(await page.locator("#time-waits > span").allTextContents(), ["lock"]);
  const colours = await page.locator("#timeline").evaluate((canvas) => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, height - 2, width, 1);
    const at = (across) => 4 * Math.round(width * across);
    return [0.25, 0.75].map(at).map((first) => `rgb(${data.slice(first, first + 3).join(", ")})`);
  });
  const colourOf = (selector) =>
    page.locator(selector).evaluate((swatch) => getComputedStyle(swatch).backgroundColor);
  assert.deepEqual(colours, [
    await colourOf("#time-waits .swatch"),
    await colourOf("#legend .user"),
  ]);
});

test("it groups by wait, and its summary has the spans", async (open) => {
  const page = await open(file, { fragment: "#by=wait" });
  assert.match(await page.textContent("#view"), /\[wait lock <b>\]/);
  await chooseView(page, "Summary");
  assert.match(await page.textContent("#view pre"), /2 +400 ms +200 ms .* \/a$/);
});
