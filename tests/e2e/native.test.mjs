// Names, lines and stacks of C, C++ and Rust, however their files are linked, moved or hidden.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { execute, lispPerfOk, needs, program, start, succeed } from "./support/lisp-perf.mjs";
import { build, lineOf } from "./support/native.mjs";
import { count, parseFolded, percent, profile, total } from "./support/stacks.mjs";

const SOURCES = '"$F/main.c" "$F/work.c"';
const LOADER = 'gcc -O2 -o loader "$F/loader.c" -ldl';
const NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"];
const library = (name, flags = "") => {
  return `gcc -O2 -fPIC -shared -Dwork=${name} ${flags} -o ${name}.so "$F/work.c"`;
};
const holds = (chain) => (frames) => `;${frames.join(";")};`.includes(`;${chain};`);

function assertMostly(stacks, chain) {
  assert.ok(percent(stacks, holds(chain)) > 70, `${chain} in ${JSON.stringify(stacks)}`);
}

/** Each function runs for about 200 samples. */
function assertCalled(stacks, ...names) {
  for (const name of names) {
    const under = count(stacks, (frames) => frames.includes(name) && frames.includes("main"));
    assert.ok(under > 60 && under < 300, `${under} for ${name} in ${JSON.stringify(stacks)}`);
  }
}

const profileBuilt = (script, ...args) => profile(["./a.out", ...args], [], { cwd: build(script) });
const report = (cwd, ...flags) => {
  const result = lispPerfOk(["report", "-f", "folded", ...flags], { cwd });
  return { ...result, stacks: parseFolded(result.stdout) };
};

for (const compiler of ["gcc", "clang"]) {
  test(`inlined frames and lines come from ${compiler}'s DWARF`, needs(compiler), () => {
    const { stacks, saved } = profileBuilt(`${compiler} -O2 -g ${SOURCES}`);
    assertMostly(stacks, "main;work;mix");
    const { functions, frames } = JSON.parse(fs.readFileSync(saved, "utf8"));
    const linesOf = (name) =>
      frames.line.filter((_, i) => functions[frames.function[i]].name === name);
    assert.ok(linesOf("mix").includes(lineOf("work.c", "/* HOT")));
    assert.ok(linesOf("work").includes(lineOf("work.c", "/* CALL")));
    assert.ok(linesOf("main").includes(lineOf("main.c", "/* MAIN")));
    assert.match(functions.find(({ name }) => name === "mix").file, /^\/.*\/work\.c$/);
  });
}

test("C++ names are demangled, inlined ones too", needs("g++"), () => {
  const { stacks } = profileBuilt('g++ -O2 -g "$F/shapes.cc"');
  const grid = "shapes::Grid<unsigned int>";
  assertMostly(stacks, `main;${grid}::fill;${grid}::step`);
});

for (const flags of ["", "-C symbol-mangling-version=v0"]) {
  test(`Rust names are demangled ${flags}`.trim(), needs("rustc"), () => {
    const { stacks } = profileBuilt(`rustc -O -g ${flags} -o a.out "$F/shapes.rs"`);
    assertMostly(stacks, "shapes::main;shapes::grid::fill;shapes::grid::step");
  });
}

test("a program that is not position-independent is named", needs("gcc"), () => {
  assertMostly(profileBuilt(`gcc -O2 -no-pie ${SOURCES}`).stacks, "main;work");
});

test("with lld, file offsets and addresses differ", needs("gcc", "ld.lld"), () => {
  assertMostly(profileBuilt(`gcc -O2 -g -fuse-ld=lld ${SOURCES}`).stacks, "main;work;mix");
});

test("a file may have several executable segments", needs("gcc", "objcopy", "readelf"), () => {
  const cwd = build(`gcc -O2 -c "$F/work.c"; objcopy --rename-section .text=.far work.o
    gcc -O2 -Wl,--section-start=.far=0x4000000 "$F/main.c" work.o`);
  const segments = succeed(["readelf", "-lW", "a.out"], { cwd }).stdout;
  assert.equal(segments.match(/LOAD.* R E /g).length, 2);
  assertMostly(profile(["./a.out"], [], { cwd }).stacks, "main;work");
});

test("a stripped program is named by its debug link", needs("gcc", "objcopy"), () => {
  const cwd = build(`gcc -O2 -g ${SOURCES}; objcopy --only-keep-debug a.out a.debug
    objcopy -S --add-gnu-debuglink=a.debug a.out`);
  assertMostly(profile(["./a.out"], [], { cwd }).stacks, "main;work;mix");
  build(`gcc -O2 -g -Dwork=impostor -o a.debug ${SOURCES}`, cwd);
  const { stacks } = profile(["./a.out"], [], { cwd });
  assertMostly(stacks, "[a.out]");
  assert.equal(total(stacks, "impostor"), 0);
});

test("a caller that lies beyond the copy of the stack is not passed over", needs("gcc"), () => {
  const { stacks } = profileBuilt('gcc -O0 -fno-stack-clash-protection "$F/large-frames.c"');
  for (const name of ["untouched", "touched"]) {
    const shown = JSON.stringify(stacks);
    assert.ok(count(stacks, holds(`main;[unknown];${name}`)) > 60, shown);
    assert.equal(count(stacks, holds(`main;${name}`)), 0, shown);
  }
});

