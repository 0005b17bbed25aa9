// A private PostgreSQL on the loopback interface. The user "bench" needs no password.
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { execute, scratch, succeed } from "./lisp-perf.mjs";

export const POSTGRESQL = "/usr/lib/postgresql";

function freePort() {
  return new Promise((resolve) => {
    const server = net.createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}

/** Calls `use` with the port while the server runs. Returns its result. */
export async function withPostgresql(use) {
  const folder = scratch();
  const programs = path.join(POSTGRESQL, fs.readdirSync(POSTGRESQL)[0], "bin");
  // PostgreSQL refuses to run as root.
  const asUser = process.getuid() === 0 ? ["runuser", "-u", "nobody", "--"] : [];
  const data = ["-D", path.join(folder, "data")];
  const tool = (name, ...args) => [...asUser, path.join(programs, name), ...data, ...args];
  const port = await freePort();
  succeed(tool("initdb", "--no-sync", "--auth=trust", "--username=bench", "--encoding=UTF8"));
  const options = `-h 127.0.0.1 -p ${port} -k ${folder} -F`;
  succeed(tool("pg_ctl", "start", "--log", path.join(folder, "log"), "--options", options));
  try {
    return await use(port);
  } finally {
    execute(tool("pg_ctl", "stop", "--mode", "immediate"));
  }
}
