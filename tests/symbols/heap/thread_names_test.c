#include "symbols/heap/thread_names.h"
#include "tests/unit.h"

#define AT(milliseconds) (SECOND + (milliseconds)*MILLISECOND)

static void observe(struct thread_names *names, const char *name, int milliseconds)
{
    thread_names_observe(names, 7, string_set_intern(&names->strings, name), AT(milliseconds));
}

static const char *name_at(const struct thread_names *names, int milliseconds)
{
    struct thread_name name = thread_names_find(names, 7, AT(milliseconds));
    CHECK(name.until > AT(milliseconds));
    return name.is_in_doubt ? "in doubt" : name.text ?: "none";
}

TEST(a_name_is_in_doubt_only_between_two_looks_that_differ)
{
    CLEANUP(thread_names_deinit) struct thread_names names = {0};
    CHECK_TEXT(name_at(&names, 5), "none");
    observe(&names, "import", 10);
    CHECK_TEXT(name_at(&names, 5), "import");
    CHECK_TEXT(name_at(&names, 15), "import");
    observe(&names, "import", 20);
    observe(&names, "export", 30);
    observe(&names, "export", 40);
    CHECK_TEXT(name_at(&names, 20), "import");
    CHECK_TEXT(name_at(&names, 25), "in doubt");
    CHECK_TEXT(name_at(&names, 35), "export");
    CHECK_TEXT(name_at(&names, 45), "in doubt");
}

TEST(a_thread_that_has_gone_leaves_no_name_to_the_next_with_its_id)
{
    CLEANUP(thread_names_deinit) struct thread_names names = {0};
    observe(&names, "first", 10);
    thread_names_end_look(&names, AT(10));
    thread_names_end_look(&names, AT(20));
    CHECK_TEXT(name_at(&names, 15), "first");
    CHECK_TEXT(name_at(&names, 500), "none");
    observe(&names, "second", 1000);
    CHECK_TEXT(name_at(&names, 995), "second");
    thread_names_end_look(&names, AT(1010));
    thread_names_end_look(&names, AT(9000));
    CHECK_EQUAL(names.threads.count, 0);
}

TEST(looks_that_agree_prove_nothing_for_a_restless_thread)
{
    CLEANUP(thread_names_deinit) struct thread_names names = {0};
    observe(&names, "odd", 10);
    observe(&names, "even", 20);
    for (int time = 30; time <= 300; time += 10)
        observe(&names, "odd", time);
    CHECK_TEXT(name_at(&names, 45), "in doubt");
    CHECK_TEXT(name_at(&names, 295), "odd");
}
