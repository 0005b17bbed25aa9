// The viewer on profiles of every sort: real, traced, empty, huge, and full of awkward names.
import assert from "node:assert/strict";
import fs from "node:fs";
import { fixture, lispPerfOk, sbcl, scratchFile } from "./support/lisp-perf.mjs";
import { savedProfile, seededRandom, serverProfile } from "./support/made-profiles.mjs";
import { profile, self } from "./support/stacks.mjs";
import {
  browserTests,
  chooseView,
  foldedOf,
  goBack,
  numberIn,
  pageOf,
  prefixCounts,
  pressButton,
  readRows,
  readTree,
  selectedFunction,
  selectedName,
} from "./support/viewer.mjs";

const test = browserTests();
const VIEWS = ["Summary", "Inverted", "Flame graph", "Functions", "Packages", "Call tree"];
const pageOfFolded = (text) => pageOf(scratchFile("stacks.folded", text));
const selectedLevel = (page) => page.getAttribute("#view [aria-selected=true]", "aria-level");
const headings = (page) => page.locator(".head > span").allTextContents();

test(
  "a real run shows the self counts of its folded report",
  async (open) => {
    const program = scratchFile(
      "spin.lisp",
      `
    (defun spin (n) (declare (fixnum n))
      (let ((x 0)) (declare (fixnum x)) (dotimes (i n x) (setf x (logxor x i)))))
    (loop with end = (+ (get-internal-run-time) (/ internal-time-units-per-second 2))
          while (< (get-internal-run-time) end) do (spin 1000000))`,
    );
    const { saved } = profile(sbcl.script(program));
    const page = await open(pageOf(saved, "--names", "full"));
    assert.match(await page.textContent("h1"), /^You are spending \d+% of your time in .*SPIN$/);
    assert.match(await selectedName(page), /SPIN$/);
    await chooseView(page, "Functions");
    const counts = new Map();
    for (const row of await readRows(page)) {
      counts.set(row.name, (counts.get(row.name) ?? 0) + numberIn(row["self-count"]));
    }
    const stacks = foldedOf(saved, "--names", "full");
    for (const name of stacks.map(({ frames }) => frames.at(-1))) {
      assert.equal(counts.get(name.replaceAll("；", ";")), self(stacks, name), name);
    }
  },
  sbcl.needs(),
);

test("awkward names show as text in every view", async (open) => {
  const plain = [
    "</script><script>alert(1)</script>",
    "<!--",
    "<img src=x onerror=alert(1)>",
    "STRING<",
    "&REST &amp;",
    `"double" 'single' \\`,
    "λ-größe-日本語-😀",
    "__proto__",
    "$& ${x}",
  ];
  const visible = { "new\nline": "new␊line", "turn\u202eed": "turn\\u{202e}ed" };
  const names = [...plain, ...Object.keys(visible)];
  const [worst] = names;
  const samples = names.map((name, i) => ({
    frames: [{ name, file: name }],
    count: 99 - i,
    thread: i % 2,
  }));
  const threads = [1, 2].map((tid) => ({ tid, name: worst }));
  const page = await open(
    pageOf(savedProfile(samples, { command: worst, notes: [worst], threads })),
  );
  const expected = [...plain, ...Object.values(visible)];
  assert.match(await page.textContent("h1"), /^You are spending \d+% of your time in ./);
  await page.keyboard.press("Home");
  assert.equal(await selectedFunction(page), worst);
  for (const selector of ["#command", "#source", "#remarks .note"]) {
    assert.equal(await page.textContent(selector), worst);
  }
  for (const view of ["Inverted", "Functions", "Call tree"]) {
    await chooseView(page, view);
    assert.deepEqual(
      (await readRows(page)).map(({ name }) => name),
      expected,
    );
  }
  await chooseView(page, "Flame graph");
  await page.hover("#view canvas", { position: { x: 5, y: 5 } });
  assert.equal(await page.textContent("#tooltip .name"), worst);
  await page.getByText("2 threads").click();
  await page.getByText("Single threads").click();
  assert.equal(
    await page.locator("#thread-list details label").first().textContent(),
    `${worst} (1)`,
  );
  assert.equal(await page.locator("img, script").count(), 3);
});

test("bytes that are not UTF-8 show as their codes", async (open) => {
  const page = await open(pageOfFolded(Buffer.from("caf\xe9\xff 3\n", "latin1")));
  assert.equal(await selectedName(page), "caf\\xE9\\xFF");
});

test("the page still runs after a mailer gives it CRLF and a byte order mark", async (open) => {
  const text = fs.readFileSync(pageOfFolded("a;b 3\n"), "utf8");
  const page = await open(scratchFile("mailed.html", `\ufeff${text.replaceAll("\n", "\r\n")}`));
  assert.equal(await selectedName(page), "b");
});

