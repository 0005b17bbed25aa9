// The tools of `lisp-perf mcp`, through the official SDK's client.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ccl, ecl, sbcl, sbcls } from "./support/lisp-perf.mjs";
import { eventually, fixture, lispPerfOk, scratchFile } from "./support/lisp-perf.mjs";
import { connect, needsSdk } from "./support/mcp.mjs";
import { count, parseFolded } from "./support/stacks.mjs";

const fixedError = (text, type) => ({
  code: -32000,
  message: new RegExp(`${text}$`),
  data: { type },
});
const noData = fixedError("No profiling data available", "NO_DATA");
const invalidFormat = fixedError("Invalid report format", "INVALID_FORMAT");

const callsIn = ({ functions }) => Object.fromEntries(functions.map((f) => [f.name, f.calls]));

async function assertFails(pending, pattern) {
  const result = await pending;
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, pattern);
}

for (const lisp of [...sbcls, ccl]) {
  test(`${lisp.label}: start, run, stop, report, draw and reset`, needsSdk(lisp), async (t) => {
    const { cwd, call, ok, evaluate } = await connect(t, lisp);
    await assert.rejects(call("profile_report"), noData);
    await ok("profile_start", { functions: ["my-app:compute", "MY-APP::HELPER"] });
    await ok("sprof_start");
    assert.deepEqual((await evaluate("(my-app:spin 0.5) (my-app:run 100)")).values, ["15150"]);
    await ok("profile_stop");
    await evaluate("(my-app:run 5)");

    const flat = await ok("profile_report");
    assert.deepEqual(callsIn(flat), { "MY-APP:COMPUTE": 100, "MY-APP::HELPER": 300 });
    assert.match(flat.text, /Function +Calls +%time +Sec\/Call/);
    for (const format of ["callers", "callees", "graph"]) {
      const { text } = await ok("profile_report", { format });
      assert.match(text, /\b300\b/);
      assert.notEqual(text, flat.text);
    }
    await assert.rejects(call("profile_report", { format: "pie" }), invalidFormat);

    const sampled = await ok("sprof_report");
    assert.match(sampled.text, /^You are spending \d+% of your time in MY-APP::CHURN/);
    assert.ok(sampled.samples > 50);
    assert.equal(
      (await ok("profile_flamegraph", { output_path: "a.svg" })).samples,
      sampled.samples,
    );
    await ok("profile_flamegraph", { output_path: "a.svg", sample_count: 40 });
    const drawing = fs.readFileSync(path.join(cwd, "a.svg"), "utf8");
    assert.match(drawing, /<title>all \(40 samples.*<title>MY-APP::CHURN /s);

    await ok("profile_reset");
    await assert.rejects(call("profile_report"), noData);
    await assert.rejects(call("sprof_report"), noData);
    await assert.rejects(call("profile_flamegraph", { output_path: "b.svg" }), noData);
    assert.deepEqual(fs.readdirSync(cwd), ["a.svg"]);
  });

  test(`${lisp.label}: reports need no stop, and stop nothing`, needsSdk(lisp), async (t) => {
    const { ok, evaluate } = await connect(t, lisp);
    await ok("profile_start", { package: "my-app" });
    await ok("sprof_start");
    await evaluate("(my-app:spin 0.1) (my-app:run 2)");
    assert.equal(callsIn(await ok("profile_report"))["MY-APP:COMPUTE"], 2);
    const first = await ok("sprof_report");

    const later = `(defun later () (my-app:spin 0.2) (my-app:run 3) nil)`;
    await ok("load", { path: scratchFile("[later]*.lisp", `${later} (compile 'later) (later)`) });
    assert.equal(callsIn(await ok("profile_report"))["MY-APP:COMPUTE"], 5);
    const second = await ok("sprof_report", { format: "tree" });
    assert.ok(second.samples > first.samples + 20);
    assert.match(second.text, /USER::LATER/);
  });

  test(`${lisp.label}: errors come back as results`, needsSdk(lisp), async (t) => {
    const { call, evaluate } = await connect(t, lisp);
    const fails = (form, pattern) => assertFails(call("eval", { form }), pattern);
    await fails('(princ "before") (error "no ~a" "luck")', /^before\nError: SIMPLE-ERROR: no luck/);
    await fails("(my-app:run 1", /END-OF-FILE/);
    await fails("(break)", /Error/);
    await fails('#+sbcl (sb-ext:disable-debugger) (error "again")', /^Error: SIMPLE-ERROR: again/);
    await fails("(abort)", /Aborted/);
    await fails("(read-line)", /END-OF-FILE/);
    await fails("(labels ((f (n) (1+ (f n)))) (f 0))", /stack/i);
    await assertFails(call("load", { path: "absent.lisp" }), /absent\.lisp/);
    await evaluate(
      `#+sbcl (sb-thread:join-thread (sb-thread:make-thread (lambda () (error "x"))) :default nil)
       #+ccl (ccl:join-process (ccl:process-run-function "t" (lambda () (error "x"))))`,
    );
    assert.deepEqual((await evaluate("(in-package :my-app) (floor 7 2)")).values, ["3", "1"]);
    assert.deepEqual((await evaluate("'#1=(helper . #1#)")).values, ["#1=(HELPER . #1#)"]);
    assert.deepEqual((await evaluate('(format nil "λ𝔽~c" (code-char 0))')).values, ['"λ𝔽?"']);
  });

  test(`${lisp.label}: an endless form can be cancelled`, needsSdk(lisp), async (t) => {
    const { client, cwd, call, evaluate } = await connect(t, lisp);
    const begin = '(close (open "begun" :direction :output))';
    for (const loop of [
      "(loop (ignore-errors (print 1)))",
      "(unwind-protect (sleep 1e6) (loop))",
    ]) {
      const controller = new AbortController();
      const pending = call("eval", { form: begin + loop }, { signal: controller.signal });
      await eventually(() => fs.existsSync(path.join(cwd, "begun")));
      fs.rmSync(path.join(cwd, "begun"));
      await client.ping();
      controller.abort();
      await assert.rejects(pending);
      assert.equal((await evaluate("(+ 1 2)")).text, "3");
    }
  });
}

for (const lisp of sbcls) {
  test(`${lisp.label}: max_samples and interval take effect`, needsSdk(lisp), async (t) => {
    const { ok, evaluate } = await connect(t, lisp);
    const sample = async (given, seconds) => {
      await ok("sprof_start", given);
      await evaluate(`(my-app:spin ${seconds})`);
      return ok("sprof_report");
    };
    assert.equal((await sample({ max_samples: 25 }, 0.3)).samples, 25);
    await evaluate("(my-app:spin 0.05)");
    assert.match((await ok("sprof_report")).text, /stopped at max_samples.*\n25 samples/s);
    const [fine, coarse] = [await sample({}, 0.5), await sample({ interval: 0.02 }, 0.5)];
    assert.ok(coarse.samples >= 5 && fine.samples > 5 * coarse.samples, coarse.text + fine.text);
  });
}

test("reports give own time and libraries, and annotate the lines", needsSdk(sbcl), async (t) => {
  const { call, ok, evaluate } = await connect(t, sbcl);
  await assert.rejects(call("annotate"), noData);
  await evaluate("(defpackage :outer (:use :cl)) (defun outer::main () (list (my-app:spin 0.2)))");
  await ok("sprof_start");
  await evaluate("(outer::main)");
  const { verdict, own_time: units, libraries, text } = await ok("sprof_report");
  assert.equal(verdict, text.split("\n")[0]);
  const { name, file, line, percent } = units[0];
  assert.deepEqual([name, file], ["MY-APP::CHURN", fixture("mcp/app.lisp")]);
  assert.ok(percent > 50 && line > 20 && line < 26, text);
  assert.equal(libraries[0].name, "your code");

  const theirs = await ok("sprof_report", { own: ["outer"] });
  assert.match(theirs.verdict, / in OUTER::MAIN$/);
  assert.equal(theirs.own_time[0].calls[0].name, "MY-APP:SPIN");
  assert.equal(theirs.libraries[0].name, "MY-APP");

  const lines = (await ok("annotate")).text;
  assert.match(lines, /^MY-APP::CHURN {2}app\.lisp:20\n[^]*\(dotimes \(i 1000000 sum\)/);
  assert.doesNotMatch(lines, /Machine code/);
  assert.match((await ok("annotate", { function: "spin" })).text, /\d% +\d+ +do \(churn\)/);
  await assertFails(call("annotate", { function: "absent" }), /no function "absent"/);
  const folded = scratchFile("a.folded", "A::F;A::G;SB-BIGNUM:MULTIPLY-BIGNUMS 300\n");
  assert.match((await ok("annotate", { path: folded })).text, /^A::G\nself 0 .* total 300 /);
  const [advice] = (await ok("report_file", { path: folded })).advice;
  assert.deepEqual([advice.function, advice.percent], ["A::G", 100]);
  assert.match(advice.cost, /bignum/);
});

const modern = "2026-07-28";
test(`a client of ${modern} is told how to correct itself`, needsSdk(sbcl, modern), async (t) => {
  const { client, call, ok, evaluate } = await connect(t, sbcl, modern);
  assert.equal(client.getNegotiatedProtocolVersion(), modern);
  assert.equal((await client.listTools()).tools.length, 13);
  for (const [name, given, type, remedy] of [
    ["profile_report", {}, "NO_DATA", /^No profiling data available .*profile_start/],
    ["sprof_report", {}, "NO_DATA", /sprof_start/],
    ["profile_flamegraph", { output_path: "a.svg" }, "NO_DATA", /sprof_start/],
    ["profile_report", { format: "tree" }, "INVALID_FORMAT", /^Invalid report format .* graph\.$/],
    ["sprof_report", { format: 7 }, "INVALID_FORMAT", /flat, callers, callees, graph, tree/],
  ]) {
    const { isError, content, structuredContent } = await call(name, given);
    assert.deepEqual([isError, structuredContent.type], [true, type]);
    assert.match(content[0].text, remedy);
    assert.ok(content[0].text.includes(type));
  }
  await ok("profile_start", { functions: ["my-app:compute"] });
  await evaluate("(my-app:run 4)");
  assert.deepEqual(callsIn(await ok("profile_report")), { "MY-APP:COMPUTE": 4 });
  await assert.rejects(call("profile_everything"), { code: -32602 });
});

test("the tools have their names, defaults and hints", needsSdk(sbcl), async (t) => {
  const { tools } = await (await connect(t, sbcl)).client.listTools();
  const defaults = ({ inputSchema }) =>
    Object.fromEntries(Object.entries(inputSchema.properties).map(([k, v]) => [k, v.default]));
  const byName = Object.fromEntries(tools.map((tool) => [tool.name, defaults(tool)]));
  assert.deepEqual(byName.sprof_start, { max_samples: 10000, interval: 0.001, event: undefined });
  assert.deepEqual(byName.profile_flamegraph, { output_path: undefined, sample_count: 5000 });
  assert.deepEqual(byName.profile_report, { format: "flat" });
  assert.deepEqual(
    tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name),
    ["profile_report", "sprof_report", "report_file", "heap", "annotate", "dump"],
  );
});

test("an assistant can ask for waits, slow spans and a dump", needsSdk(sbcl), async (t) => {
  const { call, ok, evaluate } = await connect(t, sbcl);
  await evaluate(`(defvar *lock* (sb-thread:make-mutex :name "ledger"))
    (defun post () (sb-thread:with-mutex (*lock*) (sleep 0.5)) nil)
    (defun audit () (lisp-perf:with-span ("audit") (sb-thread:with-mutex (*lock*) 1)) nil)`);
  await ok("sprof_start", { event: "wall" });
  await evaluate(`(sb-thread:make-thread 'post)
    (loop until (sb-thread:mutex-owner *lock*) do (sleep 0.001))
    (audit)`);
  const { waits, text } = await ok("sprof_report", { slower_than: 100, by: ["wait", "holder"] });
  assert.match(waits[0], /^AUDIT waits .* for the lock "ledger", held by POST$/);
  assert.match(text, /\[holder COMMON-LISP-USER::POST\]/);
  const sleeping = await ok("sprof_report", { where: ["wait=sleep"], format: "tree" });
  assert.doesNotMatch(sleeping.text, /AUDIT/);
  assert.match((await ok("sprof_report", { format: "spans" })).text, /^ +1 .* audit$/m);
  await assertFails(call("sprof_report", { where: ["wait"] }), /KEY=VALUE/);
  await assertFails(call("sprof_start", { event: "cycles" }), /cpu or wall/);

  await evaluate(`(sb-thread:grab-mutex *lock*) (sb-thread:make-thread 'audit :name "auditor")`);
  await eventually(async () => /"auditor".*\n.* the lock "ledger"/.test((await ok("dump")).text));
  await assertFails(call("dump", { pid: 4194305 }), /4194305/);
});

test("bad arguments are named, and names are only looked up", needsSdk(sbcl), async (t) => {
  const { call, ok, evaluate } = await connect(t, sbcl);
  const start = (given) => call("profile_start", given);
  await assertFails(start({ functions: ["my-app::missing"] }), /my-app::missing/);
  await assertFails(start({ functions: ["nowhere:f"] }), /nowhere/);
  await assertFails(start({ package: "NOWHERE" }), /NOWHERE/);
  await assertFails(start({ functions: ["#.(make-package 'made)"] }), /make-package/);
  await assertFails(start({ functions: [1] }), /array of strings/);
  await assertFails(start({}), /functions/);
  const traces = await evaluate('(list (find-symbol "MISSING" :my-app) (find-package "MADE"))');
  assert.deepEqual(traces.values, ["(NIL NIL)"]);

  await assertFails(call("sprof_start", { interval: 0 }), /interval must be a number from/);
  await assertFails(call("sprof_start", { max_samples: 1.5 }), /max_samples must be an integer/);
  await assertFails(call("eval", { form: "1\0" }), /NUL/);
  await assertFails(call("profile_flamegraph", {}), /output_path/);
  await ok("sprof_start");
  await evaluate("(my-app:spin 0.1)");
  await assertFails(call("profile_flamegraph", { output_path: "-" }), /regular file/);
  await assertFails(call("profile_flamegraph", { output_path: "absent/a.svg" }), /absent/);
  const precious = scratchFile("app.lisp", "(work)");
  await assertFails(call("profile_flamegraph", { output_path: precious }), /not replaced/);
  assert.equal(fs.readFileSync(precious, "utf8"), "(work)");
  await ok("profile_flamegraph", { output_path: "drawing" });
  await ok("profile_flamegraph", { output_path: "drawing" });
  assert.match((await ok("sprof_start", { intervall: 1 })).text, /no argument "intervall"/);
  await assert.rejects(call("profile_everything"), { code: -32602 });
});

test("a long result is cut, with a note", needsSdk(sbcl), async (t) => {
  const { ok, evaluate } = await connect(t, sbcl);
  const stacks = Array.from({ length: 5000 }, (_, i) => `main;function-${i} 1\n`).join("");
  const results = [
    await evaluate("(make-string 1000000 :initial-element #\\λ)"),
    await evaluate("(dotimes (i 100000 'done) (print i))"),
    await ok("report_file", { path: scratchFile("wide.folded", stacks) }),
  ];
  for (const { text, truncated } of results) {
    assert.equal(truncated, true);
    assert.match(text, /\n\[truncated: .* 32,768 bytes\]$/);
    assert.ok(Buffer.byteLength(text) < 33_000);
  }
  assert.deepEqual(results[1].values, ["DONE"]);
});

test(
  "report_file reads a saved profile or a perf.data file, or says why not",
  needsSdk(sbcl),
  async (t) => {
    const { call, ok } = await connect(t, sbcl);
    const saved = fixture("saved/version-1.json");
    const whole = await ok("report_file", { path: saved });
    assert.equal(whole.samples, 100);
    assert.deepEqual(whole.functions[0].name, "APP::HEAVY");
    assert.equal((await ok("report_file", { path: saved, focus: "collect_garbage" })).samples, 14);
    const recording = fixture("fuzz/perf_data/group.data");
    const stacks = parseFolded(lispPerfOk(["report", "-f", "folded", recording]).stdout);
    assert.equal((await ok("report_file", { path: recording })).samples, count(stacks));
    await assertFails(call("report_file", { path: "--help" }), /--help.*No such file/);
    await assert.rejects(call("report_file", { path: saved, format: "svg" }), invalidFormat);
  },
);

test("heap says what keeps the memory of the Lisp, or of another", needsSdk(sbcl), async (t) => {
  const { call, ok, evaluate } = await connect(t, sbcl);
  await evaluate("(defvar cl-user::*hoard* (make-list 1000000))");
  const census = await ok("heap");
  assert.match(
    census.verdict,
    /^16\.0 MB of .* kept by COMMON-LISP-USER::\*HOARD\*: 1,000,000 CONS/,
  );
  assert.ok(census.objects > 1e6 && census.functions[0].total_bytes > 16e6);
  await assertFails(call("heap", { pid: process.pid }), /is not a running SBCL/);
});

test("ecl: a form is evaluated and sampled", needsSdk(ecl), async (t) => {
  const { ok, evaluate } = await connect(t, ecl);
  await ok("sprof_start");
  assert.deepEqual((await evaluate("(my-app:spin 0.2) (my-app:run 100)")).values, ["15150"]);
  assert.match((await ok("sprof_report")).text, /MY-APP::CHURN/);
});

test("the code in the Lisp finds no thread of ours, and may fork", needsSdk(sbcl), async (t) => {
  const { evaluate } = await connect(t, sbcl);
  await evaluate("(require :sb-posix)");
  const form = `(if (zerop (sb-posix:fork))
                    (sb-ext:exit :code 3 :abort t)
                    (values (sb-posix:wexitstatus (nth-value 1 (sb-posix:wait)))
                            (length (sb-thread:list-all-threads))))`;
  assert.deepEqual((await evaluate(form)).values, ["3", "1"]);
});
