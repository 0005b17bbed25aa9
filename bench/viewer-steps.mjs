// The interactions that viewer.bench.mjs times.

/**
 * Runs in the page, and returns the milliseconds of each step by its name. Each step must change
 * what the page shows. One whose control this profile lacks is left out.
 */
export async function interact() {
  const find = (selector) => document.querySelector(selector);
  const send = (target, key, shiftKey) =>
    target.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
  const press = (key) => () => send(document.activeElement, key);
  const click = (selector) => () => find(selector).click();
  const enter = (event) => (id, value) => () =>
    Object.assign(document.getElementById(id), { value }).dispatchEvent(new Event(event));
  const [type, choose] = [enter("input"), enter("change")];
  const back = () =>
    new Promise((resolve) => {
      addEventListener("popstate", resolve, { once: true });
      history.back();
    });
  const undo = click(".chip");
  const isRecorded = !find("#time").hidden;
  const recorded = (...steps) => (isRecorded ? steps : []);
  const inTimeline = (key, isShifted) => () => send(find("#timeline"), key, isShifted);

  const steps = [
    ["select the first row", press("Home")],
    ["move down", press("ArrowDown")],
    ["make root", press("r")],
    ["leave the root", press("Escape")],
    ["search", type("search", "function-12")],
    ["clear the search", type("search", "")],
    ["merge a function", press("m")],
    ["fold recursion", press("f")],
    ["inverted tree", press("2")],
    ["flame graph", press("3")],
    ["functions", press("4")],
    ["sort", click(".head .caption button")],
    ["packages", press("5")],
    ["summary", press("s")],
    ["call tree", press("1")],
    ["open every node", type("depth", "99")],
    ["hide below 0.1%, all open", type("minPercent", "0.1")],
    ["stop hiding, all open", type("minPercent", "")],
    ["inverted tree, all open", press("2")],
    ["last row, inverted, all open", press("End")],
    ["undo the merge, inverted, all open", undo],
    ["stop folding, inverted, all open", press("f")],
    ["call tree, all open", press("1")],
    ["last row, all open", press("End")],
    ["hide a function, all open", press("h")],
    ["back, all open", back],
    ["close every node", type("depth", "1")],
    ["select the outermost function", press("Home")],
    ["expand all below", press("*")],
    ["hot path", type("depth", "")],
    ["search for one letter", type("search", "f")],
    ["next match", press("n")],
    ["merge a package", press("M")],
    ["undo", undo],
    ["hide a package", press("H")],
    ["back", back],
    ["flame graph, searched", press("3")],
    ["zoom the flame graph", press("Enter")],
    ["zoom out", press("Escape")],
    ["call tree, searched", press("1")],
    ...recorded(
      ["merge the system's frames", choose("internals", "merge")],
      ["hide the system's frames", choose("internals", "hide")],
      ["show the system's frames", choose("internals", "show")],
      ["fold the system's frames", choose("internals", "fold")],
      ["search the folded frames", type("search", "sb-impl::function-1")],
      ["stop searching them", type("search", "")],
      ["split offsets", press("o")],
      ["foreign addresses", press("a")],
      ["choose a range", inTimeline("ArrowRight")],
      ["widen the range", inTimeline("End", true)],
      ["set the range to compare", click("#compare-range")],
      ["compare two ranges", inTimeline("End")],
      ["functions, compared", press("4")],
      ["inverted tree, compared", press("2")],
      ["flame graph, compared", press("3")],
      ["summary, compared", press("s")],
      ["call tree, compared", press("1")],
      ["stop comparing", undo],
      ["clear the range", undo],
      ["list the threads", click("#threads-chosen")],
      ["list single threads", click("#thread-list summary")],
      ["leave out a thread", click("#thread-list details input")],
      ["only one thread", click("#thread-list details button")],
      ["all threads", click("#thread-list button")],
      ["group by thread", choose("by", "thread")],
      ["stop grouping", choose("by", "")],
    ),
  ];
  const shown = () => document.body.innerText + find("#view").innerHTML + location.hash;
  const times = {};
  /** The longest frame until an element that is busy no longer is. */
  const longestFrameWhile = async (selector) => {
    const waits = [];
    for (
      let last = await globalThis.endOfFrame();
      !waits.length || find(selector);
      last += waits.at(-1)
    ) {
      waits.push((await globalThis.endOfFrame()) - last);
    }
    return Math.max(...waits);
  };
  const sourceWaits = [];
  for (const [name, step] of steps) {
    sourceWaits.push(await longestFrameWhile("#listing[aria-busy]"));
    const before = shown();
    await globalThis.endOfFrame();
    const began = performance.now();
    await step();
    times[name] = (await globalThis.endOfFrame()) - began;
    if (shown() === before) throw new Error(`"${name}" did nothing`);
  }

  type("depth", "99")();
  press("2")();
  return {
    ...times,
    "longest frame while source lines are summed": Math.max(...sourceWaits.slice(1)),
    "longest frame while far rows are listed": await longestFrameWhile("[aria-busy]"),
  };
}
