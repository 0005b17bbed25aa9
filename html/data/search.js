// Finding a name as it is shown, in full, or as it is typed in Lisp. The SVG holds this file too, so
// it imports nothing.

/** @type {Record<string, string>} */
const NICKNAMES = { cl: "common-lisp", "cl-user": "common-lisp-user" };

/**
 * Returns the test for a search, or undefined if the text asks for nothing.
 * @param {string} text
 * @returns {((fullName: string, shownName: string) => boolean) | undefined}
 */
export function nameMatcher(text) {
  const source = text
    .trim()
    .replace(/^#?'(?=.)|(?<=.)…$/g, "")
    .normalize("NFKC")
    .replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
    .replace(/\s+/g, "\\s+")
    .replace(/:+/g, "::?")
    .replace(
      /(?<=^|\(|\\s\+)(cl|cl-user)(?=:)/gi,
      (name) => `(?:(?<![\\w-])${name}|${NICKNAMES[name.toLowerCase()]})`,
    );
  if (!source) return undefined;
  const pattern = new RegExp(source, "iu");
  const holds = (/** @type {string} */ name) => pattern.test(name.normalize("NFKC"));
  return (fullName, shownName) =>
    holds(fullName) ||
    (shownName !== fullName && holds(shownName)) ||
    (fullName[0] === "(" && holds(fullName.replace(/(?<=[( ])[^\s():"]+::?/g, "")));
}
