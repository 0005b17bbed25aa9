// Seeded sequences of the viewer's controls. After each one, the page must agree with the terminal,
// its link must give the same view, and Back must undo just that step.
import assert from "node:assert/strict";
import { savedProfile, seededRandom } from "./support/made-profiles.mjs";
import {
  answerInPage,
  answerInTerminal,
  browserTests,
  foldedOf,
  goBack,
  linkOf,
  pageOf,
  prefixCounts,
  readTree,
} from "./support/viewer.mjs";

const test = browserTests();
const STEPS = 30;
const BUCKETS = 4;
const THREADS = ["main", "left", "right"].map((name, i) => ({ pid: 10, tid: 10 + i, name }));

// Folding keeps SORT and FORMAT, by which time leaves the others, and takes away what they call.
const MAIN = { name: "APP::MAIN", file: "app.lisp", line: 1 };
const CALLEES = [
  ...["PARSE", "EMIT", "CHECK"].map((name, i) => ({ ...MAIN, name: `APP::${name}`, line: 9 + i })),
];
const EXITS = [{ name: "COMMON-LISP:SORT" }, { name: "COMMON-LISP:FORMAT" }];
const INNER = { name: "memcpy", kind: "foreign", module: "/lib/libc.so.6", address: "7f0010" };
const isSystems = (name) => /^(SORT|FORMAT|memcpy)/.test(name);
const nameOf = (frame) => frame.replace(/(\+| )0x.*/, "");

function samplesOf(random) {
  const sites = new Map(
    [MAIN, ...CALLEES, ...EXITS, INNER].map((func) => [
      func,
      [16, 32].map((offset) => ({ ...func, offset })),
    ]),
  );
  const pick = (functions) => sites.get(functions[random(functions.length)])[random(2)];
  return Array.from({ length: 24 }, () => {
    const own = Array.from({ length: random(4) }, () => pick(CALLEES));
    const system = [pick(EXITS), pick([INNER])].slice(0, random(3));
    const count = 1 + random(400);
    const frames = [pick([MAIN]), ...own, ...system];
    return {
      frames,
      count,
      thread: random(3),
      bucket: random(BUCKETS),
    };
  });
}

/** Runs in the page, and works one control. Returns whether that is meant to be a step of Back. */
async function work([choice, number]) {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const one = (selector) => all(selector)[number % all(selector).length];
  const send = (selector, key, shiftKey) =>
    one(selector).dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
  const leave = (selector) => one(selector).dispatchEvent(new Event("blur"));
  const type = (selector, text) => {
    // A script cannot set a number box to "0.", as the keys do.
    for (let length = Math.min(text.length, 1); length <= text.length; length++) {
      one(selector).value = text.slice(0, length).replace(/\.$/, "");
      one(selector).dispatchEvent(new Event("input"));
    }
    leave(selector);
  };
  const choose = (selector) => {
    one(selector).selectedIndex = number % one(selector).length;
    one(selector).dispatchEvent(new Event("change"));
  };
  const select = () => {
    const row = one("#view .rows .row");
    row?.dispatchEvent(
      new MouseEvent("click", { bubbles: true, clientY: row.getBoundingClientRect().y + 9 }),
    );
  };
  const controls = [
    ...[select, select, select, select],
    ...[..."rrrumhfoai12"].map((key) => () => send("body", key)),
    () => send("body", "Escape"),
    () => choose("#internals"),
    () => choose("#by"),
    () => type("#search", ["emit", "memcpy", "", ""][number % 4]),
    () => type("#minPercent", ["0.001", ""][number % 2]),
    () => one(".chip")?.click(),
    () => one("#details .entry, header .link:not(#compare-range, #remarks > *)")?.click(),
    () => one("#thread-list details input").click(),
    () => {
      send("#timeline", ["ArrowRight", "ArrowRight", "Escape"][number % 3], number % 2);
      leave("#timeline");
    },
  ];
  const control = controls[choice % controls.length];
  control();
  await Promise.resolve();
  return control !== select;
}

/** All that the reader sees, but for the rows. */
const lookOf = (page) =>
  page.evaluate(() => ({
    texts: ["header", "#scope", "#found", "#about", "#costs", "[role=tab][aria-selected=true]"].map(
      (selector) => document.querySelector(selector).innerText,
    ),
    options: [...document.querySelectorAll("#search, #options input, #options select")].map(
      (box) => (box.type === "checkbox" ? box.checked : box.value),
    ),
    selected: ["textContent", "ariaLevel"].map(
      (key) => document.querySelector("#view [aria-selected=true]")?.[key],
    ),
  }));

const viewOf = async (page) => ({ ...(await lookOf(page)), rows: await readTree(page) });

/** The choices that the page says it has applied. */
const choicesOf = (page) =>
  page.evaluate(() => {
    const chips = [...document.querySelectorAll(".chip")].map((chip) => chip.textContent);
    const named = (verb) =>
      chips.filter((text) => text.startsWith(verb)).map((text) => text.slice(verb.length));
    const pathOf = (which) => document.querySelector(`.crumbs.${which}`)?.title.split("\n") ?? [];
    return {
      ...{
        merge: named("Merged "),
        hide: named("Hidden "),
        root: pathOf("root"),
        tip: pathOf("tip"),
      },
      ...Object.fromEntries(
        ["fold", "offsets", "addresses"].map((id) => [id, document.getElementById(id).checked]),
      ),
      ...Object.fromEntries(
        ["internals", "by"].map((id) => [id, document.getElementById(id).value]),
      ),
      isInverted: document.querySelector("#tab-inverted").ariaSelected === "true",
    };
  });

