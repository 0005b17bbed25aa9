#include "analysis/idle.h"

#include "profile/label.h"

#include <string.h>

enum {
    FEWEST_LEFT = 25,  /* samples */
    HANDLER_DEPTH = 3, /* functions of libraries above it; a portable MAKE-THREAD has fewer */
    NOTHING_BUT_PERCENT = 99,
};

/* What a stack holds. "Own" frames are those of the owner in question, or of a higher one. */
struct place {
    uint32_t site; /* the node of the innermost frame that is not the system's; or NO_INDEX */
    const char *own, *library; /* the innermost functions of each, by what they count as */
    uint8_t depth, library_depth;
    bool is_handler, is_idling;
};

static struct place extended(struct place place, const struct function *function, uint32_t stack,
                             enum owner owner)
{
    place.is_idling |= function->role == ROLE_IDLING;
    if (function->owner == OWNER_SYSTEM || function->kind != FUNCTION_LISP)
        return place;
    place.site = stack;
    if (function->owner < owner) {
        place.library_depth += place.library != function->holder && place.library_depth < UINT8_MAX;
        place.library = function->holder;
        return place;
    }
    /* A form or a lambda is no function of its own. */
    place.depth += function->name == function->holder && place.own != function->holder &&
                   place.depth < UINT8_MAX;
    place.own = function->holder;
    place.is_handler = place.library_depth >= HANDLER_DEPTH;
    return place;
}

static struct place *places_of_stacks(const struct profile *profile, enum owner owner)
{
    struct place *places = allocate(profile->stacks.count, sizeof *places);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        places[stack] = extended(parent == NO_INDEX ? (struct place){NO_INDEX} : places[parent],
                                 profile_function_at(profile, stack), stack, owner);
    }
    return places;
}

struct survey {
    const struct profile *profile;
    const uint8_t *kinds; /* by set of labels; WAIT_KINDS for one that is never idle */
    const struct place *places;
    bool *is_idle;
};

static bool is_plain_wait(enum wait_kind kind)
{
    return kind > WAIT_LOCK && kind != WAIT_GC && kind != WAIT_KINDS;
}

static bool is_listening(const struct profile *profile, const struct tally *tally)
{
    const struct label *label = label_find(profile, tally->labels, LABEL_SOCKET);
    return label && label->text && strcmp(label->text, SOCKET_LISTENING) == 0;
}

static void mark_waits(const struct survey *survey)
{
    const struct profile *profile = survey->profile;
    AUTO_FREE bool *is_idle_site = allocate(profile->stacks.count, sizeof *is_idle_site);
    for (size_t i = 0; i < profile->tallies.count; i++) {
        const struct tally *tally = &profile->tallies.items[i];
        const struct place *place = &survey->places[tally->stack];
        enum wait_kind kind = survey->kinds[tally->labels];
        /* An unknown frame may be the user's. */
        bool is_nobodys =
            !place->own && profile_function_at(profile, tally->stack)->kind != FUNCTION_UNKNOWN;
        survey->is_idle[i] = is_plain_wait(kind) &&
                             (is_nobodys || place->is_idling || is_listening(profile, tally) ||
                              kind == WAIT_JOIN || (kind == WAIT_CONDITION && !place->is_handler));
        if (survey->is_idle[i] && place->site != NO_INDEX)
            is_idle_site[place->site] = true;
    }
    for (size_t i = 0; i < profile->tallies.count; i++) {
        const struct tally *tally = &profile->tallies.items[i];
        uint32_t site = survey->places[tally->stack].site;
        survey->is_idle[i] |=
            survey->kinds[tally->labels] == WAIT_GC && (site == NO_INDEX || is_idle_site[site]);
    }
}

static void mark_waiting_threads(const struct survey *survey)
{
    const struct profile *profile = survey->profile;
    AUTO_FREE struct pastime {
        uint64_t all, most;
    } *threads = allocate(profile->threads.count, sizeof *threads);
    CLEANUP(word_map_deinit) struct word_map waits = {0}; /* by thread and function */
    vector_each (tally, &profile->tallies) {
        const struct place *place = &survey->places[tally->stack];
        struct pastime *thread = &threads[tally->thread];
        enum wait_kind kind = survey->kinds[tally->labels];
        thread->all = amount_sum(thread->all, kind == WAIT_GC ? 0 : tally->count);
        if (!is_plain_wait(kind) || !place->own || place->depth > 1 || place->is_handler)
            continue;
        union word *sum = word_map_put(&waits, hash_pair(tally->thread, (uintptr_t)place->own));
        sum->number = amount_sum(sum->number, tally->count);
        thread->most = MAX(thread->most, sum->number);
    }
    for (size_t i = 0; i < profile->tallies.count; i++) {
        const struct pastime *thread = &threads[profile->tallies.items[i].thread];
        survey->is_idle[i] |=
            thread->most && 100 * (double)thread->most >= NOTHING_BUT_PERCENT * (double)thread->all;
    }
}

static bool leaves_enough(const struct survey *survey)
{
    uint64_t left = 0;
    for (size_t i = 0; i < survey->profile->tallies.count; i++) {
        const struct tally *tally = &survey->profile->tallies.items[i];
        if (!survey->is_idle[i] && survey->places[tally->stack].own)
            left = amount_sum(left, tally->count);
    }
    return left >= FEWEST_LEFT;
}

bool *idle_of_tallies(const struct profile *profile)
{
    AUTO_FREE uint8_t *kinds = allocate(profile->label_sets.count, sizeof *kinds);
    bool has_waits = false;
    for (uint32_t set = 0; set < profile->label_sets.count; set++) {
        kinds[set] = label_find(profile, set, LABEL_SPAN) ? WAIT_KINDS : label_wait(profile, set);
        has_waits |= kinds[set] != WAIT_KINDS;
    }
    for (enum owner owner = OWNER_USER; has_waits && owner > OWNER_SYSTEM; owner--) {
        AUTO_FREE struct place *places = places_of_stacks(profile, owner);
        AUTO_FREE bool *is_idle = allocate(profile->tallies.count, sizeof *is_idle);
        const struct survey survey = {profile, kinds, places, is_idle};
        mark_waits(&survey);
        mark_waiting_threads(&survey);
        if (!leaves_enough(&survey))
            mark_waits(&survey);
        if (leaves_enough(&survey))
            return memchr(is_idle, true, profile->tallies.count) ? TAKE(is_idle) : NULL;
    }
    return NULL;
}
