#include "symbols/jit/code_files.h"
#include "tests/unit.h"
#include "util/file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder that stands for the root, with a perf map of process 7 in its tmp. */
struct root {
    char *path, *tmp, *map;
    struct code_owner owner;
    mapped_journal_vector journals;
};

static struct root root_create(void)
{
    struct root root = {copy_string("/tmp/lisp-perf-unit-XXXXXX")};
    CHECK(mkdtemp(root.path));
    root.tmp = format_string("%s/tmp", root.path);
    root.map = format_string("%s/perf-7.map", root.tmp);
    root.owner = (struct code_owner){.inner_pid = 7, .user = geteuid(), .root = root.path};
    CHECK(mkdir(root.tmp, 0700) == 0);
    AUTO_CLOSE int file = open(root.map, O_CREAT | O_WRONLY, 0644);
    CHECK(file_write_all(file, "1000 10 F\n", 10));
    return root;
}

static void root_remove(struct root *root)
{
    unlink(root->map);
    rmdir(root->tmp);
    rmdir(root->path);
    free(root->map);
    free(root->tmp);
    free(root->path);
}

TEST(a_map_is_found_by_the_inner_process_id)
{
    CLEANUP(root_remove) struct root root = root_create();
    struct code_source *source;
    CHECK_OK(code_files_open_map(&root.owner, &root.journals, &source));
    CHECK(source);
    source->methods->destroy(source);
}

TEST(a_map_older_than_its_process_is_refused)
{
    CLEANUP(root_remove) struct root root = root_create();
    struct code_source *source;
    root.owner.not_before = clock_read(CLOCK_REALTIME) + SECOND;
    CHECK_FAILS(code_files_open_map(&root.owner, &root.journals, &source),
                "older than the process");
}

TEST(a_link_or_a_pipe_is_refused)
{
    CLEANUP(root_remove) struct root root = root_create();
    struct code_source *source;
    CHECK(unlink(root.map) == 0 && symlink("elsewhere", root.map) == 0);
    CHECK_FAILS(code_files_open_map(&root.owner, &root.journals, &source), "symbolic link");
    CHECK(unlink(root.map) == 0 && mkfifo(root.map, 0600) == 0);
    CHECK_FAILS(code_files_open_map(&root.owner, &root.journals, &source), "not a regular file");
}

TEST(a_map_of_another_user_is_refused)
{
    enum { STRANGER = 65534 };
    CLEANUP(root_remove) struct root root = root_create();
    if (geteuid() != 0 || chown(root.map, STRANGER, STRANGER) != 0)
        SKIP("only root can give a file away");
    struct code_source *source;
    CHECK_FAILS(code_files_open_map(&root.owner, &root.journals, &source), "another user");
    root.owner.user = STRANGER;
    CHECK_OK(code_files_open_map(&root.owner, &root.journals, &source));
    source->methods->destroy(source);
}
