// Running the program under test, and finding the Lisps and other tools that tests need.
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

export const source = path.resolve(path.dirname(fileURLToPath(import.meta.url)), "../../..");
export const program = path.resolve(process.env.LISP_PERF ?? path.join(source, "build/lisp-perf"));

/** Whether the program has AddressSanitizer, which makes it several times slower and larger. */
export const isSanitized = () => fs.readFileSync(program).includes("__asan_report_");

/** Options for a test that holds the program to a speed, which a sanitized build lacks. */
export function needsSpeed(options) {
  return isSanitized() ? { skip: "a sanitized build is too slow" } : options;
}

/** The path of a program on PATH, or undefined. */
export function which(name) {
  return (process.env.PATH ?? "")
    .split(":")
    .map((folder) => path.join(folder, name))
    .find((file) => fs.existsSync(file));
}

/** Options for test(): skips it, by name, unless each program is on PATH or each path exists. */
export function needs(...names) {
  const missing = names.find((name) => !(name.includes("/") ? fs.existsSync(name) : which(name)));
  return { skip: missing ? `${missing} was not found` : false };
}

/** A path in the folder of workloads and recordings that may stand beside the source tree. */
export function shared(relative) {
  return path.join(process.env.LISP_PERF_SHARED ?? path.join(source, "../shared"), relative);
}

/** A path under tests/fixtures. */
export function fixture(relative) {
  return path.join(source, "tests/fixtures", relative);
}

function lisp(label, kind, command, script) {
  return {
    label,
    kind,
    command,
    /** The command line that loads a file and exits. */
    script: (file) => [command, ...script(file)],
    /** Such as "SBCL 2.2.9". */
    version: () => succeed([command, "--version"]).stdout.match(/^\D*\d+(\.\d+)*/)[0],
    /** Options for test(), as from needs(). */
    needs: (...names) => (command ? needs(command, ...names) : { skip: `${label} was not found` }),
  };
}

const sbclScript = (file) => ["--script", file];

/** The SBCL on PATH, and the one that LISP_PERF_NEW_SBCL names. */
export const sbcls = [
  lisp("sbcl", "sbcl", which("sbcl"), sbclScript),
  lisp("newest sbcl (LISP_PERF_NEW_SBCL)", "sbcl", process.env.LISP_PERF_NEW_SBCL, sbclScript),
];
export const [sbcl] = sbcls;
/** The SBCLs that LISP_PERF_SBCLS names, with colons between their programs. */
export const listedSbcls = (process.env.LISP_PERF_SBCLS ?? "")
  .split(":")
  .filter(Boolean)
  .map((command) => lisp(command, "sbcl", path.resolve(command), sbclScript));
export const ccl = lisp("ccl", "ccl", which("ccl"), (file) => {
  return ["--no-init", "--batch", "--quiet", "--load", file, "--eval", "(ccl:quit)"];
});
export const ecl = lisp("ecl", "ecl", which("ecl"), (file) => ["--norc", "--shell", file]);

/** A new folder that anyone may use. It is removed when the process ends. */
export function scratch() {
  const folder = fs.mkdtempSync(path.join(scratchRoot(), "t"));
  fs.chmodSync(folder, 0o777);
  return folder;
}

let root;
function scratchRoot() {
  if (!root) {
    root = fs.mkdtempSync(path.join(os.tmpdir(), "lisp-perf-test-"));
    fs.chmodSync(root, 0o755);
    process.on("exit", () => fs.rmSync(root, { recursive: true, force: true }));
  }
  return root;
}

/** Writes a file in a new folder, and returns its path. */
export function scratchFile(name, contents) {
  const file = path.join(scratch(), name);
  fs.writeFileSync(file, contents);
  return file;
}

/** Runs a command line to its end, in a new folder unless `cwd` is given. Options: spawnSync's. */
export function execute([command, ...args], options = {}) {
  const cwd = options.cwd ?? scratch();
  const defaults = { encoding: "utf8", timeout: 300_000, maxBuffer: 1 << 30, input: "" };
  const result = spawnSync(command, args, { ...defaults, ...options, cwd });
  if (result.error && result.error.code !== "EPIPE") throw result.error;
  return { ...result, cwd };
}

/** The same, and the command must succeed. */
export function succeed(command, options) {
  const result = execute(command, options);
  assert.equal(result.status, 0, `${command.join(" ")}\n${result.stderr}`);
  return result;
}

export const lispPerf = (args, options) => execute([program, ...args], options);
export const lispPerfOk = (args, options) => succeed([program, ...args], options);

/**
 * Starts a command that is killed when test `t` ends. The result has `child`, the `stdout` and
 * `stderr` so far, `waitFor(pattern)` over both, and `ended`, a promise of {status, signal}.
 */
export function start(t, [command, ...args], options = {}) {
  const cwd = options.cwd ?? scratch();
  const child = spawn(command, args, { ...options, cwd });
  const running = { child, cwd, stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream]?.setEncoding("utf8").on("data", (text) => (running[stream] += text));
  }
  running.ended = new Promise((resolve) => {
    child.on("close", (status, signal) => resolve({ status, signal }));
  });
  const output = () => running.stdout + running.stderr;
  running.waitFor = (pattern) => eventually(() => output().match(pattern), output);
  t.after(() => child.kill("SIGKILL"));
  return running;
}

/** Waits until `check` returns something true, and returns that. */
export async function eventually(check, describe = () => String(check)) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline;) {
    const value = await check();
    if (value) return value;
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  assert.fail(`timed out: ${describe()}`);
}

/**
 * For a share or a count that chance, or a busy machine, can put out of its bounds. Gives the
 * result of `measure` to `check`, and measures once more if an assertion of `check` fails; the run
 * lists each such repeat. What must hold every time, such as that no name is wrong, is asserted in
 * `measure`, whose failure is final.
 */
export async function statistically(t, measure, check) {
  const first = await measure();
  try {
    check(first);
  } catch (error) {
    if (!(error instanceof assert.AssertionError)) throw error;
    t.diagnostic(`REPEATED ${t.name}: ${error.message.slice(0, 200)}`);
    check(await measure());
  }
}
