// Running two commands in turn. bench/compare.bench.mjs measures how often the verdict is right.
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
  sbcl,
  scratch,
  start,
  statistically,
} from "./support/lisp-perf.mjs";

/** Some tens of milliseconds of CPU time. */
const WORK = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done";
const read = (cwd, name) => fs.readFileSync(path.join(cwd, name), "utf8");

test("the commands take turns after a warm-up, with no input and unseen output", () => {
  const command = (name) => `cat >>log; printf ${name} >>log; seq 50000; echo noise >&2; ${WORK}`;
  const temporary = scratch();
  const options = { input: "typed", env: { ...process.env, TMPDIR: temporary } };
  const words = ["compare", "--runs", "3", "-f", "json", command("a"), command("b")];
  const { stdout, stderr, cwd } = lispPerfOk(words, options);
  assert.equal(read(cwd, "log"), "ab" + "ab" + "ba" + "ab");
  assert.equal(JSON.parse(stdout).runs, 3);
  assert.doesNotMatch(stdout, />>log/, "a command may hold secrets");
  assert.match(stderr, /^lisp-perf: run 3 of 3: [\d.]+ m?s, [\d.]+ m?s$/m);
  assert.doesNotMatch(stderr, /^noise/m);
  assert.deepEqual([...fs.readdirSync(cwd), ...fs.readdirSync(temporary)], ["log"]);
});

test("it finds the function that is slower, and ignores a slow first run", sbcl.needs(), (t) => {
  const lisp = sbcl.script(fixture("reports/three.lisp")).join(" ");
  const once = `[ -e built ] || { touch built; ROUNDS=30 ${lisp}; }`;
  const commands = [`${once}; ROUNDS=4 ${lisp}`, `ROUNDS=4 EXTRA=400 ${lisp}`];
  const words = ["compare", "-q", "--fail-above", "20", "-f", "json", ...commands];
  return statistically(
    t,
    () => lispPerf(words),
    ({ status, stdout, stderr }) => {
      assert.equal(status, 1, stderr);
      assert.match(stderr, /THREE::SECOND-PART grew by/);
      const { sentence, runs, whole } = JSON.parse(stdout);
      assert.match(sentence, /^THREE::SECOND-PART is slower/);
      assert.ok(runs >= 6 && whole.after > 1.5 * whole.before, stdout);
    },
  );
});

test("a command that fails ends it, with the end of its output and no report", () => {
  const failing = "seq 100000; printf 'last \\033[2Jwords'; exit 7";
  const { status, stderr, cwd } = lispPerf(["compare", "-o", "out.json", WORK, failing]);
  assert.equal(status, 1);
  assert.match(stderr, /100000\nlast +\[2Jwords\n.*the second command, warm-up: .*status 7\n$/);
  assert.ok(stderr.length < 20_000);
  assert.deepEqual(fs.readdirSync(cwd), []);
  assert.match(lispPerf(["compare", "no-such-program", "true"]).stderr, /not found[^]*status 127/);
  assert.match(lispPerf(["compare", "kill -KILL $$", "true"]).stderr, /ended by a signal/);
});

test("a Lisp that ends in its debugger has failed, whatever its status", sbcl.needs(), () => {
  const broken = `${sbcl.command} --no-userinit --eval '(error "no such order")'`;
  const { status, stderr } = lispPerf(["compare", broken, WORK]);
  assert.equal(status, 1);
  assert.match(
    stderr,
    /no such order[^]*the first command, warm-up: the Lisp entered its debugger/,
  );
});

test("-e wall counts a wait once, and not the shell's wait for it too", () => {
  const words = ["compare", "--runs", "1", "-e", "wall", "-f", "json", "sleep 0.1", "sleep 0.1"];
  const { stdout } = lispPerfOk(words);
  assert.ok(JSON.parse(stdout).whole.after > 50e6, stdout);
  assert.doesNotMatch(stdout, /wait4|waitpid/);
});

test("what cannot be compared is refused early", () => {
  const short = lispPerf(["compare", "-F", "10", "true", "true"]);
  assert.equal(short.status, 1);
  assert.match(short.stderr, /too short to compare/);
  for (const words of [
    ["-f", "svg"],
    ["--where", "x"],
    ["--runs", "0"],
    ["-o", "data.json"],
  ]) {
    const { status, cwd } = lispPerf(["compare", ...words, "touch ran data.json", "true"]);
    assert.equal(status, 2, words.join(" "));
    assert.deepEqual(fs.readdirSync(cwd), []);
  }
});

test("Ctrl-C ends the command, and the runs so far are reported", async (t) => {
  const hang = "trap '' INT TERM; echo $$ >pid.new; mv pid.new pid; exec sleep 600";
  const first = `echo >>count; if [ $(wc -l <count) = 4 ]; then ${hang}; fi; ${WORK}`;
  const running = start(t, [program, "compare", "--fail-above", "20", first, WORK]);
  await eventually(() => fs.existsSync(path.join(running.cwd, "pid")));
  running.child.kill("SIGINT");
  assert.equal((await running.ended).signal, "SIGINT");
  assert.match(running.stdout, /^Before: the first command, .* in 2 runs$/m);
  const command = `/proc/${read(running.cwd, "pid").trim()}/exe`;
  await eventually(() => !fs.existsSync(command));
});
