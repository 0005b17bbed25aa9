// Names, stacks, lines and the in-image API on each SBCL of LISP_PERF_SBCLS, and on cafeobj.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { unknownShare } from "./support/accuracy.mjs";
import { checkGenerations, generations, withAgent } from "./support/agent.mjs";
import { environment, inImage } from "./support/image.mjs";
import {
  execute,
  fixture,
  lispPerf,
  listedSbcls,
  needs,
  sbcl,
  scratch,
  scratchFile,
  statistically,
  succeed,
} from "./support/lisp-perf.mjs";
import { count, parseFolded, percent, profile, total } from "./support/stacks.mjs";
import { homeOf, isOlder, OLDEST_SBCL, reduction, ways } from "./support/versions.mjs";

const tour = fixture("versions/tour.lisp");
const linesFile = fixture("versions/lines.lisp");
const KINDS = [
  /^\(COMMON-LISP:FLET STACKS::HELPER :IN STACKS::WITH-LOCAL\)$/,
  /^\(COMMON-LISP:LAMBDA \(STACKS::EXTRA\) :IN STACKS::MAKE-CLOSURE\)$/,
  /^\(SB-PCL::FAST-METHOD STACKS::AREA \(STACKS::SQUARE \(COMMON-LISP:EQL :INCH\)\)\)$/,
  /^SB-VM::GENERIC-\+$/,
  /^STACKS::REDEFINED$/,
  /^STACKS::BY-COMPILE$/,
  /^STACKS::FROM-FASL$/,
  /^COMMON-LISP:LOAD$/,
];
// The heap can be read only while the program lives.
const WORK = `(defun work ()
    (loop with end = (+ (get-internal-run-time) (/ internal-time-units-per-second 2))
          until (> (get-internal-run-time) end)
          do (dotimes (i 1000000))))
  (work) (princ (+ 40 2)) (exit :code 3)`;
const versionOf = (lisp) => lisp.version().replaceAll(".", "\\.");

function assertStacks(stacks) {
  const isBelow = (inner, outer) =>
    count(stacks, (frames) => frames.includes(inner) && frames.includes(outer)) >
    0.9 * total(stacks, inner);
  assert.ok(isBelow("STACKS::IN-CALLBACK", "STACKS::SORTING"), "C's callback has its callers");
  assert.ok(isBelow("SB-KERNEL:SUB-GC", "COMMON-LISP:LOAD"), "the collector has its callers");
  const depth = (frames) => frames.filter((frame) => frame === "STACKS::DESCEND").length;
  const whole = count(stacks, (frames) => depth(frames) === 50);
  assert.ok(whole > 0.9 * total(stacks, "STACKS::DESCEND"), "a deep stack is whole");
  // The first samples below C's frames may come before the copy of the stack has been widened.
  const ours = stacks.filter(
    ({ frames }) => frames.some((f) => /STACKS::/.test(f)) && !frames.includes("STACKS::SORTING"),
  );
  assert.ok(percent(ours, (frames) => frames[0] === "[truncated]") < 2, "stacks have their root");
}

