#include "cli/perf_input.h"

#include "cli/message.h"
#include "cli/spool.h"
#include "perf/counter_name.h"
#include "perf/file/data_file.h"
#include "perf/file/data_header.h"
#include "record/pipeline.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum { MAX_LISTED_EVENTS = 12, KERNEL_NAME_LENGTH = 15 };

const struct option_group perf_input_options = {
    "perf.data options",
    (const struct option_spec[]){
        {"event", 'e', OPTION_TEXT, "EVENT",
         "the event to report, by name or by index from 0 (the first that has samples)"},
        {"pid", 0, OPTION_TEXT, "PID,...", "keep only the samples of these processes"},
        {"tid", 0, OPTION_TEXT, "TID,...", "keep only the samples of these threads"},
        {"comm", 0, OPTION_TEXT, "NAME,...", "keep only the samples of threads with these names"},
        {"map", 0, OPTION_PATH, "FILE", "take Lisp names from this perf map or jitdump"},
        {"symfs", 0, OPTION_PATH, "DIR", "look for the recorded machine's files under this folder"},
        {0},
    },
};

bool perf_input_recognizes(const void *start, size_t size)
{
    return data_header_recognizes(start, size);
}

/* What --pid, --tid and --comm ask for. An empty set allows everything. */
struct selection {
    struct word_map pids, tids;
    VECTOR(char *) names;
};

static void selection_deinit(struct selection *selection)
{
    word_map_deinit(&selection->pids);
    word_map_deinit(&selection->tids);
    vector_each (name, &selection->names)
        free(*name);
    vector_deinit(&selection->names);
}

static struct error *parse_ids(const struct arguments *arguments, const char *option,
                               struct word_map *ids)
{
    const char *list;
    for (size_t i = 0; (list = arguments_nth(arguments, option, i)); i++) {
        char *end;
        for (const char *at = list;; at = end + 1) {
            long id = strtol(at, &end, 10);
            if (end == at || id < 0 || id > INT32_MAX || (*end && *end != ','))
                return error_create(ERROR_USAGE, "--%s takes numbers parted by commas, not \"%s\"",
                                    option, list);
            word_map_put(ids, (uint64_t)id);
            if (!*end)
                break;
        }
    }
    return NULL;
}

static struct error *selection_parse(const struct arguments *arguments, struct selection *selection)
{
    const char *list;
    for (size_t i = 0; (list = arguments_nth(arguments, "comm", i)); i++) {
        /* A name may hold a comma, so the whole list is a candidate too. */
        vector_push(&selection->names, copy_string(list));
        for (const char *end; *list; list = end + (*end == ',')) {
            end = strchrnul(list, ',');
            vector_push(&selection->names, copy_bytes(list, end - list));
        }
    }
    TRY(parse_ids(arguments, "pid", &selection->pids));
    return parse_ids(arguments, "tid", &selection->tids);
}

static bool selection_is_everything(const struct selection *selection)
{
    return !selection->pids.count && !selection->tids.count && !selection->names.count;
}

/* The kernel keeps only the start of a long name. */
static bool selection_has_name(const struct selection *selection, const char *thread_name)
{
    bool may_be_cut = strlen(thread_name) == KERNEL_NAME_LENGTH;
    vector_each (name, &selection->names)
        if (may_be_cut ? text_starts_with(*name, thread_name) : !strcmp(*name, thread_name))
            return true;
    return false;
}

static bool selection_wants(void *context, int32_t pid, int32_t tid, const char *thread_name)
{
    const struct selection *selection = context;
    return (!selection->pids.count || word_map_find(&selection->pids, (uint64_t)pid)) &&
           (!selection->tids.count || word_map_find(&selection->tids, (uint64_t)tid)) &&
           (!selection->names.count || (thread_name && selection_has_name(selection, thread_name)));
}

/* "cycles" also stands for "cycles:ppp", "cycles/period=1000/" and "cpu_core/cycles/". */
static bool is_short_for(const char *wanted, const char *name)
{
    const char *unit_end = strchr(name, '/');
    size_t length = strlen(wanted);
    for (; name; name = unit_end && name <= unit_end ? unit_end + 1 : NULL)
        if (length && !strncmp(name, wanted, length) && strchr(":/,", name[length]))
            return true;
    return false;
}

/* Returns the first counter for WANTED, which may be NULL for any; one with samples if possible. */
static uint32_t find_counter(const struct recording *recording, const char *wanted, bool is_exact)
{
    uint32_t found = NO_INDEX;
    for (uint32_t i = 0; i < recording->counters.count; i++) {
        const struct recorded_counter *counter = &recording->counters.items[i];
        if (wanted &&
            !(is_exact ? !strcmp(wanted, counter->name) : is_short_for(wanted, counter->name)))
            continue;
        if (counter->samples)
            return i;
        found = MIN(found, i);
    }
    return found;
}

static void list_counters(const struct recording *recording, struct buffer *out)
{
    for (size_t i = 0; i < MIN(recording->counters.count, MAX_LISTED_EVENTS); i++)
        buffer_printf(out, "%s%zu %s (%s)", i ? ", " : "", i, recording->counters.items[i].name,
                      text_grouped(recording->counters.items[i].samples).text);
    if (recording->counters.count > MAX_LISTED_EVENTS)
        buffer_printf(out, " and %zu more", recording->counters.count - MAX_LISTED_EVENTS);
}

