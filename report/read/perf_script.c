/* Reading the text of "perf script": which lines belong to which sample. */
#include "analysis/measure.h"
#include "report/read/builder.h"
#include "report/read/folded.h"
#include "report/read/perf_script_line.h"
#include "report/read/reader.h"
#include "util/text.h"

#define HEADER_RULE "# ========"
#define OFF_CPU "offcpu-time"
#define KERNEL_START UINT64_C(0xffff000000000000)

enum { LINES_TO_RECOGNIZE = 8, FRAMES_TO_TELL_A_CUT = 4 };

/* A frame, with its texts as positions in the sample's `texts`. */
struct pending_frame {
    uint64_t address, offset;
    size_t symbol, module;
    bool is_inlined;
};

struct sample {
    bool is_open;
    bool has_header;    /* otherwise only a blank line ends it */
    bool has_own_frame; /* its only frame is from its first line */
    struct tally tally;
    VECTOR(struct pending_frame) frames; /* the innermost first */
    struct buffer texts;
};

enum line_kind { LINE_OTHER, LINE_HEADER, LINE_FRAME };

struct reading {
    struct builder builder;
    struct sample sample;
    enum line_kind previous;
    bool is_in_comments; /* between the rules of --header, where a command may take many lines */
    bool has_times;
    size_t frames, open_ended; /* how many there are, and how many of them lack ")" at their end */
    bool is_last_open_ended;
    uint64_t start;
    struct tally last; /* of the latest sample */
};

static void reading_deinit(struct reading *reading)
{
    builder_deinit(&reading->builder);
    vector_deinit(&reading->sample.frames);
    buffer_deinit(&reading->sample.texts);
}

static size_t keep_text(struct sample *sample, struct script_text text)
{
    size_t position = sample->texts.size;
    buffer_append(&sample->texts, text.at, MIN(text.size, 2 * (size_t)MAX_NAME_BYTES));
    buffer_append(&sample->texts, "", 1);
    return position;
}

static struct error *add_frame(struct reading *reading, const struct script_frame *frame)
{
    struct sample *sample = &reading->sample;
    if (sample->frames.count == MAX_READ_DEPTH)
        return builder_too_deep();
    vector_push(&sample->frames,
                (struct pending_frame){frame->address, frame->offset,
                                       keep_text(sample, frame->symbol),
                                       keep_text(sample, frame->module), frame->is_inlined});
    reading->frames++;
    reading->is_last_open_ended = !frame->ends_in_parenthesis;
    reading->open_ended += reading->is_last_open_ended;
    reading->previous = LINE_FRAME;
    return NULL;
}

static enum function_kind kind_of(const char *symbol, const char *module, uint64_t address)
{
    const char *file = text_base_name(module);
    if (address >= KERNEL_START || text_starts_with(module, "[kernel"))
        return FUNCTION_KERNEL;
    if ((text_starts_with(file, "perf-") && text_ends_with(file, ".map")) ||
        text_starts_with(file, "jitted-") || text_starts_with(module, "//anon"))
        return FUNCTION_LISP;
    return builder_kind_of(symbol);
}

/* perf gives an inlined frame no module, but it has the address of the frame that holds it. */
static struct error *push_frames(struct reading *reading)
{
    struct sample *sample = &reading->sample;
    for (size_t i = sample->frames.count; i--;) {
        struct pending_frame *pending = &sample->frames.items[i];
        pending->is_inlined &=
            i + 1 < sample->frames.count && pending[1].address == pending->address;
        if (pending->is_inlined)
            pending->module = pending[1].module;
        const char *symbol = sample->texts.bytes + pending->symbol;
        const char *module = sample->texts.bytes + pending->module;
        struct function function = {symbol, kind_of(symbol, module, pending->address), module};
        struct frame frame = {
            .function = builder_function(&reading->builder, function),
            .code = NO_INDEX,
            .offset = pending->offset <= UINT32_MAX ? (uint32_t)pending->offset : 0,
            .address = function.kind == FUNCTION_LISP && *symbol ? 0 : pending->address,
            .is_inlined = pending->is_inlined,
        };
        TRY(builder_push(&reading->builder, profile_frame(reading->builder.profile, &frame)));
    }
    return NULL;
}

