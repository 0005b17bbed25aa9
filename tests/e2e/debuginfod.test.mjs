// Debug files from the real debuginfod, which each test starts on the loopback interface.
import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import test from "node:test";
import { eventually, execute, needs, program, scratch, start } from "./support/lisp-perf.mjs";
import { build, lineOf } from "./support/native.mjs";

const isBuiltIn = fs.readFileSync(program).includes("libdebuginfod.so");
const needsClient = (...tools) =>
  isBuiltIn ? needs("gcc", "objcopy", ...tools) : { skip: "built without libdebuginfod" };

/** A stripped program, with its debug file in served/. */
const buildStripped = (more = "") =>
  build(`gcc -O2 -g -Wl,--build-id "$F/main.c" "$F/work.c" && mkdir served &&
         objcopy --only-keep-debug a.out served/a.debug && strip a.out ${more}`);

/** Profiles a.out, and returns the messages and the functions that are named in it. */
async function profile(t, cwd, variables) {
  const env = { PATH: process.env.PATH, HOME: scratch(), ...variables };
  const command = [program, "run", "-q", "-F", "300", "-o", "p.json", "--", "./a.out"];
  const running = start(t, command, { cwd, env });
  assert.equal((await running.ended).status, 0, running.stderr);
  const { functions } = JSON.parse(fs.readFileSync(path.join(cwd, "p.json"), "utf8"));
  const named = functions.filter(({ module, name }) => /a\.out$/.test(module) && name[0] !== "[");
  return { stderr: running.stderr, named };
}

/** A server that gives each connection to `answer`. Returns its URL. */
async function listen(t, answer) {
  const server = net.createServer((socket) => answer(socket.on("error", () => {})));
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

// debuginfod listens on every address, so it gets a network of its own, with loopback alone.
const ISOLATED = ["unshare", "--net", "--map-current-user", "--keep-caps"];
const canIsolate = () => execute([...ISOLATED, "ip", "link", "set", "lo", "up"]).status === 0;

test(
  "names and lines come from debuginfod, also those that dwz has shared",
  needsClient("debuginfod", "debuginfod-find", "dwz", "unshare", "ip"),
  (t) => {
    if (!canIsolate()) return t.skip("no network namespace can be made");
    const cwd = buildStripped(`&& cp served/a.debug b.debug &&
      dwz -m served/shared.debug -M /nowhere/shared.debug served/a.debug b.debug`);
    const script = `ip link set lo up
      debuginfod -p 8002 -d :memory: -c 1 -F served >log 2>&1 &
      trap "kill -9 $!" EXIT
      export DEBUGINFOD_URLS=http://127.0.0.1:8002
      for file in served/*; do
        id=$(readelf -n "$file" 2>/dev/null | sed -n 's/.*Build ID: //p')
        until DEBUGINFOD_CACHE_PATH=$(mktemp -d -p .) debuginfod-find debuginfo "$id"; do
          kill -0 $! && sleep 0.05
        done
      done >/dev/null 2>&1
      "$0" run -q -F 300 -o with.json -- ./a.out
      DEBUGINFOD_URLS= "$0" run -q -F 300 -o without.json -- ./a.out`;
    const env = { PATH: process.env.PATH, HOME: scratch() };
    const { status, stderr } = execute([...ISOLATED, "sh", "-ec", script, program], { cwd, env });
    assert.equal(status, 0, stderr);
    assert.doesNotMatch(stderr, /debuginfod/);
    const find = (file) =>
      JSON.parse(fs.readFileSync(path.join(cwd, file), "utf8")).functions.find(
        ({ name }) => name === "mix",
      );
    assert.equal(find("with.json").line, lineOf("work.c", " mix("));
    assert.equal(find("without.json"), undefined);
  },
);

test("a debug file of another build is not used", needsClient(), async (t) => {
  const cwd = buildStripped('&& gcc -O1 -g -Wl,--build-id "$F/main.c" "$F/work.c" -o other');
  const other = fs.readFileSync(path.join(cwd, "other"));
  const head = `HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ${other.length}\r\n\r\n`;
  const url = await listen(t, (socket) =>
    socket.once("data", () => socket.end(Buffer.concat([Buffer.from(head), other]))),
  );
  const { stderr, named } = await profile(t, cwd, { DEBUGINFOD_URLS: url });
  assert.match(stderr, /is not the debug file that was asked for/);
  assert.deepEqual(named, []);
});

test("a silent server is asked once, after the program has ended", needsClient(), async (t) => {
  const cwd = buildStripped(`&& mv a.out real.out &&
    printf '#!/bin/sh\\n./real.out; touch ended\\n' >a.out && chmod +x a.out`);
  const requests = [];
  const url = await listen(t, (socket) => {
    requests.push(fs.existsSync(path.join(cwd, "ended")));
    socket.resume();
  });
  const { stderr } = await profile(t, cwd, { DEBUGINFOD_URLS: url, DEBUGINFOD_TIMEOUT: "1" });
  assert.match(stderr, /debuginfod: the server is too slow/);
  await eventually(() => requests.length);
  assert.deepEqual(requests, [true]);
});
