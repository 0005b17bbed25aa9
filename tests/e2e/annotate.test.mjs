// `annotate`: source lines and instructions with their samples, after the process has gone.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { fixture, lispPerf, lispPerfOk, needs, sbcls } from "./support/lisp-perf.mjs";
import { ecl, program, scratchFile, start, succeed } from "./support/lisp-perf.mjs";
import { startReady } from "./support/busy.mjs";
import { build, lineOf } from "./support/native.mjs";
import { profile, self } from "./support/stacks.mjs";

const annotate = (...args) => lispPerfOk(["annotate", ...args]).stdout;
const sum = (rows, column) => rows.reduce((total, row) => total + row[column], 0);

/** The rows of the tables whose title starts with `title`: {self, callees, line, text}. */
function rowsOf(output, title) {
  const number = (column) => Number(column.trim().split(" ")[0].replaceAll(",", ""));
  return output
    .split("\n\n")
    .filter((table) => table.startsWith(title))
    .flatMap((table) => table.trimEnd().split("\n").slice(2))
    .map((row) => ({
      self: number(row.slice(0, 16)),
      callees: number(row.slice(16, 32)),
      line: Number(row.slice(34, 39)),
      text: row.slice(41),
    }));
}

const heaviest = (rows, column) => rows.reduce((a, b) => (b[column] > a[column] ? b : a));

/** A saved profile of one function, f, with samples at the given frames. */
function saved(fields, frames, code = []) {
  const indexes = frames.offset.map((_, index) => index);
  const json = {
    format: "lisp-perf",
    version: 1,
    machine: fields.machine ?? "x86_64",
    events: [{ name: "cpu-clock", samples: indexes.length, lost: 0 }],
    functions: [{ name: "f", kind: "lisp", ...fields }],
    code,
    frames: { function: indexes.map(() => 0), ...frames },
    stacks: { parent: indexes.map(() => -1), frame: indexes },
    tallies: { stack: indexes, count: indexes.map(() => 1) },
  };
  return scratchFile("p.json", JSON.stringify(json));
}

const oneCode = (bytes) => [{ function: 0, address: "1000", bytes }];
const probe = annotate(saved({}, { offset: [0], code: [0] }, oneCode("c3")), "f");
const withCapstone = (options = {}) => (/capstone/.test(probe) ? { skip: "no capstone" } : options);

test("C is annotated after its binary is gone", withCapstone(needs("gcc")), () => {
  const cwd = build('gcc -O2 -g "$F/main.c" "$F/work.c"');
  const { stacks, saved: file } = profile(["./a.out"], [], { cwd });
  fs.rmSync(path.join(cwd, "a.out"));

  const inlined = annotate(file, "mix");
  assert.equal(sum(rowsOf(inlined, "Source"), "self"), self(stacks, "mix"));
  assert.equal(
    sum(rowsOf(inlined, "Machine code, inlined into work"), "self"),
    self(stacks, "mix"),
  );
  const hot = rowsOf(inlined, "Source").find((row) => row.line === lineOf("work.c", "/* HOT"));
  assert.ok(hot.self > 0 && hot.text.includes("state * state"), inlined);

  const host = annotate(file, "work");
  assert.equal(heaviest(rowsOf(host, "Source"), "callees").line, lineOf("work.c", "/* CALL"));
  assert.match(heaviest(rowsOf(host, "Machine code"), "self").text, /; inlined mix$/);
  assert.match(host, /\b(imul|madd) /);
});

test("perf.data is annotated too", withCapstone(needs("gcc", "perf")), () => {
  const cwd = build('gcc -O2 "$F/main.c" "$F/work.c"');
  succeed(["perf", "record", "-qN", "-e", "cpu-clock:u", "./a.out"], { cwd });
  const output = annotate(path.join(cwd, "perf.data"), "work");
  assert.match(output, /No source lines: compile with -g/);
  assert.ok(sum(rowsOf(output, "Machine code"), "self") > 50, output);
});

