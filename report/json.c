/* The saved profile, as an output format. */
#include "profile/saved.h"
#include "report/format.h"

static struct error *write_json(const struct profile *profile, const struct format_options *options,
                                FILE *out)
{
    (void)options;
    saved_write(profile, out);
    return NULL;
}

const struct format format_json = {
    .name = "json",
    .endings = {".json"},
    .summary = "the whole profile, to report on later",
    .write = write_json,
};
