// Work whose period is the sampler's own. In step, a share would be near 0 or 100%.
import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { fixture, needs, scratch, statistically, succeed } from "./support/lisp-perf.mjs";
import { asNobody, needsNobody } from "./support/nobody.mjs";
import { periodAt, profile, total } from "./support/stacks.mjs";

const RATE = 500;
const SAMPLES = 1.2 * RATE;
const PERIOD = periodAt(RATE);

for (const [event, mode, frame, isOrdinary] of [
  ["cpu", "spin", PERIOD],
  ["cpu", "spin", PERIOD, true],
  ["wall", "spin", PERIOD],
  ["wall", "sleep", 10 * PERIOD],
]) {
  const name = `-e ${event} is not in step with frames that ${mode}${isOrdinary ? ", without privilege" : ""}`;
  test(name, isOrdinary ? needsNobody(needs("cc")) : needs("cc"), async (t) => {
    const options = isOrdinary ? { profiler: asNobody() } : {};
    const frames = path.join(scratch(), "frames");
    succeed(["cc", "-O1", "-g", "-pthread", fixture("perf-data/frames.c"), "-o", frames]);
    await statistically(
      t,
      () =>
        profile([frames, mode, String(frame)], ["-e", event, "-F", String(RATE)], options).stacks,
      (stacks) => {
        const samples = total(stacks, "physics") + total(stacks, "draw");
        const share = (100 * total(stacks, "physics")) / samples;
        assert.ok(Math.abs(share - 30) < 15, `physics has ${share}%`);
        // Without privilege, reading the clock is time in the kernel that gives no samples.
        assert.ok(samples > (isOrdinary ? 0.3 : 0.85) * SAMPLES, `${samples} samples`);
        // Elapsed time grows with the machine's load.
        if (event === "cpu") assert.ok(samples < 1.15 * SAMPLES, `${samples} samples`);
      },
    );
  });
}
