// Made-up profiles for the viewer, and reading what it shows.
import path from "node:path";
import { lispPerfOk } from "./lisp-perf.mjs";
import { parseFolded } from "./stacks.mjs";

export { browserTests } from "./browser.mjs";

/** Writes the page for a profile, and returns its path. */
export function pageOf(input, ...flags) {
  return path.join(lispPerfOk(["report", "--full-command", ...flags, input]).cwd, "profile.html");
}

/** The stacks of the folded report, with names as the viewer shows them. */
export function foldedOf(input, ...flags) {
  const names = flags.includes("--names") ? [] : ["--names", "short"];
  return parseFolded(lispPerfOk(["report", "-f", "folded", ...names, ...flags, input]).stdout);
}

/** The verdict, the line after it and the advice, as the terminal has them. */
export function answerInTerminal(input, ...flags) {
  const { stderr } = lispPerfOk(["report", "-o", "/dev/null", "-f", "flat", ...flags, input]);
  const [verdict, spent] = stderr.split("\n");
  return { verdict, spent, advice: stderr.match(/\d+% goes to .*/)?.[0] ?? "" };
}

/** The same from the top of the page. */
export const answerInPage = (page) =>
  page.evaluate(() => {
    const textOf = (selector) => document.querySelector(selector)?.textContent ?? "";
    const advice = textOf("#remarks:not([hidden]) .advice");
    return { verdict: textOf("h1"), spent: textOf("#spent"), advice };
  });

/** The fragment of the link to what the page shows, as the reader would copy it. */
export const linkOf = (page) =>
  page.evaluate(() => dispatchEvent(new Event("blur")) && location.hash);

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

/** The row of a tree that has this name at this level. */
export const treeRow = (page, name, level) =>
  page
    .locator(`#view [aria-level="${level}"]`)
    .filter({ has: page.getByText(name, { exact: true }) })
    .first();

export const selectedName = (page) => page.textContent("#view [aria-selected=true] .name");
export const selectedFunction = (page) => page.textContent("#details h2");
export const chooseView = (page, name) => page.getByRole("tab", { name }).click();
export const pressButton = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Goes back in history, and waits until the page has drawn the result. */
export function goBack(page, steps = 1) {
  return page.evaluate((steps) => {
    const done = new Promise((resolve) => addEventListener("popstate", () => resolve()));
    history.go(-steps);
    return done;
  }, steps);
}
