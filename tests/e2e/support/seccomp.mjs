// Running a command under a seccomp filter. It needs cc.
import path from "node:path";
import { fixture, succeed } from "./lisp-perf.mjs";

/** The start of a command line in which "perf_event_open" or "process_vm_readv" is refused. */
export function forbidding(call) {
  const { cwd } = succeed(["cc", "-o", "forbid", fixture("servers/forbid.c")]);
  return [path.join(cwd, "forbid"), call];
}
