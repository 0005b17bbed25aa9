// Opening our pages in a real Chromium and a real Firefox.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { which } from "./lisp-perf.mjs";

// On an older Node, importing Playwright ends the process.
const isNodeRecent = parseInt(process.versions.node) >= 20;
const playwright = isNodeRecent && (await import("playwright-core").catch(() => undefined));

/** How to start each browser so that it reaches no network. */
const BROWSERS = {
  chromium: {
    executablePath: ["chromium", "chromium-browser", "google-chrome"].map(which).find(Boolean),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-gpu",
      "--host-resolver-rules=MAP * ~NOTFOUND",
      "--no-proxy-server",
    ],
  },
  firefox: {
    executablePath: ["firefox-esr", "firefox"].map(which).find(Boolean),
    // This channel drives an unchanged Firefox, over WebDriver BiDi. Playwright 1.65 and later
    // send a command that Firefox 153 lacks.
    channel: "moz-firefox",
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" },
    firefoxUserPrefs: {
      "network.dns.disabled": true,
      "network.proxy.type": 0,
      "network.trr.mode": 5,
      "network.captive-portal-service.enabled": false,
      "services.settings.server": "data:,#remote-settings-dummy/v1",
      // As in Playwright's Chromium, scroll bars take no room.
      "ui.useOverlayScrollbars": 1,
      // Playwright turns this off, and users have it on.
      "security.fileuri.strict_origin_policy": true,
    },
  },
};

const reasonToSkip = (name) =>
  (!BROWSERS[name].executablePath && `${name} was not found`) ||
  (!isNodeRecent && "Playwright needs Node 20") ||
  (!playwright && "playwright-core was not found");

/** Options for a test() that needs Chromium, as from needs(). */
export const needsBrowser = { skip: reasonToSkip("chromium") };

/** Starts "chromium" or "firefox". The caller closes it. */
export function launchBrowser(name = "chromium", preferences = {}) {
  const firefoxUserPrefs = { ...BROWSERS[name].firefoxUserPrefs, ...preferences };
  return playwright[name].launch({ ...BROWSERS[name], firefoxUserPrefs, timeout: 120_000 });
}

/** Over BiDi, fill() adds to the text of a number box. This makes it replace the text. */
function mendFill(frame) {
  const fill = frame.fill.bind(frame);
  frame.fill = async (selector, text, options) => {
    if (text)
      await frame.locator(selector).evaluate((box) => box.type === "number" && (box.value = ""));
    return fill(selector, text, options);
  };
}

/** Firefox never joins two clicks that Playwright sends. So the second is made in the page. */
function mendDoubleClick(frame) {
  frame.dblclick = async (selector, options) => {
    const clicks = await frame.evaluateHandle(() => {
      const seen = [];
      addEventListener("click", (event) => seen.push(event), { capture: true, once: true });
      return seen;
    });
    await frame.click(selector, options);
    await clicks.evaluate(([{ clientX, clientY }]) => {
      for (const type of ["click", "dblclick"]) {
        const event = new MouseEvent(type, { clientX, clientY, detail: 2, bubbles: true });
        document.elementFromPoint(clientX, clientY).dispatchEvent(event);
      }
    });
  };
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
  if (browser.browserType().name() === "firefox") {
    mendFill(page.mainFrame());
    mendDoubleClick(page.mainFrame());
  }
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

/**
 * Returns a test() that runs its body in each browser, as "NAME, in firefox" and so on. The body
 * gets `open(file, options)`, which gives a page, and the browser's name. The option `only` names
 * the one browser for a test. Each test fails on any console error or request.
 */
export function browserTests() {
  const launched = {};
  const browserFor = (name, { colorScheme } = {}) =>
    // Firefox has one colour scheme for as long as it runs.
    name === "firefox" && colorScheme === "dark"
      ? (launched.dark ??= launchBrowser(name, { "ui.systemUsesDarkTheme": 1 }))
      : (launched[name] ??= launchBrowser(name));
  after(() => Promise.all(Object.values(launched).map(async (browser) => (await browser).close())));
  const names = process.env.LISP_PERF_BROWSER?.split(",") ?? Object.keys(BROWSERS);
  return (title, body, { skip, only } = {}) => {
    for (const name of names.filter((name) => name === (only ?? name))) {
      test(`${title}, in ${name}`, { skip: reasonToSkip(name) || skip }, async (t) => {
        const opened = [];
        t.after(() => Promise.all(opened.map(({ page }) => page.context().close())));
        const open = async (file, how) => {
          opened.push(await openFile(await browserFor(name, how), file, how));
          return opened.at(-1).page;
        };
        await body(open, name);
        for (const { close } of opened) await close();
      });
    }
  };
}
