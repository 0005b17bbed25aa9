// What source a page holds, and what it must not hold.
import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import zlib from "node:zlib";
import {
  eventually,
  execute,
  lispPerfOk,
  needs,
  program,
  sbcl,
  scratch,
  scratchFile,
  start,
  succeed,
} from "./support/lisp-perf.mjs";
import { needsNobody } from "./support/nobody.mjs";
import { needsPerf, recordLisp } from "./support/perf.mjs";
import { hotCommand, hotProgram, sourceIn } from "./support/source.mjs";

/** Only the source has this in lower case. */
const CODE = "(isqrt (* number";
const NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--groups=4242"];

/** Runs a command that writes p.html. */
function written([command, ...args], cwd) {
  const result = lispPerfOk([command, "-o", "p.html", ...args], { cwd });
  const file = path.join(result.cwd, "p.html");
  const page = fs.readFileSync(file, "utf8");
  return {
    ...result,
    file,
    page,
    source: sourceIn(file),
    line: result.stderr.match(/^Wrote .*/m)[0],
  };
}

let first;
function firstRun() {
  const command = first ? undefined : hotCommand(0.3);
  first ??= { ...written(["run", "-o", "p.json", "--", ...command]), lisp: command.at(-1) };
  return { ...first, saved: path.join(first.cwd, "p.json") };
}

/** The first run's profile, as if its source were the file at `file`. */
function naming(file, edit = () => {}) {
  const { saved, lisp } = firstRun();
  const profile = JSON.parse(fs.readFileSync(saved, "utf8"));
  for (const func of profile.functions.filter((func) => func.file === lisp)) {
    func.file = file;
    edit(func);
  }
  return scratchFile("p.json", JSON.stringify(profile));
}

test(
  "a page holds the hot functions without comments and strings, and says so",
  sbcl.needs(),
  () => {
    const { page, line, source, saved } = firstRun();
    assert.ok(page.includes(CODE));
    assert.doesNotMatch(page, /-secret/);
    assert.equal(source.texts.filter((text) => text.includes(CODE)).length, 1);
    const held = `holds the source of ${source.texts.length} functions; --no-source leaves it out`;
    assert.equal(line, `Wrote p.html (${held}), p.json`);
    assert.ok(!fs.readFileSync(saved, "utf8").includes(CODE));
  },
);

test("--full-source keeps them, but not the cold functions", sbcl.needs(), () => {
  const { page, line } = written(["report", "--full-source", firstRun().saved]);
  assert.deepEqual(page.match(/\w+-secret/g), ["doc-secret", "string-secret", "comment-secret"]);
  assert.match(line, /with comments and strings/);
});

test("a page made from a page takes no source from it", sbcl.needs(), () => {
  const copy = scratchFile("hot.lisp", fs.readFileSync(firstRun().lisp));
  const { file } = written(["report", "--full-source", naming(copy)]);
  const again = written(["report", file]).page;
  assert.ok(again.includes(CODE) && !again.includes("-secret"));
  const { source, line } = written(["report", "--no-source", file]);
  assert.deepEqual([source, line], [undefined, "Wrote p.html"]);
  fs.rmSync(copy);
  assert.ok(!written(["report", file]).page.includes(CODE));
});

test("--no-source leaves out the machine code too", sbcl.needs(), () => {
  const bytes = /"bytes":"[0-9a-f]/;
  assert.match(firstRun().page, bytes);
  const { page, file } = written(["report", "--no-source", firstRun().saved]);
  assert.doesNotMatch(page, bytes);
  const folded = (from) => lispPerfOk(["report", "-q", "--offsets", "-f", "folded", from]).stdout;
  assert.equal(folded(file), folded(firstRun().saved));
});

test("a function is followed through its file, until it is edited itself", sbcl.needs(), () => {
  const text = fs.readFileSync(firstRun().lisp, "utf8");
  const after = (edited) => written(["report", naming(scratchFile("hot.lisp", edited))]);
  const { source } = after(`\n\n${text}`.replaceAll("\n", "\r\n"));
  assert.deepEqual(source, firstRun().source);
  assert.ok(!after(text.replace("(list key", "(list* key")).page.includes(CODE));
});

test("someone else's profile gets no text that its maker did not have", sbcl.needs(), () => {
  const secret = scratchFile("hot.lisp", "(defun crunch () 'my-secret)\n".repeat(30));
  const fifo = path.join(scratch(), "hot.lisp");
  succeed(["mkfifo", fifo]);
  const huge = scratchFile("hot.lisp", fs.readFileSync(firstRun().lisp));
  fs.truncateSync(huge, 2 ** 32);
  const profiles = [secret, fifo, huge].map((file) => naming(file));
  for (const saved of [...profiles, naming(secret, (func) => delete func.excerpt)]) {
    const { page } = written(["report", "--full-source", saved]);
    assert.ok(!page.includes("-secret") && !page.includes(CODE));
  }
});

