/*
 * Own time: each sample is charged to its innermost frame in the user's code; failing that, in a
 * library's; failing that, to what the system was asked to do, such as COMPILE-FILE. Needs
 * owners_assign. Texts live as long as the profile.
 */
#pragma once

#include "profile/profile.h"

/* Below this share, the code of an owner is "hardly any", and the next owner's gives the verdict.
 */
enum { OWN_MIN_PERCENT = 5 };
/* So it is if a build takes more than this many times as long. */
enum { OWN_BUILD_FACTOR = 2 };

/* Where the samples of one stack go. */
struct charge {
    uint32_t unit;
    uint32_t stack;   /* the node of the frame that is charged, which has the line */
    uint32_t method;  /* the function of the method that that frame is part of, or NO_INDEX */
    const char *call; /* by which the time leaves the unit, for people; NULL for its own code */
};

struct share {
    const char *name;  /* for people */
    uint32_t function; /* of a method: the one in which its hottest line is */
    uint32_t line;     /* of a method: that line, or 0 */
    struct amount amount;
};

typedef VECTOR(struct share) share_vector;

/* A named function with all that it holds, a generic function with its methods, or a form. */
struct unit {
    const char *holder;
    const char *name; /* for people */
    enum owner owner;
    bool is_unknown; /* unknown code may be anybody's */
    bool is_build;   /* it is the system's compiler */
    struct amount amount, self;
    /* Its hottest line, with what that calls: that of the definition if no frame has one, or 0. */
    uint32_t function, line;
    share_vector calls, methods; /* the heaviest first */
};

struct own_time {
    struct charge *charges;    /* by stack */
    VECTOR(struct unit) units; /* the heaviest first; the last may have no samples */
    uint32_t verdict;          /* a unit; NO_INDEX if there are no samples */
    enum owner level;          /* the least owner whose units could be the verdict */
    struct amount total;
    bool *is_idle; /* by tally, or NULL: see analysis/idle.h. Those are in none of the sums */
    /* Each sample by the owner_name of its innermost frame outside the system, the heaviest first.
     */
    share_vector libraries;
};

#define AUTO_OWN_TIME CLEANUP(own_time_destroy_indirect)

struct own_time *own_time_create(const struct profile *profile);
void own_time_destroy_indirect(struct own_time **own);

static inline bool own_time_is_idle(const struct own_time *own, const struct profile *profile,
                                    const struct tally *tally)
{
    return own->is_idle && own->is_idle[tally - profile->tallies.items];
}

/* Returns what each stack has, but for the idle. The caller frees the array. */
struct amount *own_time_amounts(const struct own_time *own, const struct profile *profile);

/* Whether UNIT has samples and could be the verdict. */
bool own_time_leads(const struct own_time *own, const struct unit *unit);

/* Returns, for each stack, the owner_name that its samples count for. The caller frees the array.
 */
const char **own_time_libraries(const struct profile *profile);
