#include "record/pipeline.h"

#include "profile/label.h"
#include "record/collections.h"
#include "record/holders.h"
#include "record/naming.h"
#include "record/raw_profile.h"
#include "record/source_rights.h"
#include "record/spans.h"
#include "record/waits.h"
#include "symbols/lisps.h"
#include "util/text.h"

#define KERNEL_PREFIX "[kernel.kallsyms]"

enum { NOTABLE_SAMPLES = 100 };

/* A thread that has samples is asked for its Lisp name at least this often. */
#define QUESTION_INTERVAL (10 * MILLISECOND)

struct pipeline {
    struct pipeline_options options;
    struct symbolizer *symbolizer;
    struct thread_table threads;
    struct source_rights source_rights;
    event_vector events;
    struct string_set strings;
    struct raw_profile raw;
    struct unwound unwound;
    struct holders holders;
    struct spans *spans;
    uint64_t settled; /* the time up to which all samples have come */
    struct pipeline_progress progress;
    int32_t awaited_pid; /* whose agent is yet to start; or 0 */
    uint64_t agent_started;
    uint64_t init_file_samples;
    struct collection_window collections;
    struct kernel_identity kernel;
    struct kernel_symbols *kernel_symbols;
    struct debug_server *debug_server; /* or NULL */
};

static void start_afresh(struct pipeline *pipeline, uint64_t start)
{
    raw_profile_reset(&pipeline->raw, pipeline->options.counter, start);
    thread_table_finish(&pipeline->threads, pipeline->raw.tables);
    pipeline->holders.count = 0;
    spans_restart(pipeline->spans);
    vector_each (event, &pipeline->events)
        *event = (struct profile_event){event->name, event->unit};
}

struct error *pipeline_create(const struct pipeline_options *options, struct pipeline **out)
{
    struct symbolizer *symbolizer;
    struct symbolizer_options symbols = options->symbols;
    symbols.lisps = &known_lisps;
    TRY(symbolizer_create(&symbols, &symbolizer));
    struct pipeline *pipeline = *out = allocate(1, sizeof *pipeline);
    pipeline->options = *options;
    pipeline->symbolizer = symbolizer;
    pipeline->spans = spans_create();
    pipeline->awaited_pid = options->launched_pid;
    pipeline->collections.until = FOREVER;
    pipeline->kernel.time = options->symbols.recorded_at;
    start_afresh(pipeline, 0);
    return NULL;
}

void pipeline_destroy_indirect(struct pipeline **address)
{
    struct pipeline *pipeline = *address;
    if (!pipeline)
        return;
    symbolizer_destroy(pipeline->symbolizer);
    debug_server_destroy(pipeline->debug_server);
    spans_destroy(pipeline->spans);
    thread_table_deinit(&pipeline->threads);
    source_rights_deinit(&pipeline->source_rights);
    vector_deinit(&pipeline->events);
    string_set_deinit(&pipeline->strings);
    raw_profile_deinit(&pipeline->raw);
    vector_deinit(&pipeline->unwound.frames);
    if (pipeline->kernel_symbols)
        kernel_symbols_destroy(pipeline->kernel_symbols);
    free(pipeline);
}

void pipeline_add_counter(struct pipeline *pipeline, const char *name, enum weight_unit unit)
{
    vector_push(&pipeline->events,
                (struct profile_event){string_set_intern(&pipeline->strings, name), unit});
}

void pipeline_start_timeline(struct pipeline *pipeline, uint64_t time, uint64_t length)
{
    pipeline->raw.start = time;
    pipeline->collections.from = pipeline->collections.from ?: time;
    if (length)
        profile_bucket(pipeline->raw.tables, length);
}

void pipeline_end_timeline(struct pipeline *pipeline, uint64_t time)
{
    pipeline->collections.until = time;
}

/* Those that had ended by RIPE. Until an agent has started, the profile may yet begin afresh. */
static void place_collections(struct pipeline *pipeline, uint64_t ripe)
{
    struct collection_window window = pipeline->collections;
    window.from = MAX(window.from, pipeline->agent_started);
    collections_place(symbolizer_collections(pipeline->symbolizer), window, ripe, &pipeline->raw);
}

