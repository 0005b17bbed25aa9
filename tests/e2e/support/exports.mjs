// Reading each export back, through its real consumer where it has a text output.
import fs from "node:fs";
import path from "node:path";
import { lispPerfOk, succeed } from "./lisp-perf.mjs";
import { PERIOD } from "./made-profiles.mjs";

/** Writes INPUT in the format that the file NAME chooses, and returns the path. */
export function exported(input, name, ...flags) {
  return path.join(lispPerfOk(["report", "--quiet", ...flags, "-o", name, input]).cwd, name);
}

export const readJson = (file) => JSON.parse(fs.readFileSync(file, "utf8"));
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const number = (text) => Number(text.replaceAll(",", ""));

/** Adds up [name, count] pairs. Differences that one-line formats must make are evened out. */
export function selfCounts(pairs) {
  const counts = {};
  for (const [name, count] of pairs) {
    const even = name.replace(/\p{Cc}/gu, " ").replaceAll("；", ";");
    if (count) counts[even] = (counts[even] ?? 0) + count;
  }
  return counts;
}

/** Takes [{name, depth, total}] in preorder, and returns [name, self] pairs. */
export function selfFromTotals(nodes) {
  const open = [];
  return nodes.map(({ name, depth, total }) => {
    if (open[depth - 1]) open[depth - 1][1] -= total;
    return (open[depth] = [name, total]);
  });
}

export function pprof(file, ...flags) {
  const all = ["-nodefraction=0", "-nodecount=0", "-symbolize=none"];
  return succeed(["go", "tool", "pprof", ...all, ...flags, file]).stdout;
}

export function pprofSelf(file, ...flags) {
  const rows = pprof(file, "-top", ...flags).matchAll(
    /^ *(\d+)\S* +\S+% +\S+% +\S+ +\S+% {2}(.*)$/gm,
  );
  return selfCounts([...rows].map(([, self, name]) => [name, Number(self)]));
}

export function speedscopeSelf(file) {
  const { shared, profiles } = readJson(file);
  const pairs = ({ samples, weights }) =>
    samples.map((stack, i) => [shared.frames[stack.at(-1)].name, weights[i]]);
  return selfCounts(profiles.flatMap(pairs));
}

/** The complete events, each with the depth that its times give it. They must nest. */
export function chromeCalls(file) {
  const lanes = new Map();
  const calls = readJson(file).traceEvents.filter((event) => event.ph === "X");
  return calls.map((event) => {
    if (!lanes.has(event.tid)) lanes.set(event.tid, []);
    const ends = lanes.get(event.tid);
    const [start, duration] = [event.ts, event.dur].map((time) => Math.round(time * 1000));
    while (ends.at(-1) <= start) ends.pop();
    if (start + duration > ends.at(-1)) throw new Error(`${event.name} outlasts its caller`);
    return { ...event, depth: ends.push(start + duration) - 1 };
  });
}

/** Returns [name, microseconds of self time] pairs, from the durations alone, as a viewer does. */
export function chromeTimes(file) {
  return selfFromTotals(
    chromeCalls(file).map(({ name, depth, dur }) => ({ name, depth, total: dur })),
  );
}

export function chromeSelf(file) {
  const samples = (microseconds) => Math.round((microseconds * 1000) / PERIOD);
  return selfCounts(chromeTimes(file).map(([name, time]) => [name, samples(time)]));
}

const entities = { lt: "<", gt: ">", amp: "&", quot: '"' };
export function unescapeXml(text) {
  return text.replace(/&(?:#x(\w+)|#(\d+)|(\w+));/g, (_, hex, decimal, name) =>
    name ? entities[name] : String.fromCodePoint(hex ? parseInt(hex, 16) : Number(decimal)),
  );
}

/** From the tooltips, after xmllint has parsed the file and written it anew. */
export function svgSelf(file) {
  const text = succeed(["xmllint", "--nonet", file]).stdout;
  const texts = text.match(/<metadata>([^<]*)|<metadata\/>/)[1]?.split("\n");
  const boxes = text.matchAll(
    /place="(\d+)[^>]*><title>(.*)<\/title>|data-of="(\d+) \d+ (\d+) (\d+) /g,
  );
  const nodes = [...boxes].map(([, depth, title, narrowDepth, details, narrowName]) => {
    const tooltip = title ?? `${texts[narrowName]} (${texts[details]})`;
    const [, name, total] = tooltip.match(/^(.*) \(([\d,]+) \w+, [\d.]+%\)$/);
    return { name: unescapeXml(name), depth: Number(depth ?? narrowDepth), total: number(total) };
  });
  return selfCounts(selfFromTotals(nodes));
}

/** The lines of text in each node, as Graphviz draws them. It must have no complaint. */
export function dotNodes(file) {
  const { stdout, stderr } = succeed(["dot", "-Tsvg", file]);
  if (stderr) throw new Error(stderr);
  succeed(["xmllint", "--nonet", "--noout", "-"], { input: stdout });
  const lines = (node) =>
    [...node.matchAll(/<text[^>]*>(.*)<\/text>/g)].map((m) => unescapeXml(m[1]));
  return [...stdout.matchAll(/class="node">.*?<\/a>/gs)].map(([node]) => lines(node));
}

export function dotSelf(file) {
  return selfCounts(dotNodes(file).map((lines) => [lines[0], number(lines.at(-2).split(" ")[1])]));
}
