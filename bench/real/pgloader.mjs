// A CSV file for pgloader to load into a private PostgreSQL.
import fs from "node:fs";
import path from "node:path";
import { scratch } from "../../tests/e2e/support/lisp-perf.mjs";
import { withPostgresql } from "../../tests/e2e/support/postgresql.mjs";

/** @param {number} id */
const row = (id) => `${id},customer ${id % 977},"${id % 89} High Street, Leeds",${id % 5000}.25\n`;

/**
 * Calls `use` with the command that loads `rows` rows, while the server runs. Returns its result.
 * @template T @param {number} rows @param {(command: string[]) => T} use
 */
export function withPgloader(rows, use) {
  const folder = scratch();
  const [csv, load] = ["orders.csv", "orders.load"].map((name) => path.join(folder, name));
  fs.writeFileSync(csv, Array.from({ length: rows }, (_, id) => row(id)).join(""));
  return withPostgresql((port) => {
    fs.writeFileSync(
      load,
      `LOAD CSV FROM '${csv}' INTO postgresql://bench@127.0.0.1:${port}/postgres?orders
       WITH fields optionally enclosed by '"', fields terminated by ','
       BEFORE LOAD DO $$ CREATE TABLE orders (id int, name text, address text, price numeric); $$;`,
    );
    return use(["pgloader", "--on-error-stop", "--root-dir", folder, load]);
  });
}
