/* What must be learned once before anything in an SBCL's image can be read. */
#pragma once

#include "symbols/heap/image.h"
#include "symbols/sbcl/versions.h"

/* Symbols of the image that we consult. All were in the core, so they never move. */
enum known_symbol {
    SYMBOL_CORE_CODE_OFFSETS,
    SYMBOL_TEXT_CODE_TREE,
    SYMBOL_CODE_SERIAL,
    SYMBOL_NAME_SHARP,
    SYMBOL_ALL_THREADS,
    SYMBOL_VERSION_FUNCTION,
    KNOWN_SYMBOLS,
};

struct sbcl_image {
    struct lisp_image base;
    const struct sbcl_version *version; /* NULL until the image is loaded */
    lisp_object symbols[KNOWN_SYMBOLS]; /* 0 for one that the image lacks */

    struct address_range dynamic_space, text_space;
    struct address_range core_text;     /* the part of the text space that came from the core */
    VECTOR(uint32_t) core_code_offsets; /* of the code objects there, in order */
    uint64_t page_table;

    struct word_map types; /* layout's address to struct structure_type */
    struct string_set type_names;

    /* Package number to struct lisp_package: as at loading, and as in this pass. */
    struct word_map first_packages, current_packages;
    /* Set while reading what came from the core, for which the first packages will do. */
    bool is_reading_core;
};

static inline struct sbcl_image *as_sbcl(struct lisp_image *image)
{
    return (struct sbcl_image *)image;
}

/* Reads a variable of the runtime within the current pass. */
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