for (const lisp of sbcls) {
  const file = fixture("native/annotated.lisp");
  const compile = `(load (compile-file ${JSON.stringify(file)} :output-file (merge-pathnames "a.fasl")))`;
  const ways = { loaded: () => file, compiled: () => scratchFile("compile.lisp", compile) };
  for (const [way, script] of Object.entries(ways)) {
    test(`${way} Lisp is annotated by subform on ${lisp.label}`, withCapstone(lisp.needs()), () => {
      const { stacks, saved: json } = profile(lisp.script(script()));
      const callee = annotate(json, "scramble");
      const samples = self(stacks, "ANNOTATED::SCRAMBLE");
      assert.equal(sum(rowsOf(callee, "Source"), "self"), samples);
      assert.equal(sum(rowsOf(callee, "Machine code"), "self"), samples);
      assert.equal(rowsOf(callee, "Source")[0].text, "(defun scramble (state)");
      assert.match(callee, /\b(imul|mul) /);

      const caller = annotate(json, "annotated:drive");
      const call = heaviest(rowsOf(caller, "Source"), "callees");
      assert.equal(call.line, lineOf("annotated.lisp", "; CALL"), caller);
    });
  }
}

test("a source file that has moved is named with --source", () => {
  const file = saved({ file: "/gone/a.lisp", line: 1 }, { offset: [4], line: [2] });
  const without = annotate(file, "f");
  assert.match(without, /No source text: \/gone\/a\.lisp: .*--source/);
  assert.match(without, /No disassembly: the profile does not hold/);
  assert.equal(rowsOf(without, "No source text")[0].line, 2);

  const source = scratchFile("a.lisp", "(defun f ()\r\n\t(g \x1b[2J))\r\n\r\n(defun h ())\r\n");
  const rows = rowsOf(annotate("--source", source, file, "f"), "Source");
  assert.deepEqual(
    rows.map((row) => row.text),
    ["(defun f ()", "        (g  [2J))"],
  );
  const short = scratchFile("a.lisp", "one line");
  assert.match(annotate("--source", short, file, "f"), /has no line 2/);
  assert.match(annotate("--source", path.dirname(short), file, "f"), /not a regular file/);
});

test("data among instructions does not hide a sampled one", withCapstone(), () => {
  // The first two bytes start a ten-byte instruction, which would swallow the `ret`.
  const file = saved({}, { offset: [2], code: [0] }, oneCode("48b8c39090909090909090"));
  assert.match(heaviest(rowsOf(annotate(file, "f"), "Machine code"), "self").text, /1002 {2}ret$/);
});

test("SBCL's function header and trap data are not shown as instructions", withCapstone(), () => {
  const header = "410a000000531150" + "1010000000000000";
  const file = saved({}, { offset: [22], code: [0] }, oneCode(`${header}eb04cc1e0823c3`));
  const mnemonics = rowsOf(annotate(file, "f"), "Machine code").map(
    (row) => row.text.trim().split(/ +/)[2],
  );
  assert.deepEqual(mnemonics, [".byte", ".byte", "jmp", "int3", ".byte", "ret"]);
});

test("aarch64 is disassembled on any machine", withCapstone(), () => {
  const file = saved(
    { machine: "aarch64" },
    { offset: [4], code: [0] },
    oneCode("1f2003d5c0035fd6"),
  );
  assert.match(annotate(file, "f"), /1000 {2}nop\n.*100\.0%.*1004 {2}ret\n/);
});

test("long stretches without samples are left out unless --all", withCapstone(), () => {
  const file = saved({}, { offset: [250], code: [0] }, oneCode("90".repeat(500)));
  assert.match(annotate(file, "f"), /244 instructions without samples[^]*243 instructions without/);
  assert.equal(rowsOf(annotate("--all", file, "f"), "Machine code").length, 500);
});

test("folded stacks have no places, and names must be unambiguous", () => {
  const file = scratchFile("a.folded", "A::RUN;B::RUN 3\nA::RUN 1\n");
  assert.match(
    annotate(file, "a:run"),
    /self 1 \(25\.0%\), total 4 [^]*No source lines[^]*No disas/,
  );
  const ambiguous = lispPerf(["annotate", file, "run"]);
  assert.equal(ambiguous.status, 2);
  assert.match(ambiguous.stderr, /A::RUN/);
  assert.match(ambiguous.stderr, /B::RUN/);
  assert.notEqual(lispPerf(["annotate", file, "absent"]).status, 0);
  assert.equal(lispPerf(["annotate", "absent.json", "run"]).status, 1);
});

