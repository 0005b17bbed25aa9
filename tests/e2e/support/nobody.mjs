// Running the program under test without privilege.
import fs from "node:fs";
import path from "node:path";
import { needs, program, scratch } from "./lisp-perf.mjs";

const paranoid = () => Number(fs.readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"));

/** Options for test(): skips it unless we can become `nobody`, who can then sample. */
export function needsNobody(options = {}) {
  if (options.skip) return options;
  if (process.getuid() !== 0) return { skip: "only root can become nobody" };
  return paranoid() > 2 ? { skip: "perf_event_paranoid is above 2" } : needs("setpriv");
}

/** A copy of a file or folder that anyone can read, wherever the original is. */
export function publicCopy(original) {
  const copy = path.join(scratch(), path.basename(original));
  fs.cpSync(original, copy, { recursive: true });
  return copy;
}

/** The start of a command line that runs the rest as `nobody`. */
export const nobody = [
  "setpriv",
  "--reuid=65534",
  "--regid=65534",
  "--clear-groups",
  "env",
  "HOME=/nonexistent",
];

/** The start of a command line that runs lisp-perf as `nobody`. */
export const asNobody = () => [...nobody, publicCopy(program)];

/**
 * For a test that runs with our own privilege and with none. `prefix` and `profiler()` start command
 * lines, and `readable` gives a path that the user can read.
 */
export const users = [
  {
    label: "as ourselves",
    prefix: [],
    profiler: () => [program],
    readable: (file) => file,
    needs: (options) => options,
  },
  {
    label: "as nobody",
    prefix: nobody,
    profiler: asNobody,
    readable: publicCopy,
    needs: needsNobody,
  },
];
