// top, typed at an interactive shell in a tmux server of the test's own.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { startReady } from "./support/busy.mjs";
import * as support from "./support/lisp-perf.mjs";
import { count, parseFolded, self } from "./support/stacks.mjs";
import { expectWell, startSteady } from "./support/steady.mjs";

const { eventually, execute, lispPerf, program, sbcl, scratch, succeed } = support;

const lacksCurses = /without ncurses/.test(lispPerf(["top", String(process.pid)]).stderr);
const needsTop = (lisp = sbcl) =>
  lacksCurses ? { skip: "no ncurses" } : lisp.needs("tmux", "dash");

/** A shell that, unlike bash, does not put the terminal's modes right by itself. */
async function openTerminal(t) {
  const cwd = scratch();
  const client = ["tmux", "-S", path.join(cwd, "socket"), "-f", "/dev/null"];
  const tmux = (...words) => succeed([...client, ...words], { cwd }).stdout;
  tmux("new-session", "-d", "-x", "110", "-y", "30", "ulimit -c 0; exec dash -i");
  t.after(() => execute([...client, "kill-server"]));
  const screen = () => tmux("capture-pane", "-p");
  // tmux sets the terminal's modes in the shell's process, which may start late.
  await eventually(() => screen().trim(), screen);
  const ask = (format) => tmux("display-message", "-p", format).trim();
  const modes = () => succeed(["stty", "-g", "-F", ask("#{pane_tty}")]).stdout;
  return {
    cwd,
    tmux,
    ask,
    screen,
    press: (...keys) => tmux("send-keys", ...keys),
    see: (pattern) => eventually(() => screen().match(pattern), screen),
    state: () => `${modes()} ${ask("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")}`,
  };
}

async function openTop(t, flags = "", kind = sbcl) {
  const lisp = await startSteady(t, kind);
  const terminal = await openTerminal(t);
  const usual = terminal.state();
  const top = `'${program}' top --interval 0.2 ${flags} ${lisp.pid}`;
  terminal.press(`sh -c 'echo $$ > pid; exec "$@"' sh ${top}`, "Enter");
  await terminal.see(/FUNCTION\n.*STEADY::HEAVY/);
  assert.notEqual(terminal.state(), usual);
  const pid = Number(fs.readFileSync(path.join(terminal.cwd, "pid"), "utf8"));
  const restored = () => eventually(() => terminal.state() === usual, terminal.state);
  return { ...terminal, lisp, pid, restored };
}

for (const kind of support.sbcls) {
  test(`top sorts, and shows the threads of ${kind.label}`, needsTop(kind), async (t) => {
    const top = await openTop(t, "", kind);
    top.press("t");
    await top.see(/by total[^]*FUNCTION\n +\d\.\d% +(100|9\d)\.\d%/);
    top.press("s", "h");
    await top.see(/THREAD.*\n.*first worker.*\n.*second worker/);
    top.press("Down", "Enter");
    await top.see(/thread \d+ only[^]*FUNCTION\n.*LIGHT ]2;owned/);
    assert.doesNotMatch(top.screen(), /HEAVY/);
    assert.notEqual(top.ask("#{pane_title}"), "owned");
    top.press("a", "l");
    await top.see(/in the latest [^]*STEADY::HEAVY/);
  });
}

test("top gives the verdict, and the callers of the selected row", needsTop(), async (t) => {
  const top = await openTop(t);
  await top.see(/of your time in STEADY::HEAVY\nIt goes into .*steady\.lisp:\d+\n/);
  await top.see(/HEAVY steady\.lisp:\d+.*\n.*LIGHT[^]*CALLERS OF STEADY::HEAVY *\n.*BUSY-LOOP\n/);
  top.press("Down");
  await top.see(/CALLERS OF .*LIGHT.*\n.*STEADY::OTHER-LOOP\n/);
  top.press("s");
  await top.see(/SELF%[^]*CALLERS OF STEADY::HEAVY *\n.*BUSY-LOOP\n/);
  top.press("t");
  await top.see(/by total[^]*\[start-up]/);
  assert.doesNotMatch(top.screen(), /COMMON-LISP:/);
  top.press("q");
  await top.see(/Your functions.*\n.*HEAVY steady\.lisp/);
});

