/*
 * A file that appears whole or not at all. Until it is committed it has no name (or a temporary
 * one, where the file system cannot do that), so a full disk or a kill leaves the earlier file.
 * The path "-" is standard output. Devices and pipes are written in place.
 */
#pragma once

#include "util/error.h"

#include <stdio.h>

struct output_file {
    FILE *stream;
    char *path;      /* as the user gave it */
    char *target;    /* what the rename replaces; NULL when writing in place */
    char *temporary; /* NULL while the file has no name */
};

/* Tells whether PATH could be written, and leaves no trace. */
MUST_CHECK struct error *output_file_check(const char *path);
MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path);
/* The file takes the place of whatever has the name PATH, even a link. Errors call it SHOWN. */
MUST_CHECK struct error *output_file_open_shared(struct output_file *file, const char *shown,
                                                 const char *path);
/* Reports any failed write to `stream`, except to a closed pipe. Closes FILE in any case. */
MUST_CHECK struct error *output_file_commit(struct output_file *file);
/* Closes FILE and drops what was written. Does nothing after a commit, so it suits CLEANUP. */
void output_file_discard(struct output_file *file);
