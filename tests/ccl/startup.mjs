// The Lisp's own part of an image: it finds the C functions, runs the program and exits.
import {
  asm,
  call,
  callAddress,
  callC,
  dataOf,
  entryPoint,
  globals,
  integer,
  tcr,
} from "./code.mjs";
import { defun, required } from "./functions.mjs";
import { boxed, cString, lispProcess, list, string, subtags, symbol, vector } from "./objects.mjs";
import { descriptions } from "./symbols.mjs";

const initialProcess = lispProcess("Initial");
export const currentProcess = symbol("CCL:*CURRENT-PROCESS*", {
  value: initialProcess,
  bindingIndex: 20,
});

const RTLD_NOW_GLOBAL = 0x102;
const imports = { xGetSharedLibrary: 6, xFindSymbol: 7 };

function callImport(name, ...operands) {
  const entry = asm`mov ${globals.imports},%rsi; mov ${8 * imports[name]}(%rsi),%rsi; shl $3,%rsi`;
  return callAddress(entry, operands);
}

function findEntryPoint(name) {
  const store = asm`mov ${entryPoint(name)},%rsi; shl $3,%rax; mov %rax,2(%rsi)`;
  return [callImport("xFindSymbol", integer(0), dataOf(cString(name))), store];
}

/** Returns the image's roots, of which its first function is first. `pause` is in seconds. */
export function startup(program, library, pause) {
  const { main, before = [], after = [], processes = [], roots = [], status = 0 } = program;
  const sleep = () => (pause ? callC(["usleep"], integer(pause * 1e6)) : []);
  const steps = [
    before,
    sleep(),
    callC(["rig_ready"]),
    call(main),
    after,
    sleep(),
    callC(["rig_exit"], integer(status)),
  ];
  const used = descriptions([defun("CCL::STEPS", required(0), steps), ...roots]);
  const restore = defun("CCL::RESTORE-LISP-POINTERS", required(0), [
    callImport("xGetSharedLibrary", dataOf(cString(library)), integer(RTLD_NOW_GLOBAL)),
    [...new Set(used.map((object) => object.entryPoint))].filter(Boolean).map(findEntryPoint),
    asm`mov ${initialProcess.thread},%rsi; mov %gs:${tcr.self},%rax; mov %rax,3(%rsi)`,
  ]);
  const first = defun("CCL::STARTUP-CCL", required(0), call(restore), steps);
  const threads = [...processes, initialProcess].map(({ thread }) => thread);
  const variables = {
    "%TOPLEVEL-FUNCTION%": first,
    "%BUILTIN-FUNCTIONS%": vector(program.builtins ?? []),
    "%TOPLEVEL-CATCH%": symbol(":TOPLEVEL"),
    "*GC-EVENT-STATUS-BITS*": process.env.LISP_PERF_CCL_CHECK_HEAP ? 4 : 0,
    "*INITIAL-PROCESS*": initialProcess,
    "*LISP-THREAD-POPULATION*": boxed(subtags.population, [0, 0, list(...threads)]),
    "*OPENMCL-MAJOR-VERSION*": 1,
    "*OPENMCL-MINOR-VERSION*": 13,
    "*OPENMCL-VERSION*": string("1.13 (v1.13) ~A"),
  };
  const defined = Object.entries(variables).map(([name, value]) =>
    symbol(`CCL::${name}`, { value }),
  );
  return [first, currentProcess, ...defined, ...roots];
}