/** Whether the page of a running process has its source, at once and by way of a saved profile. */
function isShown(pid) {
  const args = ["attach", "--max-samples", "100", "-o", "p.json", `${pid}`];
  const { page, cwd } = written(args);
  assert.match(page, /CRUNCH/);
  assert.equal(written(["report", "p.json"], cwd).page.includes(CODE), page.includes(CODE));
  return page.includes(CODE);
}

test("root shows only what the process's user may read", needsNobody(sbcl.needs()), async (t) => {
  const file = hotProgram(60);
  const lisp = start(t, [...NOBODY, ...sbcl.script(file)]);
  await lisp.waitFor(/READY/);
  const shownWith = (mode, gid = 0, at = file) => {
    fs.chownSync(at, 0, gid);
    fs.chmodSync(at, mode);
    return isShown(lisp.child.pid);
  };
  assert.equal(shownWith(0o640, 4242), true);
  assert.equal(shownWith(0o640), false);

  const hidden = path.join(scratch(), "secret.lisp");
  fs.renameSync(file, hidden);
  fs.symlinkSync(hidden, file);
  assert.equal(shownWith(0o644), true);
  assert.equal(shownWith(0o700, 0, path.dirname(hidden)), false);
});

const needsMounts = {
  skip:
    sbcl.needs("unshare").skip ||
    (execute(["unshare", "--mount", "true"]).status !== 0 && "no mount namespace can be made"),
};

test("a container's path does not stand for the host's file", needsMounts, async (t) => {
  for (const isCovered of [false, true]) {
    const file = hotProgram(60);
    const own = scratchFile("own.lisp", fs.readFileSync(file));
    succeed(["touch", "-r", file, own]);
    const cover = isCovered ? `mount --bind ${own} ${file} && ` : "";
    const lisp = start(t, [
      "unshare",
      "--mount",
      "sh",
      "-c",
      `${cover}exec "$@"`,
      "-",
      ...sbcl.script(file),
    ]);
    await lisp.waitFor(/READY/);
    assert.equal(isShown(lisp.child.pid), !isCovered);
    lisp.child.kill("SIGKILL");
  }
});

const needsRecording = needsNobody(needsPerf().skip ? needsPerf() : sbcl.needs());

test("in perf.data, a process's user is its journal's owner", needsRecording, (t) => {
  const command = hotCommand(0.3);
  fs.chmodSync(command.at(-1), 0o600);
  const { file, journal } = recordLisp(t, ["-k", "mono"], command);
  assert.ok(written(["report", file]).page.includes(CODE));
  fs.chownSync(journal, 65534, 65534);
  const { page } = written(["report", file]);
  assert.ok(page.includes("CRUNCH") && !page.includes(CODE));
});

test("periods and pushes hold no source", sbcl.needs(), async (t) => {
  const bodies = [];
  const server = http.createServer(async (request, response) => {
    bodies.push(await buffer(request));
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const lisp = start(t, hotCommand(60));
  await lisp.waitFor(/READY/);
  const folder = scratch();
  const flags = ["--every", "0.2", "--full-source", "-f", "html", "-o", folder];
  const push = ["--push", `http://127.0.0.1:${server.address().port}`];
  const profiler = start(t, [program, "attach", ...flags, ...push, `${lisp.child.pid}`]);
  const pushed = () =>
    bodies.map((body) =>
      zlib.gunzipSync(body.subarray(body.indexOf("\x1f\x8b", "latin1"))).toString(),
    );
  await eventually(
    () => /CRUNCH/.test(pushed()),
    () => profiler.stderr,
  );
  profiler.child.kill("SIGINT");
  await profiler.ended;
  const pages = fs.readdirSync(folder).map((name) => path.join(folder, name));
  const texts = pages.map((file) => fs.readFileSync(file, "utf8"));
  assert.match(String(texts), /CRUNCH/);
  assert.deepEqual(pages.filter(sourceIn), []);
  assert.ok([...texts, ...pushed()].every((text) => !text.includes(CODE)));
});

test("the strings of C are in neither its source nor its instructions", needs("cc"), () => {
  const file = scratchFile(
    "hot.c",
    `#include <string.h>
#include <time.h>
char key[32];
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 4) /* comment-secret */
        for (volatile int i = 0; i < 1000000; i++)
            strcpy(key, "string-secret");
}
`,
  );
  const { cwd } = succeed(["cc", "-g", "-O1", file]);
  const { source, file: page } = written(["run", "--", "./a.out"], cwd);
  assert.ok(source.texts.some((text) => text.includes('strcpy(key, "…");')));
  const inCode = new RegExp(Buffer.from("string-s").reverse().toString("hex"));
  assert.doesNotMatch(JSON.stringify(source), /-secret/);
  assert.doesNotMatch(JSON.stringify(source), inCode);
  const full = written(["report", "--full-source", page]).source;
  if (Object.keys(full.instructions).length) assert.match(JSON.stringify(full), inCode);
});
