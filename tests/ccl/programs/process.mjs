// Programs about the process as a whole: its threads, and what would show harm to it.
import { asm, bind, callC, dataOf, edge, integer, load, spin, tcr } from "../code.mjs";
import { lispProcess, octets } from "../objects.mjs";
import { currentProcess } from "../startup.mjs";
import { chain, mainLoop, step } from "./common.mjs";

/** Has the kernel make a thread, puts `first` in the oldest slot of its stack, and lets it go. */
function startThread({ thread }, first) {
  const context = asm`mov ${thread},%rsi; mov 3(%rsi),%rax`;
  return [
    edge({ thread: first }),
    callC(["xNewThread"], integer(1 << 20), integer(1 << 20), integer(1 << 18)),
    asm`mov ${thread},%rsi; mov %rax,3(%rsi)`,
    asm`mov ${tcr.valueStack}(%rax),%rax; mov 24(%rax),%rax; mov ${first},%rsi; mov %rsi,-8(%rax)`,
    callC(["signal_semaphore"], asm`${context} mov ${tcr.activate}(%rax),%rax`),
  ];
}

/** Each thread's name, and the function that only it runs. Linux keeps 15 bytes of a name. */
export const threadWork = {
  Initial: "APP::WORKS",
  "a worker with a long name": "APP::COMPUTES",
  "größter Läufer": "APP::CALLS-C",
};

/** Returns the part of a program that starts a thread for each of {name: code}, to run it for ever. */
export function inThreads(bodies) {
  const processes = Object.keys(bodies).map(lispProcess);
  const before = Object.values(bodies).map((body, i) => {
    const forever = [load(processes[i], "%rsi"), bind(currentProcess), asm`8: ${body} jmp 8b`];
    return startThread(processes[i], step(`THREAD-${i + 1}`, forever));
  });
  return { before, processes };
}

export function threads(seconds) {
  const [first, second, third] = Object.keys(threadWork);
  const work = (name, body) => chain([threadWork[name]], body);
  const others = inThreads({
    [second]: work(second, spin(1_000_000)),
    [third]: work(third, callC(["rig_left"], integer(1_000_000))),
  });
  return { main: mainLoop(seconds / 3, work(first, spin(2_000_000))), ...others };
}

/** Works, then reads its input into a vector in the heap, prints a checksum and exits with 42. */
export function harm(seconds) {
  const buffer = octets(Buffer.alloc(8192));
  const read = chain(["READS"], callC(["rig_read"], dataOf(buffer), integer(buffer.length)));
  const main = mainLoop(seconds, chain(["WORKS"], spin(2_000_000)));
  return { main, after: [read, callC(["rig_checksum"])], status: 42 };
}