test("a stack 30,000 deep opens at its end, with names in sight", async (open) => {
  const frames = Array.from({ length: 30_000 }, (_, i) => `F${i}`);
  const page = await open(pageOfFolded(`${frames.join(";")} 5\n`));
  assert.equal(await selectedName(page), "F29999");
  assert.equal(await selectedLevel(page), "30000");
  const name = await page.locator("#view [aria-selected=true] .name").boundingBox();
  const view = await page.locator("#view").boundingBox();
  assert.ok(name.width > 30 && name.x + name.width < view.width && name.y < view.y + view.height);
  await page.keyboard.press("Home");
  await chooseView(page, "Inverted");
  assert.equal(await selectedName(page), "F0");
  assert.equal(await selectedLevel(page), "30000");
  for (const view of VIEWS) await chooseView(page, view);
  await page.getByLabel("Fold recursion").check();
  await page.fill("#search", "F15000");
  assert.equal(await selectedLevel(page), "15001");
  assert.ok((await page.locator("[role=treeitem]").count()) < 100);
  assert.ok(page.url().length < 300);
});

test("a node with 200,000 children opens, scrolls and is searched", async (open) => {
  const lines = Array.from({ length: 200_000 }, (_, i) => `ROOT;F${i} ${i === 199_998 ? 1 : 2}\n`);
  const page = await open(pageOfFolded(lines.join("")));
  await page.keyboard.press("End");
  assert.equal(await selectedName(page), "F199998");
  assert.equal(await page.getAttribute("#view [aria-selected=true]", "aria-posinset"), "200000");
  assert.ok((await page.locator("[role=treeitem]").count()) < 100);
  await page.keyboard.press("Home");
  await pressButton(page, "199,992 more…");
  assert.equal(await page.locator("[aria-label=Callees] li").count(), 208);
  for (const view of VIEWS) await chooseView(page, view);
  await page.fill("#search", "F123456");
  assert.equal(await selectedName(page), "F123456");
});

test("many siblings are in order of weight, then of count", async (open) => {
  const random = seededRandom(3);
  const samples = Array.from({ length: 700 }, (_, i) => ({
    frames: [`F${i}`],
    count: 1 + random(5000),
    weight: 1 + random(40) * 7 ** random(14),
  }));
  const page = await open(pageOf(savedProfile(samples)));
  samples.sort((a, b) => b.weight - a.weight || b.count - a.count);
  assert.deepEqual(
    (await readRows(page)).map(({ name }) => name),
    samples.map(({ frames }) => frames[0]),
  );
});

test("a long tree gets all its rows, and those in sight stay where they are", async (open) => {
  const saved = serverProfile(400);
  const page = await open(pageOf(saved), { fragment: "#depth=999&fold=true&internals=show" });
  const expected = prefixCounts(foldedOf(saved, "--fold-recursion"));
  assert.deepEqual(await readTree(page), expected);

  const [early, late] = await page.evaluate(async () => {
    const look = () => {
      const tree = document.querySelector("[role=tree]");
      const row = tree.querySelector("[aria-selected=true]");
      return { height: tree.scrollHeight, y: row.getBoundingClientRect().y, text: row.textContent };
    };
    for (const key of ["2", "End"]) {
      document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
      await Promise.resolve();
    }
    const first = look();
    while (document.querySelector("[aria-busy]")) await new Promise(requestAnimationFrame);
    return [first, look()];
  });
  assert.ok(late.height > 2 * early.height);
  assert.deepEqual([late.y, late.text], [early.y, early.text]);
});

test("both ends of a tree with too many rows can be reached", async (open) => {
  const outer = Array.from({ length: 600 }, (_, i) => `F${i}`).join(";");
  const lines = Array.from({ length: 1000 }, (_, i) => `${outer};LEAF${i} ${1000 - i}\n`);
  const page = await open(pageOfFolded(lines.join("")), { fragment: "#view=inverted&depth=999" });
  await page.getByText("Only 500,000 rows around the selection are listed.").waitFor();
  await page.keyboard.press("End");
  assert.deepEqual([await selectedName(page), await selectedLevel(page)], ["F0", "601"]);
  assert.equal(await page.textContent("#view [aria-selected=true] .count"), "1");
  await page.keyboard.press("Home");
  assert.equal(await selectedName(page), "LEAF0");
});

