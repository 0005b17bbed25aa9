// What the agent alone costs, with nothing sampled: each program runs plainly and under
// `lisp-perf exec`, in turns, after one run that fills the cache. The programs are an empty file,
// one that compiles 1,500 small functions, and one that collects 300 times while 5,000 functions
// live in the moving heap.
import { takeMap } from "../tests/e2e/support/agent.mjs";
import { program, sbcls, scratchFile } from "../tests/e2e/support/lisp-perf.mjs";
import { interleave, measure, printTable, ratios, skipUnless, spread } from "./support.mjs";

const END = "(print (sb-unix:unix-getpid))";
const programs = {
  empty: "",
  compiling: `(dotimes (n 1500)
                (compile nil \`(lambda (list) (loop for x in list when (> x ,n) collect (* x x)))))`,
  collecting: `(setf sb-c::*compile-to-memory-space* :dynamic)
               (defvar *kept* (loop for n below 5000 collect (compile nil \`(lambda () ,n))))
               (defvar *garbage*)
               (dotimes (n 300) (setf *garbage* (make-list 100000)) (sb-ext:gc))`,
};

function seconds(command) {
  const result = measure(command);
  takeMap(Number(result.stdout));
  return result.seconds;
}

skipUnless(sbcls[0].needs("time"));
const rows = [["Lisp", "program", "plain (s)", "added (s)", "ratio"]];
for (const lisp of sbcls.filter((each) => !each.needs().skip)) {
  for (const [name, text] of Object.entries(programs)) {
    const command = lisp.script(scratchFile("program.lisp", `${text} ${END}`));
    const withAgent = () => seconds([program, "exec", "-q", "--", ...command]);
    if (!text) withAgent();
    const { plain, agent } = await interleave({ plain: () => seconds(command), agent: withAgent });
    const added = agent.map((value, round) => value - plain[round]);
    rows.push([lisp.version(), name, spread(plain), spread(added), spread(ratios(agent, plain))]);
  }
}
printTable("The agent alone", rows);
