// What the agent alone costs, with nothing sampled: once at the start, and then in the CPU time
// that a program clocks for all its threads. The contenders take turns: see race.mjs.
//
// SBCL scans what a library has changed in its image at every collection, so anything that is
// loaded makes those dearer. sb-sprof, loaded and never started, shows how much.
import { program, sbcls, scratchFile } from "../tests/e2e/support/lisp-perf.mjs";
import { race } from "./race.mjs";
import { interleave, measure, printTable, ratios, rounds, skipUnless, spread } from "./support.mjs";

const programs = {
  compiling: `(dotimes (n 1500)
    (compile nil \`(lambda (list) (loop for x in list when (> x ,n) collect (* x x)))))`,
  "compiling one-liners": "(dotimes (n 8000) (compile nil `(lambda (x) (+ x ,n))))",
  collecting: `(setf sb-c::*compile-to-memory-space* :dynamic)
               (defvar *kept* (loop for n below 5000 collect (compile nil \`(lambda () ,n))))
               (defvar *garbage*)
               (dotimes (n 300) (setf *garbage* (make-list 100000)) (sb-ext:gc))`,
  "making threads": `(dotimes (n 10000)
                       (sb-thread:join-thread (sb-thread:make-thread #'values :name "worker")))`,
};

const clocking = (text) => `(defvar *start* (get-internal-run-time)) ${text}
  (format t "TRUTH WORK ~,4f~%"
          (/ (- (get-internal-run-time) *start*) internal-time-units-per-second))`;

const script = (lisp, text) => lisp.script(scratchFile("program.lisp", text));
const withAgent = (lisp, text) => [
  ...[program, "exec", "-q", "--"],
  ...script(lisp, `${text} (lisp-perf-agent:stop-agent :delete-files t)`),
];

async function startUp(lisp) {
  const [bare, loaded] = [script(lisp, ""), withAgent(lisp, "")];
  measure(loaded);
  const { plain, agent } = await interleave({
    plain: () => measure(bare).seconds,
    agent: () => measure(loaded).seconds,
  });
  return [lisp.version(), spread(agent.map((seconds, round) => seconds - plain[round]))];
}

async function slowdown(lisp, text) {
  const plain = script(lisp, text);
  const commands = [
    plain,
    plain,
    withAgent(lisp, text),
    script(lisp, `(require :sb-sprof) ${text}`),
  ];
  const results = [];
  while (results.length < rounds) results.push(await race(commands));
  const seconds = (index) => results.map((result) => result[index]);
  const percent = (index) => ratios(seconds(index), seconds(0)).map((ratio) => 100 * (ratio - 1));
  return [spread(seconds(0)), ...[1, 2, 3].map((index) => spread(percent(index), 1))];
}

skipUnless(sbcls[0].needs("time"));
const started = [["Lisp", "seconds added"]];
const rows = [["Lisp", "program", "plain (s)", "plain again", "the agent", "sb-sprof, idle"]];
for (const lisp of sbcls.filter((each) => !each.needs().skip)) {
  started.push(await startUp(lisp));
  for (const [name, text] of Object.entries(programs)) {
    rows.push([lisp.version(), name, ...(await slowdown(lisp, clocking(text)))]);
  }
}
printTable("The agent's start", started);
printTable("Slowdown by the agent alone, %", rows);
