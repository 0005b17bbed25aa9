// What is selected: the reader's choice, or else what best shows where the time goes.
import { climbTo, hasSamples } from "./scope.js";
import { HOT_SHARE, hotNode } from "./tree.js";
/** @import { Amounts, Place } from "./scope.js" */
/** @import { Tree } from "./tree.js" */

/** @typedef {{function: number, at: Place}} Selected The function is -1 if there is none. */

/** @param {Tree} tree @param {number} node @returns {Selected} */
export function selectionOf(tree, node) {
  return {
    function: node ? tree.scope.captions.function[tree.caption[node]] : -1,
    at: tree.placeOf(node),
  };
}

/**
 * The function with the most self weight.
 * @param {Amounts} byFunction @param {number} favourite wins a tie
 * @returns {Selected}
 */
export function busiestFunction({ selfWeight }, favourite) {
  let best = favourite;
  for (let func = 0; func < selfWeight.length; func++) {
    if (selfWeight[func] > selfWeight[best]) best = func;
  }
  return { function: best, at: [] };
}

/**
 * The heaviest node of `func`, unless that is a twig: then the end of the hot path.
 * @param {Tree} tree a call tree @param {number} func
 */
export function hotSpot(tree, func) {
  const node = tree.find(func, []);
  const isHot = node && tree.weight[node] >= HOT_SHARE * tree.weight[tree.top];
  return selectionOf(tree, isHot ? node : hotNode(tree));
}

/**
 * What has taken the place of a node that was merged.
 * @param {Tree} tree a call tree @param {Place} place
 */
export function heirOf(tree, place) {
  const node = climbTo(tree.scope, place).at(-1);
  return node && hasSamples(tree, node) ? selectionOf(tree, node) : undefined;
}
