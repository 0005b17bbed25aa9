#include "profile/copy.h"
#include "profile/excerpt.h"
#include "tests/unit.h"
#include "util/file.h"

#include <string.h>

#define BEFORE "(defun a ()\n  (lambda () 1))\n\n"
#define HOLDER "(defun b ()\n  (lambda () 1)\n  2)\n"

/* A profile of one frame, on line LINE, of a function that starts there. */
static struct profile *profile_of(const char *text, uint32_t line)
{
    AUTO_CLOSE int descriptor = unit_file(text, strlen(text));
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    struct profile *profile = profile_create();
    uint32_t function = profile_function(profile, &(struct function){"F", .file = path, line});
    profile_frame(profile, &(struct frame){function, NO_INDEX, .line = line});
    excerpts_take(profile, NULL, NULL);
    return profile;
}

static uint32_t line_after_edit(const char *text, uint32_t line, const char *edited)
{
    AUTO_PROFILE struct profile *profile = profile_of(text, line);
    AUTO_CLOSE int descriptor = unit_file(edited, strlen(edited));
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", descriptor);
    excerpts_follow(profile, profile->functions.items[0].name, path);
    line = profile->frames.items[0].line;
    CHECK_EQUAL(profile->functions.items[0].line, line);
    CHECK_EQUAL(profile->functions.items[0].is_edited, !line);
    return line;
}

TEST(unchanged_text_is_found_where_it_now_is)
{
    CHECK_EQUAL(line_after_edit(BEFORE HOLDER, 5, HOLDER BEFORE), 2);
    CHECK_EQUAL(line_after_edit(HOLDER, 2, ";\r\n(defun b ()\r\n  (lambda () 1)\r\n  2)"), 3);
    CHECK_EQUAL(
        line_after_edit("int f()\n{\n    g();\n}\nint x;\n", 3, "\nint f()\n{\n    g();\n}"), 4);
    CHECK_EQUAL(line_after_edit("int f() {}\nint g() {}\n", 1, "int h;\nint f() {}\n"), 2);
}

TEST(a_change_anywhere_in_the_definition_takes_the_lines_away)
{
    CHECK_EQUAL(line_after_edit(BEFORE HOLDER, 5, BEFORE), 0);
    CHECK_EQUAL(line_after_edit(HOLDER, 2, "(defun b ()\n  (lambda () 1)\n  3)\n"), 0);
    CHECK_EQUAL(line_after_edit(HOLDER, 2, ""), 0);
}

static uint32_t line_after_merge(const char *text, uint32_t line)
{
    AUTO_PROFILE struct profile *into = profile_of(BEFORE HOLDER, 4);
    AUTO_PROFILE struct profile *from = profile_of(text, line);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, into, from);
    uint32_t frame = copy_frame(&copy, 0);
    return into->frames.items[frame].line;
}

TEST(a_merge_gives_the_lines_of_the_first_profile_or_none)
{
    CHECK_EQUAL(line_after_merge(HOLDER, 2), 5);
    CHECK_EQUAL(line_after_merge(BEFORE, 2), 0);
}
