// Every way to start a Lisp gets the agent, or a reason why not, and the program sees no difference.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { agentFiles, takeMap, withAgent } from "./support/agent.mjs";
import {
  ccl,
  execute,
  lispPerf,
  needs,
  program,
  sbcl,
  sbcls,
  scratch,
  scratchFile,
  succeed,
} from "./support/lisp-perf.mjs";
import { profile } from "./support/stacks.mjs";

const PROBE = `(progn
  (print (list sb-ext:*posix-argv* *package* *features* *gensym-counter* (random 1000000)
               (sb-ext:posix-environ) (sb-ext:dynamic-space-size) (readtable-case *readtable*)
               (sb-alien:extern-alien "lose_on_corruption_p" sb-alien:int)
               (with-open-file (file "/dev/null") (sb-sys:fd-stream-fd file))))
  (eval '(defun cl-user::probed ()))
  (sb-ext:exit :code 7))`;
const probe = scratchFile("probe.lisp", PROBE);
const PROBED = / COMMON-LISP-USER::PROBED$/im;
const NO_INIT = ["--no-sysinit", "--no-userinit"];

/** Runs a command with and without us, and returns the result with us. */
function assertUnchanged(command, options = {}) {
  const seen = ({ status, stdout, stderr }) => ({ status, stdout, stderr });
  const result = withAgent(command, options);
  assert.deepEqual(seen(result), seen(execute(command, options)));
  return result;
}

function save(lisp, options, flags = []) {
  const image = path.join(scratch(), "image");
  const form = `(sb-ext:save-lisp-and-die "${image}" ${options})`;
  const command = [lisp.command, ...NO_INIT, "--non-interactive", "--eval", form];
  const result = withAgent(command, { flags });
  assert.equal(result.status, 0, result.stderr);
  return image;
}

for (const lisp of sbcls) {
  const check = (title, body, ...tools) =>
    test(`${lisp.label}: ${title}`, lisp.needs(...tools), body);
  const script = (text) => lisp.script(scratchFile("program.lisp", text));

  for (const [title, words, input] of [
    ["a script with arguments", ["--script", probe, "a", "--eval", "b c"]],
    ["a script on standard input", ["--script"], PROBE],
    ["a REPL", NO_INIT, PROBE],
    ["--load", ["--noinform", ...NO_INIT, "--load", probe, "--end-toplevel-options", "--x"]],
    ["--eval", [...NO_INIT, "--non-interactive", "--eval", PROBE]],
    ["options of the runtime", ["--dynamic-space-size", "300MB", "--script", probe]],
    ["ended options of the runtime", ["--end-runtime-options", "--script", probe]],
    ["words of the user's alone", ["word", "--eval"], PROBE],
  ]) {
    check(`${title} gets the agent and sees no difference`, () => {
      const { status, map } = assertUnchanged([lisp.command, ...words], { input });
      assert.equal(status, 7);
      assert.match(map, PROBED);
    });
  }

  check("an init file may change the package and the readtable", () => {
    const init = scratchFile(
      "init.lisp",
      `(defun from-init ()) (in-package :keyword)
       (cl:setf (cl:readtable-case cl:*readtable*) :invert)`,
    );
    const words = ["--userinit", init, "--eval", "(cl:print cl:*package*)", "--quit"];
    assert.match(assertUnchanged([lisp.command, ...words]).map, /::FROM-INIT$/m);
  });

  check("a file that starts with #! gets the agent", () => {
    const file = scratchFile("tool", `#!${lisp.command} --script\n${PROBE}`);
    fs.chmodSync(file, 0o755);
    assert.match(assertUnchanged([file, "argument"]).map, PROBED);
  });

  check("--version, --help and mistakes do what they always do", () => {
    for (const words of [["--version"], ["--help"], ["--eval"], ["--quit", "--noinform"]]) {
      assertUnchanged([lisp.command, ...words]);
    }
  });

  check("an image still saves, starts without an agent, and takes a new one", () => {
    const command = [lisp.command, "--core", save(lisp, ""), "--script", probe];
    const plain = execute(command);
    assert.equal(plain.status, 7);
    assert.equal(takeMap(plain.pid), undefined);
    assert.match(assertUnchanged(command).map, PROBED);
  });

  check("an executable with the usual toplevel gets the agent", () => {
    const options = ":executable t :save-runtime-options t :compression 1";
    const image = save(lisp, options, ["--agent-strategy", "snapshot"]);
    assert.match(assertUnchanged([image, "--script", probe]).map, PROBED);
  });

  check("an image with its own toplevel runs as it is, and we say why", () => {
    const image = save(lisp, ":executable t :toplevel (lambda () (print sb-ext:*posix-argv*))");
    for (const command of [[image], [lisp.command, "--core", image]]) {
      const words = [...command, "--noinform", "--eval", "x"];
      const { stdout, stderr, map } = withAgent(words);
      assert.equal(stdout, execute(words).stdout);
      assert.match(stderr, /has its own toplevel/);
      assert.equal(map, undefined);
    }
  });

  for (const type of ["error", "storage-condition"]) {
    check(`a condition of type ${type} in the agent does not reach the program`, () => {
      const { stdout, stderr } = profile(
        script(`(sb-int:encapsulate 'lisp-perf-agent::code-ranges 'test
                  (lambda (&rest arguments) (declare (ignore arguments)) (error '${type})))
          (handler-bind ((serious-condition #'print))
            (let ((*break-on-signals* 'serious-condition) (*error-output* *standard-output*))
              (princ (funcall (compile nil '(lambda () :done))))))`),
      );
      assert.equal(stdout, "DONE");
      assert.match(stderr, /^lisp-perf: the agent stopped, and the program went on: ./m);
    });
  }

  check("children of the program inherit no descriptor of ours", () => {
    assertUnchanged(
      script(`(sb-alien:alien-funcall
                (sb-alien:extern-alien "system" (function sb-alien:int sb-alien:c-string))
                "ls /proc/self/fd")`),
    );
  });

  check("a program may close our descriptors and use their numbers", () => {
    const { status, map, cwd } = withAgent(
      script(`(require :sb-posix)
        (with-open-file (file "mine" :direction :output)
          (loop for number from 20 below 300 do (sb-posix:dup2 (sb-sys:fd-stream-fd file) number))
          (eval '(defun probed ())))`),
    );
    assert.equal(status, 0);
    assert.equal(fs.statSync(path.join(cwd, "mine")).size, 0);
    assert.match(map, PROBED);
  });

  check(
    "when its files cannot grow, the agent says so once and the program goes on",
    () => {
      withAgent(script(""));
      const command = script("(defun one ()) (sb-ext:gc) (defun two ()) (print :done)");
      const { status, stdout, stderr, map } = withAgent(command, {
        prefix: ["prlimit", "-f100000"],
      });
      assert.equal(status, 0);
      assert.match(stdout, /:DONE/);
      assert.match(stderr, /^lisp-perf: the agent cannot start.*ulimit -f\n$/);
      assert.equal(map, undefined);
    },
    "prlimit",
  );
}

