// The summary names code that the user can change, and what it shows can be typed back.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import {
  fixture,
  lispPerf,
  lispPerfOk,
  needs,
  program,
  sbcls,
  scratch,
  statistically,
  succeed,
} from "./support/lisp-perf.mjs";

/** Profiles the shop, whose library lies where Quicklisp puts one. */
function profileShop(lisp) {
  const cwd = scratch();
  const library = path.join(cwd, "quicklisp/dists/quicklisp/software/markup-20240101-git");
  fs.mkdirSync(library, { recursive: true });
  fs.copyFileSync(fixture("verdict/markup.lisp"), path.join(library, "markup.lisp"));
  fs.copyFileSync(fixture("verdict/shop.lisp"), path.join(cwd, "shop.lisp"));
  return lispPerfOk(["run", "-o", "p.json", "--", ...lisp.script("shop.lisp")], { cwd });
}

for (const lisp of sbcls) {
  const check = (name, body) => test(`${lisp.label}: ${name}`, lisp.needs(), body);
  let kept;
  const shop = () => (kept ??= profileShop(lisp));
  const report = (...words) => lispPerfOk(["report", ...words, "p.json"], { cwd: shop().cwd });

  check("the verdict is the user's function, with its line and what it calls", async (t) => {
    await statistically(
      t,
      () => (kept = profileShop(lisp)),
      ({ stdout, stderr }) => {
        const [verdict, detail] = stderr.split("\n");
        const [, share] = verdict.match(/^You are spending (\d+)% of your time in SHOP::LISTING$/);
        const truth = Number(stdout.match(/LISTING (\S+)/)[1]);
        const seconds = Number(stderr.match(/samples, ([\d.]+) s/)[1]);
        assert.ok(Math.abs(share - (100 * truth) / seconds) <= 3, `${truth} s\n${stderr}`);
        assert.match(detail, /^It goes into FORMAT \d+%, .*; see shop\.lisp:10$/);
        assert.match(stderr, /^ +\d+% LISTING shop\.lisp:10: FORMAT \d+%, .*MARKUP:ESCAPE \d+%/m);
        assert.match(stderr, /^ +\d+% AREA shop.*\n +\d+% SHOP::AREA \(DISC\).*\n.*\(SQUARE\)/m);
        assert.match(stderr, /^By library: your code \d+%, .*markup \d+%/m);
        assert.match(stderr, /cores busy/);
        assert.ok(stderr.split("\n").length <= 24, stderr);
      },
    );
  });

  check("--own makes a library the user's", () => {
    const { stderr } = report("-o", "flat.txt", "--own", "markup");
    assert.match(stderr, /^You are spending \d+% of your time in MARKUP:ESCAPE\n/);
    assert.match(report("-o", "flat.txt", "--own", "shoq").stderr, /--own: no function of/);
  });

  check("scripts get full names and every frame, unless they ask", () => {
    for (const format of ["folded", "tree", "speedscope", "json"]) {
      const full = report("-q", "-f", format).stdout;
      assert.match(full, /SB-IMPL::%START-LISP/);
      assert.match(full, /FAST-METHOD SHOP::AREA \(SHOP::DISC\)/);
      const short = report("-q", "-f", format, "--names", "short").stdout;
      assert.match(short, /\[start-up\]/);
      assert.match(short, /SHOP::AREA \(DISC\)/);
    }
    const short = report("-q", "-f", "folded", "--names", "short").stdout;
    assert.match(short, /^\[start-up\];shop\.lisp:\d+;SHOP::LISTING/m);
    assert.doesNotMatch(short, /COMMON-LISP:|SYS:SRC/);
    assert.doesNotMatch(report("-q", "-f", "svg").stdout, /COMMON-LISP:FORMAT|%START-LISP/);
    assert.match(report("-q", "-f", "svg", "--names", "full").stdout, /%START-LISP/);
    assert.match(lispPerf(["report", "--names", "long", "p.json"]).stderr, /short or full/);
  });

  test(`${lisp.label}: a terminal gets short names`, lisp.needs(), (t) => {
    if (needs("script").skip) return t.skip("script was not found");
    const line = `'${program}' report -q -f tree p.json`;
    const { stdout } = succeed(["script", "-qec", line, "/dev/null"], { cwd: shop().cwd });
    assert.match(stdout, /\[start-up\]/);
    assert.doesNotMatch(stdout, /COMMON-LISP:/);
  });

  check("whatever is shown can be typed back", () => {
    const rows = report("-q", "-f", "flat", "--names", "short", "--min-percent", "3").stdout;
    const names = [...rows.matchAll(/^ *[\d.]+% +\d+ +[\d.]+% +\d+ {2}(.*?)(?: {2}at .*)?$/gm)];
    assert.ok(names.length > 10, rows);
    const summary = ["LISTING", "AREA", "SORT", "FORMAT", "shop.lisp:10"];
    for (const name of [...summary, ...names.map((match) => match[1])]) {
      assert.notEqual(report("-q", "-f", "folded", "--focus", name).stdout, "", name);
    }
  });

  check("an image with its own toplevel gets no warning while its names come out", () => {
    const cwd = scratch();
    // Long enough that the few samples whose code is gone before it is read stay under 1%.
    const save = `(progn (defun main ()
        (loop while (< (get-internal-run-time) (* 3/2 internal-time-units-per-second))
              do (dotimes (i 30000) (format nil "~r" i))))
      (sb-ext:save-lisp-and-die "app" :executable t :toplevel 'main))`;
    succeed([lisp.command, "--no-userinit", "--non-interactive", "--eval", save], { cwd });
    const { stderr } = lispPerfOk(["run", "--", "./app"], { cwd });
    assert.match(stderr, /^You are spending \d+% of your time in COMMON-LISP-USER::MAIN$/m);
    assert.doesNotMatch(stderr, /toplevel/);
  });
}
