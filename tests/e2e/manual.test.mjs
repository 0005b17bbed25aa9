// The man page, the reference and the completions, read by man and by the shells themselves.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { lispPerf, lispPerfOk, needs, scratchFile, source, succeed } from "./support/lisp-perf.mjs";

const manual = (kind) => lispPerfOk(["manual", kind]).stdout;
const captures = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const lines = (text) => text.split("\n").filter(Boolean);

const commands = captures(lispPerfOk(["--help"]).stdout, /^ {2}([a-z]+) {2,}/gm);
const optionsOf = (command) =>
  captures(lispPerfOk([command, "--help"]).stdout, /^ {2}(?:-\w,| {3}) (--[\w-]+)/gm);

test("docs/commands.md is current", () => {
  const page = fs.readFileSync(path.join(source, "docs/commands.md"), "utf8");
  assert.equal(page, manual("markdown"), "run: lisp-perf manual markdown > docs/commands.md");
});

test("man shows every command and option, without a warning", needs("man"), () => {
  const page = scratchFile("lisp-perf.1", manual("man"));
  const env = { ...process.env, LC_ALL: "C", MANWIDTH: "200" };
  const { stdout, stderr } = succeed(["man", "--warnings", "-l", page], { env });
  assert.equal(stderr, "");
  assert.ok(commands.includes("run"));
  for (const command of commands) {
    for (const text of [`lisp-perf ${command} `, ...optionsOf(command)]) {
      assert.ok(stdout.includes(text), text);
    }
  }
});

/** For each shell: what it offers for the last word of a line. */
const completers = {
  bash(line) {
    const script = `. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
      _lisp_perf lisp-perf "\${@: -1}" "\${@: -2:1}"; printf '%s\\n' "\${COMPREPLY[@]}"`;
    const file = scratchFile("lisp-perf", manual("bash"));
    return lines(succeed(["bash", "-c", script, "bash", file, ...line.split(" ")]).stdout);
  },
  fish(line) {
    const file = scratchFile("lisp-perf.fish", manual("fish"));
    const script = "source $argv[1]; complete --do-complete=$argv[2]";
    const env = { PATH: process.env.PATH, HOME: path.dirname(file) };
    const { stdout } = succeed(["fish", "--no-config", "-c", script, file, line], { env });
    return lines(stdout).map((offer) => offer.split("\t")[0]);
  },
  // zsh completes only on a terminal. This one presses Tab, and prints what compadd is given.
  zsh(line) {
    const folder = path.dirname(scratchFile("_lisp-perf", manual("zsh")));
    const setup = scratchFile(
      "setup",
      `fpath=(${folder} $fpath); autoload compinit; compinit -u -D
       compadd() {
         local -a offers
         ((\${@[(I)-[OAD]]})) || { builtin compadd -O offers "$@"; print -l -- $offers >>offers }
         builtin compadd "$@"
       }
       comppostfuncs=(exit); : >offers`,
    );
    const script = `zmodload zsh/zpty; zpty shell zsh -f -i; zpty -w shell "source $1"
      zpty -w -n shell "$2"$'\\t'; while zpty -r shell >/dev/null; do :; done; cat offers`;
    return lines(succeed(["zsh", "-f", "-c", script, "zsh", setup, line]).stdout);
  },
};

for (const [shell, complete] of Object.entries(completers)) {
  test(`${shell} completes commands, options and their values`, needs(shell), () => {
    const offers = (line) => [...new Set(complete(line))].sort();
    assert.deepEqual(offers("lisp-perf att"), ["attach"]);
    assert.deepEqual(offers("lisp-perf run --"), [...optionsOf("run"), "--help"].sort());
    assert.deepEqual(offers("lisp-perf report -f spee"), ["speedscope"]);
    assert.deepEqual(offers("lisp-perf run --event wa"), ["wall"]);
  });
}

test("an unknown kind is a usage error that lists the kinds", () => {
  const { status, stdout, stderr } = lispPerf(["manual", "pdf"]);
  assert.deepEqual([status, stdout], [2, ""]);
  assert.match(stderr, /no manual "pdf"; choose man/);
});
