// Each feature of the viewer, used in Chromium, with its numbers held against the folded report.
import assert from "node:assert/strict";
import { fixture, lispPerfOk } from "./support/lisp-perf.mjs";
import { savedProfile, seededRandom } from "./support/made-profiles.mjs";
import { count, self, total } from "./support/stacks.mjs";
import {
  browserTests,
  chooseView,
  foldedOf,
  goBack,
  linkOf,
  numberIn,
  pageOf,
  prefixCounts,
  pressButton,
  readRows,
  readTree,
  selectedFunction,
  selectedName,
  treeRow as row,
} from "./support/viewer.mjs";

const test = browserTests();

const [main, heavy] = [
  { name: "APP::MAIN" },
  { name: "APP::HEAVY", file: "src/app.lisp", line: 7 },
];
const callees = [
  heavy,
  { name: "APP::PARSE" },
  { name: "LIB:WALK" },
  { name: "(COMMON-LISP:FLET LIB::STEP :IN LIB:WALK)" },
  { name: "COMMON-LISP:SORT" },
  { name: "SB-KERNEL:TWO-ARG-+" },
  { name: "memcpy", kind: "foreign", module: "/lib/libc.so.6" },
];
const random = seededRandom(5);
function randomFrame() {
  const func = callees[random(callees.length)];
  const offset = 16 * (1 + random(2));
  return { ...func, offset, address: func.module && `7f00${offset}` };
}
const samples = [
  { frames: [main, callees[1], heavy], count: 900, bucket: 9 },
  {
    frames: [main, heavy, { name: "collect_garbage", kind: "gc" }, callees[6]],
    count: 50,
    bucket: 4,
  },
  { frames: [{ name: "[unknown]", kind: "unknown" }], count: 7 },
  ...Array.from({ length: 60 }, () => ({
    frames: [main, ...Array.from({ length: 1 + random(5) }, randomFrame)],
    count: 1 + random(30),
    thread: random(3),
    bucket: random(10),
  })),
].map((sample) => ({ ...sample, weight: 1e6 * sample.count }));
const fields = {
  command: "sbcl --script app.lisp",
  implementation: "SBCL 2.2.9",
  duration: 2e9,
  frequency: 1000,
  bucket_width: 2e8,
  threads: ["main", "left", "right"].map((name, i) => ({ pid: 10, tid: 10 + i, name })),
};
const saved = savedProfile(samples, fields);
const file = pageOf(saved);
const stacks = foldedOf(saved);
const whole = count(stacks);
const ALL_OPEN = { fragment: "#depth=99&internals=show" };

const percentOf = (part, of = whole) => `${((100 * part) / of).toFixed(1)}%`;
const mapFrames = (change) =>
  stacks
    .map((stack) => ({ ...stack, frames: change(stack.frames) }))
    .filter((stack) => stack.frames.length);
const keepRows = (counts, wanted) => Object.fromEntries(Object.entries(counts).filter(wanted));
const assertTree = async (page, expected) =>
  assert.deepEqual(await readTree(page), prefixCounts(expected));

test("opens with the terminal's verdict, the facts and the way to its function", async (open) => {
  const page = await open(file);
  const [verdict] = lispPerfOk(["report", saved]).stderr.split("\n");
  assert.match(verdict, /^You are spending \d+% of your time in APP::HEAVY$/);
  assert.equal(await page.textContent("h1"), verdict);
  assert.equal(await page.textContent("#command"), fields.command);
  assert.deepEqual(await page.locator("#facts li").allTextContents(), [
    "SBCL 2.2.9",
    "2.00 s",
    `${whole.toLocaleString("en")} samples of cpu-clock at 1,000 Hz`,
    "0 lost",
    "7 unknown",
  ]);
  const opened = await page.locator("[role=treeitem][aria-expanded=true] .name").allTextContents();
  assert.deepEqual(opened, ["APP::MAIN", "APP::PARSE"]);
  assert.equal(await selectedName(page), "APP::HEAVY");
  assert.equal(await page.textContent("#source"), "src/app.lisp:7");
  assert.equal(
    await page.getAttribute("#view [aria-selected=true] .name", "title"),
    "APP::HEAVY\napp.lisp:7",
  );
});

