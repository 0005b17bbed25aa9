/*
 * A file that appears whole or not at all. Until it is committed it has no name (or a temporary
 * one, where the file system cannot do that), so a full disk or a kill leaves the earlier file.
 * The path "-" is standard output. Devices and pipes are written in place.
 *
 * A file that is replaced keeps its owner, group and mode. In a shared folder, such as /tmp, every
 * file is for its owner alone.
 */
#pragma once

#include "util/error.h"

#include <stdbool.h>
#include <stdio.h>

struct output_file {
    FILE *stream;
    char *path;      /* as the user gave it */
    char *target;    /* what the rename replaces; NULL when writing in place */
    char *temporary; /* NULL while the file has no name */
    bool is_copied;  /* only its owner could make a file like the target, so it is overwritten */
};

/* Whether PATH names a descriptor, a device or a pipe, which is appended to. */
bool output_file_is_appended(const char *path);
/* Whether the folder that holds PATH is one for many users' files, as /tmp is. */
bool output_file_is_in_shared_folder(const char *path);

/* Tells whether PATH could be written, and leaves no trace. */
MUST_CHECK struct error *output_file_check(const char *path);
MUST_CHECK struct error *output_file_open(struct output_file *file, const char *path);
/*
 * The file is for us alone, and takes the place of whatever has the name PATH, even a link. Errors
 * call it SHOWN.
 */
MUST_CHECK struct error *output_file_open_private(struct output_file *file, const char *shown,
                                                  const char *path);
/* Reports any failed write to `stream`, except to a closed pipe. Closes FILE in any case. */
MUST_CHECK struct error *output_file_commit(struct output_file *file);
/* Closes FILE and drops what was written. Does nothing after a commit, so it suits CLEANUP. */
void output_file_discard(struct output_file *file);
