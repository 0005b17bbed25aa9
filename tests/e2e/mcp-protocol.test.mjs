// The protocol of `lisp-perf mcp` line by line, and the lives of its processes.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { eventually, lispPerf, sbcl, sbcls } from "./support/lisp-perf.mjs";
import { isRunning, startRaw } from "./support/mcp.mjs";

const META = "io.modelcontextprotocol/";
const evalCall = (id, form) => {
  return { id, method: "tools/call", params: { name: "eval", arguments: { form } } };
};

test("initialize agrees on a version", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  const agreed = async (protocolVersion) =>
    (await server.request("initialize", { protocolVersion })).result.protocolVersion;
  assert.equal(await agreed("2024-11-05"), "2024-11-05");
  assert.equal(await agreed("2025-06-18"), "2025-06-18");
  assert.equal(await agreed("1999-01-01"), "2025-11-25");
  assert.equal((await server.request("initialize", {})).error.code, -32602);
});

test("from 2026-07-28 each request names its version", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  const _meta = { [`${META}protocolVersion`]: "2026-07-28", [`${META}clientCapabilities`]: {} };
  const found = (await server.request("server/discover", { _meta })).result;
  assert.equal(found.supportedVersions[0], "2026-07-28");
  assert.deepEqual(found.capabilities, { tools: {} });
  const listed = (await server.request("tools/list", { _meta })).result;
  assert.ok(found.ttlMs > 0 && listed.ttlMs > 0 && listed.cacheScope === "public");
  const sum = { name: "eval", arguments: { form: "(+ 1 2)" } };
  const called = (await server.request("tools/call", { ...sum, _meta })).result;
  assert.equal(called.content[0].text, "3");
  for (const result of [found, listed, called]) {
    assert.equal(result.resultType, "complete");
    assert.equal(result._meta[`${META}serverInfo`].name, "lisp-perf");
  }

  const other = { ..._meta, [`${META}protocolVersion`]: "2999-01-01" };
  const { error } = await server.request("tools/call", { ...sum, _meta: other });
  assert.equal(error.code, -32022);
  assert.deepEqual(error.data, { supported: found.supportedVersions, requested: "2999-01-01" });
  const partial = { [`${META}protocolVersion`]: "2026-07-28" };
  assert.equal((await server.request("tools/list", { _meta: partial })).error.code, -32602);
});

test("a client that only discovers the version starts no Lisp", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl, ["--eval", '(close (open "ran" :direction :output))']);
  const _meta = { [`${META}protocolVersion`]: "2026-07-28", [`${META}clientCapabilities`]: {} };
  assert.ok((await server.request("server/discover", { _meta })).result);
  server.child.stdin.end();
  assert.deepEqual(await server.ended, { status: 0, signal: null });
  assert.deepEqual([server.stderr, fs.readdirSync(server.cwd)], ["", []]);
});

test("errors take the form of the client's version", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  const report = (version) => {
    const _meta = { [`${META}protocolVersion`]: version, [`${META}clientCapabilities`]: {} };
    return { name: "sprof_report", _meta };
  };
  const spoil = () => server.child.stdin.write(`{\n[]\n${"1".repeat(5 << 20)}\n`);
  server.send({ id: null, method: "tools/call", params: report("2026-07-28") });
  assert.ok((await server.request("tools/call", report("2026-07-28"))).result.isError);
  spoil();
  assert.equal((await server.request("tools/call", report("2025-11-25"))).error.code, -32000);
  spoil();
  await server.request("ping");
  assert.deepEqual(
    server.messages().map(({ id }) => id),
    [undefined, 1, undefined, undefined, undefined, 2, null, null, null, 3],
  );
});

test("a malformed or oversized message gets an error, and no more", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  server.child.stdin.write(Buffer.from(`{"id":\n\xff\xfe\n${"[".repeat(100_000)}\n[]\n`, "latin1"));
  server.send(evalCall("big", " ".repeat(5 << 20)));
  server.send({ id: "what", method: "resources/list" });
  server.send({ method: "notifications/unknown" });
  server.send({ method: "notifications/cancelled" });
  server.send({ id: "nameless", method: "tools/call" });
  assert.equal(
    (await server.call("eval", { form: `${" ".repeat(1 << 20)}7` })).content[0].text,
    "7",
  );
  assert.deepEqual(
    server.messages().map(({ id, error }) => `${id} ${error?.code}`),
    [
      ...Array(3).fill("null -32700"),
      ...["null -32600", "big -32600", "what -32601", "nameless -32602", "1 undefined"],
    ],
  );
});

