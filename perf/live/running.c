#include "perf/live/running.h"

#include "util/process.h"

struct description {
    struct event event;
    const struct event_sink *sink;
    struct error *error;
};

static void describe_region(void *context, const struct process_region *region)
{
    struct description *description = context;
    if (!region->executable || description->error)
        return;
    description->event.type = EVENT_MAPPING;
    description->event.mapping = (struct mapping_event){
        .start = region->start,
        .size = region->end - region->start,
        .offset = region->offset,
        .path = region->path,
        .is_executable = true,
        .major = region->major,
        .minor = region->minor,
        .inode = region->inode,
    };
    description->error = description->sink->accept(description->sink->context, &description->event);
}

struct error *running_describe(pid_t pid, uint64_t time, const struct event_sink *sink)
{
    AUTO_VECTOR pid_vector threads = {0};
    TRY(process_threads(pid, &threads));
    vector_each (tid, &threads) {
        struct process_status status;
        AUTO_ERROR struct error *gone = process_status(*tid, &status);
        if (gone || status.is_zombie)
            continue;
        struct event event = {EVENT_NAME, time, pid, *tid, .name = {.text = status.name}};
        TRY(sink->accept(sink->context, &event));
    }
    struct description description = {{.time = time, .pid = pid, .tid = pid}, sink};
    TRY(process_each_region(pid, describe_region, &description));
    return description.error;
}
