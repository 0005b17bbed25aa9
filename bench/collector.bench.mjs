// Collections and allocation, against what the program itself knows of them.
import path from "node:path";
import { allocationByType, profileCollections } from "../tests/e2e/support/collections.mjs";
import { fixture, lispPerfOk, sbcls, scratchFile } from "../tests/e2e/support/lisp-perf.mjs";
import { needsNobody } from "../tests/e2e/support/nobody.mjs";
import { owner, printTable, rounds, skipUnless, spread } from "./support.mjs";

const lisps = sbcls.filter((lisp) => !lisp.needs().skip);
skipUnless(sbcls[0].needs());

async function collections(lisp, command, isNobody) {
  const results = [];
  for (let round = 0; round < rounds; round++) {
    results.push(await profileCollections(owner, lisp, command, { isNobody }));
  }
  const against = (clock) => results.map(({ pause, truth }) => (1000 * pause) / truth[clock]);
  const exact = results.filter(({ count, truth }) => count === truth.count).length;
  return [
    ...[lisp.version(), `\`${command}\`${isNobody ? " as nobody" : ""}`, `${exact} of ${rounds}`],
    ...["pause", "stopped"].map((clock) => spread(against(clock), 3)),
  ];
}

const rows = [];
for (const lisp of lisps) {
  for (const command of ["run", "attach"]) {
    for (const isNobody of needsNobody().skip ? [false] : [false, true]) {
      rows.push(await collections(lisp, command, isNobody));
    }
  }
}
printTable("Collections, as a ratio to the program's own clock", [
  ["Lisp", "command", "runs with the exact count", "the collector", "with stopping the threads"],
  ...rows,
]);

function allocation(lisp) {
  const load = `(load ${JSON.stringify(fixture("allocation-types.lisp"))})`;
  const script = lisp.script(scratchFile("types.lisp", `${load} (shop::truth) (shop::work)`));
  return Array.from({ length: rounds }, () => {
    const { cwd, stdout } = lispPerfOk(["run", "-e", "alloc", "-o", "p.json", ...script]);
    return allocationByType(path.join(cwd, "p.json"), stdout);
  });
}

const runs = lisps.map(allocation);
printTable("Bytes by function and type, as a ratio to the truth", [
  ["type", "MB", ...lisps.map((lisp) => lisp.version())],
  ...runs[0][0].map(({ type, bytes }, i) => [
    `\`${type.replaceAll("COMMON-LISP:", "").replaceAll("|", "\\|")}\``,
    Math.round(bytes / 1e6),
    ...runs.map((all) =>
      spread(
        all.map((types) => types[i].found / types[i].bytes),
        3,
      ),
    ),
  ]),
]);