test("each node has its count, share and self time, and siblings are merged", async (open) => {
  const page = await open(file, ALL_OPEN);
  const rows = await readRows(page);
  const expected = prefixCounts(stacks);
  assert.equal(rows.length, Object.keys(expected).length);
  for (const shown of rows) {
    const own = count(stacks, (frames) => frames.join(";") === shown.path);
    assert.equal(numberIn(shown.count), expected[shown.path]);
    assert.equal(shown.share, percentOf(expected[shown.path]));
    assert.equal(shown.self, own ? percentOf(own) : "");
    assert.equal(parseFloat(shown["self-weight"] || 0), own);
  }
});

test("hides what is below a percentage or a count, and expands to a depth", async (open) => {
  const page = await open(file, ALL_OPEN);
  const all = prefixCounts(stacks);
  await page.fill("#minPercent", "1.5");
  assert.deepEqual(
    await readTree(page),
    keepRows(all, ([, n]) => n >= 0.015 * whole),
  );
  await page.fill("#minCount", "50");
  assert.deepEqual(
    await readTree(page),
    keepRows(all, ([, n]) => n >= 50),
  );
  await page.fill("#minCount", "99999");
  assert.ok(await page.isVisible("#empty"));
  await page.fill("#minPercent", "");
  await page.fill("#minCount", "");
  await page.getByLabel("Depth").fill("2");
  assert.deepEqual(
    await readTree(page),
    keepRows(all, ([path]) => path.split(";").length <= 2),
  );
});

test("expands all below a node, and closes it", async (open) => {
  const page = await open(file, { fragment: "#depth=2&internals=show" });
  const isShallow = (path) => path.split(";").length <= 2;
  await row(page, "LIB:WALK", 2).click();
  await pressButton(page, "Expand all");
  const all = prefixCounts(stacks);
  const expected = keepRows(
    all,
    ([path]) => isShallow(path) || path.startsWith("APP::MAIN;LIB:WALK;"),
  );
  assert.deepEqual(await readTree(page), expected);
  await row(page, "LIB:WALK", 2).locator(".twisty").click();
  assert.deepEqual(
    await readTree(page),
    keepRows(all, ([path]) => isShallow(path)),
  );
});

test("makes a node the root in every view, and goes back", async (open) => {
  const page = await open(file, ALL_OPEN);
  await row(page, "APP::PARSE", 2).click();
  await pressButton(page, "Make root");
  const below = mapFrames((frames) => (frames[1] === "APP::PARSE" ? frames.slice(1) : []));
  await assertTree(page, below);
  assert.equal((await readRows(page))[0].share, "100.0%");
  assert.match(await page.textContent("#shown"), new RegExp(percentOf(count(below))));
  await chooseView(page, "Inverted");
  await assertTree(
    page,
    below.map((stack) => ({ ...stack, frames: [...stack.frames].reverse() })),
  );
  await goBack(page);
  await pressButton(page, "All");
  await assertTree(page, stacks);
  await goBack(page);
  await assertTree(page, below);
  await goBack(page);
  await assertTree(page, stacks);
});

for (const [label, flag] of [
  ["Offsets", "--offsets"],
  ["Foreign addresses", "--show-foreign-address"],
  ["Fold recursion", "--fold-recursion"],
]) {
  test(`the switch ${label} does what ${flag} does`, async (open) => {
    const page = await open(file, ALL_OPEN);
    const expected = foldedOf(saved, flag);
    assert.notDeepEqual(expected, stacks);
    await page.getByLabel(label).check();
    const withoutFirst = (counts) =>
      Object.entries(counts)
        .map(([path, n]) => `${path.replaceAll("+0x0", "")} ${n}`)
        .sort();
    assert.deepEqual(withoutFirst(await readTree(page)), withoutFirst(prefixCounts(expected)));
    await page.getByLabel(label).uncheck();
    await assertTree(page, stacks);
  });
}

