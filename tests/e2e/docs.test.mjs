// Runs the examples in the README and the docs, and follows their links.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { takeMap } from "./support/agent.mjs";
import {
  fixture,
  lispPerfOk,
  needs,
  program,
  sbcl,
  scratch,
  source,
  start,
  succeed,
} from "./support/lisp-perf.mjs";
import { hunchentoot } from "./support/server.mjs";

const pages = [
  "README.md",
  ...["docs", "docs/internals"].flatMap((folder) =>
    fs.readdirSync(path.join(source, folder)).map((name) => `${folder}/${name}`),
  ),
]
  .filter((page) => page.endsWith(".md"))
  .map((page) => ({ page, text: fs.readFileSync(path.join(source, page), "utf8") }));

const blocks = (text, language) => {
  const pattern = new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\`$`, "gm");
  return [...text.matchAll(pattern)].map((match) => match[1]);
};

const commandLines = (text) => {
  const lines = blocks(text, "sh").flatMap((block) => block.replaceAll("\\\n", "").split("\n"));
  return lines
    .map((line) => line.replace(/\s+# .*/, ""))
    .filter((line) => /(^| )lisp-perf [a-z]/.test(line));
};

/** These need a terminal, a client, privilege or another machine, or never end. Others test them. */
const CANNOT_RUN =
  /lisp-perf (top|mcp) |--every|--push|\/var\/lib\/|sudo |docker |ssh |systemctl |DEBUGINFOD_URLS/;

let prepared;

/** A folder with the files that the examples name, and an environment that has lisp-perf. */
function stage() {
  prepared ??= lispPerfOk([
    "run",
    "-o",
    "p.json",
    "--",
    ...sbcl.script(fixture("docs/app.lisp")),
  ]).cwd;
  const cwd = scratch();
  const copy = (from, names) =>
    names.forEach((name) => fs.copyFileSync(from, path.join(cwd, name)));
  copy(fixture("docs/app.lisp"), ["app.lisp", "program.lisp", "server.lisp"]);
  const saved = ["profile", "monday", "tuesday", "before", "after"].map((name) => `${name}.json`);
  copy(path.join(prepared, "p.json"), saved);
  fs.writeFileSync(path.join(cwd, "server"), "#!/bin/sh\nexec sbcl --script app.lisp\n", {
    mode: 0o755,
  });
  fs.symlinkSync(sbcl.command, path.join(cwd, "my-sbcl"));
  fs.symlinkSync(path.join(source, "examples"), path.join(cwd, "examples"));
  const env = {
    ...process.env,
    PATH: `${path.dirname(program)}:${process.env.PATH}`,
    BROWSER: "true",
    PERF_BUILDID_DIR: cwd,
    CL_SOURCE_REGISTRY: `${source}/lisp/:`,
  };
  return { cwd, env };
}

/**
 * Options whose lisp-perf notes its PID, so that the files that `exec` leaves are removed. They would
 * keep the agent from a later process of another user that gets the same PID.
 */
function tidily(t, { cwd, env }) {
  const folder = scratch();
  const pids = path.join(folder, "pids");
  const wrapper = '#!/bin/sh\necho $$ >>"$NOTED_PIDS"\nexec "$REAL_PROGRAM" "$@"\n';
  fs.writeFileSync(path.join(folder, "lisp-perf"), wrapper, { mode: 0o755 });
  fs.writeFileSync(pids, "");
  t.after(() => fs.readFileSync(pids, "utf8").match(/\d+/g)?.forEach(takeMap));
  const PATH = `${folder}:${env.PATH}`;
  return { cwd, env: { ...env, PATH, NOTED_PIDS: pids, REAL_PROGRAM: program } };
}

async function busyLisp(t) {
  const loop = "(progn (print :up) (finish-output) (loop (my-app:compute) (sleep 0.2)))";
  const lisp = start(t, [
    sbcl.command,
    "--no-userinit",
    "--load",
    fixture("docs/app.lisp"),
    "--eval",
    loop,
  ]);
  await lisp.waitFor(/UP/);
  t.after(() => fs.rmSync(`/tmp/perf-${lisp.child.pid}.map`, { force: true }));
  return String(lisp.child.pid);
}

for (const { page, text } of pages) {
  test(`${page}: its links lead somewhere`, () => {
    assert.match(text, /^# /);
    for (const [, target] of text.matchAll(/\]\((?!https?:|#)([^)#]+)/g)) {
      assert.ok(fs.existsSync(path.join(source, path.dirname(page), target)), target);
    }
  });

  // The tutorial's commands build on each other, and have a suite of their own.
  const lines = page === "docs/tutorial.md" ? [] : commandLines(text);
  if (lines.length > 0) {
    test(`${page}: its command lines work`, sbcl.needs(), async (t) => {
      const options = tidily(t, stage());
      for (const line of lines) {
        const [, command, flags] = line.match(/lisp-perf ([a-z]+)(.*?)(?: -- | '|\||$)/);
        const help = lispPerfOk([command, "--help"]).stdout;
        for (const [flag] of flags.matchAll(/(?<= )--?[a-zA-Z][a-z-]*/g)) {
          assert.match(help, new RegExp(` ${flag}[ ,\n]`), line);
        }
        if (CANNOT_RUN.test(line)) continue;
        const programs = ["ccl", "ecl", "perf"].filter((name) => line.split(" ").includes(name));
        await t.test(line, needs(...programs), async (t) => {
          const pid = line.includes("PID") ? await busyLisp(t) : "";
          const brief = line.replace(/(?<=attach )(--duration \S+ )?/, "--duration 1 ");
          succeed(["bash", "-o", "pipefail", "-c", brief.replace(/\bPID\b/g, pid)], options);
        });
      }
    });
  }

  const forms = blocks(text, "lisp");
  if (forms.length > 0) {
    const libraries = forms.join().includes("hunchentoot:") ? [hunchentoot] : [];
    test(`${page}: its Lisp forms work`, sbcl.needs(...libraries), () => {
      const options = stage();
      const prelude = `(require :asdf) (asdf:load-system :lisp-perf) (load "app.lisp")
        ${libraries.length ? "(push :hunchentoot-no-ssl *features*) (asdf:load-system :hunchentoot)" : ""}
        (shadowing-import (loop for name being the external-symbols of :lisp-perf collect name))`;
      fs.writeFileSync(path.join(options.cwd, "all.lisp"), [prelude, ...forms].join("\n"));
      succeed(sbcl.script("all.lisp"), options);
    });
  }
}
