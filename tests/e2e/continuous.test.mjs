// attach --every: the folder of periods, and the systemd unit that uses it.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { needsNamespaces } from "./support/busy.mjs";
import * as support from "./support/lisp-perf.mjs";
import { count, parseFolded, self } from "./support/stacks.mjs";
import { expectWell, startSteady } from "./support/steady.mjs";

const { eventually, execute, lispPerf, lispPerfOk, needs, program, sbcl, scratch, start } = support;

const PERIOD_NAME = /^lisp-perf-\d{8}T\d{6}\.\d{3}Z-\d+\.json$/;
const listing = (folder) => (fs.existsSync(folder) ? fs.readdirSync(folder).sort() : []);
const periods = (folder) => listing(folder).filter((name) => PERIOD_NAME.test(name));
const read = (folder, name) => JSON.parse(fs.readFileSync(path.join(folder, name), "utf8"));

function every(t, lisp, folder, ...flags) {
  return start(t, [program, "attach", "--every", "0.1", "-o", folder, ...flags, String(lisp.pid)]);
}

for (const kind of support.sbcls) {
  test(`report merges the periods of ${kind.label}, to its end`, kind.needs(), async (t) => {
    const lisp = await startSteady(t, kind);
    const folder = path.join(scratch(), "new");
    const profiler = every(t, lisp, folder, "--keep", "9999");
    await eventually(() => periods(folder).length >= 8);
    lisp.child.kill("SIGKILL");
    assert.equal((await profiler.ended).status, 0, profiler.stderr);

    const names = listing(folder);
    assert.match(profiler.stderr, new RegExp(`${names.length} of ${names.length} periods written`));
    const merged = parseFolded(
      lispPerfOk(["report", "-f", "folded", ...names], { cwd: folder }).stdout,
    );
    const events = names.map((name) => read(folder, name).events[0]);
    assert.equal(
      count(merged),
      events.reduce((sum, { samples, lost }) => sum + samples + lost, 0),
    );
    assert.ok(self(merged, "STEADY::HEAVY") > 0, JSON.stringify(merged));
  });
}

test("only the oldest files of our own naming are removed", sbcl.needs(), async (t) => {
  const folder = scratch();
  const stem = "lisp-perf-20200101T000000.000Z";
  const others = [
    "a.json",
    "lisp-perf-1.json",
    `${stem}-1.json.bak`,
    `${stem}-1.html`,
    `${stem}-.json`,
  ];
  const ours = [`${stem}-1.json`, `${stem}-2.json`];
  for (const name of [...others, ...ours]) fs.writeFileSync(path.join(folder, name), "kept");
  fs.symlinkSync("a.json", path.join(folder, `${stem}-3.json`));
  others.push(`${stem}-3.json`);
  // Of another server that still runs: this process.
  others.push(`lisp-perf-${new Date().toISOString().replace(/[-:]/g, "")}-${process.pid}.json`);
  fs.writeFileSync(path.join(folder, others.at(-1)), "kept");

  const profiler = every(t, await startSteady(t), folder, "--keep", "3");
  await eventually(() => ours.every((name) => !listing(folder).includes(name)));
  const last = periods(folder).at(-1);
  await eventually(() => !listing(folder).includes(last));
  profiler.child.kill("SIGTERM");
  assert.equal((await profiler.ended).status, 0, profiler.stderr);
  assert.deepEqual(
    listing(folder).filter((name) => others.includes(name)),
    others.sort(),
  );
  assert.equal(listing(folder).length, others.length + 3);
});

test("a kill at any moment leaves the Lisp well and every file whole", sbcl.needs(), async (t) => {
  const lisp = await startSteady(t);
  for (let pause = 0; pause < 100; pause += 13) {
    const folder = scratch();
    const profiler = every(t, lisp, folder);
    await eventually(() => periods(folder).length);
    await new Promise((resolve) => setTimeout(resolve, pause));
    profiler.child.kill("SIGKILL");
    await profiler.ended;
    for (const name of listing(folder)) assert.equal(read(folder, name).format, "lisp-perf");
  }
  await expectWell(lisp);
});

