#include "record/perf_data.h"

#include "perf/counter_name.h"
#include "perf/record.h"
#include "profile/event.h"
#include "record/pipeline.h"
#include "util/clock.h"
#include "util/text.h"

#include <sys/stat.h>
#include <sys/utsname.h>

static bool is_other_machine(const struct recording *recording)
{
    struct utsname host;
    return recording_machine(recording) != MACHINE_HOST ||
           (recording->release && uname(&host) == 0 &&
            strcmp(host.release, recording->release) != 0);
}

static enum weight_unit unit_of(const struct perf_event_attr *attr)
{
    bool has_periods = attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq;
    return counter_is_clock(attr) && has_periods ? UNIT_NANOSECONDS : UNIT_EVENTS;
}

static uint32_t frequency_of(const struct perf_event_attr *attr)
{
    if (attr->freq)
        return MIN(attr->sample_freq, UINT32_MAX);
    return counter_is_clock(attr) && attr->sample_period ? SECOND / attr->sample_period : 0;
}

/* What followed "--" on perf's command line, or else all of it. */
static void describe_command(const struct recording *recording, struct buffer *out)
{
    bool is_past_options = false;
    vector_each (word, &recording->command_line) {
        if (!is_past_options && !strcmp(*word, "--") &&
            word != vector_last(&recording->command_line)) {
            is_past_options = true;
            buffer_resize(out, 0);
            continue;
        }
        buffer_append_text(out, out->size ? " " : "");
        text_append_shell_word(out, *word);
    }
}

static void describe_recording(const struct recording *recording,
                               const struct pipeline_options *options, struct profile *profile)
{
    AUTO_BUFFER struct buffer command = {0};
    describe_command(recording, &command);
    profile->command = profile_string(profile, buffer_text(&command));
    profile->frequency = frequency_of(&recording->counters.items[options->counter].attr);
    profile->duration = recording->end - recording->start;
    if (recording->epoch && recording->start)
        profile->started = (recording->epoch + recording->start) / MILLISECOND;
    else if (options->symbols.recorded_at > profile->duration)
        profile->started = (options->symbols.recorded_at - profile->duration) / MILLISECOND;
}

static struct pipeline_options options_for(const struct perf_data_options *given, int descriptor,
                                           const struct recording *recording, uint32_t counter)
{
    const struct perf_event_attr *attr = &recording->counters.items[counter].attr;
    struct pipeline_options options = {
        .machine = recording_machine(recording),
        .symbols = {.map = given->map,
                    .symfs = given->symfs,
                    .is_other_machine = is_other_machine(recording)},
        .counter = counter,
        .keeps_all_counters = given->keeps_all_events,
        .selection = given->selection,
    };
    options.symbols.is_monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
                                   attr->sample_type & PERF_SAMPLE_TIME;
    struct stat status;
    if (fstat(descriptor, &status) == 0)
        options.symbols.recorded_at = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return options;
}

struct error *perf_data_read(int descriptor, const struct perf_data_options *given,
                             struct profile **profile)
{
    const char *name = given->name;
    AUTO_DATA_FILE struct data_file *file = NULL;
    struct data_file_options reading = {given->progress, (void *)name};
    TRY(error_context(data_file_open(descriptor, &reading, &file), "%s", name));
    const struct recording *recording = data_file_recording(file);
    AUTO_VECTOR event_vector events = {0};
    vector_each (counter, &recording->counters)
        vector_push(&events, (struct profile_event){counter->name, unit_of(&counter->attr),
                                                    counter->samples});
    uint32_t shown;
    TRY(error_context(event_find(&events, given->event, &shown), "%s", name));

    struct pipeline_options options = options_for(given, descriptor, recording, shown);
    AUTO_PIPELINE struct pipeline *pipeline = NULL;
    TRY(pipeline_create(&options, &pipeline));
    vector_each (event, &events)
        pipeline_add_counter(pipeline, event->name, event->unit);
    pipeline_start_timeline(pipeline, recording->start, recording->end - recording->start);
    struct event_sink sink = pipeline_sink(pipeline);
    /* No record names the idle task, whose ID is 0. */
    TRY(sink.accept(sink.context, &(struct event){EVENT_NAME, .name.text = "swapper"}));
    TRY(error_context(data_file_replay(file, given->keeps_all_events ? ALL_MEMBERS : shown, &sink),
                      "%s", name));

    *profile = pipeline_take_profile(pipeline);
    describe_recording(recording, &options, *profile);
    const char *warning;
    for (size_t i = 0; (warning = data_file_warning(file, i)); i++)
        profile_note(*profile, "%s: %s", name, warning);
    if (!given->event)
        event_note_others(*profile, name);
    if (given->selection && !(*profile)->tallies.count)
        profile_note(*profile, "%s: no sample matches --pid, --tid and --comm", name);
    return NULL;
}
