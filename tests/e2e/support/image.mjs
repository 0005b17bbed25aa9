// Lisps that have loaded the ASDF system lisp-perf.
import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { execute, program, scratch, scratchFile, source } from "./lisp-perf.mjs";

/** For a Lisp that finds the program on PATH, and compiles the system once in a run of the tests. */
export const environment = {
  ...process.env,
  LC_ALL: "C.UTF-8",
  PATH: `${path.dirname(program)}:${process.env.PATH}`,
  CL_SOURCE_REGISTRY: path.join(source, "lisp/"),
  XDG_CACHE_HOME: process.env.LISP_PERF_TEST_CACHE ?? scratch(),
};

/** The command line that loads the system, evaluates the forms in `text`, and exits. */
export function imageCommand(lisp, text) {
  const prelude = `(require "asdf")
    (let ((*standard-output* (make-broadcast-stream))) (asdf:load-system :lisp-perf))`;
  return lisp.script(scratchFile("image.lisp", `${prelude}\n${text}\n`));
}

/** Runs that command line, which must succeed. */
export function inImage(lisp, text, options = {}) {
  const result = execute(imageCommand(lisp, text), { env: environment, ...options });
  assert.equal(result.status, 0, result.stdout + result.stderr);
  return result;
}

/** Declares a test whose subtests are those of tests/lisp/NAME.lisp. */
export function lispSuite(lisp, name) {
  test(`${name} in the image, on ${lisp.label}`, lisp.needs(), async (t) => {
    const load = (file) => `(load ${JSON.stringify(path.join(source, `tests/lisp/${file}.lisp`))})`;
    const { stdout } = inImage(lisp, `${load("harness")} ${load(name)} (app::run-tests)`);
    const results = [...stdout.matchAll(/^RESULT\t(.*)\t(ok|skip|fail) ?(.*)$/gm)];
    assert.ok(results.length > 0, stdout);
    for (const [, title, outcome, reason] of results) {
      await t.test(title, { skip: outcome === "skip" && reason }, () => {
        assert.equal(outcome, "ok", reason);
      });
    }
  });
}
