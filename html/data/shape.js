// Merging the profile's stacks into one tree, whose shape does not depend on the samples chosen.
/** @import { Model } from "./model.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Captions What siblings are merged by. The first ones are the plain functions.
 * @property {Int32Array} ofFrame
 * @property {Int32Array} function
 * @property {(caption: number) => string} suffix an offset or an address, where the caption has one
 * @property {(caption: number) => number} line 0 unless the caption has an offset
 *
 * @typedef {object} Nodes They are in preorder. Node 0 stands above all stacks.
 * @property {Int32Array} caption
 * @property {Int32Array} function
 * @property {Int32Array} parent
 * @property {Int32Array} end the node after its last descendant
 * @property {Int32Array} stack one of those that the node stands for
 *
 * @typedef {Nodes & {captions: Captions, nodeOfSource: Int32Array, sourceOfStack: Int32Array}} Shape
 *   The source is the tree of the profile's stacks as they are. The node of one of the source's
 *   takes its own samples, and is -1 where those are hidden.
 */

const KEEP = 0;
const MERGE = 1;
const HIDE_SELF = 2;
const HIDE = 3;

/** @param {Model} model @param {boolean} offsets @param {boolean} addresses @returns {Captions} */
export function captionFrames({ functions, frames }, offsets, addresses) {
  const offsetOf = (/** @type {number} */ frame) => (offsets && frames.offset[frame]) || 0;
  const addressOf = (/** @type {number} */ frame) => (addresses && frames.address[frame]) || "";
  const functionOf = [...functions.keys()];
  /** For each caption that is more than a function. @type {number[]} */
  const frameOf = Array(functions.length);
  /** For each function. @type {Map<number | string, number>[]} */
  const known = Array(functions.length);
  const captionOf = (/** @type {number} */ func, /** @type {number} */ frame) => {
    const key = addressOf(frame) ? `${offsetOf(frame)} ${addressOf(frame)}` : offsetOf(frame);
    if (!key) return func;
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
      const [offset, address] = [offsetOf(frameOf[caption]), addressOf(frameOf[caption])];
      return (offset ? `+0x${offset.toString(16)}` : "") + (address && ` 0x${address}`);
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
  const internal = { merge: MERGE, hide: HIDE_SELF }[choices.internals] ?? KEEP;
  const ofPackage = new Uint8Array(model.packages.length);
  for (const index of choices.mergePackages) ofPackage[index] = MERGE;
  for (const index of choices.hidePackages) ofPackage[index] = HIDE;
  const fates = new Uint8Array(model.functions.length);
  for (let func = 0; func < fates.length; func++) {
    fates[func] = Math.max(ofPackage[model.packageOf[func]], model.isInternal[func] * internal);
  }
  for (const func of choices.merge) fates[func] = Math.max(fates[func], MERGE);
  for (const func of choices.hide) fates[func] = HIDE;
  return fates;
}

/** A tree whose siblings may have one caption, and the room that it takes to merge them. */
class Draft {
  /** @param {number} capacity */
  constructor(capacity) {
    const column = () => new Int32Array(capacity);
    this.caption = column();
    this.lastChild = column();
    this.previousSibling = column();
    /** Links the nodes that become one. */
    this.nextTwin = column();
    this.pending = column();
    this.pendingParent = column();
    /** What each node has become. */
    this.number = column();
  }

  /** @param {number} node @param {number} parent */
  link(node, parent) {
    this.previousSibling[node] = this.lastChild[parent];
    this.lastChild[parent] = node;
  }

  /**
   * Writes the merged tree, and is then empty.
   * @param {Nodes} nodes @param {Int32Array} functionOf each caption
   * @param {Int32Array} stackOf each node of the draft
   */
  mergeInto(nodes, functionOf, stackOf) {
    const size = this.#copy(nodes, functionOf.length);
    findEnds(nodes, size);
    gather(nodes.caption, size, nodes.stack, this.caption);
    gather(nodes.function, size, nodes.caption, functionOf);
    gather(nodes.stack, size, nodes.stack, stackOf);
    this.lastChild.fill(0);
  }

  /**
   * Goes depth first, and sorts the children of each set of twins into new sets. Fills `parent`,
   * leaves each node's first twin in `stack`, and returns the number of nodes.
   * @param {Nodes} nodes @param {number} captions how many there are
   */
  #copy({ parent: parents, stack: originals }, captions) {
    const { caption, lastChild, previousSibling, nextTwin, pending, pendingParent, number } = this;
    const lastParentOf = new Int32Array(captions).fill(-1);
    const firstTwinOf = new Int32Array(captions);
    let size = 0;
    pending[0] = nextTwin[0] = 0;
    for (let waiting = 1; waiting; size++) {
      let twin = (originals[size] = pending[--waiting]);
      parents[size] = pendingParent[waiting];
      do {
        number[twin] = size;
        for (let child = lastChild[twin]; child; child = previousSibling[child]) {
          const key = caption[child];
          if (lastParentOf[key] === size) {
            nextTwin[child] = nextTwin[firstTwinOf[key]];
            nextTwin[firstTwinOf[key]] = child;
          } else {
            nextTwin[child] = 0;
            lastParentOf[key] = pendingParent[waiting] = size;
            firstTwinOf[key] = pending[waiting++] = child;
          }
        }
      } while ((twin = nextTwin[twin]));
    }
    return size;
  }
}

