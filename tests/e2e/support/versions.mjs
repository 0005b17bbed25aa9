// Profiling one program in both ways that give it names, for the tests and benchmark of versions.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { startReady } from "./busy.mjs";
import { fixture, program, scratchFile, start } from "./lisp-perf.mjs";
import { parseFolded, parseTruth, profile } from "./stacks.mjs";

/** Whether the version of an SBCL is below one such as "2.0.1". */
export function isOlder(lisp, version) {
  return lisp.version().localeCompare(`SBCL ${version}`, "en", { numeric: true }) < 0;
}

export const OLDEST_SBCL = "2.0.1";
export const reduction = ["cafeobj", "-q", "-batch", fixture("versions/fibonacci.cafe")];

/** Options for a command. An old SBCL does not look for its core beside its program. */
export function homeOf(lisp) {
  const home = path.join(lisp.command, "../../lib/sbcl");
  return { env: { ...process.env, ...(fs.existsSync(home) && { SBCL_HOME: home }) } };
}

/** Each loads a file in a new Lisp, and gives what profile() does. The first uses the agent. */
export const ways = {
  run: async (_, lisp, file) => profile(lisp.script(file), [], homeOf(lisp)),

  async attach(t, lisp, file) {
    const pause = (word) => `(format t "~&${word}~%") (finish-output) (read-line)`;
    const text = `${pause("READY")} (load ${JSON.stringify(file)}) ${pause("FINISHED")}`;
    const running = await startReady(t, lisp.script(scratchFile("gated.lisp", text)), homeOf(lisp));
    const outputs = ["-o", "p.folded", "-o", "p.json"];
    const profiler = start(t, [program, "attach", "--control", ...outputs, String(running.pid)]);
    await profiler.waitFor(/^ready$/m);
    running.child.stdin.write("go\n");
    const [, failure] = await running.waitFor(/FINISHED|(Unhandled|fatal error)/);
    assert.ok(!failure, running.stderr);
    profiler.child.stdin.write("stop\n");
    assert.equal((await profiler.ended).status, 0, profiler.stderr);
    running.child.stdin.end("go\n");
    assert.equal((await running.ended).status, 0, running.stderr);
    return {
      stdout: running.stdout,
      stderr: profiler.stderr,
      stacks: parseFolded(fs.readFileSync(path.join(profiler.cwd, "p.folded"), "utf8")),
      truth: parseTruth(running.stdout),
      saved: path.join(profiler.cwd, "p.json"),
    };
  },
};
