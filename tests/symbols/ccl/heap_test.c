#include "symbols/ccl/reader.h"
#include "symbols/heap/source.h"
#include "tests/symbols/ccl/model.h"
#include "tests/unit.h"
#include "util/file.h"

#include <unistd.h>

static struct ccl_model model;

static void close_source(struct code_source **source)
{
    (*source)->methods->destroy(*source);
}

#define SOURCE CLEANUP(close_source) struct code_source *

static struct code_source *open_memory(struct ccl_memory *memory)
{
    struct lisp_runtime runtime = ccl_flat_runtime(memory);
    return heap_source_create(&ccl_heap_reader, &runtime);
}

static const struct code_function *function_at(struct code_source *source, lisp_object function)
{
    static const struct code_function unknown = {"unknown"};
    uint64_t time = clock_now();
    source->methods->refresh(source);
    struct code_match match;
    enum code_answer answer = source->methods->find(source, function + MODEL_IN_CODE, time, &match);
    return answer == CODE_FOUND ? match.function : &unknown;
}

static lisp_object symbol(const char *name)
{
    return ccl_model_symbol(&model, model.package, name, 0);
}

static lisp_object named(lisp_object name)
{
    return ccl_model_function(&model, OBJECTS(name, 0));
}

static lisp_object instance(const lisp_object *slots, size_t count)
{
    lisp_object vector = ccl_model_object(&model, SUBTAG_SLOT_VECTOR, slots, count);
    return ccl_model_object(&model, SUBTAG_INSTANCE, OBJECTS(0, CCL_NIL, vector));
}

static lisp_object eql_to(lisp_object object)
{
    return instance(OBJECTS(0, CCL_NIL, object));
}

static lisp_object with_note(const char *file, lisp_object range)
{
    lisp_object note = ccl_model_object(
        &model, SUBTAG_STRUCT, OBJECTS(CCL_NIL, CCL_NIL, ccl_model_string(&model, file), range));
    lisp_object info = ccl_model_list(&model, OBJECTS(symbol("%FUNCTION-SOURCE-NOTE"), note));
    return ccl_model_function(&model, OBJECTS(info, symbol("NOTED"), FIXNUM(LFUN_HAS_INFO)));
}

static lisp_object method_on_atoms(void)
{
    lisp_object big = ccl_model_object(&model, SUBTAG_BIGNUM, OBJECTS(0, 1, 0));
    lisp_object half = ccl_model_object(&model, SUBTAG_RATIO, OBJECTS(FIXNUM(-1), FIXNUM(2)));
    lisp_object specializers = ccl_model_list(
        &model, OBJECTS(eql_to(big), eql_to(half), eql_to('x' << 8 | SUBTAG_CHARACTER),
                        eql_to(UINT64_C(0x3fc00000) << 32 | TAG_SINGLE_FLOAT),
                        instance(OBJECTS(0, CCL_NIL, CCL_NIL, symbol("SQUARE")))));
    return named(instance(OBJECTS(0, CCL_NIL, specializers, 0, 0, symbol("DRAW"))));
}

#define METHOD_ON_ATOMS                                                                            \
    "(COMMON-LISP:METHOD APP::DRAW ((COMMON-LISP:EQL 18446744073709551616) (COMMON-LISP:EQL "      \
    "-1/2) "                                                                                       \
    "(COMMON-LISP:EQL #\\x) (COMMON-LISP:EQL 1.5) APP::SQUARE))"

TEST(eql_specializers_are_printed_as_lisp_would)
{
    ccl_model_init(&model);
    lisp_object method = method_on_atoms();
    SOURCE source = open_memory(&model.memory);
    CHECK_TEXT(function_at(source, method)->name, METHOD_ON_ATOMS);
}

TEST(only_a_symbol_that_would_read_as_a_number_gets_bars)
{
    static const char *const names[][2] = {
        {"+-2", "APP::+-2"},   {"1+", "APP::1+"},     {"2D", "APP::2D"},   {"-12.", "APP::|-12.|"},
        {"1/2", "APP::|1/2|"}, {"1E5", "APP::|1E5|"}, {".5", "APP::|.5|"}, {"...", "APP::|...|"}};
    ccl_model_init(&model);
    SOURCE source = open_memory(&model.memory);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        CHECK_TEXT(function_at(source, named(symbol(names[i][0])))->name, names[i][1]);
}

TEST(a_combined_method_has_the_name_of_its_generic_function)
{
    ccl_model_init(&model);
    lisp_object slots =
        ccl_model_object(&model, SUBTAG_SLOT_VECTOR, OBJECTS(0, symbol("AREA"), 0, 0, 0, 0, 0, 0));
    lisp_object generic = ccl_model_function(&model, OBJECTS(0, slots, FIXNUM(LFUN_IS_GENERIC)));
    SOURCE source = open_memory(&model.memory);
    CHECK_TEXT(function_at(source, named(generic))->name, "APP::AREA");
}

TEST(a_source_note_gives_the_position_in_both_of_its_forms)
{
    ccl_model_init(&model);
    SOURCE source = open_memory(&model.memory);
    const struct code_function *packed =
        function_at(source, with_note("/src/a\\*.lisp", FIXNUM(700 << 14 | 30)));
    CHECK_TEXT(packed->file, "/src/a*.lisp");
    CHECK_EQUAL(packed->place.toplevel, 701);
    lisp_object range = ccl_model_cons(&model, FIXNUM(900), FIXNUM(90000));
    CHECK_EQUAL(function_at(source, with_note("/b.lisp", range))->place.toplevel, 901);
}

