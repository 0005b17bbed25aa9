#include "util/resident.h"

#include "util/file.h"
#include "util/process.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

enum { KILOBYTE = 1024, MAX_SMALL_FILE = 1 << 20, MAX_SMAPS = 1 << 28, PATH_FIELD = 5 };

static const char *next_line(const char *line)
{
    const char *end = strchrnul(line, '\n');
    return end + !!*end;
}

static const char *path_in(const char *line)
{
    for (int i = 0; i < PATH_FIELD; i++) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    return line;
}

static enum memory_use use_of(uint64_t start, uint64_t end, const char *path,
                              const known_memory_vector *known)
{
    vector_each (range, known)
        if (range->start < end && start < range->end)
            return range->use;
    if (text_starts_with(path, "[stack"))
        return MEMORY_STACKS;
    return *path == '/' ? MEMORY_FILES : MEMORY_MALLOC;
}

struct resident_memory resident_divide(const char *smaps, const known_memory_vector *known)
{
    struct resident_memory resident = {0};
    enum memory_use use = MEMORY_MALLOC;
    for (const char *line = smaps; *line; line = next_line(line)) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            use = use_of(start, strtoull(rest + 1, NULL, 16), path_in(line), known);
        else if (text_starts_with(line, "Rss:"))
            resident.bytes[use] += strtoull(line + strlen("Rss:"), NULL, 10) * KILOBYTE;
    }
    return resident;
}

struct resident_memory resident_read(pid_t pid, const known_memory_vector *known)
{
    AUTO_FREE char *path = process_path(pid, "smaps");
    AUTO_BUFFER struct buffer smaps = {0};
    error_destroy(file_read(path, MAX_SMAPS, &smaps));
    return resident_divide(buffer_text(&smaps), known);
}

static void read_small(const char *folder, const char *name, struct buffer *text)
{
    AUTO_FREE char *path = format_string("%s/%s", folder, name);
    error_destroy(file_read(path, MAX_SMALL_FILE, text));
}

/* The number after KEY at the start of a line; or OTHERWISE, as for the limit "max". */
static uint64_t read_field(const char *folder, const char *name, const char *key,
                           uint64_t otherwise)
{
    AUTO_BUFFER struct buffer text = {0};
    read_small(folder, name, &text);
    for (const char *line = buffer_text(&text); *line; line = next_line(line)) {
        if (!text_starts_with(line, key))
            continue;
        char *end;
        uint64_t number = strtoull(line + strlen(key), &end, 10);
        return end == line + strlen(key) ? otherwise : number;
    }
    return otherwise;
}

static const struct cgroup_version {
    const char *controllers; /* in /proc/self/cgroup */
    const char *mount, *limit, *usage, *droppable;
} versions[] = {
    {"::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
     "total_inactive_file "},
};

/* A container may see only its own cgroup, at the top, so a folder that is missing is no limit. */
static void heed_cgroups(const char *root, const struct cgroup_version *version, char *cgroup,
                         struct free_memory *room)
{
    for (char *slash = cgroup + strlen(cgroup); slash; slash = strrchr(cgroup, '/')) {
        *slash = '\0';
        AUTO_FREE char *folder = format_string("%s%s%s", root, version->mount, cgroup);
        uint64_t limit = read_field(folder, version->limit, "", UINT64_MAX);
        uint64_t used = read_field(folder, version->usage, "", 0);
        used -= MIN(used, read_field(folder, "memory.stat", version->droppable, 0));
        if (limit == UINT64_MAX || limit - MIN(limit, used) >= room->bytes)
            continue;
        room->bytes = limit - MIN(limit, used);
        snprintf(room->cgroup, sizeof room->cgroup, "%s", *cgroup ? cgroup : "/");
    }
}

struct free_memory resident_room(const char *root)
{
    uint64_t available = read_field(root, "proc/meminfo", "MemAvailable:", UINT64_MAX);
    struct free_memory room = {available == UINT64_MAX ? available : available * KILOBYTE};
    AUTO_BUFFER struct buffer text = {0};
    read_small(root, "proc/self/cgroup", &text);
    for (const char *line = buffer_text(&text); *line; line = next_line(line)) {
        const char *rest = line + strspn(line, "0123456789");
        for (size_t i = 0; i < COUNT_OF(versions); i++) {
            if (!text_starts_with(rest, versions[i].controllers))
                continue;
            const char *path = rest + strlen(versions[i].controllers);
            AUTO_FREE char *cgroup = copy_bytes(path, strcspn(path, "\n"));
            heed_cgroups(root, &versions[i], cgroup, &room);
        }
    }
    return room;
}
