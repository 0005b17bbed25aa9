// What attaching costs a server that was started without us.
//
// Hunchentoot, saved as an executable, serves wrk on loopback over two kept connections. Each
// contender has a copy of the server and a wrk of its own, and the copies go round from one round
// to the next. Only one contender runs at a time, for a tenth of a second, while the others' wrk
// and profiler are suspended; so the machine's changes of speed fall on all alike. wrk, the server and
// the profiler share the machine, so with few processors the profiler's own time counts against the
// server too. "Alone again" shows the noise that is left. perf cannot name the Lisp frames.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { needs, sbcls, start, succeed } from "../tests/e2e/support/lisp-perf.mjs";
import { users } from "../tests/e2e/support/nobody.mjs";
import { POSTGRESQL, withPostgresql } from "../tests/e2e/support/postgresql.mjs";
import { hunchentoot, postmodern, saveOrders, saveServer } from "../tests/e2e/support/server.mjs";
import { parseFolded, percent } from "../tests/e2e/support/stacks.mjs";
import { attachPerf, attachUs, RATE } from "./profilers.mjs";
import { owner, printTable, ratios, rounds, skipUnless, spread, suspend } from "./support.mjs";

skipUnless(needs("wrk", "perf", "cc", hunchentoot));

const TURN_MILLISECONDS = 100;
const TURNS = 30;

/** From a server's PID to a command that says "ready", and ends after a line of input. */
const profilers = {
  alone: undefined,
  "alone again": undefined,
  "lisp-perf attach": attachUs(RATE),
  "perf record -g": attachPerf,
  "lisp-perf attach -F 99": attachUs(99),
};

async function startServer(command, page) {
  const server = start(owner, command);
  const url = `http://127.0.0.1:${(await server.waitFor(/PORT (\d+)/))[1]}${page}`;
  succeed(["wrk", "-t1", "-c2", "-d1s", url]);
  return { child: server.child, url };
}

function pause(entry) {
  entry.load.child.kill("SIGSTOP");
  const stopped = performance.now();
  entry.resumeProfiler = entry.profiler && suspend(entry.profiler.child.pid);
  return stopped;
}

function resume(entry) {
  entry.resumeProfiler?.();
  const began = performance.now();
  entry.load.child.kill("SIGCONT");
  return began;
}

/** wrk sends each request with one system call, and tells its own count only at the end. */
function requestsOf(load) {
  return Number(fs.readFileSync(`/proc/${load.child.pid}/io`, "utf8").match(/^syscw: (\d+)/m)[1]);
}

/** Returns a contender that has warmed up, and is stopped. */
async function enter(server, command) {
  const profiler = command && start(owner, command(String(server.child.pid)));
  await profiler?.waitFor(/^ready$/m);
  const load = start(owner, ["wrk", "-t1", "-c2", "-d60s", "--timeout", "60s", server.url]);
  await sleep(5 * TURN_MILLISECONDS);
  const entry = { profiler, load, milliseconds: 0 };
  pause(entry);
  return Object.assign(entry, { requestsBefore: requestsOf(load) });
}

async function takeTurn(entry) {
  const began = resume(entry);
  await sleep(TURN_MILLISECONDS);
  entry.milliseconds += pause(entry) - began;
}

/** Returns the requests per second, and for lisp-perf the percentage of samples with all names. */
async function leave(entry) {
  const { load, profiler } = entry;
  const rate = (1000 * (requestsOf(load) - entry.requestsBefore)) / entry.milliseconds;
  resume(entry);
  await sleep(TURN_MILLISECONDS); // until wrk's main thread can take the signal
  load.child.kill("SIGINT");
  await load.ended;
  assert.doesNotMatch(load.stdout, /Socket errors|Non-2xx/);
  if (!profiler) return { rate };
  profiler.child.stdin.end("stop\n");
  await profiler.ended;
  const output = path.join(profiler.cwd, "p.folded");
  if (!fs.existsSync(output)) return { rate };
  const stacks = parseFolded(fs.readFileSync(output, "utf8"));
  return { rate, named: percent(stacks, (frames) => !frames.includes("[unknown]")) };
}

/** Returns the cells of a row, and the results of each contender. */
async function measureServer(command, page, contenders) {
  const names = Object.keys(contenders);
  const servers = [];
  while (servers.length < names.length) servers.push(await startServer(command, page));
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const entries = [];
    for (const [index, name] of names.entries()) {
      entries.push(await enter(servers[(index + round) % servers.length], contenders[name]));
    }
    for (let turn = 0; turn < TURNS; turn++) for (const entry of entries) await takeTurn(entry);
    for (const [index, name] of names.entries()) results[name].push(await leave(entries[index]));
  }
  for (const server of servers) server.child.kill();

  const rates = (name) => results[name].map(({ rate }) => rate);
  const shares = names.slice(1).map((name) => spread(ratios(rates(name), rates("alone")), 3));
  return { cells: [spread(rates("alone"), 0), ...shares], results };
}

async function measureProfilers(lisp) {
  const { cells, results } = await measureServer([saveServer(lisp)], "/catalogue", profilers);
  return [
    [lisp.version(), ...cells, spread(results["lisp-perf attach"].map(({ named }) => named))],
  ];
}

/** One request in 50 of /orders makes a query of 50 ms, and none of /listing does. */
async function measureEvents(lisp) {
  const executable = saveOrders(lisp);
  const rows = [];
  for (const user of users.filter((one) => !one.needs({}).skip)) {
    const [cpu, wall] = ["cpu", "wall"].map((name) =>
      attachUs(RATE, user.profiler(), ["-e", name]),
    );
    for (const page of ["/orders", "/listing"]) {
      const { cells } = await withPostgresql((port) => {
        const command = [...user.prefix, "env", `PGPORT=${port}`, executable];
        return measureServer(command, page, { alone: undefined, cpu, wall });
      });
      rows.push([lisp.version(), user.label, page, ...cells]);
    }
  }
  return rows;
}

async function printServers(title, head, measure, ...needed) {
  const rows = [];
  for (const lisp of sbcls) {
    const { skip } = lisp.needs(...needed);
    if (skip) console.log(`\nSKIP server.bench.mjs: ${skip}`);
    else rows.push(...(await measure(lisp)));
  }
  printTable(`Throughput of ${title}, as a ratio to running alone`, [["Lisp", ...head], ...rows]);
}

await printServers(
  "Hunchentoot",
  ["requests/s alone", ...Object.keys(profilers).slice(1), "% named"],
  measureProfilers,
);
await printServers(
  "Hunchentoot and Postmodern",
  ["user", "page", "requests/s alone", "-e cpu", "-e wall"],
  measureEvents,
  ...[postmodern, POSTGRESQL],
);
