#include "analysis/filter.h"

#include "analysis/caption.h"
#include "analysis/lookup.h"
#include "profile/copy.h"
#include "profile/label.h"
#include "util/text.h"
#include "util/unicode.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_LISTED_THREADS = 20 };

void filter_recount(struct profile *profile, const struct profile *before)
{
    struct profile_event *events = profile->events.items;
    if (!events)
        return;
    events[profile->event].samples = events[profile->event].lost = 0;
    vector_each (tally, &before->other_tallies)
        events[tally->event].samples = events[tally->event].lost = 0;
    const char *lost = profile_string(profile, NAME_LOST);
    profile_each_tally(tally, profile)
    {
        uint32_t function = profile_stack_function(profile, tally->stack);
        struct profile_event *event = &events[tally->event];
        uint64_t *sum =
            profile->functions.items[function].name == lost ? &event->lost : &event->samples;
        *sum = amount_sum(*sum, tally->count);
    }
}

/* Which rows of each table to keep; NULL keeps all. */
struct choice {
    const bool *threads, *stacks, *label_sets, *spans, *bins;
};

static struct profile *keep_only(const struct profile *profile, struct choice keeps)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    profile_each_tally(tally, profile) if ((!keeps.threads || keeps.threads[tally->thread]) &&
                                           (!keeps.stacks || keeps.stacks[tally->stack]) &&
                                           (!keeps.label_sets || keeps.label_sets[tally->labels]))
        copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    copy.keeps_bins = keeps.bins;
    copy_intervals(&copy, keeps.spans, keeps.threads, 0);
    filter_recount(copy.to, profile);
    return copy.to;
}

static struct profile *keep_threads(const struct profile *profile, const bool *threads,
                                    const bool *label_sets, const bool *bins)
{
    AUTO_FREE bool *spans = allocate(profile->spans.count, sizeof *spans);
    for (size_t i = 0; i < profile->spans.count; i++)
        spans[i] = threads[profile->spans.items[i].thread];
    struct profile *kept =
        keep_only(profile, (struct choice){threads, NULL, label_sets, spans, bins});
    /* The time that gave no samples belongs to the whole process. */
    kept->system_time = 0;
    return kept;
}

static bool mark_threads(const struct profile *profile, const char *typed, bool exactly,
                         bool *marks)
{
    AUTO_FREE char *text = unicode_from_typed(typed);
    bool found = false;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        char id[16];
        snprintf(id, sizeof id, "%" PRId32, thread->tid);
        if (exactly ? strcmp(id, text) == 0 || strcmp(thread->name, text) == 0
                    : unicode_holds_folded(thread->name, text))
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
    AUTO_FREE bool *marks = allocate(profile->threads.count, sizeof *marks);
    for (; *typed; typed++)
        if (!mark_threads(profile, *typed, true, marks) &&
            !mark_threads(profile, *typed, false, marks))
            return no_such_thread(profile, *typed);
    *filtered = keep_threads(profile, marks, NULL, NULL);
    return NULL;
}

/* Refuses KEY=VALUE unless a sample has it. */
static struct error *check_label(const struct profile *profile, const char *key, const char *value)
{
    CLEANUP(string_set_deinit) struct string_set values = {0};
    profile_each_tally(
        tally, profile) if (strcmp(string_set_intern(&values,
                                                     caption_of_label(profile, tally->labels, key)),
                                   value) == 0) return NULL;
    AUTO_FREE char *list = lookup_list(values.strings.items, values.strings.count);
    return error_create(ERROR_USAGE, "no sample has the label %s=%s; the values of %s are: %s", key,
                        value, key, list);
}

/* Whether VALUE is one of those that TYPED gives for KEY. */
static bool is_typed(const char *key, const char *value, const char *const *typed)
{
    AUTO_FREE char *label = format_string("%s=%s", key, value);
    while (*typed && strcmp(*typed, label) != 0)
        typed++;
    return *typed;
}

struct profile *filter_label_sets(const struct profile *profile, const bool *sets, const bool *bins)
{
    AUTO_FREE bool *threads = allocate(profile->threads.count, sizeof *threads);
    profile_each_tally(tally, profile) threads[tally->thread] |= sets[tally->labels];
    return keep_threads(profile, threads, sets, bins);
}

struct error *filter_check_where(const char *option, const char *typed)
{
    if (*typed != '=' && strchr(typed, '='))
        return NULL;
    return error_create(ERROR_USAGE, "%s takes KEY=VALUE, such as 'thread=worker-*', not \"%s\"",
                        option, typed);
}

struct error *filter_where(const struct profile *profile, const char *const *typed,
                           struct profile **filtered)
{
    AUTO_FREE bool *sets = allocate(profile->label_sets.count, sizeof *sets);
    memset(sets, true, profile->label_sets.count * sizeof *sets);
    AUTO_FREE bool *bins = allocate(profile->durations.count, sizeof *bins);
    memset(bins, true, profile->durations.count * sizeof *bins);
    for (const char *const *label = typed; *label; label++) {
        AUTO_FREE char *key = copy_bytes(*label, strcspn(*label, "="));
        TRY(check_label(profile, key, *label + strlen(key) + 1));
        for (uint32_t set = 0; set < profile->label_sets.count; set++)
            sets[set] &= is_typed(key, caption_of_label(profile, set, key), typed);
        for (size_t i = 0; strcmp(key, LABEL_SPAN) == 0 && i < profile->durations.count; i++)
            bins[i] = is_typed(key, profile->durations.items[i].name, typed);
    }
    *filtered = filter_label_sets(profile, sets, bins);
    return NULL;
}

/* Returns, for each stack, whether "it holds a marked function" is WANTED. */
static bool *stacks_holding(const struct profile *profile, const bool *marks, bool wanted)
{
    bool *stacks = allocate(profile->stacks.count, sizeof *stacks);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t parent = profile->stacks.items[i].parent;
        bool is_inside = parent != NO_INDEX && stacks[parent] == wanted;
        stacks[i] = (is_inside || marks[profile_stack_function(profile, i)]) == wanted;
    }
    return stacks;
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
    AUTO_FREE bool *stacks = stacks_holding(profile, marks, wanted);
    AUTO_FREE bool *spans = spans_holding(profile, marks, wanted);
    return keep_only(profile, (struct choice){.stacks = stacks, .spans = spans});
}

struct error *filter_focus(const struct profile *profile, const char *const *typed,
                           struct profile **filtered)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    for (; *typed; typed++)
        TRY(lookup_functions(profile, *typed, marks));
    *filtered = keep_holding(profile, marks, true);
    return NULL;
}

struct error *filter_ignore(const struct profile *profile, const char *const *typed,
                            struct profile **filtered)
{
    AUTO_FREE bool *marks = allocate(profile->functions.count, sizeof *marks);
    AUTO_VECTOR VECTOR(const char *) absent = {0};
    for (; *typed; typed++) {
        AUTO_ERROR struct error *error = lookup_functions(profile, *typed, marks);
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
    AUTO_VECTOR tally_vector tallies = {0};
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
    vector_each (tally, &profile->other_tallies)
        copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));
    copy_intervals(&copy, NULL, NULL, 0);
    filter_recount(copy.to, profile);
    return copy.to;
}