test("a cancelled call gets no response, whether it runs or waits", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  await server.lispPid();
  server.send(evalCall("runs", "(loop)"));
  server.send(evalCall("waits", "(defvar *ran* t)"));
  await server.request("ping");
  for (const requestId of ["waits", "runs"]) {
    server.send({ method: "notifications/cancelled", params: { requestId } });
  }
  assert.equal((await server.call("eval", { form: "(boundp '*ran*)" })).content[0].text, "NIL");
  assert.deepEqual(
    server.messages().map(({ id }) => id),
    [1, 2, 3],
  );
});

test("calls that were sent before the end of input are answered", sbcl.needs(), async (t) => {
  const server = startRaw(t, sbcl);
  server.send(evalCall(1, "(my-app:compute 1)"));
  server.child.stdin.end(JSON.stringify({ jsonrpc: "2.0", ...evalCall(2, "2") }));
  assert.deepEqual(await server.ended, { status: 0, signal: null });
  assert.deepEqual(
    server.messages().map(({ result }) => result.content[0].text),
    ["6", "2"],
  );
});

test("what is no Lisp is refused at once", () => {
  for (const [command, reason] of [
    ["true", /no Lisp/],
    ["absent-lisp", /cannot run/],
  ]) {
    const { status, stdout, stderr } = lispPerf(["mcp", "--", command]);
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, reason);
  }
});

const leavings = {
  "closes its end": (server) => server.child.stdin.end(),
  "terminates the server": (server) => server.child.kill("SIGTERM"),
  "kills the server": (server) => server.child.kill("SIGKILL"),
};

for (const lisp of sbcls) {
  test(`${lisp.label}: what the Lisp prints stays out of the stream`, lisp.needs(), async (t) => {
    const server = startRaw(t, lisp);
    const form = `(write-line "a" sb-sys:*stdout*) (finish-output sb-sys:*stdout*)
      (write-line "b" *terminal-io*) (finish-output *terminal-io*)
      (sb-ext:run-program "/bin/echo" '("c") :output t) (read-char sb-sys:*stdin* nil :none)`;
    assert.equal((await server.call("eval", { form })).content[0].text, "a\nb\nc\n:NONE");
    assert.equal(server.messages().length, 1);
    await eventually(() => server.stderr.includes("this line is no JSON"));
  });

  test(`${lisp.label}: its death is reported, and the samples survive`, lisp.needs(), async (t) => {
    const server = startRaw(t, lisp);
    await server.call("sprof_start");
    const form = '(my-app:spin 0.2) (princ "goodbye") (sb-ext:exit :code 3)';
    for (const result of [
      await server.call("eval", { form }),
      await server.call("profile_report"),
    ]) {
      assert.equal(result.isError, true);
      assert.match(result.content[0].text, /the Lisp has died: it exited with status 3.*goodbye/s);
    }
    assert.match((await server.call("sprof_report")).content[0].text, /MY-APP::CHURN/);
  });

  test(`${lisp.label}: a failure to load is reported`, lisp.needs(), async (t) => {
    const server = startRaw(t, lisp, ["--load", "absent.lisp"]);
    const result = await server.call("eval", { form: "1" });
    assert.match(result.content[0].text, /the Lisp has died.*absent\.lisp/s);
  });

  for (const [how, leave] of Object.entries(leavings)) {
    test(`${lisp.label}: a busy Lisp ends when the client ${how}`, lisp.needs(), async (t) => {
      const server = startRaw(t, lisp);
      const pid = await server.lispPid();
      const files = [`/tmp/perf-${pid}.map`, `/tmp/lisp-perf-${pid}.dump`];
      assert.ok(files.every(fs.existsSync));
      await server.call("sprof_start");
      const begin = '(close (open "begun" :direction :output))';
      server.send(evalCall("busy", `(sb-sys:without-interrupts ${begin} (loop (sleep 1)))`));
      await eventually(() => fs.existsSync(path.join(server.cwd, "begun")));
      const children = `/proc/${server.child.pid}/task/${server.child.pid}/children`;
      const others = fs.existsSync(children) ? fs.readFileSync(children, "utf8").match(/\d+/g) : [];
      leave(server);
      await server.ended;
      await eventually(() => ![pid, ...others].some(isRunning) && !files.some(fs.existsSync));
    });
  }
}
