// Safe defaults: no output holds a secret, replaces an input, or is open to others in /tmp.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import zlib from "node:zlib";
import { startReady } from "./support/busy.mjs";
import { inImage } from "./support/image.mjs";
import * as support from "./support/lisp-perf.mjs";
import { startRaw } from "./support/mcp.mjs";
import { asNobody, needsNobody } from "./support/nobody.mjs";
import { lacksCurl, standIn } from "./support/pyroscope.mjs";

const { execute, lispPerf, lispPerfOk, program, sbcl, scratch, scratchFile, start } = support;

const MARKER = "XYZZY";
const URL = `pg://me:${MARKER}@db/shop?key=${MARKER}`;
const CLIENT = "203.0.113.77";
const env = { ...process.env, no_proxy: "*", SHOP_PASSWORD: MARKER };

const SERVER = `
(defun spin (seconds)
  (loop with end = (+ (get-internal-run-time) (* seconds internal-time-units-per-second))
        while (< (get-internal-run-time) end) do (dotimes (i 100000))))
(defun serve (seconds url client)
  (let ((threads (loop for name in (list url (format nil "worker-~a:4711" client))
                       collect (sb-thread:make-thread #'spin :name name :arguments seconds))))
    (print :ready)
    (finish-output)
    (mapc #'sb-thread:join-thread threads)))`;
const app = scratchFile("app.lisp", SERVER);
const server = (seconds) => [
  ...[sbcl.command, "--noinform", "--non-interactive", "--no-userinit", "--load", app],
  ...["--eval", `(funcall (lambda (&optional (url "${URL}")) (serve ${seconds} url "${CLIENT}")))`],
  ...["--end-toplevel-options", "--password", MARKER, `--db=${URL}`],
];

const formats = lispPerf(["report", "-f", "?"])
  .stderr.match(/formats are (.*)/)[1]
  .split(", ");
const unpacked = (bytes) => (bytes[0] === 0x1f ? zlib.gunzipSync(bytes) : bytes).toString("latin1");
const modeOf = (file) => fs.statSync(file).mode & 0o777;

/** The page's payload is plain JSON, so a search of its text would find what it holds. */
function assertKeepsSecret(output, what) {
  const text = unpacked(Buffer.from(output));
  assert.ok(text.length > 0, what);
  assert.ok(!text.toUpperCase().includes(MARKER), `${what} holds the secret`);
  return text;
}

function assertReportsKeepSecret(file) {
  for (const format of formats) {
    const report = ["report", "-f", format, "--thread-frames", file];
    const { stdout, stderr } = lispPerfOk(report, { encoding: "buffer", input: Buffer.of() });
    assertKeepsSecret(stdout, format);
    assertKeepsSecret(stderr, "the summary");
  }
  for (const format of ["flat", "html", "json"]) {
    assertKeepsSecret(lispPerfOk(["diff", "-f", format, file, file]).stdout, `diff's ${format}`);
  }
}

test("a secret in an argument, the environment or a URL is in no output", sbcl.needs(), () => {
  const outputs = ["p.json", "p.html", "p.json.gz", "p.pb.gz", "p.svg", "p.txt"];
  const run = ["run", ...outputs.flatMap((name) => ["-o", name]), "--", ...server(0.1)];
  const { cwd, stderr } = lispPerfOk(run, { env });
  assertKeepsSecret(stderr, "the summary");
  for (const name of outputs) {
    const text = assertKeepsSecret(fs.readFileSync(path.join(cwd, name)), name);
    assert.ok(text.includes(`--load ${app}`) || name === "p.svg", name);
  }
  const saved = JSON.parse(fs.readFileSync(path.join(cwd, "p.json")));
  assert.equal(saved.command, `${sbcl.command} --load ${app}`);
  assert.ok(saved.threads.some(({ name }) => name === "pg://me:***@db/shop?***"));

  // As an earlier release saved it.
  saved.command = `sbcl --script app.lisp --password ${MARKER} '${URL}'`;
  saved.notes = [`cannot open ${URL}`];
  saved.label_sets.push({ thread: URL });
  saved.tallies.labels.fill(saved.label_sets.length - 1);
  for (const thread of saved.threads) thread.name = URL;
  const old = scratchFile("old.json", JSON.stringify(saved));
  assertReportsKeepSecret(old);
  const whole = lispPerfOk(["report", "--full-command", "-f", "json", old]).stdout;
  assert.equal(JSON.parse(whole).command, saved.command);
  assertKeepsSecret(lispPerf(["report", URL]).stderr, "an error");
});

test("nor in a report of perf.data, whose header has it", sbcl.needs("perf"), () => {
  const record = ["perf", "record", "-qN", "-e", "cpu-clock:u", ...server(0.05)];
  const { cwd } = support.succeed(record, { env });
  const json = assertKeepsSecret(lispPerfOk(["report", "-f", "json"], { cwd }).stdout, "json");
  assert.match(JSON.parse(json).command, /perf\S* sbcl --load \S+app\.lisp$/);
});

test("nor in what the MCP server answers", sbcl.needs(), async (t) => {
  const mcp = startRaw(t, sbcl, ["--load", app, "--eval", `(defvar *url* "${URL}")`]);
  await mcp.call("sprof_start", {});
  await mcp.call("eval", { form: `(length (serve 0.2 *url* ""))` });
  assert.match((await mcp.call("sprof_report", {})).content[0].text, /SPIN/);
  await mcp.call("profile_flamegraph", { output_path: "p.svg" });
  assertKeepsSecret(mcp.stdout, "an answer");
  assertKeepsSecret(fs.readFileSync(path.join(mcp.cwd, "p.svg")), "the flame graph");
});

