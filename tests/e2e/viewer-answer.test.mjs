// The viewer opens on the answer, and where two of its controls meet it does not mislead.
import assert from "node:assert/strict";
import { fixture } from "./support/lisp-perf.mjs";
import { savedProfile } from "./support/made-profiles.mjs";
import {
  answerInPage,
  answerInTerminal,
  browserTests,
  chooseView,
  goBack,
  linkOf,
  pageOf,
  pressButton,
  readRows,
  readTree,
  selectedFunction,
  selectedName,
  treeRow,
} from "./support/viewer.mjs";

const test = browserTests();
/** For what no browser does in a way of its own. */
const ONCE = { only: "chromium" };

const own = (name, line) => ({ name, file: "/home/me/shop.lisp", line });
const library = (name, folder) => ({
  name,
  file: `/usr/share/common-lisp/source/${folder}/a.lisp`,
});
const method = (type, line) => own(`(SB-PCL::FAST-METHOD SHOP::AREA (SHOP::${type}))`, line);
const START = ["SB-IMPL::START-LISP", "SB-IMPL::PROCESS-SCRIPT", "COMMON-LISP:EVAL"];
const serve = [...START, library("WEB:SERVE", "web"), "SB-THREAD::CALL-WITH-MUTEX"];
const [catalogue, order] = [own("SHOP::CATALOGUE", 10), own("SHOP::ORDER", 30)];
const step = own("(COMMON-LISP:FLET SHOP::STEP :IN SHOP::ORDER)", 31);
const memcpy = { name: "memcpy", kind: "foreign", module: "/lib/libc.so.6" };
const reading = [
  library("FLEXI-STREAMS::DECODE", "flexi-streams"),
  "COMMON-LISP:READ-LINE",
  "COMMON-LISP:READ-CHAR",
];
const samples = [
  [[{ ...catalogue }, "COMMON-LISP:FORMAT", "SB-IMPL::STRING-SOUT", memcpy], 400, 0, 0],
  [[catalogue, "COMMON-LISP:SORT"], 150, 0, 1],
  [[order, step], 190, 1, 1],
  [[order, method("SQUARE", 40)], 90, 1, 1],
  [[order, method("CIRCLE", 44)], 40, 1, 1],
  [[order, '(COMMON-LISP:LAMBDA (SB-PCL::.ARG0.) :IN "SYS:SRC;PCL;DLISP3.LISP")'], 10, 1, 1],
  [reading, 119, 1, 0],
  [[own("SHOP::RARE", 50)], 1, 0, 0],
].map(([frames, count, thread, bucket]) => ({
  frames: [...serve, ...frames],
  count,
  thread,
  bucket,
}));
const fields = { duration: 2e9, implementation: "SBCL 2.2.9" };
const saved = savedProfile(samples, fields);
const file = pageOf(saved);
const SMALL = { viewport: { width: 1280, height: 720 } };

const isInSight = (page, selector) =>
  page.locator(selector).evaluate((item) => {
    const { x, y, height } = item.getBoundingClientRect();
    return item.contains(document.elementFromPoint(x + 3, y + height / 2));
  });
const search = async (page, text) => {
  await page.fill("#search", text);
  return page.textContent("#found");
};

test("opens on the verdict's function, with the system's frames folded", async (open) => {
  const page = await open(file, SMALL);
  assert.deepEqual(await answerInPage(page), answerInTerminal(saved));
  assert.equal(await selectedName(page), "SHOP::CATALOGUE");
  assert.ok(await isInSight(page, "#view [aria-selected=true]"));
  const rows = (await readRows(page)).map(({ level, name, count }) => `${level} ${name} ${count}`);
  assert.deepEqual(rows, [
    ...[
      "1 [start-up] 1,000",
      "2 WEB:SERVE 1,000",
      "3 SHOP::CATALOGUE 550",
      "4 FORMAT 400",
      "4 SORT 150",
    ],
    ...["3 SHOP::ORDER 330", "3 FLEXI-STREAMS::DECODE 119", "3 SHOP::RARE 1"],
  ]);
  const hues = await page
    .locator("#view .swatch")
    .evaluateAll((all) => all.map((one) => one.classList[1]));
  assert.deepEqual(hues.slice(0, 4), ["system", "library", "user", "system"]);
  const legend = await page.locator("#legend li").allTextContents();
  assert.deepEqual(legend, ["Your functions 88.1%", "Libraries 11.9%", "System 0.0%"]);
  await page.keyboard.press("r");
  assert.ok((await page.locator("main").boundingBox()).height >= 0.75 * 720);
});

test(
  "--names full keeps every name and frame",
  async (open) => {
    const page = await open(pageOf(saved, "--names", "full"));
    const names = (await readRows(page)).map(({ name }) => name);
    assert.deepEqual(names.slice(0, 3), START);
    assert.ok(names.includes("COMMON-LISP:FORMAT"));
  },
  ONCE,
);

