/* What the runtime keeps for each thread: where it allocates, its stack and its bindings. */
#pragma once

#include "symbols/sbcl/image.h"
#include "util/freeze.h"

enum { THREAD_HEAD_WORDS = 192 };

struct thread_memory {
    uint64_t address;
    uint64_t head[THREAD_HEAD_WORDS];

    /* These are set by thread_memory_read_roots. */
    object_vector stack; /* the words there that look like pointers */
    VECTOR(struct binding {
        uint32_t index; /* that the symbol has in its header */
        lisp_object value;
    })
    bindings; /* those that are shadowed too */
};

typedef VECTOR(struct thread_memory) thread_memory_vector;

/* Appends the threads as they are now. One that ends meanwhile may hide those after it. */
void thread_memory_list(const struct sbcl_image *image, thread_memory_vector *threads);
/* FREEZE, which may be NULL, supplies the registers. */
void thread_memory_read_roots(const struct sbcl_image *image, const struct freeze *freeze,
                              thread_memory_vector *threads);
void thread_memory_forget(thread_memory_vector *threads);

/* Returns 0 if the image does not say where it is. */
static inline uint64_t thread_field(const struct sbcl_image *image,
                                    const struct thread_memory *thread, enum thread_field field)
{
    unsigned word = image->layout.thread_words[field];
    return word && word < THREAD_HEAD_WORDS ? thread->head[word] : 0;
}