static struct error *end_sample(struct reading *reading)
{
    struct sample *sample = &reading->sample;
    if (!sample->is_open)
        return NULL;
    TRY(push_frames(reading));
    sample->tally.stack = builder_stack(&reading->builder, OUTERMOST_FIRST);
    sample->is_open = sample->has_own_frame = false;
    sample->frames.count = 0;
    buffer_resize(&sample->texts, 0);
    reading->last = sample->tally;
    return builder_add(&reading->builder, &sample->tally);
}

/* A hybrid processor has "cpu_core/cycles/u" and "cpu_atom/cycles/u", which are one event to us. */
static char *event_name(struct script_text event)
{
    char *name = event.size ? copy_bytes(event.at, event.size) : copy_string(EVENT_UNNAMED);
    char *first = strchr(name, '/'), *last = strrchr(name, '/');
    if (first == last || !text_starts_with(name, "cpu_"))
        return name;
    char *joined =
        format_string("%.*s%s%s", (int)(last - first - 1), first + 1, last[1] ? ":" : "", last + 1);
    free(name);
    return joined;
}

static bool is_clock(const char *event)
{
    return text_starts_with(event, "cpu-clock") || text_starts_with(event, "task-clock");
}

static struct error *start_sample(struct reading *reading, const struct script_header *header,
                                  bool has_header)
{
    TRY(end_sample(reading));
    struct profile *profile = reading->builder.profile;
    struct tally tally = {.count = 1, .weight = header->has_period ? header->period : 1};
    AUTO_FREE char *event = event_name(header->event);
    bool is_wait = text_starts_with(event, OFF_CPU);
    bool is_time = header->has_period && (is_clock(event) || is_wait);
    TRY(builder_event(&reading->builder, event, is_time ? UNIT_NANOSECONDS : UNIT_EVENTS,
                      &tally.event));
    AUTO_FREE char *comm = copy_bytes(header->comm.at, header->comm.size);
    builder_thread(&reading->builder, &(struct thread){header->pid, header->tid, comm}, &tally);
    if (header->has_time && !reading->has_times)
        reading->start = header->time;
    reading->has_times |= header->has_time;
    /* perf makes up a time for a sum of waits. */
    if (header->has_time && header->time >= reading->start && !is_wait) {
        profile->duration = MAX(profile->duration, header->time - reading->start);
        tally.bucket = (uint16_t)profile_bucket(profile, header->time - reading->start);
    }
    reading->sample.tally = tally;
    reading->sample.is_open = true;
    reading->sample.has_header = has_header;
    return NULL;
}

/* --show-lost-events prints "PERF_RECORD_LOST lost 12". They weigh as the sample before them. */
static struct error *take_record(struct reading *reading, const char *record)
{
    TRY(end_sample(reading));
    if (!text_starts_with(record, "LOST lost ") || !reading->last.count)
        return NULL;
    struct profile *profile = reading->builder.profile;
    struct tally tally = reading->last;
    tally.stack =
        profile_stack(profile, NO_INDEX, profile_named_frame(profile, NAME_LOST, FUNCTION_UNKNOWN));
    tally.count = strtoull(record + strlen("LOST lost "), NULL, 10);
    tally.weight = builder_round((long double)tally.count * tally.weight);
    return builder_add(&reading->builder, &tally);
}

static struct error *take_header(struct reading *reading, const struct script_header *header)
{
    TRY(start_sample(reading, header, true));
    reading->previous = LINE_HEADER;
    struct script_frame frame;
    reading->sample.has_own_frame = header->frame && script_frame_of(header->frame, &frame);
    return reading->sample.has_own_frame ? add_frame(reading, &frame) : NULL;
}

static struct error *take_frame(struct reading *reading, const struct script_frame *frame)
{
    struct sample *sample = &reading->sample;
    if (!sample->is_open && reading->has_times)
        return error_create(ERROR_MALFORMED, "a frame that belongs to no sample");
    if (!sample->is_open) {
        const struct script_header nothing = script_header_of("");
        TRY(start_sample(reading, &nothing, false));
    }
    if (sample->has_own_frame)
        sample->frames.count = 0;
    sample->has_own_frame = false;
    return add_frame(reading, frame);
}

/* For a line that starts with an address, and has lost its tab. It may be a sample of -F ip,sym. */
static bool continues_chain(const struct reading *reading, const char *line)
{
    size_t blanks = strspn(line, " ");
    return reading->has_times ||
           blanks + strcspn(line + blanks, " ") > strlen(" 0123456789abcdef") ||
           (reading->previous != LINE_OTHER && !reading->sample.has_own_frame);
}

