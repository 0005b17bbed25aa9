// Stacks that pass through musl, which has neither unwind tables nor frame pointers.
import assert from "node:assert/strict";
import { test } from "node:test";
import { needs } from "./support/lisp-perf.mjs";
import { build } from "./support/native.mjs";
import { count, percent, profile } from "./support/stacks.mjs";

test("no caller of musl is left out, nor what a signal interrupts", needs("musl-gcc"), () => {
  const cwd = build('musl-gcc -O0 -fno-builtin "$F/libc-calls.c"');
  const { stacks } = profile(["./a.out"], [], { cwd });
  const shown = JSON.stringify(stacks);
  const callers = ["moving", "allocating", "reading", "interrupted"];
  const under = (frames) => frames[frames.indexOf("main") + 1];
  assert.ok(percent(stacks, (frames) => callers.includes(under(frames))) > 90, shown);
  const handled = (frames) => frames.includes("handler") && frames.includes("main");
  assert.ok(count(stacks, handled) > 20, shown);
  assert.equal(
    count(stacks, (frames) => handled(frames) && under(frames) !== "interrupted"),
    0,
    shown,
  );
});
