// The Lisp of tests/fixtures/waits/stuck.lisp, whose threads all wait.
import { eventually, fixture, start, succeed } from "./lisp-perf.mjs";

/** What `lisp-perf dump -f json` says of a process. */
export const dumpOf = (user, pid) =>
  JSON.parse(succeed([...user.profiler(), "dump", "-f", "json", `${pid}`]).stdout);

/** Returns the process once each thread is where it stays. `user` is one of `users`. */
export async function startStuck(t, lisp, user) {
  const file = user.readable(fixture("waits/stuck.lisp"));
  const words = ["--noinform", "--no-sysinit", "--no-userinit", "--load", file];
  const lang = ["env", "LC_ALL=C.UTF-8"];
  const { child, waitFor } = start(t, [...user.prefix, ...lang, lisp.command, ...words]);
  await waitFor(/READY/);
  const settled = { lock: 3, condition: 7, join: 1, pipe: 1, sleep: 1, socket: 1 };
  let threads;
  await eventually(
    () => {
      ({ threads } = dumpOf(user, child.pid));
      const waiting = (word) => threads.filter(({ wait }) => wait.split(" ")[0] === word).length;
      return Object.entries(settled).every(([word, number]) => waiting(word) === number);
    },
    () => threads.map(({ name, wait }) => `${name}: ${wait}`).join("\n"),
  );
  return child;
}
