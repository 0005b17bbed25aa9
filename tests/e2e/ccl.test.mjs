// CCL, as far as the rig in tests/ccl can show it: on the stand-in, and on CCL's own kernel.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { here } from "../ccl/image.mjs";
import { threadWork } from "../ccl/programs/process.mjs";
import * as rig from "../ccl/rig.mjs";
import { judge } from "../ccl/truth.mjs";
import * as support from "./support/lisp-perf.mjs";
import { count, parseFolded, self, total } from "./support/stacks.mjs";

const { commands, commonest, judged, kernels, namedShare, ordinary, prepare, root, share } = rig;
const { eventually, execute, lispPerf, lispPerfOk, program, scratch, scratchFile, succeed } =
  support;

/**
 * Names can be lost in the few milliseconds before lisp-perf finds a new CCL, and after its last look
 * at one that ends. That could be over 1% of these short runs, so the programs sleep at both ends.
 * The benchmark's do not.
 */
const pause = 0.06;

function assertNamed(stacks, lowest = 99) {
  const unknown = judged(stacks, "unknown");
  assert.ok(namedShare(stacks) >= lowest, `${namedShare(stacks)}% named${commonest(unknown)}`);
}

/** At least 99% of the stacks have one of these verdicts, and nearly all are the program's. */
function assertMostly(stacks, ...verdicts) {
  const others = commonest(stacks.filter(({ verdict }) => !verdicts.includes(verdict)));
  assert.ok(count(judged(stacks, "outside")) < 0.05 * count(stacks), others);
  assert.ok(share(stacks, ...verdicts) >= 99, `${share(stacks, ...verdicts)}% are right${others}`);
}

function assertNoneWrong(stacks) {
  assert.equal(commonest(judged(stacks, "wrong")), "");
}

const expectedNames = [
  ...["APP::PLAIN", "OTHER::PLAIN", "APP:EXPORTED", "#:UNINTERNED", "APP::SHAPE", "APP::LARGE"],
  ...["APP::|lower case|", "APP::|größe|", "APP::|12|", "COMMON-LISP:SORT", "CCL::%SORT-LIST"],
  "APP::計算",
  "APP::AREA",
  "(COMMON-LISP:SETF APP::FOO)",
  "(COMMON-LISP:METHOD APP::AREA (APP::SQUARE))",
  "(COMMON-LISP:METHOD APP::AREA :AROUND (APP::SQUARE))",
  "(COMMON-LISP:METHOD APP:DRAW ((COMMON-LISP:EQL :CIRCLE) (COMMON-LISP:EQL 7) COMMON-LISP:T))",
  "(COMMON-LISP:METHOD (COMMON-LISP:SETF APP::AREA) (COMMON-LISP:INTEGER APP::SQUARE))",
  "(:INTERNAL APP::OUTER)",
  "(:INTERNAL APP::LOCAL APP::OUTER)",
  "(:INTERNAL APP::DEEPER APP::LOCAL APP::OUTER)",
  "(:INTERNAL (APP::AREA (APP::SQUARE)))",
  "(COMMON-LISP:LAMBDA)",
];

function assertAllNames({ stacks }) {
  assert.deepEqual(
    expectedNames.filter((name) => self(stacks, name) === 0),
    [],
    commonest(stacks),
  );
  assertNamed(stacks);
  assertMostly(stacks, "exact");
}

test("the rig tells right stacks from wrong ones", kernels[0].needs(), () => {
  const { truth } = prepare(kernels[0], "foreign");
  const below = "toplevel_loop CCL::STARTUP-CCL APP::MAIN";
  const verdicts = {
    [`${below} APP::OUTER APP::CALLS-C _SPffcall rig_outer rig_middle`]: "exact",
    [`${below} APP::CALLS-C rig_outer`]: "wrong",
    [`${below} APP::OUTER APP::OUTER`]: "wrong",
    [`${below} APP::OUTER memset APP::CALLS-C`]: "wrong",
    [`${below} APP::OUTER signal_handler`]: "wrong",
    [`${below} APP::OUTER [foreign]`]: "unknown",
    "[truncated] APP::CALLS-C rig_outer": "gap",
    "[truncated] APP::OUTER rig_outer": "wrong",
    "APP::CALLS-C rig_outer": "wrong",
    "[truncated] rig_outer": "cut",
    "_SPffcall rig_outer": "wrong",
    "main load_image": "outside",
  };
  for (const [text, verdict] of Object.entries(verdicts)) {
    assert.equal(judge(truth, text.split(" ")), verdict, text);
  }
});

