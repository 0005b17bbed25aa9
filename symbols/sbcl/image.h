/* What must be learned once before anything in an SBCL's image can be read. */
#pragma once

#include "symbols/heap/image.h"
#include "symbols/sbcl/layout.h"

/* Symbols of the image that we consult. All were in the core, so they never move. */
enum known_symbol {
    SYMBOL_CORE_CODE_OFFSETS,
    SYMBOL_TEXT_CODE_TREE,
    SYMBOL_CODE_SERIAL,
    SYMBOL_NAME_SHARP,
    SYMBOL_ALL_THREADS,
    SYMBOL_ROUTINES,
    SYMBOL_BYTES_FREED,
    SYMBOL_COLLECTOR_TIME,
    SYMBOL_COLLECTOR_PAUSE,
    KNOWN_SYMBOLS,
};

struct sbcl_image {
    struct lisp_image base;
    struct sbcl_layout layout;
    lisp_object symbols[KNOWN_SYMBOLS]; /* 0 for one that the image lacks */

    struct address_range dynamic_space, text_space, static_space;
    struct address_range routines;      /* the assembly routines, if they are in neither */
    struct address_range fixed_space;   /* only where funcallable instances are in it */
    struct address_range core_text;     /* the part of the text space that came from the core */
    VECTOR(uint32_t) core_code_offsets; /* of the code objects there, in order */
    uint64_t page_table;
    uint64_t pause_sum, pause_mark; /* see pauses.c */
    uint64_t leader_block;          /* see threads.c */
    uint32_t leader_id;

    /* Layout's address to struct structure_type: those of the core, and others in this pass. */
    struct word_map core_types, current_types;
    struct string_set type_names;

    /* A package's key to struct lisp_package: as at loading, and as in this pass. */
    struct word_map first_packages, current_packages;
    lisp_object lisp_package; /* COMMON-LISP, if packages have no numbers */
    /* Set while reading what came from the core, for which the first packages will do. */
    bool is_reading_core;
};

static inline struct sbcl_image *as_sbcl(struct lisp_image *image)
{
    return (struct sbcl_image *)image;
}

static inline bool sbcl_has(const struct sbcl_image *image, enum sbcl_variable variable)
{
    return image->base.runtime.variables[variable].size != 0;
}

/* Reads a variable of the runtime within the current pass. One that it lacks is 0. */
static inline uint64_t sbcl_variable(struct sbcl_image *image, enum sbcl_variable variable)
{
    struct runtime_variable place = image->base.runtime.variables[variable];
    return remote_number(&image->base.memory, place.address, place.size);
}

static inline bool sbcl_require(struct sbcl_image *image, bool condition)
{
    return remote_require(&image->base.memory, condition);
}

static inline bool sbcl_is_sound(const struct sbcl_image *image)
{
    return !image->base.memory.failed;
}
