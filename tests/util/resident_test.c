#include "util/resident.h"

#include "tests/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

TEST(each_mapping_counts_for_its_use)
{
    AUTO_VECTOR known_memory_vector known = {0};
    vector_push(&known, (struct known_memory){0x1800, 0x2800, MEMORY_LISP});
    struct resident_memory resident =
        resident_divide("1000-2000 rwxp 00000000 08:01 7    /app/my.core\nRss:   1 kB\n"
                        "2000-3000 rwxp 00000000 00:00 0 \nSize: 4 kB\nRss:   2 kB\n"
                        "3000-4000 rw-p 00000000 00:00 0 \nRss:   4 kB\nAnonymous: 4 kB\n"
                        "4000-5000 rw-p 00000000 00:00 0    [heap]\nRss:   8 kB\n"
                        "5000-6000 r-xp 00000000 08:01 9    /lib/libc.so.6\nRss:   16 kB\n"
                        "6000-7000 rw-p 00000000 00:00 0    [stack]\nRss:   32 kB",
                        &known);
    CHECK_EQUAL(resident.bytes[MEMORY_LISP], 3 << 10);
    CHECK_EQUAL(resident.bytes[MEMORY_MALLOC], 12 << 10);
    CHECK_EQUAL(resident.bytes[MEMORY_FILES], 16 << 10);
    CHECK_EQUAL(resident.bytes[MEMORY_STACKS], 32 << 10);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* FILES has paths and contents in turn, and ends with NULL. */
static struct free_memory room_with(const char *const *files)
{
    AUTO_FREE char *root = format_string("%s/lisp-perf-unit-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(mkdtemp(root));
    for (; *files; files += 2) {
        AUTO_FREE char *path = format_string("%s/%s", root, files[0]);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "w");
        CHECK(file && fputs(files[1], file) >= 0 && fclose(file) == 0);
    }
    struct free_memory room = resident_room(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return room;
}

#define ROOM_WITH(...)                                                                             \
    room_with((const char *[]){"proc/meminfo", "MemFree: 1 kB\nMemAvailable:   100 kB\n",          \
                               __VA_ARGS__, NULL})

TEST(the_machine_sets_the_room_where_no_cgroup_leaves_less)
{
    struct free_memory room =
        ROOM_WITH("proc/self/cgroup", "0::/a\n", "sys/fs/cgroup/a/memory.max", "max\n");
    CHECK_EQUAL(room.bytes, 100 << 10);
    CHECK_TEXT(room.cgroup, "");
    CHECK_EQUAL(room_with((const char *[]){NULL}).bytes, UINT64_MAX);
}

TEST(a_cgroup_above_ours_counts_without_the_files_that_it_can_drop)
{
    struct free_memory room =
        ROOM_WITH("proc/self/cgroup", "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max", "9000\n",
                  "sys/fs/cgroup/a/memory.max", "9000\n", "sys/fs/cgroup/a/memory.current",
                  "8000\n", "sys/fs/cgroup/a/memory.stat", "active_file 1\ninactive_file 500\n");
    CHECK_EQUAL(room.bytes, 1500);
    CHECK_TEXT(room.cgroup, "/a");
}

TEST(a_container_under_cgroups_version_1_sees_its_limit_at_the_top)
{
    struct free_memory room =
        ROOM_WITH("proc/self/cgroup", "5:cpu,cpuacct:/x\n4:memory:/docker/x\n",
                  "sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n",
                  "sys/fs/cgroup/memory/memory.usage_in_bytes", "9500\n");
    CHECK_EQUAL(room.bytes, 0);
    CHECK_TEXT(room.cgroup, "/");
}
