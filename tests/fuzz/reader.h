/* For the fuzzers of report/read: what is read can be written, and opens whole once saved. */
#pragma once

#include "profile/saved.h"
#include "report/format.h"
#include "report/read/reader.h"

extern const struct format format_speedscope;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static inline void fuzz_check(struct profile *profile)
{
    AUTO_FREE char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    saved_write(profile, out);
    fflush(out);
    AUTO_PROFILE struct profile *again = NULL;
    struct error *error = saved_read(text, length, &again);
    if (error || profile_total(again).weight != profile_total(profile).weight) {
        fprintf(stderr, "%s\n", error ? error->message : "the total has changed");
        abort();
    }
    const struct format_options options = {0};
    error_destroy(format_speedscope.write(profile, &options, out));
    fclose(out);
}

/* Returns what READER makes of the bytes, which may be gzipped; or NULL. */
static inline struct profile *fuzz_read(const struct reader *reader, const void *bytes, size_t size,
                                        bool is_inclusive)
{
    AUTO_STREAM struct stream stream = stream_of(-1, bytes, size);
    struct profile *profile = NULL;
    AUTO_ERROR struct error *error = stream_unpack(&stream);
    if (error)
        return NULL;
    reader->recognizes(stream_bytes(&stream), stream_size(&stream));
    error = reader->read(&stream, &(struct read_options){is_inclusive}, &profile);
    return profile;
}

static inline int fuzz_reader(const struct reader *reader, const void *bytes, size_t size)
{
    AUTO_PROFILE struct profile *profile = fuzz_read(reader, bytes, size, false);
    if (profile)
        fuzz_check(profile);
    return 0;
}
