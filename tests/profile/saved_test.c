#include "profile/label.h"
#include "profile/marker.h"
#include "profile/saved.h"
#include "tests/unit.h"
#include "util/file.h"

#define HEAD "{\"format\": \"lisp-perf\", \"version\": 1, \"events\": [{\"name\": \"e\"}], "
#define FUNCTIONS "\"functions\": [{\"name\": \"F\"}], "
#define FRAMES "\"frames\": {\"function\": [0]}, "
#define STACKS "\"stacks\": {\"frame\": [0]}, "
#define TALLIES "\"tallies\": {}"
#define WITH(members) HEAD FUNCTIONS FRAMES STACKS TALLIES ", " members "}"

static struct error *read_text(const char *text, struct profile **profile)
{
    return saved_read(text, strlen(text), profile);
}

static struct error *try_text(const char *text)
{
    AUTO_PROFILE struct profile *profile = NULL;
    return read_text(text, &profile);
}

static char *saved_text(const struct profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    saved_write(profile, out);
    fclose(out);
    return text;
}

static char *fixture_text(void)
{
    struct buffer text = {0};
    CHECK_OK(file_read(unit_source_path("tests/fixtures/saved/version-1.json"), SIZE_MAX, &text));
    return buffer_take(&text);
}

TEST(version_1_fixture_reads_whole_and_gets_labels_from_its_threads)
{
    AUTO_FREE char *text = fixture_text();
    AUTO_PROFILE struct profile *profile = NULL;
    CHECK_OK(read_text(text, &profile));
    CHECK_TEXT(profile->events.items[profile->event].name, "cpu-clock");
    CHECK_EQUAL(profile_total(profile).count, 100);
    CHECK_EQUAL(profile_total(profile).weight, 100000000);
    CHECK_TEXT(profile->functions.items[3].name, "COMMON-LISP:STRING<");
    CHECK_EQUAL(profile->functions.items[4].kind, FUNCTION_GC);
    CHECK_EQUAL(profile->frames.items[8].address, 0xffffffff81000004);
    CHECK_EQUAL(profile->codes.items[0].bytes[7], 0xc3);
    CHECK_EQUAL(profile->codes.items[0].lines[1].line, 5);
    CHECK_EQUAL(profile->spans.items[2].start, 30000000);
    CHECK_TEXT(label_find(profile, profile->tallies.items[2].labels, "thread")->text, "worker");
}

TEST(byte_order_mark_and_crlf_are_accepted)
{
    AUTO_FREE char *text = fixture_text();
    AUTO_BUFFER struct buffer variant = {0};
    buffer_append_text(&variant, "\xef\xbb\xbf");
    for (const char *at = text; *at; at++)
        buffer_printf(&variant, "%s%c", *at == '\n' ? "\r" : "", *at);
    AUTO_PROFILE struct profile *profile = NULL;
    CHECK_OK(read_text(variant.bytes, &profile));
    AUTO_PROFILE struct profile *plain = NULL;
    CHECK_OK(read_text(text, &plain));
    AUTO_FREE char *first = saved_text(profile);
    AUTO_FREE char *second = saved_text(plain);
    CHECK_TEXT(first, second);
}

TEST(labels_events_and_markers_must_refer_to_what_is_there)
{
#define WITH_TALLY(columns) HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"stack\": [0]" columns "}}"
    CHECK_FAILS(try_text(WITH_TALLY(", \"labels\": [0]")), "empty table");
    CHECK_FAILS(try_text(WITH("\"label_sets\": [{\"holder\": 1}]")), "outside 0 to 0");
    CHECK_FAILS(try_text(WITH("\"label_sets\": [{\"holder\": null}]")), "not a whole number");
    CHECK_FAILS(try_text(WITH("\"markers\": [{\"thread\": 0}]")),
                "\"thread\" in row 0 of \"markers\"");
    CHECK_FAILS(try_text(WITH("\"other_tallies\": {\"stack\": [0]}")), "needs a column");
    AUTO_BUFFER struct buffer keys = {0};
    for (int i = 0; i <= MAX_LABEL_KEYS; i++)
        buffer_printf(&keys, "%s{\"%d\": \"\"}", i ? "," : "", i);
    AUTO_FREE char *text = format_string(WITH("\"label_sets\": [%s]"), keys.bytes);
    CHECK_FAILS(try_text(text), "limit of 16 keys");
}

TEST(every_cut_of_a_file_is_refused)
{
    AUTO_FREE char *text = fixture_text();
    struct profile *profile = NULL;
    for (size_t size = 0; size < strlen(text) - 1; size++)
        CHECK_FAILS(saved_read(text, size, &profile), "JSON");
    CHECK(!profile);
}

