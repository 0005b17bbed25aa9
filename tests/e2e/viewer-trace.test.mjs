// Single calls in the viewer's trace.
import assert from "node:assert/strict";
import { savedProfile } from "./support/made-profiles.mjs";
import { browserTests, goBack, pageOf, pressButton } from "./support/viewer.mjs";

const test = browserTests();

const MS = 1e6;
/** Of APP::STEP, as [start, length] in a second. */
const calls = [
  [20, 30],
  [300, 10],
  [600, 70],
  [900, 30],
];
const spans = {
  thread: [0, ...calls.map(() => 0)],
  function: [0, ...calls.map(() => 1)],
  depth: [0, ...calls.map(() => 1)],
  start: [0, ...calls.map(([start]) => start * MS)],
  end: [1000 * MS, ...calls.map(([start, length]) => (start + length) * MS)],
};
const samples = [
  { frames: ["APP::MAIN"], count: 1, weight: 860 * MS },
  { frames: ["APP::MAIN", "APP::STEP"], count: 4, weight: 140 * MS },
];
const file = pageOf(savedProfile(samples, { counts: "calls", spans, duration: 1000 * MS }));

async function clickCall(page, time) {
  const canvas = page.locator("#view canvas");
  const { width } = await canvas.boundingBox();
  await canvas.click({ position: { x: (width * time) / 1000, y: 50 } });
  await page.mouse.move(0, 0);
}

test("a call's own duration stays on screen, also through a link", async (open) => {
  const page = await open(file);
  await clickCall(page, 305);
  const expected = /^This call: 10.0 ms, from 300 ms; number 4 by length of 4 calls of .*STEP$/;
  assert.match(await page.textContent("#call"), expected);
  await page.waitForFunction(() => location.hash.includes("span=2"));
  const again = await open(file, { fragment: await page.evaluate(() => location.hash) });
  assert.match(await again.textContent("#call"), expected);
});

test("the longest calls are a step apart", async (open) => {
  const page = await open(file);
  await clickCall(page, 305);
  await pressButton(page, "Longest call");
  assert.match(await page.textContent("#call"), /70.0 ms, from 600 ms; the longest of 4 calls/);
  assert.equal(await page.textContent("#stretch"), "77.0 ms in sight");
  for (const start of [20, 900, 300, 600]) {
    await pressButton(page, "Next longest");
    assert.match(await page.textContent("#call"), new RegExp(`from ${start} ms`));
  }
  await goBack(page);
  assert.match(await page.textContent("#call"), /from 300 ms/);
});

test("zooming keeps the selected call in view", async (open) => {
  const page = await open(file);
  await clickCall(page, 915);
  for (let i = 0; i < 8; i++) await page.keyboard.press("+");
  assert.equal(await page.textContent("#stretch"), "3.91 ms in sight");
  await page.hover("#view canvas", { position: { x: 5, y: 50 } });
  assert.match(await page.textContent("#tooltip"), /STEP30.0 ms, from 900 ms/);
});

test(
  "the trace shows every call, so it does not offer to hide one",
  async (open) => {
    const page = await open(file);
    await clickCall(page, 305);
    assert.equal(await page.getByRole("button", { name: /^(Hide|Merge)/ }).count(), 0);
    for (const key of ["h", "m", "Shift+H"]) await page.keyboard.press(key);
    assert.equal(await page.locator(".chip").count(), 0);
  },
  { only: "chromium" },
);