test("top opens a generic function into its methods", needsTop(), async (t) => {
  const text = fs.readFileSync(support.fixture("native/definitions.lisp"), "utf8");
  const script = `${text} (print :ready) (finish-output) (loop (work 100))`;
  const { pid } = await startReady(t, sbcl.script(support.scratchFile("shapes.lisp", script)));
  const top = await openTerminal(t);
  top.press(`'${program}' top --interval 0.2 ${pid}`, "Enter");
  await top.see(/SHAPES::AREA shapes.*\n.* {4}SHAPES::AREA \(SQUARE\).*\n.*AREA \(CIRCLE\)/);
  top.press("Down");
  await top.see(/CALLERS OF SHAPES::AREA \(\w+\) *\n.*SHAPES::WORK\n/);
});

test("top takes --own", needsTop(), async (t) => {
  const top = await openTop(t, "--own absent");
  await top.see(/--own: no function of package "absent"/);
});

test("what is saved during a pause is what is shown", needsTop(), async (t) => {
  const top = await openTop(t, "-o saved.folded");
  top.press("p");
  const [, shown] = await top.see(/PAUSED +([\d,]+) samples/);
  await new Promise((resolve) => setTimeout(resolve, 500));
  top.press("w");
  await top.see(/saved saved\.folded[^]*STEADY::HEAVY/);
  const stacks = parseFolded(fs.readFileSync(path.join(top.cwd, "saved.folded"), "utf8"));
  assert.equal(count(stacks), Number(shown.replaceAll(",", "")));
  assert.ok(self(stacks, "STEADY::HEAVY") > 0);
  top.press("p");
  await top.see(new RegExp(`^(?!${shown} )[\\d,]+ samples`, "m"));
});

const endings = {
  q: (top) => top.press("q"),
  "Ctrl-C": (top) => top.press("C-c"),
  "Ctrl-\\": (top) => top.press("C-\\"),
  SIGTERM: (top) => process.kill(top.pid, "SIGTERM"),
  SIGHUP: (top) => process.kill(top.pid, "SIGHUP"),
  SIGABRT: (top) => process.kill(top.pid, "SIGABRT"),
  "the end of the process": (top) => top.lisp.child.kill("SIGKILL"),
};

for (const [name, end] of Object.entries(endings)) {
  test(`the terminal is restored after ${name}`, needsTop(), async (t) => {
    const top = await openTop(t);
    end(top);
    await eventually(() => !fs.existsSync(`/proc/${top.pid}`));
    await top.restored();
    if (!top.lisp.child.killed) await expectWell(top.lisp);
  });
}

test("Ctrl-Z gives the terminal back, and any size will do", needsTop(), async (t) => {
  const top = await openTop(t);
  top.press("C-z");
  await top.restored();
  top.press("fg", "Enter");
  await top.see(/FUNCTION\n.*STEADY::HEAVY/);
  top.tmux("resize-window", "-x", "6", "-y", "2");
  await top.see(/^.{1,6}\n[\d, a-z]{1,6}\n$/);
  top.tmux("resize-window", "-x", "70", "-y", "8");
  await top.see(/^(.*\n){3}.*FUNCTION\n.*HEAVY.*\n(.*\n){2}q quit.*\n$/);
  top.press("q");
  await top.restored();
  await top.see(/\d+% HEAVY/);
});

test("top refuses what it cannot draw on", needsTop(), async (t) => {
  const { status, stdout, stderr } = lispPerf(["top", String(process.pid)]);
  assert.deepEqual([status, stdout], [1, ""]);
  assert.match(stderr, /needs a terminal.*lisp-perf attach/);
  const terminal = await openTerminal(t);
  terminal.press(`TERM=dumb '${program}' top $$; echo status $?`, "Enter");
  await terminal.see(/type "dumb"; set TERM[^]*status 1/);
});
