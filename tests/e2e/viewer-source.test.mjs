// The selected function's lines and instructions, in real profiles.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { fixture, lispPerfOk, program, sbcl, start } from "./support/lisp-perf.mjs";
import { hunchentoot, saveServer } from "./support/server.mjs";
import { HOT_LINE, hotCommand } from "./support/source.mjs";
import { browserTests, goBack, numberIn, pageOf, pressButton } from "./support/viewer.mjs";

const test = browserTests();

/** Makes its value once, for both browsers. */
function once(make) {
  let value;
  return () => (value ??= make());
}

const rowsOf = (page) =>
  page
    .locator("#listing tbody tr:not(.note)")
    .evaluateAll((rows) =>
      rows.map((row) =>
        Object.fromEntries([...row.cells].map((cell) => [cell.className, cell.textContent])),
      ),
    );

/** The hottest row's text, which must be on the screen with nothing over it. */
async function hottestInSight(page) {
  await page.waitForFunction(() => {
    const cell = document.querySelector("#listing .hottest .line");
    const { x, y, width, height } = cell?.getBoundingClientRect() ?? {};
    return cell && document.elementFromPoint(x + width / 2, y + height / 2) === cell;
  });
  return page.textContent("#listing .hottest .text");
}

/** The hot line comes after 60 more, in a file with CRLF, a tab and a character of Latin-1. */
const PADDING = 60;
const awkward = (text) =>
  Buffer.from(
    text
      .replace(
        "  (let ((key",
        `${"  (values) ; -\n".repeat(PADDING - 1)}\t(values) ; caf\xe9\n  (let ((key`,
      )
      .replaceAll("\n", "\r\n"),
    "latin1",
  );
const saved = once(() => {
  const { cwd } = lispPerfOk(["run", "-o", "p.json", "--", ...hotCommand(0.5, awkward)]);
  return path.join(cwd, "p.json");
});

/** The shares of a line of the lambda among the tallies that `isChosen` takes, from the profile. */
function sharesOfLine(line, isChosen = () => true) {
  const { tallies, stacks, frames, functions } = JSON.parse(fs.readFileSync(saved(), "utf8"));
  const isThere = (stack) =>
    frames.line[stacks.frame[stack]] === line &&
    functions[frames.function[stacks.frame[stack]]].file?.endsWith("hot.lisp");
  const holds = (stack) => stack >= 0 && (isThere(stack) || holds(stacks.parent[stack]));
  const weigh = (takes) =>
    tallies.stack.reduce(
      (sum, stack, i) =>
        sum + (isChosen(tallies.bucket[i]) && takes(stack) ? tallies.weight[i] : 0),
      0,
    );
  return [isThere, holds].map((takes) => (100 * weigh(takes)) / weigh(() => true));
}

async function assertShares(page, isChosen) {
  const hot = (await rowsOf(page)).filter((row) => row.total && Number(row.line));
  assert.ok(hot.length > 1);
  for (const { line, self, total } of hot) {
    const expected = sharesOfLine(Number(line), isChosen);
    [self, total].forEach((text, i) =>
      assert.ok(
        Math.abs(numberIn(text.replace("<", "")) - expected[i]) <= 0.1,
        `${line}: ${text}, ${expected}`,
      ),
    );
  }
}

test(
  "the hottest line of a lambda is in sight in its holder, with shares that follow the range",
  async (open) => {
    const page = await open(pageOf(saved()));
    assert.match(await hottestInSight(page), /^ +\(isqrt/);
    assert.equal(await page.textContent("#listing .hottest .line"), `${HOT_LINE + PADDING}`);
    const texts = (await rowsOf(page)).map(({ text }) => text);
    assert.deepEqual(texts.slice(0, 2), ["(defun crunch (numbers)", '  "…"']);
    assert.ok(texts.some((text) => text.endsWith("(list key '|</script><!--|")));

    const html = fs.readFileSync(pageOf(saved()), "utf8");
    const { tallies, functions } = JSON.parse(
      html.match(/id="lisp-perf-profile">(.*?)<\/script>/s)[1],
    );
    const holder = functions.findIndex(({ name }) => name === "COMMON-LISP-USER::CRUNCH");
    for (const last of [1, 2 / 3].map((part) => Math.floor(part * Math.max(...tallies.bucket)))) {
      const part = await open(pageOf(saved()), { fragment: `#range=0_${last}&function=${holder}` });
      assert.match(await hottestInSight(part), /isqrt/);
      await assertShares(part, (bucket) => bucket <= last);
    }
  },
  sbcl.needs(),
);

test(
  "instructions come on request, and Back gives the lines again",
  async (open) => {
    const page = await open(pageOf(saved()));
    await pressButton(page, "Instructions");
    if (/capstone/.test(lispPerfOk(["annotate", saved(), "crunch"]).stdout)) {
      assert.match(await page.textContent("#listing"), /holds no instructions/);
    } else {
      assert.match(await hottestInSight(page), /^(call|blr?) .*; ISQRT$/);
      assert.equal(await page.textContent("#listing .hottest .line"), `${HOT_LINE + PADDING}`);
    }
    await goBack(page);
    assert.match(await hottestInSight(page), /isqrt/);
  },
  sbcl.needs(),
);

test(
  "with Offsets, the selected row's line is marked",
  async (open) => {
    const page = await open(pageOf(saved()), { fragment: "#offsets=true" });
    const holder = page.locator("#view .name", { hasText: /^[^(]*CRUNCH\+0x/ }).first();
    await holder.click();
    assert.match(await page.textContent("#listing .chosen .text"), /\(mapcar/);
  },
  { ...sbcl.needs(), only: "chromium" },
);

test(
  "the full source shows as it was written, and without source the lines still have their heat",
  async (open) => {
    const texts = (await rowsOf(await open(pageOf(saved(), "--full-source")))).map(
      ({ text }) => text,
    );
    assert.ok(texts.includes("\t(values) ; café"));
    assert.ok(texts.includes('  (let ((key "string-secret </script>")) ; comment-secret'));
    const bare = await open(pageOf(saved(), "--no-source"));
    assert.equal(await hottestInSight(bare), "");
    assert.match(await bare.textContent("#listing"), /This page holds no source/);
  },
  sbcl.needs(),
);

const serverPage = once(async () => {
  const stops = [];
  const t = { after: (stop) => stops.push(stop) };
  try {
    const server = start(t, [saveServer(sbcl)]);
    const [, port] = await server.waitFor(/PORT (\d+)/);
    const profiler = start(t, [program, "attach", "--max-samples", "600", `${server.child.pid}`]);
    while (profiler.child.exitCode === null) {
      await (await fetch(`http://127.0.0.1:${port}/primes`)).text();
    }
    assert.equal((await profiler.ended).status, 0, profiler.stderr);
    return { file: path.join(profiler.cwd, "profile.html"), summary: profiler.stderr };
  } finally {
    for (const stop of stops) stop();
  }
});

test(
  "a Hunchentoot server's profile opens with the hottest line of the user's code on screen",
  async (open) => {
    const { file, summary } = await serverPage();
    const page = await open(file, { viewport: { width: 1280, height: 720 } });
    const text = await hottestInSight(page);
    const line = await page.textContent("#listing .hottest .line");
    assert.equal(line, summary.match(/server\.lisp:(\d+)/)[1], summary);
    const written = fs.readFileSync(fixture("server/server.lisp"), "utf8").split("\n")[line - 1];
    assert.equal(text, written.replace(/"[^"]+"/g, '"…"'));
  },
  sbcl.needs(hunchentoot),
);
