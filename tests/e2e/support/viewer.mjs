// Made-up profiles for the viewer, and reading what it shows.
import path from "node:path";
import { after, before, test } from "node:test";
import { launchBrowser, needsBrowser, openFile } from "./browser.mjs";
import { lispPerfOk } from "./lisp-perf.mjs";
import { parseFolded } from "./stacks.mjs";

/** Writes the page for a profile, and returns its path. */
export function pageOf(input, ...flags) {
  return path.join(lispPerfOk(["report", "--full-command", ...flags, input]).cwd, "profile.html");
}

/** The viewer leaves out this package. */
const shown = (name) => name.replace(/(^|[( ])COMMON-LISP:/g, "$1");

/** The stacks of the folded report, with names as the viewer shows them. */
export function foldedOf(input, ...flags) {
  const stacks = parseFolded(lispPerfOk(["report", "-f", "folded", ...flags, input]).stdout);
  return stacks.map(({ frames, count }) => ({ frames: frames.map(shown), count }));
}

/** Maps each path from a root, joined by ";", to the samples that start with it. */
export function prefixCounts(stacks) {
  const counts = {};
  for (const { frames, count } of stacks) {
    frames.forEach((_, depth) => {
      const prefix = frames.slice(0, depth + 1).join(";");
      counts[prefix] = (counts[prefix] ?? 0) + count;
    });
  }
  return counts;
}

/** Scrolls through the view's rows. Each has its `path`, its `name` and its cells by class. */
export async function readRows(page) {
  await page.waitForSelector("#view .scroller:not([aria-busy])");
  const rows = await page.evaluate(() => {
    const scroller = document.querySelector("#view .scroller");
    const before = scroller.scrollTop;
    const scrollTo = (top) => {
      scroller.scrollTop = top;
      scroller.dispatchEvent(new Event("scroll"));
    };
    const found = new Map();
    for (let top = 0; top < scroller.scrollHeight; top += scroller.clientHeight / 2) {
      scrollTo(top);
      for (const row of scroller.querySelectorAll(".rows .row")) {
        const cells = [...row.children].map((cell) => [cell.classList[0], cell.textContent]);
        found.set(row.style.top, {
          ...Object.fromEntries(cells),
          name: row.querySelector(".name").textContent,
          level: Number(row.ariaLevel ?? 1),
        });
      }
    }
    scrollTo(before);
    return [...found.values()];
  });
  const names = [];
  return rows.map((row) => {
    names.splice(row.level - 1, Infinity, row.name);
    return { ...row, path: names.join(";") };
  });
}

export const numberIn = (text) => Number(text.replace(/[,%]/g, ""));

/** The tree's rows, in the form of prefixCounts. */
export async function readTree(page) {
  const rows = await readRows(page);
  return Object.fromEntries(rows.map((row) => [row.path, numberIn(row.count)]));
}

export const selectedName = (page) => page.textContent("#view [aria-selected=true] .name");
export const selectedFunction = (page) => page.textContent("#details h2");
export const chooseView = (page, name) => page.getByRole("tab", { name }).click();
export const pressButton = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Goes back in history, and waits until the page has drawn the result. */
export function goBack(page) {
  return page.evaluate(() => {
    const done = new Promise((resolve) => addEventListener("popstate", () => resolve()));
    history.back();
    return done;
  });
}

/**
 * Returns a test() whose body gets `open(file, options)`, which gives a page. The tests share one
 * browser, and each fails on any console error or request.
 */
export function browserTests() {
  let browser;
  before(async () => (browser = needsBrowser.skip ? undefined : await launchBrowser()));
  after(() => browser?.close());
  return (name, body, options = {}) =>
    test(name, { skip: needsBrowser.skip || options.skip }, async () => {
      const opened = [];
      await body(async (file, how) => {
        opened.push(await openFile(browser, file, how));
        return opened.at(-1).page;
      });
      for (const { close } of opened) await close();
    });
}
