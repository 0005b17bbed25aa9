#include "symbols/jit/perf_map.h"
#include "tests/unit.h"
#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct map {
    int descriptor; /* which `source` owns */
    struct code_source *source;
    struct code_match match;
};

#define AUTO_MAP CLEANUP(map_close)

static struct map map_of(const char *text)
{
    struct map map = {unit_file(text, strlen(text))};
    CHECK_OK(perf_map_open(map.descriptor, &map.source));
    return map;
}

static void map_close(struct map *map)
{
    map->source->methods->destroy(map->source);
}

static const char *name_at(struct map *map, uint64_t address)
{
    enum code_answer answer = map->source->methods->find(map->source, address, 1, &map->match);
    return answer == CODE_FOUND ? map->match.function->name
                                : (answer == CODE_NONE ? "none" : "uncertain");
}

static void write_at(struct map *map, off_t offset, const char *text)
{
    CHECK_EQUAL(pwrite(map->descriptor, text, strlen(text), offset), strlen(text));
    CHECK(map->source->methods->refresh(map->source));
    CHECK(!map->source->methods->refresh(map->source));
}

TEST(every_spelling_of_a_map_is_read)
{
    static const char *const spellings[] = {
        "1a0 10 f λ; x\n200 8 g\n",
        "\ufeff1A0 10 f λ; x\r\n\r\n200 8 g\r\n",
        "0x200\t0X8\tg\n\n  0x00000000000001a0   0x10   f λ; x  \n",
        "1a0 10 f λ; x\r200 8 g\r",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        AUTO_MAP struct map map = map_of(spellings[i]);
        CHECK_TEXT(name_at(&map, 0x19f), "none");
        CHECK_TEXT(name_at(&map, 0x1af), "f λ; x");
        CHECK_EQUAL(map.match.start, 0x1a0);
        CHECK_TEXT(name_at(&map, 0x1b0), "none");
        CHECK_TEXT(name_at(&map, 0x200), "g");
        CHECK(!map.source->warning);
    }
}

TEST(later_map_entry_wins)
{
    AUTO_MAP struct map map = map_of("100 30 old\n110 10 new\n200 8 twice\n200 8 twice\n");
    CHECK_TEXT(name_at(&map, 0x110), "new");
    CHECK(map.match.is_contested);
    CHECK_TEXT(name_at(&map, 0x120), "old");
    CHECK(!map.match.is_contested && map.match.start == 0x100);
    CHECK_TEXT(name_at(&map, 0x200), "twice");
    CHECK(!map.match.is_contested);
}

TEST(in_our_own_map_an_address_with_two_owners_is_uncertain)
{
    AUTO_MAP struct map map = map_of("0 0 lisp-perf\n100 30 old\n110 10 new\n200 8 CU");
    CHECK_TEXT(name_at(&map, 0x110), "uncertain");
    CHECK_TEXT(name_at(&map, 0x120), "old");
    CHECK(map.match.function->is_lisp);
    CHECK_TEXT(name_at(&map, 0x200), "none");
}

TEST(a_last_line_without_an_end_counts_until_the_map_grows)
{
    AUTO_MAP struct map map = map_of("100 8 fir");
    CHECK_TEXT(name_at(&map, 0x100), "fir");
    CHECK(strstr(map.source->warning, "may be cut short"));
    write_at(&map, 9, "st\n200 8 sec");
    CHECK_TEXT(name_at(&map, 0x100), "first");
    CHECK(!map.match.is_contested && !map.source->warning);
    CHECK_TEXT(name_at(&map, 0x200), "none");
}

TEST(an_empty_map_warns_until_it_has_an_entry)
{
    AUTO_MAP struct map map = map_of("");
    CHECK(strstr(map.source->warning, "is empty"));
    write_at(&map, 0, "100 8 late\n");
    CHECK_TEXT(name_at(&map, 0x100), "late");
    CHECK(!map.source->warning);
}

TEST(a_rewritten_map_is_read_from_its_start)
{
    AUTO_MAP struct map map = map_of("1 1 a\n");
    write_at(&map, 0, "7f0000100 8 b\n");
    CHECK_TEXT(name_at(&map, 0x7f0000100), "b");
    CHECK_TEXT(name_at(&map, 0x100), "none");
}

TEST(bad_lines_are_skipped_and_counted)
{
    AUTO_MAP struct map map =
        map_of("100 8 good\n200 8\n300 -8 x\nffffffffffffffff 8 x\n10000000000000400 8 x\n500 1");
    CHECK_TEXT(name_at(&map, 0x100), "good");
    CHECK_TEXT(name_at(&map, 0x400), "none");
    CHECK_TEXT(name_at(&map, 0x500), "none");
    CHECK(strstr(map.source->warning, "skipped 4, from line 2 on"));
}

TEST(a_file_that_is_no_map_is_refused)
{
    struct code_source *source;
    CHECK_FAILS(perf_map_open(unit_file("(defun f ())\n", 13), &source), "is not a perf map");
    CHECK_FAILS(perf_map_open(unit_file("\xff\xfe\x31\0", 4), &source), "UTF-16");
}

static bool is_lisp(const char *name)
{
    AUTO_FREE char *line = format_string("100 8 %s\n", name);
    AUTO_MAP struct map map = map_of(line);
    CHECK_TEXT(name_at(&map, 0x100), name);
    return map.match.function->is_lisp;
}

TEST(lisp_names_are_told_by_their_look)
{
    CHECK(is_lisp("SB-IMPL::OUTPUT-BYTES") && is_lisp("CAR") && is_lisp("APP::|odd name|"));
    CHECK(is_lisp("(LAMBDA () :IN \"a.lisp\")") && is_lisp("(FLET_HELPER_:IN_MAIN)"));
    CHECK(!is_lisp("JS:*heavy /app/a.js:1:15") && !is_lisp("JS:~ :1:1") && !is_lisp("Interpreter"));
    CHECK(!is_lisp("int java.lang.String.hashCode()") && !is_lisp("I2C/C2I adapters"));
}

TEST(a_map_agrees_with_painting_each_address)
{
    enum { SPACE = 600, NAMES = 4 };
    for (uint64_t round = 0; round < 60; round++) {
        struct {
            unsigned name, start; /* names count from 1 */
            bool is_contested;
        } paint[2 * SPACE] = {0};
        AUTO_BUFFER struct buffer text = {0};
        uint64_t seed = round;
        for (uint64_t i = 0; i < 3 * round; i++) {
            unsigned start = unit_random(&seed) % (SPACE / 4) * 4;
            unsigned size = unit_random(&seed) % (i % 16 ? 12 : 100);
            unsigned name = 1 + unit_random(&seed) % NAMES;
            buffer_printf(&text, "%x %x %u\n", start, size, name);
            for (unsigned at = start; at < start + size; at++) {
                paint[at].is_contested |=
                    paint[at].name && (paint[at].name != name || paint[at].start != start);
                paint[at].name = name;
                paint[at].start = start;
            }
        }
        AUTO_MAP struct map map = map_of(buffer_text(&text));
        for (unsigned at = 0; at < COUNT_OF(paint); at++) {
            CHECK_EQUAL(strtoul(name_at(&map, at), NULL, 10), paint[at].name);
            CHECK_EQUAL(map.match.start, paint[at].start);
            CHECK_EQUAL(map.match.is_contested, paint[at].is_contested);
        }
    }
}
