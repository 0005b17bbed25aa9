/*
 * Folded stacks: "root;caller;leaf COUNT" on each line. This also defines format_folded.
 * The reader takes other tools' files: a byte order mark, any line ending, blank lines, comments,
 * tabs, repeated stacks and counts with decimals.
 */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

enum { MAX_FOLDED_LINE = 64 << 20, MAX_FOLDED_DEPTH = 1000000 };

struct folded_reader;

#define AUTO_FOLDED_READER CLEANUP(folded_reader_destroy_indirect)

struct folded_reader *folded_reader_create(void);
void folded_reader_destroy_indirect(struct folded_reader **reader);

/* Takes the next SIZE bytes, which may end anywhere. Errors name the line. */
MUST_CHECK struct error *folded_reader_feed(struct folded_reader *reader, const char *text,
                                            size_t size);
/* Call this once, at the end of the input. */
MUST_CHECK struct error *folded_reader_finish(struct folded_reader *reader,
                                              struct profile **profile);

/* Whether the first line of TEXT ends in a count. */
bool folded_recognizes(const char *text, size_t size);
