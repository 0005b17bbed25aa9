// Running a command under a seccomp filter. It needs cc.
import path from "node:path";
import { fixture, succeed } from "./lisp-perf.mjs";

/** The start of a command line that refuses "perf_event_open", "process_vm_readv" or "ptrace". */
export function forbidding(call) {
  const { cwd } = succeed(["cc", "-o", "forbid", fixture("servers/forbid.c")]);
  return [path.join(cwd, "forbid"), call];
}
