#include "analysis/measure.h"
#include "profile/event.h"
#include "report/pprof_fields.h"
#include "tests/profile/examples.h"
#include "util/protobuf.h"

enum { EMPTY, OBJECTS, COUNT, SPACE, BYTES, OUTER, INNER, LIBRARY };

/* Appends a message of numbers. PAIRS are fields and their values, and end with 0. */
static void append_numbers(struct buffer *out, unsigned field, const uint64_t *pairs)
{
    AUTO_BUFFER struct buffer message = {0};
    for (; *pairs; pairs += 2)
        protobuf_number(&message, (unsigned)pairs[0], pairs[1]);
    protobuf_nest(out, field, &message);
}

#define MESSAGE(out, field, ...) append_numbers(out, field, (const uint64_t[]){__VA_ARGS__, 0})

/* All but the samples. Location 70 is "inner", INLINED times inside "outer"; 80 has no name. */
static struct buffer heap_profile(size_t inlined)
{
    static const char *const strings[] = {"",      "inuse_objects", "count", "inuse_space",
                                          "bytes", "outer",         "inner", "/lib/libm.so"};
    struct buffer file = {0};
    MESSAGE(&file, PROFILE_SAMPLE_TYPE, VALUE_TYPE_TYPE, OBJECTS, VALUE_TYPE_UNIT, COUNT);
    MESSAGE(&file, PROFILE_SAMPLE_TYPE, VALUE_TYPE_TYPE, SPACE, VALUE_TYPE_UNIT, BYTES);
    AUTO_BUFFER struct buffer location = {0};
    protobuf_number(&location, LOCATION_ID, 70);
    while (inlined--)
        MESSAGE(&location, LOCATION_LINE, LINE_FUNCTION_ID, 2, LINE_LINE, 12);
    MESSAGE(&location, LOCATION_LINE, LINE_FUNCTION_ID, 1);
    protobuf_nest(&file, PROFILE_LOCATION, &location);
    MESSAGE(&file, PROFILE_LOCATION, LOCATION_ID, 80, LOCATION_MAPPING_ID, 5);
    MESSAGE(&file, PROFILE_MAPPING, MAPPING_ID, 5, MAPPING_FILENAME, LIBRARY);
    MESSAGE(&file, PROFILE_FUNCTION, FUNCTION_ID, 1, FUNCTION_NAME, OUTER);
    MESSAGE(&file, PROFILE_FUNCTION, FUNCTION_ID, 2, FUNCTION_SYSTEM_NAME, INNER);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        protobuf_bytes(&file, PROFILE_STRING_TABLE, strings[i], strlen(strings[i]));
    return file;
}

static struct error *read_file(const struct buffer *file, struct profile **profile)
{
    return example_read(&reader_pprof, file->bytes, file->size, profile);
}

TEST(each_type_of_sample_is_an_event_and_the_last_is_shown)
{
    AUTO_BUFFER struct buffer file = heap_profile(1);
    MESSAGE(&file, PROFILE_SAMPLE, SAMPLE_LOCATION_ID, 80, SAMPLE_LOCATION_ID, 70, SAMPLE_VALUE, 3,
            SAMPLE_VALUE, 48);
    MESSAGE(&file, PROFILE_SAMPLE, SAMPLE_VALUE, 1, SAMPLE_VALUE, 4096);
    CHECK(reader_pprof.recognizes(file.bytes, file.size));
    struct profile *profile = NULL;
    CHECK_OK(read_file(&file, &profile));
    example_check_sound(profile);
    CHECK_TEXT(measure_event(profile)->name, "inuse_space");
    CHECK_EQUAL(profile_total(profile).count, 4);
    CHECK(profile->frames.items[0].is_inlined && !profile->frames.items[1].is_inlined);
    example_check(profile, "[unknown] 4096\nouter;inner;[libm.so] 48\n");

    protobuf_number(&file, PROFILE_DEFAULT_SAMPLE_TYPE, OBJECTS);
    CHECK_OK(read_file(&file, &profile));
    example_check(profile, "outer;inner;[libm.so] 3\n[unknown] 1\n");
}

TEST(a_damaged_sample_is_refused)
{
    static const struct {
        uint64_t pairs[7];
        const char *problem;
    } cases[] = {
        {{SAMPLE_LOCATION_ID, 9, SAMPLE_VALUE, 1, SAMPLE_VALUE, 1}, "no location 9"},
        {{SAMPLE_VALUE, 1}, "1 values, and there are 2"},
        {{SAMPLE_VALUE, 1, SAMPLE_VALUE, (uint64_t)-5}, "negative"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER struct buffer file = heap_profile(1);
        append_numbers(&file, PROFILE_SAMPLE, cases[i].pairs);
        CHECK_FAILS(read_file(&file, &(struct profile *){NULL}), cases[i].problem);
    }
}

TEST(a_file_that_is_cut_anywhere_is_refused)
{
    AUTO_BUFFER struct buffer file = heap_profile(1);
    while (file.size--)
        CHECK_FAILS(read_file(&file, &(struct profile *){NULL}), "damaged pprof file");
}

TEST(a_small_file_cannot_stand_for_endless_frames)
{
    AUTO_BUFFER struct buffer file = heap_profile(1000);
    for (int i = 0; i < 5000; i++)
        MESSAGE(&file, PROFILE_SAMPLE, SAMPLE_LOCATION_ID, 70, SAMPLE_VALUE, 1, SAMPLE_VALUE, 1);
    CHECK_FAILS(read_file(&file, &(struct profile *){NULL}), "32 frames for each byte");
}

TEST(text_is_not_taken_for_pprof)
{
    static const char text[] = "\n\n0123456789\n\n0123456789";
    CHECK(!reader_pprof.recognizes(text, strlen(text)));
}