test("deep recursion opens at its start, under the terminal's advice", async (open) => {
  const lines = Array.from(
    { length: 100 },
    (_, i) => `APP::MAIN;${"APP::FACT;".repeat(i + 1)}SB-BIGNUM:MULTIPLY-BIGNUMS 9\n`,
  );
  const input = scratchFile("fact.folded", lines.join(""));
  const page = await open(pageOf(input));
  assert.equal(await selectedName(page), "APP::FACT");
  assert.ok((await readRows(page)).length < 12);
  const [, finding, remedy] = lispPerfOk(["report", input]).stderr.match(/Advice:\n +(.*)\n +(.*)/);
  assert.equal(await page.textContent(".advice"), finding);
  await pressButton(page, "What to do");
  assert.equal(await page.textContent("#view .advice"), finding + remedy);
});

test("a profile with no samples says so in every view", async (open) => {
  const page = await open(pageOf(savedProfile([])));
  assert.equal(await page.textContent("h1"), "The profile has no samples.");
  for (const view of VIEWS) {
    await chooseView(page, view);
    await page.focus("#view .scroller");
    for (const key of ["ArrowDown", "Enter", "r", "m", "n"]) await page.keyboard.press(key);
    assert.ok(await page.isVisible("#empty"));
  }
});

test("profiles of calls and of bytes have their own words, and follow the weight", async (open) => {
  const [outer, inner] = [{ name: "APP::OUTER" }, { name: "APP::INNER" }];
  const samples = [
    { frames: [outer], count: 2, weight: 3e6 },
    { frames: [outer, inner], count: 1000, weight: 1e6 },
  ];
  const cells = async (page) =>
    (await readRows(page)).map((row) => [row.share, row.count, row["self-weight"]].join(" "));
  const fragment = "#depth=2";

  const calls = await open(pageOf(savedProfile(samples, { counts: "calls" })), { fragment });
  assert.deepEqual(await headings(calls), ["Total", "Calls", "Self", "Self time", "Function"]);
  assert.deepEqual(await cells(calls), ["100.0% 2 3.00 ms", "25.0% 1,000 1.00 ms"]);
  assert.equal(await calls.textContent("#facts"), "1,002 calls");

  const events = [{ name: "alloc", unit: "bytes" }];
  const bytes = await open(pageOf(savedProfile(samples, { events })), { fragment });
  assert.match(await bytes.textContent("h1"), /75% of your allocation in APP::OUTER$/);
  assert.deepEqual(await headings(bytes), ["Total", "Samples", "Self", "Self bytes", "Function"]);
  assert.deepEqual(await cells(bytes), ["100.0% 1,002 3.00 MB", "25.0% 1,000 1.00 MB"]);
});

test("a trace has a lane for each thread, in order of time, and zooms", async (open) => {
  const page = await open(pageOf(fixture("saved/version-1.json")));
  const canvas = page.locator("#view canvas");
  const { width } = await canvas.boundingBox();
  const at = (across, row) => ({ position: { x: across * width, y: 20 * row + 10 } });
  const tooltipAt = async (across, row) => {
    await canvas.hover(at(across, row));
    return page.locator("#tooltip:visible div").allTextContents();
  };
  assert.deepEqual(await tooltipAt(0.1, 2), [
    "APP::HEAVY",
    "19.0 ms, from 1 ms",
    "main thread (100)",
  ]);
  assert.deepEqual(await tooltipAt(0.3, 2), []);
  assert.deepEqual((await tooltipAt(0.3, 4)).slice(1), ["50.0 ms, from 20 ms", "worker (101)"]);

  await canvas.dblclick(at(0.5, 2));
  assert.equal(await page.textContent("#stretch"), "33.0 ms in sight");
  assert.equal((await tooltipAt(0.1, 2))[1], "30.0 ms, from 30 ms");
  await canvas.dragTo(canvas, {
    sourcePosition: at(0.05, 1).position,
    targetPosition: at(0.95, 1).position,
  });
  assert.equal((await tooltipAt(0.1, 2))[1], "19.0 ms, from 1 ms");
  await goBack(page);
  assert.equal(await page.textContent("#stretch"), "80.0 ms in sight");

  await page.keyboard.press("+");
  assert.equal(await page.textContent("#stretch"), "40.0 ms in sight");
  await page.keyboard.down("Control");
  await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await page.getByText("20.0 ms in sight").waitFor();
  await pressButton(page, "Whole trace");
  await canvas.click(at(0.1, 2));
  await page.keyboard.press("ArrowRight");
  assert.match(await page.textContent(".chart [role=status]"), /from 30 ms/);
  await page.keyboard.press("ArrowUp");
  assert.equal(await selectedFunction(page), "APP::MAIN");

  await page.getByText("2 threads").click();
  await pressButton(page, "Only worker");
  await page.keyboard.press("Escape");
  assert.equal((await tooltipAt(0.3, 1))[2], "worker (101)");
});
