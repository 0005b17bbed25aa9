/* The smallest image that the heap reader accepts, built in a buffer. */
#pragma once

#include "symbols/sbcl/image.h"
#include "tests/symbols/sbcl/flat_runtime.h"

enum {
    MODEL_CODE_BYTES = 128,
    MODEL_BODY = 64, /* an offset in each code object that lies in its function */
    MODEL_TEXT_SLOTS = 4,
    MODEL_PAGES = 32,
    MODEL_PAGE_BYTES = 32768,
    MODEL_THREAD_ID = 1,
    MODEL_PAGE_TABLE = FLAT_GENERATIONS + FLAT_GENERATIONS_SIZE,
    /* It holds COMMON-LISP:LISP-IMPLEMENTATION-VERSION, and the slots for later code follow. */
    MODEL_CORE_TEXT = MODEL_PAGE_TABLE + MODEL_PAGES * WORD_BYTES,
    MODEL_TEXT = MODEL_CORE_TEXT + MODEL_CODE_BYTES,
};

struct sbcl_model {
    struct flat_memory memory;
    uint8_t *bytes;
    const struct sbcl_version *version;
    uint64_t next_object, dynamic_space;
    lisp_object nil, serial_symbol, source;
    lisp_object info_layout, fun_layout;
};

/* OBJECT_BYTES is the room for all that is not code. A function takes 256 at most. */
void model_init(struct sbcl_model *model, const struct sbcl_version *version, size_t object_bytes);
void model_deinit(struct sbcl_model *model);

/* The word at ADDRESS. */
uint64_t *model_word(struct sbcl_model *model, uint64_t address);
uint64_t *model_variable(struct sbcl_model *model, enum sbcl_variable variable);

lisp_object model_cons(struct sbcl_model *model, lisp_object car, lisp_object cdr);
/* Makes a code object at ADDRESS with one function and the next serial. */
void model_define(struct sbcl_model *model, uint64_t address, lisp_object name);
/* Leaves a filler at ADDRESS. */
void model_erase(struct sbcl_model *model, uint64_t address);
/* Makes PAGE a page of code that holds COUNT objects; a free page for 0. */
void model_set_page(struct sbcl_model *model, unsigned page, unsigned generation, unsigned count);
