// Merging the profile's stacks into one tree, whose shape does not depend on the samples chosen.
import { identityOf } from "./labels.js";
import { FOLDED, SHOWN, STARTING } from "./model.js";
import { findEnds, gather } from "./preorder.js";
import { FOLD, HIDE, HIDE_SELF, KEEP, MERGE, UNFOLD } from "./transforms.js";
/** @import { Model } from "./model.js" */
/** @import { Preorder } from "./preorder.js" */
/** @import { Transforms } from "./transforms.js" */

/**
 * @typedef {object} Nodes They are in preorder. Node 0 stands above all stacks.
 * @property {Int32Array} caption
 * @property {Int32Array} function
 * @property {Int32Array} parent
 * @property {Int32Array} end the node after its last descendant
 * @property {Int32Array} stack one of those that the node stands for
 *
 * @typedef {Nodes & Transforms & {source: Preorder, nodeOfSource: Int32Array}} Shape
 *   It holds only the root and what is below it. The node of one of the source's takes its own
 *   samples, and is -1 where those are hidden or outside the root.
 */

const REHEARSED_NODES = 300;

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
    this.lastChild.fill(0, 0, stackOf.length);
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

/**
 * A browser optimizes only the branches that it has seen taken, and starts over at any other. So the
 * reader's first root, merge or fold would take twice as long without these, on a small made-up tree.
 * They are for after the first drawing.
 * @param {Model} model
 */
export function rehearseMerging(model) {
  const fates = Uint8Array.of(KEEP, KEEP, FOLD, UNFOLD, MERGE, HIDE_SELF, HIDE, KEEP);
  const nodes = identityOf(REHEARSED_NODES);
  const frame = nodes.map((node) => (node * node + (node >> 3)) % fates.length);
  const parent = nodes.map((node) => (node % 5 === 1 || !node ? 0 : node - 1));
  const end = new Int32Array(nodes.length);
  findEnds({ parent, end }, nodes.length);
  const folding = nodes.map((node) => (node >> 1) % 3);
  const source = /** @type {Preorder} */ ({
    stack: nodes,
    frame,
    parent,
    end,
    function: frame,
    folding,
  });
  const merger = new Merger(
    { ...model, merged: 7, startup: 7, firstLabelFunction: 7 },
    nodes.length,
  );
  const plain = identityOf(fates.length);
  const captions = { ofFrame: plain, function: plain, suffix: () => "", line: () => 0 };
  for (const root of [[], [1], [1, 0], [0, 1]])
    for (const fold of [false, true]) merger.merge(source, { captions, fates, fold, by: "", root });
}

/** Makes shapes, each in the memory of the one before: fresh memory costs more than the work. */
export class Merger {
  /** @param {Model} model @param {number} size the most nodes that a source may have */
  constructor(model, size) {
    this.model = model;
    /** The most nodes that a shape can have. */
    this.capacity = size + 1;
    this.draft = new Draft(this.capacity);
    this.nodes = createNodes(this.capacity);
    this.nodeOfSource = new Int32Array(size);
    /** For each node of the source, the one that takes its callees. */
    this.heir = new Int32Array(size);
    /** For each heir, how many of the root's functions its path starts with; -1 if it strays. */
    this.progress = new Int32Array(size);
  }

  /**
   * Makes one node of the siblings that have one caption, and applies the transforms. The result
   * lasts until the next call.
   * @param {Preorder} source @param {Transforms} transforms @returns {Shape}
   */
  merge(source, transforms) {
    const { draft, nodes, nodeOfSource } = this;
    const frameless = source.parent.length;
    draft.caption[frameless] = this.model.merged;
    draft.link(frameless, 0);
    this.#fillDraft(source, transforms);
    draft.mergeInto(nodes, transforms.captions.function, source.stack);
    this.#placeSamples(source, transforms, draft.number[frameless]);
    return { ...nodes, ...transforms, source, nodeOfSource };
  }

  /**
   * The nodes that stay keep their numbers in the draft. Those above the root have heirs too, since
   * recursion may go back to them, but are not linked. stepsOf does the same to a single stack.
   * @param {Preorder} source @param {Transforms} transforms
   */
  #fillDraft(source, { captions, fates, fold, root: rootPath }) {
    const { draft, heir, progress } = this;
    const { function: functionOf, frame, folding: foldingOf, parent, end } = source;
    const { startup, firstLabelFunction } = this.model;
    const { caption } = draft;
    const { ofFrame, function: functionOfCaption } = captions;
    const root = new Int32Array([...rootPath, -1]);
    const inside = rootPath.length;
    // A root that names no label is shown under each.
    const firstPassing = root[0] < firstLabelFunction ? firstLabelFunction : fates.length;
    const onStackUpTo = new Int32Array(fates.length);
    let top = 0;
    for (let old = 1; old < functionOf.length; old++) {
      let func = functionOf[old];
      const fate = fates[func];
      if (!parent[old]) top = 0;
      const above = (heir[old] = fate === HIDE ? -1 : heir[parent[old]]);
      if (above < 0 || fate >= MERGE) continue;
      const reached = progress[above];
      const folding =
        fate === FOLD || (fate === UNFOLD && reached < inside) ? foldingOf[old] : SHOWN;
      if (folding === FOLDED || (folding === STARTING && above && caption[above] === startup))
        continue;
      if (folding === STARTING) func = startup;
      caption[old] = folding === STARTING ? startup : ofFrame[frame[old]];
      let earlier = fold && old < onStackUpTo[func] ? above : 0;
      while (earlier && functionOfCaption[caption[earlier]] !== func)
        earlier = heir[parent[earlier]];
      if (fold) onStackUpTo[func] = Math.max(onStackUpTo[func], end[old]);
      heir[old] = earlier || old;
      if (earlier) continue;
      if (reached === inside || func >= firstPassing) {
        progress[old] = reached;
        draft.link(old, above);
        if (!above) top = old;
      } else {
        progress[old] = reached >= 0 && root[reached] === func ? reached + 1 : -1;
        if (progress[old] === inside) draft.link(old, top);
        // Only recursion leads back to the root's path.
        if (progress[old] >= 0 || fold) continue;
        heir.fill(-1, old, end[old]);
        old = end[old] - 1;
      }
    }
  }

  /**
   * @param {Preorder} source @param {Transforms} transforms
   * @param {number} frameless the node of [merged]
   */
  #placeSamples(source, { fates, root }, frameless) {
    const { heir, progress, nodeOfSource } = this;
    const { function: functionOf, stack } = source;
    const { number } = this.draft;
    const stacks = this.nodes.stack;
    const inside = root.length;
    for (let old = 1; old < functionOf.length; old++) {
      const node = heir[old];
      const isOut = node < 0 || progress[node] !== inside || fates[functionOf[old]] === HIDE_SELF;
      nodeOfSource[old] = isOut ? -1 : number[node] || frameless;
      if (nodeOfSource[old] === frameless) stacks[frameless] = stack[old];
    }
  }
}
