/* What an address meant at one time. Equal meanings are one object, whatever the process. */
#pragma once

#include "symbols/code_source.h"
#include "symbols/elf/module.h"
#include "symbols/lisp.h"
#include "symbols/source/lisp_source.h"
#include "util/arena.h"
#include "util/hash.h"
#include "util/vector.h"

enum location_kind {
    LOCATION_NOWHERE,   /* in no executable memory that we know of */
    LOCATION_UNNAMED,   /* in memory that is no file's, where no source knows of code */
    LOCATION_UNCERTAIN, /* in code made at run time, whose owner cannot be told */
    LOCATION_CODE,      /* in `function` */
    LOCATION_FILE,      /* in the file at `path` */
    LOCATION_KERNEL,
};

struct location {
    /* Its identity. */
    enum location_kind kind;
    bool is_return;    /* it is a return address: the place meant is the byte before */
    bool is_contested; /* see struct code_match */
    const struct code_function *function;
    const char *path;
    struct module *module; /* of `path`, if it can be had */
    uint64_t position;     /* the offset in `function`, the address in `module`, or as sampled */

    uint32_t index;   /* in its table */
    uint64_t address; /* in the process where it was first seen */
    enum landmark landmark;
    struct source_dialect dialect; /* of the Lisp in its process */
    const struct frame_rule *rule; /* NULL without an unwind table */
    /* In a detour, the place in the function's body that it was made for; else all zero. */
    struct {
        const struct code_function *function;
        uint32_t offset;
    } rejoins;
    /* The machine code around it, if it has no rule: all of `function`, or a little. */
    const uint8_t *bytes;
    uint32_t byte_count, byte_offset;
};

/* A zeroed table is empty. */
struct location_table {
    VECTOR(struct location *) locations;
    struct index_table index;
    struct arena arena;
    struct lisp_sources *sources; /* the files of its functions; NULL while it has none */
};

/* Returns the location with the identity of WANTED, and tells whether it was just added. */
struct location *location_table_intern(struct location_table *table, const struct location *wanted,
                                       bool *is_new);
/* Leaves TABLE empty and usable. */
void location_table_deinit(struct location_table *table);
