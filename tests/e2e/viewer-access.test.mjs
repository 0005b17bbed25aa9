// The viewer for every reader: screen readers, both themes, colour blindness and small screens.
import assert from "node:assert/strict";
import { fixture } from "./support/lisp-perf.mjs";
import { browserTests, chooseView, pageOf, pressButton } from "./support/viewer.mjs";

const test = browserTests();
const axe = await import("axe-core").then(
  (module) => module.default,
  () => undefined,
);
const file = pageOf(fixture("saved/version-1.json"));
const VIEWS = ["Summary", "Call tree", "Inverted", "Flame graph", "Functions", "Packages", "Trace"];

async function assertAccessible(page) {
  const { violations } = await page.evaluate(() =>
    globalThis.axe.run({ resultTypes: ["violations"] }),
  );
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
    [],
  );
}

/** How protanopes, deuteranopes and tritanopes see linear RGB (Machado and others, 2009). */
const VISIONS = {
  usual: [
    [1, 0, 0],
    [0, 1, 0],
    [0, 0, 1],
  ],
  protan: [
    [0.152, 1.053, -0.205],
    [0.115, 0.786, 0.099],
    [-0.004, -0.048, 1.052],
  ],
  deutan: [
    [0.367, 0.861, -0.228],
    [0.28, 0.673, 0.047],
    [-0.012, 0.043, 0.969],
  ],
  tritan: [
    [1.256, -0.077, -0.179],
    [-0.078, 0.931, 0.148],
    [0.005, 0.691, 0.304],
  ],
};

/** The colour's channels, 0 to 255, as that vision has them. */
function seen(colour, matrix) {
  const linear = colour.match(/\d+/g).map((channel) => (channel / 255) ** 2.2);
  const mix = (row) => row.reduce((sum, factor, i) => sum + factor * linear[i], 0);
  return matrix.map((row) => 255 * Math.min(Math.max(mix(row), 0), 1) ** (1 / 2.2));
}

for (const colorScheme of ["light", "dark"]) {
  test(
    `axe finds nothing in any view of the ${colorScheme} theme`,
    async (open) => {
      const page = await open(file, { colorScheme, fragment: "#search=heavy&root=0&merge=3" });
      await page.evaluate(axe.source);
      for (const view of VIEWS) {
        await chooseView(page, view);
        await assertAccessible(page);
      }
      await page.getByText("2 threads").click();
      await assertAccessible(page);
      await pressButton(page, "Keys");
      await assertAccessible(page);
    },
    { skip: !axe && "axe-core was not found" },
  );

  test(`the ${colorScheme} theme's colours stay apart with colour blindness`, async (open) => {
    const page = await open(file, { colorScheme });
    const colours = await page.evaluate(() =>
      ["user", "library", "system", "gc"].map((className) => {
        const swatch = Object.assign(document.createElement("i"), { className });
        return getComputedStyle(document.body.appendChild(swatch)).backgroundColor;
      }),
    );
    for (const [vision, matrix] of Object.entries(VISIONS)) {
      const all = colours.map((colour) => seen(colour, matrix));
      const distances = all.flatMap((a, i) =>
        all.slice(0, i).map((b) => Math.hypot(...a.map((x, j) => x - b[j]))),
      );
      assert.ok(Math.min(...distances) > 100, `${vision}: ${distances}`);
    }
  });
}

test("the theme follows the system unless one is chosen", async (open) => {
  const page = await open(file, { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
  assert.equal(await isDark(), true);
  await page.selectOption("#theme", "light");
  assert.equal(await isDark(), false);
});

test("on a phone nothing is wider than the screen, and the options are a tap away", async (open) => {
  const page = await open(file, { viewport: { width: 360, height: 700 } });
  await pressButton(page, "Options");
  await page.getByText("2 threads").click();
  assert.ok((await page.locator("#thread-list").boundingBox()).x >= 0);
  for (const view of VIEWS) {
    await chooseView(page, view);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, view);
  }
});