test("nor in a report from the REPL", sbcl.needs(), () => {
  const forms = `(setf (sb-thread:thread-name sb-thread:*current-thread*) "${URL}")
                 (defun work ()) (lisp-perf:profile work) (work) (lisp-perf:report :format :json)`;
  assert.match(assertKeepsSecret(inImage(sbcl, forms).stdout, "json"), /pg:..me:\*\*\*@db/);
});

const needsPush = lacksCurl ? { skip: "no libcurl" } : sbcl.needs();

test("nor in a period or a push, which has no client's address either", needsPush, async (t) => {
  const { requests, url } = await standIn(t);
  const { pid } = await startReady(t, server(60), { env });
  const shared = scratch();
  fs.chmodSync(shared, 0o1777);
  const folder = path.join(shared, "periods");
  const flags = ["--every", "0.1", "--thread-frames", "--push", url, "-o", folder];
  const profiler = start(t, [program, "attach", ...flags, String(pid)], { env });
  const bodies = () => requests.map(({ body }) => unpacked(body)).join();
  await support.eventually(() => bodies().includes("[thread worker-*:*]"));
  profiler.child.kill("SIGTERM");
  assert.equal((await profiler.ended).status, 0, profiler.stderr);

  assertKeepsSecret(JSON.stringify(requests) + bodies() + profiler.stderr, "a push");
  assert.ok(!bodies().includes(CLIENT));
  assert.equal(modeOf(folder), 0o700);
  for (const file of fs.readdirSync(folder).map((name) => path.join(folder, name))) {
    assertKeepsSecret(fs.readFileSync(file), "a period");
    assert.equal(modeOf(file), 0o600);
  }

  const { status, stderr } = lispPerf(["attach", "-f", "flat", "-o", app, String(pid)]);
  assert.equal(status, 2);
  assert.match(stderr, /would replace a file that the process was started with/);
});

const STACKS = "main;work 3\n";
const stacks = scratchFile("in.folded", STACKS);

test("no output replaces an input, however either is spelled", () => {
  const cwd = scratch();
  const names = ["in.folded", "m.txt", "app.lisp", "profile.html", "perf.data", "folder/data"];
  fs.mkdirSync(path.join(cwd, "folder"));
  for (const name of names) fs.writeFileSync(path.join(cwd, name), STACKS);
  fs.symlinkSync("in.folded", path.join(cwd, "soft.txt"));
  fs.linkSync(path.join(cwd, "in.folded"), path.join(cwd, "hard.txt"));
  for (const words of [
    "report in.folded -o ./folder/../in.folded",
    "report in.folded -o soft.txt",
    "report soft.txt -o hard.txt",
    "report profile.html",
    "report -f flat -o perf.data",
    "report folder -f flat -o folder/data",
    "report --map m.txt -o m.txt in.folded",
    "report - -o in.folded < in.folded",
    "report in.folded -o m.txt >> m.txt",
    "diff m.txt in.folded -o hard.txt",
    "diff - m.txt -o hard.txt < in.folded",
    "run -f flat -o app.lisp -- touch started --script app.lisp",
    `run -f flat -o app.lisp -- touch started '(load "app.lisp")'`,
    "run -o new.json -- touch started --result=./new.json",
    "run -o m.txt -- touch started < m.txt",
  ]) {
    const { status, stderr } = execute(["sh", "-c", `"$0" ${words}`, program], { cwd });
    assert.equal(status, words.startsWith("run") ? 125 : 2, words);
    assert.match(stderr, /would replace/, words);
  }
  for (const name of names) assert.equal(fs.readFileSync(path.join(cwd, name), "utf8"), STACKS);
  assert.ok(!fs.existsSync(path.join(cwd, "started")));
});

test("nor a source file that the program turned out to load", sbcl.needs(), () => {
  const TMPDIR = scratch();
  const main = scratchFile("main.lisp", `(load "${app}") (spin 0.05)`);
  const run = ["run", "-f", "flat", "-o", app, "--", ...sbcl.script(main)];
  const { stderr } = lispPerf(run, { env: { ...env, TMPDIR } });
  assert.match(stderr, /would replace the input \S+app\.lisp.* the profile is saved as/);
  assert.equal(fs.readFileSync(app, "utf8"), SERVER);
});

test("a file that is replaced keeps its owner, group and mode", needsNobody(), () => {
  const identity = (file) => [fs.statSync(file).uid, fs.statSync(file).gid, modeOf(file)];
  for (const [writer, owner] of [
    [[program], 65534],
    [asNobody(), 0],
  ]) {
    const file = scratchFile("out.folded", "longer than what takes its place\n");
    fs.chownSync(file, owner, owner);
    fs.chmodSync(file, 0o646);
    support.succeed([...writer, "report", "-o", file, stacks]);
    assert.deepEqual(identity(file), [owner, owner, 0o646]);
    assert.equal(fs.readFileSync(file, "utf8"), STACKS);
  }
});

test("a file in a shared folder is for its owner alone", () => {
  const cwd = scratch();
  fs.chmodSync(cwd, 0o1777);
  fs.writeFileSync(path.join(cwd, "old.json"), "", { mode: 0o644 });
  lispPerfOk(["report", "-o", "new.json", "-o", "old.json", stacks], { cwd });
  for (const name of ["new.json", "old.json"]) assert.equal(modeOf(path.join(cwd, name)), 0o600);
});
