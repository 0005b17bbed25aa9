#include "symbols/lisp.h"
#include "symbols/sbcl/census.h"
#include "symbols/sbcl/frames.h"
#include "symbols/sbcl/reader.h"
#include "symbols/sbcl/steps.h"
#include "util/text.h"

#include <ctype.h>

/* The numbering of forms changed in one of the commits from the first release to the second. */
#define LAST_TO_SKIP_QUOTED "SBCL 2.5.10"
#define FIRST_TO_COUNT_ALL "SBCL 2.5.11"

static struct source_dialect dialect(const char *implementation)
{
    struct source_dialect result = {"sbcl", NUMBERING_IN_DOUBT};
    bool is_between = text_starts_with(implementation, LAST_TO_SKIP_QUOTED ".") &&
                      isdigit((unsigned char)implementation[sizeof LAST_TO_SKIP_QUOTED]);
    if (strverscmp(implementation, FIRST_TO_COUNT_ALL) >= 0)
        result.numbering = NUMBERING_COUNTS_ALL;
    else if (strchr(implementation, ' ') && !is_between)
        result.numbering = NUMBERING_SKIPS_QUOTED;
    return result;
}

static const struct named_landmark landmarks[] = {
    {"SB-IMPL::%START-LISP", LANDMARK_ROOT},
    {"SB-THREAD::RUN", LANDMARK_ROOT},
    /* The same two in older releases. */
    {"SB-IMPL::START-LISP", LANDMARK_ROOT},
    {"(COMMON-LISP:LABELS SB-IMPL::RESTART-LISP :IN SB-EXT:SAVE-LISP-AND-DIE)", LANDMARK_ROOT},
    {"SB-THREAD::NEW-LISP-THREAD-TRAMPOLINE", LANDMARK_ROOT},
    {"SB-VM::MARK-SYMBOL-CARD", LANDMARK_BARRIER},
    {"COMMON-LISP:THROW", LANDMARK_EXIT},
    {"SB-C:UNWIND", LANDMARK_EXIT},
    {"SB-IMPL::PROCESS-INIT-FILE", LANDMARK_INIT_FILE},
    {"SB-IMPL::FINALIZER-THREAD-LOOP", LANDMARK_HELPER},
    {"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN SB-IMPL::FINALIZER-THREAD-START)", LANDMARK_HELPER},
    {"SB-THREAD::CALL-WITH-MUTEX", LANDMARK_GUARD},
    {"SB-THREAD::CALL-WITH-MUTEX-TIMED", LANDMARK_GUARD},
    {"SB-THREAD::FAST-CALL-WITH-MUTEX", LANDMARK_GUARD},
    {"SB-THREAD::CALL-WITH-RECURSIVE-LOCK", LANDMARK_GUARD},
    {"SB-THREAD::CALL-WITH-RECURSIVE-LOCK-TIMED", LANDMARK_GUARD},
    {"SB-THREAD::FAST-CALL-WITH-RECURSIVE-LOCK", LANDMARK_GUARD},
    {"SB-THREAD::CALL-WITH-RECURSIVE-SYSTEM-LOCK", LANDMARK_GUARD},
    {"SB-THREAD::CALL-WITH-SYSTEM-MUTEX", LANDMARK_GUARD},
    {"SB-THREAD:GRAB-MUTEX", LANDMARK_LOCKING},
    {"SB-THREAD:RELEASE-MUTEX", LANDMARK_LOCKING},
    {"SB-THREAD::GRAB-MUTEX-NO-CHECK-DEADLOCK", LANDMARK_LOCKING},
    {"SB-THREAD::%WAIT-FOR-MUTEX", LANDMARK_LOCKING},
    {"SB-THREAD::%%WAIT-FOR-MUTEX", LANDMARK_LOCKING},
    {"SB-THREAD::%MUTEX-TIMEDLOCK", LANDMARK_LOCKING},
    {"SB-THREAD::%CONDITION-WAIT", LANDMARK_LOCKING},
    {"SB-KERNEL::COLLECT-GARBAGE", LANDMARK_COLLECTOR},
    {"sig_stop_for_gc_handler", LANDMARK_STOPPED},
    {0},
};

const struct lisp lisp_sbcl = {
    .name = "SBCL",
    .roles = &sbcl_roles,
    .fronts = sbcl_fronts,
    .type = "SBCL",
    .heap = &sbcl_heap_reader,
    .take_census = sbcl_take_census,
    .dialect = dialect,
    .landmarks = landmarks,
    .caller_makes_frame = true,
    .has_nameless_trampolines = true,
    .step = sbcl_step,
    .step_in_chain = sbcl_step_in_chain,
    .second_stacks[MACHINE_AARCH64] =
        &(struct second_stack_layout){.grows_up = true, .top_register = AARCH64_SBCL_TOP},
    .read_layout = sbcl_read_layout,
};