function assertLines(saved, names) {
  const { functions, frames, stacks, tallies } = JSON.parse(fs.readFileSync(saved, "utf8"));
  const lines = fs.readFileSync(linesFile, "utf8").split("\n");
  for (const name of names) {
    const index = functions.findIndex((entry) => entry.name === name);
    assert.equal(functions[index]?.file, linesFile, name);
    assert.match(lines[functions[index].line - 1] ?? "", /^\(defun /, name);
    let [hot, all] = [0, 0];
    tallies.stack.forEach((stack, row) => {
      const frame = stacks.frame[stack];
      if (frames.function[frame] !== index) return;
      all += tallies.count[row];
      if (/the hot line/.test(lines[frames.line[frame] - 1])) hot += tallies.count[row];
    });
    assert.ok(hot > 0.9 * all, `${name} has ${hot} of ${all} samples on its hot line`);
  }
}

function testSupported(lisp, check) {
  // Its command line is the host program's own, so nothing is added to it.
  const isLibrary = !lisp.needs().skip && fs.readFileSync(lisp.command).includes("libsbcl.so");

  for (const [way, follow] of Object.entries(ways)) {
    check(`${way} gives names, stacks, lines and threads`, async (t) => {
      const measure = async () => {
        const { stacks, saved, stderr } = await follow(t, lisp, tour);
        assert.doesNotMatch(stderr, /the agent/);
        for (const name of KINDS) {
          assert.ok(count(stacks, (frames) => frames.some((f) => name.test(f))) > 0, `${name}`);
        }
        const document = JSON.parse(fs.readFileSync(saved, "utf8"));
        assert.match(document.implementation, new RegExp(`^${versionOf(lisp)}`));
        assertLines(saved, ["SOURCE::SPIN", "FASL::SPIN"]);
        return { stacks, threads: document.threads.map(({ name }) => name) };
      };
      // The heap reader may get no turn while a short thread lives, or between two collections.
      await statistically(t, measure, ({ stacks, threads }) => {
        assert.ok(threads.includes("named worker"), `${threads}`);
        // The heap has no name for code while it may be moving.
        const calm = stacks.filter(({ frames }) => !frames.includes("SB-KERNEL:SUB-GC"));
        const unknown = unknownShare(calm);
        assert.ok(unknown < 2, `${unknown}% unknown`);
        assertStacks(stacks);
      });
    });

    for (const space of [":auto", ":dynamic"]) {
      check(`${way} gives no wrong name to short-lived code in ${space} space`, async (t) => {
        const setup = `(let ((space (find-symbol "*COMPILE-TO-MEMORY-SPACE*" "SB-C")))
          (when space (set space ${space})))`;
        const file = generations("(churn 0 10 '(burn 50000))", setup);
        await statistically(
          t,
          async () => checkGenerations((await follow(t, lisp, file)).stacks),
          (named) => assert.ok(named >= (way === "run" && !isLibrary ? 99 : 90), `${named}% named`),
        );
      });
    }
  }

  const checkLaunched = (title, body) =>
    check(title, (t) => (isLibrary ? t.skip("the runtime is a shared library") : body(t)));

  checkLaunched("the agent alone knows every kind of function", () => {
    const { map, stderr } = withAgent(lisp.script(fixture("names/kinds.lisp")), homeOf(lisp));
    const names = map?.split("\n").map((line) => line.split(" ").slice(2).join(" ")) ?? [];
    for (const kind of KINDS) {
      assert.ok(
        names.some((name) => kind.test(name)),
        `${kind} ${stderr}`,
      );
    }
  });

  checkLaunched("-e alloc finds the bytes, or says why it cannot", (t) => {
    const text = `(defvar *sink*) (defun more () (setf *sink* (make-list 300)))
      (dotimes (i 20000) (more)) (princ 42)`;
    const command = lisp.script(scratchFile("allocate.lisp", text));
    const flags = ["-e", "alloc", "--weights", "-o", "p.folded"];
    const { stdout, stderr, cwd } = lispPerf(["run", ...flags, "--", ...command], homeOf(lisp));
    assert.equal(stdout, "42", stderr);
    if (/allocation is not sampled/.test(stderr)) {
      t.diagnostic("refused");
      const features = execute(lisp.script(scratchFile("f.lisp", "(print *features*)")));
      assert.ok(isOlder(lisp, "2.2.3") || /MARK-REGION/.test(features.stdout), stderr);
      assert.match(stderr, /not sampled: .*needs .*SBCL/);
      return;
    }
    const stacks = parseFolded(fs.readFileSync(`${cwd}/p.folded`, "utf8"));
    const bytes = total(stacks, "COMMON-LISP-USER::MORE");
    assert.ok(Math.abs(bytes / (20000 * 4800) - 1) < 0.05, `${bytes} bytes\n${stderr}`);
  });

  check("the system loads, starts the agent, samples, counts and traces", () => {
    const text = `(defvar *sink*) (declaim (notinline leaf branch))
      (defun leaf () (setf *sink* (make-list 100000)) nil)
      (defgeneric branch (count) (:method ((count integer)) (dotimes (i count) (leaf))))
      (defun root () (branch 3) nil)
      (defun spin () (dotimes (i 200000000)))
      (defvar *among-holes*
        (loop for i below 200 for name = (intern (format nil "EARLY-~d" i))
              for function = (compile nil (list 'sb-int:named-lambda name '(x) (list 'list 'x i)))
              when (evenp i) collect function))
      (assert (lisp-perf:start-agent))
      (with-open-file (map (lisp-perf-agent:perf-map-path) :external-format :utf-8)
        (loop for line = (read-line map nil) while line
              when (search "::EARLY-" line) do (write-line line)))
      (lisp-perf:with-profiling () (spin))
      (lisp-perf:report :format :folded)
      (lisp-perf-agent:stop-agent :delete-files t)
      (lisp-perf:profile leaf branch)
      (root)
      (dolist (row (lisp-perf:call-counts))
        (format t "~&~a ~d ~d~%" (getf row :name) (getf row :calls) (getf row :bytes)))
      (lisp-perf:unprofile)
      (lisp-perf:record (root))
      (format t "~&EVENTS ~d~%" (lisp-perf:recorded))`;
    // ASDF would share its cache among different builds of one version.
    const env = { ...homeOf(lisp).env, ...environment, XDG_CACHE_HOME: scratch() };
    const { stdout } = inImage(lisp, text, { env });
    assert.equal(new Set(stdout.match(/EARLY-\d*[02468]$/gm)).size, 100);
    assert.match(stdout, /;COMMON-LISP-USER::SPIN \d+$/m);
    // Without the hook in the allocator, a list may be counted a call late.
    const bytes = Number(stdout.match(/^LEAF 3 (\d+)$/m)?.[1]);
    assert.ok(bytes > 3e6 && bytes < 5e6, stdout);
    assert.match(stdout, /^BRANCH 1 /m);
    assert.match(stdout, /^EVENTS 10$/m);
  });
}

function testTooOld(lisp, check) {
  const refusal = () => new RegExp(`${versionOf(lisp)}.*${OLDEST_SBCL}`);

  check("the agent gives the version and the minimum, and the program is unharmed", () => {
    const command = lisp.script(scratchFile("work.lisp", WORK));
    const { status, stdout, stderr, map } = withAgent(command, homeOf(lisp));
    assert.deepEqual([status, stdout, map], [3, "42", undefined], stderr);
    assert.match(stderr, refusal());
  });

  check("attach gives the version and the minimum, and offers no agent", async (t) => {
    const { stderr } = await ways.attach(t, lisp, fixture("stacks/shares.lisp"));
    assert.match(stderr, refusal());
    assert.doesNotMatch(stderr, /start-agent/);
  });
}

if (listedSbcls.length === 0) test("other SBCLs", { skip: "LISP_PERF_SBCLS names none" });
for (const lisp of listedSbcls) {
  const check = (title, body) => test(`${lisp.label}: ${title}`, lisp.needs(), body);
  const isTooOld = !lisp.needs().skip && isOlder(lisp, OLDEST_SBCL);
  (isTooOld ? testTooOld : testSupported)(lisp, check);
}

test("under run, an application that was saved in a core has its lines", sbcl.needs(), () => {
  const save = `(load (compile-file "${linesFile}" :output-file (merge-pathnames "lines" (truename "."))))
    (save-lisp-and-die "app.core")`;
  const core = `${succeed(sbcl.script(scratchFile("save.lisp", save))).cwd}/app.core`;
  const script = scratchFile("spin.lisp", "(spin 100000000)");
  const { saved } = profile([sbcl.command, "--core", core, "--script", script]);
  assertLines(saved, ["COMMON-LISP-USER::SPIN"]);
});

const redefine = (name, parameters, body) =>
  `(setf (fdefinition '${name}) (lambda ${parameters} ${body}))`;

for (const [title, change, reason, isCompiled] of [
  [
    "lacks a symbol",
    `(unintern 'sb-di::parse-compiled-debug-blocks "SB-DI")`,
    /lacks SB-DI::PARSE-COMPILED-DEBUG-BLOCKS/,
    true,
  ],
  [
    "has other functions that make code",
    `(unintern 'sb-fasl::possibly-log-new-code "SB-FASL") (unintern 'sb-c::apply-core-fixups "SB-C")`,
    /lacks SB-FASL::POSSIBLY-LOG-NEW-CODE/,
  ],
  [
    "collects in another way",
    redefine("sb-ext:gc", "(&rest options)", "options"),
    /collects garbage where the agent cannot see it/,
  ],
  [
    "describes code in another way",
    redefine("sb-kernel:generation-of", "(object)", "object sb-vm:+pseudo-static-generation+"),
    /describes its code in a way that the agent does not know/,
  ],
]) {
  test(`the heap takes over from the agent in an SBCL that ${title}`, sbcl.needs(), () => {
    const init = scratchFile("init.lisp", `(without-package-locks ${change})`);
    const untouched = `(assert (notany (lambda (hook) (search "LISP-PERF" (prin1-to-string hook)))
                                       (list *exit-hooks* *save-hooks*)))
      (assert (not (sb-kernel:closurep (symbol-function 'sb-kernel::collect-garbage))))`;
    const file = scratchFile("work.lisp", `${untouched} ${WORK}`);
    const options = ["--noinform", "--no-sysinit", "--userinit", init, "--non-interactive"];
    const run = ["run", "-o", "p.folded", "--", sbcl.command, ...options, "--load", file];
    const cache = isCompiled && { XDG_CACHE_HOME: scratch() };
    const { status, stdout, stderr, cwd } = lispPerf(run, { env: { ...process.env, ...cache } });
    assert.deepEqual([status, stdout], [3, "42"], stderr);
    assert.match(stderr, new RegExp(`the agent cannot start.*${versionOf(sbcl)}`));
    assert.match(stderr, reason);
    const stacks = parseFolded(fs.readFileSync(`${cwd}/p.folded`, "utf8"));
    assert.ok(total(stacks, "COMMON-LISP-USER::WORK") > 250, stderr);
  });
}

test("run names a saved SBCL 2.0.1 behind a script: cafeobj", needs("cafeobj"), async (t) => {
  const measure = () => {
    const { stacks, stdout } = profile(reduction);
    assert.match(stdout, /\(121393\):NzNat/);
    return stacks;
  };
  await statistically(t, measure, (stacks) => {
    assert.ok(unknownShare(stacks) <= 1, `${unknownShare(stacks)}% unknown`);
    assert.ok(percent(stacks, (frames) => frames.some((f) => /^CHAOS:/.test(f))) > 90);
    assert.ok(percent(stacks, (frames) => frames[0] === "[truncated]") < 5);
  });
});