test(
  "a nearly full disk is left alone, told once, and outlived",
  needsNamespaces(sbcl),
  async (t) => {
    const lisp = await startSteady(t);
    const folder = scratch();
    const fill =
      'mount -t tmpfs -o size=20m disk "$0" && fallocate -l 20000K "$0/filler" && exec "$@"';
    const command = [program, "attach", "--every", "0.1", "-o", folder, String(lisp.pid)];
    const profiler = start(t, ["unshare", "--mount", "sh", "-c", fill, folder, ...command]);
    await profiler.waitFor(/cannot write .*No space left.*sampling goes on/);
    const inside = `/proc/${profiler.child.pid}/root${folder}`;
    assert.deepEqual(listing(inside), ["filler"]);

    fs.rmSync(path.join(inside, "filler"));
    await profiler.waitFor(/writing works again/);
    assert.equal(read(inside, periods(inside)[0]).format, "lisp-perf");
    profiler.child.kill("SIGTERM");
    assert.equal((await profiler.ended).status, 1);
    assert.equal(profiler.stderr.match(/cannot write/g).length, 1);
    assert.match(profiler.stderr, /\d+ of \d+ periods written; the others are lost/);
  },
);

test("mistakes are refused before sampling", () => {
  const refusals = [
    [["--keep", "3"], 2, /--keep needs --every/],
    [["--every", "1", "--label", "a=b"], 2, /--label needs --push/],
    [["--every", "1", "-o", "-"], 2, /one folder/],
    [["--every", "1", "-f", "gif"], 2, /no format "gif"/],
    [["--every", "1", "--focus", "f"], 2, /give the filters to "lisp-perf report"/],
    [["--every", "1", "--max-samples", "9"], 2, /--max-samples is for one profile/],
    [["--every", "1", "-o", "no/such"], 1, /cannot create the folder no\/such/],
    [["--every", "1", "-o", support.scratchFile("file", "")], 1, /Not a directory/],
  ];
  for (const [flags, status, pattern] of refusals) {
    const result = lispPerf(["attach", ...flags, String(process.pid)]);
    assert.match(result.stderr, pattern);
    assert.equal(result.status, status);
  }
});

function unitText() {
  const template = path.join(support.source, "systemd/lisp-perf@.service.in");
  return fs.readFileSync(template, "utf8").replaceAll("@bindir@", path.dirname(program));
}

test("what the unit writes is for root alone", () => {
  assert.match(unitText(), /^StateDirectoryMode=0700\nUMask=0077$/m);
});

test("systemd-analyze accepts the unit", needs("systemd-analyze"), () => {
  const cwd = scratch();
  fs.writeFileSync(path.join(cwd, "lisp-perf@.service"), unitText());
  fs.writeFileSync(path.join(cwd, "shop.service"), "[Service]\nExecStart=/bin/true\n");
  const result = execute(["systemd-analyze", "verify", "./lisp-perf@shop.service"], { cwd });
  assert.doesNotMatch(result.stderr, /lisp-perf/);
  assert.equal(result.status, 0, result.stderr);
});

/** Runs the unit's command line, with a systemctl that does ANSWER when it is asked for the PID. */
function runUnit(answer, options) {
  const [tools, folder] = [scratch(), scratch()];
  const systemctl = `#!/bin/sh\n[ "$*" = "show --property MainPID --value shop.service" ] && ${answer}`;
  fs.writeFileSync(path.join(tools, "systemctl"), systemctl, { mode: 0o755 });
  const line = unitText()
    .match(/^ExecStart=(.*)$/m)[1]
    .replaceAll("$$", "$")
    .replaceAll("%i", "shop");
  const env = { PATH: tools, STATE_DIRECTORY: folder, LISP_PERF_OPTIONS: options };
  return { folder, ...execute(["/bin/sh", "-c", line], { env }) };
}

test("the unit's command line records the service's main process", sbcl.needs(), async (t) => {
  const lisp = await startSteady(t);
  const { status, stderr, folder } = runUnit(`echo ${lisp.pid}`, "--every 9 --duration 0.2");
  assert.equal(status, 0, stderr);
  assert.match(periods(folder)[0], new RegExp(`-${lisp.pid}.json$`));
});

test("the unit is tried again while there is no main process, but not for a wrong option", () => {
  assert.match(unitText(), /^Restart=always\n.*\nRestartPreventExitStatus=2$/m);
  for (const answer of ["echo 0", "exit 1"]) {
    const { status, stderr } = runUnit(answer, "--every 9");
    assert.match(stderr, /shop.service has no main process yet/);
    assert.equal(status, 1);
  }
  assert.equal(runUnit(`echo ${process.pid}`, "--no-such-option").status, 2);
});
