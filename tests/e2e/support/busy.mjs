// Starting tests/fixtures/heap/busy.lisp, plainly or in namespaces of its own.
import fs from "node:fs";
import { execute, fixture, start } from "./lisp-perf.mjs";

export const busyFile = fixture("heap/busy.lisp");

const busyCommand = (lisp, file) => [
  ...[lisp.command, "--noinform", "--non-interactive", "--no-sysinit", "--no-userinit"],
  ...["--load", file, "--eval", "(busy:main)"],
];

/** Starts a command that prints READY, and waits for that. Adds `pid` to start()'s result. */
export async function startReady(t, command, options) {
  const running = start(t, command, options);
  await running.waitFor(/READY/);
  return Object.assign(running, { pid: running.child.pid });
}

export const startBusy = (t, lisp) => startReady(t, busyCommand(lisp, busyFile));

const unshare = ["unshare", "--pid", "--mount-proc", "--kill-child"];

/** Options for test(), as from needs(). */
export function needsNamespaces(lisp) {
  const options = lisp.needs("unshare", "mount");
  if (options.skip || execute([...unshare, "true"]).status === 0) return options;
  return { skip: "unshare may not make PID and mount namespaces" };
}

/** The Lisp is process 1 and has a /tmp of its own. `pid` is its number outside. */
export async function startContained(t, lisp) {
  const script = 'exec 3< "$0" && mount -t tmpfs tmp /tmp && cat <&3 > /tmp/busy.lisp && exec "$@"';
  const inside = ["sh", "-c", script, busyFile, ...busyCommand(lisp, "/tmp/busy.lisp")];
  const running = await startReady(t, [...unshare, ...inside], { cwd: "/" });
  const children = fs.readFileSync(`/proc/${running.pid}/task/${running.pid}/children`, "utf8");
  return Object.assign(running, { pid: Number(children) });
}
