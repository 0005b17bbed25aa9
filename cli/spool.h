/* Turns a stream into a file, for inputs that are read more than once. */
#pragma once

#include "report/read/stream.h"

/*
 * The first SIZE bytes of DESCRIPTOR have been read into START. Sets *FILE to a new descriptor of
 * a regular file with the whole input: the same file if possible, or else a nameless copy.
 * The caller closes it, if it is set, even on failure.
 */
MUST_CHECK struct error *spool(int descriptor, const void *start, size_t size, int *file);

/* The same for what is left of STREAM, which is always copied. *FILE is at its start. */
MUST_CHECK struct error *spool_stream(struct stream *stream, int *file);
