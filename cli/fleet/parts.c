#include "cli/fleet/parts.h"

#include "cli/formats.h"
#include "util/clock.h"

#include <endian.h>

enum {
    MOST_SAMPLES = 16000,
    /* Half of the rate limit's burst, which a larger request never passes and a fleet shares. */
    MOST_BYTES = 1 << 20,
    /* The server refuses what is an hour old, and a part may have to wait. */
    MOST_AGE_MILLISECONDS = 30 * 60 * 1000,
    /* To be further behind the last part, the clock must have been set back. */
    MOST_SHIFT_MILLISECONDS = 1000,
};

struct splitter {
    struct profile view; /* of the trimmed profile's tables, with the next part's times */
    const struct format_options *options;
    struct parcel **end;
};

/* The last field of gzip. */
size_t part_size(const struct parcel *part)
{
    uint32_t size;
    memcpy(&size, part->bytes + part->size - sizeof size, sizeof size);
    return le32toh(size);
}

/* Appends the parts for COUNT TALLIES, each of which is one sample in pprof. */
static struct error *split(struct splitter *splitter, struct tally *tallies, size_t count)
{
    size_t pieces = 1 + count / (MOST_SAMPLES + 1);
    if (pieces == 1) {
        splitter->view.tallies = (tally_vector){tallies, count};
        struct parcel *part;
        TRY(parcel_create(&splitter->view, &format_pprof, splitter->options, &part));
        pieces = MIN(1 + part_size(part) / MOST_BYTES, count);
        if (pieces <= 1) {
            *splitter->end = part;
            splitter->end = &part->next;
            /* Of the profiles of one series and millisecond, the server keeps one. */
            splitter->view.started++;
            splitter->view.duration = 0;
            return NULL;
        }
        parcel_destroy(part);
    }
    for (size_t i = 0; i < pieces; i++) {
        size_t start = count * i / pieces, end = count * (i + 1) / pieces;
        TRY(split(splitter, tallies + start, end - start));
    }
    return NULL;
}

static uint64_t first_time(const struct profile *profile, uint64_t last_time)
{
    uint64_t length = profile->duration / MILLISECOND;
    uint64_t time = profile->started + length - MIN(length, MOST_AGE_MILLISECONDS);
    return time <= last_time && last_time - time < MOST_SHIFT_MILLISECONDS ? last_time + 1 : time;
}

struct error *parts_create(const struct profile *profile, const struct format_options *options,
                           struct parts_history *history, struct parcel **first)
{
    AUTO_PROFILE struct profile *trimmed = trim_profile(profile, options, &history->groups);
    struct parcel *parts = NULL;
    struct splitter splitter = {*trimmed, options, &parts};
    splitter.view.started = first_time(profile, history->last_time);
    struct error *error = split(&splitter, trimmed->tallies.items, trimmed->tallies.count);
    history->last_time = splitter.view.started - 1;
    if (error)
        parcel_destroy(parts);
    else
        *first = parts;
    return error;
}
