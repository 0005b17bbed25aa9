// Fresh recordings of native programs and of Node, beside what perf itself reads from them.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import {
  eventually,
  fixture,
  lispPerf,
  lispPerfOk,
  program,
  scratch,
  scratchFile,
  start,
  succeed,
} from "./support/lisp-perf.mjs";
import {
  compileBranches,
  needsPerf,
  perfRecord,
  perfReport,
  record,
  report,
  userClock,
} from "./support/perf.mjs";
import { count, parseFolded, percent, self, total } from "./support/stacks.mjs";

const native = needsPerf("cc");

let compiled, recorded;
const branches = () => (compiled ??= compileBranches());
const plainRecording = () => (recorded ??= record([...userClock, "-g"], [branches()]).file);

/** Checks the total, and each symbol of the modules that match. */
function assertSameCounts(stacks, rows, modules = /^branches$/) {
  const samples = (some) => some.reduce((sum, row) => sum + row.samples, 0);
  const named = rows.filter((row) => modules.test(row.module) && !/^(0x)?0{6}/.test(row.symbol));
  assert.ok(named.length > 0, "perf named nothing");
  for (const { symbol } of named) {
    assert.equal(self(stacks, symbol), samples(rows.filter((r) => r.symbol === symbol)), symbol);
  }
  assert.equal(
    count(stacks, (frames) => !frames.includes("[lost]")),
    samples(rows),
  );
}

function assertWholeStacks(stacks) {
  const inHeavy = stacks.filter(({ frames }) => frames.at(-1) === "heavy");
  const isWhole = (frames) => /(^|;)main(;descend;(heavy|medium|light))+$/.test(frames.join(";"));
  assert.ok(percent(inHeavy, isWhole) > 90);
}

for (const flags of ["-g", "-g -z", "-g -c 250000", "-g -d -W --sample-cpu --buildid-mmap"]) {
  test(`perf record ${flags} gives perf's counts`, native, () => {
    const { file } = record([...userClock, ...flags.split(" ")], [branches()]);
    const { stacks } = report(file);
    assertSameCounts(stacks, perfReport(file)[0]);
    assertWholeStacks(stacks);
  });
}

test("copies of the stack are unwound without frame pointers", native, () => {
  const flags = [...userClock, "-F", "999", "--call-graph", "dwarf"];
  const { file } = record(flags, [compileBranches(["-fomit-frame-pointer"])]);
  const { stacks } = report(file);
  assertSameCounts(stacks, perfReport(file)[0]);
  assertWholeStacks(stacks);
});

for (const flags of ["-g", "-g -z"]) {
  test(`perf record ${flags} is read from a pipe`, native, () => {
    const recorder = [...perfRecord, ...userClock, flags, "-o -", branches()].join(" ");
    const script = `${recorder} | tee kept | "$0" report -f folded -`;
    const { stdout, cwd } = succeed(["sh", "-c", script, program]);
    assertSameCounts(parseFolded(stdout), perfReport(path.join(cwd, "kept"))[0]);
  });
}

test("a whole file may come through a pipe", native, () => {
  const input = fs.readFileSync(plainRecording());
  assert.deepEqual(report("-", [], { input }).stacks, report(plainRecording()).stacks);
});

test("Ctrl-C ends a piped recording, and the report is still written", native, async (t) => {
  const input = succeed([...perfRecord, ...userClock, "-o", "-", branches()], { encoding: null });
  const reader = start(t, [program, "report", "-f", "folded", "-"]);
  reader.child.stdin.write(input.stdout);
  const status = () => fs.readFileSync(`/proc/${reader.child.pid}/status`, "utf8");
  await eventually(() => /^SigCgt:.*[2367abef]$/m.test(status()));
  reader.child.kill("SIGINT");
  reader.child.stdin.end();
  assert.equal((await reader.ended).status, 0, reader.stderr);
  assert.ok(self(parseFolded(reader.stdout), "heavy") > 0);
});

