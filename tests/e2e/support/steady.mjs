// A long-lived Lisp to attach to: tests/fixtures/servers/steady.lisp.
import { startReady } from "./busy.mjs";
import { fixture, sbcl } from "./lisp-perf.mjs";

export const steadyFile = fixture("servers/steady.lisp");

export const startSteady = (t, lisp = sbcl) => startReady(t, lisp.script(steadyFile));

/** Waits for proof that the Lisp still answers. */
export async function expectWell(running) {
  running.child.stdin.write("still here\n");
  await running.waitFor(/still here/);
}
