#include "analysis/filter.h"

#include "analysis/lookup.h"
#include "profile/amount.h"
#include "profile/copy.h"
#include "util/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_LISTED_THREADS = 20 };

void filter_recount(struct profile *profile)
{
    if (profile->event >= profile->events.count)
        return;
    struct profile_event *event = &profile->events.items[profile->event];
    const char *lost = profile_string(profile, NAME_LOST);
    event->samples = event->lost = 0;
    vector_each (tally, &profile->tallies) {
        uint32_t function = profile_stack_function(profile, tally->stack);
        uint64_t *sum =
            profile->functions.items[function].name == lost ? &event->lost : &event->samples;
        *sum = amount_sum(*sum, tally->count);
    }
}

static struct profile *keep_only(const struct profile *profile, const bool *tallies,
                                 const bool *spans)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    for (size_t i = 0; i < profile->tallies.count; i++) {
        struct tally tally = profile->tallies.items[i];
        if (tallies[i])
            copy_tally(&copy, tally, copy_stack(&copy, tally.stack));
    }
    copy_spans(&copy, spans, 0);
    filter_recount(copy.to);
    return copy.to;
}

static bool mark_threads(const struct profile *profile, const char *typed, bool exactly,
                         bool *marks)
{
    bool found = false;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        char id[16];
        snprintf(id, sizeof id, "%" PRId32, thread->tid);
        if (exactly ? strcmp(id, typed) == 0 || strcmp(thread->name, typed) == 0
                    : strcasestr(thread->name, typed) != NULL)
            marks[i] = found = true;
    }
    return found;
}

static struct error *no_such_thread(const struct profile *profile, const char *typed)
{
    AUTO_BUFFER struct buffer list = {0};
    size_t count = 0;
    vector_each (thread, &profile->threads)
        if ((thread->tid || *thread->name) && count++ < MAX_LISTED_THREADS)
            buffer_printf(&list, "%s%" PRId32 " \"%s\"", list.size ? ", " : "", thread->tid,
                          thread->name);
    if (count > MAX_LISTED_THREADS)
        buffer_printf(&list, " and %zu more", count - MAX_LISTED_THREADS);
    return error_create(ERROR_USAGE, "no thread \"%s\" is in the profile; it has %s", typed,
                        count ? buffer_text(&list) : "no record of threads");
}

struct error *filter_threads(const struct profile *profile, const char *const *typed,
                             struct profile **filtered)
{
    size_t count = profile->threads.count;
    AUTO_FREE bool *marks = allocate(count + 1, sizeof *marks);
    for (; *typed; typed++)
        if (!mark_threads(profile, *typed, true, marks) &&
            !mark_threads(profile, *typed, false, marks))
            return no_such_thread(profile, *typed);

    AUTO_FREE bool *tallies = allocate(profile->tallies.count, sizeof *tallies);
    for (size_t i = 0; i < profile->tallies.count; i++)
        tallies[i] = marks[MIN(profile->tallies.items[i].thread, count)];
    AUTO_FREE bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (size_t i = 0; i < profile->spans.count; i++)
        spans[i] = marks[MIN(profile->spans.items[i].thread, count)];
    *filtered = keep_only(profile, tallies, spans);
    /* The time that gave no samples belongs to the whole process. */
    (*filtered)->system_time = 0;
    return NULL;
}

static struct error *mark_function(const struct profile *profile, const char *typed, bool *marks)
{
    const char *name;
    TRY(lookup_function(profile, typed, &name));
    for (size_t i = 0; i < profile->functions.count; i++)
        marks[i] |= profile->functions.items[i].name == name;
    return NULL;
}

/* Returns, for each tally, whether "its stack holds a marked function" is WANTED. */
static bool *tallies_holding(const struct profile *profile, const bool *marks, bool wanted)
{
    AUTO_FREE bool *holds = allocate(profile->stacks.count, sizeof *holds);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        holds[stack] =
            marks[profile_stack_function(profile, stack)] || (parent != NO_INDEX && holds[parent]);
    }
    bool *tallies = allocate(profile->tallies.count, sizeof *tallies);
    for (size_t i = 0; i < profile->tallies.count; i++)
        tallies[i] = holds[profile->tallies.items[i].stack] == wanted;
    return tallies;
}

/* The same for spans. A span that is kept keeps its callers. */
static bool *spans_holding(const struct profile *profile, const bool *marks, bool wanted)
{
    AUTO_FREE uint32_t *parents = span_parents(profile);
    bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (size_t i = 0; i < profile->spans.count; i++) {
        bool is_inside = parents[i] != NO_INDEX && spans[parents[i]] == wanted;
        spans[i] = (is_inside || marks[profile->spans.items[i].function]) == wanted;
    }
    for (size_t i = profile->spans.count; i-- > 0;)
        if (spans[i] && parents[i] != NO_INDEX)
            spans[parents[i]] = true;
    return spans;
}

static struct profile *keep_holding(const struct profile *profile, const bool *marks, bool wanted)
{
    AUTO_FREE bool *tallies = tallies_holding(profile, marks, wanted);
    AUTO_FREE bool *spans = spans_holding(profile, marks, wanted);
    return keep_only(profile, tallies, spans);
}

struct error *filter_focus(const struct profile *profile, const char *const *typed,
                           struct profile **filtered)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    for (; *typed; typed++)
        TRY(mark_function(profile, *typed, marks));
    *filtered = keep_holding(profile, marks, true);
    return NULL;
}

struct error *filter_ignore(const struct profile *profile, const char *const *typed,
                            struct profile **filtered)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    AUTO_VECTOR VECTOR(const char *) absent = {0};
    for (; *typed; typed++) {
        AUTO_ERROR struct error *error = mark_function(profile, *typed, marks);
        if (error && error->number != ENOENT)
            return TAKE(error);
        if (error)
            vector_push(&absent, *typed);
    }
    *filtered = keep_holding(profile, marks, false);
    vector_each (name, &absent)
        profile_note(*filtered, "there is no function \"%s\" to ignore in the profile", *name);
    return NULL;
}

static int compare_tallies(const void *first, const void *second)
{
    const struct tally *a = first, *b = second;
    if (a->stack != b->stack)
        return COMPARE(a->stack, b->stack);
    return a->bucket != b->bucket ? COMPARE(a->bucket, b->bucket) : COMPARE(a->thread, b->thread);
}

/* Lines the samples up by stack and then time, and takes them at equal steps. */
struct profile *filter_thin(const struct profile *profile, uint64_t limit)
{
    AUTO_VECTOR VECTOR(struct tally) tallies = {0};
    unsigned __int128 total = 0;
    vector_each (tally, &profile->tallies) {
        vector_push(&tallies, *tally);
        total += tally->count;
    }
    vector_sort(&tallies, compare_tallies);

    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    unsigned __int128 credit = total / 2;
    vector_each (tally, &tallies) {
        if (total > limit) {
            credit += (unsigned __int128)tally->count * limit;
            uint64_t kept = (uint64_t)(credit / total);
            credit %= total;
            if (!kept || !tally->count)
                continue;
            tally->weight = (uint64_t)((unsigned __int128)tally->weight * kept / tally->count);
            tally->count = kept;
        }
        copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    }
    copy_spans(&copy, NULL, 0);
    filter_recount(copy.to);
    return copy.to;
}
