// What each release saved and offered still works.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { inImage } from "./support/image.mjs";
import { lispPerfOk, needs, sbcl, shared } from "./support/lisp-perf.mjs";

const folder = shared("released");
const lines = (text) => text.split("\n").filter(Boolean);
const read = (file) => fs.readFileSync(file, "utf8");

/** The paths of all releases' files whose names match. There must be some. */
function released(pattern) {
  const files = fs.readdirSync(folder, { recursive: true }).filter((name) => pattern.test(name));
  assert.ok(files.length > 0);
  return files.map((name) => path.join(folder, name));
}

const stacksOf = (file) =>
  lines(lispPerfOk(["report", "-f", "folded", "--weights", file]).stdout).sort();

/** Asserts that every field, row and cell of `old` is in `now`, where what is empty may be absent. */
function assertHolds(now, old, place) {
  if (typeof old !== "object") assert.equal(now ?? (old && undefined), old, place);
  else for (const key of Object.keys(old)) assertHolds(now?.[key], old[key], `${place} ${key}`);
}

test("every released profile gives the same stacks and weights", needs(folder), () => {
  for (const file of released(/\.(json|html)$/)) {
    const expected = lines(read(file.replace(/\.\w+$/, ".folded"))).sort();
    assert.deepEqual(stacksOf(file), expected, file);
    const { cwd } = lispPerfOk(["report", "-o", "again.json", "-o", "again.html", file]);
    assert.deepEqual(stacksOf(path.join(cwd, "again.json")), expected, file);
    assert.deepEqual(stacksOf(path.join(cwd, "again.html")), expected, file);
  }
});

test("every released profile keeps all its fields when it is saved again", needs(folder), () => {
  for (const file of released(/\.json$/)) {
    const again = JSON.parse(lispPerfOk(["report", "--full-command", "-f", "json", file]).stdout);
    assertHolds(again, JSON.parse(read(file)), file);
  }
});

test("every released profile can be grouped by thread", needs(folder), () => {
  for (const file of released(/\.json$/)) {
    const { threads, tallies } = JSON.parse(read(file));
    const names = tallies.thread.map((index) => threads[index].name.replace(/\d+/g, "*") || "none");
    const { stdout } = lispPerfOk(["report", "-f", "folded", "--weights", "--by", "thread", file]);
    const roots = lines(stdout).map((line) => line.match(/^\[thread (.*?)\];/)[1]);
    assert.deepEqual(new Set(roots), new Set(names), file);
  }
});

test("every released command and option is still there", needs(folder), () => {
  for (const line of released(/options\.txt$/).flatMap((file) => lines(read(file)))) {
    const [command, ...options] = line.trim().split(" ");
    const offered = lispPerfOk([command, "--help"]).stdout.match(/(?<=^ +(-\w, )?)--[\w-]+/gm);
    for (const option of options) assert.ok(offered.includes(option), `${command} ${option}`);
  }
});

test("every released Lisp symbol is still exported", sbcl.needs(folder), () => {
  const symbols = released(/lisp-symbols\.txt$/).flatMap((file) => lines(read(file)));
  // The reader refuses a symbol with one colon unless it is exported.
  const { stdout } = inImage(sbcl, `(print (length '(${symbols.join(" ")})))`);
  assert.equal(Number(stdout), symbols.length);
});