test("options of the command set the first state, and the page still holds all", async (open) => {
  const flags = ["--show-foreign-address", "--min-percent", "0.3", "--min-count", "20"];
  const page = await open(pageOf(saved, ...flags), ALL_OPEN);
  const all = prefixCounts(foldedOf(saved, flags[0]));
  assert.deepEqual(
    await readTree(page),
    keepRows(all, ([, n]) => n >= 20),
  );
  assert.equal(await page.inputValue("#minPercent"), "0.3");
  await page.fill("#minPercent", "0");
  await page.fill("#minCount", "0");
  await page.getByLabel("Foreign addresses").uncheck();
  await page.getByLabel("Fold recursion").click({ clickCount: 2 });
  await page.reload();
  await assertTree(page, stacks);
});

test("the inverted tree is that of --invert, and any of its nodes can be the root", async (open) => {
  const page = await open(file, ALL_OPEN);
  await chooseView(page, "Inverted");
  const inverted = foldedOf(saved, "--invert");
  await assertTree(page, inverted);
  await row(page, "APP::PARSE", 2).click();
  await page.keyboard.press("r");
  const below = inverted.filter(
    ({ frames }) => frames[0] === "APP::HEAVY" && frames[1] === "APP::PARSE",
  );
  await assertTree(
    page,
    below.map((stack) => ({ ...stack, frames: stack.frames.slice(1) })),
  );
  await page.keyboard.press("Escape");
  await assertTree(page, inverted);
});

test("the flame graph has tooltips, selects, zooms and takes keys", async (open) => {
  const page = await open(file, { fragment: "#view=flame&internals=show" });
  const canvas = page.locator("#view canvas");
  const { width } = await canvas.boundingBox();
  const counts = prefixCounts(stacks);
  const parse = counts["APP::MAIN;APP::PARSE"];
  const inside = { position: { x: (width * parse) / whole - 5, y: 30 } };
  const beyond = { position: { x: (width * parse) / whole + 5, y: 30 } };
  await canvas.hover(inside);
  const tooltip = await page.locator("#tooltip div").allTextContents();
  assert.equal(tooltip[0], "APP::PARSE");
  assert.ok(
    tooltip[1].startsWith(`Total ${percentOf(parse)}: ${parse.toLocaleString("en")} samples`),
  );
  await canvas.click(beyond);
  assert.notEqual(await selectedFunction(page), "APP::PARSE");
  await page.keyboard.press("ArrowLeft");
  assert.equal(await selectedFunction(page), "APP::PARSE");
  await page.keyboard.press("ArrowDown");
  assert.equal(await selectedFunction(page), "APP::HEAVY");
  await canvas.dblclick(inside);
  await canvas.hover({ position: { x: width - 5, y: 10 } });
  assert.match(await page.textContent("#tooltip"), /^APP::PARSETotal 100.0%/);
  await page.keyboard.press("u");
  assert.equal(await page.textContent(".crumbs b"), "APP::MAIN");
});

test("the table of functions counts recursion once, and sorts", async (open) => {
  const page = await open(file, { fragment: "#view=functions&internals=show" });
  const rows = await readRows(page);
  assert.equal(rows.length, new Set(stacks.flatMap(({ frames }) => frames)).size);
  for (const shown of rows) {
    assert.equal(numberIn(shown["self-count"]), self(stacks, shown.name));
    assert.equal(numberIn(shown.count), total(stacks, shown.name));
  }
  const column = async (key) => (await readRows(page)).map((shown) => shown[key]);
  const descending = (texts) => [...texts].sort((a, b) => numberIn(b) - numberIn(a));
  assert.deepEqual(await column("self-count"), descending(await column("self-count")));
  await page.click(".head .share button");
  assert.deepEqual(await column("count"), descending(await column("count")));
  await page.click(".head .share button");
  assert.deepEqual(await column("count"), descending(await column("count")).reverse());
  await page.click(".head .caption button");
  assert.deepEqual(await column("name"), (await column("name")).sort());
});