struct symbolizer *pipeline_symbolizer(struct pipeline *pipeline)
{
    return pipeline->symbolizer;
}

/* How much of a thread's stack above SP its samples have needed; 0 if that is not known. */
static size_t needed_stack(struct pipeline *pipeline, int32_t tid, uint64_t sp)
{
    /* The walk looks a little beyond the last frame. */
    enum { MARGIN = 1024, LARGEST = 60 * 1024 };
    const struct known_thread *thread = thread_table_find(&pipeline->threads, tid);
    return thread && thread->stack_top - sp < LARGEST ? thread->stack_top - sp + MARGIN : 0;
}

struct stack_places pipeline_stack_places(struct pipeline *pipeline, int32_t pid, int32_t tid,
                                          uint64_t sp)
{
    struct known_process *process = symbolizer_process(pipeline->symbolizer, pid);
    const struct second_stack_layout *layout = known_process_second_stack(process);
    if (!layout)
        return (struct stack_places){sp ? needed_stack(pipeline, tid, sp) : 0};
    return (struct stack_places){0, layout,
                                 process_names_thread_block(known_process_names(process), tid)};
}

struct process_names *pipeline_names(struct pipeline *pipeline, int32_t pid)
{
    return known_process_names(symbolizer_process(pipeline->symbolizer, pid));
}

struct pipeline_progress pipeline_progress(struct pipeline *pipeline)
{
    place_collections(pipeline, pipeline->raw.last_time);
    struct pipeline_progress progress = pipeline->progress;
    progress.samples = pipeline->raw.samples;
    progress.agent_started = pipeline->agent_started;
    pipeline->progress = (struct pipeline_progress){0};
    return progress;
}

static void ask_name(struct pipeline *pipeline, struct known_thread *thread, uint64_t time)
{
    struct profile *tables = pipeline->raw.tables;
    struct process_names *names =
        known_process_names(symbolizer_process(pipeline->symbolizer, thread->pid));
    struct thread_name name = process_names_thread(names, thread->tid, time);
    thread->next_question = MIN(name.until, time + QUESTION_INTERVAL);
    if (name.is_in_doubt)
        known_thread_doubt(thread);
    thread_table_learn(&pipeline->threads, thread, name.text, tables);
    if (!*tables->implementation)
        tables->implementation = profile_string(tables, process_names_implementation(names));
}

/* THREAD, which may be NULL, is about to be forgotten: its name may have come after its samples. */
static void ask_name_last_time(struct pipeline *pipeline, struct known_thread *thread)
{
    if (thread && thread->next_question && !thread->lisp_name)
        ask_name(pipeline, thread, thread->next_question);
}

static uint32_t stint_of(struct pipeline *pipeline, const struct event *event,
                         struct known_thread *thread)
{
    if (event->type == EVENT_SAMPLE && event->time >= thread->next_question)
        ask_name(pipeline, thread, event->time);
    return thread_table_stint(&pipeline->threads, thread, pipeline->raw.tables);
}

static void unwind_sample(struct pipeline *pipeline, const struct event *event,
                          struct known_process *process)
{
    const struct sample *sample = &event->sample;
    struct unwind_input input = {
        .process = process,
        .tid = event->tid,
        .time = event->time,
        .second_stack = sample->second_stack,
        .machine = pipeline->options.symbols.machine,
        .registers = sample->is_in_guest ? NULL : sample->registers,
        .stack = sample->stack,
        .chain = sample->user.addresses,
        .chain_count = sample->is_in_guest ? 0 : sample->user.count,
        .chain_is_full = sample->callchain_is_full,
        .chain_is_branches = sample->callchain_is_branches,
    };
    unwind(&input, &pipeline->unwound);
    if (!sample->is_asleep) {
        struct pipeline_progress *progress = &pipeline->progress;
        progress->wants_more_stack |= pipeline->unwound.wants_more_stack;
        progress->stack_used = MAX(progress->stack_used, pipeline->unwound.stack_used);
    }
}

