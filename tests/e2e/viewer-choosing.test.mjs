// What the viewer says while the reader chooses a time range or a thread.
import assert from "node:assert/strict";
import { savedProfile } from "./support/made-profiles.mjs";
import { browserTests, pageOf } from "./support/viewer.mjs";

const test = browserTests();

const threads = Array.from({ length: 10 }, (_, i) => ({
  pid: 100,
  tid: 1_234_500 + i,
  name: `hunchentoot-worker-127.0.0.1:5432${i}`,
}));
const samples = threads.map((_, i) => ({ frames: ["APP::SERVE"], count: 9, thread: i, bucket: i }));
const file = pageOf(savedProfile(samples, { threads, duration: 10e9 }));

test("the timeline gives the times of a range while it is dragged", async (open) => {
  const page = await open(file);
  const { x, y, width, height } = await page.locator("#timeline").boundingBox();
  const moveTo = (across) => page.mouse.move(x + across * width, y + height / 2);
  await moveTo(0.25);
  await page.mouse.down();
  for (const [across, text] of [
    [0.55, "2 s to 6 s"],
    [0.15, "1 s to 3 s"],
  ]) {
    await moveTo(across);
    await page.locator("#time-range", { hasText: text }).waitFor();
  }
  assert.doesNotMatch(page.url(), /range=/);
  await page.mouse.up();
  await page.waitForFunction(() => location.hash.includes("range=1_2"));
});

test("the thread picker shows the whole of each name, and shares that follow the range", async (open) => {
  const page = await open(file, { fragment: "#range=0_3" });
  await page.getByText("10 threads").click();
  await page.getByText("Single threads").click();
  const shown = await page
    .locator("#thread-list details label")
    .evaluateAll((labels) =>
      labels
        .filter((label) => label.scrollWidth <= label.clientWidth)
        .map((label) => label.textContent),
    );
  assert.deepEqual(
    shown,
    threads.map(({ name, tid }) => `${name} (${tid})`),
  );
  const shares = () => page.locator("#thread-list details .dim").allTextContents();
  assert.deepEqual(
    await shares(),
    threads.map((_, i) => (i < 4 ? "25.0%" : "0.0%")),
  );
  await page.locator(".chip").dispatchEvent("click");
  assert.deepEqual(
    await shares(),
    threads.map(() => "10.0%"),
  );
});