/** A shell that runs `commands`, which may use its process ID, and then becomes the command. */
const after = (commands) => ["sh", "-c", `${commands}; exec "$@"`, "sh"];

test("a link in the place of the map is not followed", sbcl.needs(), () => {
  const target = scratchFile("target", "untouched");
  const links = agentFiles("$$").map((file) => `ln -sf ${target} ${file}`);
  const { map } = withAgent(sbcl.script(probe), { prefix: after(links.join("; ")) });
  assert.match(map, PROBED);
  assert.equal(fs.readFileSync(target, "utf8"), "untouched");
});

const asRoot = process.getuid() === 0 ? sbcl.needs("setpriv") : { skip: "needs root" };
const NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"];

/** Runs the probe as a user who has no home, and may not reach the build folder. */
function probeAsNobody(prefix) {
  const copy = path.join(scratch(), "lisp-perf");
  fs.copyFileSync(program, copy);
  const env = { PATH: process.env.PATH, HOME: "/nonexistent" };
  const result = execute([...prefix, ...NOBODY, copy, "exec", "-q", ...sbcl.script(probe)], {
    env,
  });
  assert.equal(result.status, 7, result.stderr);
  return { ...result, map: takeMap(result.pid) };
}

test("a user without a home gets the agent", asRoot, () => {
  assert.match(probeAsNobody([]).map, PROBED);
});

