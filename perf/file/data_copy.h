/* A copy of a recording in which some mappings of files have become anonymous memory. */
#pragma once

#include "perf/file/data_file.h"

#include <stdio.h>

/* Returns whether EVENT, a mapping, is to become anonymous. */
typedef bool mapping_choice(void *context, const struct event *event);

/*
 * Writes FILE to OUT, which may be a pipe, and which the caller checks for errors. The copy is one
 * file, is not compressed, and has only the records that are whole. All else stays as it is.
 */
MUST_CHECK struct error *data_copy_write(struct data_file *file, mapping_choice *choose,
                                         void *context, FILE *out);
