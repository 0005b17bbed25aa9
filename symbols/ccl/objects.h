/*
 * Lisp objects in a CCL image. Each accessor checks the object's type and bounds; if they are wrong
 * it gives zero or nothing, and fails the pass (see symbols/heap/memory.h).
 */
#pragma once

#include "symbols/ccl/layout.h"
#include "symbols/heap/image.h"

enum { CCL_GENERATIONS = 4 };

struct ccl_image {
    struct lisp_image base;
    /* The addresses of the kernel's structs for these areas; 0 until it has booted. */
    uint64_t generations[CCL_GENERATIONS]; /* the youngest first */
    uint64_t read_only;
    uint64_t read_only_end;
    uint64_t movable_start;
    struct collector_state last_state;
    lisp_object current_process; /* where that symbol was last seen; or 0 */
    struct buffer home;          /* the folder that "home:" stands for; empty if not known */
};

static inline struct ccl_image *as_ccl(struct lisp_image *image)
{
    return (struct ccl_image *)image;
}

static inline bool ccl_require(struct ccl_image *image, bool condition)
{
    return remote_require(&image->base.memory, condition);
}

static inline bool ccl_is_sound(const struct ccl_image *image)
{
    return !image->base.memory.failed;
}

static inline bool ccl_has_tag(lisp_object object, enum ccl_tag tag)
{
    return object % CCL_ALIGNMENT == tag;
}

static inline bool ccl_is_fixnum(lisp_object object)
{
    return object % (1 << CCL_FIXNUM_SHIFT) == 0;
}

uint64_t ccl_word(struct ccl_image *image, uint64_t address);

/* Returns 0 for what has no header. */
enum ccl_subtag ccl_subtag(struct ccl_image *image, lisp_object object);
uint64_t ccl_length(struct ccl_image *image, lisp_object object);
/* OBJECT must have this SUBTAG. */
lisp_object ccl_element(struct ccl_image *image, lisp_object object, enum ccl_subtag subtag,
                        uint64_t index);
/* An element of the slot vector of a standard instance. */
lisp_object ccl_slot(struct ccl_image *image, lisp_object instance, uint64_t index);

lisp_object ccl_car(struct ccl_image *image, lisp_object cons);
lisp_object ccl_cdr(struct ccl_image *image, lisp_object cons);

/* These append UTF-8. */
void ccl_string_text(struct ccl_image *image, lisp_object string, struct buffer *out);
void ccl_symbol_name(struct ccl_image *image, lisp_object symbol, struct buffer *out);
void ccl_package_name(struct ccl_image *image, lisp_object package, struct buffer *out);

bool ccl_symbol_is(struct ccl_image *image, lisp_object symbol, const char *name);

/* Appends the symbols of one of PACKAGE's two tables. */
void ccl_package_symbols(struct ccl_image *image, lisp_object package, unsigned table,
                         object_vector *symbols);
/* Returns the symbol with this NAME in that table of the package CCL, if it has a value; or 0. */
lisp_object ccl_find_variable(struct ccl_image *image, unsigned table, const char *name);
