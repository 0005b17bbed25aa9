// Writes one program's image, for `lx86cl64 -I OUT`. See README.md.
import { parseArgs } from "node:util";
import { programs, writeImage } from "./image.mjs";

const text = { type: "string" };
const options = { kernel: text, abi: text, stacks: { type: "boolean" } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [name, out, seconds = 1] = positionals;
if (!Object.hasOwn(programs, name) || !out || !(seconds > 0)) {
  console.error(
    "usage: write-image.mjs [--kernel FILE] [--abi N] [--stacks] PROGRAM OUT [SECONDS]",
  );
  console.error(`programs: ${Object.keys(programs).join(" ")}`);
  process.exit(2);
}
const { truth } = writeImage(name, out, { ...values, seconds: Number(seconds) });
if (values.stacks) console.log([...truth.keys()].join("\n"));
