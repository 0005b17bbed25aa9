#include "cli/fleet/parts.h"

#include "profile/label.h"
#include "report/read/reader.h"
#include "tests/unit.h"
#include "util/clock.h"
#include "util/text.h"

#define NOON UINT64_C(1769860800000)
#define MINUTE UINT64_C(60000)

enum { PERIOD = 1000 };

static struct profile *period(const char *event, uint64_t started)
{
    struct profile *profile = profile_create();
    vector_push(&profile->events, (struct profile_event){profile_string(profile, event)});
    profile->started = started;
    profile->duration = 10 * SECOND;
    return profile;
}

static uint32_t call(struct profile *profile, uint32_t caller, const char *ending, size_t number)
{
    AUTO_FREE char *name = format_string("%zu%s", number, ending);
    return profile_stack(profile, caller, profile_named_frame(profile, name, FUNCTION_LISP));
}

static void sample(struct profile *profile, uint32_t stack, int32_t tid, const char *thread,
                   uint64_t count)
{
    profile_add(profile,
                &(struct tally){stack, profile_thread(profile, 1, tid, thread),
                                label_add_thread(profile, 0, thread), 0, 0, count, count * PERIOD});
}

typedef VECTOR(struct profile *) profiles;

static void profiles_deinit(profiles *parts)
{
    vector_each (part, parts)
        profile_destroy(*part);
    vector_deinit(parts);
}

#define AUTO_PARTS CLEANUP(profiles_deinit)

/* Reads the parts back, and checks what must hold for every period. */
static profiles pushed(const struct profile *profile, struct parts_history *history)
{
    struct parcel *first;
    CHECK_OK(parts_create(profile, &(struct format_options){0},
                          history ?: &(struct parts_history){0}, &first));
    CHECK(first);
    profiles parts = {0};
    struct amount total = {0};
    uint64_t duration = 0;
    for (const struct parcel *parcel = first; parcel; parcel = parcel->next) {
        AUTO_STREAM struct stream stream = stream_of(-1, parcel->bytes, parcel->size);
        CHECK_OK(stream_unpack(&stream));
        CHECK_OK(stream_fill_whole(&stream));
        CHECK_EQUAL(part_size(parcel), stream_size(&stream));
        CHECK(part_size(parcel) <= 1 << 20);
        struct profile *part;
        CHECK_OK(reader_pprof.read(&stream, &(struct read_options){0}, &part));
        CHECK(part->tallies.count <= 16000);
        CHECK(!parts.count || part->started > (*vector_last(&parts))->started);
        amount_add(&total, profile_total(part));
        duration += part->duration;
        vector_push(&parts, part);
    }
    parcel_destroy(first);
    CHECK_EQUAL(total.count, profile_total(profile).count);
    CHECK_EQUAL(total.weight, profile_total(profile).weight);
    CHECK_EQUAL(duration, profile->duration);
    return parts;
}

/* The number that starts the name of the innermost function. */
static uint64_t number_at(const struct profile *profile, uint32_t stack)
{
    return strtoull(profile_function_at(profile, stack)->name, NULL, 10);
}

static void check_counts_are_names(const profiles *parts)
{
    vector_each (part, parts)
        vector_each (tally, &(*part)->tallies)
            CHECK_EQUAL(tally->count, number_at(*part, tally->stack));
}

static char *repeated(const char *text, size_t count)
{
    struct buffer result = {0};
    while (count--)
        buffer_append_text(&result, text);
    return buffer_take(&result);
}

static uint64_t count_of_group(const struct profile *part, const char *group)
{
    uint64_t count = 0;
    vector_each (tally, &part->tallies)
        if (strcmp(label_find(part, tally->labels, LABEL_THREAD)->text, group) == 0)
            count += tally->count;
    return count;
}

TEST(an_idle_period_is_one_part)
{
    AUTO_PROFILE struct profile *profile = period("cycles", NOON);
    struct parcel *first;
    CHECK_OK(
        parts_create(profile, &(struct format_options){0}, &(struct parts_history){0}, &first));
    CHECK(first->from == NOON && !first->next);
    parcel_destroy(first);
}

TEST(more_than_16000_stacks_are_split)
{
    for (size_t stacks = 16000; stacks <= 16001; stacks++) {
        AUTO_PROFILE struct profile *profile = period("cycles", NOON);
        for (size_t i = 0; i < stacks; i++) {
            size_t leaf = 1 + i % 100;
            sample(profile, call(profile, call(profile, NO_INDEX, "A", i / 100), "B", leaf), 1, "",
                   leaf);
        }
        AUTO_PARTS profiles parts = pushed(profile, NULL);
        CHECK_EQUAL(parts.count, stacks - 15999);
        check_counts_are_names(&parts);
    }
}

TEST(a_large_period_is_split_even_if_its_bytes_are_in_a_few_stacks)
{
    AUTO_PROFILE struct profile *profile = period("cycles", NOON);
    AUTO_FREE char *name = repeated("X", 10000);
    for (size_t i = 1; i <= 5000; i++)
        sample(profile, call(profile, NO_INDEX, i <= 450 ? name : "Y", i), 1, "", i);
    AUTO_PARTS profiles parts = pushed(profile, NULL);
    CHECK(parts.count > 4);
    check_counts_are_names(&parts);
}

