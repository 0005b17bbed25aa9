// Does attach --every take more memory the longer it runs?
//
// The Lisp keeps compiling functions with new names, running them in new threads, and collecting.
// One recording of it, in periods of 0.2 s, is looked at after BENCH_SECONDS (10) and after ten
// times as long. The peak is the kernel's VmHWM; the heap is the median of RssAnon over the short
// run, or over the last tenth of the long one. The periods are written, and pushed to a stand-in on
// the loopback interface. This is done with names from SBCL's heap, and with the agent.
import fs from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { startReady } from "../tests/e2e/support/busy.mjs";
import {
  eventually,
  fixture,
  program,
  sbcl,
  scratch,
  start,
} from "../tests/e2e/support/lisp-perf.mjs";
import { median, printTable, skipUnless } from "./support.mjs";

skipUnless(sbcl.needs());
const seconds = Number(process.env.BENCH_SECONDS ?? 10);

const server = http.createServer((request, answer) =>
  request.resume().on("end", () => answer.end()),
);
await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
const url = `http://127.0.0.1:${server.address().port}`;

function megabytes(pid, field) {
  const status = fs.readFileSync(`/proc/${pid}/status`, "utf8");
  return Number(status.match(new RegExp(`${field}:\\s*(\\d+)`))[1]) / 1024;
}

async function watch(pid) {
  const heaps = [];
  for (const end = Date.now() + 1000 * seconds; Date.now() < end; await sleep(50)) {
    heaps.push(megabytes(pid, "RssAnon"));
  }
  return { peak: megabytes(pid, "VmHWM"), heap: median(heaps) };
}

async function measureGrowth(label, prefix) {
  const cleanups = [];
  const scope = { after: (cleanup) => cleanups.push(cleanup) };
  let pid;
  try {
    ({ pid } = await startReady(scope, [
      ...prefix,
      ...sbcl.script(fixture("servers/restless.lisp")),
    ]));
    const folder = scratch();
    const command = [program, "attach", "--every", "0.2", "-o", folder, "--push", url, String(pid)];
    const { child } = start(scope, command, { env: { no_proxy: "*" } });
    await eventually(() => fs.readdirSync(folder).length);
    const looks = [];
    while (looks.length < 10) looks.push(await watch(child.pid));
    const [short, long] = [looks[0], looks.at(-1)];
    const cells = (key) => [short[key], long[key], long[key] / short[key]].map((x) => x.toFixed(2));
    return [label, ...cells("peak"), ...cells("heap")];
  } finally {
    for (const cleanup of cleanups) cleanup();
    if (prefix.length && pid) {
      for (const name of [`lisp-perf-${pid}.dump`, `perf-${pid}.map`])
        fs.rmSync(`/tmp/${name}`, { force: true });
    }
  }
}

printTable(`Memory of attach --every in MB, after ${seconds} s and after ${10 * seconds} s`, [
  ["names from", "peak, short", "peak, long", "ratio", "heap, short", "heap, long", "ratio"],
  await measureGrowth("SBCL's heap", []),
  await measureGrowth("the agent", [program, "exec", "--"]),
]);
server.close();
