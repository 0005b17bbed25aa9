#include "symbols/elf/elf_search.h"

#include "symbols/elf/elf_memory.h"
#include "util/clock.h"
#include "util/process.h"
#include "util/text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* Paths to try, in order. */
typedef VECTOR(char *) path_list;

static void path_list_deinit(path_list *paths)
{
    vector_each (path, paths)
        free(*path);
    vector_deinit(paths);
}

/* Adds PATH, which it takes over, under the other root and then under ours. */
static void add_rooted(path_list *paths, const struct search_roots *roots, char *path)
{
    if (roots->root)
        vector_push(paths, format_string("%s%s", roots->root, path));
    vector_push(paths, path);
}

/* The first byte of an ID names a folder, and the rest a file in it. */
static char *path_by_id(const char *folder, const struct build_id *id, const char *ending)
{
    struct build_id_text hex = build_id_text(id);
    return format_string("%s/.build-id/%.2s/%s%s", folder, hex.text, hex.text + 2, ending);
}

static void add_cached(path_list *paths, const struct search_roots *roots,
                       const struct build_id *id, const char *ending)
{
    if (!id->size)
        return;
    if (roots->root) {
        AUTO_FREE char *folder = format_string("%s/.debug", roots->root);
        vector_push(paths, path_by_id(folder, id, ending));
    }
    if (roots->cache)
        vector_push(paths, path_by_id(roots->cache, id, ending));
}

struct inode_query {
    uint64_t address, inode;
};

static void note_inode(void *context, const struct process_region *region)
{
    struct inode_query *query = context;
    if (region->start == query->address)
        query->inode = region->inode;
}

/* On overlayfs a mapping shows the inode of a lower layer, which stat may not. So map the file. */
static uint64_t inode_when_mapped(const struct elf_file *file)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file->descriptor, 0);
    if (page == MAP_FAILED)
        return 0;
    struct inode_query query = {.address = (uintptr_t)page};
    error_destroy(process_each_region(getpid(), note_inode, &query));
    munmap(page, 1);
    return query.inode;
}

static bool was_written_after(const struct elf_file *file, uint64_t time)
{
    const struct timespec *written = &file->status.st_mtim;
    uint64_t at = (uint64_t)written->tv_sec * SECOND + (uint64_t)written->tv_nsec;
    /* A time in the future came from another clock, and tells nothing. */
    return time && at > time && at <= clock_read(CLOCK_REALTIME);
}

static bool is_mapped_file(const struct elf_file *file, const struct module_request *request,
                           const struct module_options *options)
{
    if (request->build_id.size)
        return build_id_matches(&file->build_id, &request->build_id);
    if (options->symfs && !request->live_pid)
        return true; /* a copy, for which the user vouches */
    if (was_written_after(file, request->mapped_by))
        return false;
    if (!request->inode || request->inode == file->status.st_ino)
        return true;
    return !options->is_other_machine && request->inode == inode_when_mapped(file);
}

static void list_mapped(path_list *paths, const struct module_request *request,
                        const struct search_roots *roots)
{
    const struct build_id *id = &request->build_id;
    if (request->path[0] == '/') {
        if (roots->root)
            vector_push(paths, format_string("%s%s", roots->root, request->path));
        /* Under another root, our own file of that name will do only if it can be checked. */
        if (!roots->root || id->size || (request->live_pid && request->inode))
            vector_push(paths, copy_string(request->path));
    }
    /* These lead to deleted files. By now they may lead to other files, so they need a check. */
    if (request->live_pid && (id->size || request->inode)) {
        AUTO_FREE char *mapping = format_string("map_files/%" PRIx64 "-%" PRIx64, request->start,
                                                request->start + request->size);
        vector_push(paths, process_path(request->live_pid, mapping));
        vector_push(paths, process_path(request->live_pid, "exe"));
    }
    add_cached(paths, roots, id, request->path[0] == '/' ? "/elf" : "/vdso");
    add_cached(paths, roots, id, ""); /* the layout before Linux 4.8 */
}

static enum search_failure failure_of(int number)
{
    switch (number) {
    case ENOEXEC:
        return SEARCH_NOT_ELF;
    case EACCES:
        return SEARCH_FORBIDDEN;
    case EMFILE:
    case ENFILE:
        return SEARCH_NO_DESCRIPTORS;
    default:
        return SEARCH_MISSING;
    }
}

