/* A census: what fills a Lisp's heap, and what keeps it alive. It holds none of the heap's data. */
#pragma once

#include "util/error.h"
#include "util/resident.h"
#include "util/string_set.h"

enum census_stage {
    CENSUS_WAITING, /* for the heap to fill */
    CENSUS_COPYING,
    CENSUS_COUNTING,
    CENSUS_TRACING,
};

struct census_options {
    double above;      /* wait until this percentage of the dynamic space is in use */
    bool pauses;       /* stop the process for the copy */
    uint64_t patience; /* how long to try for a copy that no collection has disturbed */
    /* Called often, but never while the process is stopped. May be NULL. */
    void (*progress)(enum census_stage stage, double percent);
};

enum root_kind {
    ROOT_VARIABLE,
    ROOT_BINDING,
    ROOT_FUNCTION,
    ROOT_PROPERTIES,
    ROOT_STACK,
    ROOT_PACKAGE, /* its symbols */
    ROOT_IMAGE,   /* the runtime, and what came with the core and is never freed */
};

struct census_root {
    enum root_kind kind;
    const char *name;   /* of the symbol, function or package; NULL for a stack and the image */
    const char *thread; /* of a binding or a stack */
    bool is_system;
};

/* The roots that keep an object alive, as indexes in rising order. Garbage has none. */
struct keepers {
    uint32_t first, second; /* NO_INDEX where there is none */
    bool has_more;
};

/* The objects of one type that the same keepers reach through the same types. */
struct holding {
    uint32_t parent; /* comes before it; NO_INDEX for a top, which has no objects and no type */
    uint32_t top;
    uint32_t type;          /* an index into `types` */
    struct keepers keepers; /* of its top */
    uint64_t objects, bytes;
};

struct census {
    char *implementation;
    struct string_set types, names;
    VECTOR(struct census_root) roots;
    VECTOR(struct holding) holdings;

    uint64_t unplaced; /* bytes in use whose objects could not be read */
    bool is_torn;      /* some are missing from the copy, so what no root reaches may be alive */
    uint64_t used, capacity; /* of the dynamic space */
    uint64_t pause;          /* for how long the process was stopped */
    struct resident_memory resident;
};

static inline void census_deinit(struct census *census)
{
    free(census->implementation);
    string_set_deinit(&census->types);
    string_set_deinit(&census->names);
    vector_deinit(&census->roots);
    vector_deinit(&census->holdings);
}

static inline void census_report(const struct census_options *options, enum census_stage stage,
                                 uint64_t done, uint64_t all)
{
    if (options->progress)
        options->progress(stage, all ? 100.0 * (double)done / (double)all : 0);
}
