// The state, kept in step with the browser's history, and the changes that several views make.
import { createAnalysis } from "./data/analysis.js";
import { ranked } from "./data/scope.js";
import { selectionOf } from "./data/selection.js";
import { stateFromFragment, stateToFragment } from "./data/state.js";
import { wordsOf } from "./data/words.js";
/** @import { Model } from "./data/model.js" */
/** @import { State } from "./data/state.js" */
/** @import { Tree } from "./data/tree.js" */

/** Browsers refuse to replace the URL much more often than this many milliseconds. */
const URL_PAUSE = 350;

export class App {
  /** What draws the page; each is called after every change. @type {(() => void)[]} */
  renderers = [];
  #urlTimer = 0;
  #isDrawn = false;

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.words = wordsOf(model);
    /** One object for the life of the page. @type {Readonly<State>} */
    this.state = stateFromFragment(model, location.hash.slice(1));
    this.analysis = createAnalysis(model, this.state);
    addEventListener("popstate", () => {
      Object.assign(this.state, stateFromFragment(model, location.hash.slice(1)));
      this.render();
    });
  }

  render() {
    this.#isDrawn = true;
    // Grouping changes the stacks, on which everything else is built.
    if (this.state.by !== this.model.by) location.reload();
    else for (const render of this.renderers) render();
  }

  /** An action that makes several changes is drawn once. */
  #renderSoon() {
    this.#isDrawn = false;
    queueMicrotask(() => this.#isDrawn || this.render());
  }

  /** A change that Back undoes. @param {Partial<State>} changes */
  change(changes) {
    const before = this.#url();
    this.#replaceUrl();
    Object.assign(this.state, changes);
    if (this.#url() !== before) history.pushState(null, "", this.#url());
    this.#renderSoon();
  }

  /** A change too small for a step of history. @param {Partial<State>} changes */
  adjust(changes) {
    Object.assign(this.state, changes);
    if (!this.#urlTimer) this.#replaceUrlAndPause();
    this.#renderSoon();
  }

  #url() {
    return new URL(`#${stateToFragment(this.model, this.state)}`, location.href).href;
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

  /** @param {number} func */
  goToFunction(func) {
    this.change({ function: func, at: [] });
  }

  /** The package's functions that have samples, by self weight. @param {number} index */
  functionsOfPackage(index) {
    const sums = this.analysis.byFunction();
    return ranked(sums, sums.selfWeight, (func) => this.model.packageOf[func] === index);
  }

  /** @param {Tree} tree @param {number} node 0 for the whole tree */
  setRoot(tree, node) {
    const place = node ? tree.placeOf(node) : [];
    this.change(tree.isInverted ? { tip: place } : { root: place[0] ?? -1, tip: [] });
  }

  rootAtSelection() {
    const tree = this.shownTree();
    const node = tree && this.selectedNode(tree);
    if (tree && node) this.setRoot(tree, node);
  }

  /** @param {boolean} isAllTheWay or else one level */
  leaveRoot(isAllTheWay) {
    const shown = this.shownTree();
    const tree = shown?.top ? shown : this.analysis.tree();
    if (tree.top) this.setRoot(tree, isAllTheWay ? 0 : tree.parent[tree.top]);
  }

  /**
   * Merges or hides the selected function, or its package.
   * @param {"merge" | "hide" | "mergePackages" | "hidePackages"} list
   */
  removeSelected(list) {
    const selected = this.analysis.selection();
    const func = selected.function;
    if (func < 0) return;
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
