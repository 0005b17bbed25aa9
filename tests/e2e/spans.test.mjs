// WITH-SPAN: which request a sample belongs to, and how long requests take.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { environment, imageCommand, inImage } from "./support/image.mjs";
import { ccl, ecl, eventually, lispPerf, lispPerfOk, sbcl, sbcls } from "./support/lisp-perf.mjs";
import { scratchFile, start, succeed } from "./support/lisp-perf.mjs";
import { users } from "./support/nobody.mjs";
import { POSTGRESQL, withPostgresql } from "./support/postgresql.mjs";
import { hunchentoot, postmodern, saveOrders } from "./support/server.mjs";
import { count, parseFolded, profile, total } from "./support/stacks.mjs";

const DEFINITIONS = `(defvar *sink*)
  (defun spin (n) (dotimes (i n) (setf *sink* (make-list 4))))
  (defun outer () (spin 20000) nil)
  (defun inner () (spin 20000) nil)
  (defun rare () (sleep 0.3) (spin 2000000) nil)
  (defun outside () (spin 20000) nil)
  (defun serve (requests)
    (dotimes (i requests)
      (lisp-perf:with-span ("GET /orders")
        (outer)
        (lisp-perf:with-span ((format nil "query <é> ~d" 1)) (inner))
        (when (= i 7) (rare)))
      (outside)))`;

const record = (lisp, text, flags = []) =>
  profile(imageCommand(lisp, `${DEFINITIONS} ${text}`), flags, { env: environment });
const report = (...words) => lispPerfOk(["report", "-q", ...words]).stdout;
const folded = (...words) => parseFolded(report("-f", "folded", ...words));

/** Maps each name to its cells, without those of compiled files. */
function tableOf(...words) {
  const rows = report("-f", "spans", ...words).matchAll(
    /^ *([\d,]+)((?: +[\d.]+ \w+){4}) {2}(.*)$/gm,
  );
  return new Map(
    [...rows]
      .filter(([, , , name]) => !name.startsWith("compile-file "))
      .map(([, number, times, name]) => {
        const scales = { ns: 1e-6, us: 1e-3, ms: 1, s: 1e3 };
        const [, median, p99, longest] = [...times.matchAll(/([\d.]+) (\w+)/g)].map(
          ([, value, unit]) => value * scales[unit],
        );
        return [name, { count: Number(number.replaceAll(",", "")), median, p99, longest }];
      }),
  );
}

const countsOf = (table) => Object.fromEntries([...table].map(([name, row]) => [name, row.count]));

/** Checks that each function has samples, and all of them in the span that it runs in. */
function checkLabels(saved) {
  const stacks = folded("--by", "span", saved);
  for (const [name, span] of [
    ["OUTER", "GET /orders"],
    ["INNER", "query <é> 1"],
    ["OUTSIDE", "none"],
  ]) {
    const own = stacks.filter(({ frames }) => frames.includes(`COMMON-LISP-USER::${name}`));
    const right = count(own, (frames) => frames[0] === `[span ${span}]`);
    assert.ok(right > 0 && right === count(own), `${name}: ${right} of ${count(own)}`);
  }
}

