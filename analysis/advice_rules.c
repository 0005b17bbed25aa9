/*
 * In order of precedence: the compiler formats and does arithmetic, and that is compile time.
 * Each list has SBCL's names, then CCL's, then ECL's. tests/fixtures/advice has a program for each.
 */
#include "analysis/advice.h"

const struct advice_rule advice_rules[] = {
    {
        .cost = "garbage collection",
        .remedy = "Allocate less (\"-e alloc\" shows where), or let more build up between "
                  "collections.",
        .under = {"\\[libgc.so*", "GC_*"},
        .is_collection = true,
    },
    {
        .cost = "the compiler at run time",
        .remedy = "Use closures in place of EVAL and COMPILE, or compile once and keep the result.",
        .under = {"COMMON-LISP:COMPILE", "COMMON-LISP:COMPILE-FILE", "SB-C:*COMPILE-IN-LEXENV",
                  "SB-C:SUB-COMPILE-FILE", "SB-C:%COMPILE", "SB-C:COMPILE-COMPONENT",
                  "CCL:COMPILE-NAMED-FUNCTION", "CCL:%COMPILE-FILE"},
        .needs_culprit = true,
    },
    {
        .cost = "FORMAT and the printer",
        .remedy = "Bind *PRINT-PRETTY* to NIL, use WRITE-STRING or FORMATTER, or print less.",
        .under = {"COMMON-LISP:FORMAT", "COMMON-LISP:WRITE", "COMMON-LISP:PRIN[1CT]",
                  "COMMON-LISP:PPRINT", "COMMON-LISP:PRIN[1C]-TO-STRING",
                  "COMMON-LISP:WRITE-TO-STRING", "SB-FORMAT:*", "SB-PRETTY:*",
                  "SB-KERNEL:OUTPUT-OBJECT", "SB-*:STRINGIFY-OBJECT", "(* :IN COMMON-LISP:FORMAT)",
                  "CCL:SUB-FORMAT", "CCL:WRITE-INTERNAL*", "CCL:WRITE-A-FROB", "cl_format",
                  "si_write_object"},
    },
    {
        .cost = "hash-table growth",
        .remedy = "Give MAKE-HASH-TABLE the final :SIZE, or reuse the table with CLRHASH.",
        .under = {"SB-IMPL:GROW-HASH-TABLE", "SB-IMPL:REHASH", "SB-IMPL:%REHASH-AND-FIND",
                  "SB-IMPL:HASH-TABLE-NEW-VECTORS", "CCL:GROW-HASH-TABLE", "CCL:%GROW-HASH-TABLE",
                  "CCL:%REHASH", "CCL:*LOCK-FREE-REHASH*", "ecl_extend_hashtable"},
    },
    {
        .cost = "bignum multiplication",
        .remedy = "If the numbers may wrap, keep them to a word with LDB or MOD; else multiply "
                  "factors of like size.",
        .under = {"SB-BIGNUM:MULTIPLY-*", "CCL:MULTIPLY-BIGNUM*", "_ecl_big_times_*",
                  "__gmp[nz]_*mul*"},
    },
    {
        .cost = "bignum arithmetic",
        .remedy = "If the numbers fit a word, declare that; if they may wrap, cut them with LDB or "
                  "LOGAND.",
        .under = {"SB-BIGNUM:*", "(* :IN SB-BIGNUM:*)", "SB-VM:*BIGNUM-[IT][NO]-*", "CCL:*BIGNUM*",
                  "_ecl_big_*", "__gmp[nz]_*"},
    },
    {
        .cost = "generic-function dispatch",
        .remedy =
            "Move the call out of the inner loop, or use a plain function with TYPECASE there.",
        .under = {"SB-PCL:*-MISS", "SB-PCL:INITIAL-DFUN", "SB-PCL:CACHE-MISS-VALUES*",
                  "CCL:%FIND-*-COMBINED-METHOD"},
        .inside = {"(COMMON-LISP:LAMBDA (SB-PCL:.*", "(SB-PCL:EMF *", "(SB-PCL:GF-DISPATCH *",
                   "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;DLISP*",
                   "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;PRECOM*", "(* :IN SB-PCL:MAKE-*DFUN*)",
                   "SB-PCL:PROBE-CACHE", "\\[generic function trampoline]", "CCL:*-DCODE",
                   "_ecl_standard_dispatch", "ecl_slot_*_dispatch"},
    },
    {
        .cost = "hairy array access",
        .remedy = "Declare the array's type, such as (SIMPLE-ARRAY DOUBLE-FLOAT (*)), and avoid "
                  "adjustable and displaced arrays.",
        .under = {"SB-*:*HAIRY-DATA-VECTOR-*", "(SB-*:OPTIMIZED-DATA-VECTOR-*",
                  "SB-KERNEL:%WITH-ARRAY-DATA*", "SB-KERNEL:%DATA-VECTOR-AND-INDEX*",
                  "SB-*:%ARRAY-ROW-MAJOR-INDEX", "COMMON-LISP:AREF", "COMMON-LISP:ROW-MAJOR-AREF",
                  "(COMMON-LISP:SETF COMMON-LISP:AREF)", "CCL:%A[RS]E[FT][123]", "CCL:ASET",
                  "CCL:ARRAY-DATA-AND-OFFSET", "_SPbuiltin_a[rs]e[ft]1", "_SPa[rs]e[ft][23]",
                  "ecl_a[rs]e[ft]*", "cl_aref", "si_aset"},
    },
    {
        .cost = "generic arithmetic",
        .remedy =
            "Declare the types of the numbers; (OPTIMIZE SPEED) makes the compiler say where.",
        .under = {"SB-VM:GENERIC-[-+*<>=]",
                  "SB-VM:GENERIC-NEGATE",
                  "SB-KERNEL:TWO-ARG-[-+*/<>=]",
                  "SB-KERNEL:TWO-ARG-[<>/]=",
                  "SB-KERNEL:TWO-ARG-AND",
                  "SB-KERNEL:TWO-ARG-[IX]OR",
                  "SB-KERNEL:%NEGATE",
                  "COMMON-LISP:[-+*/<>=]",
                  "COMMON-LISP:TRUNCATE",
                  "COMMON-LISP:FLOOR",
                  "COMMON-LISP:ASH",
                  "COMMON-LISP:MOD",
                  "CCL:[-+*/<>=]-2",
                  "CCL:[<>/]=-2",
                  "_SPbuiltin_plus",
                  "_SPbuiltin_minus",
                  "_SPbuiltin_times",
                  "_SPbuiltin_div",
                  "_SPbuiltin_[gl][te]",
                  "ecl_plus",
                  "ecl_minus",
                  "ecl_times",
                  "ecl_divide",
                  "ecl_one_plus",
                  "ecl_one_minus",
                  "ecl_number_compare",
                  "ecl_number_equalp"},
    },
    {
        .cost = "the interpreter",
        .remedy = "Compile the code with COMPILE or COMPILE-FILE, and keep EVAL out of loops.",
        .under = {"SB-EVAL:*", "(* :IN SB-EVAL:*)", "SB-INTERPRETER:*", "(* :IN SB-INTERPRETER:*)"},
        .inside = {"CCL:CHEAP-EVAL*", "ecl_interpret"},
        .is_interpretation = true,
    },
    {0},
};