static bool has_landmark(const struct unwound *unwound, enum landmark landmark)
{
    vector_each (frame, &unwound->frames)
        if (*frame && (*frame)->landmark == landmark)
            return true;
    return false;
}

static void sight_collector(struct pipeline *pipeline, const struct event *event,
                            struct known_process *process)
{
    struct collection_log *log = &known_process_names(process)->collections;
    if (!log->has_reading)
        return;
    bool is_time = pipeline->events.items[event->counter].unit == UNIT_NANOSECONDS;
    collection_log_sight(log, event->tid, event->time, is_time ? event->sample.period : 0,
                         has_landmark(&pipeline->unwound, LANDMARK_COLLECTOR));
}

/* Its stack is NO_INDEX if the sample is not of the user's program. */
static struct placement place_anew(struct pipeline *pipeline, const struct event *event,
                                   struct known_process *process)
{
    unwind_sample(pipeline, event, process);
    sight_collector(pipeline, event, process);
    if (event->sample.is_asleep && !pipeline->options.keeps_helpers &&
        has_landmark(&pipeline->unwound, LANDMARK_HELPER))
        return (struct placement){NO_INDEX};
    if (pipeline->awaited_pid && has_landmark(&pipeline->unwound, LANDMARK_INIT_FILE) &&
        ++pipeline->init_file_samples == NOTABLE_SAMPLES)
        pipeline->awaited_pid = 0;
    struct callchain kernel =
        event->sample.is_in_guest ? (struct callchain){0} : event->sample.kernel;
    return raw_profile_place(&pipeline->raw, pipeline->symbolizer, &pipeline->unwound, kernel);
}

static struct placement place_sample(struct pipeline *pipeline, const struct event *event,
                                     struct known_process *process)
{
    if (pipeline->options.symbols.is_live || event->sample.stack.size)
        return place_anew(pipeline, event, process);
    struct placement *placement = chain_cache_get(
        &pipeline->raw.chains, known_process_generation(process, event->time), &event->sample);
    if (placement->stack == NO_INDEX)
        *placement = place_anew(pipeline, event, process);
    return *placement;
}

static bool is_wanted(const struct pipeline *pipeline, const struct event *event,
                      const struct known_thread *thread)
{
    const struct pipeline_options *options = &pipeline->options;
    return (options->keeps_all_counters ? event->counter < pipeline->events.count
                                        : event->counter == options->counter) &&
           (!options->selection || known_thread_is_selected(thread, options->selection));
}

/* How many of COUNT more samples the limit has room for. */
static uint64_t within_limit(const struct pipeline *pipeline, uint64_t count)
{
    uint64_t limit = pipeline->options.max_samples;
    return limit ? MIN(count, limit - pipeline->raw.samples) : count;
}

static int32_t inner_tid(struct pipeline *pipeline, struct known_thread *thread)
{
    if (!thread->inner_tid)
        thread->inner_tid =
            process_names_inner_tid(pipeline_names(pipeline, thread->pid), thread->tid);
    return thread->inner_tid;
}

/* Returns the labels of a sample of elapsed time, which has just been unwound to STACK. */
static uint32_t note_wait(struct pipeline *pipeline, const struct event *event,
                          struct known_thread *thread, uint32_t stack)
{
    const struct unwound *unwound = &pipeline->unwound;
    const struct wait *wait = event->sample.wait;
    if (event->sample.registers) {
        struct moment moment = {event->time, event->pid, inner_tid(pipeline, thread), stack};
        memcpy(moment.locks, unwound->locks, sizeof moment.locks);
        holders_note(&pipeline->holders, &moment);
        if (event->sample.is_asleep || unwound->top)
            thread->stack_top = event->sample.second_stack ? 0 : unwound->top;
    }
    return waits_add_labels(
        pipeline->raw.tables, 0, wait,
        wait->kind == WAIT_LOCK ? holders_find(&pipeline->holders, event->pid, wait) : NO_INDEX);
}

bool pipeline_saw_held(const struct pipeline *pipeline, int32_t pid, const struct wait *lock)
{
    return holders_find(&pipeline->holders, pid, lock) != NO_INDEX;
}