test("the panel lists the callers and callees of the selection", async (open) => {
  const page = await open(file, { fragment: "#view=functions&internals=show" });
  await page.locator("#view").getByText("LIB:WALK", { exact: true }).click();
  const names = new Set(stacks.flatMap(({ frames }) => frames));
  for (const [list, step] of [
    ["Callers", -1],
    ["Callees", 1],
  ]) {
    const holds = (name) => (frames) =>
      frames.some((frame, i) => frame === "LIB:WALK" && frames[i + step] === name);
    const expected = [...names].map((name) => [name, count(stacks, holds(name))]);
    const entries = await page
      .locator(`[aria-label=${list}] button`)
      .evaluateAll((all) =>
        all.map((entry) => [entry.title, Number(entry.querySelector(".count").textContent)]),
      );
    assert.deepEqual(new Map(entries), new Map(expected.filter(([, n]) => n)));
  }
  await page.getByRole("list", { name: "Callers" }).getByText("APP::MAIN").click();
  assert.equal(await selectedName(page), "APP::MAIN");
});

test("totals by package", async (open) => {
  const page = await open(file, { fragment: "#view=packages&internals=show" });
  const rows = new Map((await readRows(page)).map((shown) => [shown.name, shown]));
  const members = { APP: /^APP:/, LIB: /LIB:/, "COMMON-LISP": /^SORT/, "[libc.so.6]": /memcpy/ };
  for (const [name, pattern] of Object.entries(members)) {
    const isMember = (frame) => pattern.test(frame);
    assert.equal(
      numberIn(rows.get(name).count),
      count(stacks, (frames) => frames.some(isMember)),
    );
    assert.equal(
      numberIn(rows.get(name)["self-count"]),
      count(stacks, (frames) => isMember(frames.at(-1))),
    );
  }
  await page.locator("#view").getByText("LIB", { exact: true }).click();
  assert.equal(await page.locator("#details .entry").count(), 2);
});

test("search gives the matched share, marks the matches and steps through them", async (open) => {
  const page = await open(file, { fragment: "#depth=3" });
  await page.keyboard.press("/");
  await page.keyboard.type("lib::walk");
  const matched = count(stacks, (frames) => frames.some((frame) => frame.includes("LIB:WALK")));
  assert.equal(await page.textContent("#found"), `${percentOf(matched)} in 2 functions`);
  const first = await selectedName(page);
  await page.keyboard.press("Enter");
  const both = ["(FLET STEP :IN LIB:WALK)", "LIB:WALK"];
  assert.deepEqual([first, await selectedName(page)].sort(), both);
  assert.deepEqual([...new Set(await page.locator(".match .name").allTextContents())].sort(), both);
  await chooseView(page, "Functions");
  assert.deepEqual((await readRows(page)).map(({ name }) => name).sort(), both);
  await page.fill("#search", "arg-+");
  assert.equal(
    await page.textContent("#found"),
    `${percentOf(total(stacks, "SB-KERNEL:TWO-ARG-+"))} in 1 function`,
  );
  await page.fill("#search", "([");
  assert.equal(await page.textContent("#found"), "0.0% in 0 functions");
});

test("merges or hides a function or a package, and undoes it", async (open) => {
  const page = await open(file, ALL_OPEN);
  const without = (pattern) =>
    mapFrames((frames) => frames.filter((frame) => !pattern.test(frame)));
  for (const [action, expected] of [
    ["Merge", without(/^LIB:WALK/)],
    ["Hide", stacks.filter(({ frames }) => !frames.includes("LIB:WALK"))],
    ["Merge package", without(/LIB:/)],
    ["Hide package", stacks.filter(({ frames }) => !/LIB:/.test(frames))],
  ]) {
    await page.fill("#search", "");
    await chooseView(page, "Functions");
    await page.locator("#view").getByText("LIB:WALK", { exact: true }).click();
    await chooseView(page, "Call tree");
    await pressButton(page, action);
    await assertTree(page, expected);
    await page.click(".chip");
    await assertTree(page, stacks);
  }
});

