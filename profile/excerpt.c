#include "profile/excerpt.h"

#include "util/clock.h"

#include <ctype.h>
#include <zlib.h>

/* The checksum and the size of a file's first N lines, at index N. */
typedef VECTOR(struct sum { uint32_t checksum, size; }) sum_vector;

/* Every line counts as if it ended in LF, so that a checkout with CRLF is the same text. */
static struct sum add_line(struct sum sum, const struct source_text *text, uint32_t line)
{
    size_t size;
    const Bytef *bytes = (const Bytef *)source_text_line(text, line, &size);
    return (struct sum){crc32(crc32(sum.checksum, bytes, size), (const Bytef *)"\n", 1),
                        sum.size + size + 1};
}

static sum_vector sum_lines(const struct source_text *text)
{
    sum_vector sums = {0};
    vector_push(&sums, (struct sum){0});
    for (uint32_t line = 1; line <= text->line_starts.count; line++)
        vector_push(&sums, add_line(*vector_last(&sums), text, line));
    return sums;
}

/* A CRC is linear, so that of the lines before can be taken out again. */
static uint32_t checksum_of(const sum_vector *sums, uint32_t line, uint32_t count)
{
    struct sum before = sums->items[line - 1], after = sums->items[line - 1 + count];
    return after.checksum ^ crc32_combine(before.checksum, 0, after.size - before.size);
}

static bool read_text(struct source_text *text, const char *path)
{
    AUTO_ERROR struct error *error = source_text_read(text, path);
    return !error;
}

/* A space for an empty line. */
static char first_character(const struct source_text *text, uint32_t line)
{
    char first = text->contents.bytes[text->line_starts.items[line - 1]];
    return isspace((unsigned char)first) ? ' ' : first;
}

static bool ends_with_brace(const struct source_text *text, uint32_t line)
{
    size_t size;
    const char *bytes = source_text_line(text, line, &size);
    return size && bytes[size - 1] == '}';
}

struct line_range {
    uint32_t first, last; /* 0 if no line is known */
};

/*
 * Widens RANGE to the whole top-level definition, by what stands in the first column: so it does
 * not depend on where the samples fell, and a short lambda is not taken for its like elsewhere.
 */
static struct line_range widen(const struct source_text *text, struct line_range range,
                               bool is_lisp)
{
    /* The lines of a docstring stand in the first column too. */
    while (range.first > 1 && (is_lisp ? !strchr("(#", first_character(text, range.first))
                                       : first_character(text, range.first) == ' '))
        range.first--;
    for (uint32_t line = range.last; line <= text->line_starts.count; line++) {
        char first = first_character(text, line);
        size_t size;
        source_text_line(text, line, &size);
        if (first == '(' && line > range.last)
            break;
        if (first == '}' || (first != ' ' && ends_with_brace(text, line)))
            return (struct line_range){range.first, line};
        if (first == ' ' && size)
            range.last = line;
    }
    return range;
}

static void include_line(struct line_range *range, uint32_t line)
{
    if (line)
        *range = (struct line_range){MIN(range->first ?: line, line), MAX(range->last, line)};
}

static int compare_files(const void *left, const void *right)
{
    const struct function *const *a = left, *const *b = right;
    return COMPARE((uintptr_t)(*a)->file, (uintptr_t)(*b)->file);
}

void excerpts_take(struct profile *profile, excerpt_guard *guard, void *context)
{
    struct function *functions = profile->functions.items;
    AUTO_FREE struct line_range *ranges = allocate(profile->functions.count, sizeof *ranges);
    vector_each (frame, &profile->frames)
        include_line(&ranges[frame->function], frame->line);
    vector_each (code, &profile->codes)
        for (uint32_t i = 0; i < code->line_count; i++)
            include_line(&ranges[code->function], code->lines[i].line);
    AUTO_VECTOR VECTOR(struct function *) placed = {0};
    vector_each (function, &profile->functions) {
        include_line(&ranges[function - functions], function->line);
        if (*function->file && ranges[function - functions].first)
            vector_push(&placed, function);
    }
    vector_sort(&placed, compare_files);

    for (size_t at = 0; at < placed.count;) {
        const char *path = placed.items[at]->file;
        CLEANUP(source_text_deinit) struct source_text text = {0};
        read_text(&text, path);
        AUTO_VECTOR sum_vector sums = sum_lines(&text);
        for (; at < placed.count && placed.items[at]->file == path; at++) {
            uint32_t index = (uint32_t)(placed.items[at] - functions);
            struct line_range range = ranges[index];
            if (range.last > text.line_starts.count || (guard && !guard(context, index, &text)))
                continue;
            range = widen(&text, range, functions[index].kind == FUNCTION_LISP);
            uint32_t count = range.last - range.first + 1;
            placed.items[at]->excerpt =
                (struct excerpt){range.first, count, checksum_of(&sums, range.first, count)};
        }
    }
}

static bool is_in_place(const struct source_text *text, struct excerpt excerpt)
{
    if (!excerpt.line || (uint64_t)excerpt.line + excerpt.count - 1 > text->line_starts.count)
        return false;
    struct sum sum = {0};
    for (uint32_t i = 0; i < excerpt.count; i++)
        sum = add_line(sum, text, excerpt.line + i);
    return sum.checksum == excerpt.checksum;
}

/* Of several equal texts, any will do. */
uint32_t excerpt_find(const struct source_text *text, struct excerpt excerpt)
{
    if (is_in_place(text, excerpt))
        return excerpt.line;
    AUTO_VECTOR sum_vector sums = sum_lines(text);
    for (uint32_t line = 1; (uint64_t)line + excerpt.count <= sums.count; line++)
        if (checksum_of(&sums, line, excerpt.count) == excerpt.checksum)
            return line;
    return 0;
}

static bool is_newer(const struct source_text *text, const struct profile *profile)
{
    return profile->started &&
           text->modified > profile->started + (profile->duration + SECOND) / MILLISECOND;
}

static uint32_t moved_line(struct excerpt from, uint32_t start, uint32_t line)
{
    return start && line - from.line < from.count ? line - from.line + start : 0;
}

/* A START of 0 takes the lines away. */
static void move_lines(struct profile *profile, uint32_t index, uint32_t start)
{
    struct function *function = &profile->functions.items[index];
    struct excerpt from = function->excerpt;
    function->line = moved_line(from, start, function->line);
    function->is_edited |= !start;
    function->excerpt.line = start;
    vector_each (frame, &profile->frames)
        if (frame->function == index)
            frame->line = moved_line(from, start, frame->line);
    vector_each (code, &profile->codes)
        for (uint32_t i = 0; code->function == index && i < code->line_count; i++)
            code->lines[i].line = moved_line(from, start, code->lines[i].line);
}

void excerpts_follow(struct profile *profile, const char *name, const char *path)
{
    for (uint32_t index = 0; index < profile->functions.count; index++) {
        const struct function *function = &profile->functions.items[index];
        CLEANUP(source_text_deinit) struct source_text text = {0};
        if (function->name != name || !read_text(&text, path ?: function->file))
            continue;
        if (function->excerpt.count)
            move_lines(profile, index, excerpt_find(&text, function->excerpt));
        else if (!path && is_newer(&text, profile))
            move_lines(profile, index, 0);
    }
}

uint32_t excerpt_translate(const struct function *from, const struct function *to, uint32_t line)
{
    struct excerpt a = from->excerpt, b = to->excerpt;
    if (!a.count || !b.count)
        return from->line == to->line ? line : 0;
    return a.count == b.count && a.checksum == b.checksum ? moved_line(a, b.line, line) : 0;
}
