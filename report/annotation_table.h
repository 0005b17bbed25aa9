/* The table that both listings of `annotate` are: rows of text with their samples beside them. */
#pragma once

#include "analysis/annotation.h"
#include "util/buffer.h"

#include <stdio.h>

struct annotation_options {
    const char *source; /* read this file in place of the one that the profile names; or NULL */
    bool shows_all;     /* leave out nothing, however long */
    bool source_only;   /* whole definitions, as in analysis/annotation_heat.h, and no code */
    bool short_names;
    bool colour;
};

struct annotation_row {
    struct amount self, callees;
    char *text; /* valid UTF-8 */
};

/* A zeroed table is empty. */
typedef VECTOR(struct annotation_row) annotation_table;

#define AUTO_ANNOTATION_TABLE CLEANUP(annotation_table_deinit)
void annotation_table_deinit(annotation_table *table);

/*
 * Shares are of WHOLE. HEADING stands above the text. In a long table, runs of rows without samples
 * are left out and counted as NOUNS.
 */
void annotation_table_write(const annotation_table *table, struct amount whole, const char *heading,
                            const char *nouns, const struct annotation_options *options, FILE *out);

/* Writes a line that may hold users' text, after a blank line. */
__attribute__((format(printf, 2, 3))) void annotation_write_remark(FILE *out, const char *format,
                                                                   ...);
