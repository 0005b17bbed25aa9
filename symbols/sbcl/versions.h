/*
 * What we know of SBCL's x86-64 layouts that neither its runtime's symbols nor its heap tell.
 * The constants are the same in every version that we read; the rest is in the table.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WORD_BYTES = 8, OBJECT_ALIGNMENT = 16 };

/* The low four bits of a pointer. */
enum lowtag {
    LOWTAG_INSTANCE = 0x3,
    LOWTAG_LIST = 0x7,
    LOWTAG_FUNCTION = 0xb,
    LOWTAG_OTHER = 0xf,
};

/* The low byte of an object's first word, or of an immediate value. */
enum widetag {
    WIDETAG_UNBOUND = 0x09,
    WIDETAG_BIGNUM = 0x11,
    WIDETAG_RATIO = 0x15,
    WIDETAG_SINGLE_FLOAT = 0x19,
    WIDETAG_DOUBLE_FLOAT = 0x1d,
    WIDETAG_SYMBOL = 0x2d,
    WIDETAG_CODE = 0x35,
    WIDETAG_INSTANCE = 0x39,
    WIDETAG_FUNCALLABLE_INSTANCE = 0x3d,
    WIDETAG_SIMPLE_FUN = 0x41,
    WIDETAG_CHARACTER = 0x51,
    WIDETAG_FDEFN = 0x5d,
    WIDETAG_FILLER = 0x6d,
    WIDETAG_SIMPLE_VECTOR = 0x89,
    WIDETAG_BITS = 0x8d,
    WIDETAG_UNSIGNED_2 = 0x91,
    WIDETAG_UNSIGNED_4 = 0x95,
    WIDETAG_UNSIGNED_7 = 0x99,
    WIDETAG_UNSIGNED_8 = 0x9d,
    WIDETAG_UNSIGNED_15 = 0xa1,
    WIDETAG_UNSIGNED_16 = 0xa5,
    WIDETAG_UNSIGNED_31 = 0xa9,
    WIDETAG_UNSIGNED_32 = 0xad,
    WIDETAG_UNSIGNED_FIXNUM = 0xb1,
    WIDETAG_UNSIGNED_63 = 0xb5,
    WIDETAG_UNSIGNED_64 = 0xb9,
    WIDETAG_SIGNED_8 = 0xbd,
    WIDETAG_SIGNED_16 = 0xc1,
    WIDETAG_SIGNED_32 = 0xc5,
    WIDETAG_FIXNUMS = 0xc9,
    WIDETAG_SIGNED_64 = 0xcd,
    WIDETAG_BASE_STRING = 0xe1,
    WIDETAG_CHARACTER_STRING = 0xe5,
    WIDETAG_COMPLEX_BASE_STRING = 0xe9,
    WIDETAG_COMPLEX_CHARACTER_STRING = 0xed,
};

/* Words within objects, where the header is word 0. */
enum {
    SYMBOL_VALUE_WORD = 2,
    SYMBOL_FUNCTION_WORD = 3,
    SYMBOL_NAME_WORD = 5,
    VECTOR_LENGTH_WORD = 1, /* of an array that is not simple, its fill pointer */
    VECTOR_DATA_WORD = 2,
    ARRAY_DATA_WORD = 3,
    ARRAY_DISPLACEMENT_WORD = 4,
    CODE_BOXED_SIZE_WORD = 1,
    CODE_CONSTANTS_WORD = 4,
};

/* A structure's description lists the descriptions of its slots. Both start with a name. */
enum { DESCRIPTION_NAME_SLOT = 0, DESCRIPTION_SLOTS_SLOT = 9 };

/* The collector's generations, and its `struct generation`. */
enum {
    PSEUDO_STATIC_GENERATION = 6, /* what the core file held; the ones below it are collected */
    GENERATION_RECORD_BYTES = 48,
    GENERATION_ALLOCATED_OFFSET = 0,
    GENERATION_COLLECTIONS_OFFSET = 24,
};

enum fun_map_format {
    FUN_MAP_LINKED, /* a chain of COMPILED-DEBUG-FUN structures */
    FUN_MAP_PACKED, /* one vector of bytes, perhaps compressed */
};

struct sbcl_version {
    const char *name;            /* the release that this row was checked against */
    unsigned layout_description; /* the slot of a layout that holds the structure's description */
    unsigned package_id_byte;    /* where in a symbol its package's 16-bit number lies */
    unsigned debug_info_word;    /* of a code object */
    unsigned fdefn_function_word;
    enum fun_map_format fun_map;
    bool has_block_headers;   /* code locations come in basic blocks, which list their successors */
    const char *symbol_cells; /* the slot of a package's table that holds the symbols */
    const char *thread_name;  /* the slot of a thread */
    unsigned thread_id_word;  /* in the runtime's `struct thread`; 0 if the Lisp thread has it */
};

/* The heap is read by the first row that passes the checks. Ends with a row without a name. */
extern const struct sbcl_version sbcl_versions[];

/* The C variables of the runtime that we read. */
enum sbcl_variable {
    VARIABLE_PACKAGES,
    VARIABLE_COLLECTION_COUNT,
    VARIABLE_IS_COLLECTING,
    VARIABLE_IS_SAVING,
    VARIABLE_GENERATIONS,
    VARIABLE_DYNAMIC_START,
    VARIABLE_DYNAMIC_SIZE,
    VARIABLE_PAGE_TABLE,
    VARIABLE_PAGES_USED,
    VARIABLE_TEXT_START,
    VARIABLE_TEXT_SIZE,
    VARIABLE_CORE_TEXT_END,
    VARIABLE_REGIONS,
    VARIABLE_COUNT,
};

/* Each variable's name, and its other name if it has been renamed. */
extern const char *const sbcl_variable_names[VARIABLE_COUNT][2];
