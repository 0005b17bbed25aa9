/* A small image of CCL, built in a buffer. Objects are made in its read-only area. */
#pragma once

#include "tests/symbols/ccl/flat_runtime.h"

#define MODEL_DYNAMIC (CCL_HEAP_BASE + 0x2000)

enum { MODEL_CODE_WORDS = 4, MODEL_IN_CODE = 4 /* from a function's entry point */ };

struct ccl_model {
    struct ccl_memory memory;
    uint64_t words[(CCL_STATIC_SIZE + FLAT_HEAP_SIZE) / CCL_WORD];
    uint64_t generations[CCL_GENERATIONS], read_only; /* the areas' structs */
    uint64_t next;                                    /* where the next object goes */
    lisp_object package;                              /* APP, which exports nothing */
};

#define FIXNUM(number) ((lisp_object)(number) << CCL_FIXNUM_SHIFT)
#define OBJECTS(...) (lisp_object[]){__VA_ARGS__}, COUNT_OF(((lisp_object[]){__VA_ARGS__}))

void ccl_model_init(struct ccl_model *model);
uint64_t *ccl_model_word(struct ccl_model *model, uint64_t address);

lisp_object ccl_model_cons(struct ccl_model *model, lisp_object car, lisp_object cdr);
lisp_object ccl_model_list(struct ccl_model *model, const lisp_object *items, size_t count);
lisp_object ccl_model_object(struct ccl_model *model, enum ccl_subtag subtag,
                             const lisp_object *elements, size_t count);
lisp_object ccl_model_string(struct ccl_model *model, const char *ascii);
lisp_object ccl_model_symbol(struct ccl_model *model, lisp_object package, const char *name,
                             lisp_object value);
lisp_object ccl_model_package(struct ccl_model *model, const char *name);
/* Makes SYMBOL the only one in that table of its package. */
void ccl_model_intern(struct ccl_model *model, lisp_object symbol, unsigned table);
/* ELEMENTS are all that follows the code, the bits too. */
lisp_object ccl_model_function(struct ccl_model *model, const lisp_object *elements, size_t count);