/** The tests that hold for each of `run` and `attach`, as each user. */
function testStacks(kernel, command, user) {
  // Shares are statistical, and may be measured again. What `always` asserts must hold each time.
  const check = (title, name, options, shares, always = () => {}) => {
    test(
      `${kernel.label}, ${command} as ${user.label}: ${title}`,
      user.needs(kernel.needs()),
      (t) => {
        const measure = async () => {
          const result = await commands[command](t, kernel, name, { pause, ...options, user });
          always(result);
          return result;
        };
        return support.statistically(t, measure, shares);
      },
    );
  };
  const inC = user === root ? ["exact"] : ["exact", "gap"];

  check("every kind of function has its name", "names", {}, assertAllNames);

  for (const place of rig.places) {
    check(`stacks are right ${place.where}`, place.name, { flags: place.flags }, ({ stacks }) => {
      const there = count(stacks, (frames) => frames.some((frame) => place.frame.test(frame)));
      assert.ok(there >= 10, `${there} samples in ${place.frame}${commonest(stacks)}`);
      assertNamed(stacks);
      // Of the other programs, only the one that has &rest ever traps.
      const mayGap = (stack) => place.inC || stack.frames.includes("APP::REST");
      // After C has returned, _SPffcall clears the one register that held the caller.
      const isSwitching = (s) => user !== root && s.frames.join(";") === "[truncated];_SPffcall";
      const isRight = (s) => mayGap(s) && (inC.includes(s.verdict) || isSwitching(s));
      assert.ok(count(stacks.filter(isSwitching)) < 0.05 * count(stacks), commonest(stacks));
      assertMostly(
        stacks.map((s) => (isRight(s) ? { ...s, verdict: "exact" } : s)),
        "exact",
      );
    });
  }

  check(
    "chains that take turns keep their own callers",
    "turns",
    {},
    ({ stacks }) => {
      for (const name of ["rig_left", "rig_right"])
        assert.ok(self(stacks, name) > 0.2 * count(stacks));
      assertMostly(stacks, ...inC);
    },
    ({ stacks }) => {
      const sides = [/left/i, /right/i];
      const mixed = stacks.filter(({ frames }) => sides.every((side) => side.test(frames.join())));
      assert.equal(commonest(mixed), "");
    },
  );

  const collectors = { slide: "full collections", slideEphemeral: "ephemeral collections" };
  for (const [name, collections] of Object.entries(collectors)) {
    check(
      `no name is wrong while ${collections} slide the code`,
      name,
      { seconds: 1 },
      ({ stacks }) => {
        assertNamed(stacks, 90);
        for (const side of ["LEFT", "RIGHT"]) {
          assert.ok(total(stacks, `APP::${side}-1`) > 0.35 * count(stacks), commonest(stacks));
        }
      },
      ({ stacks }) => assertNoneWrong(stacks),
    );
  }
}

