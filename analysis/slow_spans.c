#include "analysis/slow_spans.h"

#include "analysis/filter.h"
#include "analysis/measure.h"
#include "profile/copy.h"
#include "profile/durations.h"
#include "profile/label.h"
#include "util/clock.h"

/* The tallies of a trace are made anew, from the calls that are kept and their own times. */
static struct profile *keep_calls(const struct profile *profile, uint64_t from, uint64_t to)
{
    size_t count = profile->spans.count;
    const struct span *spans = profile->spans.items;
    AUTO_FREE uint32_t *parents = span_parents(profile);
    AUTO_FREE uint64_t *in_callees = allocate(count, sizeof *in_callees);
    AUTO_FREE bool *keeps = allocate(count, sizeof *keeps);
    for (size_t i = 0; i < count; i++)
        if (parents[i] != NO_INDEX)
            in_callees[parents[i]] += spans[i].end - spans[i].start;
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    AUTO_FREE uint32_t *stacks = allocate(count, sizeof *stacks);
    for (size_t i = 0; i < count; i++) {
        uint64_t took = spans[i].end - spans[i].start;
        stacks[i] = parents[i] == NO_INDEX ? NO_INDEX : stacks[parents[i]];
        if (took <= from)
            continue;
        struct frame frame = {copy_function(&copy, spans[i].function), NO_INDEX};
        stacks[i] = profile_stack(copy.to, stacks[i], profile_frame(copy.to, &frame));
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t took = spans[i].end - spans[i].start;
        if (!(keeps[i] = took > from && took <= to))
            continue;
        uint32_t thread = copy_thread(&copy, spans[i].thread);
        uint32_t labels = label_add_thread(copy.to, 0, copy.to->threads.items[thread].name);
        profile_add(copy.to, &(struct tally){stacks[i], thread, labels, .event = profile->event,
                                             .count = 1, .weight = took - in_callees[i]});
    }
    copy_intervals(&copy, keeps, NULL, 0);
    filter_recount(copy.to, profile);
    return copy.to;
}

static uint64_t nearest_limit(uint64_t time)
{
    if (time == FOREVER)
        return FOREVER;
    uint64_t below = duration_class_start(duration_class(time));
    uint64_t above = duration_class_start(duration_class(time) + 1);
    return time - below <= above - MIN(above, time) ? below : above;
}

static void note_limit(struct profile *profile, uint64_t asked, uint64_t used)
{
    if (asked != used)
        profile_note(profile, "durations are kept in classes, so the limit used is %s, not %s",
                     event_quantity(UNIT_NANOSECONDS, used).text,
                     event_quantity(UNIT_NANOSECONDS, asked).text);
}

struct error *slow_spans_keep(const struct profile *profile, uint64_t from, uint64_t to,
                              struct profile **filtered)
{
    if (profile->spans.count) {
        *filtered = keep_calls(profile, from, to);
        return NULL;
    }
    uint64_t low = nearest_limit(from), high = nearest_limit(to);
    AUTO_FREE bool *sets = allocate(profile->label_sets.count, sizeof *sets);
    CLEANUP(word_map_deinit) struct word_map classes = {0}; /* a label's text -> its class + 1 */
    for (uint32_t set = 0; set < profile->label_sets.count; set++) {
        const struct label *label = label_find(profile, set, LABEL_DURATION);
        if (!label)
            continue;
        uint64_t *class = &word_map_put(&classes, (uintptr_t)label->text)->number;
        *class = *class ?: 1 + (uint64_t)duration_class_of_text(label->text);
        sets[set] = *class <= NO_INDEX && duration_class_start(*class - 1) >= low &&
                    duration_class_start(*class - 1) < high;
    }
    if (!classes.count && !profile->durations.count)
        return error_create(ERROR_USAGE,
                            "the profile has no spans; put (lisp-perf:with-span (NAME) "
                            "...) around each request");
    AUTO_FREE bool *bins = allocate(profile->durations.count, sizeof *bins);
    for (size_t i = 0; i < profile->durations.count; i++)
        bins[i] =
            profile->durations.items[i].from >= low && profile->durations.items[i].from < high;
    *filtered = filter_label_sets(profile, sets, bins);
    note_limit(*filtered, from, low);
    note_limit(*filtered, to, high);
    return NULL;
}
