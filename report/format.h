/* An output format. Each is one file that defines its row; cli/formats.c lists the rows. */
#pragma once

#include "analysis/format_options.h"
#include "util/error.h"

#include <stdio.h>

enum audience {
    AUDIENCE_PROGRAMS,
    AUDIENCE_PEOPLE, /* it is given the full names, to search by, and shows the short ones */
    AUDIENCE_EITHER, /* people, if it goes to a terminal */
};

struct format {
    const char *name;
    const char *endings[3]; /* the file names that choose it; ends with NULL */
    const char *summary;    /* a few words for --help */
    bool is_binary;
    enum audience audience; /* people get short names */
    /* It leaves out small rows itself. Other formats get small subtrees cut into their parents. */
    bool omits_small;
    bool has_threads; /* it keeps threads apart itself, and gets no frames for them */
    bool reads_back;  /* it holds the whole profile, with all its events */
    /* Failed writes need no checking here: whoever closes OUT finds them. */
    struct error *(*write)(const struct profile *profile, const struct format_options *options,
                           FILE *out);
};
