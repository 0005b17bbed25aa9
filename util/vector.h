/* Growable arrays. A zeroed vector is empty. Growth moves the items. */
#pragma once

#include "util/memory.h"

#include <stdlib.h>

#define VECTOR(...)                                                                                \
    struct {                                                                                       \
        __typeof__(__VA_ARGS__) *items;                                                            \
        size_t count, capacity;                                                                    \
    }

/* Makes room for EXTRA more items. */
#define vector_reserve(vector, extra)                                                              \
    ((vector)->capacity - (vector)->count >= (extra)                                               \
         ? (void)0                                                                                 \
         : (void)((vector)->capacity = MAX(2 * (vector)->capacity + 8, (vector)->count + (extra)), \
                  (vector)->items = reallocate((vector)->items, (vector)->capacity,                \
                                               sizeof(__typeof__(*(vector)->items)))))

/* Appends an item, which may be a compound literal. */
#define vector_push(vector, ...)                                                                   \
    ({                                                                                             \
        __typeof__(*(vector)->items) pushed = (__VA_ARGS__);                                       \
        vector_reserve(vector, 1);                                                                 \
        (void)((vector)->items[(vector)->count++] = pushed);                                       \
    })

#define vector_last(vector) (&(vector)->items[(vector)->count - 1])

/* Binds ITEM to the address of each item in turn. The body must not grow the vector. */
#define vector_each(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                   \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define vector_sort(vector, compare)                                                               \
    ((vector)->count                                                                               \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)  \
         : (void)0)

#define vector_deinit(vector)                                                                      \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For a local vector: AUTO_VECTOR VECTOR(int) numbers = {0}; */
#define AUTO_VECTOR CLEANUP(free_indirect)

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
