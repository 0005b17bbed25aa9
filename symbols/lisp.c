#include "symbols/lisp.h"

#include "util/process.h"
#include "util/text.h"

#include <fnmatch.h>

struct error *lisp_open_runtime(const struct lisp_list *lisps, pid_t pid, const struct lisp **lisp,
                                struct lisp_runtime *runtime)
{
    *lisp = NULL;
    for (const struct lisp *const *next = lisps->supported; *next && !*lisp; next++) {
        bool is_found = false;
        if ((*next)->heap)
            TRY(runtime_open(pid, &(*next)->heap->symbols, runtime, &is_found));
        if (is_found)
            *lisp = *next;
    }
    return NULL;
}

const struct lisp *lisp_of_implementation(const struct lisp_list *lisps, const char *implementation)
{
    const struct lisp *const *lisp = lisps->supported;
    while (*lisp && !text_starts_with(implementation, (*lisp)->type))
        lisp++;
    return *lisp;
}

const struct lisp *lisp_with_image_at(const struct lisp_list *lisps, uint64_t address)
{
    const struct lisp *const *lisp = lisps->supported;
    while (*lisp && (!address || (*lisp)->image_address != address))
        lisp++;
    return *lisp;
}

static bool has_command(const struct other_lisp *other, pid_t pid)
{
    AUTO_FREE char *command = pid && other->command ? process_command_line(pid) : NULL;
    return !other->command || (command && fnmatch(other->command, command, 0) == 0);
}

const struct other_lisp *lisp_other(const struct lisp_list *lisps, const char *path, pid_t pid)
{
    for (const struct other_lisp *other = lisps->others; other->name; other++)
        if (fnmatch(other->file, text_base_name(path), 0) == 0 && has_command(other, pid))
            return other;
    return NULL;
}

/* A perf map does not say which Lisp it is of, and no two of them share these names. */
enum landmark lisp_landmark(const struct lisp_list *lisps, const char *name)
{
    for (const struct lisp *const *lisp = lisps->supported; *lisp; lisp++)
        for (const struct named_landmark *row = (*lisp)->landmarks; row && row->name; row++)
            if (strcmp(name, row->name) == 0)
                return row->landmark;
    return strcmp(name, "LISP-PERF-AGENT::WATCH") == 0 ? LANDMARK_HELPER : LANDMARK_NONE;
}