test(
  "the summary has own time, methods and libraries",
  async (open) => {
    const page = await open(file, { fragment: "#view=summary" });
    const textsOf = (selector) => page.locator(selector).allTextContents();
    assert.deepEqual(await textsOf("[aria-label='Own time'] > li > button"), [
      ...["55.0%SHOP::CATALOGUEshop.lisp:10", "20.0%SHOP::ORDERshop.lisp:31"],
      ...["13.0%SHOP::AREAshop.lisp:40", "0.1%SHOP::RAREshop.lisp:50"],
    ]);
    assert.equal((await textsOf(".goes"))[0], "FORMAT 40%, SORT 15%");
    assert.deepEqual(await textsOf("[aria-label='By library'] li"), [
      "88.1%your code",
      "11.9%flexi-streams",
    ]);
    await page.getByText("2 methods").click();
    await page.getByRole("button", { name: "AREA (CIRCLE)" }).click();
    assert.equal(await selectedFunction(page), "SHOP::AREA (CIRCLE)");
  },
  ONCE,
);

test(
  "the answer follows the range and the threads, and says so",
  async (open) => {
    const late = savedProfile(
      samples.filter(({ bucket }) => bucket === 1),
      fields,
    );
    for (const [fragment, expected, chosen] of [
      ["#range=1_1", answerInTerminal(late), "(1 s to 2 s)"],
      ["#omitThreads=0", answerInTerminal(saved, "--thread", "8"), "(chosen threads)"],
    ]) {
      const page = await open(file, { fragment });
      assert.match(expected.verdict, /SHOP::ORDER$/);
      assert.deepEqual(await answerInPage(page), expected);
      assert.equal(await page.textContent("#chosen"), chosen);
      assert.equal(await selectedName(page), "(FLET STEP :IN SHOP::ORDER)");
    }
  },
  ONCE,
);

test(
  "a root keeps all its samples under Offsets, each with its line",
  async (open) => {
    const at = (name, offset) => ({ ...own(name, 3), offset, frameLine: 4 + offset });
    const split = [0, 1, 2].map((i) => ({
      frames: [at("A::MAIN", i), at("A::F", i % 2)],
      count: 5 + i,
    }));
    const page = await open(pageOf(savedProfile(split)));
    await page.keyboard.press("r");
    await page.keyboard.press("o");
    assert.deepEqual(await readTree(page), { "A::F+0x0": 12, "A::F+0x1": 6 });
    await treeRow(page, "A::F+0x1", 1).click();
    assert.equal(await page.textContent("#source"), "/home/me/shop.lisp:5");
  },
  ONCE,
);

test(
  "an inverted root stays through merging and hiding, or says why not",
  async (open) => {
    const page = await open(file, { fragment: "#view=inverted&depth=9&internals=show" });
    await treeRow(page, "SHOP::CATALOGUE", 4).click();
    await page.keyboard.press("r");
    await page.selectOption("#internals", "merge");
    assert.equal((await readTree(page))["SHOP::CATALOGUE"], 550);
    await treeRow(page, "SHOP::CATALOGUE", 1).click();
    await pressButton(page, "Hide");
    assert.equal(await page.textContent(".lost"), "No root while SHOP::CATALOGUE is hidden");
    await goBack(page);
    assert.equal(await page.textContent(".crumbs b"), "SHOP::CATALOGUE");
  },
  ONCE,
);

test("a number typed key by key is one step, and Enter or Escape leaves its box", async (open) => {
  const page = await open(file);
  await chooseView(page, "Functions");
  for (const key of ["Enter", "Escape"]) {
    await page.click("#minPercent");
    await page.keyboard.type("0.5");
    await page.keyboard.press(key);
    assert.match(await linkOf(page), /minPercent=0.5/);
    assert.equal(await page.evaluate(() => document.activeElement.role), "grid");
    await goBack(page);
    assert.deepEqual(
      [await linkOf(page), await page.inputValue("#minPercent")],
      ["#view=functions", ""],
    );
  }
});

test("the link to a search below the depth gives the same rows and selection", async (open) => {
  const page = await open(file, { fragment: "#depth=2" });
  assert.equal(await page.textContent("#remark"), "The selection is below the depth.");
  await page.keyboard.press("/");
  await page.keyboard.type("circle");
  const again = await open(file, { fragment: await linkOf(page) });
  assert.deepEqual(await readTree(again), await readTree(page));
  assert.equal(await selectedName(again), "SHOP::AREA (CIRCLE)");
});

