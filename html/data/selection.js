// What is selected: the reader's choice, or else what best shows where the time goes.
import { hasSamples, isInScope } from "./scope.js";
import { FOLD } from "./transforms.js";
/** @import { Amounts } from "./scope.js" */
/** @import { State } from "./state.js" */
/** @import { Place } from "./transforms.js" */
/** @import { Tree } from "./tree.js" */

/** @typedef {{function: number, at: Place}} Selected The function is -1 if there is none. */

/** @param {Tree} tree @param {number} node @returns {Selected} */
export function selectionOf(tree, node) {
  if (!node) return { function: -1, at: [] };
  return { function: tree.scope.captions.function[tree.caption[node]], at: tree.placeOf(node) };
}

/**
 * The function with the most self weight; -1 if none has samples.
 * @param {Amounts} byFunction
 */
function busiestFunction(byFunction) {
  const { selfWeight } = byFunction;
  let best = -1;
  for (let func = 0; func < selfWeight.length; func++) {
    if (best < 0 ? hasSamples(byFunction, func) : selfWeight[func] > selfWeight[best]) best = func;
  }
  return best;
}

/**
 * The reader's choice stays, with or without samples, until a transform takes its frames away. It
 * then passes to the caller that got them, if one did, and otherwise to the answer.
 * @param {Readonly<State>} state @param {Tree} tree the call tree @param {() => Amounts} byFunction
 * @param {number} answer the function of the verdict, or -1
 * @returns {Selected}
 */
export function selectFor(state, tree, byFunction, answer) {
  const fate = tree.scope.fates[state.function];
  const isGone = fate > FOLD || (fate === FOLD && !isInScope(tree.scope, state.function));
  if (state.function >= 0 && (!isGone || state.view === "trace"))
    return { function: state.function, at: state.at };
  const heir = state.at.length ? tree.nodeAt(state.at) : 0;
  if (heir) return selectionOf(tree, heir);
  return {
    function: isInScope(tree.scope, answer) ? answer : busiestFunction(byFunction()),
    at: [],
  };
}
