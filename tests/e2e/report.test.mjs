// The report command: inputs, outputs, filters and text formats.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import * as tools from "./support/lisp-perf.mjs";
import { count, parseFolded, profile } from "./support/stacks.mjs";

const { execute, fixture, lispPerf, lispPerfOk, needs, program, sbcl, scratch, scratchFile } =
  tools;
const textFormats = ["flat", "callers", "callees", "graph", "tree"];
const stacks = "main;APP::RUN;APP::HEAVY 60\nmain;APP::RUN;LIB:RUN 30\nmain;APP::LIGHT 10\n";
const sample = scratchFile("in.folded", stacks);

const report = (file, format, ...flags) => lispPerfOk(["report", "-f", format, ...flags, file]);
const read = (...parts) => fs.readFileSync(path.join(...parts), "utf8");
const manyStacks = (lines) => Array.from({ length: lines }, (_, i) => `main;f${i} 1\n`).join("");

/** Sums the self counts of a text report by name. Only the function's own lines count. */
function selfCounts(text) {
  const sums = new Map();
  const rows = text.matchAll(/^ *[\d.]+% +(\d+) +[\d.]+% +\d+ +(?:\[depth \d+\] )?(.*)$/gm);
  for (const [, self, label] of rows) {
    const name = label.replace(/ {2}at \S+$/, "");
    if (self !== "0" && !/^(<-|->) /.test(name)) sums.set(name, (sums.get(name) ?? 0) + +self);
  }
  return sums;
}

test("with no options it writes profile.html, and the summary to standard error", () => {
  const { stdout, stderr, cwd } = lispPerfOk(["report", sample]);
  assert.equal(stdout, "");
  assert.match(stderr, /^You are spending 60% of your time in APP::HEAVY\n/);
  assert.match(stderr, /Wrote profile.html\n$/);
  assert.deepEqual(fs.readdirSync(cwd), ["profile.html"]);
});

test("each ending chooses its format, and --quiet says nothing", () => {
  const outputs = ["-o", "a.txt", "-o", "a.folded", "-o", "a.json", "-o", "-"];
  const { stdout, stderr, cwd } = lispPerfOk(["report", "--quiet", ...outputs, "-"], {
    input: stacks,
  });
  assert.equal(stderr, "");
  assert.equal(read(cwd, "a.txt"), stdout);
  assert.equal(read(cwd, "a.folded"), stacks);
  assert.equal(JSON.parse(read(cwd, "a.json")).events[0].samples, 100);
});

test("a bad request is a usage error that writes nothing", () => {
  for (const [flags, pattern] of [
    [["-o", "a.txt", "-o", "b.docx"], /b\.docx.*\.html/],
    [["-f", "pie"], /no format "pie".*folded/],
    [["-f", "flat", "--open"], /needs a file/],
    [["--focus", "run"], /ambiguous.*APP::RUN, LIB:RUN/],
    [["--focus", "heav"], /similar names: APP::HEAVY/],
    [["--thread", "worker"], /no thread "worker"/],
    [["--pid", "1"], /for perf.data/],
  ]) {
    const { status, stderr, cwd } = lispPerf(["report", ...flags, sample]);
    assert.equal(status, 2, stderr);
    assert.match(stderr, pattern);
    assert.deepEqual(fs.readdirSync(cwd), []);
  }
});

test("a bad input is named, with its problem", () => {
  for (const [inputs, pattern] of [
    [[], /cannot open perf\.data.*lisp-perf run/],
    [[scratch()], /Is a directory/],
    [[scratchFile("empty", "")], /empty: is empty/],
    [[scratchFile("notes", "a 1\nhello\n")], /notes: line 2: no count/],
    [[scratchFile("wide", Buffer.from("\ufeffa 1\n", "utf16le"))], /UTF-16/],
    [["/dev/zero"], /not a profile/],
  ]) {
    const { status, stderr } = lispPerf(["report", ...inputs]);
    assert.equal(status, 1, stderr);
    assert.match(stderr, pattern);
  }
});

