/* Where to look for the journal or map of one life of a process. jit/code_files.h judges them. */
#pragma once

#include "symbols/options.h"

/* Set the first four, and zero the rest. */
struct file_search {
    const struct symbolizer_options *options;
    pid_t pid;
    uint64_t began;   /* on the samples' clock; 0 if before the recording */
    bool is_ancestor; /* the journal that is wanted is one that the process has inherited */

    mapped_journal_vector journals; /* that it has mapped */
    struct code_owner owner;
    struct error *error; /* why the last search used no file; or NULL */
};

void file_search_deinit(struct file_search *search);

/* Returns false if JOURNAL was known already. */
bool file_search_note(struct file_search *search, const struct mapped_journal *journal);

/* Fills in `owner`, once, as early as may be: the process may end. */
void file_search_begin(struct file_search *search);

/* Opens *JOURNAL. Failing that, it opens *MAP, unless MAP is NULL or that is open already. */
void file_search_run(struct file_search *search, struct code_source **journal,
                     struct code_source **map);

/*
 * Appends the journals of the ancestor that the process's own JOURNAL goes on from, as that
 * ancestor had them mapped. If JOURNAL is NULL, that is the nearest. There may be none.
 */
void file_search_inherited(const struct file_search *search, const struct code_source *journal,
                           mapped_journal_vector *inherited);
