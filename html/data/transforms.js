// What the reader's choices do to a stack: to each frame, and to one stack as a whole.
import { FOLDED, SHOWN, STARTING, SYSTEM } from "./model.js";
/** @import { Model } from "./model.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {number[]} Place A frame: a stack of the profile, how many frames to climb from its
 *   innermost, and the label that it is grouped under, if any. The stack -1 is the label's own frame.
 *   Unlike a node's number, a place means the same under every transform and in both trees.
 *
 * @typedef {object} Captions What siblings are merged by. The first ones are the plain functions.
 * @property {Int32Array} ofFrame
 * @property {Int32Array} function
 * @property {(caption: number) => string} suffix an offset or an address, where the caption has one
 * @property {(caption: number) => number} line 0 unless the caption has an offset
 *
 * @typedef {object} Transforms
 * @property {Captions} captions
 * @property {Uint8Array} fates by function
 * @property {boolean} fold whether a call to a function on the stack goes back to it: A B A C is A C
 * @property {string} by
 * @property {number[]} root the functions from the outermost down to the root; empty for none
 *
 * @typedef {{function: number, caption: number, stack: number, steps: number}} Step A frame as it
 *   is shown: the stack that ends in it, and how far that is above the place's stack.
 */

// The fates of a function's frames. The greatest of those that apply wins.
export const KEEP = 0;
/** As FOLD above the root, so that a search does not change what the root holds; else as KEEP. */
export const UNFOLD = 1;
/** As the model's folding says for each stack. */
export const FOLD = 2;
export const MERGE = 3;
export const HIDE_SELF = 4;
export const HIDE = 5;

/** @param {Model} model @param {boolean} offsets @param {boolean} addresses @returns {Captions} */
export function captionFrames({ functions, frames }, offsets, addresses) {
  const functionOf = [...functions.keys()];
  /** Offset 0 is a place only in a function that has others. */
  const hasOffsets = new Uint8Array(functions.length);
  if (offsets) frames.offset.forEach((offset, i) => offset && (hasOffsets[frames.function[i]] = 1));
  const offsetOf = (/** @type {number} */ frame) =>
    offsets && (hasOffsets[frames.function[frame]] || frames.code?.[frame] >= 0)
      ? frames.offset[frame]
      : -1;
  const addressOf = (/** @type {number} */ frame) => (addresses && frames.address[frame]) || "";
  /** For each caption that is more than a function. @type {number[]} */
  const frameOf = Array(functions.length);
  /** For each function. @type {Map<number | string, number>[]} */
  const known = Array(functions.length);
  const captionOf = (/** @type {number} */ func, /** @type {number} */ frame) => {
    const key = addressOf(frame) ? `${offsetOf(frame)} ${addressOf(frame)}` : offsetOf(frame);
    if (key === -1) return func;
    const caption = (known[func] ??= new Map()).get(key) ?? functionOf.push(func) - 1;
    known[func].set(key, caption);
    frameOf[caption] = frame;
    return caption;
  };
  return {
    ofFrame: new Int32Array(
      offsets || addresses ? frames.function.map(captionOf) : frames.function,
    ),
    function: new Int32Array(functionOf),
    suffix(caption) {
      if (caption < functions.length) return "";
      const [offset, address] = [offsetOf(frameOf[caption]), addressOf(frameOf[caption])];
      return (offset < 0 ? "" : `+0x${offset.toString(16)}`) + (address && ` 0x${address}`);
    },
    line: (caption) => (offsets && frames.line[frameOf[caption]]) || 0,
  };
}

/**
 * What becomes of each function's frames.
 * @param {Model} model
 * @param {Pick<State, "internals" | "merge" | "hide" | "mergePackages" | "hidePackages">} choices
 */
export function fatesOf(model, choices) {
  const system = { fold: FOLD, merge: MERGE, hide: HIDE_SELF }[choices.internals] ?? KEEP;
  const ofPackage = new Uint8Array(model.packages.length);
  for (const index of choices.mergePackages) ofPackage[index] = MERGE;
  for (const index of choices.hidePackages) ofPackage[index] = HIDE;
  const fates = new Uint8Array(model.functions.length);
  for (let func = 0; func < fates.length; func++) {
    const isSystem = model.ownerOf[func] === SYSTEM && model.functions[func].kind !== "unknown";
    fates[func] = Math.max(ofPackage[model.packageOf[func]], isSystem ? system : KEEP);
  }
  for (const func of choices.merge) fates[func] = Math.max(fates[func], MERGE);
  for (const func of choices.hide) fates[func] = HIDE;
  return fates;
}

