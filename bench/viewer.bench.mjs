// How soon 100,000 distinct stacks are drawn, beside speedscope, and how long interactions take.
//
// Each contender loads its own file from disk in a new page of one Chromium. speedscope loads as
// its command makes it load, from its own format. The clock runs
// from the start of navigation to the end of the first frame that holds the profile: our first
// rows, or speedscope's canvases. speedscope draws with WebGL, which is slow without a graphics
// card, so "built" stops the clock before that frame: no card could make it sooner than that.
//
// An interaction is timed from its event to the end of the frame that shows its result, once for
// each page, so with code that has not run before. It is timed on the same stacks, and on as many
// with threads, a timeline, offsets, lines and much recursion. A long tree's far rows, which only the
// scroll bar needs, are listed after that frame, and so are a large profile's source lines. The longest
// wait for a frame meanwhile is given too.
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { launchBrowser, needsBrowser } from "../tests/e2e/support/browser.mjs";
import { lispPerfOk, needs, scratchFile, source } from "../tests/e2e/support/lisp-perf.mjs";
import { manyStacks, serverProfile } from "../tests/e2e/support/made-profiles.mjs";
import { interleave, median, printTable, ratios, skipUnless, spread } from "./support.mjs";
import { interact } from "./viewer-steps.mjs";

const speedscope = path.join(source, "node_modules/speedscope/dist/release/index.html");
skipUnless(needsBrowser);
skipUnless(needs(speedscope));

const STACKS = 100_000;
const folded = scratchFile("stacks.folded", manyStacks(STACKS));
const { cwd } = lispPerfOk(["report", "-o", "p.html", "-o", "p.speedscope.json", folded]);
const ourUrl = pathToFileURL(path.join(cwd, "p.html")).href;
const server = lispPerfOk(["report", "-o", "p.html", serverProfile(STACKS)]);
const serverUrl = pathToFileURL(path.join(server.cwd, "p.html")).href;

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
const { server: serverResults, ...results } = await interleave({
  "lisp-perf, call tree": () => load(ourUrl, "[role=treeitem]", interact),
  "lisp-perf, flame graph": () => load(`${ourUrl}#view=flame`, "#view canvas"),
  speedscope: () => load(peerUrl, "div + div > canvas"),
  server: () => load(serverUrl, "[role=treeitem]", interact),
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

const runs = [results["lisp-perf, call tree"], serverResults];
const rows = Object.keys(serverResults[0].steps).map((name) => {
  const times = runs.map((run) => run.map(({ steps }) => steps[name]));
  const slowest = Math.max(...times.map((all) => median(all) || 0));
  return { slowest, cells: [name, ...times.map((all) => (all[0] ? spread(all, 0) : ""))] };
});
printTable("Interactions, the slowest first", [
  ["interaction", "the same stacks, ms", "a server's, ms"],
  ...rows.sort((a, b) => b.slowest - a.slowest).map(({ cells }) => cells),
]);

const page = fs.readFileSync(path.join(cwd, "p.html"), "utf8");
const code = page.replace(/<script type="application\/json"[^<]*<\/script>/g, "");
printTable("Size of the page", [
  ["part", "kB"],
  ["the viewer", (Buffer.byteLength(code) / 1000).toFixed(1)],
  ["the profile", ((Buffer.byteLength(page) - Buffer.byteLength(code)) / 1000).toFixed(1)],
]);
