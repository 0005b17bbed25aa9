/* The saved profile, as an output format. */
#include "profile/saved.h"
#include "report/format.h"
#include "util/gzip.h"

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
    .has_threads = true,
    .reads_back = true,
    .write = write_json,
};

static struct error *write_packed(const struct profile *profile,
                                  const struct format_options *options, FILE *out)
{
    AUTO_GZIP FILE *packed = gzip_open(out);
    return write_json(profile, options, packed);
}

const struct format format_json_gz = {
    .name = "json.gz",
    .endings = {".json.gz"},
    .summary = "the same, gzipped",
    .is_binary = true,
    .has_threads = true,
    .reads_back = true,
    .write = write_packed,
};
