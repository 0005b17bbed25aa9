// What attaching costs a server that was started without us.
//
// Hunchentoot, saved as an executable, serves wrk on loopback over two kept connections. Each round
// measures requests per second for two seconds alone, under `lisp-perf attach`, and under
// `perf record -g` at the same frequency, which cannot name the Lisp frames. The profilers start
// before the two seconds and end after them. wrk, the server and the profiler share the machine, so
// with few processors the profiler's own time counts against the server too. Two runs alone in each
// round show how large the noise is.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { needs, program, sbcls, start, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { hunchentoot, saveServer } from "../tests/e2e/support/server.mjs";
import { parseFolded, percent } from "../tests/e2e/support/stacks.mjs";
import { interleave, printTable, ratios, skipUnless, spread } from "./support.mjs";

skipUnless(needs("wrk", "perf", hunchentoot));

const cleanups = [];
const owner = { after: (cleanup) => cleanups.push(cleanup) };
process.on("exit", () => cleanups.forEach((cleanup) => cleanup()));

function requestsPerSecond(url) {
  const { stdout } = succeed(["wrk", "-t1", "-c2", "-d2s", url]);
  assert.doesNotMatch(stdout, /Socket errors|Non-2xx/);
  return Number(stdout.match(/Requests\/sec:\s*([\d.]+)/)[1]);
}

async function underAttach(pid, url) {
  const attach = start(owner, [program, "attach", "--control", "-o", "p.folded", pid]);
  await attach.waitFor(/^ready$/m);
  const rate = requestsPerSecond(url);
  attach.child.stdin.write("stop\n");
  assert.equal((await attach.ended).status, 0, attach.stderr);
  const stacks = parseFolded(fs.readFileSync(path.join(attach.cwd, "p.folded"), "utf8"));
  return { rate, named: percent(stacks, (frames) => !frames.includes("[unknown]")) };
}

async function underPerf(pid, url) {
  const record = ["perf", "record", "-g", "-F", "999", "-e", "cpu-clock", "-p", pid];
  const perf = start(owner, [...record, "--", "sh", "-c", "echo ready; read line"]);
  await perf.waitFor(/^ready$/m);
  const rate = requestsPerSecond(url);
  perf.child.stdin.end("\n");
  await perf.ended;
  return rate;
}

async function measureServer(lisp) {
  const server = start(owner, [saveServer(lisp)]);
  const url = `http://127.0.0.1:${(await server.waitFor(/PORT (\d+)/))[1]}/catalogue`;
  const pid = String(server.child.pid);
  requestsPerSecond(url);
  const { alone, again, attached, perf } = await interleave({
    alone: () => requestsPerSecond(url),
    attached: () => underAttach(pid, url),
    again: () => requestsPerSecond(url),
    perf: () => underPerf(pid, url),
  });
  server.child.kill();
  const relative = (rates) => spread(ratios(rates, alone), 3);
  return [
    succeed([lisp.command, "--version"]).stdout.trim(),
    spread(alone, 0),
    relative(again),
    relative(attached.map(({ rate }) => rate)),
    relative(perf),
    spread(attached.map(({ named }) => named)),
  ];
}

const rows = [];
for (const lisp of sbcls) {
  const { skip } = lisp.needs();
  if (skip) console.log(`\nSKIP server.bench.mjs: ${skip}`);
  else rows.push(await measureServer(lisp));
}
printTable("Throughput of Hunchentoot, as a ratio to running alone", [
  ["Lisp", "requests/s alone", "alone again", "lisp-perf attach", "perf record -g", "% named"],
  ...rows,
]);
