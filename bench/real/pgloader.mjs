// A private PostgreSQL on the loopback interface, and a CSV file for pgloader to load into it.
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { execute, scratch, succeed } from "../../tests/e2e/support/lisp-perf.mjs";

export const POSTGRESQL = "/usr/lib/postgresql";

function freePort() {
  return new Promise((resolve) => {
    const server = net.createServer().listen(0, "127.0.0.1", () => {
      const { port } = /** @type {net.AddressInfo} */ (server.address());
      server.close(() => resolve(port));
    });
  });
}

/** @param {number} id */
const row = (id) => `${id},customer ${id % 977},"${id % 89} High Street, Leeds",${id % 5000}.25\n`;

/**
 * Calls `use` with the command that loads `rows` rows, while the server runs. Returns its result.
 * @template T @param {number} rows @param {(command: string[]) => T} use
 */
export async function withPgloader(rows, use) {
  const folder = scratch();
  const [data, csv, load] = ["data", "orders.csv", "orders.load"].map((n) => path.join(folder, n));
  const programs = path.join(POSTGRESQL, fs.readdirSync(POSTGRESQL)[0], "bin");
  // PostgreSQL refuses to run as root.
  const asUser = process.getuid() === 0 ? ["runuser", "-u", "nobody", "--"] : [];
  const tool = (name, ...args) => [...asUser, path.join(programs, name), "-D", data, ...args];
  const port = await freePort();
  fs.writeFileSync(csv, Array.from({ length: rows }, (_, id) => row(id)).join(""));
  fs.writeFileSync(
    load,
    `LOAD CSV FROM '${csv}' INTO postgresql://bench@127.0.0.1:${port}/postgres?orders
     WITH fields optionally enclosed by '"', fields terminated by ','
     BEFORE LOAD DO $$ CREATE TABLE orders (id int, name text, address text, price numeric); $$;`,
  );
  succeed(tool("initdb", "--no-sync", "--auth=trust", "--username=bench", "--encoding=UTF8"));
  const options = `-h 127.0.0.1 -p ${port} -k ${folder} -F`;
  succeed(tool("pg_ctl", "start", "--log", path.join(folder, "log"), "--options", options));
  try {
    return use(["pgloader", "--on-error-stop", "--root-dir", folder, load]);
  } finally {
    execute(tool("pg_ctl", "stop", "--mode", "immediate"));
  }
}
