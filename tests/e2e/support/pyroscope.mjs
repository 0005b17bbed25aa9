// A stand-in for Pyroscope on the loopback interface.
import http from "node:http";
import https from "node:https";
import { lispPerf } from "./lisp-perf.mjs";
import { tenant } from "./pyroscope-rules.mjs";

/**
 * `answer(number, response)` is for what passes Pyroscope's rules, and may leave a request waiting.
 * `identity` has a `key` and a `cert`. `limits` replace some of the defaults.
 */
export async function standIn(t, { answer = (_, out) => out.end(), identity, limits } = {}) {
  const { ingest, ...held } = tenant(limits);
  const requests = [];
  const server = (identity ? https : http).createServer({ ...identity }, (request, response) => {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
      const { method, headers } = request;
      const query = Object.fromEntries(searchParams);
      requests.push({ method, headers, pathname, query, body: Buffer.concat(chunks) });
      const status = ingest(query.name, requests.at(-1).body);
      if (status === 200) answer(requests.length, response);
      else response.writeHead(status).end();
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  t.after(() => (server.closeAllConnections(), server.close()));
  const url = `http${identity ? "s" : ""}://127.0.0.1:${server.address().port}`;
  return { requests, url, ...held };
}

/** A missing libcurl is told before `-o -` is refused, and nothing is sent in either case. */
async function isCurlMissing() {
  const server = http.createServer();
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${server.address().port}`;
  const probe = ["attach", "--push", url, "-o", "-", String(process.pid)];
  const { stderr } = lispPerf(probe);
  server.close();
  return /libcurl/.test(stderr);
}

export const lacksCurl = await isCurlMissing();
