/* The state of one walk up a stack, and the steps that any Lisp's own are made of. */
#pragma once

#include "arch/processor.h"
#include "symbols/symbolizer.h"

enum { STACK_WORD = 8, MOST_LOCK_WORDS = 6 };

struct unwind_input {
    struct known_process *process;
    int32_t tid;
    uint64_t time;
    enum machine machine;
    const struct registers *registers; /* NULL if there is only the chain */
    struct stack_window stack;
    const struct second_stack *second_stack; /* or NULL */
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
    uint64_t top; /* the stack pointer of the outermost frame, if the walk got there; or 0 */
    uint64_t
        locks[MOST_LOCK_WORDS]; /* among these are the locks that its frames hold; then zeros */
};

struct walk {
    const struct unwind_input *input;
    struct unwound *result;
    const struct processor *processor;
    const struct lisp *lisp; /* or NULL */
    uint64_t time;           /* at which the addresses on the stack were true */
    struct registers registers;
    struct stack_window stack;     /* the one that the registers point into */
    unsigned fp, sp;               /* the numbers of those registers */
    bool is_return;                /* pc is a return address, not an interrupted instruction */
    bool was_forwarded;            /* see X86_FORWARDED */
    bool is_locking;               /* the next LANDMARK_GUARD does not hold its lock */
    const struct location *callee; /* of the previous step; or NULL */
    /* On a second stack that grows up: the last frame that was left, and the last call of C. */
    uint64_t callee_frame, exit_frame;
};

static inline const struct location *walk_locate(const struct walk *walk, uint64_t address,
                                                 bool is_return)
{
    return known_process_locate(walk->input->process, address, walk->time, is_return);
}

/* Whether LOCATION is in code that a Lisp has made, and that keeps a frame pointer. */
static inline bool walk_is_lisp_frame(const struct location *location)
{
    return location->kind == LOCATION_UNCERTAIN ||
           (location->kind == LOCATION_CODE && !location->rule && !location->function->is_routine);
}

/* Returns false if there is no code to look at. */
bool walk_view_code(const struct walk *walk, const struct location *location,
                    struct code_view *code);
/* The same for code in a file, with all that is near it. */
bool walk_view_library(const struct walk *walk, const struct location *location,
                       struct code_view *code);

/* Reads from the copy of the second stack, and notes how large a copy that takes. */
bool walk_read_second(struct walk *walk, uint64_t address, uint64_t *word);

/*
 * A step goes from the frame at LOCATION, which is the last in the result, to its caller: it sets
 * the registers. It may also replace that frame, drop it, or add more.
 */
enum frame_step walk_step(struct walk *walk, const struct location *location);
/* The same, with no regard to an unwind table. */
enum frame_step walk_step_without_rule(struct walk *walk, const struct location *location);
/* The same, for a frame that is known to be settled. */
enum frame_step walk_step_by_frame_pointer(struct walk *walk);

/*
 * A step in the kernel's chain adds the frames for the entry at INDEX, and returns the index of the
 * next. At the root, or where the chain is no longer to be trusted, it sets `is_truncated`
 * accordingly and returns CHAIN_END.
 */
#define CHAIN_END SIZE_MAX
size_t walk_step_in_chain(struct walk *walk, size_t index);
