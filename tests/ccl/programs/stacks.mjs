// Programs whose samples fall where a stack is hard to follow.
import * as code from "../code.mjs";
import {
  asm,
  call,
  callC,
  callForValues,
  dropValues,
  integer,
  load,
  repeat,
  spin,
} from "../code.mjs";
import { closure, defgeneric, defun, frameless, keys, lambda, lexpr } from "../functions.mjs";
import { optional, required, rest } from "../functions.mjs";
import { NIL, list, symbol } from "../objects.mjs";
import { chain, collector, leaf, mainLoop, step } from "./common.mjs";

const numbers = (count) => Array.from({ length: count }, (_, i) => i);
const program = (seconds, ...body) => ({ main: mainLoop(seconds, chain(["OUTER"], body)) });
/** A caller of its own for each case, so that a stack which lacks the caller is no other's. */
const often = (name, times, ...body) => call(step(name, repeat(times, body)));

/** Calls for multiple values, and the forms that make them or push frames of their own. */
export function values(seconds) {
  const work = spin(300);
  const giver = (name, lambdaList = required(0)) =>
    defun(name, lambdaList, work, code.returnValues(1, 2));
  const variable = symbol("APP::*DEPTH*", { value: 0, bindingIndex: 21 });
  const binds = [load(1, "%rsi"), code.bind(variable), callForValues(giver("BOUND")), code.unbind];
  const cleanup = (name) => [work, call(leaf(name, 300))];
  const protect = (leave, body, name) => code.unwindProtect(leave, body, cleanup(name));
  const dispatch = defun("CCL::%%NTH-ARG-DCODE", required(2), call(leaf("APPLICABLE", 300)));
  const callees = [
    step("ONE-VALUE", work, call(leaf("BELOW-ONE-VALUE", 300))),
    giver("TWO-VALUES"),
    step("DEBUG-3", callForValues(giver("NO-TAIL-CALL")), code.returnPushed),
    step("BINDS", binds, code.returnPushed),
    step("CATCHES", code.catching(symbol(":TAG"), call(leaf("CAUGHT", 300)))),
    step("PROTECTS", protect("nthrow1value", call(leaf("PROTECTED", 300)), "CLEANS")),
    step(
      "PROTECTS-VALUES",
      protect("nthrowvalues", callForValues(giver("KEPT")), "TIDIES"),
      code.returnPushed,
    ),
  ];
  const variadic = [
    giver("FIVE-ARGUMENTS", required(5)),
    defun("LEXPR", lexpr, work, call(leaf("BELOW-LEXPR", 300))),
    defgeneric(symbol("APP::GENERIC"), dispatch),
  ];
  const both = (callee, given) => [
    callForValues(callee, ...given),
    dropValues,
    call(callee, ...given),
  ];
  const from = (callee, given) => often(`CALLS-${callee.global.name}`, 400, both(callee, given));
  return program(
    seconds,
    callees.map((f) => from(f, [])),
    variadic.map((f) => from(f, numbers(5))),
  );
}

export function foreign(seconds) {
  const deep = callC(["rig_outer", "rig_middle", "rig_inner"], integer(100_000));
  const brief = callC(["rig_left"], integer(30));
  return program(seconds, often("CALLS-C", 20, deep), often("CALLS-C-BRIEFLY", 10_000, brief));
}

export function callback(seconds) {
  const inner = chain(["CALLED-BACK"], spin(50_000), callC(["rig_right"], integer(50_000)));
  const receiver = defun("CCL::%PASCAL-FUNCTIONS%", required(2), inner);
  const back = code.edge({ foreign: ["rig_call_back"], callback: receiver });
  return {
    ...program(seconds, often("CALLS-C", 30, back, callC(["rig_call_back"]))),
    roots: [receiver],
  };
}

/** Two chains that take turns, every few microseconds, in calling two C functions. */
export function turns(seconds) {
  const side = (name, target) => {
    return chain(
      ["TOP", "MIDDLE", "BOTTOM"].map((level) => `${name}-${level}`),
      callC([target], integer(6000)),
    );
  };
  return program(seconds, repeat(500, side("LEFT", "rig_left"), side("RIGHT", "rig_right")));
}

