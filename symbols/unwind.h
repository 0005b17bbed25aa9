/*
 * From what a sample holds to its frames. Foreign code is crossed by its unwind tables, Lisp code
 * by frame pointer, and the innermost frame is repaired from the code at its address. Where the
 * copy of the stack ends, the kernel's frame-pointer chain takes over. A frame of a bytecode
 * interpreter gives way to the function that it runs.
 */
#pragma once

#include "symbols/symbolizer.h"

struct unwind_input {
    struct known_process *process;
    uint64_t time;
    enum machine machine;
    const struct registers *registers; /* NULL if there is only the chain */
    struct stack_window stack;
    const uint64_t *chain; /* the sampled address, then return addresses by frame pointer */
    size_t chain_count;
    bool chain_is_full;
    bool chain_is_branches;
};

/* A zeroed one is empty. Reuse it from sample to sample. */
struct unwound {
    VECTOR(const struct location *) frames; /* innermost first; NULL for a caller that is lost */
    bool is_truncated;                      /* the outermost frames are missing */
    bool wants_more_stack; /* a larger copy of the stack would have given a better result */
    size_t stack_used;     /* a smaller copy than this would have given a worse one */
};

void unwind(const struct unwind_input *input, struct unwound *result);