/**
 * @param {Int32Array} into @param {number} size @param {Int32Array} indexes
 * @param {Int32Array} values
 */
function gather(into, size, indexes, values) {
  for (let i = 0; i < size; i++) into[i] = values[indexes[i]];
}

/** @param {Nodes} nodes @param {number} size */
function findEnds({ parent, end }, size) {
  end.fill(0);
  end[0] = size;
  for (let node = size - 1; node > 0; node--) {
    end[node] = Math.max(end[node], node + 1);
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
}

/** @param {number} capacity @returns {Nodes} */
function createNodes(capacity) {
  const column = () => new Int32Array(capacity);
  return {
    caption: column(),
    function: column(),
    parent: column(),
    end: column(),
    stack: column(),
  };
}

/** Makes shapes, each in the memory of the one before: fresh memory costs more than the work. */
export class Merger {
  /** @param {Model} model */
  constructor(model) {
    const { stacks, frames } = model;
    const size = stacks.frame.length + 1;
    /** The most nodes that a shape can have. */
    this.capacity = size + 1;
    this.draft = new Draft(this.capacity);
    this.nodes = createNodes(this.capacity);
    this.nodeOfSource = new Int32Array(size);
    /** For each node of the source, the one that takes its callees. */
    this.heir = new Int32Array(size);
    this.source = createNodes(this.capacity);
    stacks.parent.forEach((parent, stack) => this.draft.link(stack + 1, parent + 1));
    this.draft.caption.set(stacks.frame, 1);
    const stackOf = new Int32Array(size).map((_, node) => node - 1);
    this.draft.mergeInto(this.source, new Int32Array(frames.function), stackOf);
    this.sourceOfStack = this.draft.number.slice(1, size);
    this.#rehearse(model);
  }

  /**
   * A browser optimizes only the branches that it has seen taken, and starts over at any other. So
   * the reader's first merge or fold would take twice as long without this one.
   * @param {Model} model
   */
  #rehearse(model) {
    const fates = new Uint8Array(model.functions.length);
    fates[this.source.function[1]] = MERGE;
    this.merge(captionFrames(model, false, false), fates, true);
  }

  /**
   * Makes one node of the siblings that have one caption, and merges and hides functions. The last
   * function takes the stacks that lose all their frames. The result lasts until the next call.
   * @param {Captions} captions @param {Uint8Array} fates
   * @param {boolean} fold whether a call to a function on the stack goes back to it: A B A C is A C
   * @returns {Shape}
   */
  merge(captions, fates, fold) {
    const { draft, nodes, source, nodeOfSource, sourceOfStack } = this;
    const frameless = nodeOfSource.length;
    gather(draft.caption, frameless, source.caption, captions.ofFrame);
    draft.caption[frameless] = fates.length - 1;
    draft.link(frameless, 0);
    this.#fillDraft(fates, fold);
    draft.mergeInto(nodes, captions.function, source.stack);
    this.#placeSamples(fates, draft.number[frameless]);
    return { ...nodes, captions, nodeOfSource, sourceOfStack };
  }

  /**
   * The nodes that stay keep their numbers in the draft.
   * @param {Uint8Array} fates @param {boolean} fold
   */
  #fillDraft(fates, fold) {
    const { draft, heir } = this;
    const { function: functionOf, parent, end } = this.source;
    const onStackUpTo = new Int32Array(fates.length);
    for (let old = 1; old < heir.length; old++) {
      const func = functionOf[old];
      let node = fates[func] === HIDE ? -1 : heir[parent[old]];
      if (node >= 0 && fates[func] === KEEP) {
        let earlier = fold && old < onStackUpTo[func] ? node : 0;
        while (earlier && functionOf[earlier] !== func) earlier = heir[parent[earlier]];
        if (fold) onStackUpTo[func] = Math.max(onStackUpTo[func], end[old]);
        if (!earlier) draft.link(old, node);
        node = earlier || old;
      }
      heir[old] = node;
    }
  }

  /** @param {Uint8Array} fates @param {number} frameless the node of the last function */
  #placeSamples(fates, frameless) {
    const { heir, nodeOfSource } = this;
    const { function: functionOf, stack } = this.source;
    const { number } = this.draft;
    const stacks = this.nodes.stack;
    for (let old = 1; old < heir.length; old++) {
      const isHidden = heir[old] < 0 || fates[functionOf[old]] === HIDE_SELF;
      nodeOfSource[old] = isHidden ? -1 : number[heir[old]] || frameless;
      if (nodeOfSource[old] === frameless) stacks[frameless] = stack[old];
    }
  }
}
