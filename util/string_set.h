/* Interned strings: equal text is one pointer. A zeroed set is empty. */
#pragma once

#include "util/arena.h"
#include "util/hash.h"
#include "util/vector.h"

struct string_set {
    VECTOR(const char *) strings; /* in order of arrival */
    struct index_table index;
    struct arena arena;
};

/* Returns the position in `strings` of the LENGTH bytes at TEXT, which hold no NUL. */
uint32_t string_set_index(struct string_set *set, const char *text, size_t length);
bool string_set_has(const struct string_set *set, const char *text, size_t length);
/* Returns SET's copy of TEXT, which lives as long as SET. NULL stays NULL. */
const char *string_set_intern(struct string_set *set, const char *text);
/* Leaves SET empty and usable. */
void string_set_deinit(struct string_set *set);
