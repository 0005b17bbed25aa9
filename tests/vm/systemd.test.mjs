// The installed unit, beside a service that restarts.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { eventually, execute, lispPerfOk, succeed } from "../e2e/support/lisp-perf.mjs";
import { parseFolded, total } from "../e2e/support/stacks.mjs";
import { steadyFile } from "../e2e/support/steady.mjs";
import { shell } from "./support.mjs";

const FOLDER = "/var/lib/lisp-perf/shop";
const OPTIONS = "/etc/lisp-perf/shop.env";
const systemctl = (...words) => succeed(["systemctl", ...words]).stdout.trim();
const property = (unit, name) => systemctl("show", "--value", "--property", name, unit);
const state = () => property("lisp-perf@shop", "ActiveState");
const log = () => execute(["journalctl", "--no-pager", "-u", "lisp-perf@shop"]).stdout;
const periods = () => (fs.existsSync(FOLDER) ? fs.readdirSync(FOLDER) : []);

/** Waits for a period of the service's present process that has its names. Returns that PID. */
async function expectProfile(otherThan) {
  const hasNames = (name) => {
    const { stdout } = lispPerfOk(["report", "-q", "-f", "folded", `${FOLDER}/${name}`]);
    return total(parseFolded(stdout), "STEADY::BUSY-LOOP") > 10;
  };
  return eventually(async () => {
    await new Promise((resolve) => setTimeout(resolve, 1000));
    const pid = property("shop", "MainPID");
    const latest = periods().findLast((name) => name.endsWith(`-${pid}.json`));
    return pid !== otherThan && latest && hasNames(latest) && pid;
  }, log);
}

test("the unit follows a service through crashes, restarts and stops", async (t) => {
  // Its input never ends, it is a user of its own, and it has a /tmp of its own.
  fs.writeFileSync(
    "/etc/systemd/system/shop.service",
    `[Service]
     ExecStart=/bin/sh -c 'mkfifo /tmp/input; exec sbcl --script ${steadyFile} <>/tmp/input'
     DynamicUser=yes
     Restart=always
     [Install]
     WantedBy=multi-user.target`,
  );
  shell(`mkdir -p /etc/lisp-perf; echo 'LISP_PERF_OPTIONS=--every 3 --keep 50' >${OPTIONS}`);
  t.after(() => execute(["systemctl", "stop", "shop"]));
  systemctl("daemon-reload");
  systemctl("start", "shop");
  systemctl("enable", "--now", "lisp-perf@shop");
  let pid = await expectProfile();

  await t.test("only root can read the periods", () => {
    assert.equal(fs.statSync(FOLDER).mode & 0o077, 0);
  });

  await t.test("after a crash", async () => {
    process.kill(Number(pid), "SIGKILL");
    pid = await expectProfile(pid);
  });

  await t.test("after systemctl restart", async () => {
    systemctl("restart", "shop");
    pid = await expectProfile(pid);
  });

  await t.test("it stops and starts with the service, and has not failed", async () => {
    systemctl("stop", "shop");
    await eventually(() => state() === "inactive", state);
    systemctl("start", "shop");
    pid = await expectProfile(pid);
  });

  await t.test("its own end leaves the service alone", () => {
    systemctl("stop", "lisp-perf@shop");
    assert.equal(property("lisp-perf@shop", "Result"), "success");
    assert.equal(property("shop", "MainPID"), pid);
  });

  await t.test("wrong options end the retries, and the journal has the reason", async () => {
    fs.writeFileSync(OPTIONS, "LISP_PERF_OPTIONS=--every soon\n");
    systemctl("start", "lisp-perf@shop");
    await eventually(() => state() === "failed", state);
    assert.match(log(), /lisp-perf: .*--every/);
  });
});