export function subprimitives(seconds) {
  const items = list(...numbers(60));
  const builtin = (name, y, z) => [load(y, "%rdi"), load(z, "%rsi"), code.callSubprimitive(name)];
  const fallback = defun("CCL::+-2", required(2), spin(20));
  const inner = lambda(list(symbol(":INTERNAL"), symbol("APP::CALLS-CLOSURE")), required(8));
  const result = program(
    seconds,
    often("ADDS", 100_000, builtin("builtin_plus", 1, 2)),
    often("ADDS-OTHERS", 20_000, code.edge({ call: fallback }), builtin("builtin_plus", NIL, 2)),
    often("MEASURES", 3000, builtin("builtin_length", 0, items)),
    often("SEARCHES", 3000, builtin("builtin_memq", 99, items)),
    often("APPLIES", 3000, code.apply(defun("SPREAD", required(60)), items)),
    often("CALLS-CLOSURE", 30_000, call(closure(inner, numbers(8)))),
  );
  return { ...result, builtins: [fallback.global] };
}

/** Functions with next to no body, so that the samples fall in entries and exits. */
export function prologues(seconds) {
  const [width, height] = [symbol(":WIDTH"), symbol(":HEIGHT")];
  const tail = (name, count) =>
    step(name, code.tailCall(defun(`AFTER-${name}`, required(count)), ...numbers(count)));
  const cases = [
    ...[0, 3, 4, 7].map((count) => [defun(`TAKES-${count}`, required(count)), numbers(count)]),
    [defun("OPTIONAL", optional(2, 5)), numbers(2), numbers(5)],
    [defun("REST", rest), [], numbers(1)],
    [defun("KEYS", keys(width, height)), [], [width, 1, height, 2]],
    [defun("FRAMELESS", frameless(1), spin(10), asm`ret`), [1]],
    [
      defun(
        "PUSHES",
        frameless(1),
        asm`push %rsi; push %rdi`,
        spin(10),
        asm`pop %rdi; pop %rsi; ret`,
      ),
      [1],
    ],
    [defun("LEAVES", required(4), asm`leave; ret`), numbers(4)], // as in CCL 1.11
    [step("FUNCALLS", code.funcallForValues(step("FUNCALLED")), dropValues), []],
    [step("TAIL-LOCAL", code.tailCallLocal(step("AFTER-TAIL-LOCAL"))), []],
    [defun("RECURSES", required(1), code.recurse([])), [3]],
    ...[1, 4, 6].map((count) => [tail(`TAIL-${count}`, count), []]),
  ];
  const from = ([callee, ...calls]) => {
    return often(
      `CALLS-${callee.global.name}`,
      20_000,
      calls.map((given) => call(callee, ...given)),
    );
  };
  return program(seconds, cases.map(from));
}

/** Allocation traps, from compiled code and from a subprimitive, and the collections that follow. */
function allocations() {
  const kept = symbol("APP::*KEPT*", { value: NIL });
  const conses = repeat(10, load(NIL, "%rsi"), load(1, "%rdi"), repeat(10_000, code.consOnto));
  const gather = defun("GATHERS", rest, code.trap);
  return [
    chain(["CONSES"], conses, load(kept, "%r8"), code.storeInSymbol(1)),
    often("MAKES-VECTORS", 100, code.allocateOctets(140_000)),
    often("CALLS-GATHERS", 5000, call(gather, ...numbers(20))),
  ];
}

const collectAll = () => chain(["COLLECTS"], call(collector("CCL:GC", 0)));

/** Hundreds of ephemeral collections a second, and five full ones. The code has found its place. */
export function traps(seconds) {
  const body = [code.until("rig_tick", integer(200_000), allocations()), collectAll()];
  return { ...program(seconds, body), before: collectAll() };
}

/** A full collection every few milliseconds, which is more than a profiler can watch. */
export const thrashing = (seconds) => program(seconds, allocations(), collectAll());

export function asleep(seconds) {
  const nap = (name, microseconds) => chain([name], callC(["rig_sleep"], integer(microseconds)));
  return program(seconds, nap("NAPS", 10_000), chain(["RESTS"], nap("SLEEPS", 30_000)));
}