test("the vdso is named and unwound", needs("gcc"), () => {
  const { stacks } = profileBuilt(`cat >a.c <<END
    #include <time.h>
    int main(void) { struct timespec t; while (clock() < CLOCKS_PER_SEC / 5)
      for (int i = 0; i < 100000; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &t); }
END
    gcc -O2 a.c`);
  const inVdso = (frames) => frames.some((name) => /^(\[vdso\]|__(vdso|kernel)_clock)/.test(name));
  assert.ok(percent(stacks, (frames) => frames.includes("main") && inVdso(frames)) > 10);
});

// What the loader does with first.so and second.so, whose functions stand at the same address.
const pause = ["shell", "sleep 0.3"];
const useSecond = (file) => ["unload", "-", "load", file, "call", "second"];
const histories = {
  "loaded late, unloaded, and followed by another": ["call", "first", ...useSecond("./second.so")],
  "deleted as soon as it is loaded": [
    ...["shell", "rm first.so", "call", "first", ...pause, ...useSecond("./second.so")],
  ],
  "replaced by a rename": [
    ...["shell", "mv second.so first.so", "call", "first", ...pause, ...useSecond("./first.so")],
  ],
  "overwritten in place": [
    ...["call", "first", ...pause, "unload", "-", "shell", "cat second.so >first.so"],
    ...["load", "./first.so", "call", "second"],
  ],
};

const asNobody = process.getuid() === 0 ? NOBODY : [];
const paranoid = Number(fs.readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"));

for (const [history, steps] of Object.entries(histories)) {
  const command = ["./loader", "load", "./first.so", ...steps];
  test(`a library keeps its names when ${history}`, needs("gcc"), () => {
    const cwd = build(`${LOADER}; ${library("first")}; ${library("second")}`);
    assertCalled(profile(command, [], { cwd }).stacks, "first", "second");
  });

  const options = paranoid > 2 ? { skip: "sampling needs privilege" } : needs("gcc", "setpriv");
  test(`so it does without privilege or build IDs when ${history}`, options, () => {
    const flags = "-Wl,--build-id=none";
    const cwd = build(`${LOADER}; ${library("first", flags)}; ${library("second", flags)}
      cp '${program}' lisp-perf; chmod a+rwx *`);
    const run = [...asNobody, "./lisp-perf", "run", "-f", "folded", "--", ...command];
    assertCalled(parseFolded(succeed(run, { cwd }).stdout), "first", "second");
  });
}

test("a recording is never named from a file with another build ID", needs("gcc", "perf"), (t) => {
  const cwd = build(`gcc -O2 -g ${SOURCES}`);
  const cache = path.join(cwd, "home/.debug");
  fs.mkdirSync(cache, { recursive: true });
  const record = ["record", "-q", "-e", "cpu-clock:u", "-F", "999", "./a.out"];
  succeed(["perf", "--buildid-dir", cache, ...record], { cwd });
  build(`mv a.out kept; gcc -O2 -g -Dwork=impostor ${SOURCES}`, cwd);

  const { stacks, stderr } = report(cwd);
  assertMostly(stacks, "[a.out]");
  assert.match(stderr, /a\.out.*not the one that was recorded.*--symfs/);

  t.diagnostic("the right file is found in perf's cache, and under --symfs");
  const env = { ...process.env, HOME: path.join(cwd, "home") };
  assertMostly(
    parseFolded(lispPerfOk(["report", "-f", "folded"], { cwd, env }).stdout),
    "work;mix",
  );
  build(
    `mkdir -p "root$PWD"; objcopy -S kept "root$PWD/a.out"
    id=$(readelf -n kept | sed -n 's/.*Build ID: \\(..\\)/\\1\\//p')
    debug=root/usr/lib/debug/.build-id/$id.debug
    mkdir -p "$(dirname $debug)"; objcopy --only-keep-debug kept $debug`,
    cwd,
  );
  assertMostly(report(cwd, "--symfs", "root").stacks, "work;mix");
});

const UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
const canUnshare = !needs("gcc", "unshare").skip && execute([...UNSHARE, "true"]).status === 0;
const namespaces = { skip: canUnshare ? false : "needs gcc, and the right to make namespaces" };

/** Attaches to a program that exists only on a file system that `mount` puts on the folder m. */
async function attachInside(t, mount) {
  const flags = "-O2 -g -Wl,--build-id=none";
  const cwd = build(`mkdir m lower; ${LOADER}; gcc ${flags} -shared -fPIC -o lower/a.so "$F/work.c"
    gcc ${flags} -shared -fPIC -Dwork=impostor -o m/a.so "$F/work.c"`);
  const calls = "call work ".repeat(500);
  const script = `${mount} && exec ./loader load m/a.so shell "echo ready" ${calls}`;
  const running = start(t, [...UNSHARE, "sh", "-c", script], { cwd });
  const ended = running.ended.then(() => false);
  if (
    !(await Promise.race([running.waitFor(/ready|mount:/), ended])) ||
    /mount:/.test(running.stderr)
  ) {
    return t.skip(`cannot mount: ${running.stderr}`);
  }
  const { pid } = running.child;
  const inner = fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();
  const { stdout } = lispPerfOk(["attach", "--max-samples", "200", "-f", "folded", inner]);
  assertMostly(parseFolded(stdout), "work;mix");
}

test("files are found under a container's own root", namespaces, (t) => {
  return attachInside(t, "mount -t tmpfs none m && cp lower/a.so m");
});

test("files without a build ID are recognized on overlayfs", namespaces, (t) => {
  const upper = "mkdir t && mount -t tmpfs none t && mkdir t/u t/w";
  const layers = "lowerdir=lower,upperdir=t/u,workdir=t/w,xino=on";
  return attachInside(t, `${upper} && mount -t overlay -o ${layers} none m`);
});
