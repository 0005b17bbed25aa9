#include "config.h"
#include "tests/symbols/elf/module_support.h"
#include "tests/unit.h"
#include "util/text.h"

#define BUILD_SYMBOLS LINK_FOR("x86_64") "\"$F/frames-x86_64.s\" "
#define BUILD_INLINES "gcc -O2 -g -fPIC -shared -o a.so \"$F/inlines.c\" "
#define SPLIT_DEBUG_FILE                                                                           \
    "; objcopy --only-keep-debug a.so a.debug; objcopy -S --add-gnu-debuglink=a.debug a.so"

static const char *name_at(struct module *module, uint64_t address)
{
    struct native_symbol symbol;
    return module_symbol(module, address, &symbol) ? symbol.name : "none";
}

/* Returns the location in `outer` with the most frames. */
static struct native_location deepest_location(struct module *module)
{
    struct native_location deepest = {0}, location;
    uint64_t start = address_of(module, "outer");
    CHECK(start);
    for (uint64_t at = start; module_locate(module, at, &location) && location.start == start; at++)
        if (location.count > deepest.count)
            deepest = location;
    return deepest;
}

static void check_inlines(struct module *module)
{
    static const struct native_frame expected[] = {
        {"innermost", NULL, 4, 6}, {"middle", NULL, 9, 11}, {"outer", NULL, 15, 17}};
    struct native_location location = deepest_location(module);
    CHECK_EQUAL(location.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        const struct native_frame *frame = &location.frames[i];
        CHECK_TEXT(frame->name, expected[i].name);
        CHECK(frame->file && frame->file[0] == '/' && text_ends_with(frame->file, "/inlines.c"));
        CHECK_EQUAL(frame->first_line, expected[i].first_line);
        CHECK_EQUAL(frame->line, expected[i].line);
    }
}

/* Runs COMMAND, and opens a.so afresh. */
static struct module *rebuilt(struct workshop *shop, const char *command)
{
    workshop_run(shop, command);
    module_set_destroy(shop->set);
    shop->set = module_set_create(&(struct module_options){0});
    return workshop_module(shop);
}

TEST(the_global_alias_without_underscores_names_a_function_and_its_labels)
{
    WORKSHOP("clang ld.lld");
    struct module *module = rebuilt(&shop, BUILD_SYMBOLS);
    uint64_t best = address_of(module, "best");
    CHECK(best);
    CHECK_TEXT(name_at(module, best + 1), "best");
}

TEST(the_symbol_before_a_gap_does_not_name_it)
{
    WORKSHOP("clang ld.lld");
    struct module *module = rebuilt(&shop, BUILD_SYMBOLS);
    uint64_t unsized = address_of(module, "unsized");
    CHECK_TEXT(name_at(module, unsized - 1), "none");
    CHECK_TEXT(name_at(module, unsized + 7), "unsized");
    module = rebuilt(&shop, BUILD_SYMBOLS "-s");
    CHECK(address_of(module, "best"));
    CHECK_TEXT(name_at(module, address_of(module, "best") + 20), "none");
}

TEST(mangled_names_are_shown_without_parameters)
{
#ifndef HAVE_LIBIBERTY
    SKIP("built without libiberty");
#endif
    WORKSHOP("clang ld.lld");
    CHECK(address_of(rebuilt(&shop, BUILD_SYMBOLS), "shape::area"));
}

TEST(plt_stubs_bear_the_name_of_their_target)
{
    WORKSHOP("clang ld.lld");
    CHECK(address_of(rebuilt(&shop, BUILD_SYMBOLS), "elsewhere@plt"));
    CHECK(
        address_of(rebuilt(&shop, BUILD_SYMBOLS "-Wl,-z,force-ibt 2>/dev/null"), "elsewhere@plt"));
}

TEST(packed_symbols_name_the_local_functions_of_a_stripped_file)
{
    WORKSHOP("gcc objcopy xz");
    CHECK(address_of(rebuilt(&shop, BUILD_INLINES
                             "-fvisibility=hidden; objcopy --only-keep-debug a.so mini; xz mini; "
                             "objcopy -S --add-section .gnu_debugdata=mini.xz a.so"),
                     "outer"));
}

TEST(inlined_calls_have_their_own_frames_and_lines)
{
    WORKSHOP("gcc");
    check_inlines(rebuilt(&shop, BUILD_INLINES));
    check_inlines(rebuilt(&shop, BUILD_INLINES "-gdwarf-4 -gz"));
    check_inlines(rebuilt(&shop, BUILD_INLINES "-flto"));
}

TEST(files_of_any_word_size_and_byte_order_are_read)
{
    WORKSHOP("clang ld.lld");
    check_inlines(rebuilt(&shop, LINK_FOR("x86_64") "-O2 -g \"$F/inlines.c\""));
    check_inlines(rebuilt(&shop, LINK_FOR("i686") "-O2 -g -gz \"$F/inlines.c\""));
    check_inlines(
        rebuilt(&shop, LINK_FOR("armv7") "-mthumb -mfloat-abi=soft -O2 -g \"$F/inlines.c\""));
    check_inlines(rebuilt(&shop, LINK_FOR("aarch64_be") "-O2 -g -gz \"$F/inlines.c\""));
}

TEST(a_debug_link_is_checked_by_build_id_or_else_by_checksum)
{
    WORKSHOP("gcc objcopy");
    check_inlines(rebuilt(&shop, BUILD_INLINES "-Wl,--build-id=none" SPLIT_DEBUG_FILE));
    CHECK_EQUAL(deepest_location(rebuilt(&shop, "echo >>a.debug")).count, 1);
    check_inlines(rebuilt(&shop, BUILD_INLINES "-Wl,--build-id" SPLIT_DEBUG_FILE));
    check_inlines(rebuilt(&shop, "mkdir .debug; mv a.debug .debug"));
    struct module *module =
        rebuilt(&shop, BUILD_INLINES "-Wl,--build-id=0x12345678 -o .debug/a.debug");
    CHECK_EQUAL(deepest_location(module).count, 1);
}

TEST(dwarf_that_dwz_moved_to_a_shared_file_is_followed)
{
    WORKSHOP("gcc dwz");
    check_inlines(rebuilt(&shop, BUILD_INLINES "; cp a.so b.so; dwz -m common a.so b.so"));
    CHECK_EQUAL(deepest_location(rebuilt(&shop, "rm common; mkfifo common")).count, 1);
}
