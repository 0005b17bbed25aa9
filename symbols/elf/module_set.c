#include "symbols/elf/module.h"
#include "symbols/elf/module_private.h"
#include "util/process.h"
#include "util/string_set.h"
#include "util/text.h"

#include <inttypes.h>

/* A live process's own libraries are copied, so that even overwriting them loses nothing. */
enum { MAX_SNAPSHOT = 8 << 20, MAX_ALL_SNAPSHOTS = 16 << 20 };

#define DELETED " (deleted)"

/* The outcome of the last request of one kind. */
struct answer {
    struct module *module;
    bool is_final; /* asking again would not change it */
};

struct held_module {
    struct module *module;
    uint64_t file_key;
    size_t snapshot_bytes;
};

struct module_set {
    struct module_options options;
    char *cache;
    VECTOR(struct held_module) modules;
    struct word_map by_file; /* from file_key to a module */
    struct string_set requests;
    VECTOR(struct answer) answers; /* for each of `requests` */
    struct word_map complaints;    /* from the hash of a path to one of complaint_texts */
    struct string_set complaint_texts;
    size_t snapshot_bytes;
};

struct module_set *module_set_create(const struct module_options *options)
{
    struct module_set *set = allocate(1, sizeof *set);
    set->options = *options;
    set->options.symfs = copy_string(options->symfs);
    const char *home = getenv("HOME");
    set->cache = copy_string(getenv("PERF_BUILDID_DIR"));
    if (!set->cache && home)
        set->cache = format_string("%s/.debug", home);
    return set;
}

void module_set_keep(struct module_set *set, const struct word_map *wanted)
{
    string_set_deinit(&set->requests);
    vector_deinit(&set->answers);
    word_map_deinit(&set->by_file);
    size_t kept = 0;
    vector_each (held, &set->modules) {
        if (word_map_find(wanted, (uintptr_t)held->module)) {
            word_map_put(&set->by_file, held->file_key)->pointer = held->module;
            set->modules.items[kept++] = *held;
        } else {
            set->snapshot_bytes -= held->snapshot_bytes;
            module_destroy(held->module);
        }
    }
    set->modules.count = kept;
}

void module_set_destroy(struct module_set *set)
{
    if (!set)
        return;
    module_set_keep(set, &(struct word_map){0});
    vector_deinit(&set->modules);
    word_map_deinit(&set->complaints);
    string_set_deinit(&set->complaint_texts);
    free(set->cache);
    free((char *)set->options.symfs);
    free(set);
}

/* Causes that hit many files at once are worded alike for all, so that they are told once. */
static char *complaint_for(const struct module_request *request, enum search_failure failure)
{
    if (failure == SEARCH_FORBIDDEN)
        return format_string(
            "%s: no permission to read it, so its functions have no names; run as a user who has",
            request->path);
    if (failure == SEARCH_NO_DESCRIPTORS)
        return copy_string("too many open files, so some libraries have no names; raise the limit "
                           "with \"ulimit -n\"");
    if (failure == SEARCH_NOT_ELF)
        return NULL;
    if (request->live_pid)
        return failure == SEARCH_MISSING
                   ? NULL
                   : format_string(
                         "%s: was replaced before it could be read, so its functions have no names",
                         request->path);
    if (failure == SEARCH_MISSING)
        return copy_string("some recorded files are missing, so their functions have no names; put "
                           "copies under a folder that stands for the root, and pass --symfs");
    return format_string("%s: is not the one that was recorded, so its functions have no names; "
                         "put that one under a folder that stands for the root, and pass --symfs",
                         request->path);
}

const char *module_set_complaint(const struct module_set *set, const char *path)
{
    return word_map_pointer(&set->complaints, hash_bytes(path, strlen(path)));
}

static uint64_t file_key(const struct elf_file *file)
{
    const struct stat *status = &file->status;
    const uint64_t parts[] = {
        status->st_dev,
        status->st_ino,
        status->st_size,
        status->st_mtim.tv_sec,
        status->st_mtim.tv_nsec,
        hash_bytes(&file->build_id, sizeof file->build_id),
        file->path ? 0 : hash_bytes(file->bytes, status->st_size),
    };
    return hash_bytes(parts, sizeof parts);
}

/* Package managers replace a file and never write into it, so a descriptor is enough there. */
static bool deserves_snapshot(const struct module_set *set, const struct module_request *request,
                              const struct elf_file *file)
{
    size_t size = (size_t)file->status.st_size;
    return request->live_pid && file->descriptor >= 0 && size <= MAX_SNAPSHOT &&
           set->snapshot_bytes + size <= MAX_ALL_SNAPSHOTS &&
           !text_starts_with(request->path, "/usr/") && !text_starts_with(request->path, "/lib");
}

static struct module *find_module(struct module_set *set, const struct module_request *request,
                                  enum search_failure *failure)
{
    AUTO_FREE char *root = request->live_pid ? process_path(request->live_pid, "root")
                                             : copy_string(set->options.symfs);
    struct search_roots roots = {root, set->cache};
    AUTO_ELF_FILE struct elf_file *file =
        elf_search_mapped(request, &set->options, &roots, failure);
    if (!file)
        return NULL;
    struct held_module held = {.file_key = file_key(file)};
    union word *known = word_map_put(&set->by_file, held.file_key);
    if (known->pointer)
        return known->pointer;
    struct elf_file *copy = deserves_snapshot(set, request, file) ? elf_file_snapshot(file) : NULL;
    held.snapshot_bytes = copy ? (size_t)copy->status.st_size : 0;
    set->snapshot_bytes += held.snapshot_bytes;
    known->pointer = held.module = module_create(copy ? copy : TAKE(file), request->path, &roots);
    vector_push(&set->modules, held);
    return held.module;
}

static struct answer *answer_for(struct module_set *set, const struct module_request *request)
{
    AUTO_FREE char *key = format_string(
        "%s %x:%x %" PRIx64 " %d %s", build_id_text(&request->build_id).text, request->major,
        request->minor, request->inode, request->start > UINT32_MAX, request->path);
    uint32_t index = string_set_index(&set->requests, key, strlen(key));
    if (index == set->answers.count)
        vector_push(&set->answers, (struct answer){0});
    return &set->answers.items[index];
}

static bool names_a_file(const char *path)
{
    return strcmp(path, "[vdso]") == 0 || (path[0] == '/' && strcmp(path, "//anon") != 0);
}

struct module *module_set_open(struct module_set *set, const struct module_request *request)
{
    if (!names_a_file(request->path))
        return NULL;
    struct answer *answer = answer_for(set, request);
    if (answer->is_final && (!answer->module || elf_file_is_intact(module_file(answer->module))))
        return answer->module;

    size_t mark = text_ends_with(request->path, DELETED) ? strlen(DELETED) : 0;
    AUTO_FREE char *path = copy_bytes(request->path, strlen(request->path) - mark);
    struct module_request plain = *request;
    plain.path = path;
    enum search_failure failure;
    answer->module = find_module(set, &plain, &failure);
    /* While a process lives, one path and inode can stand for one file after another. */
    answer->is_final = !request->live_pid ||
                       (answer->module ? request->build_id.size > 0 : failure == SEARCH_NOT_ELF);
    if (!answer->module && path[0] == '/') {
        AUTO_FREE char *complaint = complaint_for(&plain, failure);
        word_map_put(&set->complaints, hash_bytes(request->path, strlen(request->path)))->pointer =
            (void *)string_set_intern(&set->complaint_texts, complaint);
    }
    return answer->module;
}
