// tools/layers, on a small tree with one fault at a time.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { execute, needs, scratch, source, succeed } from "./support/lisp-perf.mjs";

const sound = {
  "util/low.h": "int low(void);",
  "util/low.c": '#include "util/low.h"\nint low(void) { return 1; }',
  "util/side.c": "int low(void); int side(void) { return low(); }",
  "profile/model.h": "int model(void);",
  "profile/model.c": '#include "util/low.h"\nint model(void) { return low(); }',
  "cli/main.c": '#include "profile/model.h"\n#include <stdio.h>\nint main() { puts("hello"); }',
};

function check(changes) {
  const cwd = scratch();
  const files = { ...sound, ...changes };
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
    fs.writeFileSync(path.join(cwd, name), `${text}\n`);
  }
  const sources = Object.keys(files).filter((name) => name.endsWith(".c"));
  const objects = sources.map((name) => name.replace(/c$/, "o"));
  sources.forEach((name, i) => succeed(["gcc", "-I.", "-c", "-o", objects[i], name], { cwd }));
  return execute([path.join(source, "tools/layers"), ".", ...objects], { cwd });
}

test("a sound tree passes", needs("gcc"), () => {
  const { status, stderr } = check({});
  assert.deepEqual([status, stderr], [0, ""]);
});

const inUtil = (text) => ({ "util/bad.c": text });
const withCall = (header, call) => inUtil(`#include <${header}>\nvoid bad(void) { ${call}; }`);

for (const [fault, changes, complaint] of [
  ["an include upward", inUtil('#include "profile/model.h"'), /bad uses profile\/model \(#inc/],
  ["an include by a relative path", inUtil('#include "../profile/model.h"'), /util\/ may not/],
  ["a call upward", inUtil("int model(void); int bad() { return model(); }"), /\(model\), which/],
  [
    "a circle of includes",
    { "util/side.h": '#include "util/low.h"', "util/low.c": '#include "util/side.h"' },
    /circle:\n {2}util\/(low|side)\n {2}util\/(low|side)\n/,
  ],
  ["a circle of calls", { "util/low.c": "int side(void); int low() { return side(); }" }, /circle/],
  ["a folder without a row", { "other/new.c": "int low(); int f() { return low(); }" }, /other\//],
  ["printing", withCall("stdio.h", 'fputs("no", stderr)'), /bad uses stderr; only cli/],
  ["writing", withCall("unistd.h", 'write(STDERR_FILENO, "no", 2)'), /bad names a standard/],
  ["exiting", withCall("stdlib.h", "exit(1)"), /bad uses exit; only cli/],
]) {
  test(`${fault} is found`, needs("gcc"), () => {
    const { status, stderr } = check(changes);
    assert.equal(status, 1);
    assert.match(stderr, complaint);
  });
}
