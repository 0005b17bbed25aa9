#include "report/read/folded.h"

#include "analysis/measure.h"
#include "report/folded_name.h"
#include "report/read/builder.h"
#include "report/read/inclusive.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

#define DIGITS "0123456789"
#define EXPONENT_MARKS "eEdDfF" /* Lisp prints 1.5d0 */

/* The profile of one column of counts. */
struct column {
    struct builder builder;
    struct string_set names;
    VECTOR(uint32_t) frames; /* of each of `names` */
};

/* What is known of whether each line has a second count, where one is expected. */
struct suspicion {
    bool is_refuted;
    size_t lines;
    struct string_set stacks; /* without that count */
    struct string_set leaves; /* with it */
};

struct reading {
    const struct stream *stream;
    size_t width;
    struct column columns[FOLDED_COLUMNS];
    struct suspicion suspicion;
    bool has_noted_comment;
};

static void reading_deinit(struct reading *reading)
{
    for (size_t i = 0; i < reading->width; i++) {
        builder_deinit(&reading->columns[i].builder);
        string_set_deinit(&reading->columns[i].names);
        vector_deinit(&reading->columns[i].frames);
    }
    string_set_deinit(&reading->suspicion.stacks);
    string_set_deinit(&reading->suspicion.leaves);
}

static const char *back_over_blanks(const char *start, const char *end)
{
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    return end;
}

/* Returns the start of the word that ends at END, if a blank is before it; or NULL. */
static const char *last_word(const char *start, const char *end)
{
    while (end > start && !isblank((unsigned char)end[-1]))
        end--;
    return end > start ? end : NULL;
}

static bool is_number(const char *at, const char *end)
{
    size_t digits = strspn(at, DIGITS);
    at += digits;
    if (*at == '.') {
        digits += strspn(at + 1, DIGITS);
        at += 1 + strspn(at + 1, DIGITS);
    }
    if (at < end && strchr(EXPONENT_MARKS, *at)) {
        const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
        if (isdigit((unsigned char)*exponent))
            at = exponent + strspn(exponent, DIGITS);
    }
    return digits && at == end;
}

/* Returns the start of the count that the text from START to END ends in, or NULL. */
static const char *find_count(const char *start, const char *end)
{
    const char *word = last_word(start, end);
    return word && is_number(word, end) ? word : NULL;
}

static long double value_of(char *count)
{
    char *mark = count + strspn(count, DIGITS ".");
    if (isalpha((unsigned char)*mark))
        *mark = 'e';
    return strtold(count, NULL);
}

static struct error *no_count(const struct reading *reading, const char *line, const char *end)
{
    const char *word = last_word(line, end);
    if (word && *word == '-' && is_number(word + 1, end))
        return error_create(ERROR_MALFORMED, "the count is negative; to compare two profiles, give "
                                             "both to \"lisp-perf diff\"");
    if (word && word < end && word + strspn(word, DIGITS ".,") == end)
        return error_create(ERROR_MALFORMED,
                            "the count %.*s is unclear; write it as in 1234.5, with no comma",
                            (int)MIN(end - word, 40), word);
    if (reading->width > 1)
        return error_create(ERROR_MALFORMED,
                            "no two counts at its end, as in \"main;work 12 15\"; give diff such "
                            "a file, or two profiles");
    return error_create(ERROR_MALFORMED, "no count at its end, as in \"main;work 12\"");
}

static uint32_t frame_named(struct column *column, const char *text, size_t size)
{
    uint32_t index = string_set_index(&column->names, text, size);
    if (index == column->frames.count) {
        AUTO_BUFFER struct buffer restored = {0};
        folded_name_read(&restored, text, size);
        const char *name = size ? restored.bytes : NAME_UNKNOWN;
        vector_push(&column->frames,
                    profile_named_frame(column->builder.profile, name, builder_kind_of(name)));
    }
    return column->frames.items[index];
}

static struct error *add_stack(struct column *column, const char *at, const char *end,
                               long double count)
{
    if (count == 0)
        return NULL;
    while (at <= end) {
        const char *next = memchr(at, ';', (size_t)(end - at)) ?: end;
        TRY(builder_push(&column->builder, frame_named(column, at, (size_t)(next - at))));
        at = next + 1;
    }
    struct tally tally = {.stack = builder_stack(&column->builder, OUTERMOST_FIRST)};
    return builder_add_number(&column->builder, tally, count);
}

