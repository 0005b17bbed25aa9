#include "profile/saved.h"
#include "profile/saved_words.h"
#include "util/json_text.h"

#include <inttypes.h>

/* JSON readers, ours among them, stop at 63 bits. */
static int64_t amount(uint64_t number)
{
    return (int64_t)MIN(number, (uint64_t)INT64_MAX);
}

static int64_t index_or_none(uint32_t index)
{
    return index == NO_INDEX ? -1 : (int64_t)index;
}

/* The large tables are nearly all numbers, and fprintf is several times slower than this. */
static void write_integer(int64_t number, FILE *out)
{
    char digits[20];
    size_t count = 0;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        digits[count++] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        putc_unlocked('-', out);
    while (count)
        putc_unlocked(digits[--count], out);
}

static void write_address(uint64_t address, FILE *out)
{
    if (address)
        fprintf(out, "\"%" PRIx64 "\"", address);
    else
        fputs("\"\"", out);
}

/* These write a member that is not its object's first. */
static void write_number_field(const char *name, int64_t number, FILE *out)
{
    fprintf(out, ",\"%s\":%" PRId64, name, number);
}

static void write_text_field(const char *name, const char *text, FILE *out)
{
    fprintf(out, ",\"%s\":", name);
    json_write_text(text, out);
}

/* Writes the member NAME, an array with the output of WRITE(item, out) for each of ITEMS. */
#define WRITE_LIST(name, items, write, out)                                                        \
    do {                                                                                           \
        fputs(",\n\"" name "\":[", out);                                                           \
        const char *separator = "";                                                                \
        vector_each (item, items) {                                                                \
            fputs(separator, out);                                                                 \
            write(item, out);                                                                      \
            separator = ",\n";                                                                     \
        }                                                                                          \
        fputc(']', out);                                                                           \
    } while (0)

/* Writes the text OPENING, then an array. STATEMENT writes the cell of each `row` of ROWS. */
#define WRITE_CELLS(opening, rows, statement, out)                                                 \
    do {                                                                                           \
        fputs(opening ":[", out);                                                                  \
        vector_each (row, rows) {                                                                  \
            if (row != (rows)->items)                                                              \
                putc_unlocked(',', out);                                                           \
            statement;                                                                             \
        }                                                                                          \
        fputc(']', out);                                                                           \
    } while (0)

#define WRITE_FIRST_COLUMN(table, name, rows, value, out)                                          \
    WRITE_CELLS(",\n\"" table "\":{\n\"" name "\"", rows, write_integer(value, out), out)
#define WRITE_COLUMN(name, rows, value, out)                                                       \
    WRITE_CELLS(",\n\"" name "\"", rows, write_integer(value, out), out)

static void write_event(const struct profile_event *event, FILE *out)
{
    fputs("{\"name\":", out);
    json_write_text(event->name, out);
    write_number_field("samples", amount(event->samples), out);
    write_number_field("lost", amount(event->lost), out);
    write_number_field("throttled", amount(event->throttled), out);
    write_text_field("unit", saved_units[event->unit], out);
    fputc('}', out);
}

static void write_text(const char *const *text, FILE *out)
{
    json_write_text(*text, out);
}

static void write_thread(const struct thread *thread, FILE *out)
{
    fprintf(out, "{\"pid\":%" PRId32, thread->pid);
    write_number_field("tid", thread->tid, out);
    write_text_field("name", thread->name, out);
    fputc('}', out);
}

static void write_function(const struct function *function, FILE *out)
{
    fputs("{\"name\":", out);
    json_write_text(function->name, out);
    write_text_field("kind", saved_kinds[function->kind], out);
    if (function->role)
        write_text_field("role", saved_roles[function->role], out);
    if (*function->module)
        write_text_field("module", function->module, out);
    if (*function->file)
        write_text_field("file", function->file, out);
    if (function->line)
        write_number_field("line", function->line, out);
    if (function->form)
        write_number_field("form", function->form, out);
    if (function->excerpt.count)
        fprintf(out, ",\"excerpt\":[%" PRIu32 ",%" PRIu32 ",%" PRIu32 "]", function->excerpt.line,
                function->excerpt.count, function->excerpt.checksum);
    if (function->is_edited)
        write_number_field("edited", 1, out);
    fputc('}', out);
}

static void write_code(const struct code *code, FILE *out)
{
    static const char digits[] = "0123456789abcdef";
    fprintf(out, "{\"function\":%" PRIu32 ",\"address\":", code->function);
    write_address(code->address, out);
    if (code->size) {
        fputs(",\"bytes\":\"", out);
        for (uint32_t i = 0; i < code->size; i++) {
            putc_unlocked(digits[code->bytes[i] >> 4], out);
            putc_unlocked(digits[code->bytes[i] & 15], out);
        }
        fputc('"', out);
    }
    for (uint32_t i = 0; i < code->line_count; i++)
        fprintf(out, "%s%" PRIu32 ",%" PRIu32, i ? "," : ",\"lines\":[", code->lines[i].offset,
                code->lines[i].line);
    fputs(code->line_count ? "]}" : "}", out);
}

static void write_labels(const struct label_set *sets, uint32_t set, FILE *out)
{
    if (!set)
        return;
    write_labels(sets, sets[set].rest, out);
    fputs(sets[set].rest ? "," : "", out);
    json_write_text(sets[set].label.key, out);
    fputc(':', out);
    if (sets[set].label.text)
        json_write_text(sets[set].label.text, out);
    else
        write_integer(sets[set].label.stack, out);
}

