#include "analysis/measure.h"
#include "profile/event.h"
#include "report/read/perf_script_line.h"
#include "tests/profile/examples.h"

#include <inttypes.h>

static struct profile *profile_of(const char *text)
{
    CHECK(reader_perf_script.recognizes(text, strlen(text)));
    struct profile *profile = NULL;
    CHECK_OK(example_read(&reader_perf_script, text, strlen(text), &profile));
    example_check_sound(profile);
    return profile;
}

static struct error *try_to_read(const char *text)
{
    AUTO_PROFILE struct profile *profile = NULL;
    return example_read(&reader_perf_script, text, strlen(text), &profile);
}

TEST(any_field_of_a_sample_may_be_missing)
{
    static const char *const cases[][2] = {
        {"sbcl  4100   1.000002:       1000 cpu-clock:u:",
         "sbcl|4100/4100|1000002000|1000|cpu-clock:u|"},
        {"w 12 (a)    10/11    [003] U     2.000000001: cycles:",
         "w 12 (a)|10/11|2000000001|0|cycles|"},
        {"              dd     7     3.5:          9 a:b: n=1           4005d0 add",
         "dd|7/7|3500000000|9|a:b|4005d0 add"},
        {"sbcl 41000 1.5: 7 cycles: 5a f (/x)", "sbcl|41000/41000|1500000000|7|cycles|5a f (/x)"},
        {"worker 1    5000000", "worker 1|0/0|0|5000000||"},
        {"worker 1  1066", "worker 1|1066/1066|0|0||"},
        {"worker 1", "worker 1|0/0|0|0||"},
        {"   5000000 faults:      7f0000001000           4005d0 f",
         "|0/0|0|5000000|faults|4005d0 f"},
        {":-1    -1 [000]     1.0: cycles:", ":-1|0/0|1000000000|0|cycles|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script_header header = script_header_of(cases[i][0]);
        AUTO_FREE char *fields =
            format_string("%.*s|%d/%d|%" PRIu64 "|%" PRIu64 "|%.*s|%s", (int)header.comm.size,
                          header.comm.at, header.pid, header.tid, header.time, header.period,
                          (int)header.event.size, header.event.at, header.frame ?: "");
        CHECK_TEXT(fields, cases[i][1]);
    }
}

TEST(names_may_hold_spaces_and_parentheses)
{
    static const char *const cases[][2] = {
        {"\t5a (FLET F :IN G)+0x20 (/tmp/perf-1.map)", "(FLET F :IN G)|/tmp/perf-1.map"},
        {"\t5a (FLET F :IN G) (/tmp/perf-1.map)", "(FLET F :IN G)|/tmp/perf-1.map"},
        {"\t5a (METHOD F (T))", "(METHOD F (T))|"},
        {"\t5a (LAMBDA (&OPTIONAL (/ 1)))", "(LAMBDA (&OPTIONAL (/ 1)))|"},
        {"\t5a A::|(|+0x1 (/my (old)/a.so (deleted))", "A::|(||/my (old)/a.so (deleted)"},
        {"\t5a f(int, char (*)[2]) const (/a (1).so)", "f(int, char (*)[2]) const|/a (1).so"},
        {"\t5a 1+ ([vdso])", "1+|[vdso]"},
        {"\t5a inner+0x11 (inlined)", "inner|"},
        {"\t5a [unknown] ([unknown])", "|"},
        {"\t5a (/lib/libc.so.6)", "|/lib/libc.so.6"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script_frame frame;
        CHECK(script_frame_of(cases[i][0], &frame));
        AUTO_FREE char *fields = format_string("%.*s|%.*s", (int)frame.symbol.size, frame.symbol.at,
                                               (int)frame.module.size, frame.module.at);
        CHECK_TEXT(fields, cases[i][1]);
    }
}

TEST(a_chain_is_read_however_it_is_indented)
{
    static const char *const indents[] = {"\t            ", "                    ", "  ", "",
                                          "\r\n\t"};
    for (size_t i = 0; i < COUNT_OF(indents); i++) {
        const char *in = indents[i];
        AUTO_FREE char *text = format_string(
            "# saved by hand 1\nsbcl  4100 1.001: 5 cpu-clock: \n%s115a inner+0x1\n  a.c:4 "
            "(inlined)\n"
            "%s115a add+0x1 (/bin/a)\n  a.c:6\n%s2000 [unknown] (/lib/libc.so.6)\n  "
            "libc.so.6[2000]\n"
            "%s5a00 APP::MAIN+0x5 (/tmp/perf-1.map)\n%s5b00 [unknown] (/tmp/perf-1.map)\n"
            "sbcl  4100 1.003: 5 cpu-clock: \n\n",
            in, in, in, in, in);
        struct profile *profile = profile_of(text);
        CHECK_EQUAL(profile->duration, 2000000);
        CHECK_EQUAL(measure_event(profile)->unit, UNIT_NANOSECONDS);
        const struct frame *inner = &profile->frames.items[4];
        CHECK(inner->is_inlined);
        CHECK_TEXT(profile->functions.items[inner->function].module, "/bin/a");
        example_check(profile, "[unknown] 1\n[unknown];APP::MAIN;[libc.so.6];add;inner 1\n");
    }
}

TEST(processor_time_is_shown_with_all_kinds_of_core_together)
{
    struct profile *profile =
        profile_of("a  1 1.0:  1 page-faults:            4005d0 touch (/a)\n"
                   "a  1 1.1: 30 cpu_atom/cycles/u:           4005e0 f (/a)\n"
                   "a  1 1.1: PERF_RECORD_COMM: a:1/1\n"
                   "a  1 1.2: 70 cpu_core/cycles/u:           4005f0 g (/a)\n"
                   "a  1 1.2: PERF_RECORD_LOST lost 2\n"
                   "a  1 9223372036.8: 9 offcpu-time:         4005f0 g (/a)\n");
    CHECK_TEXT(measure_event(profile)->name, "cycles:u");
    CHECK_EQUAL(measure_event(profile)->lost, 2);
    CHECK_EQUAL(profile->duration, 200000000);
    AUTO_FREE char *text = example_written(&format_folded, profile, NULL);
    CHECK_TEXT(text, "[lost] 140\ng 70\nf 30\n");
    CHECK_OK(event_choose(profile, "page-faults"));
    example_check(profile, "touch 1\n");
}

TEST(half_a_name_is_no_function)
{
    struct profile *profile = profile_of("a  1 1.0: cycles:\n\t5a f (/a)\n\t6a main (/a)\n\n"
                                         "a  1 1.1: cycles:\n\t5a f (/a)\n\t6a ma");
    CHECK(profile->notes.count == 1 && strstr(profile->notes.items[0], "cut short"));
    example_check(profile, "main;f 1\n");
}

TEST(what_is_not_understood_is_refused)
{
    CHECK_FAILS(try_to_read("a  1 1.0: cycles:\n\t5a f (/a)\nWarning: oh no\n"), "line 3: neither");
    CHECK_FAILS(try_to_read("a  1 1.0: sched:sched_switch: prev_pid=1\n"), "name no functions");
    CHECK_FAILS(try_to_read("# ========\n# captured on"), "cut short");
}

TEST(folded_stacks_are_not_taken_for_it)
{
    static const char *const texts[] = {"main;add                       12\n", "\tadd beef 3\n",
                                        "main;at 1.5: go: 3\n",
                                        "# 1.5: a: b\nf 1234567890123456\n"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        CHECK(!reader_perf_script.recognizes(texts[i], strlen(texts[i])));
}
