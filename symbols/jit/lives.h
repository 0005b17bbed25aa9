/*
 * The lives of the processes in a recording, known before its samples are named. A life runs from a
 * fork or exec to the next with that process ID. Its journal names samples from before it was
 * mapped, and a later life with the same ID may have written the files that are in /tmp now.
 */
#pragma once

#include "symbols/jit/code_files.h"
#include "util/hash.h"

/* A zeroed one is empty. Times are the recording's, and may come in any order. */
struct lives {
    /* Added to such a time, these give bounds in nanoseconds since 1970; or they are 0. */
    uint64_t earliest_epoch, latest_epoch;
    uint64_t start; /* of the recording */

    /* Private. */
    struct word_map by_pid, keys;
    struct string_set paths;
};

void lives_deinit(struct lives *lives);

void lives_note_start(struct lives *lives, pid_t pid, uint64_t time);
/* Of executable memory. */
void lives_note_mapping(struct lives *lives, pid_t pid, uint64_t time, const char *path,
                        uint64_t offset, uint64_t inode);

/* Appends the journals that the life which BEGAN then will map. Their paths are those of LIVES. */
void lives_journals(const struct lives *lives, pid_t pid, uint64_t began,
                    mapped_journal_vector *journals);

/* Whether any process mapped the journal with KEY as its own. */
bool lives_have_key(const struct lives *lives, uint32_t key);

/* Sets the times between which that life last wrote its map, if the map is its own. */
void lives_bound_files(const struct lives *lives, pid_t pid, uint64_t began,
                       struct code_owner *owner);
