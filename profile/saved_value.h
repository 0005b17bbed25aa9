/*
 * Checked reading of the values in a saved profile. As with a cursor, a bad value reads as zero or
 * empty and the first failure is kept, so read a whole row and then look at `error` once.
 * An absent value (NULL) also reads as zero or empty, and is no failure.
 */
#pragma once

#include "util/buffer.h"
#include "util/error.h"

#include <jansson.h>
#include <stdint.h>

struct saved_place {
    const char *table; /* NULL for the fields of the profile itself */
    size_t row;
    struct error *error;
};

/* A value, with the name of its field or column for messages. */
struct saved_value {
    const json_t *json;
    const char *name;
};

static inline struct saved_value saved_field(const json_t *object, const char *name)
{
    return (struct saved_value){json_object_get(object, name), name};
}

static inline struct saved_value saved_cell(struct saved_value array, size_t index)
{
    return (struct saved_value){json_array_get(array.json, index), array.name};
}

/* Records that the value called NAME has the fault that FORMAT describes. */
__attribute__((format(printf, 3, 4))) void saved_fail(struct saved_place *place, const char *name,
                                                      const char *format, ...);

/* Fails if VALUE is absent. */
struct saved_value saved_required(struct saved_place *place, struct saved_value value);
int64_t saved_integer(struct saved_place *place, struct saved_value value, int64_t lowest,
                      int64_t highest);
/* The text lives as long as VALUE's JSON. */
const char *saved_text(struct saved_place *place, struct saved_value value);
/* Returns the position of VALUE among WORDS, which end with NULL. */
unsigned saved_word(struct saved_place *place, struct saved_value value, const char *const *words);
uint64_t saved_address(struct saved_place *place, struct saved_value value);
/* Appends the bytes that a string of hexadecimal digits stands for. */
void saved_bytes(struct saved_place *place, struct saved_value value, struct buffer *out);
/* The length of an array. */
size_t saved_length(struct saved_place *place, struct saved_value value);
