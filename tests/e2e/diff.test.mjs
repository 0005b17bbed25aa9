// Comparing two profiles.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { launchBrowser, needsBrowser, openFile } from "./support/browser.mjs";
import { fixture, lispPerf, lispPerfOk, sbcl, scratchFile } from "./support/lisp-perf.mjs";
import { profile } from "./support/stacks.mjs";

const awkward = "APP::|</td><script>alert(1)</script>&|";
const before = scratchFile("before", `main;APP::A 6000\nmain;${awkward} 3000\nmain;APP::C 1000\n`);
const after = scratchFile("after", `main;APP::A 6600\nmain;${awkward} 4290\nmain;APP::C 1100\n`);

function flagged(first, second) {
  const { functions } = JSON.parse(lispPerfOk(["diff", "-f", "json", first, second]).stdout);
  return functions.filter((row) => row.flagged).map((row) => `${row.name} ${row.self.verdict}`);
}

test("the text shows time, share and the thresholds, and flags one function", () => {
  const { stdout } = lispPerfOk(["diff", before, after]);
  assert.match(
    stdout,
    /^slower +self +3,000 +4,290 +\+43.0% +\+30.0% +30.0% +35.8% +\+5.8 +APP::\|/m,
  );
  assert.match(stdout, /^noise +self +6,000 +6,600 +\+10.0% +\+0.0% .* APP::A$/m);
  assert.match(stdout, /Drift.* is \+10.0%/);
  assert.match(stdout, /threshold of 20%/);
  assert.deepEqual(flagged(after, before), [`${awkward} faster`]);
});

test("--fail-above is a gate", () => {
  const status = (...words) => lispPerf(["diff", ...words]).status;
  assert.equal(status("--fail-above", "25", before, after), 1);
  assert.equal(status("--fail-above", "35", before, after), 0);
  assert.equal(status("--fail-above", "35", "--drift", "0", before, after), 1);
  assert.equal(status("--fail-above", "25", "--threshold", "40", before, after), 0);
  assert.equal(status("--fail-above", "0", after, before), 0);
  assert.equal(status("--fail-above", "0", before, before), 0);
  assert.equal(status("--fail-above", "0", before, scratchFile("none", "main 0\n")), 1);
  assert.equal(status("-f", "svg", before, after), 2);
});

test("the page draws the change, and names stay text", needsBrowser, async (t) => {
  const { cwd } = lispPerfOk(["diff", "-o", "diff.html", before, after]);
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const { page, close } = await openFile(browser, path.join(cwd, "diff.html"));
  assert.deepEqual(await page.locator("tr.grew td:last-child").allTextContents(), [awkward]);
  assert.equal(await page.locator("body > svg").count(), 2);
  const boxes = page.locator("body > svg").first().locator(".box");
  const fill = (name) => boxes.filter({ hasText: name }).locator("rect").getAttribute("fill");
  assert.match(await fill(awkward), /^#ff(..)\1$/);
  assert.equal(await fill("APP::A"), "#dcdcdc");
  await close();
});

test("real runs differ only in the function that was made slower", sbcl.needs(), () => {
  const run = (extra) => {
    const env = { ...process.env, EXTRA: extra };
    return profile(sbcl.script(fixture("reports/three.lisp")), ["-F", "3001"], { env }).saved;
  };
  const [first, second, slowed] = ["0", "0", "30"].map(run);
  assert.deepEqual(flagged(first, second), []);
  assert.deepEqual(flagged(first, slowed), ["THREE::SECOND-PART slower"]);

  const mixed = lispPerf(["diff", first, before]);
  assert.equal(mixed.status, 1);
  assert.match(mixed.stderr, /use profiles of one event/);
  const saved = fs.readFileSync(first);
  assert.equal(lispPerf(["diff", "-o", first, first, second]).status, 2);
  assert.deepEqual(fs.readFileSync(first), saved);
});
