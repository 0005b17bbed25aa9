/* Reading folded stacks: "root;caller;leaf COUNT" on each line. This also defines reader_folded. */
#pragma once

#include "report/read/reader.h"

enum { FOLDED_COLUMNS = 2 };

/* Reads a file with two counts on each line, as difffolded.pl writes, as a profile for each. */
MUST_CHECK struct error *folded_read_columns(struct stream *stream,
                                             const struct read_options *options,
                                             struct profile *profiles[FOLDED_COLUMNS]);

/* Whether the line that TEXT starts with is whole, and ends in a count. */
bool folded_has_count(const char *text, size_t size);
