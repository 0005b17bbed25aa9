// lisp-perf inject, judged by what the real perf report makes of the copy.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import {
  ecl,
  fixture,
  lispPerf,
  lispPerfOk,
  program,
  sbcl,
  scratch,
  scratchFile,
  start,
  succeed,
} from "./support/lisp-perf.mjs";
import { needsPerf, perfRecord, perfReport, record, userClock } from "./support/perf.mjs";

const sum = (rows) => rows.reduce((samples, row) => samples + row.samples, 0);
const isNamed = (row) => !row.symbol.startsWith("0x");
const isFromMap = (row) => /^\[JIT\]|^perf-\d+\.map$/.test(row.module);

let saved;
function application() {
  saved ??= succeed(sbcl.script(fixture("perf-data/application.lisp"))).cwd;
  return path.join(saved, "application");
}

/** Records a copy of the application, which has a map until test `t` ends. */
async function recordApplication(t, flags, output) {
  const cwd = scratch();
  fs.linkSync(application(), path.join(cwd, "application"));
  const perf = [...perfRecord, ...userClock, ...flags].join(" ");
  const command = `exec 3>&1; ${perf} -- sh -c 'exec ./application >&3' ${output}`;
  const running = start(t, ["sh", "-c", command], { cwd });
  const [, pid] = await running.waitFor(/READY (\d+)\n/);
  t.after(() => fs.rmSync(`/tmp/perf-${pid}.map`, { force: true }));
  lispPerfOk(["map", pid]);
  running.child.stdin.end("\n");
  assert.equal((await running.ended).status, 0, running.stderr);
  return cwd;
}

for (const [kind, flags, output = ""] of [
  ["a plain file", []],
  ["a compressed file with build IDs in its mappings", ["-z", "--buildid-mmap"]],
  ["a pipe", ["-o", "-"], ">perf.data"],
  ["a folder", ["--threads"]],
]) {
  test(`perf names a saved application from ${kind}`, needsPerf("sbcl"), async (t) => {
    const cwd = await recordApplication(t, flags, output);
    const copy = scratchFile("copy.data", "an earlier file, which anyone may read");
    lispPerfOk(["inject", "-o", copy, "perf.data"], { cwd });
    assert.equal(fs.statSync(copy).mode & 0o777, 0o600);
    const [before, after] = [path.join(cwd, "perf.data"), copy].map((file) => perfReport(file)[0]);
    assert.equal(sum(after), sum(before));

    const inFile = (rows) => rows.filter((row) => row.module === "application");
    const bare = sum(inFile(before).filter((row) => !isNamed(row)));
    const fromMap = after.filter(isFromMap);
    assert.ok(sum(fromMap) > bare / 2 && bare > 20, `${sum(fromMap)} of ${bare}`);
    assert.ok(sum(fromMap.filter(isNamed)) >= 0.95 * sum(fromMap));
    assert.ok(fromMap.some((row) => /MERGE-LISTS/.test(row.symbol)));
    const runtime = (rows) => sum(inFile(rows).filter(isNamed));
    assert.ok(runtime(before) > 0);
    assert.equal(runtime(after), runtime(before));

    const moved = path.join(scratch(), "moved.data");
    fs.rmSync(path.join(cwd, "application"));
    lispPerfOk(["inject", "-o", moved, "perf.data"], { cwd });
    assert.ok(fs.readFileSync(moved).equals(fs.readFileSync(copy)), "the binary is not needed");
  });
}

test("perf names what ECL has compiled", { skip: ecl.needs().skip || needsPerf().skip }, (t) => {
  const source = scratchFile(
    "spin.lisp",
    `(compile (defun spin (n) (declare (fixnum n) (optimize (safety 0)))
       (let ((x 1)) (declare (fixnum x)) (dotimes (i n x) (setf x (logxor (ash x -1) i))))))
     (spin 50000000)`,
  );
  const noted = ["sh", "-c", 'echo $$ >pid; exec "$@"', "sh", program, "exec", "--"];
  const { cwd } = record([...userClock, "-F", "999"], [...noted, ...ecl.script(source)]);
  const pid = parseInt(fs.readFileSync(path.join(cwd, "pid"), "utf8"));
  t.after(() => succeed(["rm", "-f", `/tmp/perf-${pid}.map`, `/tmp/lisp-perf-${pid}.dump`]));
  lispPerfOk(["inject", "-o", "copy.data"], { cwd });
  const [rows] = perfReport(path.join(cwd, "copy.data"));
  assert.ok(rows.some((row) => row.symbol === "COMMON-LISP-USER::SPIN"));
});

test("the input is never replaced, and a C program's is not changed", needsPerf(), () => {
  const { cwd, file } = record(userClock, ["true"]);
  const original = fs.readFileSync(file);
  fs.symlinkSync("perf.data", path.join(cwd, "link"));
  for (const words of [["perf.data"], ["link", "./perf.data"], ["perf.data", "-"]]) {
    const input = fs.openSync(file);
    const options = { cwd, input: undefined, stdio: [input, "pipe", "pipe"] };
    const { status, stderr } = lispPerf(["inject", "-o", ...words], options);
    fs.closeSync(input);
    assert.equal(status, 2);
    assert.match(stderr, /would replace the input/);
  }
  assert.ok(fs.readFileSync(file).equals(original));
  const piped = lispPerfOk(["inject", "-o", "-", "-"], { input: original, encoding: "buffer" });
  assert.ok(piped.stdout.equals(original));
  assert.match(String(piped.stderr), /has no Lisp code/);
});

test("what is no recording is refused, and leaves no copy", () => {
  const { status, stderr, cwd } = lispPerf(["inject", "-o", "copy", scratchFile("a", "a;b 1\n")]);
  assert.equal(status, 1);
  assert.match(stderr, /is not a perf.data file/);
  assert.deepEqual(fs.readdirSync(cwd), []);
});
