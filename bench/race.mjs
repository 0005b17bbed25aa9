// Contenders start together, and take turns of 25 ms while the others are stopped, so the machine's
// changes of speed fall on all alike. lisp-perf's recorder is suspended with its program.
import assert from "node:assert/strict";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { start } from "../tests/e2e/support/lisp-perf.mjs";
import { parseTruth } from "../tests/e2e/support/stacks.mjs";
import { owner, suspend } from "./support.mjs";

const TURN_MILLISECONDS = 25;

/** The CPU seconds that a program clocked for itself. */
export const clocked = ({ stdout }) => [...parseTruth(stdout).values()].reduce((a, b) => a + b, 0);

function signalGroup({ child }, name) {
  try {
    process.kill(-child.pid, name);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Under "lisp-perf run", the recorder is the only child, and has a session of its own. */
function suspendRecorder({ child }) {
  if (child.spawnargs[1] !== "run" || child.exitCode !== null) return undefined;
  const recorder = parseInt(fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`));
  return recorder ? suspend(recorder) : undefined;
}

/** Runs the commands by turns, and returns the seconds that each clocked. */
export async function race(commands) {
  const runs = commands.map((command) => {
    const run = start(owner, command, { detached: true });
    signalGroup(run, "SIGSTOP");
    owner.after(() => signalGroup(run, "SIGKILL"));
    return run;
  });
  const isRunning = ({ child }) => child.exitCode === null && child.signalCode === null;
  while (runs.some(isRunning)) {
    for (const run of runs.filter(isRunning)) {
      run.resumeRecorder?.();
      signalGroup(run, "SIGCONT");
      await sleep(TURN_MILLISECONDS);
      signalGroup(run, "SIGSTOP");
      run.resumeRecorder = suspendRecorder(run);
    }
  }
  for (const run of runs) assert.equal((await run.ended).status, 0, run.stderr);
  return runs.map(clocked);
}