TEST(equal_rows_are_merged)
{
    AUTO_PROFILE struct profile *profile = NULL;
    CHECK_OK(read_text(HEAD "\"functions\": [{\"name\": \"F\"}, {\"name\": \"F\"}, {\"name\": "
                            "\"G\"}], \"frames\": {\"function\": [0, 1, 2]}, \"stacks\": "
                            "{\"parent\": [-1, -1, 0, 1], \"frame\": [0, 1, 2, 2]}, "
                            "\"tallies\": {\"stack\": [2, 3], \"count\": [3, 4]}, \"new\": 1}",
                       &profile));
    CHECK_EQUAL(profile->functions.count, 2);
    CHECK_EQUAL(profile->stacks.count, 2);
    CHECK_EQUAL(profile->threads.count, 1);
    CHECK_EQUAL(profile->tallies.count, 1);
    const struct tally *tally = profile->tallies.items;
    CHECK_EQUAL(tally->count, 7);
    CHECK_EQUAL(tally->weight, 7);
    CHECK_TEXT(profile->functions.items[profile_stack_function(profile, tally->stack)].name, "G");
}

TEST(later_version_is_refused_by_name)
{
    CHECK_FAILS(try_text("{\"format\": \"lisp-perf\", \"version\": 2}"), "format version 2");
    CHECK_FAILS(try_text("{\"format\": \"lisp-perf\", \"version\": \"1\"}"), "\"version\"");
    CHECK_FAILS(try_text("{\"traceEvents\": []}"), "not a lisp-perf profile");
    CHECK_FAILS(try_text("[]"), "not a lisp-perf profile");
}

TEST(bad_values_are_refused_with_their_place)
{
    static const char *const cases[][2] = {
        {HEAD FUNCTIONS FRAMES TALLIES "}", "\"stacks\" is missing"},
        {HEAD "\"functions\": [{}], " FRAMES STACKS TALLIES "}", "\"name\" in row 0"},
        {HEAD "\"functions\": [1], " FRAMES STACKS TALLIES "}", "other than objects"},
        {HEAD "\"functions\": [], " FRAMES STACKS TALLIES "}", "refers to an empty table"},
        {HEAD "\"functions\": [{\"name\": \"F\", \"kind\": \"c\"}], " FRAMES STACKS TALLIES "}",
         "not one of lisp, foreign"},
        {HEAD FUNCTIONS "\"frames\": {\"function\": [0, 1]}, " STACKS TALLIES "}",
         "\"function\" in row 1 of \"frames\" is 1, outside 0 to 0"},
        {HEAD FUNCTIONS "\"frames\": {\"function\": [0], \"line\": []}, " STACKS TALLIES "}",
         "column \"line\" of 1 rows"},
        {HEAD FUNCTIONS "\"frames\": {\"function\": [0], \"address\": [\"0x1\"]}, " STACKS TALLIES
                        "}",
         "hexadecimal"},
        {HEAD FUNCTIONS FRAMES "\"stacks\": {\"frame\": [0], \"parent\": [0]}, " TALLIES "}",
         "\"parent\" in row 0"},
        {HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"count\": [1]}}", "column \"stack\""},
        {HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"stack\": [0], \"count\": [-1]}}", "is -1"},
        {HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"stack\": [0], \"count\": [0.5]}}",
         "not a whole number"},
        {HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"stack\": [0], \"thread\": [1]}}",
         "\"thread\" in row 0"},
        {HEAD FUNCTIONS FRAMES STACKS "\"tallies\": {\"stack\": [0], \"bucket\": [1]}}",
         "outside 0 to 0"},
        {HEAD FUNCTIONS FRAMES STACKS
         "\"bucket_width\": 1, \"tallies\": {\"stack\": [0], \"bucket\": [128]}}",
         "outside 0 to 127"},
        {WITH("\"event\": 1"), "\"event\" is 1"},
        {WITH("\"command\": 1"), "not a string"},
        {WITH("\"notes\": \"x\""), "not an array"},
        {WITH("\"version\": 1"), "duplicate"},
        {WITH("\"code\": [{\"function\": 0, \"bytes\": \"abc\"}]"), "pairs of hexadecimal"},
        {WITH("\"code\": [{\"function\": 0, \"lines\": [1]}]"), "without a line"},
        {WITH("\"code\": [{\"function\": 0, \"lines\": [2, 1, 1, 1]}]"), "order of offset"},
    };
    CHECK_OK(try_text(WITH("\"event\": 0")));
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_FAILS(try_text(cases[i][0]), cases[i][1]);
}

#define SPANS(thread, depth, start, end)                                                           \
    WITH("\"threads\": [{\"tid\": 1}, {\"tid\": 2}], \"spans\": {\"function\": [0, 0], "           \
         "\"thread\": [" thread "], \"depth\": [" depth "], \"start\": [" start "], "              \
         "\"end\": [" end "]}")