test("several inputs are merged", () => {
  const { cwd } = lispPerfOk(["report", "-o", "a.json", "-o", "a.html", sample]);
  const { stdout } = lispPerfOk(["report", "-f", "folded", "a.json", "a.html", sample], { cwd });
  assert.equal(
    stdout,
    stacks.replace(/\d+/g, (number) => String(3 * Number(number))),
  );
});

test("filters reach every format", () => {
  for (const format of [...textFormats, "folded", "json", "svg", "speedscope", "chrome", "dot"]) {
    for (const flags of [
      ["--focus", "app:run"],
      ["--ignore", "light"],
      ["--min-percent", "20"],
      ["--min-count", "11"],
    ]) {
      const { stdout } = report(sample, format, ...flags);
      assert.ok(stdout.includes("HEAVY") && !stdout.includes("LIGHT"), `${format} ${flags}`);
    }
  }
});

test("filters combine, and the summary tells what they kept", () => {
  const flags = ["--focus", "app::run", "--package", "app", "--invert", "--max-depth", "1"];
  const { stdout, stderr } = report(sample, "folded", ...flags, "--thin", "9");
  assert.equal(stdout, "APP::HEAVY 6\nAPP::RUN 3\n");
  assert.match(stderr, /The filters keep 9 of 100 samples/);
});

test("awkward names survive, and control characters do not", () => {
  const names = ["<a>&b", '{"q"}', "a;b", "it's", "step 2", "λ→é", "a\nb\x1b[2J\u009b", "%s%n"];
  const columns = names.map((_, index) => index);
  const saved = scratchFile(
    "names.json",
    JSON.stringify({
      format: "lisp-perf",
      version: 1,
      events: [{ name: "cpu\x1bclock", samples: 36 }],
      command: "a\x07b",
      notes: ["a\x1bb"],
      functions: names.map((name) => ({ name })),
      frames: { function: columns },
      stacks: { parent: columns.map(() => -1), frame: columns },
      tallies: { stack: columns, count: columns.map((index) => index + 1) },
    }),
  );
  const expected = new Map(names.map((name, i) => [name.replace(/\p{Cc}/gu, " ").trim(), i + 1]));
  const folded = report(saved, "folded").stdout;
  assert.match(folded, /^a；b 3$/m);
  for (const input of [saved, scratchFile("names", folded)]) {
    for (const format of textFormats) {
      const { stdout, stderr } = report(input, format);
      assert.deepEqual(selfCounts(stdout.replace(/ +$/gm, "")), expected);
      assert.doesNotMatch((stdout + stderr).replaceAll("\n", ""), /\p{Cc}/u);
    }
  }
  for (const line of ["<html>;a 1\n", '{"q"};a 1\n']) {
    assert.equal(report(scratchFile("looks-saved", line), "folded").stdout, line);
  }
});

test("colour is for terminals, unless NO_COLOR is set", needs("script"), () => {
  const onTerminal = (env) => {
    const command = ["script", "-qec", '"$PROGRAM" report -f flat "$SAMPLE"', "/dev/null"];
    const common = { PROGRAM: program, SAMPLE: sample, TERM: "xterm", NO_COLOR: "" };
    return tools.succeed(command, { env: { ...process.env, ...common, ...env } }).stdout;
  };
  assert.ok(onTerminal({}).includes("\x1b["));
  assert.ok(!onTerminal({ NO_COLOR: "1" }).includes("\x1b"));
});

test("a closed pipe is no error", needs("bash"), () => {
  const large = scratchFile("large", manyStacks(50_000));
  for (const format of [...textFormats, "folded"]) {
    const script = 'set -o pipefail; "$0" report --quiet -f "$1" "$2" | head -c 1';
    assert.equal(tools.succeed(["bash", "-c", script, program, format, large]).stderr, "");
  }
});

test("a stack 30,000 deep goes through every format and filter", () => {
  const deep = scratchFile("deep", `${"APP::A;APP::B;".repeat(15_000)}leaf 5\n`);
  for (const format of textFormats) {
    assert.deepEqual(selfCounts(report(deep, format).stdout), new Map([["leaf", 5]]));
  }
  assert.equal(report(deep, "folded", "--fold-recursion").stdout, "APP::A;APP::B;leaf 5\n");
  assert.equal(parseFolded(report(deep, "folded", "--invert").stdout)[0].frames.length, 30_001);
});

