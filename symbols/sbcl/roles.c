#include "arch/x86_decode.h"
#include "symbols/lisp.h"

/*
 * SBCL boxes a double float in line: it takes 16 bytes, writes a header, and stores the number with
 * MOVSD at 7 bytes below the tagged pointer, as it does in no other object. If the thread's region
 * is full, it calls the allocator from the end of the function, and jumps back.
 */
enum {
    BOXING_BYTES = 48,      /* from the first instruction to the store */
    STORE_BYTES = 7,        /* the store is at most this long */
    RETURN_INSTRUCTIONS = 3 /* from the allocator's return to the jump, with it */
};

static bool stores_boxed_double(const uint8_t *code, size_t size)
{
    enum { PREFIX = 0xf2, REX = 0x40, MOVSD = 0x11, FIRST_SLOT = -7 };
    struct x86_instruction store;
    if (size < 4 || code[0] != PREFIX)
        return false;
    const uint8_t *opcode = code + ((code[1] & 0xf0) == REX ? 2 : 1);
    return opcode[0] == 0x0f && opcode[1] == MOVSD && x86_decode(code, size, &store) &&
           store.operand.kind == X86_MEMORY && store.operand.index == X86_NO_REGISTER &&
           store.operand.displacement == FIRST_SLOT;
}

/* Where the code goes on, if OFFSET is just after a call of the allocator; else OFFSET. */
static int64_t past_allocator(const uint8_t *code, uint32_t size, uint32_t offset)
{
    struct x86_instruction next;
    for (uint32_t at = offset, i = 0; i < RETURN_INSTRUCTIONS && at < size; i++) {
        if (!x86_decode(code + at, size - at, &next) || (!i && next.operation != X86_POP))
            break;
        at += next.length;
        if (next.operation == X86_JUMP && next.operand.kind == X86_NONE)
            return at + next.immediate;
    }
    return offset;
}

static bool boxes_float(const uint8_t *code, uint32_t size, uint32_t offset)
{
    int64_t place = past_allocator(code, size, offset);
    for (int64_t at = MAX(place - STORE_BYTES, 0); at <= place + BOXING_BYTES && at < size; at++)
        if (stores_boxed_double(code + at, size - at))
            return true;
    return false;
}