static bool is_comment(const char *line, const struct script_header *header)
{
    /* -F +srccode starts its lines with a bar. */
    return (*line == '#' && (!header->has_time || line[1] == ' ')) ||
           (*line == '|' && !header->has_time);
}

static struct error *take_line(void *context, char *line)
{
    struct reading *reading = context;
    struct sample *sample = &reading->sample;
    reading->is_in_comments ^= strcmp(line, HEADER_RULE) == 0;
    if (reading->is_in_comments)
        return NULL;
    struct script_frame frame;
    if (*line == '\t' && script_frame_of(line, &frame))
        return take_frame(reading, &frame);

    const struct script_header header = script_header_of(line);
    if (!*line || is_comment(line, &header) || header.record) {
        reading->previous = LINE_OTHER;
        if (header.record && *line != '#')
            return take_record(reading, header.record);
        return *line || sample->has_header ? NULL : end_sample(reading);
    }
    if (header.has_time)
        return take_header(reading, &header);
    bool is_frame = script_frame_of(line, &frame), is_inlined;
    if (!is_frame && !header.frame && sample->frames.count &&
        (reading->has_times || reading->previous == LINE_FRAME) &&
        script_is_source_line(line, &is_inlined)) {
        vector_last(&sample->frames)->is_inlined |= is_inlined;
        return NULL;
    }
    if (is_frame && continues_chain(reading, line))
        return take_frame(reading, &frame);
    if (reading->has_times)
        return error_create(ERROR_MALFORMED,
                            "neither a sample nor a frame of \"perf script\"; save its standard "
                            "output alone, with no fields after \"srcline\"");
    return take_header(reading, &header);
}

/* If all frames but the very last end in their module, then that one has half a name. */
static void drop_cut_sample(struct reading *reading)
{
    if (reading->previous != LINE_FRAME || !reading->is_last_open_ended ||
        reading->open_ended > 1 || reading->frames < FRAMES_TO_TELL_A_CUT)
        return;
    reading->sample.is_open = false;
    profile_note(reading->builder.profile,
                 "the text ends inside a frame (was it cut short?); its last sample is left out");
}

/* The text does not tell which event was asked for first. */
static void show_processor_time(struct profile *profile)
{
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const char *name = profile->events.items[i].name;
        if (is_clock(name) || text_starts_with(name, "cycles") ||
            text_starts_with(name, "cpu-cycles")) {
            if (i != profile->event)
                profile_show_event(profile, i);
            return;
        }
    }
}

static struct error *read_perf_script(struct stream *stream, const struct read_options *options,
                                      struct profile **profile)
{
    (void)options;
    CLEANUP(reading_deinit) struct reading reading = {builder_create()};
    TRY(stream_each_line(stream, take_line, &reading));
    drop_cut_sample(&reading);
    TRY(end_sample(&reading));
    if (reading.is_in_comments)
        return error_create(ERROR_MALFORMED, "ends inside perf's header (was it cut short?)");
    if (reading.builder.profile->events.count && !reading.frames)
        return error_create(ERROR_UNSUPPORTED,
                            "its samples name no functions; run \"perf script -F +ip,+sym,+dso\", "
                            "or give the perf.data itself");
    show_processor_time(reading.builder.profile);
    *profile = builder_finish(&reading.builder);
    return NULL;
}

/* A line of folded stacks ends in a count, which perf's lines do only after a time and an event. */
static bool is_telling(const char *line)
{
    const struct script_header header = script_header_of(line);
    if (header.has_time && header.event.size && !memchr(header.comm.at, ';', header.comm.size))
        return true;
    if (folded_has_count(line, 0))
        return false;
    struct script_frame frame;
    const char *place = *line == '\t' ? line : header.frame;
    return header.has_time ||
           (place && script_frame_of(place, &frame) && frame.symbol.size + frame.module.size > 0);
}

static bool recognizes(const char *start, size_t size)
{
    if (memchr(start, 0, size))
        return false;
    if (text_starts_with(start, HEADER_RULE) && strstr(start, "# captured on"))
        return true;
    for (int lines = 0; *start && lines < LINES_TO_RECOGNIZE;) {
        size_t length = strcspn(start, "\r\n");
        AUTO_FREE char *line = copy_bytes(start, length);
        start += length + (start[length] != '\0');
        if (*line == '#' || !line[strspn(line, " \t")])
            continue;
        if (is_telling(line))
            return true;
        lines++;
    }
    return false;
}

const struct reader reader_perf_script = {recognizes, read_perf_script};
