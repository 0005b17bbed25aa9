/* Reads any bytes as a perf.data file, and touches all that its events point to. */
#include "perf/file/data_file.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int descriptor = memfd_create("perf.data", 0);
    if (!file_write_all(descriptor, data, size))
        abort();
    AUTO_DATA_FILE struct data_file *file = NULL;
    AUTO_ERROR struct error *error = data_file_open(descriptor, NULL, NULL, &file);
    if (error)
        return 0;
    struct reading reading = {data_file_recording(file)->counters.count};
    error = data_file_replay(file, reading.counters - 1, &(struct event_sink){touch, &reading});
    return 0;
}
