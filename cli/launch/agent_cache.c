#include "cli/launch/agent_cache.h"

#include "cli/message.h"
#include "util/buffer.h"
#include "util/embed.h"
#include "util/file.h"
#include "util/hash.h"
#include "util/output_file.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

EMBED(agent_boot, "lisp/agent/boot.lisp");
EMBED(agent_source, "lisp/agent.joined");
EMBED(allocation_source, "lisp/allocation.joined");
EMBED(api_source, "lisp/lisp-perf.joined");
EMBED(mcp_source, "lisp/mcp.joined");

/* By enum lisp_system. Each is one file, which loads faster than many. */
static const char *const units[] = {agent_source, allocation_source, api_source, mcp_source};

enum { COMPILE_SECONDS = 300 };

/* Such a path is the same in any encoding, in a Lisp string and as a Lisp namestring. */
static bool is_plain_path(const char *path)
{
    return path[0] == '/' && !path[strspn(path, ALPHANUMERIC "/._-+@ ")] && !strstr(path, "/../");
}

/* Makes PATH if need be. Code is loaded from it, so nobody else may be able to change it. */
static bool claim_folder(const char *path)
{
    struct stat status;
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & 0022) &&
           access(path, W_OK) == 0;
}

static bool is_ours(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Under sudo, HOME may be another user's, and nothing is made there. */
static char *user_cache_root(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    AUTO_FREE char *base = NULL;
    if (chosen && *chosen)
        base = copy_string(chosen);
    else if (home && is_ours(home))
        base = format_string("%s/.cache", home);
    if (!base || !is_plain_path(base))
        return NULL;
    mkdir(base, 0700);
    return is_ours(base) ? format_string("%s/lisp-perf", base) : NULL;
}

static struct error *write_once(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = format_string("%s/%s.lisp", folder, name);
    if (access(path, R_OK) == 0)
        return NULL;
    CLEANUP(output_file_discard) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    fputs(text, file.stream);
    return output_file_commit(&file);
}

static struct error *fill(struct agent_cache *cache, const char *root)
{
    uint64_t hash = hash_bytes(agent_boot, strlen(agent_boot));
    for (size_t i = 0; i < cache->unit_count; i++)
        hash = hash_pair(hash, hash_bytes(units[i], strlen(units[i])));
    AUTO_FREE char *folder = format_string("%s/%016" PRIx64, root, hash);
    if (!claim_folder(root) || !claim_folder(folder))
        return error_create(ERROR_SYSTEM, "%s is not a folder that only we can write to", root);
    for (size_t i = 0; i < cache->unit_count; i++) {
        AUTO_FREE char *name = format_string("unit%zu", i);
        TRY(write_once(folder, name, units[i]));
    }
    TRY(write_once(folder, "boot", agent_boot));
    cache->folder = TAKE(folder);
    return NULL;
}

struct error *agent_cache_init(struct agent_cache *cache, const struct launcher *launcher,
                               enum lisp_system system)
{
    *cache = (struct agent_cache){.unit_count = system + 1, .launcher = launcher};
    AUTO_FREE char *root = user_cache_root();
    if (root) {
        AUTO_ERROR struct error *error = fill(cache, root);
        if (!error)
            return NULL;
    }
    AUTO_FREE char *fallback = format_string("/tmp/lisp-perf-cache-%u", geteuid());
    return error_remedy(fill(cache, fallback), "set XDG_CACHE_HOME to a folder of yours");
}

void agent_cache_deinit(struct agent_cache *cache)
{
    free(cache->folder);
}

static void append_string(struct buffer *out, const char *text)
{
    buffer_append_text(out, "\"");
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    buffer_append_text(out, "\"");
}

/* Puts bars around each name in CODE, which holds no string, so that it keeps its case. */
static void append_code(struct buffer *out, const char *code)
{
    while (*code) {
        int between = (int)strspn(code, "(): ");
        int name = (int)strcspn(code + between, "(): ");
        buffer_printf(out, "%.*s", between, code);
        if (name)
            buffer_printf(out, "|%.*s|", name, code + between);
        code += between + name;
    }
}

static void append_boot_loading(struct buffer *form, const struct agent_cache *cache)
{
    const char *wrapper = cache->launcher->boot_wrapper;
    const char *inside = wrapper ? strstr(wrapper, "FORM") : NULL;
    if (inside)
        buffer_append(form, wrapper, (size_t)(inside - wrapper));
    append_code(form, "(CL:LOAD ");
    buffer_printf(form, "\"%s/boot.lisp\"", cache->folder);
    append_code(form, " :VERBOSE () :PRINT ())");
    if (inside)
        buffer_append_text(form, inside + strlen("FORM"));
}

/* It is read after the init files, with any package and case, and puts the gensym counter back. */
char *agent_cache_form(const struct agent_cache *cache, const char *call, const char *then)
{
    struct buffer form = {0};
    append_code(&form, "(CL:SETQ CL:*GENSYM-COUNTER* (CL:VALUES CL:*GENSYM-COUNTER* ");
    append_boot_loading(&form, cache);
    append_code(&form, " (CL:FUNCALL (CL:INTERN ");
    buffer_append_text(&form, "\"BOOT\" \"LISP-PERF-BOOT\") '(");
    for (size_t i = 0; i < cache->unit_count; i++)
        buffer_printf(&form, "%s\"unit%zu\"", i ? " " : "", i);
    buffer_printf(&form, ") \"%s\" ", cache->launcher->compiled_type);
    append_code(&form, call);
    buffer_append_text(&form, ")");
    if (then) {
        /* It is read later, because it may name packages that the sources make. */
        append_code(&form, " (CL:EVAL (CL:READ-FROM-STRING ");
        append_string(&form, then);
        buffer_append_text(&form, "))");
    }
    buffer_append_text(&form, "))");
    return buffer_take(&form);
}

void agent_cache_compile(const struct agent_cache *cache, const char *path, const char *call)
{
    struct stat lisp;
    if (stat(path, &lisp) != 0)
        return;
    AUTO_FREE char *stamp =
        format_string("%s/compiled-by-%016" PRIx64, cache->folder,
                      hash_pair(hash_pair(lisp.st_ino, lisp.st_size), lisp.st_mtime));
    if (access(stamp, F_OK) == 0)
        return;

    AUTO_FREE char *form = agent_cache_form(cache, call, NULL);
    AUTO_VECTOR word_vector words = {0};
    vector_push(&words, path);
    words_finish_with(&words, cache->launcher->batch_words, form);

    status_show("compiling the agent for %s (only this once)", path);
    pid_t child = fork();
    if (child == 0) {
        int nothing = open("/dev/null", O_RDWR);
        alarm(COMPILE_SECONDS);
        setenv("TMPDIR", cache->folder, 1);
        words_execute(path, &words, nothing, nothing, nothing);
    }
    int status = 0;
    bool has_compiled = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) > 0 && !status;
    status_clear();
    if (has_compiled)
        close_indirect(&(int){open(stamp, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)});
}