static void write_label_sets(const struct profile *profile, FILE *out)
{
    for (uint32_t set = 0; set < profile->label_sets.count; set++) {
        fputs(set ? "},\n{" : ",\n\"label_sets\":[{", out);
        write_labels(profile->label_sets.items, set, out);
    }
    fputs("}]", out);
}

static void write_marker(const struct marker *marker, FILE *out)
{
    fputs("{\"name\":", out);
    json_write_text(marker->name, out);
    write_number_field("thread", index_or_none(marker->thread), out);
    write_number_field(marker->count ? "count" : "start", amount(marker->count ?: marker->start),
                       out);
    write_number_field("duration", amount(marker->duration), out);
    if (marker->generations)
        write_number_field("generation", marker->generations - 1, out);
    if (marker->heap) {
        write_number_field("survived", amount(marker->survived), out);
        write_number_field("heap", amount(marker->heap), out);
    }
    fputc('}', out);
}

static void write_run(const struct profile *profile, FILE *out)
{
    fprintf(out, ",\n\"event\":%" PRIu32, profile->event);
    write_text_field("counts", saved_counts[profile->counts_calls], out);
    write_text_field("command", profile->command, out);
    write_text_field("implementation", profile->implementation, out);
    write_text_field("machine", saved_machines[profile->machine], out);
    write_number_field("started", amount(profile->started), out);
    write_number_field("duration", amount(profile->duration), out);
    write_number_field("system_time", amount(profile->system_time), out);
    write_number_field("frequency", profile->frequency, out);
    write_number_field("bucket_width", amount(profile->bucket_width), out);
}

static void write_frames(const struct profile *profile, FILE *out)
{
    WRITE_FIRST_COLUMN("frames", "function", &profile->frames, row->function, out);
    WRITE_COLUMN("code", &profile->frames, index_or_none(row->code), out);
    WRITE_COLUMN("offset", &profile->frames, row->offset, out);
    WRITE_COLUMN("line", &profile->frames, row->line, out);
    WRITE_CELLS(",\n\"address\"", &profile->frames, write_address(row->address, out), out);
    WRITE_COLUMN("inlined", &profile->frames, row->is_inlined, out);
    if (profile_is_interpreted(profile))
        WRITE_COLUMN("interpreted", &profile->frames, row->is_interpreted, out);
    fputc('}', out);
}

static void write_stacks(const struct profile *profile, FILE *out)
{
    WRITE_FIRST_COLUMN("stacks", "parent", &profile->stacks, index_or_none(row->parent), out);
    WRITE_COLUMN("frame", &profile->stacks, row->frame, out);
    fputc('}', out);
}

static void write_tallies(const tally_vector *tallies, bool are_others, FILE *out)
{
    fprintf(out, ",\n\"%stallies\":{\n", are_others ? "other_" : "");
    WRITE_CELLS("\"stack\"", tallies, write_integer(row->stack, out), out);
    WRITE_COLUMN("thread", tallies, row->thread, out);
    WRITE_COLUMN("bucket", tallies, row->bucket, out);
    WRITE_COLUMN("count", tallies, amount(row->count), out);
    WRITE_COLUMN("weight", tallies, amount(row->weight), out);
    WRITE_COLUMN("labels", tallies, row->labels, out);
    if (are_others)
        WRITE_COLUMN("event", tallies, row->event, out);
    fputc('}', out);
}

static void write_spans(const struct profile *profile, FILE *out)
{
    WRITE_FIRST_COLUMN("spans", "thread", &profile->spans, row->thread, out);
    WRITE_COLUMN("function", &profile->spans, row->function, out);
    WRITE_COLUMN("depth", &profile->spans, row->depth, out);
    WRITE_COLUMN("start", &profile->spans, amount(row->start), out);
    WRITE_COLUMN("end", &profile->spans, amount(row->end), out);
    fputc('}', out);
}

static void write_durations(const struct profile *profile, FILE *out)
{
    CLEANUP(string_set_deinit) struct string_set names = {0};
    WRITE_FIRST_COLUMN("durations", "name", &profile->durations,
                       string_set_index(&names, row->name, strlen(row->name)), out);
    WRITE_COLUMN("from", &profile->durations, amount(row->from), out);
    WRITE_COLUMN("count", &profile->durations, amount(row->count), out);
    WRITE_COLUMN("total", &profile->durations, amount(row->total), out);
    WRITE_COLUMN("longest", &profile->durations, amount(row->longest), out);
    fputc('}', out);
    WRITE_LIST("span_names", &names.strings, write_text, out);
}

void saved_write(const struct profile *profile, FILE *out)
{
    fprintf(out, "{\"format\": \"lisp-perf\", \"version\": %d", SAVED_VERSION);
    WRITE_LIST("events", &profile->events, write_event, out);
    write_run(profile, out);
    WRITE_LIST("notes", &profile->notes, write_text, out);
    WRITE_LIST("threads", &profile->threads, write_thread, out);
    WRITE_LIST("functions", &profile->functions, write_function, out);
    WRITE_LIST("code", &profile->codes, write_code, out);
    write_frames(profile, out);
    write_stacks(profile, out);
    write_label_sets(profile, out);
    write_tallies(&profile->tallies, false, out);
    if (profile->other_tallies.count)
        write_tallies(&profile->other_tallies, true, out);
    WRITE_LIST("markers", &profile->markers, write_marker, out);
    WRITE_LIST("marker_sums", &profile->marker_sums, write_marker, out);
    if (profile->spans.count)
        write_spans(profile, out);
    if (profile->durations.count)
        write_durations(profile, out);
    fputs("}\n", out);
}
