/* What the user has asked of an output, apart from filters. */
#pragma once

#include "profile/profile.h"

/* How much of the hot functions' source a page holds. */
enum source_detail { SOURCE_NONE, SOURCE_CODE /* without comments and strings */, SOURCE_FULL };

/* How to show a profile. Filters have been applied before a format sees it. */
struct format_options {
    bool weights;         /* where there is room for one number, give the weight, not the count */
    bool thread_frames;   /* start each stack with its thread */
    bool foreign_address; /* show the addresses of foreign frames */
    bool colour;          /* the stream is a terminal that wants colour */
    bool short_names;     /* names for people, and the start-up as one frame */
    bool full_command;    /* give the command's arguments too, which may hold secrets */
    bool omits_code;      /* a page leaves out the profile's machine code */
    double min_percent;   /* formats that list or draw leave out what is smaller */
    uint64_t min_count;
    enum source_detail source;
    size_t *definitions_held; /* gets how many definitions' source was written; may be NULL */
};

/* The one number of a format that has room for only one. */
static inline uint64_t amount_shown(struct amount amount, const struct format_options *options)
{
    return options->weights ? amount.weight : amount.count;
}

/* Whether --min-percent or --min-count leaves PART out. */
static inline bool amount_is_small(struct amount part, struct amount whole,
                                   const struct format_options *options)
{
    return part.count < options->min_count || amount_percent(part, whole) < options->min_percent;
}
