// Clients of `lisp-perf mcp`: the official SDKs, and one that writes raw lines.
import assert from "node:assert/strict";
import fs from "node:fs";
import { eventually, fixture, program, scratch, start } from "./lisp-perf.mjs";

async function loadSdk(name, main, stdio, options) {
  const parts = await Promise.all([import(name + main), import(name + stdio)]).catch(() => []);
  return { name, options, ...parts[0], ...parts[1] };
}

/** The official clients, by the version that each is to agree on. */
const sdks = {
  "2025-11-25": await loadSdk("@modelcontextprotocol/sdk", "/client/index.js", "/client/stdio.js"),
  "2026-07-28": await loadSdk("@modelcontextprotocol/client", "", "/stdio", {
    versionNegotiation: { mode: "auto" },
  }),
};

/** Options for test(): it needs this Lisp and the SDK. */
export function needsSdk(lisp, version = "2025-11-25") {
  const { name, Client } = sdks[version];
  return { skip: lisp.needs().skip || (!Client && `${name} was not found`) };
}

const noInit = { sbcl: "--no-userinit", ccl: "--no-init", ecl: "--norc" };

function serverArguments(lisp, words = ["--load", fixture("mcp/app.lisp")]) {
  return ["mcp", "--", lisp.command, noInit[lisp.kind], ...words];
}

/** Returns {client, cwd, call, ok, evaluate}. `ok` and `evaluate` give the structured content. */
export async function connect(t, lisp, version = "2025-11-25") {
  const { Client, StdioClientTransport, options: settings } = sdks[version];
  const cwd = scratch();
  const client = new Client({ name: "test", version: "1" }, settings);
  const problems = [];
  client.onerror = (error) => problems.push(error.message);
  t.after(async () => {
    await client.close();
    assert.deepEqual(problems, []);
  });
  const server = { command: program, args: serverArguments(lisp), env: process.env, cwd };
  const patience = { timeout: 300_000 };
  await client.connect(new StdioClientTransport({ ...server, stderr: "ignore" }), patience);

  // The older SDK takes a schema before the options.
  const schema = version === "2025-11-25" ? [undefined] : [];
  const call = (name, given, options) =>
    client.callTool({ name, arguments: given }, ...schema, { ...patience, ...options });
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