bool pipeline_is_interrupted(struct pipeline *pipeline, const struct event *event)
{
    unwind_sample(pipeline, event, symbolizer_process(pipeline->symbolizer, event->pid));
    vector_each (frame, &pipeline->unwound.frames) {
        struct native_symbol symbol;
        if (*frame && (*frame)->module &&
            module_symbol((*frame)->module, (*frame)->position - (*frame)->is_return, &symbol) &&
            lisp_landmark(&known_lisps, symbol.name) == LANDMARK_STOPPED)
            return true;
    }
    return false;
}

/* These two return how many samples the event stands for. */
static uint64_t accept_sample(struct pipeline *pipeline, const struct event *event)
{
    const struct sample *sample = &event->sample;
    struct known_thread *thread = thread_table_get(&pipeline->threads, event->pid, event->tid);
    uint64_t count = 1 + (uint64_t)sample->repeats;
    if (!is_wanted(pipeline, event, thread))
        return count;
    count = within_limit(pipeline, count);
    if (!count || event->time < pipeline->agent_started)
        return 0;

    struct known_process *process = symbolizer_process(pipeline->symbolizer, event->pid);
    struct placement placement = place_sample(pipeline, event, process);
    if (placement.stack == NO_INDEX)
        return 0;
    struct tally tally = {.thread = stint_of(pipeline, event, thread),
                          .event = event->counter,
                          .count = count,
                          .weight = count * sample->period};
    if (sample->wait)
        tally.labels = note_wait(pipeline, event, thread, placement.stack);
    if (sample->object_type)
        tally.labels = label_add(pipeline->raw.tables, tally.labels,
                                 (struct label){LABEL_TYPE, sample->object_type});
    raw_profile_count(&pipeline->raw, &tally, placement);
    if (spans_are_noted(pipeline->spans, event->pid))
        spans_hold(pipeline->spans, event->pid, inner_tid(pipeline, thread), event->time, &tally);
    else
        raw_profile_tally(&pipeline->raw, event->time, &tally);
    return count;
}

static uint64_t accept_loss(struct pipeline *pipeline, const struct event *event)
{
    struct known_thread *thread = thread_table_get(&pipeline->threads, event->pid, event->tid);
    if (!is_wanted(pipeline, event, thread))
        return event->lost;
    uint64_t count = within_limit(pipeline, event->lost);
    if (count)
        raw_profile_add_lost(&pipeline->raw, event->time,
                             &(struct tally){.thread = stint_of(pipeline, event, thread),
                                             .event = event->counter,
                                             .count = count});
    return count;
}

/* They have a thread of their own, with the number 0. */
void pipeline_add_short_threads(struct pipeline *pipeline, int32_t pid, uint64_t time,
                                uint64_t count, uint64_t period)
{
    struct raw_profile *raw = &pipeline->raw;
    count = within_limit(pipeline, count);
    if (!count)
        return;
    struct known_thread *thread = thread_table_get(&pipeline->threads, pid, 0);
    known_thread_rename(thread, NAME_SHORT_THREADS, false);
    struct tally tally = {.thread = thread_table_stint(&pipeline->threads, thread, raw->tables),
                          .count = count,
                          .weight = count * period};
    raw_profile_count(raw, &tally,
                      (struct placement){profile_stack(raw->tables, NO_INDEX, RAW_SHORT_THREADS)});
    raw_profile_tally(raw, time, &tally);
    pipeline->events.items[0].samples += count;
}

static void accept_mapping(struct pipeline *pipeline, const struct event *event)
{
    const struct mapping_event *mapping = &event->mapping;
    if (mapping->is_kernel && text_starts_with(mapping->path, KERNEL_PREFIX)) {
        const char *anchor = mapping->path + strlen(KERNEL_PREFIX);
        pipeline->kernel.build_id = mapping->build_id;
        pipeline->kernel.anchor = *anchor ? string_set_intern(&pipeline->strings, anchor) : NULL;
        pipeline->kernel.anchor_address = mapping->offset;
    }
    if (mapping->is_kernel || !mapping->is_executable)
        return;
    struct module_request request = {
        .path = mapping->path,
        .build_id = mapping->build_id,
        .major = mapping->major,
        .minor = mapping->minor,
        .inode = mapping->inode,
        .start = mapping->start,
        .size = mapping->size,
        .offset = mapping->offset,
        .mapped_by = pipeline->options.symbols.recorded_at,
    };
    if (pipeline->options.symbols.is_live)
        request.mapped_by =
            clock_read(CLOCK_REALTIME) - (event->time ? clock_now() - event->time : 0);
    symbolizer_map(pipeline->symbolizer, event->pid, event->time, &request);
}

