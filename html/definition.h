/* Finds a function's definition in its source file, and gives its lines as a page may show them. */
#pragma once

#include "analysis/format_options.h"
#include "util/source_text.h"

/* Read `text`, and leave the rest zeroed. */
struct source_file {
    struct source_text text;
    char *skeleton; /* private, like the next */
    size_t anchor;
};

void source_file_deinit(struct source_file *file);

/* The form that defines a function; for a local function or a lambda, that of its holder. */
struct definition {
    size_t start, end; /* positions in the file */
    int64_t shift;     /* how many lines it has moved down since the profile was made */
    size_t anchor;     /* private */
};

enum definition_outcome {
    DEFINITION_FOUND,
    DEFINITION_CHANGED, /* the function's excerpt is not in the file */
    DEFINITION_ABSENT,  /* the excerpt is, but it does not define the function */
};

/* The definition never reaches beyond the excerpt, which FUNCTION must have. */
enum definition_outcome definition_find(struct source_file *file, const struct function *function,
                                        struct definition *definition);

/* Appends its lines as valid UTF-8, with a newline between them. */
void definition_append(struct buffer *out, struct source_file *file,
                       const struct function *function, const struct definition *definition,
                       enum source_detail detail);
