/*
 * How a 64-bit SBCL lays out its heap. The enums are what we assume of every release, and
 * constants.c checks them where the image states them. The rest is learned from each image.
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

/* What the low byte of an object's first word, or of an immediate value, stands for. */
enum widetag {
    WIDETAG_NONE,  /* the byte cannot be a widetag */
    WIDETAG_OTHER, /* it is one that we have no use for */
    WIDETAG_BIGNUM,
    WIDETAG_RATIO,
    WIDETAG_SINGLE_FLOAT,
    WIDETAG_DOUBLE_FLOAT,
    WIDETAG_SYMBOL,
    WIDETAG_CODE,
    WIDETAG_INSTANCE,
    WIDETAG_FUNCALLABLE_INSTANCE,
    WIDETAG_SIMPLE_FUN,
    WIDETAG_CHARACTER,
    WIDETAG_FDEFN,
    WIDETAG_FILLER,
    WIDETAG_SIMPLE_VECTOR,
    WIDETAG_BITS,
    WIDETAG_UNSIGNED_2,
    WIDETAG_UNSIGNED_4,
    WIDETAG_UNSIGNED_7,
    WIDETAG_UNSIGNED_8,
    WIDETAG_UNSIGNED_15,
    WIDETAG_UNSIGNED_16,
    WIDETAG_UNSIGNED_31,
    WIDETAG_UNSIGNED_32,
    WIDETAG_UNSIGNED_FIXNUM,
    WIDETAG_UNSIGNED_63,
    WIDETAG_UNSIGNED_64,
    WIDETAG_SIGNED_8,
    WIDETAG_SIGNED_16,
    WIDETAG_SIGNED_32,
    WIDETAG_FIXNUMS,
    WIDETAG_SIGNED_64,
    WIDETAG_BASE_STRING,
    WIDETAG_CHARACTER_STRING,
    WIDETAG_COMPLEX_BASE_STRING,
    WIDETAG_COMPLEX_CHARACTER_STRING,
    /* Only a census needs the rest. */
    WIDETAG_COMPLEX,
    WIDETAG_COMPLEX_SINGLE,
    WIDETAG_COMPLEX_DOUBLE,
    WIDETAG_SAP,
    WIDETAG_CLOSURE,
    WIDETAG_VALUE_CELL,
    WIDETAG_UNBOUND,
    WIDETAG_WEAK_POINTER,
    WIDETAG_SIMD_PACK,
    WIDETAG_SIMD_PACK_256,
    WIDETAG_SIMPLE_ARRAY,
    WIDETAG_NILS,
    WIDETAG_SINGLE_FLOATS,
    WIDETAG_DOUBLE_FLOATS,
    WIDETAG_COMPLEX_SINGLES,
    WIDETAG_COMPLEX_DOUBLES,
    WIDETAG_COMPLEX_BITS,
    WIDETAG_COMPLEX_VECTOR,
    WIDETAG_COMPLEX_ARRAY,
    WIDETAG_COUNT,
};

/* Words within objects, where the header is word 0. */
enum {
    SYMBOL_VALUE_WORD = 2,
    VECTOR_LENGTH_WORD = 1, /* of an array that is not simple, its fill pointer */
    VECTOR_DATA_WORD = 2,
    CODE_BOXED_SIZE_WORD = 1,
    FUNCALLABLE_ENTRY_WORD = 1, /* the address of its instructions */
};

/* The bytes of a funcallable instance that are instructions. */
enum { INSTANCE_CODE_OFFSET = 16, FIXED_INSTANCE_CODE_OFFSET = 32, INSTANCE_CODE_SIZE = 10 };

/* The collector's generations, and its `struct generation`. */
enum {
    PSEUDO_STATIC_GENERATION = 6, /* what the core file held; the ones below it are collected */
    GENERATION_RECORD_BYTES = 48,
    GENERATION_ALLOCATED_OFFSET = 0,
    GENERATION_COLLECTIONS_OFFSET = 24,
};

enum location_format {
    LOCATIONS_IN_BLOCKS, /* basic blocks, each of which first lists its successors */
    LOCATIONS_PLAIN,
    LOCATIONS_COMPRESSED, /* plain, but compressed even within a packed map */
    LOCATIONS_UNREADABLE,
};

/* What is read of the runtime's `struct thread`. */
enum thread_field {
    THREAD_SELF,
    THREAD_NEXT,
    THREAD_STACK_START,
    THREAD_STACK_END,
    THREAD_STACK_TOP, /* where it grows up; 0 unless C runs */
    THREAD_BINDINGS_START,
    THREAD_BINDINGS_END,
    THREAD_STORAGE_SIZE,
    THREAD_OBJECT,
    THREAD_PTHREAD,
    THREAD_FIELDS,
};

struct sbcl_layout {
    uint8_t widetags[256]; /* the enum widetag of each byte */

    unsigned symbol_words, symbol_name_word;
    /* The bytes of a symbol that have its package's number, or point to the package. */
    unsigned package_offset, package_size;

    /* An instance's layout is in the upper half of its header, or else in the word after it. */
    unsigned first_slot_word;
    unsigned instance_length_shift;
    unsigned description_slot; /* of a layout: the description of the structure */
    unsigned slots_slot;       /* of that: the descriptions of its slots */

    unsigned array_data_word, array_displacement_word;
    unsigned debug_info_word; /* of a code object */
    unsigned serial_shift;    /* in the word after a code object's constants; 0 if not known */
    enum location_format location_format;
    unsigned thread_id_word;              /* in the runtime's `struct thread`; 0 if it has none */
    unsigned thread_words[THREAD_FIELDS]; /* in the same; 0 if not known */

    unsigned page_bytes, text_page_bytes, fixed_space_bytes;
    unsigned page_use_unit; /* the bytes that one counts for in the page table; 0 if not known */
    unsigned code_page_type;
};

/* The C variables of the runtime that we read. */
enum sbcl_variable {
    VARIABLE_THREADS,
    VARIABLE_STATIC_END,
    VARIABLE_IS_COLLECTING,
    VARIABLE_GENERATIONS,
    VARIABLE_DYNAMIC_START,
    VARIABLE_DYNAMIC_SIZE,
    VARIABLE_PAGE_TABLE,
    VARIABLE_PAGES_USED,
    VARIABLE_REGIONS,
    /* Only some releases or builds have the rest. */
    VARIABLE_PACKAGES,
    VARIABLE_COLLECTION_COUNT,
    VARIABLE_IS_SAVING,
    VARIABLE_TEXT_START,
    VARIABLE_TEXT_SIZE,
    VARIABLE_TEXT_END,
    VARIABLE_CORE_TEXT_END,
    VARIABLE_TEXT_PAGES,
    VARIABLE_FIXED_START,
    VARIABLE_STATIC_START,
    VARIABLE_OBJECT_STARTS,
    VARIABLE_LINES,
    VARIABLE_FIXED_END,
    VARIABLE_READ_ONLY_START,
    VARIABLE_READ_ONLY_END,
    VARIABLE_SIGNAL_HANDLERS,
    VARIABLE_TRIGGER,
    VARIABLE_NURSERY_SIZE,
    VARIABLE_RESTART_FUNCTION,
    VARIABLE_COUNT,
    NEEDED_VARIABLES = VARIABLE_PACKAGES,
};
