// Two clients of `lisp-perf mcp`: the official SDK, and one that writes raw lines.
import assert from "node:assert/strict";
import fs from "node:fs";
import { eventually, fixture, program, scratch, start } from "./lisp-perf.mjs";

const sdk = await import("@modelcontextprotocol/sdk/client/index.js").catch(() => undefined);

/** Options for test(): it needs this Lisp and the SDK. */
export function needsSdk(lisp) {
  return { skip: lisp.needs().skip || (!sdk && "@modelcontextprotocol/sdk was not found") };
}

const noInit = { sbcl: "--no-userinit", ccl: "--no-init", ecl: "--norc" };

function serverArguments(lisp, words = ["--load", fixture("mcp/app.lisp")]) {
  return ["mcp", "--", lisp.command, noInit[lisp.kind], ...words];
}

/** Returns {client, cwd, call, ok, evaluate}. `ok` and `evaluate` give the structured content. */
export async function connect(t, lisp) {
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const cwd = scratch();
  const client = new sdk.Client({ name: "test", version: "1" });
  const problems = [];
  client.onerror = (error) => problems.push(error.message);
  t.after(async () => {
    await client.close();
    assert.deepEqual(problems, []);
  });
  const server = { command: program, args: serverArguments(lisp), env: process.env, cwd };
  const patience = { timeout: 300_000 };
  await client.connect(new StdioClientTransport({ ...server, stderr: "ignore" }), patience);

  const call = (name, given, options) =>
    client.callTool({ name, arguments: given }, undefined, { ...patience, ...options });
  const ok = async (name, given) => {
    const result = await call(name, given);
    assert.equal(result.isError, false, result.content[0].text);
    assert.equal(result.content[0].text, result.structuredContent.text);
    return result.structuredContent;
  };
  return { client, cwd, call, ok, evaluate: (form) => ok("eval", { form }) };
}

/** Starts a server. Adds to what start() gives: send, messages, reply, request, call and lispPid. */
export function startRaw(t, lisp, words) {
  const server = start(t, [program, ...serverArguments(lisp, words)]);
  let lastId = 0;
  server.send = (message) =>
    server.child.stdin.write(`${JSON.stringify({ ...message, jsonrpc: "2.0" })}\n`);
  server.messages = () => server.stdout.split("\n").slice(0, -1).map(JSON.parse);
  server.reply = (id) =>
    eventually(
      () => server.messages().find((message) => message.id === id),
      () => server.stdout + server.stderr,
    );
  server.request = (method, params, id = ++lastId) => {
    server.send({ method, params, id });
    return server.reply(id);
  };
  server.call = async (name, given) =>
    (await server.request("tools/call", { name, arguments: given })).result;
  server.lispPid = async () => {
    const result = await server.call("eval", { form: "(lisp-perf-agent:process-id)" });
    return Number(result.structuredContent.values[0]);
  };
  return server;
}

export function isRunning(pid) {
  try {
    return !/\) [ZX] /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