/** The input and the flags that choose the same samples in the terminal; none if none are left. */
function terminalChoice(samples, fields, link, { hide, internals }) {
  const given = new URLSearchParams(link.slice(1));
  const numbersOf = (key) => given.get(key)?.split("_").map(Number) ?? [];
  const [from = 0, to = BUCKETS] = numbersOf("range");
  const isHidden = ({ name }) => hide.includes(name.replace("COMMON-LISP:", ""));
  const endsInSystem = ({ frames }) => isSystems(frames.at(-1).name.replace("COMMON-LISP:", ""));
  const inRange = samples.filter(
    (one) => one.bucket >= from && one.bucket <= to && !(internals === "hide" && endsInSystem(one)),
  );
  const threads = THREADS.filter((_, i) => !numbersOf("omitThreads").includes(i));
  const left = inRange.filter(
    (one) => threads.includes(THREADS[one.thread]) && !one.frames.some(isHidden),
  );
  if (!left.length) return undefined;
  const present = new Set(
    inRange.flatMap(({ frames }) => frames.filter(isHidden).map(({ name }) => name)),
  );
  return [
    savedProfile(inRange, fields),
    ...threads
      .filter((thread) => inRange.some((one) => THREADS[one.thread] === thread))
      .flatMap(({ tid }) => ["--thread", `${tid}`]),
    ...[...present].flatMap((name) => ["--ignore", name]),
  ];
}

/** What merging, folding and the roots, which the terminal lacks, make of one of its stacks. */
function shaped(frames, choices, isInnerShown) {
  const { merge, internals, fold, root, tip } = choices;
  const isMerged = (name) =>
    merge.includes(name) ||
    (internals === "fold"
      ? name === INNER.name && !isInnerShown
      : internals !== "show" && isSystems(name));
  let shown = [];
  for (const frame of frames.filter((one) => !isMerged(nameOf(one)))) {
    const earlier = shown.map(nameOf).indexOf(nameOf(frame));
    shown = fold && earlier >= 0 ? shown.slice(0, earlier + 1) : [...shown, frame];
  }
  const below = (path, all) =>
    path.every((name, i) => nameOf(all[i] ?? "") === name)
      ? all.slice(Math.max(path.length - 1, 0))
      : [];
  const group =
    shown[0]?.[0] === "[" && root.length && root[0][0] !== "[" ? shown.splice(0, 1) : [];
  shown = below(root, shown.length || group.length ? shown : ["[merged]"]);
  shown = shown.length ? [...group, ...shown] : [];
  return choices.isInverted ? below(tip, shown.toReversed()) : shown;
}

async function assertAsTerminal(page, samples, fields, rows, link) {
  const choices = await choicesOf(page);
  const chosen = terminalChoice(samples, fields, link, choices);
  if (!chosen) return assert.deepEqual(rows, {});
  assert.deepEqual(await answerInPage(page), answerInTerminal(...chosen));
  const flags = [choices.offsets && "--offsets", choices.addresses && "--show-foreign-address"];
  const isGrouped = choices.by !== "";
  const stacks = foldedOf(
    ...chosen,
    ...flags.filter(Boolean),
    ...(isGrouped ? ["--by", choices.by] : []),
  );
  const countsWith = (isInnerShown) =>
    prefixCounts(
      stacks.map(({ frames, count }) => ({ frames: shaped(frames, choices, isInnerShown), count })),
    );
  // A search, a root or the selection unfolds it.
  const isUnfolded =
    Object.keys(rows).some((path) => path.includes(INNER.name)) || choices.tip.includes(INNER.name);
  assert.deepEqual(rows, countsWith(isUnfolded));
}

for (const [seed, only] of [[1], [7, "chromium"]]) {
  test(
    `sequence ${seed} of controls keeps totals, links and Back right`,
    async (open) => {
      const random = seededRandom(seed);
      const samples = samplesOf(random);
      const fields = { threads: THREADS, duration: BUCKETS * 1e9 };
      const file = pageOf(savedProfile(samples, fields));
      const viewport = { width: 1280, height: 1000 };
      const page = await open(file, { fragment: "#depth=99", viewport });
      await page.evaluate(() => {
        for (const selector of ["#threads-chosen", "#thread-list summary", "#threads-chosen"])
          document.querySelector(selector).click();
      });
      const entries = () => page.evaluate(() => history.length);
      let [link, view] = [await linkOf(page), await viewOf(page)];
      for (let step = 1; step <= STEPS; step++) {
        const before = { link, view, entries: await entries() };
        const isStep = await page.evaluate(work, [random(1000), random(1000)]);
        [link, view] = [await linkOf(page), await viewOf(page)];
        const story = `step ${step}, from ${before.link} to ${link}`;
        const added = (await entries()) - before.entries;
        assert.equal(added, Number(isStep && link !== before.link), story);
        await assertAsTerminal(page, samples, fields, view.rows, link).catch((error) => {
          throw new Error(`${story}: ${error.message}`);
        });
        if (added) {
          await goBack(page);
          assert.deepEqual(await viewOf(page), before.view, story);
          await goBack(page, -1);
        }
        assert.deepEqual(await viewOf(page), view, story);
        if (step % 15) continue;
        assert.deepEqual(await viewOf(await open(file, { fragment: link, viewport })), view, story);
      }
    },
    { only },
  );
}
