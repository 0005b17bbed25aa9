#include "symbols/heap/source.h"
#include "symbols/heap/watch.h"
#include "symbols/lisps.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/reader.h"
#include "tests/symbols/sbcl/model.h"
#include "tests/unit.h"
#include "util/file.h"

#include <unistd.h>

enum { OBJECT_BYTES = 16384 };

struct fixture {
    struct sbcl_model model;
    struct code_source *source;
};

#define FIXTURE CLEANUP(fixture_deinit) struct fixture

static void fixture_open(struct fixture *fixture)
{
    struct lisp_runtime runtime = flat_runtime(&fixture->model.memory);
    fixture->source = heap_source_create(&sbcl_heap_reader, &runtime);
}

static void fixture_init(struct fixture *fixture, const struct model_style *style)
{
    model_init(&fixture->model, style, OBJECT_BYTES);
    fixture_open(fixture);
}

static void fixture_deinit(struct fixture *fixture)
{
    fixture->source->methods->destroy(fixture->source);
    model_deinit(&fixture->model);
}

static void refresh(struct fixture *fixture)
{
    fixture->source->methods->refresh(fixture->source);
}

/* Refreshes, and returns the name for the code object at ADDRESS, "none" or "uncertain". */
static const char *name_at(struct fixture *fixture, uint64_t address, uint64_t time)
{
    refresh(fixture);
    struct code_match match;
    enum code_answer answer =
        fixture->source->methods->find(fixture->source, address + MODEL_BODY, time, &match);
    return answer == CODE_FOUND ? match.function->name : answer == CODE_NONE ? "none" : "uncertain";
}

/* Functions are named by numbers. */
static void define(struct fixture *fixture, uint64_t address, uint64_t number)
{
    model_define(&fixture->model, address, 2 * number);
}

static void count_collection(struct fixture *fixture)
{
    ++*model_variable(&fixture->model, VARIABLE_COLLECTION_COUNT);
    ++*model_word(&fixture->model, FLAT_GENERATIONS + GENERATION_COLLECTIONS_OFFSET);
}

TEST(a_function_has_its_source_and_bytes_wherever_tags_and_slots_are)
{
    for (const struct model_style *style = model_styles; style < model_styles + STYLE_COUNT;
         style++) {
        FIXTURE fixture;
        fixture_init(&fixture, style);
        struct code_source *source = fixture.source;
        struct code_match match;
        CHECK_EQUAL(source->methods->find(source, MODEL_CORE_TEXT + MODEL_BODY, ANY_TIME, &match),
                    CODE_FOUND);
        const struct code_function *function = match.function;
        CHECK_TEXT(function->name, "COMMON-LISP:LISP-IMPLEMENTATION-VERSION");
        CHECK_TEXT(function->file, "/model[1].lisp");
        CHECK_EQUAL(function->place.toplevel, 501);
        CHECK_EQUAL(function->place_count, 1);
        CHECK_EQUAL(function->places[0].place.form, 3);
        CHECK_EQUAL(function->bytes[MODEL_CORE_TEXT + MODEL_BODY - match.start],
                    model_widetag(&fixture.model, WIDETAG_SIMPLE_FUN));
        CHECK_EQUAL(match.until, FOREVER);
        CHECK_TEXT(source->implementation, "SBCL 9.9.9");
        CHECK_TEXT(source->methods->thread_name(source, MODEL_THREAD_ID, 0).text, "model thread");
        /* The filler before it is stepped over. */
        uint64_t page = fixture.model.dynamic_space;
        model_set_page(&fixture.model, 0, 0, 2);
        model_erase(&fixture.model, page);
        define(&fixture, page + MODEL_CODE_BYTES, 7);
        CHECK_TEXT(name_at(&fixture, page + MODEL_CODE_BYTES, clock_now()), "7");
    }
}

TEST(a_successor_at_the_same_address_does_not_get_the_sample)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    define(&fixture, MODEL_TEXT, 1);
    uint64_t time = clock_now();
    count_collection(&fixture);
    define(&fixture, MODEL_TEXT, 2);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, time), "uncertain");
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, clock_now()), "2");
}

TEST(immobile_code_older_than_the_sample_is_named_after_any_collections)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    define(&fixture, MODEL_TEXT, 1);
    refresh(&fixture);
    uint64_t time = clock_now();
    count_collection(&fixture);
    count_collection(&fixture);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, time), "1");
}

TEST(code_that_has_died_keeps_the_samples_from_before)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    define(&fixture, MODEL_TEXT, 1);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, clock_now()), "1");
    uint64_t time = clock_now();
    count_collection(&fixture);
    model_erase(&fixture.model, MODEL_TEXT);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, time), "1");
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, clock_now()), "none");
}

