/* Reads any bytes as a perf.data file, touches all that its events point to, and then
 * unwinds and names its samples, into a profile that must be sound. */
#include "record/perf_data.h"
#include "perf/file/data_copy.h"
#include "profile/saved.h"
#include "util/file.h"

#include <stdlib.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct reading {
    size_t counters;
    uint64_t digest;
};

static uint64_t hash_callchain(struct callchain chain)
{
    return hash_bytes(chain.addresses, chain.count * sizeof *chain.addresses);
}

static struct error *touch(void *context, const struct event *event)
{
    struct reading *reading = context;
    if (event->counter >= reading->counters)
        abort();
    if (event->type == EVENT_SAMPLE) {
        const struct sample *sample = &event->sample;
        if (!sample->kernel.count && !sample->user.count)
            abort();
        reading->digest += hash_callchain(sample->kernel) + hash_callchain(sample->user) +
                           hash_bytes(sample->stack.bytes, sample->stack.size);
    } else if (event->type == EVENT_MAPPING) {
        const struct build_id *id = &event->mapping.build_id;
        if (id->size > sizeof id->bytes)
            abort();
        reading->digest += strlen(event->mapping.path);
    } else if (event->type == EVENT_NAME) {
        reading->digest += strlen(event->name.text);
    }
    return NULL;
}

static bool choose_all(void *context, const struct event *event)
{
    (void)context;
    return event->type == EVENT_MAPPING;
}

static void make_copy(struct data_file *file)
{
    FILE *out = fopen("/dev/null", "we");
    error_destroy(data_copy_write(file, choose_all, NULL, out));
    fclose(out);
}

static void make_profile(int descriptor)
{
    AUTO_PROFILE struct profile *profile = NULL;
    AUTO_PROFILE struct profile *again = NULL;
    AUTO_FREE char *text = NULL;
    size_t size;
    if (perf_data_read(descriptor, &(struct perf_data_options){"input", .keeps_all_events = true},
                       &profile))
        abort();
    FILE *out = open_memstream(&text, &size);
    saved_write(profile, out);
    fclose(out);
    if (saved_read(text, size, &again) ||
        profile_total(again).count != profile_total(profile).count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create("perf.data", 0);
    if (!file_write_all(descriptor, data, size))
        abort();
    AUTO_DATA_FILE struct data_file *file = NULL;
    AUTO_ERROR struct error *error =
        data_file_open(descriptor, &(struct data_file_options){0}, &file);
    if (error)
        return 0;
    struct reading reading = {data_file_recording(file)->counters.count};
    error = data_file_replay(file, reading.counters - 1, &(struct event_sink){touch, &reading});
    if (!error)
        make_profile(descriptor);
    make_copy(file);
    return 0;
}
