/* Whether the stacks in a profile of self-test.lisp are those that the program had. */
#pragma once

#include "arch/second_stack.h"
#include "profile/profile.h"
#include "util/buffer.h"

struct check {
    const char *subject;
    const char *function; /* its NAME in self-test.lisp */
    const char *event;
    bool is_recursive;
    bool leaves_lisp; /* for C or a trap, which some Lisps run on a second stack */
};

/* Ends with a row of zeros. */
extern const struct check checks[];

/* Counts of samples. */
struct judgement {
    uint64_t all, right;
    uint64_t gaps;        /* of the right ones: those with [truncated] for a second stack */
    uint64_t deeper;      /* of the right ones: those in what the check's function calls */
    uint32_t wrong_stack; /* the commonest, or NO_INDEX */
};

/* SECOND_STACK may be NULL. One that grows up holds all of Lisp's frames, so any may be missing. */
struct judgement judge_check(const struct profile *profile, const struct check *check,
                             const struct second_stack_layout *second_stack);
bool judgement_passes(const struct judgement *judgement);

/* Appends the names in STACK from the root on, with a run of one name only once. */
void judge_append_stack(struct buffer *out, const struct profile *profile, uint32_t stack);
