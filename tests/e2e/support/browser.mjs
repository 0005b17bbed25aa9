// Opening our pages in a real Chromium.
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { which } from "./lisp-perf.mjs";

const executablePath = ["chromium", "chromium-browser", "google-chrome"].map(which).find(Boolean);
// On an older Node, importing Playwright ends the process.
const isNodeRecent = parseInt(process.versions.node) >= 20;
const playwright = isNodeRecent && (await import("playwright-core").catch(() => undefined));

/** Options for test(), as from needs(). */
export const needsBrowser = {
  skip:
    (!executablePath && "chromium was not found") ||
    (!isNodeRecent && "Playwright needs Node 20") ||
    (!playwright && "playwright-core was not found"),
};

/** Starts a Chromium that reaches no network. The caller closes it. */
export function launchBrowser() {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
  ];
  return playwright.chromium.launch({ executablePath, args, timeout: 120_000 });
}

/**
 * Opens a file in a new page. Options are `fragment` and those of Playwright's newContext.
 * Returns {page, problems, close}. `problems` collects console errors and warnings, exceptions,
 * dialogs and requests for anything but the file; close() asserts that there were none.
 */
export async function openFile(browser, file, { fragment = "", ...options } = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  const url = pathToFileURL(file).href;
  const problems = [];
  page.on("console", (message) => {
    if (["error", "warning"].includes(message.type())) problems.push(`console: ${message.text()}`);
  });
  page.on("pageerror", (error) => problems.push(`exception: ${error.stack}`));
  page.on("dialog", (dialog) => {
    problems.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("request", (request) => {
    if (request.url().split("#")[0] !== url) problems.push(`request: ${request.url()}`);
  });
  await page.goto(url + fragment);
  const close = async () => {
    await context.close();
    assert.deepEqual(problems, []);
  };
  return { page, problems, close };
}
