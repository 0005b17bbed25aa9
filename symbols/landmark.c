#include "symbols/landmark.h"

#include "util/memory.h"
#include "util/text.h"

#include <string.h>

static const struct {
    const char *name;
    enum landmark landmark;
} landmarks[] = {
    /* SBCL */
    {"SB-IMPL::%START-LISP", LANDMARK_ROOT},
    {"SB-THREAD::RUN", LANDMARK_ROOT},
    {"SB-KERNEL:SUB-GC", LANDMARK_COLLECTOR},
    {"SB-KERNEL::SUB-GC", LANDMARK_COLLECTOR},
    {"SB-KERNEL::POST-GC", LANDMARK_COLLECTOR},
    {"maybe_gc", LANDMARK_COLLECTOR},
    {"collect_garbage", LANDMARK_COLLECTOR},
    {"sig_stop_for_gc_handler", LANDMARK_COLLECTOR},
    {"SB-VM::MARK-SYMBOL-CARD", LANDMARK_BARRIER},
    {"SB-IMPL::PROCESS-INIT-FILE", LANDMARK_INIT_FILE},
    {"SB-IMPL::FINALIZER-THREAD-LOOP", LANDMARK_HELPER},
    {"(COMMON-LISP:LAMBDA COMMON-LISP:NIL :IN SB-IMPL::FINALIZER-THREAD-START)", LANDMARK_HELPER},
    /* Our own agent */
    {"LISP-PERF-AGENT::WATCH", LANDMARK_HELPER},
    /* CCL */
    {"gc_like_from_xp", LANDMARK_COLLECTOR},
    {"gc_from_tcr", LANDMARK_COLLECTOR},
    {"CCL::HOUSEKEEPING-LOOP", LANDMARK_HELPER},
    /* ECL, which uses the Boehm collector */
    {"GC_collect_or_expand", LANDMARK_COLLECTOR},
    {"GC_try_to_collect_inner", LANDMARK_COLLECTOR},
    {"GC_collect_a_little_inner", LANDMARK_COLLECTOR},
    {"GC_gcollect", LANDMARK_COLLECTOR},
    {"GC_mark_thread", LANDMARK_COLLECTOR},
};

enum landmark landmark_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(landmarks); i++)
        if (strcmp(name, landmarks[i].name) == 0)
            return landmarks[i].landmark;
    return LANDMARK_NONE;
}

bool landmark_is_collector_file(const char *name)
{
    return text_starts_with(name, "libgc.so");
}
