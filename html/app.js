// The state, kept in step with the browser's history, and the changes that several views make.
import { createAnalysis } from "./data/analysis.js";
import { isInScope, ranked } from "./data/scope.js";
import { selectionOf } from "./data/selection.js";
import { rehearseMerging } from "./data/shape.js";
import { stateFromFragment, stateToFragment } from "./data/state.js";
import { FOLD } from "./data/transforms.js";
import { wordsOf } from "./data/words.js";
/** @import { Model } from "./data/model.js" */
/** @import { State } from "./data/state.js" */
/** @import { Step } from "./data/transforms.js" */
/** @import { Tree } from "./data/tree.js" */

/** Browsers refuse to replace the URL much more often than this many milliseconds. */
const URL_PAUSE = 350;
/** In milliseconds: enough for the first frame to be drawn. */
const REHEARSAL_DELAY = 50;

export class App {
  /** What draws the page; each is called after every change. @type {(() => void)[]} */
  renderers = [];
  #urlTimer = 0;
  #isDrawn = false;
  /** What made the last step of history and may go on, and the URL before it. */
  #gesture = { name: "", url: "" };

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.words = wordsOf(model);
    /** One object for the life of the page. @type {Readonly<State>} */
    this.state = stateFromFragment(model, location.hash.slice(1));
    this.analysis = createAnalysis(model, this.state);
    addEventListener("popstate", () => {
      Object.assign(this.state, stateFromFragment(model, location.hash.slice(1)));
      this.endGesture();
      this.render();
    });
    setTimeout(() => rehearseMerging(model), REHEARSAL_DELAY);
    // The reader may be on the way to the address bar.
    addEventListener("blur", () => this.#replaceUrl());
  }

  render() {
    this.#isDrawn = true;
    for (const render of this.renderers) render();
  }

  /** An action that makes several changes is drawn once. */
  #renderSoon() {
    this.#isDrawn = false;
    queueMicrotask(() => this.#isDrawn || this.render());
  }

  /**
   * A change that Back undoes. Those of one gesture, such as the keys that type a number, are one
   * step, from the first that alters anything.
   * @param {Partial<State>} changes @param {string} gesture
   */
  change(changes, gesture = "") {
    const before = this.#url();
    const after = this.#url({ ...this.state, ...changes });
    // A step that came back to its start would leave Back with nothing to undo.
    const goesOn = gesture && gesture === this.#gesture.name && after !== this.#gesture.url;
    if (goesOn || after === before) return this.adjust(changes);
    this.#replaceUrl();
    Object.assign(this.state, changes);
    history.pushState(null, "", after);
    this.#gesture = { name: gesture, url: before };
    this.#renderSoon();
  }

  endGesture() {
    this.#gesture.name = "";
  }

  /** A change too small for a step of history. @param {Partial<State>} changes */
  adjust(changes) {
    Object.assign(this.state, changes);
    if (!this.#urlTimer) this.#replaceUrlAndPause();
    this.#renderSoon();
  }

  #url(state = this.state) {
    return new URL(`#${stateToFragment(this.model, state)}`, location.href).href;
  }

  /** Tells whether the URL was out of date. */
  #replaceUrl() {
    const isStale = this.#url() !== location.href;
    if (isStale) history.replaceState(null, "", this.#url());
    return isStale;
  }

  #replaceUrlAndPause() {
    this.#urlTimer = this.#replaceUrl()
      ? setTimeout(() => this.#replaceUrlAndPause(), URL_PAUSE)
      : 0;
  }

  /** The tree that the current view shows, if it shows one. */
  shownTree() {
    if (this.state.view === "inverted") return this.analysis.inverted();
    return ["tree", "flame"].includes(this.state.view) ? this.analysis.tree() : undefined;
  }

  /** 0 if the tree does not hold the selection. @param {Tree} tree */
  selectedNode(tree) {
    const selected = this.analysis.selection();
    return tree.find(selected.function, selected.at);
  }

  /** @param {Tree} tree @param {number} node */
  selectNode(tree, node) {
    this.adjust(selectionOf(tree, node));
  }

  /** Selects a function, and lifts the roots and merges that would keep it out of sight. @param {number} func */
  goToFunction(func) {
    const { state, model, analysis } = this;
    /** @type {Partial<State>} */
    const changes = { function: func, at: [] };
    if (analysis.scope().fates[func] > FOLD) {
      changes.merge = state.merge.filter((other) => other !== func);
      changes.mergePackages = state.mergePackages.filter(
        (index) => index !== model.packageOf[func],
      );
      const isSystems =
        `${changes.merge},${changes.mergePackages}` === `${state.merge},${state.mergePackages}`;
      if (isSystems && state.internals === "merge") changes.internals = "fold";
    }
    if (!isInScope(analysis.scope(), func)) changes.root = changes.tip = [];
    else if (state.view === "inverted" && !analysis.inverted().find(func, [])) changes.tip = [];
    this.change(changes);
  }

  /** The package's functions that have samples, by self weight. @param {number} index */
  functionsOfPackage(index) {
    const sums = this.analysis.byFunction();
    return ranked(sums, sums.selfWeight, (func) => this.model.packageOf[func] === index);
  }

  /** @param {Tree} tree @param {number} node */
  setRoot(tree, node) {
    const { function: func, at } = selectionOf(tree, node);
    if (func !== this.model.merged)
      this.change(tree.isInverted ? { tip: at } : { root: at, tip: [] });
  }

  rootAtSelection() {
    const tree = this.shownTree();
    const node = tree && this.selectedNode(tree);
    if (tree && node) this.setRoot(tree, node);
  }

  /** Moves a root up its own path, or clears it. @param {"root" | "tip"} which @param {Step} [step] */
  moveRoot(which, step) {
    const [leaf, , ...label] = this.state[which];
    if (which === "tip") this.change({ tip: step ? [leaf, step.steps, ...label] : [] });
    else this.change({ root: step ? [step.stack, 0, ...label] : [], tip: [] });
  }

  /** @param {boolean} isAllTheWay or else one level */
  leaveRoot(isAllTheWay) {
    const which = this.state.view === "inverted" && this.state.tip.length ? "tip" : "root";
    if (!this.state[which].length) return;
    this.moveRoot(which, isAllTheWay ? undefined : this.analysis[which]().path.at(-2));
  }

  /** Whether merging and hiding would do anything to the selection in this view. */
  get canRemoveSelected() {
    const func = this.analysis.selection().function;
    return this.state.view !== "trace" && func >= 0 && func < this.model.merged;
  }

  /**
   * Merges or hides the selected function, or its package.
   * @param {"merge" | "hide" | "mergePackages" | "hidePackages"} list
   */
  removeSelected(list) {
    const selected = this.analysis.selection();
    const func = selected.function;
    if (!this.canRemoveSelected) return;
    const index = list.endsWith("Packages") ? this.model.packageOf[func] : func;
    this.change({ ...selected, [list]: [...new Set([...this.state[list], index])] });
  }

  /** Selects the next or the previous function that the search finds. @param {1 | -1} step */
  stepMatch(step) {
    const found = this.analysis.matches()?.functions;
    if (!found?.length) return;
    const at = found.indexOf(this.analysis.selection().function);
    this.adjust({ function: found.at(at < 0 ? 0 : (at + step) % found.length), at: [] });
  }
}