TEST(spans_must_be_in_order_and_nest)
{
    CHECK_OK(try_text(SPANS("0, 0", "0, 1", "1, 1", "9, 9")));
    CHECK_OK(try_text(SPANS("0, 1", "0, 0", "5, 1", "9, 9")));
    CHECK_FAILS(try_text(SPANS("1, 0", "0, 0", "1, 1", "9, 9")), "out of order");
    CHECK_FAILS(try_text(SPANS("0, 0", "0, 1", "2, 1", "9, 9")), "out of order");
    CHECK_FAILS(try_text(SPANS("0, 0", "0, 2", "1, 2", "9, 8")), "skips a level");
    CHECK_FAILS(try_text(SPANS("0, 0", "0, 1", "1, 5", "9, 4")), "before the start");
    CHECK_FAILS(try_text(SPANS("0, 0", "0, 0", "1, 2", "8, 9")), "end of the previous call");
    CHECK_FAILS(try_text(SPANS("0, 0", "0, 1", "1, 2", "8, 9")), "end of the caller");
}

TEST(deep_nesting_is_a_stated_limit)
{
    enum { DEPTH = 100000 };
    AUTO_FREE char *text = allocate(DEPTH + 1, 1);
    memset(text, '[', DEPTH);
    CHECK_FAILS(try_text(text), "nests more than");
}

static uint32_t below(uint64_t *seed, size_t limit)
{
    return (uint32_t)(unit_random(seed) % limit);
}

static const char *random_text(struct profile *profile, uint64_t *seed)
{
    static const char *const pieces[] = {"A", "</script>", "<!--", "\"",       "\\", "\n",
                                         "λ", "\xff",      "\x1b", "\xc2\x9b", "😀",  "(LAMBDA "};
    AUTO_BUFFER struct buffer text = {0};
    for (uint32_t count = below(seed, 4); count; count--)
        buffer_append_text(&text, pieces[below(seed, COUNT_OF(pieces))]);
    return profile_string(profile, buffer_text(&text));
}

static void add_random_sample(struct profile *profile, uint64_t *seed)
{
    struct function function = {.name = random_text(profile, seed),
                                .kind = below(seed, FUNCTION_KINDS),
                                .module = random_text(profile, seed),
                                .file = random_text(profile, seed),
                                .line = below(seed, 3),
                                .form = below(seed, 3)};
    struct frame frame = {.function = profile_function(profile, &function),
                          .code = NO_INDEX,
                          .offset = (uint32_t)unit_random(seed),
                          .line = below(seed, 100),
                          .address = unit_random(seed),
                          .is_inlined = below(seed, 2)};
    if (below(seed, 2)) {
        uint64_t bytes = unit_random(seed);
        struct code_line line = {below(seed, 9), below(seed, 9)};
        frame.code = profile_add_code(
            profile, &(struct code){frame.function, unit_random(seed), (const uint8_t *)&bytes,
                                    below(seed, 9), &line, below(seed, 2)});
    }
    uint32_t parent = below(seed, profile->stacks.count + 1) - 1;
    struct tally tally = {
        .stack = profile_stack(profile, parent, profile_frame(profile, &frame)),
        .thread = profile_thread(profile, -1, (int32_t)below(seed, 3), random_text(profile, seed)),
        .bucket = profile_bucket(profile, below(seed, 1000000000)),
        .count = below(seed, 1000),
        .weight = unit_random(seed) >> below(seed, 64),
    };
    for (uint32_t count = below(seed, 4); count; count--) {
        const char *key = (const char *[]){"wait", "<\"", "holder"}[below(seed, 3)];
        const char *text = below(seed, 2) ? random_text(profile, seed) : NULL;
        tally.labels = label_add(profile, tally.labels, (struct label){key, text, tally.stack});
    }
    tally.event = below(seed, 2);
    profile_add(profile, &tally);
    marker_add(profile,
               (struct marker){random_text(profile, seed), below(seed, 2) ? tally.thread : NO_INDEX,
                               below(seed, 9), below(seed, 9), below(seed, 2)});
    markers_settle(profile);
}

TEST(save_load_save_gives_the_same_bytes)
{
    for (uint64_t round = 1; round <= 200; round++) {
        uint64_t seed = round;
        AUTO_PROFILE struct profile *profile = profile_create();
        profile->command = random_text(profile, &seed);
        profile->duration = unit_random(&seed);
        profile_note(profile, "%s", random_text(profile, &seed));
        vector_push(&profile->events, (struct profile_event){.name = random_text(profile, &seed),
                                                             .unit = below(&seed, 3),
                                                             .lost = unit_random(&seed)});
        vector_push(&profile->events, (struct profile_event){profile_string(profile, "other")});
        profile->event = below(&seed, 2);
        for (uint32_t count = below(&seed, 40); count; count--)
            add_random_sample(profile, &seed);

        AUTO_FREE char *first = saved_text(profile);
        CHECK(!strchr(first, '<'));
        AUTO_PROFILE struct profile *loaded = NULL;
        CHECK_OK(read_text(first, &loaded));
        CHECK_EQUAL(profile_total(loaded).weight, profile_total(profile).weight);
        for (size_t i = 0; i < profile->functions.count; i++)
            CHECK_TEXT(loaded->functions.items[i].name, profile->functions.items[i].name);
        AUTO_FREE char *second = saved_text(loaded);
        CHECK_TEXT(second, first);
    }
}