for (const kernel of kernels) {
  const check = (title, body, ...programs) =>
    test(`${kernel.label}: ${title}`, kernel.needs(...programs), body);

  for (const command of Object.keys(commands)) {
    for (const user of [root, ordinary]) testStacks(kernel, command, user);

    check(`${command} names the functions of a saved application`, async (t) => {
      assertAllNames(await commands[command](t, kernel, "purified", { pause, saved: true }));
    });

    check(`${command} gives each thread its whole name`, async (t) => {
      const { cwd } = await commands[command](t, kernel, "threads");
      const folded = lispPerfOk(["report", "--thread-frames", "-f", "folded", "p.json"], { cwd });
      const stacks = parseFolded(folded.stdout);
      for (const [name, work] of Object.entries(threadWork)) {
        const own = stacks.filter(({ frames }) => frames.includes(work));
        assert.ok(count(own) > 0, `${work}${commonest(stacks)}`);
        assert.equal(
          count(own, ([thread]) => thread.includes(name)),
          count(own),
          commonest(own),
        );
      }
    });

    check(`${command} gives no names to an image of another layout, and says why`, async (t) => {
      const { stacks, stderr } = await commands[command](t, kernel, "unknownLayout", {
        seconds: 0.3,
      });
      assert.equal(commonest(stacks.filter(({ frames }) => /:|\(/.test(frames.join()))), "");
      assert.ok(self(stacks, "[unknown]") > 0.9 * count(stacks), commonest(stacks));
      assert.match(stderr, /CCL[^]*(start-agent|lisp-perf (exec|doctor))/);
    });
  }

  check("a function whose name is damaged is unknown, and the others are named", (t) => {
    const { stacks } = commands.run(t, kernel, "damaged", { seconds: 0.3 });
    const callees = stacks.map(({ frames }) => frames.slice(frames.indexOf("APP::MAIN")).slice(1));
    const lisp = callees.flat().filter((frame) => /:|\(|\[unknown/.test(frame));
    assert.deepEqual([...new Set(lisp)].sort(), ["APP::SOUND", "[unknown]"]);
  });

  check("functions have their file and line, and the profile has CCL's version", (t) => {
    const { saved, image } = commands.run(t, kernel, "names", { seconds: 0.3 });
    const compiled = image.functions.filter(
      ({ line, spelling }) => line && expectedNames.includes(spelling),
    );
    const place = ({ name, file, line }) => `${name} ${file}:${line}`;
    const expected = compiled.map(({ spelling, line }) => ({
      name: spelling,
      file: `${image.file}.lisp`,
      line,
    }));
    const found = expected.map(
      ({ name }) => saved.functions.find((f) => f.name === name) ?? { name },
    );
    assert.ok(expected.length > 15);
    assert.deepEqual(found.map(place), expected.map(place));
    assert.match(saved.implementation, /(CCL|Clozure).* 1\.13/);
  });

  check("no name is wrong while the program purifies its code", (t) => {
    const { stacks } = commands.run(t, kernel, "slidePurifying", { seconds: 1 });
    assertNoneWrong(stacks);
    assertNamed(stacks, 90);
  });

  check("no name is wrong while full collections come faster than they can be watched", (t) => {
    const { stacks } = commands.run(t, kernel, "thrashing", { pause });
    assert.ok(total(stacks, "CCL:GC") > 0, commonest(stacks));
    assertNoneWrong(stacks);
  });

  check("Lisp that C calls back has its Lisp callers, or a gap", (t) => {
    const { stacks } = commands.run(t, kernel, "callback", { pause });
    assert.ok(total(stacks, "APP::CALLED-BACK") > 0.9 * count(stacks), commonest(stacks));
    assertMostly(stacks, "exact", "gap");
  });

  for (const [how, prefix] of Object.entries({
    "becomes the kernel": "exec ",
    "waits for it": "",
  })) {
    check(`run names the functions behind a shell script that ${how}`, () => {
      const image = prepare(kernel, "names", { pause, seconds: 0.6 });
      const script = scratchFile(
        "ccl64",
        `#!/bin/sh\n${prefix}${image.command.join(" ")} "$@"\nexit\n`,
      );
      fs.chmodSync(script, 0o755);
      assertAllNames(rig.runImage({ ...image, command: [script] }));
    });
  }

  for (const saved of [false, true]) {
    check(
      `run leaves the heap, output and status of ${saved ? "an application" : "an image"} alone`,
      () => {
        const image = prepare(kernel, "harm", { seconds: 0.3, saved });
        const input = "x".repeat(4000);
        const alone = execute(image.command, { input });
        assert.match(alone.stdout, /^READY\nread 4000\nheap \w+, 0 collections\nDONE\n$/);
        assert.equal(alone.status, 42);
        assert.notEqual(
          execute(image.command, { input: `${input.slice(1)}y` }).stdout,
          alone.stdout,
        );
        const { stdout, stacks } = rig.runImage(image, { input, status: 42 });
        assert.equal(stdout, alone.stdout);
        assert.ok(self(stacks, "APP::WORKS") > 0.8 * count(stacks), commonest(stacks));
      },
    );
  }

  check("attach and map leave the heap, output and status alone", async (t) => {
    const image = prepare(kernel, "harm", { seconds: 0.5 });
    const alone = execute(image.command, { input: "text" });
    const running = support.start(t, image.command);
    await running.waitFor(/READY/);
    const pid = String(running.child.pid);
    // The program cannot end before it has its input.
    assert.match(lispPerfOk(["map", "-o", "-", pid]).stdout, /APP::WORKS/);
    lispPerfOk(["attach", "--duration", "0.3", "-e", "wall", "-f", "flat", pid]);
    running.child.stdin.end("text");
    assert.equal((await running.ended).status, alone.status);
    assert.equal(running.stdout, alone.stdout);
  });

  for (const name of ["names", "purified"]) {
    check(`map lists the functions of the image ${name}, and nothing else`, async (t) => {
      const { pid, image } = await rig.startProgram(t, kernel, name);
      const map = lispPerfOk(["map", "-o", "-", String(pid)]).stdout;
      const ranges = [...map.matchAll(/^([0-9a-f]+) ([0-9a-f]+) (.*)$/gm)];
      const names = (all) => [...new Set(all)].sort();
      assert.deepEqual(
        names(ranges.map((m) => m[3])),
        names(image.functions.map((f) => f.spelling)),
      );
      const [, , size] = ranges.find((m) => m[3] === "APP::LARGE");
      const { bytes } = image.functions.find(({ spelling }) => spelling === "APP::LARGE");
      assert.ok(Math.abs(parseInt(size, 16) - bytes.length) <= 16, size);
    });
  }

  const showsTop = async (t) => {
    const { pid } = await rig.startProgram(t, kernel, "slide");
    if (/without ncurses/.test(lispPerf(["top", String(pid)]).stderr)) return t.skip("no ncurses");
    const tmux = ["tmux", "-S", path.join(scratch(), "socket"), "-f", "/dev/null"];
    succeed([
      ...tmux,
      "new-session",
      "-d",
      "-x",
      "110",
      program,
      "top",
      "--interval",
      "0.3",
      String(pid),
    ]);
    t.after(() => execute([...tmux, "kill-server"]));
    const screen = () => succeed([...tmux, "capture-pane", "-p"]).stdout;
    const table = await eventually(() => screen().match(/FUNCTION\n *\d[^]*/)?.[0], screen);
    assert.match(table, /APP::LEFT-3/);
    assert.match(table, /APP::RIGHT-3/);
    assert.doesNotMatch(table, /DECOY/);
  };
  check("top shows functions that slide", showsTop, "tmux");
}

const [, real] = kernels;
for (const user of [root, ordinary]) {
  const title = `${real.label}, as ${user.label}: no name is wrong in threads that another's collections move`;
  test(title, user.needs(real.needs()), () => {
    const library = path.join(scratch(), "slow-zeroing.so");
    succeed(["cc", "-O1", "-shared", "-fPIC", "-o", library, here("slow-zeroing.c")]);
    const image = prepare(real, "slideThreads", { pause, seconds: 0.6 });
    const command = ["env", `LD_PRELOAD=${library}`, ...image.command];
    const { stacks } = rig.runImage({ ...image, command }, { user });
    assertNoneWrong(stacks);
    for (const name of ["APP::STOPPED-3", "rig_left"]) assert.ok(self(stacks, name) > 0, name);
  });
}