test("merges or hides the system's frames", async (open) => {
  const page = await open(file, ALL_OPEN);
  const isOwn = (frame) => !/^(SORT|SB-|collect_garbage|memcpy)/.test(frame);
  await page.selectOption("#internals", "merge");
  await assertTree(
    page,
    mapFrames((frames) => frames.filter(isOwn)),
  );
  await page.selectOption("#internals", "hide");
  await assertTree(
    page,
    mapFrames((frames) => (isOwn(frames.at(-1)) ? frames.filter(isOwn) : [])),
  );
});

test("samples that lose all their frames to a merge are still counted", async (open) => {
  const page = await open(file, { fragment: "#view=functions&internals=show" });
  await page.keyboard.press("Shift+M");
  const rows = await readRows(page);
  const inApp = count(stacks, (frames) => frames.every((frame) => frame.startsWith("APP:")));
  assert.equal(numberIn(rows.find(({ name }) => name === "[merged]").count), inApp);
  assert.equal(
    rows.reduce((sum, shown) => sum + numberIn(shown["self-count"]), 0),
    whole,
  );
});

test("picks threads as --thread does", async (open) => {
  const page = await open(file, ALL_OPEN);
  await page.getByText("3 threads").click();
  await page.getByText("Single threads").click();
  await pressButton(page, "Only left (11)");
  await assertTree(page, foldedOf(saved, "--thread", "11"));
  await page.getByRole("checkbox", { name: "right (12)" }).check();
  await assertTree(page, foldedOf(saved, "--thread", "11", "--thread", "12"));
  await pressButton(page, "All samples");
  await assertTree(page, stacks);
});

const labelled = fixture("fuzz/saved_profile/labelled.json");

test("picks and groups by any label as --where and --by do", async (open) => {
  const page = await open(pageOf(labelled), ALL_OPEN);
  await page.getByText("3 threads").click();
  assert.deepEqual(await page.locator("#thread-list label").allTextContents(), [
    ...["worker-*:*", "main"],
    ...["lock catalogue", "running", "none"],
    ...["APP::HOLD", "none"],
  ]);
  await pressButton(page, "Only worker-*:*");
  const where = ["--where", "thread=worker-*:*"];
  await assertTree(page, foldedOf(labelled, ...where));
  assert.equal(await page.textContent("#threads-chosen"), "2 of 3 threads");
  await page.getByRole("checkbox", { name: "running" }).uncheck();
  await assertTree(page, foldedOf(labelled, ...where, "--where", "wait=lock catalogue"));
  await page.getByText("Without 2 labels").click();

  await page.evaluate(() => (globalThis.isSamePage = true));
  for (const key of ["wait", "holder"]) {
    await page.selectOption("#by", key);
    await assertTree(page, foldedOf(labelled, "--by", key));
  }
  await goBack(page);
  await assertTree(page, foldedOf(labelled, "--by", "wait"));
  assert.ok(await page.evaluate(() => globalThis.isSamePage));
});

test("markers are counted at the top, and named on the timeline", async (open) => {
  const page = await open(pageOf(labelled));
  assert.match(await page.textContent("#facts"), /4 × gc, 100 ms1 × request, 300 ms/);
  const { width } = await page.locator("#timeline").boundingBox();
  for (const [place, title] of [
    [0.15, "gc: 80.0 ms"],
    [0.3, ""],
    [0.7, "request: 300 ms"],
  ]) {
    await page.hover("#timeline", { position: { x: place * width, y: 7 } });
    assert.equal((await page.getAttribute("#timeline", "title")) ?? "", title);
  }
});

