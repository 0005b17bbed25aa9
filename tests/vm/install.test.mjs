// The Debian package, installed by a new user of a Debian 12 that has its default settings.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { execute, succeed } from "../e2e/support/lisp-perf.mjs";
import { newUser } from "./support.mjs";

test("the package installs as the manual says, and starts and enables nothing", () => {
  const user = newUser();
  const install = "cp /mnt/build/lisp-perf_*.deb . && sudo apt-get install ./lisp-perf_*.deb";
  succeed([...user, "sh", "-c", install]);
  assert.match(succeed([...user, "lisp-perf", "--version"]).stdout, /^lisp-perf \d/);
  assert.match(succeed(["systemctl", "list-unit-files", "lisp-perf*"]).stdout, /service +disabled/);
  assert.doesNotMatch(execute(["systemctl", "list-units", "--all"]).stdout, /lisp-perf/);
  assert.equal(fs.readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"), "3\n");
});
