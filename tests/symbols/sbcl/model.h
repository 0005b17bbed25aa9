/* The smallest image that the heap reader accepts, built in a buffer. */
#pragma once

#include "symbols/sbcl/image.h"
#include "tests/symbols/sbcl/flat_runtime.h"

enum {
    MODEL_CODE_BYTES = 128,
    MODEL_BODY = 64, /* an offset in each code object that lies in its function */
    MODEL_TEXT_SLOTS = 4,
    MODEL_PAGES = 32, /* after which comes a page of the core */
    MODEL_PAGE_BYTES = 32768,
    MODEL_THREAD_ID = 1,
    MODEL_STORAGE_SIZE_WORD = 29, /* of a thread */
    MODEL_CORE_BYTES = FLAT_GENERATIONS + PSEUDO_STATIC_GENERATION * GENERATION_RECORD_BYTES,
    MODEL_PAGE_TABLE = FLAT_GENERATIONS + FLAT_GENERATIONS_SIZE,
    /* It holds COMMON-LISP:LISP-IMPLEMENTATION-VERSION, and the slots for later code follow. */
    MODEL_CORE_TEXT = MODEL_PAGE_TABLE + (MODEL_PAGES + 2) * WORD_BYTES,
    MODEL_TEXT = MODEL_CORE_TEXT + MODEL_CODE_BYTES,
};

/* What differs between releases and builds. */
struct model_style {
    const char *name;
    unsigned tag_rotation; /* by how many places each widetag differs from the usual one */
    unsigned symbol_name_word, package_offset;
    unsigned first_slot_word, instance_length_shift, description_slot, slots_slot;
    unsigned debug_info_word;
    bool is_linked, has_blocks;
    /* As 2.0.1: symbols point to packages, the text space has pages, and nothing counts
     * collections. */
    bool is_early;
    bool is_shaken;           /* it has no constants */
    unsigned fixnum_tag_bits; /* as its constant says, if that is not 0 */
};

enum { STYLE_LINKED, STYLE_PACKED, STYLE_EARLY, STYLE_MOVED, STYLE_SHAKEN, STYLE_COUNT };
extern const struct model_style model_styles[STYLE_COUNT];

struct sbcl_model {
    struct flat_memory memory;
    uint8_t *bytes;
    const struct model_style *style;
    uint64_t next_object, dynamic_space;
    lisp_object nil, serial_symbol, freed_symbol, source;
    uint64_t home; /* what a symbol holds for COMMON-LISP */
    lisp_object info_layout, fun_layout;
};

/* OBJECT_BYTES is the room for all that is not code. A function takes 256 at most. */
void model_init(struct sbcl_model *model, const struct model_style *style, size_t object_bytes);
void model_deinit(struct sbcl_model *model);

/* The word at ADDRESS. */
uint64_t *model_word(struct sbcl_model *model, uint64_t address);
uint64_t *model_variable(struct sbcl_model *model, enum sbcl_variable variable);

uint8_t model_widetag(const struct sbcl_model *model, enum widetag widetag);
/* Returns the address of SIZE zeroed bytes. */
uint64_t model_reserve(struct sbcl_model *model, size_t size);
lisp_object model_cons(struct sbcl_model *model, lisp_object car, lisp_object cdr);
/* It is not in its package's table. */
lisp_object model_symbol(struct sbcl_model *model, const char *name, lisp_object value);
lisp_object model_table(struct sbcl_model *model, lisp_object pairs, uint64_t flags);
/* Makes a code object at ADDRESS with one function and the next serial. */
void model_define(struct sbcl_model *model, uint64_t address, lisp_object name);
/* Leaves a filler at ADDRESS. */
void model_erase(struct sbcl_model *model, uint64_t address);
void model_use_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned type,
                    uint64_t bytes);
/* Makes PAGE a page of code that holds COUNT objects; a free page for 0. */
void model_set_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned count);
