/* tests/fixtures/advice has a program for each role that leads to advice. */
#include "symbols/lisp.h"

const struct role_table sbcl_roles = {
    .names[ROLE_COLLECTOR] = PATTERNS("SB-KERNEL:SUB-GC", "SB-KERNEL:POST-GC", "maybe_gc",
                                      "collect_garbage", "sig_stop_for_gc_handler"),
    .names[ROLE_COMPILER] = PATTERNS("SB-C:*COMPILE-IN-LEXENV", "SB-C:SUB-COMPILE-FILE",
                                     "SB-C:%COMPILE", "SB-C:COMPILE-COMPONENT"),
    .names[ROLE_PRINTER] =
        PATTERNS("SB-FORMAT:*", "SB-PRETTY:*", "SB-KERNEL:OUTPUT-OBJECT", "SB-*:STRINGIFY-OBJECT"),
    .names[ROLE_HASH_GROWTH] =
        PATTERNS("SB-IMPL:GROW-HASH-TABLE", "SB-IMPL:REHASH", "SB-IMPL:%REHASH-AND-FIND",
                 "SB-IMPL:HASH-TABLE-NEW-VECTORS"),
    .names[ROLE_BIGNUM_MULTIPLICATION] = PATTERNS("SB-BIGNUM:MULTIPLY-*"),
    .names[ROLE_BIGNUM] =
        PATTERNS("SB-BIGNUM:*", "(* :IN SB-BIGNUM:*)", "SB-VM:*BIGNUM-[IT][NO]-*"),
    .names[ROLE_METHOD_LOOKUP] =
        PATTERNS("SB-PCL:*-MISS", "SB-PCL:INITIAL-DFUN", "SB-PCL:CACHE-MISS-VALUES*"),
    .names[ROLE_DISPATCH] =
        PATTERNS("(COMMON-LISP:LAMBDA (SB-PCL:.*", "(SB-PCL:EMF *", "(SB-PCL:GF-DISPATCH *",
                 "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;DLISP*",
                 "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;PRECOM*", "(* :IN SB-PCL:MAKE-*DFUN*)",
                 "SB-PCL:PROBE-CACHE", "\\[generic function trampoline]"),
    .names[ROLE_ARRAY_ACCESS] = PATTERNS(
        "SB-*:*HAIRY-DATA-VECTOR-*", "(SB-*:OPTIMIZED-DATA-VECTOR-*", "SB-KERNEL:%WITH-ARRAY-DATA*",
        "SB-KERNEL:%DATA-VECTOR-AND-INDEX*", "SB-*:%ARRAY-ROW-MAJOR-INDEX"),
    .names[ROLE_ARITHMETIC] =
        PATTERNS("SB-VM:GENERIC-[-+*<>=]", "SB-VM:GENERIC-NEGATE", "SB-KERNEL:TWO-ARG-[-+*/<>=]",
                 "SB-KERNEL:TWO-ARG-[<>/]=", "SB-KERNEL:TWO-ARG-AND", "SB-KERNEL:TWO-ARG-[IX]OR",
                 "SB-KERNEL:%NEGATE"),
    .names[ROLE_INTERPRETER] =
        PATTERNS("SB-EVAL:*", "(* :IN SB-EVAL:*)", "SB-INTERPRETER:*", "(* :IN SB-INTERPRETER:*)"),
    .names[ROLE_SYSTEM] = PATTERNS("call_into_lisp"),
    .packages = PATTERNS("SB-*"),
    .files = PATTERNS("SYS:*"),
};
