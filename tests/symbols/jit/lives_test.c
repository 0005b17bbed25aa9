#include "symbols/jit/journal_format.h"
#include "symbols/jit/lives.h"
#include "tests/unit.h"

/* No real process has such an ID. */
enum { PID = 1 << 30, EARLIEST = 1000, LATEST = 2000 };

static void map_journal(struct lives *lives, uint64_t time, const char *path, uint64_t key)
{
    lives_note_mapping(lives, PID, time, path, key << JOURNAL_KEY_SHIFT, 5);
}

static struct code_owner bounds_of(const struct lives *lives, uint64_t began)
{
    struct code_owner owner = {0};
    lives_bound_files(lives, PID, began, &owner);
    return owner;
}

TEST(a_journal_belongs_to_the_life_that_mapped_it)
{
    CLEANUP(lives_deinit) struct lives lives = {0};
    map_journal(&lives, 250, "/memfd:/tmp/lisp-perf-7.dump (deleted)", 22);
    lives_note_start(&lives, PID, 200);
    map_journal(&lives, 150, "/tmp/lisp-perf-7.dump", 11);
    lives_note_start(&lives, PID, 100);
    AUTO_VECTOR mapped_journal_vector journals = {0};
    lives_journals(&lives, PID, 0, &journals);
    CHECK_EQUAL(journals.count, 0);
    lives_journals(&lives, PID, 200, &journals);
    CHECK_EQUAL(journals.count, 1);
    CHECK_EQUAL(journals.items[0].key, 22);
    CHECK_TEXT(journals.items[0].path, "/tmp/lisp-perf-7.dump");
    CHECK(lives_have_key(&lives, 11) && !lives_have_key(&lives, 33));
}

TEST(a_map_gets_the_benefit_of_the_doubt_only_without_a_rival)
{
    CLEANUP(lives_deinit) struct lives lives = {EARLIEST, LATEST};
    lives_note_start(&lives, PID, 100);
    lives_note_start(&lives, PID, 200);
    lives_note_mapping(&lives, PID, 210, "//anon", 0, 0);
    CHECK_EQUAL(bounds_of(&lives, 200).not_before, EARLIEST + 200);
    CHECK_EQUAL(bounds_of(&lives, 200).not_after, 0);
    lives_note_mapping(&lives, PID, 110, "//anon", 0, 0);
    CHECK_EQUAL(bounds_of(&lives, 200).not_before, LATEST + 200);
    CHECK_EQUAL(bounds_of(&lives, 100).not_after, EARLIEST + 210);
}