test(
  "search finds folded functions, names as shown or typed, and packages",
  async (open) => {
    const page = await open(file);
    for (const text of ["cl:read-char", "read-char "]) {
      assert.equal(await search(page, text), "11.9% in 1 function");
      assert.equal(await selectedName(page), "READ-CHAR");
    }
    assert.equal(await search(page, "(flet"), "19.0% in 1 function");
    await chooseView(page, "Packages");
    for (const [text, name] of [
      ["libc.so", "[libc.so.6]"],
      ["flexi", "FLEXI-STREAMS"],
    ]) {
      await search(page, text);
      assert.deepEqual(
        (await readRows(page)).map((row) => row.name),
        [name],
      );
    }
  },
  ONCE,
);

test(
  "a link in the header leaves a root that its function is outside",
  async (open) => {
    const page = await open(file);
    await treeRow(page, "SHOP::ORDER", 3).click();
    await page.keyboard.press("r");
    await page.click("h1 button");
    assert.equal(await page.textContent("#view [aria-selected=true] .count"), "550");
    assert.equal(await page.textContent("[aria-label=Callers] .name"), "WEB:SERVE");
  },
  ONCE,
);

test(
  "what the reader selects shows, also below a threshold",
  async (open) => {
    const page = await open(file, { fragment: "#minPercent=5&depth=1" });
    await search(page, "rare");
    await search(page, "");
    for (const view of ["Inverted", "Functions", "Call tree"]) {
      await chooseView(page, view);
      assert.equal(await selectedName(page), "SHOP::RARE", view);
    }
    await chooseView(page, "Flame graph");
    assert.match(await page.textContent("#remark"), /too small to draw/);
  },
  ONCE,
);

test(
  "hiding is not offered where it would hide nothing",
  async (open) => {
    const merged = await open(pageOf(savedProfile([{ frames: ["A::F"], count: 3 }])));
    await merged.keyboard.press("m");
    assert.equal(await selectedName(merged), "[merged]");
    for (const page of [merged, await open(pageOf(fixture("saved/version-1.json")))]) {
      await page.keyboard.press("h");
      assert.doesNotMatch(await linkOf(page), /hide/);
      assert.equal(await page.getByRole("button", { name: /^Hide/ }).count(), 0);
    }
  },
  ONCE,
);

test(
  "a box of a profile of calls has its own calls",
  async (open) => {
    const calls = [
      { frames: ["A::F"], count: 2 },
      { frames: ["A::F", "A::G"], count: 120 },
    ];
    const page = await open(pageOf(savedProfile(calls, { counts: "calls" })), {
      fragment: "#view=flame",
    });
    await page.hover("#view canvas", { position: { x: 5, y: 5 } });
    assert.match(await page.textContent("#tooltip"), /Total 100.0%: 2 calls/);
  },
  ONCE,
);

test(
  "dispatch is the system's, in a package of its own",
  async (open) => {
    const page = await open(file, { fragment: "#view=functions" });
    await search(page, "arg0");
    assert.match(await page.textContent("#about"), /System · (SB-PCL|\[dispatch\])/);
  },
  ONCE,
);

test("at 700 pixels a link's filters show, and the arrows keep the selection in sight", async (open) => {
  const many = Array.from({ length: 60 }, (_, i) => ({ frames: [`A::F${i}`], count: 99 - i }));
  const viewport = { width: 700, height: 600 };
  const page = await open(pageOf(savedProfile(many)), {
    viewport,
    fragment: "#minPercent=0.5&omitThreads=1",
  });
  assert.ok((await isInSight(page, "#minPercent")) && (await isInSight(page, ".chip span")));
  for (const key of [...Array(15).fill("ArrowDown"), "End"]) {
    await page.keyboard.press(key);
    assert.ok(await isInSight(page, "#view [aria-selected=true]"));
  }
});

test(
  "a link from before folding, with a root in the system, opens at that root",
  async (open) => {
    // Stack 7 ends in STRING-SOUT, and function 8 is memcpy.
    const page = await open(file, { fragment: "#function=8&at=8_0&root=7" });
    assert.deepEqual(await readTree(page), {
      "SB-IMPL::STRING-SOUT": 400,
      "SB-IMPL::STRING-SOUT;memcpy": 400,
    });
    assert.equal(await selectedName(page), "memcpy");
  },
  ONCE,
);

test("a census opens on its largest root, with the types that it holds", async (open) => {
  const objects = [
    { frames: ["APP::*ORDERS*", "COMMON-LISP:CONS"], count: 1000, weight: 16_000 },
    { frames: ["APP::*ORDERS*", "COMMON-LISP:CONS", "APP::ORDER"], count: 1000, weight: 48_000 },
    { frames: ["[garbage]", "COMMON-LISP:CONS"], count: 6000, weight: 96_000 },
  ];
  const events = [{ name: "heap", unit: "bytes", samples: 8000 }];
  const page = await open(pageOf(savedProfile(objects, { events, frequency: 0 })));
  assert.equal(await page.locator("#internals").inputValue(), "show");
  const text = await page.locator("body").innerText();
  assert.match(text, /64(\.0)? kB of 160 kB is kept by APP::\*ORDERS\*/);
  assert.match(text, /8,000 objects/);
});
