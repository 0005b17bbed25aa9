// A name is taken as its source spells it, by each real Lisp and whatever the locale.
import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { ccl, ecl, sbcl, sbcls } from "./support/lisp-perf.mjs";
import { fixture, lispPerfOk, needs, program, scratchFile, succeed } from "./support/lisp-perf.mjs";
import { startRaw } from "./support/mcp.mjs";

process.env.LC_ALL = "C";

// These differ in what the readers do to them: SBCL 2.2.9 has no Georgian capitals, and it alone
// normalizes.
const typed = ["größe", "счёт", "λόγος", "x²", "µs", "ჯამი", "cafe\u0301"];

for (const lisp of [...sbcls, ecl, ccl]) {
  test(`${lisp.label}: names beyond ASCII are found as typed`, lisp.needs(), async (t) => {
    const server = startRaw(t, lisp);
    const ok = async (name, given) => {
      const { isError, structuredContent } = await server.call(name, given);
      assert.equal(isError, false, structuredContent.text);
      return structuredContent;
    };
    const definitions = typed.map((name) => `(defun учёт::${name} () 1)`).join("");
    await ok("eval", { form: `(defpackage :учёт) ${definitions}` });
    await ok("profile_start", { functions: typed.map((name) => `учёт::${name}`) });
    const { functions } = await ok("profile_start", { package: "учёт" });
    assert.equal(functions.length, typed.length);

    const file = scratchFile("a.folded", functions.map((name) => `main;${name} 1\n`).join(""));
    typed.forEach((name, i) => {
      const options = ["-f", "folded", "--package", "учёт", "--focus", name];
      assert.equal(lispPerfOk(["report", ...options, file]).stdout, `${functions[i]} 1\n`);
    });
  });
}

test("a function is annotated by the name in its source", sbcl.needs(), () => {
  const command = sbcl.script(fixture("spelling/measure.lisp"));
  const { cwd } = lispPerfOk(["run", "-o", "p.json", "--", ...command]);
  assert.match(lispPerfOk(["annotate", "p.json", "größe"], { cwd }).stdout, /GRÖßE.*defun größe/s);
});

const charmap = "/usr/share/i18n/charmaps/KOI8-R.gz";
test("a name is read in the locale's encoding", needs("localedef", charmap), () => {
  const file = scratchFile("a.folded", "APP::СЧЁТ 1\nAPP::OTHER 1\n");
  const cwd = path.dirname(file);
  // The POSIX locale lacks some categories, of which localedef warns with status 1.
  // glibc leaks its copy of LOCPATH.
  const script = `localedef -c -i POSIX -f KOI8-R ./koi 2>/dev/null
    export ASAN_OPTIONS=detect_leaks=0
    LOCPATH=. LC_ALL=koi "$0" report -f folded --focus "$(printf '\\323\\336\\243\\324')" a.folded`;
  assert.equal(succeed(["sh", "-c", script, program], { cwd }).stdout, "APP::СЧЁТ 1\n");
});