const EDITED = fs.readFileSync(fixture("native/edited.lisp"), "utf8");
const ADDED = "(defun added (y)\n  (print y))\n\n";
const HOT_LINE = lineOf("edited.lisp", "(defun hot");
const CHANGED = /No source lines: \S+ has changed/;

/** The line at which annotate shows HOT; or 0, if it says that the file has changed. */
function lineOfHot(json) {
  const output = annotate(json, "hot");
  const [first] = rowsOf(output, "Source");
  if (first) assert.equal(first.text, "(defun hot ()", output);
  else assert.match(output, CHANGED);
  const lines = rowsOf(output, "Machine code").filter((row) => row.line);
  assert.equal(lines.length > 0, Boolean(first), output);
  return first?.line ?? 0;
}

for (const lisp of sbcls) {
  test(
    `attach and annotate notice edits on ${lisp.label}`,
    withCapstone(lisp.needs()),
    async (t) => {
      const file = scratchFile("app.lisp", EDITED);
      const serve = `(load (compile-file "app.lisp")) (print :ready) (finish-output) (loop (hot))`;
      const cwd = path.dirname(file);
      const { pid } = await startReady(t, lisp.script(scratchFile("serve.lisp", serve)), { cwd });
      const json = path.join(cwd, "p.json");
      const attach = (text, date) => {
        fs.writeFileSync(file, text);
        fs.utimesSync(file, date, date);
        return lispPerfOk(["attach", "--max-samples", "50", "-o", json, String(pid)]).stderr;
      };
      const { mtime } = fs.statSync(file);
      const later = new Date(Number(mtime) + 5000);

      assert.doesNotMatch(attach(EDITED, later), /changed/);
      assert.equal(lineOfHot(json), HOT_LINE);
      fs.writeFileSync(file, ADDED + EDITED);
      assert.equal(lineOfHot(json), HOT_LINE + 3);
      fs.writeFileSync(file, EDITED.replace("69069", "69068"));
      assert.equal(lineOfHot(json), 0);

      assert.match(attach(ADDED + EDITED, mtime), /app\.lisp changed since/);
      assert.equal(lineOfHot(json), 0);
      const hot = JSON.parse(fs.readFileSync(json)).functions.find(({ name }) =>
        /:HOT$/.test(name),
      );
      assert.equal(hot.line, undefined);
    },
  );
}

for (const lisp of [...sbcls, ecl]) {
  test(`run notices an edit before the first sample on ${lisp.label}`, lisp.needs(), async (t) => {
    const file = scratchFile("app.lisp", EDITED);
    fs.utimesSync(file, 1e9, 1e9);
    const serve = `(load "app.lisp") (sleep 0.1) (print :ready) (finish-output) (read-line)
                   (loop with end = (+ (get-internal-run-time) (/ internal-time-units-per-second 10))
                         while (< (get-internal-run-time) end) do (hot))`;
    const command = lisp.script(scratchFile("serve.lisp", serve));
    const running = start(t, [program, "run", "-o", "p.json", "--", ...command], {
      cwd: path.dirname(file),
    });
    await running.waitFor(/READY/);
    fs.writeFileSync(file, EDITED.replace("(defun hot ()", "(defun hot ()\n\n  (added)"));
    running.child.stdin.end("\n");
    assert.equal((await running.ended).status, 0, running.stderr);
    assert.match(annotate(path.join(running.cwd, "p.json"), "hot"), CHANGED);
  });
}

test("C that was edited after it was built has no lines", needs("gcc"), () => {
  const cwd = build('cp "$F"/main.c "$F"/work.* . && gcc -O2 -g main.c work.c');
  const work = path.join(cwd, "work.c");
  const { saved: before } = profile(["./a.out"], [], { cwd });
  fs.writeFileSync(work, `\n\n${fs.readFileSync(work, "utf8")}`);
  const hot = rowsOf(annotate(before, "mix"), "Source").find((row) => /HOT/.test(row.text));
  assert.equal(hot.line, lineOf("work.c", "/* HOT") + 2);
  fs.utimesSync(path.join(cwd, "a.out"), 1e9, 1e9);
  assert.match(annotate(profile(["./a.out"], [], { cwd }).saved, "mix"), CHANGED);
});

