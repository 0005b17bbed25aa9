#include "record/perf_data.h"

#include "perf/counter_name.h"
#include "perf/file/core_kinds.h"
#include "perf/record.h"
#include "profile/event.h"
#include "record/pipeline.h"
#include "record/preview.h"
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

static enum weight_unit unit_of(const struct recorded_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    bool has_periods = attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq;
    return (counter_is_clock(attr) && has_periods) || recorded_counter_is_waits(counter)
               ? UNIT_NANOSECONDS
               : UNIT_EVENTS;
}

static uint32_t frequency_of(const struct recorded_counter *counter)
{
    const struct perf_event_attr *attr = &counter->attr;
    if (recorded_counter_is_waits(counter))
        return 0;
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
    profile->duration = recording->end - recording->start;
    if (recording->epoch && recording->start)
        profile->started = (recording->epoch + recording->start) / MILLISECOND;
    else if (options->symbols.recorded_at > profile->duration)
        profile->started = (options->symbols.recorded_at - profile->duration) / MILLISECOND;
}

/* The events of the profile, which of them is shown, and what becomes of the recording's counters.
 */
struct choice {
    event_vector recorded, events;
    struct joint_counters joined;
    uint32_t shown;
    const struct recorded_counter *counter; /* the first of the one that is shown */
    uint32_t unkept;                        /* one whose samples are left out; or NO_INDEX */
    struct event_sink next;
};

static void choice_deinit(struct choice *choice)
{
    vector_deinit(&choice->recorded);
    vector_deinit(&choice->events);
    joint_counters_deinit(&choice->joined);
}

static void list_events(const struct recording *recording, bool joins, struct choice *choice)
{
    joint_counters_deinit(&choice->joined);
    core_kinds_join(recording, joins, &choice->joined);
    choice->events.count = 0;
    vector_each (joint, &choice->joined.joints) {
        enum weight_unit unit = unit_of(&recording->counters.items[joint->first]);
        vector_push(&choice->events, (struct profile_event){joint->name, unit, joint->samples});
    }
}

/* The kinds of core are joined, unless TYPED picks one by its name or its index in the file. */
static struct error *choose_event(const struct recording *recording, const char *typed,
                                  struct choice *choice)
{
    vector_each (counter, &recording->counters)
        vector_push(&choice->recorded,
                    (struct profile_event){counter->name, unit_of(counter), counter->samples});
    list_events(recording, !typed || typed[strspn(typed, "0123456789")], choice);
    AUTO_ERROR struct error *unknown = event_find(&choice->events, typed, &choice->shown);
    if (unknown) {
        list_events(recording, false, choice);
        TRY(event_find(&choice->events, typed, &choice->shown));
    }
    choice->counter = &recording->counters.items[choice->joined.joints.items[choice->shown].first];
    return NULL;
}

static struct error *pass_on(void *context, const struct event *event)
{
    const struct choice *choice = context;
    uint32_t joint = choice->joined.joint_of.items[event->counter];
    if (event->type == EVENT_SAMPLE && joint == choice->unkept)
        return NULL;
    if (joint == event->counter)
        return choice->next.accept(choice->next.context, event);
    struct event joined = *event;
    joined.counter = joint;
    return choice->next.accept(choice->next.context, &joined);
}

static struct error *replay(struct data_file *file, const struct pipeline_options *options,
                            struct choice *choice)
{
    const struct recording *recording = data_file_recording(file);
    /* A sum of waits has no time, so it must not be named by what an address held at some time. */
    for (uint32_t i = 0; i < recording->counters.count; i++)
        if (options->symbols.is_monotonic &&
            recorded_counter_is_waits(&recording->counters.items[i]))
            choice->unkept = choice->joined.joint_of.items[i];
    /* No record names the idle task, whose ID is 0. */
    TRY(pass_on(choice, &(struct event){EVENT_NAME, .name.text = "swapper"}));
    bool is_joined = choice->events.count < choice->recorded.count;
    return data_file_replay(file,
                            options->keeps_all_counters || is_joined ? ALL_MEMBERS : choice->shown,
                            &(struct event_sink){pass_on, choice});
}

static struct pipeline_options options_for(const struct perf_data_options *given, int descriptor,
                                           const struct recording *recording,
                                           const struct choice *choice)
{
    const struct perf_event_attr *attr = &choice->counter->attr;
    struct pipeline_options options = {
        .symbols = {.machine = recording_machine(recording),
                    .map = given->map,
                    .symfs = given->symfs,
                    .is_other_machine = is_other_machine(recording)},
        .counter = choice->shown,
        .keeps_all_counters = given->keeps_all_events,
        .selection = given->selection,
    };
    options.symbols.is_monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
                                   attr->sample_type & PERF_SAMPLE_TIME &&
                                   !recorded_counter_is_waits(choice->counter);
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
    CLEANUP(lives_deinit) struct lives lives = {0};
    struct event_sink preview = preview_sink(&lives);
    struct data_file_options reading = {given->progress, (void *)name, &preview, name};
    TRY(error_context(data_file_open(descriptor, &reading, &file), "%s", name));
    const struct recording *recording = data_file_recording(file);
    CLEANUP(choice_deinit) struct choice choice = {.unkept = NO_INDEX};
    TRY(error_context(choose_event(recording, given->event, &choice), "%s", name));

    struct pipeline_options options = options_for(given, descriptor, recording, &choice);
    preview_finish(&lives, recording, descriptor);
    options.symbols.lives = &lives;
    AUTO_PIPELINE struct pipeline *pipeline = NULL;
    TRY(pipeline_create(&options, &pipeline));
    vector_each (event, &choice.events)
        pipeline_add_counter(pipeline, event->name, event->unit);
    pipeline_start_timeline(pipeline, recording->start, recording->end - recording->start);
    choice.next = pipeline_sink(pipeline);
    TRY(error_context(replay(file, &options, &choice), "%s", name));

    *profile = pipeline_take_profile(pipeline);
    describe_recording(recording, &options, *profile);
    (*profile)->frequency = frequency_of(choice.counter);
    if (choice.unkept != NO_INDEX)
        (*profile)->events.items[choice.unkept].samples =
            choice.events.items[choice.unkept].samples;
    const char *warning;
    for (size_t i = 0; (warning = data_file_warning(file, i)); i++)
        profile_note(*profile, "%s: %s", name, warning);
    if (!given->event)
        event_note_choices(*profile, name, &choice.recorded);
    if (given->selection && !(*profile)->tallies.count)
        profile_note(*profile, "%s: no sample matches --pid, --tid and --comm", name);
    return NULL;
}
