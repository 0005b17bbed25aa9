#include "perf/live/cpus.h"
#include "tests/unit.h"
#include "util/file.h"

#include <linux/perf_event.h>
#include <string.h>

static struct cpus cpus_of(const char *list)
{
    AUTO_CLOSE int file = unit_file(list, strlen(list));
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", file);
    struct cpus cpus;
    CHECK(cpus_read(path, &cpus) == (*list != '\n'));
    return cpus;
}

TEST(a_list_has_single_cpus_and_ranges)
{
    struct cpus cpus = cpus_of("0-31,70,126-129\n");
    CHECK_EQUAL(cpus_count(&cpus), 37);
    CHECK(cpus_have(&cpus, 31) && cpus_have(&cpus, 70) && cpus_have(&cpus, 129));
    CHECK(!cpus_have(&cpus, 32) && !cpus_have(&cpus, 130));
    cpus = cpus_of("\n");
    CHECK_EQUAL(cpus_count(&cpus), 0);
}

TEST(a_raw_event_has_the_type_of_each_kind_of_core)
{
    AUTO_FREE char *hybrid = copy_string(unit_source_path("tests/fixtures/servers/hybrid"));
    CHECK_EQUAL(cpus_raw_type(hybrid, 15), 4);
    CHECK_EQUAL(cpus_raw_type(hybrid, 16), 10);
    CHECK_EQUAL(cpus_raw_type(unit_source_path("tests/fixtures/servers"), 16), PERF_TYPE_RAW);
}
