// Our Lisp code for Clozure CL against the source trees that LISP_PERF_CCL_SOURCE lists, with colons.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { source } from "./support/lisp-perf.mjs";

const trees = (process.env.LISP_PERF_CCL_SOURCE ?? "").split(":");

/** Declares a test for each tree. */
function check(title, body) {
  for (const tree of trees) {
    const skip = !tree && "LISP_PERF_CCL_SOURCE is not set";
    test(`${path.basename(tree) || "CCL"} ${title}`, { skip }, () => body(tree));
  }
}

function lispFiles(folder) {
  return fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (/^(arm|ppc|x8632)/i.test(entry.name)) return [];
    if (entry.isDirectory()) return lispFiles(file);
    return file.endsWith(".lisp") ? [file] : [];
  });
}

const read = (file) => fs.readFileSync(file, "latin1").toLowerCase();
const code = (file) => read(file).replace(/;.*/g, "");
const allOfTheirs = (tree) =>
  ["level-0", "level-1", "lib", "library", "compiler"]
    .flatMap((folder) => lispFiles(path.join(tree, folder)))
    .map(code)
    .join("\n");

/** Each [prefix, name] of the names of CCL's that any of our Lisp files uses. */
function usedNames() {
  const files = ["lisp", "cli"].flatMap((folder) => lispFiles(path.join(source, folder)));
  const launcher = read(path.join(source, "cli/launch/ccl.c")).match(/\(ccl:[\w:-]+/g);
  const text = [...files.map(code), ...launcher].join("\n");
  const words = text.replace(/"(?:[^"\\]|\\.)*"/gs, "").match(/\b(ccl|target)::?[^\s()']+/g);
  return [...new Set(words)].map((word) => word.match(/^(\w+::?)(.*)/).slice(1));
}

/** The names that forms such as DEFUN define, and those of readers, enumerations and layouts. */
function definedNames(text) {
  const names = new Set();
  const patterns = [
    /\((?:ccl::)?def[\w-]* +\(?([^\s()]+)/g,
    /:(?:reader|accessor) +([^\s()]+)/g,
    /\((?:%fhave|fset) '([^\s()]+)/g,
    /\(setf \((?:symbol-function|fdefinition|macro-function) '([^\s()]+)/g,
  ];
  for (const pattern of patterns) for (const [, name] of text.matchAll(pattern)) names.add(name);
  const lists = /\((?:defenum \([^()]*\)|define-storage-layout (\S+) \S+)([^()]*)/g;
  for (const [, layout, members] of text.matchAll(lists)) {
    for (const member of members.split(/\s+/)) names.add(layout ? `${layout}.${member}` : member);
  }
  return names;
}

check("defines each name that we use, and exports those that we take for exported", (tree) => {
  const defined = definedNames(allOfTheirs(tree));
  const exported = new Set(code(path.join(tree, "lib/ccl-export-syms.lisp")).split(/[\s()]+/));
  const used = usedNames();
  assert.ok(used.length > 30);
  assert.ok(!defined.has("%map-lfun"), "the search finds names that are not there");
  const missing = used.filter(([prefix, name]) => {
    return prefix === "ccl:" ? !exported.has(name) : !defined.has(name);
  });
  assert.deepEqual(missing, []);
});

check("works in the ways that the adapter relies on", (tree) => {
  for (const [file, fact] of [
    ["xdump/faslenv.lisp", /\(defconstant \$fasl-clfun 3\)/],
    [
      "level-0/nfasload.lisp",
      /\(deffaslop \$fasl-clfun [^]*?\(setf \(faslstate.faslval s\) function\)/,
    ],
    ["level-0/nfasload.lisp", /\(table \*fasl-dispatch-table\*\)/],
    ["compiler/X86/x862.lisp", /\(setf \(afunc-lfun afunc\)[^]{0,200}\(create-x86-function /],
    ["level-0/X86/x86-hash.lisp", /%get-gc-count \(\)\s+\(ref-global target::gc-count /],
    ["compiler/X86/x86-arch.lisp", /fwdnum .*\s+gc-count /],
    ["lisp-kernel/gc-common.c", /lisp_global\(gc_num\) \+=/],
    ["library/elf.lisp", /\(1\+ \(ash \(1- \(%function-code-words f\)\) target::word-shift\)\)/],
    ["level-1/l1-readloop.lisp", /\(dolist \(f \*lisp-cleanup-functions\*\)/],
    [
      "level-1/l1-processes.lisp",
      /defmethod process-exit-application [^]{0,200}\(prepare-to-quit\)/,
    ],
    ["lib/dumplisp.lisp", /\(process-exit-application[^]{0,200}%save-application-internal/],
    ["lib/macros.lisp", /\(if name `\(nfunction ,name ,lambda-form\)/],
    ["level-1/l1-clos-boot.lisp", /\(lfun-name inner-function method\)/],
    ["level-0/l0-pred.lisp", /defun compiled-function-p [^]{0,200}\$lfbits-trampoline-bit/],
    ["level-0/X86/x86-utils.lisp", /defx86lapfunction %address-of /],
    ["lisp-kernel/image.h", /sig0, sig1, sig2;\s+int delta;/],
  ]) {
    assert.ok(fact.test(read(path.join(tree, file))), `${file} no longer has ${fact}`);
  }
});

test("none of the code that we ship purifies, impurifies or freezes a heap", () => {
  const files = ["lisp", "cli"].flatMap((folder) =>
    fs.readdirSync(path.join(source, folder), { recursive: true }).map((f) => `${folder}/${f}`),
  );
  const shipped = files.filter((file) => /\.(lisp|c)$/.test(file));
  assert.ok(shipped.includes("lisp/agent/ccl.lisp"));
  const text = (file) => (file.endsWith(".c") ? read : code)(path.join(source, file));
  assert.deepEqual(
    shipped.filter((file) => /purify|freeze/.test(text(file))),
    [],
  );
});
