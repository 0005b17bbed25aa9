#include "analysis/measure.h"
#include "profile/event.h"
#include "tests/profile/examples.h"

/* PROFILES is JSON with single quotes. The frames are a, b, and another b. */
static struct error *read_profiles(const char *profiles, struct profile **profile)
{
    AUTO_FREE char *text = format_string(
        "{'profiles':[%s],'shared':{'frames':[{'name':'a'},{'name':'b','file':'x.py','line':3},"
        "{'name':'b','file':'y.py'}]}}",
        profiles);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    CHECK(reader_speedscope.recognizes(text, strlen(text)));
    return example_read(&reader_speedscope, text, strlen(text), profile);
}

static struct profile *profile_of(const char *profiles)
{
    struct profile *profile = NULL;
    CHECK_OK(read_profiles(profiles, &profile));
    example_check_sound(profile);
    return profile;
}

#define SAMPLED(unit, samples, weights)                                                            \
    "{'type':'sampled','name':'w 1','unit':'" unit "','samples':" samples ",'weights':" weights "}"
#define EVENTED(unit, events) "{'type':'evented','unit':'" unit "','events':[" events "]}"
#define EVENT(type, frame, at) "{'type':'" #type "','frame':" #frame ",'at':" #at "}"

TEST(samples_keep_their_weights_in_any_unit)
{
    example_check(profile_of(SAMPLED("seconds", "[[0,1],[0],[]]", "[0.25,0.5,1e-6]") "," SAMPLED(
                      "milliseconds", "[[0]]", "[1.5]")),
                  "a 501500000\na;b 250000000\n[unknown] 1000\n");
    example_check(profile_of(SAMPLED("none", "[[0],[1]]", "[3,0.5]")), "a 3000\nb 500\n");
}

TEST(each_profile_is_a_thread_and_each_unit_an_event)
{
    AUTO_PROFILE struct profile *profile =
        profile_of(SAMPLED("none", "[[1]]", "[3]") "," SAMPLED("bytes", "[[2]]", "[64]"));
    CHECK_EQUAL(profile->functions.count, 3);
    CHECK_EQUAL(profile->threads.count, 2);
    CHECK_TEXT(profile->threads.items[1].name, "w 1");
    CHECK_EQUAL(profile_total(profile).weight, 3);
    CHECK_OK(event_choose(profile, "alloc"));
    CHECK_EQUAL(measure_event(profile)->unit, UNIT_BYTES);
    CHECK_EQUAL(profile_total(profile).weight, 64);
}

TEST(time_between_events_goes_to_the_innermost_frame)
{
    struct profile *profile = profile_of(EVENTED(
        "milliseconds", EVENT(O, 0, 100) "," EVENT(O, 1, 102) "," EVENT(C, 1, 109) "," EVENT(
                            C, 0, 110) "," EVENT(O, 1, 200) "," EVENT(C, 1, 205)));
    CHECK_EQUAL(profile_total(profile).weight, 15000000);
    CHECK_EQUAL(profile->spans.count, 3);
    CHECK_EQUAL(profile->duration, 105000000);
    example_check(profile, "a 3\na;b 7\nb 5\n");
}

TEST(a_damaged_file_is_refused)
{
    static const char *const cases[][2] = {
        {SAMPLED("none", "[[3]]", "[1]"), "profile 0: sample 0: a frame is not one of the 3"},
        {SAMPLED("none", "[[0]]", "[-1]"), "negative"},
        {SAMPLED("none", "[[0]]", "[]"), "1 samples and 0 weights"},
        {SAMPLED("seconds", "[[0]]", "[1e300]"), "add up to more"},
        {SAMPLED("hours", "[]", "[]"), "unit"},
        {EVENTED("none", EVENT(O, 0, 1)), "still open"},
        {EVENTED("none", EVENT(O, 0, 1) "," EVENT(C, 1, 2)), "event 1: it closes a frame"},
        {EVENTED("none", EVENT(O, 0, 2) "," EVENT(C, 0, 1)), "earlier"},
        {"{'type':'pie'}", "neither"},
        {"{", "bad JSON"},
        {"{'name':'\\u0000'}", "holds a NUL"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_FAILS(read_profiles(cases[i][0], &(struct profile *){NULL}), cases[i][1]);
}