TEST(a_young_collection_casts_doubt_only_on_young_code)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    uint64_t young = fixture.model.dynamic_space, old = young + MODEL_PAGE_BYTES;
    model_set_page(&fixture.model, 0, 0, 1);
    model_set_page(&fixture.model, 1, 2, 1);
    define(&fixture, young, 1);
    define(&fixture, old, 2);
    uint64_t time = clock_now();
    count_collection(&fixture);
    CHECK_TEXT(name_at(&fixture, young, time), "uncertain");
    CHECK_TEXT(name_at(&fixture, old, time), "2");
}

TEST(old_code_that_was_seen_before_is_known_during_a_later_collection)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    uint64_t old = fixture.model.dynamic_space;
    model_set_page(&fixture.model, 0, 2, 1);
    define(&fixture, old, 1);
    CHECK_TEXT(name_at(&fixture, old, clock_now()), "1");
    count_collection(&fixture);
    refresh(&fixture);
    count_collection(&fixture);
    *model_variable(&fixture.model, VARIABLE_IS_COLLECTING) = true;
    refresh(&fixture);
    CHECK_TEXT(name_at(&fixture, old, clock_now()), "1");
}

TEST(during_a_collection_samples_wait_and_only_the_core_is_read)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    define(&fixture, MODEL_TEXT, 1);
    uint64_t time = clock_now();
    count_collection(&fixture);
    *model_variable(&fixture.model, VARIABLE_IS_COLLECTING) = true;
    refresh(&fixture);
    CHECK(fixture.source->methods->horizon(fixture.source) < time);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, time), "uncertain");
    CHECK_TEXT(name_at(&fixture, MODEL_CORE_TEXT, time), "COMMON-LISP:LISP-IMPLEMENTATION-VERSION");
    *model_variable(&fixture.model, VARIABLE_IS_COLLECTING) = false;
    refresh(&fixture);
    CHECK_EQUAL(fixture.source->methods->horizon(fixture.source), FOREVER);
}

TEST(nothing_is_read_once_the_core_is_being_saved)
{
    FIXTURE fixture;
    FIXTURE early;
    fixture_init(&fixture, model_styles);
    *model_variable(&fixture.model, VARIABLE_IS_SAVING) = 1;
    CHECK_TEXT(name_at(&fixture, MODEL_CORE_TEXT, clock_now()), "uncertain");
    fixture_init(&early, &model_styles[STYLE_EARLY]);
    *model_word(&early.model, MODEL_CORE_BYTES) = 0;
    CHECK_TEXT(name_at(&early, MODEL_CORE_TEXT, clock_now()), "uncertain");
}

TEST(the_vector_through_which_c_calls_back_is_named)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    uint64_t vector = model_reserve(&fixture.model, 2 * MODEL_CODE_BYTES);
    model_word(&fixture.model, vector)[0] = model_widetag(&fixture.model, WIDETAG_UNSIGNED_8);
    model_word(&fixture.model, vector)[VECTOR_LENGTH_WORD] = 2 * MODEL_BODY;
    *model_variable(&fixture.model, VARIABLE_STATIC_END) = fixture.model.next_object;
    CHECK_TEXT(name_at(&fixture, vector, clock_now()), "[callback trampoline]");
    CHECK_TEXT(name_at(&fixture, vector + MODEL_BODY, clock_now()), "none");
}

TEST(a_circular_name_is_not_given)
{
    FIXTURE fixture;
    fixture_init(&fixture, model_styles);
    lisp_object circle = fixture.model.next_object | LOWTAG_LIST;
    model_define(&fixture.model, MODEL_TEXT, model_cons(&fixture.model, 2, circle));
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, clock_now()), "uncertain");
}

TEST(an_image_that_is_still_loading_is_read_later)
{
    FIXTURE fixture;
    model_init(&fixture.model, model_styles, OBJECT_BYTES);
    uint64_t *variable = model_variable(&fixture.model, VARIABLE_PACKAGES), packages = *variable;
    *variable = 0;
    fixture_open(&fixture);
    CHECK_TEXT(name_at(&fixture, MODEL_CORE_TEXT, clock_now()), "none");
    *variable = packages;
    CHECK(fixture.source->methods->refresh(fixture.source));
    CHECK_TEXT(name_at(&fixture, MODEL_CORE_TEXT, clock_now()),
               "COMMON-LISP:LISP-IMPLEMENTATION-VERSION");
    CHECK(!fixture.source->warning);
}

static void check_is_refused(struct fixture *fixture)
{
    fixture_open(fixture);
    for (uint64_t end = clock_now() + 60 * SECOND;
         !fixture->source->warning && clock_now() < end;) {
        usleep(1000);
        refresh(fixture);
    }
    const char *warning = fixture->source->warning;
    CHECK(warning && strstr(warning, "SBCL 9.9.9") && strstr(warning, "(lisp-perf:start-agent)"));
    CHECK_TEXT(name_at(fixture, MODEL_CORE_TEXT, clock_now()), "uncertain");
}

