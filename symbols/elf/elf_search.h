/* Finds the file that a process mapped, and the files that hold its debug information. */
#pragma once

#include "symbols/elf/debug_server.h"
#include "symbols/elf/module_request.h"

/* Where to look besides our own root. Each may be NULL. */
struct search_roots {
    const char *root;            /* the folder of --symfs, or the root of a live process */
    const char *cache;           /* perf's cache of files by build ID */
    struct debug_server *server; /* for the files that debug files share */
};

/* Why nothing was found, from the least to the most telling. */
enum search_failure {
    SEARCH_MISSING,
    SEARCH_NOT_ELF,
    SEARCH_FORBIDDEN,
    SEARCH_NO_DESCRIPTORS,
    SEARCH_DIFFERENT, /* a file is there, and is not the one that was mapped */
};

/* Each returns a file that is shown to be the right one, or NULL. The caller destroys it. */

struct elf_file *elf_search_mapped(const struct module_request *request,
                                   const struct module_options *options,
                                   const struct search_roots *roots, enum search_failure *failure);

/* The separate debug file of FILE, which its process knew as PATH. */
struct elf_file *elf_search_debug(const struct elf_file *file, const char *path,
                                  const struct search_roots *roots);

/* The file, made by dwz, that DEBUG shares with others and refers to by NAME and ID. */
struct elf_file *elf_search_shared_debug(const struct elf_file *debug, const char *name,
                                         const struct build_id *id,
                                         const struct search_roots *roots);
