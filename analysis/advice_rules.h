/* The costs that advice knows, each with the stacks that show it and its remedy. */
#pragma once

#include "profile/profile.h"

/* Sets of roles. More members stand for a frame that boxes a float, a library's, the kernel's, and
 * one in C.
 */
#define ROLE_SET(name) (1ULL << ROLE_##name)
#define BOXING_SET (1ULL << ROLES)
#define LIBRARY_SET (BOXING_SET << 1)
#define KERNEL_SET (BOXING_SET << 2)
#define FOREIGN_SET (BOXING_SET << 3)

/* What lies below the frame that a sample is charged to. Each field is a set of roles. */
struct descent {
    uint64_t entry;  /* of the function that it calls */
    uint64_t under;  /* of all of them */
    uint64_t inside; /* of the innermost that does more than get memory */
};

/* A descent fits if it meets each set here that is not empty, and does not meet `unless`. */
struct descent_pattern {
    uint64_t entry, under, inside, unless;
};

/* The samples that are charged to one place in the code, such as a call. */
struct call_site {
    const struct site_stack {
        uint32_t frame, stack;
        struct descent descent;
        uint64_t count;
    } * stacks;
    size_t stack_count;
    uint64_t overhead; /* samples in the instructions around it, which grow with its calls */
};

struct advice_rule {
    const char *cost;                           /* completes "12% goes to ..." */
    const char *remedy;                         /* one line, or two */
    int min_percent;                            /* of the profile; less is not worth a line */
    struct descent_pattern patterns[2];         /* a stack shows the cost if it fits either */
    bool (*is_fault)(const struct call_site *); /* NULL if the cost always is one */
    bool is_only_time;                          /* it says nothing of bytes that were allocated */
    bool blames_anyone;                         /* it holds even with no frame of the user's */
    bool blames_nobody; /* whoever is running when it falls due is not its cause */
};

enum { RULE_COLLECTOR, RULE_COPYING, RULE_RECOPYING, RULE_ALLOCATION, NO_RULE = UINT8_MAX };

/* Returns NULL past the last rule. */
const struct advice_rule *advice_rule(uint8_t index);

bool advice_rule_fits(const struct advice_rule *rule, struct descent descent);

/* The one rule for SITE, or NO_RULE. It is never one of those that are named above. */
uint8_t advice_rule_of_site(const struct call_site *site, enum weight_unit unit);
