// Names and stacks on CCL's kernel if LISP_PERF_CCL_KERNEL names one, or else on the stand-in.
import * as rig from "../tests/ccl/rig.mjs";
import { count } from "../tests/e2e/support/stacks.mjs";
import { owner, printTable, skipUnless } from "./support.mjs";

const seconds = Number(process.env.BENCH_SECONDS ?? 3);
const kernel = rig.kernels.findLast((candidate) => !candidate.needs().skip) ?? rig.kernels[0];
skipUnless(kernel.needs());

const programs = [
  { name: "names", where: "in functions of every kind" },
  ...rig.places,
  { name: "callback", where: "in callbacks" },
  { name: "turns", where: "in C, from two chains in turn" },
  { name: "slide", where: "with 20 full collections a second" },
  { name: "slideEphemeral", where: "with 20 ephemeral collections a second" },
  { name: "slideCrowded", where: "with full collections of 20,000 functions" },
  { name: "thrashing", where: "with a full collection every few milliseconds" },
];

const percent = (value) => `${value.toFixed(1)}%`;

for (const user of [rig.root, rig.ordinary]) {
  const { skip } = user.needs({});
  if (skip) {
    console.log(`\nSKIP CCL as ${user.label}: ${skip}`);
    continue;
  }
  const rows = [
    ["samples fall", "command", "samples", "named", "exact", "with a marked gap", "wrong"],
  ];
  for (const { name, where, flags } of programs) {
    for (const [command, profile] of Object.entries(rig.commands)) {
      const { stacks } = await profile(owner, kernel, name, { user, flags, seconds });
      const shares = [rig.namedShare(stacks), rig.share(stacks, "exact"), rig.share(stacks, "gap")];
      rows.push([
        where,
        command,
        count(stacks),
        ...shares.map(percent),
        count(rig.judged(stacks, "wrong")),
      ]);
    }
  }
  printTable(`CCL images on ${kernel.label}, as ${user.label}`, rows);
}
