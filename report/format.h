/* An output format. Each is one file that defines its row; cli/formats.c lists the rows. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

#include <stdio.h>

/* How to show a profile. Filters have been applied before a format sees it. */
struct format_options {
    bool weights;         /* where there is room for one number, give the weight, not the count */
    bool thread_frames;   /* start each stack with its thread */
    bool foreign_address; /* show the addresses of foreign frames */
    bool colour;          /* the stream is a terminal that wants colour */
    double min_percent;   /* formats that list or draw leave out what is smaller */
    uint64_t min_count;
};

struct format {
    const char *name;
    const char *endings[3]; /* the file names that choose it; ends with NULL */
    const char *summary;    /* a few words for --help */
    bool is_binary;
    /* It leaves out small rows itself. Other formats get small subtrees cut into their parents. */
    bool omits_small;
    /* Failed writes need no checking here: whoever closes OUT finds them. */
    struct error *(*write)(const struct profile *profile, const struct format_options *options,
                           FILE *out);
};
