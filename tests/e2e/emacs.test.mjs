// lisp-perf.el in batch Emacs, against a real Swank and a real Slynk on the loopback interface.
// LISP_PERF_SLY names a source tree of SLY.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { environment } from "./support/image.mjs";
import {
  execute,
  fixture,
  needs,
  sbcl,
  scratch,
  scratchFile,
  source,
  start,
  succeed,
} from "./support/lisp-perf.mjs";

const library = path.join(source, "emacs/lisp-perf.el");
const debianElpa = "/usr/share/emacs/site-lisp/elpa-src";
const debianSlime =
  fs.existsSync(debianElpa) && fs.readdirSync(debianElpa).find((name) => /^slime-\d/.test(name));
const namedReadtables = "/usr/share/common-lisp/source/named-readtables/named-readtables.asd";
const sly = process.env.LISP_PERF_SLY;

const editors = [
  {
    name: "slime",
    server: "swank",
    folder: debianSlime ? path.join(debianElpa, debianSlime) : "/Debian's package slime",
    loader: "/usr/share/common-lisp/source/slime/swank-loader.lisp",
  },
  {
    name: "sly",
    server: "slynk",
    folder: sly ?? "/the folder that LISP_PERF_SLY names",
    loader: `${sly}/slynk/slynk-loader.lisp`,
  },
];

const bare = () => ({ HOME: scratch(), LC_ALL: "C" });

/** Starts a Lisp that has loaded the fixture but not lisp-perf, and returns its server's port. */
async function serve(t, { server, loader }, file) {
  const cache = path.join(environment.XDG_CACHE_HOME, `${server}/`);
  const script = scratchFile(
    "server.lisp",
    `(require "asdf")
     (load ${JSON.stringify(loader)})
     (setf ${server}-loader:*fasl-directory* (pathname ${JSON.stringify(cache)}))
     (${server}-loader:init)
     (asdf:load-asd ${JSON.stringify(namedReadtables)})
     (asdf:load-system "named-readtables")
     (load (compile-file ${JSON.stringify(file)}
                         :output-file (merge-pathnames "shop.fasl" (uiop:getcwd))))
     (setf ${server}::*loopback-interface* "127.0.0.1")
     (format t "~&PORT ~d~%" (${server}:create-server :port 0))
     (finish-output)
     (read-line *standard-input* nil)`,
  );
  const lisp = start(t, sbcl.script(script), { env: { ...environment, ...bare() } });
  const [, port] = await lisp.waitFor(/^PORT (\d+)$/m);
  return { lisp, port };
}

test("lisp-perf.el byte-compiles without a warning", needs("emacs"), () => {
  const copy = scratchFile("lisp-perf.el", fs.readFileSync(library));
  const strict = "(setq byte-compile-error-on-warn t)";
  succeed(["emacs", "-Q", "--batch", "--eval", strict, "-f", "batch-byte-compile", copy]);
  assert.ok(fs.existsSync(`${copy}c`));
});

for (const editor of editors) {
  const options = sbcl.needs("emacs", editor.folder, editor.loader, namedReadtables);
  test(`a form is profiled, folded and visited through ${editor.name}`, options, async (t) => {
    const file = fixture("emacs/shop.lisp");
    const { lisp, port } = await serve(t, editor, file);
    const tests = path.join(source, "tests/emacs/lisp-perf-test.el");
    const folders = ["-L", path.dirname(library), "-L", editor.folder];
    const variables = { EDITOR_NAME: editor.name, EDITOR_PORT: port, EDITOR_FILE: file };
    const { status, stderr } = execute(
      ["emacs", "-Q", "--batch", ...folders, "-l", tests, "-f", "ert-run-tests-batch-and-exit"],
      { env: { ...environment, ...variables, ...bare() } },
    );
    lisp.child.stdin.end();
    await lisp.ended;
    assert.equal(status, 0, stderr + lisp.stderr);
    assert.match(stderr, /Ran 3 tests, 3 results as expected/);
  });
}