test("--event chooses by name or by index", native, () => {
  const events = "major-faults:u,cpu-clock/period=300000/u,task-clock/period=700000/u";
  const { file } = record(["-e", events], [branches()]);
  const [cpu, task] = perfReport(file).slice(-2);
  assertSameCounts(report(file, ["--event", "cpu-clock"]).stacks, cpu);
  assertSameCounts(report(file, ["--event", "2"]).stacks, task);
  const { saved, stacks, stderr } = report(file);
  assert.equal(saved.events.length, 3);
  assert.equal(count(stacks), saved.events.find((event) => event.samples).samples);
  assert.match(stderr, /several events.*--event/);
  const refused = lispPerf(["report", "--event", "cycles", file]);
  assert.equal(refused.status, 2);
  assert.match(refused.stderr, /has no event "cycles".*2 task-clock/);
});

test("a saved profile keeps all events, and -e chooses when it is read", native, () => {
  for (const events of [
    "cpu-clock/period=300000/u,task-clock/period=700000/u",
    "{cpu-clock:u,task-clock:u}:S",
  ]) {
    const { file, cwd } = record(["-e", events], [branches()]);
    lispPerfOk(["report", "-o", "all.json", "-o", "all.html", file], { cwd });
    const output = (...words) => lispPerfOk(words, { cwd }).stdout;
    for (const event of ["cpu-clock", "task-clock"]) {
      const stacksIn = (input) => output("report", "-e", event, "--weights", "-f", "folded", input);
      assert.notEqual(stacksIn(file), "");
      assert.equal(stacksIn("all.json"), stacksIn(file));
      assert.equal(stacksIn("all.html"), stacksIn(file));
      const { before, after } = JSON.parse(
        output("diff", "-e", event, "-f", "json", file, "all.json"),
      ).whole;
      assert.deepEqual(after, before);
    }
    const { stderr } = lispPerfOk(["report", "-e", "task-clock", "all.json"], { cwd });
    assert.doesNotMatch(stderr, /this is cpu-clock/);
  }
});

test("a member of a group is reported from its leader's samples", native, () => {
  const { file } = record(["-e", "{cpu-clock:u,task-clock:u}:S"], [branches()]);
  assertSameCounts(report(file, ["--event", "task-clock"]).stacks, perfReport(file)[1]);
});

test("weights are the sums of the periods", native, () => {
  const { file } = record([...userClock, "-c", "250000"], [branches()]);
  const weights = report(file, ["--weights"]).stacks;
  assert.equal(count(weights), 250000 * count(report(file).stacks));
});

test("the threads of a process that was already running keep its mappings", native, (t) => {
  const { child } = start(t, [branches(), "100000000"]);
  const { file } = record([...userClock, "-g", "-p", String(child.pid)], ["sleep", "1"]);
  assertSameCounts(report(file).stacks, perfReport(file)[0]);
});

test("--pid and --comm keep one of several processes", native, () => {
  const { file, stdout } = record(userClock, [
    "sh",
    "-c",
    'cp "$0" other; ./other & echo $!; "$0"; wait',
    branches(),
  ]);
  const samples = (...flags) => self(report(file, flags).stacks, "heavy");
  const other = samples("--pid", stdout.trim());
  assert.ok(other > 0 && other < samples());
  assert.equal(samples("--tid", `1,${stdout.trim()}`), other);
  assert.equal(samples("--comm", "branches"), samples() - other);
  assert.equal(lispPerf(["report", "--pid", "12x", file]).status, 2);
});

test(
  "a rebuilt program gives no names, unless --symfs or perf's cache has the old one",
  native,
  () => {
    const [binary, home, root] = [compileBranches(), scratch(), scratch()];
    const env = { ...process.env, HOME: home };
    const { file } = record(userClock, [binary]);
    const expected = self(report(file).stacks, "heavy");
    succeed(["perf", "buildid-cache", "--add", binary], { env });
    fs.cpSync(binary, path.join(root, binary));
    fs.rmSync(binary);
    fs.copyFileSync(compileBranches(["-O2"]), binary);
    assert.ok(expected > 0);
    assert.equal(total(report(file).stacks, "heavy"), 0);
    assert.equal(self(report(file, ["--symfs", root]).stacks, "heavy"), expected);
    assert.equal(self(report(file, [], { env }).stacks, "heavy"), expected);
  },
);

