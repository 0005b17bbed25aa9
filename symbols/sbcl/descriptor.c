#include "symbols/lisp.h"
#include "symbols/sbcl/frames.h"
#include "symbols/sbcl/reader.h"
#include "util/text.h"

/* Between these versions the numbering of forms changed. */
#define LAST_KNOWN_TO_SKIP_QUOTED "SBCL 2.2.9"
#define FIRST_KNOWN_TO_COUNT_ALL "SBCL 2.6.5"

static struct source_dialect dialect(const char *implementation)
{
    struct source_dialect result = {"sbcl", NUMBERING_IN_DOUBT};
    if (strverscmp(implementation, FIRST_KNOWN_TO_COUNT_ALL) >= 0)
        result.numbering = NUMBERING_COUNTS_ALL;
    else if (strchr(implementation, ' ') &&
             (strverscmp(implementation, LAST_KNOWN_TO_SKIP_QUOTED) < 0 ||
              text_starts_with(implementation, LAST_KNOWN_TO_SKIP_QUOTED)))
        result.numbering = NUMBERING_SKIPS_QUOTED;
    return result;
}

static const struct named_landmark landmarks[] = {
    {"SB-IMPL::%START-LISP", LANDMARK_ROOT},
    {"SB-THREAD::RUN", LANDMARK_ROOT},
    {"SB-VM::MARK-SYMBOL-CARD", LANDMARK_BARRIER},
    {"SB-IMPL::PROCESS-INIT-FILE", LANDMARK_INIT_FILE},
    {"SB-IMPL::FINALIZER-THREAD-LOOP", LANDMARK_HELPER},
    {"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN SB-IMPL::FINALIZER-THREAD-START)", LANDMARK_HELPER},
    {0},
};

const struct lisp lisp_sbcl = {
    .name = "SBCL",
    .roles = &sbcl_roles,
    .type = "SBCL",
    .heap = &sbcl_heap_reader,
    .dialect = dialect,
    .landmarks = landmarks,
    .caller_makes_frame = true,
    .has_nameless_trampolines = true,
    .step = sbcl_step,
    .step_in_chain = sbcl_step_in_chain,
};
