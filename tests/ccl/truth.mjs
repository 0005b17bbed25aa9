// The stacks that a program can have, and the verdict on a stack that a profile shows.
//
// A stack's skeleton is what a test can know of it: Lisp functions, subprimitives and the functions
// of foreign.c. The truth is a Map from each possible skeleton to whether other C code, such as a
// trap handler, may run above it.

const DEEPEST_RECURSION = 5;
/** Subprimitives that only switch stacks. A profile may show them or not. */
const switches = /^(ffcall|callback)$/;
const key = (frames) => frames.join(";");

/** The truth for a program that starts with `first`. If `isInterrupted`, signals come anywhere. */
export function possibleStacks(first, isInterrupted) {
  const stacks = new Map();
  const add = (frames, open) =>
    stacks.set(key(frames), open || isInterrupted || stacks.get(key(frames)));
  const visit = (made, below) => {
    const here = [...below, made.spelling];
    const traps = made.edges.some(({ foreign }) => foreign);
    add(here, traps);
    for (const {
      call,
      tail,
      thread,
      recursion,
      subprimitive,
      leaves,
      foreign,
      callback,
    } of made.edges) {
      if (call) visit(call, here);
      if (tail) visit(tail, below);
      if (thread) visit(thread, []);
      if (recursion && below.at(-DEEPEST_RECURSION) !== made.spelling) visit(made, here);
      if (subprimitive)
        add([...here, `_SP${subprimitive}`], traps || subprimitive === "heap_rest_arg");
      if (leaves) add([...below, `_SP${subprimitive}`]);
      const own = (foreign ?? []).filter((name) => name.startsWith("rig_"));
      own.forEach((_, i) => add([...here, ...own.slice(0, i + 1)], true));
      if (callback) [here, [...here, ...own]].forEach((frames) => visit(callback, frames));
    }
  };
  visit(first, []);
  return stacks;
}

/** True of [unknown], and of a frame that has only the name of the image's file or of no file. */
export const isUnnamed = (frame) => /^\[(?!truncated|lib|ld-|vdso)/.test(frame);
const isLisp = (frame) => /:/.test(frame) && !frame.startsWith("[");
const isTrap = (frame) =>
  /^(altstack_)?signal_handler|^handle_exception|^gc$|sigreturn|restore_rt/.test(frame);

/** The subprimitive that an ELF symbol is part of, or undefined. */
function subprimitiveOf(frame) {
  const match =
    frame.match(/^(?:_SPF?|egc_)(\w+)$/) ??
    frame.match(/^(ret1valn|nvalret|popj|ffcall)(_return)?$/);
  return match?.[1] === "control" ? undefined : match?.[1];
}

function skeleton(frames) {
  const lastLisp = frames.findLastIndex(isLisp);
  return frames.flatMap((frame, i) => {
    if (isLisp(frame) || frame.startsWith("rig_")) return [frame];
    const name = subprimitiveOf(frame);
    return name && i > lastLisp && !switches.test(name) ? [`_SP${name}`] : [];
  });
}

function isSubsequence(part, whole) {
  let at = 0;
  return part.every((frame) => (at = whole.indexOf(frame, at) + 1) > 0);
}

/** Whether C code stands between two Lisp functions, where only a callback may put it. */
function hasIntruder(frames) {
  const between = frames.slice(
    frames.findIndex(isLisp) + 1,
    Math.max(0, frames.findLastIndex(isLisp)),
  );
  return between.some((frame) => !isLisp(frame) && !subprimitiveOf(frame) && !/^rig_/.test(frame));
}

/** Whether the frames, with no gap in them, can be the innermost part of a stack, or all of one. */
function canEnd(truth, frames, whole) {
  const bones = key(skeleton(frames));
  const endsInC = !isLisp(frames.at(-1)) && !subprimitiveOf(frames.at(-1));
  const matches = (stack) => stack === bones || (!whole && stack.endsWith(`;${bones}`));
  return (
    !hasIntruder(frames) && [...truth].some(([stack, open]) => matches(stack) && (open || !endsInC))
  );
}

/**
 * Judges the frames of one stack, root first and without the frames of Linux itself:
 *   exact    it is one of the program's stacks, whole
 *   gap      [truncated] stands for a part, and the innermost Lisp function is right
 *   cut      [truncated] stands for all the Lisp functions
 *   unknown  it has an [unknown] frame, and the rest can be true
 *   outside  it is C alone, from before or after the program
 *   wrong    anything else
 */
export function judge(truth, frames) {
  // The kernel tries a trap as it boots, and its own loop has these two start each thread.
  if (frames.includes("exception_init")) return "outside";
  if (/^_SP(funcall|mkcatch1v)$/.test(key(frames))) return "outside";
  const bones = skeleton(frames);
  if (![...truth.keys()].some((stack) => isSubsequence(bones, stack.split(";")))) return "wrong";
  if (frames.some(isUnnamed)) return "unknown";
  const above = frames.slice(frames.lastIndexOf("[truncated]") + 1);
  const whole = above.length === frames.length;
  if (above.some(isLisp)) return canEnd(truth, above, whole) ? (whole ? "exact" : "gap") : "wrong";
  const isOurs = bones.length > 0 || frames.some((frame) => isTrap(frame) || subprimitiveOf(frame));
  return !isOurs ? "outside" : whole ? "wrong" : "cut";
}