static struct error *choose_counter(const struct recording *recording, const char *wanted,
                                    uint32_t *counter)
{
    if (wanted && *wanted && !wanted[strspn(wanted, "0123456789")])
        *counter = MIN(strtoull(wanted, NULL, 10), NO_INDEX);
    else if ((*counter = find_counter(recording, wanted, true)) == NO_INDEX)
        *counter = find_counter(recording, wanted, false);
    if (*counter < recording->counters.count)
        return NULL;
    AUTO_BUFFER struct buffer list = {0};
    list_counters(recording, &list);
    return error_create(ERROR_USAGE, "has no event \"%s\"; its events, with their samples, are %s",
                        wanted, buffer_text(&list));
}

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
    profile->machine = options->machine;
    profile->frequency = frequency_of(&recording->counters.items[options->counter].attr);
    profile->duration = recording->last_sample - recording->first_sample;
    if (recording->epoch && recording->first_sample)
        profile->started = (recording->epoch + recording->first_sample) / MILLISECOND;
    else if (options->symbols.recorded_at > profile->duration)
        profile->started = (options->symbols.recorded_at - profile->duration) / MILLISECOND;
}

static void note_other_events(const struct recording *recording, const char *name,
                              struct profile *profile)
{
    size_t sampled = 0;
    vector_each (counter, &recording->counters)
        sampled += counter->samples > 0;
    if (sampled < 2)
        return;
    AUTO_BUFFER struct buffer list = {0};
    list_counters(recording, &list);
    profile_note(profile,
                 "%s: has samples of several events, and this is %s; --event chooses from %s", name,
                 recording->counters.items[profile->event].name, buffer_text(&list));
}

static void add_notes(const struct arguments *arguments, const char *name,
                      const struct data_file *file, const struct pipeline_options *options,
                      struct profile *profile)
{
    const char *warning;
    for (size_t i = 0; (warning = data_file_warning(file, i)); i++)
        profile_note(profile, "%s: %s", name, warning);
    const struct recording *recording = data_file_recording(file);
    if (!arguments_have(arguments, "event"))
        note_other_events(recording, name, profile);
    if (options->wants && !profile->tallies.count)
        profile_note(profile, "%s: no sample matches --pid, --tid and --comm", name);
}

static void show_progress(void *name, double done)
{
    status_show("reading %s: %.0f%%", (const char *)name, 100 * done);
}

static struct error *prepare_options(const struct arguments *arguments, int descriptor,
                                     const struct recording *recording,
                                     struct pipeline_options *options)
{
    TRY(choose_counter(recording, arguments_text(arguments, "event", NULL), &options->counter));
    const struct perf_event_attr *attr = &recording->counters.items[options->counter].attr;
    options->machine = recording_machine(recording);
    options->symbols.is_monotonic = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC &&
                                    attr->sample_type & PERF_SAMPLE_TIME;
    options->symbols.is_other_machine = is_other_machine(recording);
    struct stat status;
    if (fstat(descriptor, &status) == 0)
        options->symbols.recorded_at = status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
    return NULL;
}

static struct error *check_folder(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) != 0)
        return error_system(errno, "--symfs %s", path);
    return path && !S_ISDIR(status.st_mode) ? error_system(ENOTDIR, "--symfs %s", path) : NULL;
}

static struct error *read_file(const struct arguments *arguments, const char *name, int descriptor,
                               struct pipeline_options *options, struct profile **profile)
{
    AUTO_DATA_FILE struct data_file *file = NULL;
    TRY(error_context(data_file_open(descriptor, show_progress, (void *)name, &file), "%s", name));
    const struct recording *recording = data_file_recording(file);
    TRY(error_context(prepare_options(arguments, descriptor, recording, options), "%s", name));
    AUTO_PIPELINE struct pipeline *pipeline = NULL;
    TRY(pipeline_create(options, &pipeline));
    vector_each (counter, &recording->counters)
        pipeline_add_counter(pipeline, counter->name, unit_of(&counter->attr));
    struct event_sink sink = pipeline_sink(pipeline);
    /* No record names the idle task, whose ID is 0. */
    TRY(sink.accept(sink.context, &(struct event){EVENT_NAME, .name.text = "swapper"}));
    TRY(error_context(data_file_replay(file, options->counter, &sink), "%s", name));
    *profile = pipeline_take_profile(pipeline);
    describe_recording(recording, options, *profile);
    add_notes(arguments, name, file, options, *profile);
    return NULL;
}

struct error *perf_input_read(const struct arguments *arguments, const char *name, int descriptor,
                              const void *start, size_t size, struct profile **profile)
{
    CLEANUP(selection_deinit) struct selection selection = {0};
    TRY(selection_parse(arguments, &selection));
    struct pipeline_options options = {
        .symbols.map = arguments_text(arguments, "map", NULL),
        .symbols.symfs = arguments_text(arguments, "symfs", NULL),
        .wants = selection_is_everything(&selection) ? NULL : selection_wants,
        .wants_context = &selection,
    };
    TRY(check_folder(options.symbols.symfs));
    /* Waiting for the end of a pipe also means that the maps of its processes are complete. */
    AUTO_CLOSE int file = -1;
    struct error *error = error_context(spool(descriptor, start, size, &file), "%s", name);
    if (!error)
        error = read_file(arguments, name, file, &options, profile);
    status_clear();
    return error;
}