test("kernel frames get perf's names", native, (t) => {
  if (process.getuid() !== 0 || /^0+ /.test(succeed(["head", "-1", "/proc/kallsyms"]).stdout)) {
    return t.skip("the kernel's addresses are hidden");
  }
  const copy = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50"];
  const { file } = record(["-e", "cpu-clock:k", "-g"], copy);
  assertSameCounts(report(file).stacks, perfReport(file)[0], /kernel/);
});

test("Node's perf map gives perf's counts, from /tmp or from --map", needsPerf(), (t) => {
  const node = [process.execPath, "--perf-basic-prof", fixture("perf-data/spin.mjs")];
  const { file, stdout } = record([...userClock, "-g"], node);
  const map = `/tmp/perf-${parseInt(stdout)}.map`;
  t.after(() => fs.rmSync(map, { force: true }));
  const [rows] = perfReport(file);
  assertSameCounts(report(file).stacks, rows, /JIT|\.map$/);
  const moved = scratchFile("moved.map", fs.readFileSync(map));
  fs.rmSync(map);
  assertSameCounts(report(file, ["--map", moved]).stacks, rows, /JIT|\.map$/);
  fs.appendFileSync(moved, "0 7fffffffffff everything\n");
  assert.match(report(file, ["--map", moved]).stderr, /\d samples.*later/);
});

test("a file that is cut short gives its whole samples and a warning", native, () => {
  const whole = fs.readFileSync(plainRecording());
  const middle = Number(whole.readBigUInt64LE(40) + whole.readBigUInt64LE(48) / 2n) | 1;
  const { stacks, stderr } = report(scratchFile("cut.data", whole.subarray(0, middle)));
  const [, kept] = stderr.match(
    /cut\.data: ends inside a record at byte .*; kept ([\d,]+) samples/,
  );
  assert.equal(count(stacks), Number(kept.replaceAll(",", "")));
  assert.ok(self(stacks, "heavy") > 0 && count(stacks) < count(report(plainRecording()).stacks));
});

test("a killed perf record leaves a file that can be read", native, async (t) => {
  const { child } = start(t, [branches(), "100000000"]);
  const recorder = start(t, [...perfRecord, ...userClock, "-g", "-m", "8", "-p", `${child.pid}`]);
  const file = path.join(recorder.cwd, "perf.data");
  await eventually(() => fs.statSync(file, { throwIfNoEntry: false })?.size > 100_000);
  recorder.child.kill("SIGKILL");
  await recorder.ended;
  const { stacks, stderr } = report(file);
  assert.match(stderr, /was perf record killed/);
  assert.ok(self(stacks, "heavy") > 0);
});

test("a damaged header gets one line with the cause, and no output", () => {
  const contents = { "cut short": "PERFILE2\x68\0\0\0\0\0\0\0", "first version": "PERFFILE" };
  for (const [cause, text] of Object.entries(contents)) {
    const { status, stderr, cwd } = lispPerf(["report", scratchFile("bad.data", text)]);
    assert.equal(status, 1);
    assert.match(stderr, new RegExp(`^lisp-perf: .*bad\\.data: .*${cause}.*\n$`));
    assert.deepEqual(fs.readdirSync(cwd), []);
  }
});

test("a folder of --threads is read whole, or says what it lacks", native, () => {
  const { file } = record([...userClock, "-g", "-z", "--threads"], [branches()]);
  const samples = perfReport(file)[0].reduce((sum, row) => sum + row.samples, 0);
  for (const name of [file, path.join(file, "data")]) {
    assert.equal(count(report(name).stacks), samples);
  }
  const parts = fs.readdirSync(file).filter((name) => name !== "data");
  fs.appendFileSync(path.join(file, parts[0]), "cut");
  assert.match(report(file).stderr, new RegExp(`${parts[0]}: ends inside a record`));
  for (const part of parts) fs.rmSync(path.join(file, part));
  const { status, stderr } = lispPerf(["report", file]);
  assert.equal(status, 1);
  assert.match(stderr, /lacks the files data.0/);
});