TEST(threads_of_a_group_and_places_on_a_line_are_one_sample)
{
    AUTO_PROFILE struct profile *profile = period("cycles", NOON);
    uint32_t function = profile_stack_function(profile, call(profile, NO_INDEX, "F", 0));
    for (int32_t i = 1; i <= 20000; i++) {
        struct frame frame = {function, NO_INDEX, (uint32_t)i, 7 + i % 2, (uint64_t)i};
        AUTO_FREE char *name = format_string("worker-%d", i);
        sample(profile, profile_stack(profile, NO_INDEX, profile_frame(profile, &frame)), i, name,
               1);
    }
    AUTO_PARTS profiles parts = pushed(profile, NULL);
    CHECK_EQUAL(parts.items[0]->tallies.count, 2);
    CHECK_EQUAL(count_of_group(parts.items[0], "worker-*"), 20000);
    CHECK_EQUAL(parts.items[0]->threads.items[0].tid, 0);
}

TEST(a_deep_stack_loses_its_middle)
{
    static const size_t depths[][2] = {{1000, 1000}, {1001, 999}, {5000, 999}};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        AUTO_PROFILE struct profile *profile = period("cycles", NOON);
        uint32_t stack = NO_INDEX;
        for (size_t depth = 1; depth <= depths[i][0]; depth++)
            stack = call(profile, stack, "F", depth);
        sample(profile, stack, 1, "", 1);
        AUTO_PARTS profiles parts = pushed(profile, NULL);
        const struct profile *part = parts.items[0];
        size_t depth = 0, expected = depths[i][0];
        for (stack = part->tallies.items[0].stack; stack != NO_INDEX;
             stack = part->stacks.items[stack].parent, depth++) {
            if (strcmp(profile_function_at(part, stack)->name, NAME_TRUNCATED) == 0)
                expected = 499;
            else
                CHECK_EQUAL(number_at(part, stack), expected--);
        }
        CHECK_EQUAL(expected, 0);
        CHECK_EQUAL(depth, depths[i][1]);
    }
}

TEST(the_longest_names_and_labels_fit)
{
    AUTO_PROFILE struct profile *profile = period("cycles", NOON);
    AUTO_FREE char *name = repeated("𝛌", 20000);
    uint32_t stack = NO_INDEX;
    for (size_t depth = 1; depth <= 40; depth++)
        stack = call(profile, stack, name, depth);
    sample(profile, stack, 1, name, 40);
    AUTO_PARTS profiles parts = pushed(profile, NULL);
    check_counts_are_names(&parts);
    const struct profile *part = parts.items[0];
    vector_each (function, &part->functions)
        CHECK(strlen(function->name) <= 65535);
    CHECK(strlen(label_find(part, part->tallies.items[0].labels, LABEL_THREAD)->text) <= 2048);
}

TEST(an_event_s_name_is_one_word)
{
    static const char *const names[][2] = {{"page-faults", "page_faults"},
                                           {"cache-misses:u", "cache_misses_u"},
                                           {"task-clock", "cpu"}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_PROFILE struct profile *profile = period(names[i][0], NOON);
        sample(profile, call(profile, NO_INDEX, "F", 1), 1, "", 1);
        AUTO_PARTS profiles parts = pushed(profile, NULL);
        CHECK_TEXT(parts.items[0]->events.items[0].name, names[i][1]);
    }
}

/* 150 groups, named PREFIX and two letters, of which the last 100 are heavier. */
static profiles push_groups(struct parts_history *history, char prefix, uint64_t started)
{
    AUTO_PROFILE struct profile *profile = period("cycles", started);
    for (int32_t i = 0; i < 150; i++) {
        char name[] = {prefix, (char)('a' + i / 10), (char)('a' + i % 10), '\0'};
        sample(profile, call(profile, NO_INDEX, "F", 0), 1 + i, name, i < 50 ? 1 : 2);
    }
    return pushed(profile, history);
}

TEST(the_heaviest_100_groups_have_series_until_the_server_forgets_them)
{
    static const struct {
        char prefix;
        uint64_t minute, others;
    } periods[] = {{'x', 0, 50}, {'y', 1, 250}, {'x', 9, 50}, {'y', 19, 250}, {'y', 21, 50}};
    struct parts_history history = {0};
    for (size_t i = 0; i < COUNT_OF(periods); i++) {
        AUTO_PARTS profiles parts =
            push_groups(&history, periods[i].prefix, NOON + periods[i].minute * MINUTE);
        CHECK_EQUAL(count_of_group(parts.items[0], LABEL_OTHER), periods[i].others);
    }
}

static uint64_t time_given(struct parts_history *history, uint64_t started, uint64_t milliseconds)
{
    AUTO_PROFILE struct profile *profile = period("cycles", started);
    profile->duration = milliseconds * MILLISECOND;
    sample(profile, call(profile, NO_INDEX, "F", 1), 1, "", 1);
    AUTO_PARTS profiles parts = pushed(profile, history);
    return parts.items[0]->started;
}

TEST(a_period_s_time_is_neither_taken_nor_too_old)
{
    struct parts_history history = {0};
    CHECK_EQUAL(time_given(&history, NOON, 0), NOON);
    CHECK_EQUAL(time_given(&history, NOON, MINUTE), NOON + 1);
    CHECK_EQUAL(time_given(&history, NOON + MINUTE, 120 * MINUTE), NOON + 91 * MINUTE);
    CHECK_EQUAL(time_given(&history, NOON, MINUTE), NOON); /* the clock was set back */
}