test("another user's map is left alone, and we say so", asRoot, () => {
  const { map, stderr } = probeAsNobody(after("echo theirs > /tmp/perf-$$.map"));
  assert.equal(map, "theirs\n");
  assert.match(stderr, /^lisp-perf: .*another user's file is in the way.*\n$/);
});

test("the agent is compiled once, and never loaded from a folder of others", sbcl.needs(), () => {
  const cache = scratch();
  const env = { ...process.env, XDG_CACHE_HOME: cache };
  const root = path.join(cache, "lisp-perf");
  const compiled = () => succeed(["find", root, "-name", "*.fasl", "-printf", "%i %T@\n"]).stdout;
  assert.match(withAgent(sbcl.script(probe), { env }).map, PROBED);
  const first = compiled();
  assert.match(first, /^\S+ \S+\n$/);
  assert.match(withAgent(sbcl.script(probe), { env }).map, PROBED);
  assert.equal(compiled(), first);

  fs.chmodSync(root, 0o777);
  const printer = scratchFile(
    "words.lisp",
    '(with-open-file (f "/proc/self/cmdline") (princ (read-line f)))',
  );
  const { stdout } = withAgent(sbcl.script(printer), { env });
  assert.match(stdout, /boot\.lisp/);
  assert.ok(!stdout.includes(cache));
});

test("exec says how to record, and ends as the command ends", sbcl.needs(), () => {
  const { status, stderr, pid } = lispPerf(["exec", "--", ...sbcl.script(probe)]);
  assert.equal(status, 7);
  assert.match(stderr, /perf record -k mono/);
  assert.match(takeMap(pid), PROBED);
});

test("a command that is no Lisp is left as it is", needs("sh"), () => {
  const { status, map } = assertUnchanged(["sh", "-c", 'echo "$0" "$@"; env; exit 3', "a", "b"], {
    cwd: scratch(),
    env: { PATH: process.env.PATH },
  });
  assert.equal(status, 3);
  assert.equal(map, undefined);
});

test("exec's own failures are 125, 126 and 127", () => {
  assert.equal(lispPerf(["exec"]).status, 125);
  assert.equal(lispPerf(["exec", "--", scratchFile("text", "")]).status, 126);
  assert.equal(lispPerf(["exec", "--", scratch()]).status, 126);
  assert.equal(lispPerf(["exec", "--", "no-such-command-anywhere"]).status, 127);
});

/** A program that prints its arguments. `trailer` follows its text. */
function echoing(name, trailer = "") {
  const file = scratchFile(name, '#!/bin/sh\nprintf "%s\\n" "$@"; exit\n' + trailer);
  fs.chmodSync(file, 0o755);
  return file;
}

test("run leaves CCL's command line alone, and has no word of agents or toplevels", () => {
  const application = echoing("application", "nepOILCMegam....");
  assert.match(
    withAgent([application]).stderr,
    /own toplevel/,
    "it passes for a saved application",
  );
  const cache = scratch();
  const env = { ...process.env, XDG_CACHE_HOME: cache };
  for (const command of [
    ...["ccl", "ccl64", "lx86cl64"].map((name) => echoing(name)),
    application,
  ]) {
    for (const words of [["-b", "-l", "a.lisp"], ["-I", "app.image"], ["app.image"]]) {
      const { status, stdout, stderr } = lispPerf(["run", "--", command, ...words], { env });
      assert.deepEqual([status, stdout], [0, `${words.join("\n")}\n`]);
      assert.doesNotMatch(stderr, /agent|toplevel/);
    }
  }
  assert.deepEqual(fs.readdirSync(cache), []);
  assert.match(lispPerf(["run", "--keep-files", "--", echoing("ccl")]).stdout, /START-AGENT/);
});

test("mcp loads its server into CCL, and starts no agent", () => {
  const words = scratchFile("words", "");
  const standIn = scratchFile("ccl", `#!/bin/sh\nprintf "%s\\n" "$@" >> ${words}\n`);
  fs.chmodSync(standIn, 0o755);
  const input = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}
    {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"eval","arguments":{"form":"1"}}}\n`;
  lispPerf(["mcp", "--", standIn], { input });
  assert.match(fs.readFileSync(words, "utf8"), /LISP-PERF-MCP:SERVE/);
  assert.doesNotMatch(fs.readFileSync(words, "utf8"), /START-AGENT|FILL-CACHE/);
});

test("exec gives CCL's command line one option, unless it names an image", () => {
  const standIn = echoing("ccl");
  const words = withAgent([standIn, "-b", "-l", "a.lisp", "--", "-I"]).stdout.split("\n");
  assert.match(words[1], /LISP-PERF-BOOT.*"lx64fsl"/);
  assert.deepEqual([words[0], ...words.slice(2)], ["--eval", "-b", "-l", "a.lisp", "--", "-I", ""]);
  for (const image of [["app.image"], ["-I", "app.image"]]) {
    const { stdout, stderr } = withAgent([standIn, ...image]);
    assert.equal(stdout, `${image.join("\n")}\n`);
    assert.match(stderr, /may have its own toplevel/);
  }
});

test("ccl: a program gets the agent and sees no difference", ccl.needs(), () => {
  const text = `(defun probed ()) (compile 'probed)
    (print (list ccl:*command-line-argument-list* *package* *features*)) (finish-output)`;
  assert.match(assertUnchanged(ccl.script(scratchFile("probe.lisp", text))).map, PROBED);
});
