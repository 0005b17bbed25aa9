#include "html/page.h"
#include "report/format.h"
#include "tests/unit.h"

extern const struct format format_html;

#define AWKWARD_NAME "</script><!--<script type=\"application/json\" id=\"lisp-perf-profile\">"

static char *page_of(const struct profile *profile)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    CHECK_OK(format_html.write(profile, &(struct format_options){0}, out));
    fclose(out);
    return text;
}

static char *awkward_page(void)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    profile->command = profile_string(profile, AWKWARD_NAME);
    vector_push(&profile->events, (struct profile_event){.name = profile->command, .samples = 3});
    uint32_t frame = profile_named_frame(profile, AWKWARD_NAME, FUNCTION_LISP);
    profile_add(profile, &(struct tally){.stack = profile_stack(profile, NO_INDEX, frame),
                                         .thread = profile_thread(profile, 1, 1, AWKWARD_NAME),
                                         .count = 3,
                                         .weight = 3});
    return page_of(profile);
}

TEST(page_reads_back_to_the_same_page)
{
    AUTO_FREE char *page = awkward_page();
    CHECK(!strstr(page, "<!--"));
    AUTO_PROFILE struct profile *profile = NULL;
    CHECK_OK(page_read(page, strlen(page), &profile));
    CHECK_TEXT(profile->functions.items[0].name, AWKWARD_NAME);
    AUTO_FREE char *again = page_of(profile);
    CHECK(strcmp(again, page) == 0);
}

TEST(other_pages_and_cut_pages_are_refused)
{
    AUTO_FREE char *page = awkward_page();
    struct profile *profile = NULL;
    CHECK_FAILS(page_read("<html></html>", 13, &profile), "holds no profile");
    CHECK_FAILS(page_read(page, (size_t)(strstr(page, "\"tallies\"") - page), &profile),
                "cut short");
}

TEST(only_the_page_ends_its_scripts)
{
    AUTO_FREE char *page = awkward_page();
    size_t ends = 0;
    for (const char *at = page; (at = strcasestr(at, "</script")); at++)
        ends++;
    CHECK_EQUAL(ends, 3); /* the profile, the digest and the viewer */
}
