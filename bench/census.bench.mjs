// The time and memory of a census of small objects, beside (room t) on the same heap.
import path from "node:path";
import { startReady } from "../tests/e2e/support/busy.mjs";
import { program, sbcls, source } from "../tests/e2e/support/lisp-perf.mjs";
import { interleave, measure, median, owner, printTable, skipUnless, spread } from "./support.mjs";

skipUnless(sbcls[0].needs("time"));

async function measureHeap(lisp, megabytes) {
  const script = ["--script", path.join(source, "bench/census.lisp")];
  const app = await startReady(owner, [lisp.command, "--dynamic-space-size", "4GB", ...script], {
    env: { ...process.env, HEAP_MEGABYTES: String(megabytes) },
  });
  const bytes = Number((await app.waitFor(/READY (\d+)\n/))[1]);
  let rooms = 0;
  const results = await interleave({
    census: () => measure([program, "heap", "-q", "-o", "c.json", String(app.pid)]),
    async room() {
      app.child.stdin.write("go\n");
      return Number((await app.waitFor(new RegExp(`ROOM ${++rooms} (.*)\n`)))[1]);
    },
  });
  const { stderr } = measure([program, "heap", "--pause", "-q", "-o", "c.json", String(app.pid)]);
  app.child.stdin.end();
  await app.ended;
  return {
    bytes,
    seconds: results.census.map((result) => result.seconds),
    memory: results.census.map((result) => (result.megabytes * 2 ** 20) / bytes),
    room: results.room,
    pause: stderr.match(/stopped for (.*)/)[1],
  };
}

const rows = [
  [
    "Lisp",
    "heap, MB",
    "census, s",
    "over the small heap",
    "memory / heap",
    "(room t), s",
    "--pause",
  ],
];
for (const lisp of sbcls.filter((lisp) => !lisp.needs().skip)) {
  const heaps = [await measureHeap(lisp, 80), await measureHeap(lisp, 1000)];
  for (const { bytes, seconds, memory, room, pause } of heaps) {
    const growth = (median(seconds) / median(heaps[0].seconds)).toFixed(1);
    const cells = [(bytes / 1e6).toFixed(0), spread(seconds), growth, spread(memory), spread(room)];
    rows.push([lisp.version(), ...cells, pause]);
  }
}
printTable("A census of small objects", rows);
