// How soon 100,000 distinct stacks are drawn, beside speedscope, and how long interactions take.
//
// Each contender loads its own file from disk in a new page of one Chromium. speedscope loads as
// its command makes it load, from its own format. The clock runs
// from the start of navigation to the end of the first frame that holds the profile: our first
// rows, or speedscope's canvases. speedscope draws with WebGL, which is slow without a graphics
// card, so "built" stops the clock before that frame: no card could make it sooner than that.
// An interaction is timed from its event to the end of the frame.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { launchBrowser, needsBrowser } from "../tests/e2e/support/browser.mjs";
import { lispPerfOk, needs, scratchFile, source } from "../tests/e2e/support/lisp-perf.mjs";
import { manyStacks } from "../tests/e2e/support/made-profiles.mjs";
import { interleave, median, printTable, ratios, skipUnless, spread } from "./support.mjs";

const speedscope = path.join(source, "node_modules/speedscope/dist/release/index.html");
skipUnless(needsBrowser);
skipUnless(needs(speedscope));

const STACKS = 100_000;
const folded = scratchFile("stacks.folded", manyStacks(STACKS));
const { cwd } = lispPerfOk(["report", "-o", "p.html", "-o", "p.speedscope.json", folded]);
const ourUrl = pathToFileURL(path.join(cwd, "p.html")).href;

function speedscopeUrl(file) {
  const call = JSON.stringify([path.basename(file), fs.readFileSync(file, "base64")]);
  const script = scratchFile("load.js", `speedscope.loadFileFromBase64(...${call})`);
  return `${pathToFileURL(speedscope)}#localProfilePath=${script}`;
}

/** Runs in the page before its own scripts. */
function startClock(selector) {
  globalThis.endOfFrame = () =>
    new Promise((resolve) =>
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now()))),
    );
  globalThis.firstDrawn = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      const built = performance.now();
      resolve(globalThis.endOfFrame().then((drawn) => ({ built, drawn })));
    });
    observer.observe(document, { childList: true, subtree: true });
  });
}

/** Runs in the page. Each step must change what it shows. */
async function interact() {
  const press = (key) => () =>
    document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const type = (id, value) => () =>
    Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event("input"));
  const steps = [
    ["select the first row", press("Home")],
    ["move down", press("ArrowDown")],
    ["make root", press("r")],
    ["leave the root", press("Escape")],
    ["search", type("search", "function-12")],
    ["clear the search", type("search", "")],
    ["merge a function", press("m")],
    ["fold recursion", press("f")],
    ["inverted tree", press("2")],
    ["flame graph", press("3")],
    ["functions", press("4")],
    ["sort", () => document.querySelector(".head .label button").click()],
    ["packages", press("5")],
    ["call tree", press("1")],
    ["open every node", type("depth", "99")],
    ["hide below 0.1%, all open", type("minPercent", "0.1")],
    ["stop hiding, all open", type("minPercent", "")],
    ["inverted tree, all open", press("2")],
  ];
  const times = {};
  for (const [name, step] of steps) {
    const before = document.body.innerText;
    await globalThis.endOfFrame();
    const began = performance.now();
    step();
    times[name] = (await globalThis.endOfFrame()) - began;
    if (document.body.innerText === before) throw new Error(`"${name}" did nothing`);
  }
  return times;
}

const browser = await launchBrowser();

async function load(url, selector, thenRun) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.addInitScript(startClock, selector);
  await page.goto(url, { timeout: 300_000 });
  const times = await page.evaluate(() => globalThis.firstDrawn);
  const steps = thenRun && (await page.evaluate(thenRun));
  await page.close();
  return { ...times, steps };
}

const peerUrl = speedscopeUrl(path.join(cwd, "p.speedscope.json"));
const results = await interleave({
  "lisp-perf, call tree": () => load(ourUrl, "[role=treeitem]", interact),
  "lisp-perf, flame graph": () => load(`${ourUrl}#view=flame`, "#view canvas"),
  speedscope: () => load(peerUrl, "div + div > canvas"),
});
await browser.close();

const timesOf = (name, moment) => results[name].map((result) => result[moment]);
const ours = timesOf("lisp-perf, call tree", "drawn");
const cells = (times) => [spread(times, 0), spread(ratios(times, ours))];
printTable(`First drawing of ${STACKS.toLocaleString("en")} stacks`, [
  ["viewer", "drawn, ms", "times our call tree's", "built, ms", "times our call tree's drawn"],
  ...Object.keys(results).map((name) => [
    name,
    ...cells(timesOf(name, "drawn")),
    ...cells(timesOf(name, "built")),
  ]),
]);

const runs = results["lisp-perf, call tree"].map(({ steps }) => steps);
const steps = Object.keys(runs[0]).map((name) => [name, runs.map((run) => run[name])]);
printTable("Interactions, the slowest first", [
  ["interaction", "milliseconds"],
  ...steps
    .sort((a, b) => median(b[1]) - median(a[1]))
    .map(([name, times]) => [name, spread(times, 0)]),
]);

const page = fs.readFileSync(path.join(cwd, "p.html"), "utf8");
const code = page.replace(/<script type="application\/json"[^<]*<\/script>/g, "");
printTable("Size of the page", [
  ["part", "kB"],
  ["the viewer", (Buffer.byteLength(code) / 1000).toFixed(1)],
  ["the profile", ((Buffer.byteLength(page) - Buffer.byteLength(code)) / 1000).toFixed(1)],
]);
