/* A Lisp image seen from outside: what must be learned once before anything in it can be read. */
#pragma once

#include "symbols/heap/runtime.h"
#include "util/hash.h"
#include "util/string_set.h"

/* A tagged word of the image: a pointer or an immediate value. */
typedef uint64_t lisp_object;

typedef VECTOR(lisp_object) object_vector;

struct address_range {
    uint64_t start, size;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address - range.start < range.size;
}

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
    struct sbcl_runtime runtime;
    struct remote_memory memory;
    const struct sbcl_version *version; /* NULL until the image is loaded */
    char *implementation;

    lisp_object nil;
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
    /* Set once this pass has followed a pointer that a collection could change. */
    bool has_read_movable;
};

/* Takes over RUNTIME. */
void sbcl_image_init(struct sbcl_image *image, const struct sbcl_runtime *runtime);
void sbcl_image_deinit(struct sbcl_image *image);

/* Starts a pass of reads. Nothing learned in an earlier one, but at loading, carries over. */
void sbcl_image_begin(struct sbcl_image *image);

/*
 * Finds the row of the version table by which the image makes sense, and returns whether there is
 * one. The outcome counts only if no collection ran meanwhile. The spaces are set in any case.
 */
bool sbcl_image_load(struct sbcl_image *image);
/* Undoes the loading. */
void sbcl_image_unload(struct sbcl_image *image);

/* Reads a variable of the runtime within the current pass. */
static inline uint64_t sbcl_variable(struct sbcl_image *image, enum sbcl_variable variable)
{
    struct runtime_variable place = image->runtime.variables[variable];
    return remote_number(&image->memory, place.address, place.size);
}

static inline bool sbcl_require(struct sbcl_image *image, bool condition)
{
    return remote_require(&image->memory, condition);
}

static inline bool sbcl_is_sound(const struct sbcl_image *image)
{
    return !image->memory.failed;
}