/* tests/fixtures/advice has a program for each role that leads to advice. */
const struct role_table sbcl_roles = {
    .names[ROLE_COLLECTOR] = PATTERNS("SB-KERNEL:SUB-GC", "SB-KERNEL:POST-GC", "maybe_gc",
                                      "collect_garbage", "sig_stop_for_gc_handler"),
    .names[ROLE_ALLOCATOR] = PATTERNS("SB-VM:*ALLOC-TRAMP*"),
    .names[ROLE_LOADER] = PATTERNS("SB-*:LOAD-AS-SOURCE", "SB-FASL:LOAD-AS-FASL"),
    .names[ROLE_WAITING] = PATTERNS("SB-IMPL:FLUSH-OUTPUT-BUFFER", "SB-UNIX:UNIX-WRITE",
                                    "SB-SYS:WAIT-UNTIL-FD-USABLE"),
    .names[ROLE_IDLING] = PATTERNS("(SB-PCL:FAST-METHOD SB-BSD-SOCKETS:SOCKET-ACCEPT *",
                                   "SB-IMPL:REPL-READ-FORM-FUN"),
    .names[ROLE_JOINING] = PATTERNS("SB-THREAD:JOIN-THREAD"),
    .names[ROLE_LOCKING] =
        PATTERNS("SB-THREAD:*WAIT-FOR-MUTEX", "SB-THREAD:*MUTEX-WAIT", "SB-THREAD:%MUTEX-TIMEDLOCK",
                 "SB-THREAD:GRAB-MUTEX*", "SB-THREAD:RELEASE-MUTEX",
                 "(COMMON-LISP:FLET \"CLEANUP-FUN-*\" :IN SB-THREAD:*CALL-WITH-*"),
    .names[ROLE_DEBUGGER] = PATTERNS("SB-DEBUG:%INVOKE-DEBUGGER", "SB-DEBUG:DEBUG-LOOP"),
    .names[ROLE_MONITOR] = PATTERNS("ldb_monitor", "monitor_or_something"),
    .names[ROLE_COMPILER] = PATTERNS("SB-C:*COMPILE-IN-LEXENV", "SB-C:SUB-COMPILE-FILE",
                                     "SB-C:%COMPILE", "SB-C:COMPILE-COMPONENT"),
    .names[ROLE_WARM_UP] =
        PATTERNS("SB-PCL:INSTALL-OPTIMIZED-*", "SB-PCL:INITIAL-DFUN", "SB-PCL:GET-FUN*",
                 "SB-PCL:GET-NEW-FUN-GENERATOR*", "SB-PCL:PCL-COMPILE",
                 "SB-PCL:GET-DFUN-CONSTRUCTOR", "SB-PCL:ENSURE-ACCESSOR", "SB-PCL:UPDATE-CLASS"),
    .names[ROLE_SIGNALLING] = PATTERNS("SB-KERNEL:%SIGNAL", "(COMMON-LISP:FLET SB-KERNEL:%WARN *",
                                       "SB-KERNEL:INTERNAL-ERROR", "interrupt_internal_error"),
    .names[ROLE_PRETTY_PRINTER] = PATTERNS("SB-PRETTY:*"),
    .names[ROLE_FORMAT] = PATTERNS("SB-FORMAT:*"),
    .names[ROLE_PRINTER] = PATTERNS("SB-KERNEL:OUTPUT-OBJECT", "SB-*:STRINGIFY-OBJECT"),
    .names[ROLE_HASH_GROWTH] =
        PATTERNS("SB-IMPL:GROW-HASH-TABLE", "SB-IMPL:REHASH", "SB-IMPL:%REHASH-AND-FIND",
                 "SB-IMPL:HASH-TABLE-NEW-VECTORS"),
    .names[ROLE_TABLE_LOCK] =
        PATTERNS("SB-IMPL:???HASH*/LOCK", "(* :IN SB-IMPL:MAKE-SYNCHRONIZED-TABLE-METHODS)"),
    .names[ROLE_TABLE] = PATTERNS("SB-IMPL:???HASH/EQ*", "SB-IMPL:???HASH/STATE*"),
    .names[ROLE_HASHING] = PATTERNS("SB-IMPL:*EQUAL-HASH", "SB-IMPL:EQUALP-HASH", "SB-*:*SXHASH*",
                                    "(COMMON-LISP:LABELS SB-IMPL:SXHASH-RECURSE *"),
    .names[ROLE_BIGNUM_MULTIPLICATION] = PATTERNS("SB-BIGNUM:MULTIPLY-BIGNUM-AND-FIXNUM*"),
    .names[ROLE_BIGNUM] =
        PATTERNS("SB-BIGNUM:*", "(* :IN SB-BIGNUM:*)", "SB-VM:*BIGNUM-[IT][NO]-*"),
    .names[ROLE_SLOW_INSTANCE] =
        PATTERNS("(SB-PCL:FAST-METHOD COMMON-LISP:MAKE-INSTANCE (COMMON-LISP:CLASS))",
                 "(SB-PCL:FAST-METHOD COMMON-LISP:MAKE-INSTANCE (COMMON-LISP:SYMBOL))"),
    .names[ROLE_METHOD_LOOKUP] = PATTERNS("SB-PCL:*-MISS", "SB-PCL:CACHE-MISS-VALUES*"),
    .names[ROLE_DISPATCH] =
        PATTERNS("(COMMON-LISP:LAMBDA (SB-PCL:.*", "(SB-PCL:EMF *", "(SB-PCL:GF-DISPATCH *",
                 "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;DLISP*",
                 "(COMMON-LISP:LAMBDA * :IN \"SYS:SRC;PCL;PRECOM*", "(* :IN SB-PCL:MAKE-*DFUN*)",
                 "SB-PCL:PROBE-CACHE", "\\[generic function trampoline]"),
    .names[ROLE_TYPE_TEST] = PATTERNS("SB-KERNEL:%TYPEP", "SB-KERNEL:%%TYPEP",
                                      "(* :IN SB-KERNEL:%%TYPEP)", "SB-KERNEL:CSUBTYPEP"),
    .names[ROLE_APPEND] = PATTERNS("SB-*:APPEND2", "SB-KERNEL:%CONCATENATE-TO-LIST*"),
    .names[ROLE_LIST_END] = PATTERNS("SB-KERNEL:%LAST[01N]*"),
    .names[ROLE_LIST_WALK] = PATTERNS("SB-KERNEL:%SETNTH", "SB-KERNEL:%SETELT"),
    .names[ROLE_LIST_SEARCH] =
        PATTERNS("SB-KERNEL:%MEMBER*", "SB-KERNEL:%ASSOC*", "SB-KERNEL:%RASSOC*",
                 "SB-KERNEL:%ADJOIN*", "SB-KERNEL:%PUTF", "SB-*:MEMQ", "SB-*:ASSQ",
                 "SB-IMPL:LIST-REMOVE-DUPLICATES*", "SB-IMPL:LIST-DELETE-DUPLICATES*"),
    .names[ROLE_MAP] = PATTERNS("SB-*:%MAP", "SB-*:%MAP-*", "SB-*:*-MAP-INTO*",
                                "(* :IN SB-*:%MAP*)", "(* :IN SB-*:*-MAP-INTO*)"),
    .names[ROLE_VECTOR_SEARCH] = PATTERNS("SB-KERNEL:%FIND-POSITION*"),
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
    .boxes_float = boxes_float,
};