const DEFINITIONS = fixture("native/definitions.lisp");
const lineIn = (mark) => lineOf("definitions.lisp", mark);
const hottestLine = (output) =>
  rowsOf(output, "Source").reduce((a, b) => (b.self + b.callees > a.self + a.callees ? b : a)).line;

/** A script that compiles the fixture with `more` at its end, and loads that. */
function loading(more) {
  const file = scratchFile("definitions.lisp", `${fs.readFileSync(DEFINITIONS)}\n${more}\n`);
  return scratchFile("load.lisp", `(load (compile-file ${JSON.stringify(file)}))`);
}

for (const lisp of sbcls) {
  test(`--source-only shows whole definitions on ${lisp.label}`, lisp.needs(), () => {
    const { saved: json } = profile(lisp.script(loading("(work 100000)")));
    const verdict = annotate("--source-only", "--names", "short", json);
    assert.doesNotMatch(verdict, /Machine code|disassembly|#\d/);
    const [square, circle, ...others] = verdict.split("\n\n\n");
    assert.match(square, /^SHAPES::AREA \(SQUARE\) {2}definitions\.lisp:\d+\n/);
    assert.equal(hottestLine(square), lineIn("; LOCAL"));
    const rows = rowsOf(square, "Source");
    assert.equal(rows[0].text, "(defmethod area ((shape square))");
    const total = Number(square.match(/total ([\d,]+)/)[1].replace(",", ""));
    assert.equal(sum(rows, "self") + sum(rows, "callees"), total);
    assert.equal(hottestLine(circle), lineIn("; METHOD"));
    assert.deepEqual(others, []);

    const typed = (name) => annotate("--source-only", "--names", "short", json, name);
    assert.equal(typed("area"), verdict);
    assert.equal(typed("SHAPES::AREA (CIRCLE)"), circle);
    assert.equal(typed(`definitions.lisp:${lineIn("; METHOD")}`), circle);
    assert.match(typed(`definitions.lisp:${lineIn("; FORM")}`), /\d%.*\(format nil "~r" i\)/);
    assert.match(annotate(json), /^\(.*\n[^]*(Machine code|No disassembly)/);
  });

  test(`allocation is at its line, not at the DEFUN, on ${lisp.label}`, lisp.needs(), () => {
    const { saved: json } = profile(lisp.script(loading("(pairs 2000)")), ["-e", "alloc"]);
    const output = annotate("--source-only", json, "pairs");
    assert.equal(heaviest(rowsOf(output, "Source"), "self").line, lineIn("; ALLOCATE"), output);
  });

  test(`attach has lines while a fasl is loading, on ${lisp.label}`, lisp.needs(), async (t) => {
    const script = loading("(print :ready) (finish-output) (loop (work 100))");
    const { pid } = await startReady(t, lisp.script(script));
    const { cwd } = lispPerfOk(["attach", "--max-samples", "100", "-o", "p.json", String(pid)]);
    const output = annotate("--source-only", path.join(cwd, "p.json"), "SHAPES::AREA (SQUARE)");
    assert.equal(hottestLine(output), lineIn("; LOCAL"), output);
  });
}

test("the reason for having no lines is the true one", () => {
  const reason = (fields) => annotate("--source-only", saved(fields, { offset: [0] }), "f");
  assert.match(reason({}), /names no source files/);
  assert.match(reason({ file: "/gone/a.lisp" }), /\/gone\/a\.lisp.*must be there/);
  const unplaced = reason({ file: DEFINITIONS, form: 65536 });
  assert.match(unplaced, /^f {2}definitions\.lisp\n[^]*its form could not be found/);
  const empty = lispPerf(["annotate", saved({}, { offset: [] })]);
  assert.match(empty.stderr, /no samples, so there is nothing to annotate/);
  assert.notEqual(empty.status, 0);
});