/** The stack that ends in a place's frame; -1 if none does. @param {Model} model @param {Place} place */
export function stackAt({ stacks }, [stack = -1, steps = 0]) {
  for (; steps > 0 && stack >= 0; steps--) stack = stacks.parent[stack];
  return stack;
}

/**
 * The function of a place that folding would take away; else -1. The first start-up frame stands for
 * them all, and so stays.
 * @param {Model} model @param {Place} place
 */
export function foldedFunctionAt(model, place) {
  const { stacks, frames, foldingOfStack: folding } = model;
  const stack = stackAt(model, place);
  const isInner = folding[stack] === STARTING && folding[stacks.parent[stack]] === STARTING;
  return isInner || folding[stack] === FOLDED ? frames.function[stacks.frame[stack]] : -1;
}

/**
 * What Merger does to all stacks, done to that of one place, and without hiding it.
 * Returns the frames from the outermost, and `at`, the index of the place's own, which is -1 if it is
 * merged or folded away. `heir` is then the nearest one above it that stays, if any does.
 * @param {Model} model @param {Transforms} transforms @param {Place} place
 */
export function stepsOf(model, { captions, fates, fold, by, root }, [leaf = -1, steps = 0, label]) {
  const { stacks, frames } = model;
  /** @type {number[]} */
  const chain = [];
  for (let stack = leaf; stack >= 0; stack = stacks.parent[stack]) chain.push(stack);
  /** @type {Step[]} */
  const path = [];
  const group = model.firstLabelFunction + label;
  if (model.labels[label]?.key === by && fates[group] !== MERGE)
    path.push({ function: group, caption: group, stack: -1, steps: chain.length });
  const inside = root.length + Number(path.length > 0 && root[0] < model.firstLabelFunction);
  /** @type {Map<number, number>} */
  const depthOf = new Map();
  let [own, heir] = steps === chain.length ? [path.at(0), path.at(0)] : [];
  for (let i = chain.length - 1; i >= 0; i--) {
    const frame = stacks.frame[chain[i]];
    const fate = fates[frames.function[frame]];
    const isFolded = fate === FOLD || (fate === UNFOLD && root.length > 0 && path.length < inside);
    const folding = isFolded ? model.foldingOfStack[chain[i]] : SHOWN;
    const isKept = folding !== FOLDED && fate !== MERGE && fate !== HIDE_SELF;
    const caption = folding === STARTING ? model.startup : captions.ofFrame[frame];
    const func = captions.function[caption];
    const earlier = depthOf.get(func) ?? -1;
    const isBack = fold || (folding === STARTING && earlier === path.length - 1);
    if (isKept && isBack && path[earlier]?.function === func) {
      path.length = earlier + 1;
    } else if (isKept) {
      depthOf.set(func, path.push({ function: func, caption, stack: chain[i], steps: i }) - 1);
    }
    if (i === steps) [own, heir] = [isKept ? path.at(-1) : undefined, path.at(-1)];
  }
  if (!path.length && leaf >= 0)
    path.push((heir = { function: model.merged, caption: model.merged, stack: leaf, steps: 0 }));
  const indexOf = (/** @type {Step | undefined} */ step) => (step ? path.indexOf(step) : -1);
  return { path, at: indexOf(own), heir: indexOf(heir) };
}

/**
 * @typedef {object} Root A root as the present transforms leave it.
 * @property {Step[]} path from the tree's outermost row down to it; empty if there is none now
 * @property {{function: number, reason: string}} [lost] why there is none, if one was chosen
 */

/**
 * A root is a path of functions, so it holds all their offsets, and all the stacks that have that
 * path. It never moves to another function.
 * @param {Model} model @param {Transforms} transforms @param {Place} place
 * @param {boolean} isInverted @returns {Root}
 */
export function rootAt(model, transforms, place, isInverted) {
  if (!place.length) return { path: [] };
  const { path, at } = stepsOf(model, transforms, place);
  const stack = stackAt(model, place);
  const func =
    stack < 0
      ? model.firstLabelFunction + place[2]
      : model.frames.function[model.stacks.frame[stack]];
  const fate = transforms.fates[func];
  if (fate === undefined) return { path: [] };
  if (at >= 0 && fate !== HIDE)
    return { path: isInverted ? path.slice(at).reverse() : path.slice(0, at + 1) };
  const other = stack < 0 ? "needs its grouping" : "is folded away";
  const reason = fate >= HIDE_SELF ? "is hidden" : fate === MERGE ? "is merged" : other;
  return { path: [], lost: { function: func, reason } };
}