test("a write that fails leaves the earlier file, and the other outputs are written", () => {
  const cwd = scratch();
  fs.writeFileSync(path.join(cwd, "a.txt"), "earlier");
  const large = scratchFile("large", manyStacks(1000));
  const flags = ["report", "-o", "a.txt", "-o", "a.folded", large];
  const limited = ["sh", "-c", 'ulimit -f 32; exec "$@"', "sh", program, ...flags];
  const { status, stderr } = execute(limited, { cwd });
  assert.equal(status, 1);
  assert.match(stderr, /cannot write a\.txt: File too large/);
  assert.equal(read(cwd, "a.txt"), "earlier");
  assert.deepEqual(fs.readdirSync(cwd), ["a.folded", "a.txt"]);
});

test("a recording whose output cannot be written is saved elsewhere", () => {
  const env = { ...process.env, TMPDIR: scratch() };
  const cwd = scratch();
  fs.mkdirSync(path.join(cwd, "out"));
  const script = "rmdir out; i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done";
  const result = lispPerf(["run", "-o", "out/p.html", "--", "sh", "-c", script], { cwd, env });
  assert.equal(result.status, 125);
  const [, saved] = result.stderr.match(/cannot write out\/p\.html.*saved as (\S+)/);
  assert.equal(path.dirname(saved), env.TMPDIR);
  assert.ok(count(parseFolded(report(saved, "folded").stdout)) > 0);
});

test("--open gives the browser the full path as one word, or prints it", async () => {
  const browser = scratchFile(
    "browser",
    '#!/bin/sh\necho "$#:$1" > "$0.tmp"; mv "$0.tmp" "$0.log"',
  );
  fs.chmodSync(browser, 0o755);
  const name = "a $(b); c.html";
  const flags = ["report", "--quiet", "--open", "-o", "a.txt", "-o", name, sample];
  const { cwd } = lispPerfOk(flags, { env: { ...process.env, BROWSER: browser } });
  await tools.eventually(() => fs.existsSync(`${browser}.log`));
  assert.equal(read(`${browser}.log`), `1:${path.join(fs.realpathSync(cwd), name)}\n`);

  const without = lispPerfOk(flags, { env: { ...process.env, BROWSER: "", PATH: scratch() } });
  assert.ok(without.stderr.includes(path.join(fs.realpathSync(without.cwd), name)));
});

test("a real profile gives the same reports from json and html", sbcl.needs(), () => {
  const outputs = ["-o", "p.html", "-o", "p.txt"];
  const run = profile(sbcl.script(fixture("advice/printer.lisp")), outputs);
  assert.equal(report(run.saved, "flat").stdout, read(run.cwd, "p.txt"));
  assert.equal(report(run.saved, "folded").stdout, read(run.cwd, "p.folded"));
  const extras = ["--weights", "--thread-frames", "--show-foreign-address", "--offsets"];
  for (const format of [...textFormats, "folded"]) {
    for (const flags of [[], extras]) {
      const fromJson = report(run.saved, format, ...flags);
      const fromPage = report(path.join(run.cwd, "p.html"), format, ...flags);
      assert.equal(fromPage.stdout, fromJson.stdout);
      assert.equal(fromPage.stderr, fromJson.stderr);
    }
  }

  const expected = new Map();
  for (const { frames, count: samples } of run.stacks) {
    const name = frames.at(-1).replaceAll("；", ";");
    expected.set(name, (expected.get(name) ?? 0) + samples);
  }
  for (const format of textFormats) {
    const { stdout } = report(run.saved, format);
    assert.deepEqual(selfCounts(stdout), expected, format);
    assert.match(stdout, new RegExp(`^${count(run.stacks)} samples`, "m"));
  }
  const detailed = report(run.saved, "folded", ...extras.slice(1)).stdout;
  assert.equal(count(parseFolded(detailed)), count(run.stacks));
  assert.match(detailed, /^\[thread \d+ .*;ADVICE::CULPRIT\+0x[0-9a-f]+/m);
});
