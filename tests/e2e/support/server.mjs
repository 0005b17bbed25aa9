// Saved executables, and the Hunchentoot application of tests/fixtures/server.
import path from "node:path";
import { fixture, scratch, source, succeed } from "./lisp-perf.mjs";

const libraries = "/usr/share/common-lisp/source";
/** For needs(): Debian's cl-hunchentoot. */
export const hunchentoot = path.join(libraries, "hunchentoot/hunchentoot.asd");
/** Likewise cl-postmodern. */
export const postmodern = path.join(libraries, "postmodern/postmodern.asd");

/** Loads `file` and saves an executable that calls `main`. `keys` go to SAVE-LISP-AND-DIE. */
export function saveExecutable(lisp, file, main, keys = "") {
  const executable = path.join(scratch(), "application");
  const save = `(save-lisp-and-die "${executable}" :executable t :toplevel '${main} ${keys})`;
  const quiet = ["--noinform", "--non-interactive", "--no-sysinit", "--no-userinit"];
  succeed([lisp.command, ...quiet, "--load", file, "--eval", save], {
    env: { ...process.env, CL_SOURCE_REGISTRY: `${libraries}//:${source}/lisp/` },
  });
  return executable;
}

/** Returns an executable that prints "PORT n" and serves /primes and /catalogue on loopback. */
export const saveServer = (lisp) =>
  saveExecutable(lisp, fixture("server/server.lisp"), "shop:main");

/** The same for /orders and /listing, which ask the database at PGPORT, and /pay and /refund. */
export const saveOrders = (lisp) =>
  saveExecutable(lisp, fixture("server/orders.lisp"), "orders:main");