static void accept_name(struct pipeline *pipeline, const struct event *event)
{
    struct known_thread *thread = thread_table_get(&pipeline->threads, event->pid, event->tid);
    known_thread_rename(thread, event->name.text, event->name.is_exec);
    if (event->name.is_exec)
        symbolizer_exec(pipeline->symbolizer, event->pid, event->time);
}

static void accept_fork(struct pipeline *pipeline, const struct event *event)
{
    struct known_thread *thread = thread_table_get(&pipeline->threads, event->pid, event->tid);
    if (event->fork.is_synthesized)
        return;
    const struct known_thread *parent =
        thread_table_find(&pipeline->threads, event->fork.parent_tid);
    known_thread_rename(thread, parent ? parent->name : thread->name, true);
    if (event->pid == event->fork.parent_pid)
        return;
    symbolizer_fork(pipeline->symbolizer, event->pid, event->fork.parent_pid, event->time);
    /* The thread that forks goes on in the child. */
    if (parent && parent != thread)
        thread_table_learn(&pipeline->threads, thread, parent->lisp_name, pipeline->raw.tables);
}

/* A recording of whole CPUs has samples of a thread after its exit record. */
static void accept_exit(struct pipeline *pipeline, const struct event *event)
{
    if (!pipeline->options.symbols.is_live)
        return;
    ask_name_last_time(pipeline, thread_table_find(&pipeline->threads, event->tid));
    if (!thread_table_remove(&pipeline->threads, event->tid))
        return;
    symbolizer_exit(pipeline->symbolizer, event->pid);
    spans_end_process(pipeline->spans, event->pid);
}

/*
 * The profile is of the user's program, so it begins when our agent has been loaded; unless an init
 * file has done notable work before that.
 */
static void watch_for_agent(struct pipeline *pipeline, const struct event *event)
{
    struct known_process *process = symbolizer_process(pipeline->symbolizer, event->pid);
    struct process_names *names = known_process_names(process);
    /* That spares reading the heap for samples that are about to be dropped. */
    if (event->type == EVENT_SAMPLE)
        known_process_look_ahead(process);
    if (names->jitdump)
        process_names_open(names);
    pipeline->agent_started = process_names_agent_started(names);
    if (pipeline->agent_started) {
        pipeline->awaited_pid = 0;
        pipeline->progress = (struct pipeline_progress){0};
        start_afresh(pipeline, MAX(pipeline->raw.start, pipeline->agent_started));
    }
}

static struct error *accept_event(void *context, const struct event *event)
{
    struct pipeline *pipeline = context;
    if (event->pid && event->pid == pipeline->awaited_pid)
        watch_for_agent(pipeline, event);
    source_rights_note(&pipeline->source_rights, &pipeline->options.symbols, event);
    if (pipeline->options.symbols.is_live)
        spans_follow(pipeline->spans, event);
    struct profile_event undeclared = {0};
    struct profile_event *counts = event->counter < pipeline->events.count
                                       ? &pipeline->events.items[event->counter]
                                       : &undeclared;
    switch (event->type) {
    case EVENT_SAMPLE:
        counts->samples += accept_sample(pipeline, event);
        break;
    case EVENT_LOST:
        counts->lost += accept_loss(pipeline, event);
        break;
    case EVENT_THROTTLE:
        counts->throttled++;
        break;
    case EVENT_MAPPING:
        accept_mapping(pipeline, event);
        break;
    case EVENT_NAME:
        accept_name(pipeline, event);
        break;
    case EVENT_FORK:
        accept_fork(pipeline, event);
        break;
    case EVENT_EXIT:
        accept_exit(pipeline, event);
        break;
    case EVENT_SWITCH:
        break;
    }
    return NULL;
}

