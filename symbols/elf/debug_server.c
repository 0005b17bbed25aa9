#include "symbols/elf/debug_server.h"

#include "config.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/library.h"

#include <errno.h>
#include <string.h>

#define PATIENCE (30 * SECOND)

struct debug_server {
    void *library; /* NULL until the first request */
    uint64_t waited;
    bool has_given_up;
    char *complaint;
};

struct debug_server *debug_server_create(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")] ? allocate(1, sizeof(struct debug_server)) : NULL;
}

void debug_server_destroy(struct debug_server *server)
{
    if (server)
        free(server->complaint);
    free(server);
}

static void give_up(struct debug_server *server, const char *reason, const char *remedy)
{
    server->has_given_up = true;
    free(server->complaint);
    server->complaint = format_string(
        "debuginfod: %s, so some C functions may lack names or lines; %s", reason, remedy);
}

#ifdef HAVE_DEBUGINFOD
#include <elfutils/debuginfod.h>

/* The library takes its limits only from the environment. Its own allow minutes for each file. */
static void *open_library(void)
{
    setenv("DEBUGINFOD_TIMEOUT", "5", false);
    setenv("DEBUGINFOD_MAXTIME", "30", false);
    setenv("DEBUGINFOD_RETRY_LIMIT", "0", false);
    return dlopen("libdebuginfod.so.1", RTLD_LAZY);
}

/* Returns the file's path in the cache, which the caller frees; or NULL. */
static char *download(struct debug_server *server, const struct build_id *id)
{
    void *library = server->library = server->library ?: open_library();
    debuginfod_client *client = library ? LOADED(library, debuginfod_begin)() : NULL;
    if (!client) {
        give_up(server, "its library cannot be loaded", "install it (Debian: libdebuginfod1)");
        return NULL;
    }
    char *path = NULL;
    AUTO_CLOSE int result =
        LOADED(library, debuginfod_find_debuginfo)(client, id->bytes, (int)id->size, &path);
    LOADED(library, debuginfod_end)(client);
    if (result == -ETIME)
        give_up(server, "the server is too slow",
                "raise DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME, or unset DEBUGINFOD_URLS");
    else if (result < 0 && result != -ENOENT && result != -EFBIG)
        give_up(server, strerror(-result), "check DEBUGINFOD_URLS, or unset it");
    return result < 0 ? NULL : path;
}

#else

static char *download(struct debug_server *server, const struct build_id *id)
{
    (void)id;
    server->has_given_up = true;
    return NULL;
}

#endif

struct elf_file *debug_server_find(struct debug_server *server, const struct build_id *id)
{
    if (!server->has_given_up && server->waited > PATIENCE)
        give_up(server, "the downloads took too long", "the next profile will fetch the rest");
    if (server->has_given_up || !id->size)
        return NULL;
    uint64_t start = clock_now();
    AUTO_FREE char *path = download(server, id);
    server->waited += clock_now() - start;
    if (!path)
        return NULL;
    AUTO_ELF_FILE struct elf_file *file = elf_file_open(path);
    if (file && build_id_matches(id, &file->build_id))
        return TAKE(file);
    if (!server->complaint)
        server->complaint = format_string(
            "debuginfod: %s is not the debug file that was asked for, and is not used; delete it",
            path);
    return NULL;
}

const char *debug_server_complaint(const struct debug_server *server)
{
    return server->complaint;
}
