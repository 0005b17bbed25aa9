// attach --push, against a stand-in for Pyroscope on the loopback interface.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { startReady } from "./support/busy.mjs";
import { pprof, pprofSelf, selfCounts } from "./support/exports.mjs";
import * as support from "./support/lisp-perf.mjs";
import { lacksCurl, standIn } from "./support/pyroscope.mjs";
import { tenant } from "./support/pyroscope-rules.mjs";
import { startSteady } from "./support/steady.mjs";

const { eventually, lispPerf, program, sbcl, scratch, scratchFile, start } = support;

const TOKEN = "made-up-token-4711";
const environment = (more) => ({
  ...process.env,
  no_proxy: "*",
  LISP_PERF_PUSH_TOKEN: TOKEN,
  ...more,
});

async function push(t, url, flags = [], variables = {}) {
  const { pid } = await startSteady(t);
  const command = [program, "attach", "--every", "0.1", "--push", url, ...flags, String(pid)];
  return start(t, command, { env: environment(variables) });
}

/** The Lisp starts its work once the profiler has made its threads, just before it samples. */
async function attachToSprawling(t, flags) {
  const lisp = await startReady(t, sbcl.script(support.fixture("servers/sprawling.lisp")));
  const command = [program, "attach", ...flags, String(lisp.pid)];
  const profiler = start(t, command, { env: environment() });
  await eventually(() => fs.readdirSync(`/proc/${profiler.child.pid}/task`).length > 1);
  lisp.child.stdin.write("go\n");
  return { lisp, profiler };
}

async function stop(profiler) {
  profiler.child.kill("SIGTERM");
  const { status } = await profiler.ended;
  assert.ok(!(profiler.stdout + profiler.stderr).includes(TOKEN));
  return status;
}

const manyLabels = (count) => Array.from({ length: count }, (_, i) => `--label=key${i}=value`);

const needsPush = (...names) => (lacksCurl ? { skip: "no libcurl" } : sbcl.needs(...names));

test("periods arrive as the ingest API asks, and pprof reads them", needsPush("go"), async (t) => {
  const { requests, url } = await standIn(t);
  const labels = [
    "--label",
    "env=live & well",
    "--label",
    "service_name=eu/shop",
    "--label",
    "a.b=é",
  ];
  const flags = [...labels, "--every", "1"];
  const profiler = await push(t, `${url}/under/`, flags, { LISP_PERF_PUSH_TENANT: "team" });
  await eventually(() => requests.length >= 2);
  assert.equal(await stop(profiler), 0, profiler.stderr);
  assert.deepEqual(fs.readdirSync(profiler.cwd), []);
  assert.match(profiler.stderr, new RegExp(`${requests.length} of \\d+ periods pushed`));

  const { method, pathname, query, headers, body } = requests[1];
  assert.deepEqual([method, pathname, query.format], ["POST", "/under/ingest", "pprof"]);
  assert.equal(query.name, "eu/shop{env=live & well,a.b=é}");
  assert.ok(Math.abs(query.from - Date.now() / 1000) < 600 && query.until - query.from > 0);
  assert.equal(headers.authorization, `Bearer ${TOKEN}`);
  assert.equal(headers["x-scope-orgid"], "team");
  const file = scratchFile("period.pb.gz", body);
  assert.match(pprof(file, "-raw"), /PeriodType: cpu nanoseconds/);
  assert.ok(pprofSelf(file)["STEADY::HEAVY"] > 0);
});

test(
  "with a user, the token is a password; the process names the service",
  needsPush(),
  async (t) => {
    const { requests, url } = await standIn(t);
    const profiler = await push(t, url, [], { LISP_PERF_PUSH_USER: "42" });
    const { headers, query } = await eventually(() => requests[0]);
    assert.equal(headers.authorization, `Basic ${Buffer.from(`42:${TOKEN}`).toString("base64")}`);
    assert.equal(query.name, "sbcl{}");
    assert.equal(await stop(profiler), 0);
  },
);