static struct elf_file *find_in_memory(const struct module_request *request,
                                       const struct module_options *options)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    if (strcmp(request->path, "[vdso]") == 0) {
        /* A 32-bit process has a vdso of its own. */
        bool is_ours = !options->is_other_machine && request->start > UINT32_MAX;
        file = is_ours || request->build_id.size ? elf_memory_of_vdso() : NULL;
    } else if (request->live_pid) {
        file = elf_memory_of_mapping(request);
    }
    if (file && request->build_id.size && !build_id_matches(&file->build_id, &request->build_id))
        return NULL;
    return TAKE(file);
}

struct elf_file *elf_search_mapped(const struct module_request *request,
                                   const struct module_options *options,
                                   const struct search_roots *roots, enum search_failure *failure)
{
    CLEANUP(path_list_deinit) path_list paths = {0};
    list_mapped(&paths, request, roots);
    *failure = SEARCH_MISSING;
    vector_each (path, &paths) {
        AUTO_ELF_FILE struct elf_file *file = elf_file_open(*path);
        enum search_failure reason = file ? SEARCH_DIFFERENT : failure_of(errno);
        if (file && is_mapped_file(file, request, options))
            return TAKE(file);
        if (text_ends_with(*path, request->path))
            *failure = MAX(*failure, reason);
        /* It was written over in place, so the process's memory shows the new contents too. */
        if (file && !request->build_id.size && request->inode == file->status.st_ino)
            return NULL;
    }
    return find_in_memory(request, options);
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
    uint8_t chunk[1 << 15];
    uLong checksum = 0;
    ssize_t got;
    for (off_t at = 0; (got = pread(file->descriptor, chunk, sizeof chunk, at)) > 0; at += got)
        checksum = crc32(checksum, chunk, (uInt)got);
    return got == 0 && checksum == expected;
}

static bool is_same_inode(const struct elf_file *first, const struct elf_file *second)
{
    return first->status.st_dev == second->status.st_dev &&
           first->status.st_ino == second->status.st_ino;
}

static void list_linked(path_list *paths, const char *path, const char *link,
                        const struct search_roots *roots)
{
    int folder = (int)(text_base_name(path) - path);
    add_rooted(paths, roots, format_string("%.*s%s", folder, path, link));
    add_rooted(paths, roots, format_string("%.*s.debug/%s", folder, path, link));
    add_rooted(paths, roots, format_string(DEBUG_FOLDER "%.*s%s", folder, path, link));
}

struct elf_file *elf_search_debug(const struct elf_file *file, const char *path,
                                  const struct search_roots *roots)
{
    CLEANUP(path_list_deinit) path_list paths = {0};
    const struct build_id *id = &file->build_id;
    if (id->size)
        add_rooted(&paths, roots, path_by_id(DEBUG_FOLDER, id, ".debug"));
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);
    if (link && path[0] == '/')
        list_linked(&paths, path, link, roots);
    add_cached(&paths, roots, id, "/debug");

    vector_each (candidate, &paths) {
        AUTO_ELF_FILE struct elf_file *debug = elf_file_open(*candidate);
        if (debug && !is_same_inode(debug, file) &&
            (id->size ? build_id_matches(id, &debug->build_id) : has_checksum(debug, checksum)))
            return TAKE(debug);
    }
    return NULL;
}

struct elf_file *elf_search_shared_debug(const struct elf_file *debug, const char *name,
                                         const struct build_id *id,
                                         const struct search_roots *roots)
{
    CLEANUP(path_list_deinit) path_list paths = {0};
    if (name[0] == '/') {
        add_rooted(&paths, roots, copy_string(name));
    } else if (debug->path) {
        AUTO_FREE char *real = realpath(debug->path, NULL);
        const char *path = real ? real : debug->path;
        vector_push(&paths,
                    format_string("%.*s%s", (int)(text_base_name(path) - path), path, name));
    }
    add_rooted(&paths, roots, path_by_id(DEBUG_FOLDER, id, ".debug"));
    vector_each (path, &paths) {
        AUTO_ELF_FILE struct elf_file *shared = elf_file_open(*path);
        if (shared && build_id_matches(id, &shared->build_id))
            return TAKE(shared);
    }
    return roots->server ? debug_server_find(roots->server, id) : NULL;
}