/* The stack is from START to END, and its count follows. */
static void suspect_line(struct suspicion *suspicion, const char *start, const char *end)
{
    const char *other = suspicion->is_refuted ? NULL : find_count(start, end);
    suspicion->is_refuted = !other || (other[-1] == ' ' && *end == '\t');
    if (suspicion->is_refuted)
        return;
    const char *leaf = memrchr(start, ';', (size_t)(end - start)) ?: start;
    leaf += *leaf == ';';
    suspicion->lines++;
    string_set_index(&suspicion->leaves, leaf, (size_t)(end - leaf));
    string_set_index(&suspicion->stacks, start, (size_t)(back_over_blanks(start, other) - start));
}

/* One name that ends in a number is a name, and so are "step 1" and "step 2" under one caller. */
static bool is_confirmed(const struct suspicion *suspicion)
{
    return !suspicion->is_refuted && suspicion->leaves.strings.count > 1 &&
           2 * suspicion->stacks.strings.count > suspicion->lines;
}

static void skip_comment(struct reading *reading, const char *line)
{
    if (reading->has_noted_comment || isblank((unsigned char)line[1]) || !strchr(line, ';') ||
        !find_count(line, line + strlen(line)))
        return;
    reading->has_noted_comment = true;
    profile_note(reading->columns[0].builder.profile,
                 "line %" PRIu64 " looks like a stack, but lines that start with # are comments",
                 reading->stream->line);
}

static struct error *take_line(void *context, char *line)
{
    struct reading *reading = context;
    const char *start = line + strspn(line, " \t"), *end = line + strlen(line);
    if (start == end)
        return NULL;
    if (folded_name_is_comment(start)) {
        skip_comment(reading, start);
        return NULL;
    }
    long double counts[FOLDED_COLUMNS] = {0};
    for (size_t i = reading->width; i--;) {
        const char *count = find_count(line, end);
        if (!count)
            return no_count(reading, line, end);
        counts[i] = value_of(line + (count - line));
        end = back_over_blanks(line, count);
    }
    start = MIN(start, end);
    if (reading->width == 1)
        suspect_line(&reading->suspicion, start, end);
    for (size_t i = 0; i < reading->width; i++)
        TRY(add_stack(&reading->columns[i], start, end, counts[i]));
    return NULL;
}

static struct error *settle_inclusive(struct profile *profile, const struct read_options *options)
{
    if (options->is_inclusive)
        return inclusive_to_self(profile);
    if (inclusive_is_likely(profile))
        profile_note(profile, "the counts look inclusive: each line has at least as much as its "
                              "callees together; if it counts them too, give --inclusive");
    return NULL;
}

static struct error *read_columns(struct stream *stream, const struct read_options *options,
                                  size_t width, struct profile **profiles)
{
    CLEANUP(reading_deinit) struct reading reading = {stream, width};
    for (size_t i = 0; i < width; i++) {
        reading.columns[i].builder = builder_create();
        TRY(builder_event(&reading.columns[i].builder, EVENT_UNNAMED, UNIT_EVENTS, &(uint16_t){0}));
    }
    TRY(stream_each_line(stream, take_line, &reading));
    if (is_confirmed(&reading.suspicion))
        return error_create(ERROR_UNSUPPORTED,
                            "has two columns of counts, as difffolded.pl writes; compare them with "
                            "\"lisp-perf diff FILE\" (if it is the names that end in numbers, put "
                            "a tab before each count)");
    for (size_t i = 0; i < width; i++)
        TRY(settle_inclusive(reading.columns[i].builder.profile, options));
    for (size_t i = 0; i < width; i++)
        profiles[i] = builder_finish(&reading.columns[i].builder);
    return NULL;
}

struct error *folded_read_columns(struct stream *stream, const struct read_options *options,
                                  struct profile *profiles[FOLDED_COLUMNS])
{
    return read_columns(stream, options, FOLDED_COLUMNS, profiles);
}

static struct error *read_folded(struct stream *stream, const struct read_options *options,
                                 struct profile **profile)
{
    return read_columns(stream, options, 1, profile);
}

bool folded_has_count(const char *text, size_t size)
{
    size_t length = strcspn(text, "\r\n");
    bool is_cut = length == size && size >= RECOGNIZED_SIZE / 2;
    return !is_cut && find_count(text, back_over_blanks(text, text + length));
}

/* Any text, so that a file with a bad first line is told what is wrong with it. */
static bool is_text(const char *start, size_t size)
{
    return !memchr(start, 0, size);
}

const struct reader reader_folded = {is_text, read_folded};