TEST(a_name_that_makes_no_sense_is_unknown_and_gives_the_remedy)
{
    ccl_model_init(&model);
    lisp_object circle = ccl_model_cons(&model, symbol("A"), CCL_NIL);
    *ccl_model_word(&model, circle - TAG_CONS) = circle;
    lisp_object itself = model.next + TAG_FUNCTION;
    ccl_model_function(&model, OBJECTS(itself, FIXNUM(LFUN_IS_CLOSURE)));
    SOURCE source = open_memory(&model.memory);
    CHECK_TEXT(function_at(source, named(symbol("SOUND")))->name, "APP::SOUND");
    CHECK(!source->warning);
    CHECK_TEXT(function_at(source, named(circle))->name, "unknown");
    CHECK_TEXT(function_at(source, named(FIXNUM(7)))->name, "unknown");
    CHECK_TEXT(function_at(source, itself)->name, "unknown");
    CHECK(source->warning && strstr(source->warning, "start-agent"));
}

TEST(read_only_code_has_no_name_once_it_has_been_moved_out)
{
    ccl_model_init(&model);
    lisp_object function = named(symbol("PURE"));
    SOURCE source = open_memory(&model.memory);
    CHECK_TEXT(function_at(source, function)->name, "APP::PURE");
    *ccl_model_word(&model, model.read_only + AREA_ACTIVE) = CCL_HEAP_BASE;
    *ccl_model_word(&model, GLOBAL_GC_NUM) += FIXNUM(1);
    CHECK_TEXT(function_at(source, function)->name, "unknown");
    CHECK(source->warning && strstr(source->warning, "read-only"));
}

TEST(a_new_segment_is_not_searched_until_its_trap_is_over)
{
    ccl_model_init(&model);
    lisp_object name = symbol("DEAD");
    model.next = MODEL_DYNAMIC;
    lisp_object function = named(name);
    uint64_t lock = CCL_STATIC_SPACE + 0x40;
    *ccl_model_word(&model, GLOBAL_EXCEPTION_LOCK) = lock;
    *ccl_model_word(&model, lock + LOCK_OWNER) = *ccl_model_word(&model, GLOBAL_INITIAL_TCR);
    *ccl_model_word(&model, model.generations[0] + AREA_ACTIVE) = model.next;
    SOURCE source = open_memory(&model.memory);
    CHECK_TEXT(function_at(source, function)->name, "unknown");

    model.next = MODEL_DYNAMIC - 0x100;
    name = symbol("NEW");
    model.next = MODEL_DYNAMIC;
    named(name);
    *ccl_model_word(&model, lock + LOCK_OWNER) = 0;
    CHECK_TEXT(function_at(source, function)->name, "APP::NEW");
}

TEST(a_file_under_home_is_found_by_the_environment_of_the_process)
{
    const char *home = getenv("HOME");
    if (!home || *home != '/')
        SKIP("HOME is not set");
    ccl_model_init(&model);
    struct lisp_runtime runtime = ccl_flat_runtime(&model.memory);
    runtime.pid = getpid();
    SOURCE source = heap_source_create(&ccl_heap_reader, &runtime);
    AUTO_FREE char *expected = format_string("%s/src/App/main.lisp", home);
    CHECK_TEXT(function_at(source, with_note("home:src;App;main.lisp.newest", 0))->file, expected);
}

/* A seed that the reader refuses would leave the fuzzer with nearly nothing to try. */
TEST(the_fuzzers_seed_is_an_image_with_all_that_is_read)
{
    ccl_model_init(&model);
    lisp_object method = method_on_atoms();
    ccl_model_function(&model,
                       OBJECTS(with_note("home:a.lisp.newest", 0), FIXNUM(LFUN_IS_CLOSURE)));
    lisp_object ccl = ccl_model_package(&model, "CCL");
    lisp_object process = instance(OBJECTS(0, ccl_model_string(&model, "Initial")));
    lisp_object version = ccl_model_string(&model, "1.13 (v1.13) ~A");
    ccl_model_intern(&model, ccl_model_symbol(&model, ccl, "*CURRENT-PROCESS*", process),
                     PACKAGE_EXTERNALS);
    ccl_model_intern(&model, ccl_model_symbol(&model, ccl, "*OPENMCL-VERSION*", version),
                     PACKAGE_INTERNALS);
    size_t size = ccl_flat_offset(model.next);
    AUTO_BUFFER struct buffer seed = {0};
    CHECK_OK(file_read(unit_source_path("tests/fixtures/fuzz/ccl_heap/model"), 2 * size, &seed));
    CHECK(seed.size == size && memcmp(seed.bytes, model.words, size) == 0);
    struct ccl_memory memory = {(const uint8_t *)seed.bytes, seed.size};
    SOURCE source = open_memory(&memory);
    CHECK_TEXT(function_at(source, method)->name, METHOD_ON_ATOMS);
    CHECK_TEXT(source->implementation, "CCL 1.13");
    CHECK_TEXT(source->methods->thread_name(source, 1, 0).text, "Initial");
}
