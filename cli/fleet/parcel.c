#include "cli/fleet/parcel.h"

#include "cli/formats.h"
#include "util/clock.h"

struct error *parcel_create(const struct profile *profile, const struct format *format,
                            const struct format_options *options, struct parcel **out)
{
    struct parcel *parcel = allocate(1, sizeof *parcel);
    parcel->from = profile->started;
    parcel->until = profile->started + profile->duration / MILLISECOND;
    FILE *stream = open_memstream(&parcel->bytes, &parcel->size);
    if (!stream)
        memory_exhausted();
    struct error *error = format_write(format, profile, options, stream);
    if (ferror(stream) || fclose(stream) != 0)
        memory_exhausted();
    if (error)
        parcel_destroy(parcel);
    else
        *out = parcel;
    return error;
}

void parcel_destroy(void *first)
{
    for (struct parcel *parcel = first, *next; parcel; parcel = next) {
        next = parcel->next;
        free(parcel->bytes);
        free(parcel);
    }
}