test("the timeline marks collections, and a range is chosen by mouse or keys", async (open) => {
  const page = await open(file, ALL_OPEN);
  const between = (first, last) =>
    foldedOf(
      savedProfile(
        samples.filter(({ bucket = 0 }) => bucket >= first && bucket <= last),
        fields,
      ),
    );
  const marked = await page.locator("#timeline").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1);
    const alphaAt = (x) => data[4 * Math.floor(x * canvas.width) + 3];
    return [...Array(10).keys()].filter((bucket) => alphaAt((bucket + 0.5) / 10));
  });
  assert.deepEqual(marked, [4]);
  const { x, y, width } = await page.locator("#timeline").boundingBox();
  await page.mouse.move(x + 0.55 * width, y + 20);
  await page.mouse.down();
  await page.mouse.move(x + 0.25 * width, y + 20);
  await page.mouse.up();
  assert.equal(await page.textContent("#time-range"), "400 ms to 1.2 s");
  await assertTree(page, between(2, 5));
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Shift+ArrowRight");
  await assertTree(page, between(3, 7));
  await page.keyboard.press("Escape");
  await assertTree(page, stacks);
});

test("the selection carries across views and through the URL", async (open) => {
  const page = await open(file, { fragment: "#depth=3&internals=show" });
  await row(page, "LIB:WALK", 3).click();
  await page.getByLabel("Depth").fill("");
  await chooseView(page, "Functions");
  assert.equal(await selectedName(page), "LIB:WALK");
  await chooseView(page, "Packages");
  assert.equal(await selectedName(page), "LIB");
  await chooseView(page, "Inverted");
  assert.equal(await selectedName(page), "LIB:WALK");
  await chooseView(page, "Flame graph");
  assert.match(await page.textContent(".chart [role=status]"), /^LIB:WALK\./);
  await chooseView(page, "Call tree");
  const again = await open(file, { fragment: await linkOf(page) });
  assert.equal(await selectedName(again), "LIB:WALK");
  assert.equal(await again.getAttribute("#view [aria-selected=true]", "aria-level"), "3");
  await goBack(page);
  assert.equal(await page.textContent("[role=tab][aria-selected=true]"), "Flame graph");
});

test("a fragment that makes no sense is ignored", async (open) => {
  const fragment =
    "#depth=99&internals=show&view=x&root=1e9&at=-4_2&merge=a&range=5&function=0.5&minCount=NaN&%zz";
  await assertTree(await open(file, { fragment }), stacks);
});

test("the tree follows the ARIA keyboard pattern, and keys reach the rest", async (open) => {
  const page = await open(file, { fragment: "#internals=show" });
  const press = async (key) => {
    await page.keyboard.press(key);
    return page.evaluate(() => {
      const item = document.getElementById(
        document.activeElement.getAttribute("aria-activedescendant"),
      );
      return `${item.querySelector(".name").textContent} ${item.ariaLevel} ${item.ariaExpanded}`;
    });
  };
  assert.equal(await press("ArrowUp"), "APP::PARSE 2 true");
  assert.equal(await press("ArrowLeft"), "APP::PARSE 2 false");
  assert.equal(await press("ArrowLeft"), "APP::MAIN 1 true");
  assert.equal(await press("ArrowRight"), "APP::PARSE 2 false");
  assert.equal(await press("Enter"), "APP::PARSE 2 true");
  assert.equal(await press("End"), "[unknown] 1 null");
  assert.equal(await press("Home"), "APP::MAIN 1 true");
  await page.keyboard.press("*");
  await assertTree(page, stacks);
  await page.keyboard.press("4");
  assert.equal(await page.evaluate(() => document.activeElement.role), "grid");
  await page.getByRole("tab", { name: "Functions" }).press("ArrowRight");
  assert.equal(await page.textContent("[role=tab][aria-selected=true]"), "Packages");
  await page.keyboard.press("?");
  assert.ok(await page.isVisible("dialog"));
  await page.keyboard.press("Escape");
  assert.ok(await page.isHidden("dialog"));
});