struct event_sink pipeline_sink(struct pipeline *pipeline)
{
    return (struct event_sink){accept_event, pipeline};
}

static void settle_spans(struct pipeline *pipeline, bool is_final)
{
    const struct thread_selection *selection = pipeline->options.selection;
    const struct word_entry *only = selection ? word_map_next(&selection->tids, NULL) : NULL;
    struct known_thread *thread =
        only ? thread_table_find(&pipeline->threads, (int32_t)only->key) : NULL;
    spans_settle(pipeline->spans, &pipeline->raw, pipeline->settled,
                 thread ? inner_tid(pipeline, thread)
                 : only ? -1
                        : 0,
                 is_final);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t time)
{
    pipeline->settled = time;
    settle_spans(pipeline, false);
}

static void add_note(void *profile, const char *text)
{
    profile_note(profile, "%s", text);
}

static void add_notes(struct pipeline *pipeline, struct profile *profile)
{
    const struct raw_profile *raw = &pipeline->raw;
    symbolizer_warn(pipeline->symbolizer, add_note, profile);
    spans_add_notes(pipeline->spans, profile);
    if (raw->contested)
        profile_note(profile,
                     "%s samples are at addresses where entries of the perf map overlap; the later "
                     "entry was used, as perf does, and it may be the wrong one",
                     text_grouped(raw->contested).text);
    if (raw->uncertain && !pipeline->options.symbols.is_monotonic)
        profile_note(profile,
                     "%s samples are at addresses that had several owners, and are [unknown]; "
                     "record with \"perf record -k mono\" to tell them apart",
                     text_grouped(raw->uncertain).text);
}

static const struct kernel_symbols *kernel_symbols_of(struct pipeline *pipeline)
{
    const struct pipeline_options *options = &pipeline->options;
    if (!pipeline->kernel_symbols && pipeline->raw.has_kernel_frames &&
        !options->symbols.is_other_machine)
        pipeline->kernel_symbols =
            kernel_symbols_create(options->symbols.is_live ? NULL : &pipeline->kernel);
    return pipeline->kernel_symbols;
}

struct profile *pipeline_take_interval(struct pipeline *pipeline)
{
    struct raw_profile *raw = &pipeline->raw;
    settle_spans(pipeline, true);
    word_map_each (entry, &pipeline->threads.threads)
        ask_name_last_time(pipeline, entry->value.pointer);
    place_collections(pipeline, pipeline->collections.from ? FOREVER : 0);
    struct profile *profile = profile_create();
    profile->machine = pipeline->options.symbols.machine;
    profile->implementation = profile_string(profile, raw->tables->implementation);
    profile->duration = raw->last_time - MIN(raw->start, raw->last_time);
    profile->event = pipeline->options.counter;
    vector_each (event, &pipeline->events) {
        vector_push(&profile->events, *event);
        vector_last(&profile->events)->name = profile_string(profile, event->name);
    }
    thread_table_finish(&pipeline->threads, raw->tables);
    raw_profile_weigh_lost(raw);
    naming_convert(&(struct naming_options){symbolizer_locations(pipeline->symbolizer),
                                            kernel_symbols_of(pipeline),
                                            !pipeline->options.symbols.is_other_machine,
                                            raw->samples < NOTABLE_SAMPLES,
                                            pipeline->options.is_frugal, pipeline->debug_server},
                   raw->tables, profile);
    if (pipeline->holders.count)
        waits_refine(profile);
    if (!pipeline->options.symbols.is_other_machine)
        source_rights_take_excerpts(&pipeline->source_rights, profile);
    add_notes(pipeline, profile);

    symbolizer_forget(pipeline->symbolizer, raw->last_time);
    start_afresh(pipeline, raw->last_time);
    return profile;
}

struct profile *pipeline_take_profile(struct pipeline *pipeline)
{
    pipeline->debug_server = pipeline->debug_server ?: debug_server_create();
    return pipeline_take_interval(pipeline);
}