test(
  "over TLS, only a server that is vouched for gets anything",
  needsPush("openssl"),
  async (t) => {
    const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout key
                 -out cert -subj /CN=stand-in -addext subjectAltName=IP:127.0.0.1`;
    const { cwd } = support.succeed(["openssl", ...words.split(/\s+/)]);
    const [key, cert] = ["key", "cert"].map((name) => fs.readFileSync(path.join(cwd, name)));
    const { requests, url } = await standIn(t, { identity: { key, cert } });

    const wary = await push(t, url, [], { CURL_CA_BUNDLE: "" });
    await wary.waitFor(/cannot push.*certificate/);
    wary.child.kill("SIGKILL");
    assert.equal(requests.length, 0);

    const trusting = await push(t, url, [], { CURL_CA_BUNDLE: path.join(cwd, "cert") });
    const { headers } = await eventually(() => requests[0]);
    assert.equal(headers.authorization, `Bearer ${TOKEN}`);
    assert.equal(await stop(trusting), 0, trusting.stderr);
  },
);

test("a period is sent again after a passing failure, and none is lost", needsPush(), async (t) => {
  const answer = (number, response) => {
    if (number === 1) response.destroy();
    else response.writeHead(number === 2 ? 503 : 200).end();
  };
  const { requests, url } = await standIn(t, { answer });
  const profiler = await push(t, url, ["--every", "0.5"]);
  await profiler.waitFor(/pushing works again/);
  assert.equal(await stop(profiler), 0, profiler.stderr);
  assert.ok(requests[2].body.equals(requests[0].body));
  assert.equal(profiler.stderr.match(/cannot push/g).length, 1);
});

test("a period beyond Pyroscope's limits arrives whole, in parts", needsPush(), async (t) => {
  const { requests, url, samples, refusals } = await standIn(t);
  const folder = scratch();
  const flags = ["--every", "600", "--push", url, "-o", folder, "-f", "pprof"];
  const { lisp, profiler } = await attachToSprawling(t, flags);
  await lisp.waitFor(/DONE/);
  assert.equal(await stop(profiler), 0, profiler.stderr);
  assert.match(profiler.stderr, /1 of 1 periods pushed/);
  assert.ok(requests.length > 1);
  assert.deepEqual(refusals, []);

  const file = path.join(folder, fs.readdirSync(folder)[0]);
  const limits = { bytes: Infinity, burst: Infinity, samples: Infinity, depth: Infinity };
  const written = tenant(limits);
  assert.equal(written.ingest("file", fs.readFileSync(file)), 200);
  const own = (all) => selfCounts(all.map(({ stack, values }) => [stack[0], values[1]]));
  assert.deepEqual(own(samples), own(written.samples));
  assert.ok(written.samples.some(({ stack }) => stack.length > 1000));
  const keys = (all) => new Set(all.flatMap(({ labels }) => labels.map(([key]) => key)));
  assert.deepEqual(keys(samples), new Set(["thread"]));
  assert.deepEqual(keys(written.samples), new Set(["thread", "tid"]));
});

test("an event with a hyphen, and the most labels, are accepted", needsPush(), async (t) => {
  const { url, samples, refusals } = await standIn(t);
  const labels = [...manyLabels(24), `--label=${"k".repeat(1024)}=${"é".repeat(1024)}`];
  const flags = ["-e", "page-faults", "--every", "0.1", "--push", url, ...labels];
  const { profiler } = await attachToSprawling(t, flags);
  await eventually(() => samples.length || refusals.length);
  assert.equal(await stop(profiler), 0, profiler.stderr);
  assert.deepEqual(samples[0].types, ["samples", "page_faults"]);
});

test("a period that gets 429 for ever does not block the next", needsPush(), async (t) => {
  const { requests, url } = await standIn(t, { limits: { burst: 1 } });
  const profiler = await push(t, url, ["--every", "1"]);
  await eventually(() => requests.length > 5);
  const repeats = requests.slice(0, 6).map(({ body }) => body.equals(requests[0].body));
  assert.deepEqual(repeats, [true, true, true, true, true, false]);
  assert.match(profiler.stderr, /HTTP 429; lower -F/);
});

test("the last period is sent again after a 429", needsPush(), async (t) => {
  const answer = (number, response) => response.writeHead(number <= 2 ? 429 : 200).end();
  const { requests, url } = await standIn(t, { answer });
  const profiler = await push(t, url, ["--every", "600", "--duration", "0.1"]);
  assert.equal((await profiler.ended).status, 0, profiler.stderr);
  assert.equal(requests.length, 3);
});

for (const [status, remedy] of [
  [401, /HTTP 401; check LISP_PERF_PUSH_TOKEN/],
  [307, /HTTP 307; redirects are not followed/],
]) {
  test(`HTTP ${status} is told with a remedy, not retried or followed`, needsPush(), async (t) => {
    const answer = (_, response) => {
      response.writeHead(status, { location: "/elsewhere" }).end(`you sent ${TOKEN}`);
    };
    const { requests, url } = await standIn(t, { answer });
    const profiler = await push(t, url);
    await eventually(() => requests.length >= 2);
    assert.equal(await stop(profiler), 1);
    assert.match(profiler.stderr, remedy);
    assert.ok(!requests[1].body.equals(requests[0].body));
    assert.ok(requests.every(({ pathname }) => pathname === "/ingest"));
  });
}

test(
  "a silent server times out, fills the queue, and holds up no period",
  needsPush(),
  async (t) => {
    const { url } = await standIn(t, { answer: () => {} });
    const folder = scratch();
    const profiler = await push(t, url, ["-F", "99", "-o", folder, "--keep", "9999"]);
    await profiler.waitFor(/pushing is too far behind/);
    await profiler.waitFor(/cannot push to .*Timeout/);
    assert.equal(await stop(profiler), 1);
    const files = fs.readdirSync(folder).length;
    assert.ok(files > 64);
    assert.match(
      profiler.stderr,
      new RegExp(`${files} of ${files} periods written, 0 of ${files}`),
    );
  },
);

test("bad URLs, labels and tokens are refused, and no secret is shown", needsPush(), async (t) => {
  const { requests, url } = await standIn(t);
  const refusals = [
    [["--push", url.replace("http", "ftp")], /starts with http/],
    [["--push", url.replace("//", `//me:${TOKEN}@`)], /password in the URL/],
    [["--push", `${url}?token=${TOKEN}`], /no query/],
    // The stand-in's own address, in a spelling that is not known to be this machine.
    [["--push", url.replace("127.0.0.1", "[::ffff:127.0.0.1]")], /anyone on the way can read/],
    [["--push", url, "--label", "plain"], /not KEY=VALUE/],
    [["--push", url, "--label", "__name__=x"], /not KEY=VALUE/],
    [["--push", url, "--label", "a=b,c"], /needs a value without/],
    [["--push", url, "--label", "service_name=a b"], /a service's name/],
    [["--push", url, "--label", "pyroscope_spy=me"], /Pyroscope sets that key/],
    [["--push", url, "--label", `${"k".repeat(1025)}=v`], /too long/],
    [["--push", url, "--label", `k=${"é".repeat(1025)}`], /too long/],
    [["--push", url, ...manyLabels(26)], /room for 25/],
    [
      ["--push", url],
      /TOKEN holds a space, a line break/,
      { LISP_PERF_PUSH_TOKEN: `${TOKEN}\nA: b` },
    ],
  ];
  for (const [flags, pattern, variables] of refusals) {
    const command = ["attach", "--duration", "0.1", ...flags, String(process.pid)];
    const { status, stderr } = lispPerf(command, { env: environment(variables) });
    assert.match(stderr, pattern);
    assert.equal(status, 2);
    assert.ok(!stderr.includes(TOKEN));
  }
  assert.equal(requests.length, 0);
});
