// Finding the processes below one that a test has started.
import fs from "node:fs";

/** The first child of a process. That of `run` is its recorder, whose child is the command. */
export const childOf = (pid) =>
  parseInt(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"));
