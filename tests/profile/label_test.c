#include "profile/label.h"

#include "tests/unit.h"

static uint32_t with(struct profile *profile, uint32_t set, const char *key, const char *text)
{
    return label_add(profile, set, (struct label){key, text});
}

TEST(a_thread_s_label_has_no_number_address_or_port)
{
    static const char *const cases[][2] = {
        {"main thread", "main thread"},
        {"worker 12 of 300", "worker * of *"},
        {"utf8-reader2", "utf*-reader*"},
        {"hunchentoot-worker-127.0.0.1:51608", "hunchentoot-worker-*:*"},
        {"hunchentoot-listener-*:8080", "hunchentoot-listener-*:*"},
        {"worker-::1:51608", "worker-*:*"},
        {"worker-[2001:db8::ff00:42]:443", "worker-*:*"},
        {"worker-2001:0DB8:0000:0000:0000:FF00:0042:8329:51608", "worker-*:*"},
        {"peer ::ffff:192.0.2.1, idle", "peer *, idle"},
        {"from fe80::1.", "from *."},
        {"DB::ADD", "DB::ADD"},
        {"APP::FEED-2", "APP::FEED-*"},
        {"job 1.5 at 12:30", "job * at *:*"},
        {"[7] λ", "[*] λ"},
    };
    AUTO_PROFILE struct profile *profile = profile_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK_TEXT(
            label_find(profile, label_add_thread(profile, 0, cases[i][0]), LABEL_THREAD)->text,
            cases[i][1]);
    CHECK_EQUAL(label_add_thread(profile, 0, ""), 0);
}

TEST(equal_sets_are_one_in_whatever_order_they_were_made)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    uint32_t set = with(profile, with(profile, with(profile, 0, "a", "1"), "b", "2"), "c", "3");
    CHECK_EQUAL(with(profile, with(profile, with(profile, 0, "c", "3"), "a", "1"), "b", "2"), set);
    uint32_t changed = with(profile, set, "a", "9");
    CHECK_TEXT(label_find(profile, changed, "a")->text, "9");
    CHECK_TEXT(label_find(profile, changed, "c")->text, "3");
    CHECK_EQUAL(with(profile, changed, "a", "1"), set);
    CHECK(!label_find(profile, set, "d"));
}

TEST(texts_past_the_bound_are_other_and_keys_past_it_are_left_out)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    for (uint32_t i = 0; i < 2 * MAX_LABEL_VALUES; i++) {
        AUTO_FREE char *text = format_string("%u", i);
        CHECK_TEXT(label_find(profile, with(profile, 0, "span", text), "span")->text,
                   i < MAX_LABEL_VALUES ? text : "other");
        uint32_t set = label_add(profile, 0, (struct label){"holder", .stack = i});
        CHECK_EQUAL(label_find(profile, set, "holder")->stack, i);
    }
    CHECK_TEXT(label_find(profile, with(profile, 0, "span", "5"), "span")->text, "5");
    CHECK_EQUAL(profile->label_sets.count, 1 + (MAX_LABEL_VALUES + 1) + 2 * MAX_LABEL_VALUES);
    for (int i = 2; i <= MAX_LABEL_KEYS; i++) {
        AUTO_FREE char *key = format_string("key %d", i);
        CHECK_EQUAL(with(profile, 0, key, "x") != 0, i < MAX_LABEL_KEYS);
    }
}
