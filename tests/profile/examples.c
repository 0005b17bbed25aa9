#include "tests/profile/examples.h"

#include "analysis/owners.h"
#include "profile/saved.h"
#include "record/roles.h"
#include "util/clock.h"

enum { FUNCTIONS = 6, STACKS = 60, TALLIES = 80, THREADS = 3, SPANS = 20 };

struct error *example_read(const struct reader *reader, const void *bytes, size_t size,
                           struct profile **profile)
{
    AUTO_STREAM struct stream stream = stream_of(-1, bytes, size);
    TRY(stream_unpack(&stream));
    TRY(reader->read(&stream, &(struct read_options){0}, profile));
    roles_assign(*profile);
    owners_assign(*profile, NULL);
    return NULL;
}

struct profile *example_of(const char *folded)
{
    struct profile *profile = NULL;
    CHECK_OK(example_read(&reader_folded, folded, strlen(folded), &profile));
    return profile;
}

static void add_random_stacks(struct profile *profile, uint64_t *state)
{
    static const char *const names[FUNCTIONS] = {"APP::A", "APP::B", "APP::C",
                                                 "LIB:D",  "LIB:E",  "LIB::F"};
    for (size_t i = 0; i < FUNCTIONS; i++)
        profile_function(profile, &(struct function){.name = names[i]});
    for (size_t i = 0; i < STACKS; i++) {
        struct frame frame = {i % FUNCTIONS, NO_INDEX, 8 * (unit_random(state) % 3)};
        uint64_t choice = unit_random(state) % (profile->stacks.count + 1);
        profile_stack(profile, choice ? choice - 1 : NO_INDEX, profile_frame(profile, &frame));
    }
}

static void add_random_spans(struct profile *profile, uint32_t thread, uint64_t *state)
{
    AUTO_VECTOR VECTOR(size_t) open = {0};
    for (uint64_t time = 0; time < SPANS || open.count; time++) {
        if (open.count && (time >= SPANS || unit_random(state) % 3 == 0)) {
            profile->spans.items[open.items[--open.count]].end = time;
        } else {
            vector_push(&profile->spans,
                        (struct span){thread, unit_random(state) % FUNCTIONS, open.count, time});
            vector_push(&open, profile->spans.count - 1);
        }
    }
}

struct profile *example_random(uint64_t seed)
{
    uint64_t state = seed + 1;
    struct profile *profile = profile_create();
    profile->duration = SECOND;
    add_random_stacks(profile, &state);
    for (int32_t tid = 1; tid <= THREADS; tid++)
        add_random_spans(profile, profile_thread(profile, 1, tid, "worker"), &state);
    for (size_t i = 0; i < TALLIES; i++) {
        uint64_t count = 1 + unit_random(&state) % 20;
        struct tally tally = {i % profile->stacks.count, unit_random(&state) % THREADS,
                              .bucket = profile_bucket(profile, unit_random(&state) % SECOND),
                              .count = count, .weight = count * (900 + unit_random(&state) % 200)};
        profile_add(profile, &tally);
    }
    vector_push(&profile->events,
                (struct profile_event){profile_string(profile, "cpu-clock"), UNIT_NANOSECONDS,
                                       profile_total(profile).count});
    roles_assign(profile);
    owners_assign(profile, NULL);
    return profile;
}

char *example_written(const struct format *format, const struct profile *profile,
                      const struct format_options *options)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    CHECK_OK(format->write(profile, options ? options : &(struct format_options){0}, out));
    fclose(out);
    return text;
}

void example_check(struct profile *profile, const char *folded)
{
    AUTO_FREE char *text = example_written(&format_folded, profile, NULL);
    profile_destroy(profile);
    CHECK_TEXT(text, folded);
}

void example_check_sound(const struct profile *profile)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    saved_write(profile, out);
    fclose(out);
    AUTO_PROFILE struct profile *again = NULL;
    CHECK_OK(saved_read(text, size, &again));
    CHECK_EQUAL(again->spans.count, profile->spans.count);
}