for (const lisp of sbcls) {
  for (const event of ["cpu", "wall", "alloc"]) {
    test(`${lisp.label}: the innermost span labels samples of ${event}`, lisp.needs(), () => {
      const { saved } = record(lisp, "(serve 400)", ["-e", event]);
      checkLabels(saved);
      const table = tableOf(saved);
      assert.deepEqual(countsOf(table), { "GET /orders": 400, "query <é> 1": 400 });
      const { median, p99, longest } = table.get("GET /orders");
      assert.ok(median <= p99 && p99 < longest && longest >= 300, `${[median, p99, longest]}`);

      const rare = "COMMON-LISP-USER::RARE";
      const slow = folded("--slower-than", "300", saved);
      assert.ok(total(slow, rare) > 0);
      assert.equal(total(slow, rare), total(folded(saved), rare));
      assert.equal(total(slow, "COMMON-LISP-USER::OUTSIDE"), 0);
      assert.equal(total(folded("--faster-than", "300", saved), rare), 0);
    });
  }

  test(`${lisp.label}: the REPL has spans too`, lisp.needs(), () => {
    const text = `${DEFINITIONS}
      (lisp-perf:with-profiling (:event :wall :output-file "p.json" :quiet t) (serve 400))
      (lisp-perf:report :format :spans :slower-than 300)
      (lisp-perf:report :format :folded :by :wait :slower-than 300)`;
    const { cwd, stdout } = inImage(lisp, text);
    checkLabels(path.join(cwd, "p.json"));
    assert.match(stdout, /^ +1 .* GET \/orders$/m);
    assert.match(stdout, /^\[wait sleep\];.*RARE/m);
  });

  test(`${lisp.label}: a span allocates nothing, and loading starts nothing`, lisp.needs(), () => {
    const text = `(defun files () (length (directory "/proc/self/fd/*" :resolve-symlinks nil)))
      (assert (not (lisp-perf-agent:agent-running-p)))
      (assert (not (find "lisp-perf" (sb-thread:list-all-threads) :test #'search
                         :key #'sb-thread:thread-name)))
      (defun spans (name) (dotimes (i 100000) (lisp-perf:with-span (name) i)))
      (spans "first")
      (dolist (name (list "plain" "é" (coerce "base" 'base-string) "" (make-string 999)
                          (make-array 2 :element-type 'character :fill-pointer 1)))
        (let ((before (sb-ext:get-bytes-consed)) (files (files)))
          (setf before (sb-ext:get-bytes-consed))
          (spans name)
          (assert (< (- (sb-ext:get-bytes-consed) before) 100000))
          (assert (= files (files)))))`;
    inImage(lisp, text);
  });

  test(`${lisp.label}: spans end at any exit, in any thread and after a fork`, lisp.needs(), () => {
    const text = `(require :sb-posix)
      (dotimes (i 10)
        (block nil (lisp-perf:with-span ("left") (return)))
        (let ((thread (sb-thread:make-thread
                       (lambda () (lisp-perf:with-span ("killed") (setf *sink* i) (sleep 100))))))
          (loop until (and (boundp '*sink*) (eql *sink* i)) do (sleep 0.001))
          (sb-thread:terminate-thread thread)
          (sb-thread:join-thread thread :default nil)))
      (let ((child (lisp-perf:with-span ("fork") (sb-posix:fork))))
        (dotimes (i 20) (lisp-perf:with-span ((if (zerop child) "child" "parent")) (sleep 0.02)))
        (if (zerop child) (sb-ext:exit :abort t :code 0) (sb-posix:waitpid child 0)))`;
    assert.deepEqual(countsOf(tableOf(record(lisp, text).saved)), {
      left: 10,
      killed: 10,
      fork: 1,
      child: 20,
      parent: 20,
    });
  });

  test(`${lisp.label}: each compiled file is a span`, lisp.needs(), () => {
    const source = Array.from(
      { length: 200 },
      (_, i) => `(defun f${i} (x) (loop for y in x sum y))`,
    );
    const file = scratchFile("large.lisp", source.join("\n"));
    const command = lisp.script(scratchFile("build.lisp", `(compile-file "${file}")`));
    const { stacks } = profile(command, ["--by", "span"]);
    assert.ok(total(stacks, `[span compile-file ${file}]`) > 50);
  });

  const real = lisp.needs(hunchentoot, postmodern, POSTGRESQL);
  test(`${lisp.label}: Hunchentoot and Postmodern on PostgreSQL`, real, async (t) => {
    const executable = saveOrders(lisp);
    for (const user of users) {
      await t.test(user.label, user.needs({}), (t) =>
        withPostgresql(async (port) => {
          const env = { ...process.env, PGPORT: `${port}` };
          const server = start(t, [...user.prefix, executable], { env });
          const url = `http://127.0.0.1:${(await server.waitFor(/PORT (\d+)/))[1]}`;
          const get = async (page) => assert.ok(await (await fetch(url + page)).text());
          const pid = `${server.child.pid}`;
          for (let i = 0; i < 50; i++) await get("/orders");

          const words = ["attach", "--control", "-e", "wall", "-o", "p.json", pid];
          const profiler = start(t, [...user.profiler(), ...words]);
          await profiler.waitFor(/^ready$/m);
          for (let i = 0; i < 1000; i++) await get("/orders");
          profiler.child.stdin.end("stop\n");
          assert.equal((await profiler.ended).status, 0, profiler.stderr);
          const saved = path.join(profiler.cwd, "p.json");
          assert.equal(tableOf(saved).get("/orders").count, 1000);
          const { stderr } = lispPerfOk(["report", "--slower-than", "50", "-o", "p.html", saved]);
          assert.match(
            stderr,
            /^You are .* in ORDERS::AUDIT-ORDERS\nAUDIT-ORDERS .* for a socket$/m,
          );

          // Each takes its first lock, and waits until the other has its own.
          for (const page of ["/pay", "/refund"]) get(page).catch(() => {});
          const dump = () => succeed([...user.profiler(), "dump", pid]).stdout;
          const [cycle] = await eventually(() => dump().match(/^Deadlock: .*/m), dump);
          for (const part of ["in ORDERS::PAY at", "in ORDERS::REFUND at", '"accounts"', '"stock"'])
            assert.ok(cycle.includes(part), cycle);
          assert.match(dump(), /holding "accounts"; in the span "\/pay"/);
        }),
      );
    }
  });
}

for (const lisp of [...sbcls, ccl, ecl]) {
  test(`${lisp.label}: a span gives its body's values`, lisp.needs(), () => {
    const text = `(assert (equal (multiple-value-list (lisp-perf:with-span ("a") (values 1 2))) '(1 2)))
      (assert (typep (nth-value 1 (ignore-errors (lisp-perf:with-span ((read-from-string "1")))))
                     'type-error))`;
    inImage(lisp, text);
  });
}

test("diff compares the slow spans with the rest", sbcl.needs(), () => {
  const { saved, cwd } = record(sbcl, "(serve 100)", ["-e", "wall"]);
  for (const side of ["faster", "slower"])
    lispPerfOk(["report", "-q", `--${side}-than`, "300", "-o", `${side}.json`, saved], { cwd });
  assert.match(lispPerfOk(["diff", "faster.json", "slower.json"], { cwd }).stdout, /RARE/);
});

test("a saved profile does not grow with the number of spans", sbcl.needs(), () => {
  const text = `(dotimes (i 100) (dotimes (j 200) (lisp-perf:with-span ("a") (spin j))) (sleep 0.02))`;
  const { saved } = record(sbcl, text);
  assert.ok(tableOf(saved).get("a").count > 15000);
  assert.ok(JSON.stringify(JSON.parse(fs.readFileSync(saved, "utf8")).durations).length < 20000);
});

test("--slower-than says what to do where there are no spans", () => {
  const { status, stderr } = lispPerf([
    "report",
    "--slower-than",
    "5",
    scratchFile("p.folded", "a 1\n"),
  ]);
  assert.notEqual(status, 0);
  assert.match(stderr, /has no spans; put \(lisp-perf:with-span/);
});
