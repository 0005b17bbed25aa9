// What Pyroscope does with a push of pprof to /ingest, by default. The rules follow its source at
// commit 3fe6a45: api/model/labelset, pkg/validation, pkg/distributor and pkg/ingester.
import { isUtf8 } from "node:buffer";
import zlib from "node:zlib";

const MIB = 1 << 20;
const MINUTE = 60_000;

const DEFAULTS = {
  bytes: 4 * MIB,
  burst: 2 * MIB,
  bytesPerSecond: 4 * MIB,
  samples: 16_000,
  sampleLabels: 100,
  depth: 1000,
  symbolBytes: 65_535,
  labels: 30,
  keyBytes: 1024,
  valueBytes: 2048,
  series: 5000,
  past: 60 * MINUTE,
  future: 10 * MINUTE,
};

function reader(bytes) {
  let at = 0;
  const number = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      value += (bytes[at] & 127) * scale;
      if (!(bytes[at++] & 128)) return value;
    }
  };
  const take = (size) => bytes.subarray(at, (at += size));
  return { number, take, hasMore: () => at < bytes.length };
}

function packed(bytes = Buffer.alloc(0)) {
  const numbers = [];
  for (const input = reader(bytes); input.hasMore();) numbers.push(input.number());
  return numbers;
}

/** Returns a function from a field's number to its values. */
function message(bytes) {
  const fields = [];
  for (const input = reader(bytes); input.hasMore();) {
    const [tag, number] = [input.number(), input.number()];
    (fields[tag >> 3] ??= []).push(tag & 7 ? input.take(number) : number);
  }
  return (field) => fields[field] ?? [];
}

/** Stacks start with the innermost function. The server cuts names and stacks without a word. */
function decode(bytes, limits) {
  const profile = message(bytes);
  const strings = profile(6).map((text) => text.subarray(-limits.symbolBytes));
  const text = ([index = 0]) => strings[index].toString();
  const byId = (field, value) =>
    new Map(profile(field).map((item) => [message(item)(1)[0], value(message(item))]));
  const names = byId(5, (item) => text(item(2)));
  const locations = byId(4, (item) => names.get(message(item(4)[0])(1)[0]));
  const sampleOf = (sample) => ({
    stack: packed(sample(1)[0])
      .slice(-limits.depth)
      .map((id) => locations.get(id)),
    values: packed(sample(2)[0]),
    labels: sample(3).map((label) => [1, 2].map((field) => text(message(label)(field)))),
  });
  return {
    isText: strings.every((string) => isUtf8(string)),
    types: profile(1).map((type) => text(message(type)(1))),
    time: Math.round(profile(9)[0] / 1e6),
    samples: profile(2).map(message).map(sampleOf),
  };
}

class Refusal extends Error {}

function demand(condition, status, reason) {
  if (!condition) throw Object.assign(new Refusal(reason), { status });
}

function parseName(name) {
  const [, service, list = ""] = name.match(/^([^{]*)(?:\{(.*)\})?/s);
  demand(/^[\w./-]+$/.test(service), 400, "service name");
  const given = list ? list.split(",").map((label) => label.split("=")) : [];
  for (const [key] of given) demand(/^[\w.]+$/.test(key), 400, "label name");
  const own = ["__name__", "__delta__", "pyroscope_spy"].map((key) => [key, "own"]);
  return [...own, ...new Map([["service_name", service], ...given])];
}

/** A label that is a number is dropped, and one of the request's wins over the sample's. */
function seriesOf(common, sample, limits) {
  const keys = new Set(common.map(([key]) => key));
  demand(keys.size === common.length, 422, "duplicate label");
  demand(sample.labels.length <= limits.sampleLabels, 422, "labels of a sample");
  const labels = [...common, ...sample.labels.filter(([key, value]) => value && !keys.has(key))];
  demand(labels.length <= limits.labels, 422, "labels of a series");
  for (const [key, value] of labels) {
    demand(Buffer.byteLength(key) <= limits.keyBytes, 422, "length of a key");
    demand(Buffer.byteLength(value) <= limits.valueBytes, 422, "length of a value");
  }
  return JSON.stringify(labels.sort());
}

/** One tenant. `samples` has those that a query would find, and `refusals` each reason. */
export function tenant(changedLimits) {
  const limits = { ...DEFAULTS, ...changedLimits };
  const [samples, refusals, series, stored] = [[], [], new Set(), new Set()];
  let [allowance, then] = [limits.burst, performance.now()];

  function spend(bytes) {
    const now = performance.now();
    allowance = Math.min(limits.burst, allowance + ((now - then) / 1000) * limits.bytesPerSecond);
    then = now;
    demand(bytes <= allowance, 429, "rate");
    allowance -= bytes;
  }

  function store(name, body) {
    const common = parseName(name);
    const bytes = zlib.gunzipSync(body);
    demand(bytes.length <= limits.bytes, 422, "size");
    spend(bytes.length + Buffer.byteLength(common.flat().join("")));
    const { isText, types, time, samples: sent } = decode(bytes, limits);
    demand(time > Date.now() - limits.past && time < Date.now() + limits.future, 422, "time");
    demand(sent.length <= limits.samples, 422, "samples");
    demand(!types.join().includes("-"), 422, "hyphen in a type");
    demand(isText, 422, "UTF-8");
    const keys = sent.map((sample) => seriesOf(common, sample, limits));
    for (const key of keys.flatMap((labels) => types.map((type) => labels + type))) {
      demand(series.has(key) || series.size < limits.series, 429, "series");
      series.add(key);
    }
    // Of the profiles of one series and millisecond, only one counts.
    const places = keys.map((key) => key + types + time);
    sent.forEach((sample, i) => stored.has(places[i]) || samples.push({ ...sample, types }));
    for (const place of places) stored.add(place);
  }

  /** Returns the status of the answer. */
  function ingest(name, body) {
    try {
      store(name, body);
      return 200;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      refusals.push(error.message);
      return error.status;
    }
  }

  return { ingest, samples, refusals, series };
}