TEST(an_image_that_contradicts_an_assumption_gives_its_version_and_the_remedy)
{
    struct model_style style = model_styles[STYLE_PACKED];
    style.fixnum_tag_bits = 3;
    FIXTURE fixture;
    model_init(&fixture.model, &style, OBJECT_BYTES);
    check_is_refused(&fixture);
}

TEST(an_image_whose_tags_moved_and_that_does_not_say_so_is_refused)
{
    struct model_style style = model_styles[STYLE_SHAKEN];
    style.tag_rotation = 1;
    FIXTURE fixture;
    model_init(&fixture.model, &style, OBJECT_BYTES);
    check_is_refused(&fixture);
}

TEST(an_image_in_which_a_known_function_gets_another_name_is_refused)
{
    FIXTURE fixture;
    model_init(&fixture.model, model_styles, OBJECT_BYTES);
    define(&fixture, MODEL_CORE_TEXT, 1);
    *model_word(&fixture.model, MODEL_CORE_TEXT + MODEL_BODY) =
        model_widetag(&fixture.model, WIDETAG_SIMPLE_FUN);
    check_is_refused(&fixture);
}

TEST(a_release_that_is_too_old_is_told_the_oldest_and_not_the_agent)
{
    FIXTURE fixture;
    model_init(&fixture.model, model_styles, OBJECT_BYTES);
    struct lisp_runtime runtime = flat_runtime(&fixture.model.memory);
    strcpy(runtime.version, "1.5.4");
    fixture.source = heap_source_create(&sbcl_heap_reader, &runtime);
    CHECK_TEXT(fixture.source->warning,
               "this SBCL 1.5.4 is too old for lisp-perf, so its functions "
               "have no names; run the program on SBCL 2.0.1 or later");
    CHECK_TEXT(name_at(&fixture, MODEL_CORE_TEXT, clock_now()), "uncertain");
}

TEST(serials_that_have_started_over_tell_no_code_from_another)
{
    FIXTURE fixture;
    fixture_init(&fixture, &model_styles[STYLE_EARLY]);
    define(&fixture, MODEL_TEXT, 1);
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT, clock_now()), "1");
    uint64_t *next =
        model_word(&fixture.model, object_address(fixture.model.serial_symbol)) + SYMBOL_VALUE_WORD;
    *next -= 2;
    define(&fixture, MODEL_TEXT + MODEL_CODE_BYTES, 2);
    *next += 2 << 18;
    CHECK_TEXT(name_at(&fixture, MODEL_TEXT + MODEL_CODE_BYTES, clock_now()), "2");
}

TEST(under_the_mark_region_collector_dead_code_between_the_living_has_no_name)
{
    FIXTURE fixture;
    struct sbcl_model *model = &fixture.model;
    model_init(model, &model_styles[STYLE_PACKED], OBJECT_BYTES);
    *model_word(model, FLAT_MISSING) = 1 << VARIABLE_TEXT_PAGES;
    uint64_t starts = *model_variable(model, VARIABLE_OBJECT_STARTS) = model_reserve(model, 16);
    uint64_t lines = *model_variable(model, VARIABLE_LINES) = model_reserve(model, 16);
    fixture_open(&fixture);
    model_set_page(model, 0, 0, 1);
    /* Each takes a line: one that was marked, one that is dead, and one on a fresh line. */
    for (uint64_t i = 0; i < 3; i++)
        define(&fixture, model->dynamic_space + i * MODEL_CODE_BYTES, i);
    *model_word(model, starts) = 1;
    *model_word(model, lines) = 0x210001;
    CHECK_TEXT(name_at(&fixture, model->dynamic_space, clock_now()), "0");
    CHECK_TEXT(name_at(&fixture, model->dynamic_space + MODEL_CODE_BYTES, clock_now()), "none");
    CHECK_TEXT(name_at(&fixture, model->dynamic_space + 2 * MODEL_CODE_BYTES, clock_now()), "2");
}

TEST(another_program_is_no_source)
{
    const struct lisp *lisp;
    struct lisp_runtime runtime;
    CHECK_OK(lisp_open_runtime(&known_lisps, getpid(), &lisp, &runtime));
    CHECK(!lisp);
}

/* A seed that the reader refuses would leave the fuzzer with nearly nothing to try. */
TEST(each_style_has_a_seed_that_loads)
{
    for (const struct model_style *style = model_styles; style < model_styles + STYLE_COUNT;
         style++) {
        AUTO_FREE char *path = format_string("tests/fixtures/fuzz/sbcl_heap/%s", style->name);
        AUTO_BUFFER struct buffer seed = {0};
        CHECK_OK(file_read(unit_source_path(path), FLAT_SIZE, &seed));
        struct flat_memory memory = {(const uint8_t *)seed.bytes, seed.size};
        struct lisp_runtime runtime = flat_runtime(&memory);
        CLEANUP(watch_deinit) struct heap_watch watch;
        watch_init(&watch, &sbcl_heap_reader, &runtime);
        watch_update(&watch);
        CHECK(watch.is_loaded);
    }
}
