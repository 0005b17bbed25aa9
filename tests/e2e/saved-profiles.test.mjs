// Saved profiles and pages read back to the same reports.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fixture, lispPerf, lispPerfOk, scratchFile } from "./support/lisp-perf.mjs";

const original = fixture("saved/version-1.json");
const report = (format, file) =>
  lispPerfOk(["report", "-f", format, file], { encoding: "latin1" }).stdout;

for (const ending of ["json", "html"]) {
  const text = lispPerfOk(["report", "-f", ending, original]).stdout;

  test(`${ending} reads back to the same reports, byte for byte`, () => {
    const copy = scratchFile(`copy.${ending}`, text);
    for (const format of [
      "json",
      "html",
      "flat",
      "graph",
      "tree",
      "folded",
      "svg",
      "chrome",
      "pprof",
    ]) {
      assert.equal(report(format, copy), report(format, original), format);
    }
  });

  test(`${ending} is read with CRLF and a byte order mark, under any name or from a pipe`, () => {
    const variant = `\ufeff${text.replaceAll("\n", "\r\n")}`;
    assert.equal(report("json", scratchFile("attachment", variant)), report("json", original));
    const piped = lispPerfOk(["report", "-f", "folded", "-"], { input: variant });
    assert.equal(piped.stdout, report("folded", original));
  });

  test(`${ending} of a later version, or cut short, is refused and nothing is written`, () => {
    for (const [damaged, message] of [
      [text.replace('"version": 1', '"version": 2'), /format version 2.*newer lisp-perf/],
      [text.slice(0, text.indexOf('"tallies"')), /cut short/],
    ]) {
      const result = lispPerf(["report", scratchFile(`bad.${ending}`, damaged)]);
      assert.equal(result.status, 1);
      assert.match(result.stderr, message);
      assert.ok(!fs.existsSync(path.join(result.cwd, "profile.html")));
    }
  });
}
