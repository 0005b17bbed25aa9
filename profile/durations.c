#include "profile/durations.h"

#include "profile/label.h"
#include "util/clock.h"

#include <inttypes.h>
#include <stdio.h>

/* Class 0 is what is shorter than the first step. Each decade then has the same steps. */
static const uint8_t steps[] = {10, 12, 15, 20, 25, 30, 40, 50, 60, 70, 80, 90};
enum { FIRST_UNIT = 10000, DECADES = 9, CLASSES = 1 + DECADES * COUNT_OF(steps) };

uint64_t duration_class_start(unsigned class)
{
    uint64_t unit = FIRST_UNIT;
    for (unsigned decade = 0; class && decade < (class - 1) / COUNT_OF(steps); decade++)
        unit *= 10;
    return class ? unit * steps[(class - 1) % COUNT_OF(steps)] : 0;
}

unsigned duration_class(uint64_t duration)
{
    unsigned class = 0;
    while (class + 1 < CLASSES && duration_class_start(class + 1) <= duration)
        class += 1;
    return class;
}

/* printf's %g would write the decimal comma of some locales. */
static char *write_milliseconds(char *out, uint64_t time)
{
    out += sprintf(out, "%" PRIu64 ".%06" PRIu64, time / MILLISECOND, time % MILLISECOND);
    while (out[-1] == '0')
        out--;
    return out - (out[-1] == '.');
}

struct duration_text duration_class_text(unsigned class)
{
    struct duration_text result;
    char *end = write_milliseconds(result.text, duration_class_start(class));
    *end++ = '-';
    memcpy(write_milliseconds(end, duration_class_start(class + 1)), " ms", sizeof " ms");
    return result;
}

uint32_t duration_class_of_text(const char *text)
{
    for (unsigned class = 0; text && class < CLASSES; class += 1)
        if (strcmp(duration_class_text(class).text, text) == 0)
            return class;
    return NO_INDEX;
}

/* A bin is a duration's first two digits, so it lies within one class. */
static uint64_t bin_start(uint64_t duration)
{
    uint64_t unit = 1;
    while (duration / unit >= 100)
        unit *= 10;
    return duration / unit * unit;
}

void durations_add(struct profile *profile, struct duration_bin more)
{
    more.name = profile_masked_string(profile, more.name);
    if (profile->span_names.count >= MAX_LABEL_VALUES &&
        !word_map_find(&profile->span_names, (uintptr_t)more.name))
        more.name = profile_string(profile, LABEL_OTHER);
    word_map_put(&profile->span_names, (uintptr_t)more.name);
    more.from = bin_start(more.from);
    union word *known =
        word_map_put(&profile->duration_index, hash_pair((uintptr_t)more.name, more.from));
    if (!known->number) {
        vector_push(&profile->durations, (struct duration_bin){more.name, more.from});
        known->number = profile->durations.count;
    }
    struct duration_bin *bin = &profile->durations.items[known->number - 1];
    bin->count = amount_sum(bin->count, more.count);
    bin->total = amount_sum(bin->total, more.total);
    bin->longest = MAX(bin->longest, more.longest);
}

static int compare_bins(const void *first, const void *second)
{
    const struct duration_bin *a = first, *b = second;
    return strcmp(a->name, b->name) ?: COMPARE(a->from, b->from);
}

static int compare_totals(const void *first, const void *second)
{
    const struct span_statistics *a = first, *b = second;
    return COMPARE(b->total, a->total) ?: strcmp(a->name, b->name);
}

/* The mean of the bin that holds the span with this RANK, from 1. */
static uint64_t duration_at(const struct duration_bin *bin, uint64_t rank)
{
    for (; rank > bin->count; bin++)
        rank -= bin->count;
    return bin->total / bin->count;
}

span_statistics_vector durations_statistics(const struct profile *profile)
{
    AUTO_VECTOR VECTOR(struct duration_bin) bins = {0};
    vector_each (bin, &profile->durations)
        if (bin->count)
            vector_push(&bins, *bin);
    vector_sort(&bins, compare_bins);
    span_statistics_vector all = {0};
    for (size_t first = 0, end = 0; first < bins.count; first = end) {
        struct span_statistics one = {bins.items[first].name};
        for (; end < bins.count && bins.items[end].name == one.name; end++) {
            one.count = amount_sum(one.count, bins.items[end].count);
            one.total = amount_sum(one.total, bins.items[end].total);
            one.longest = MAX(one.longest, bins.items[end].longest);
        }
        one.median = duration_at(&bins.items[first], one.count - one.count / 2);
        one.p99 = duration_at(&bins.items[first], one.count - one.count / 100);
        vector_push(&all, one);
    }
    vector_sort(&all, compare_totals);
    return all;
}
