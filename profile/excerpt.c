#include "profile/excerpt.h"

#include "util/clock.h"
#include "util/source_text.h"

#include <ctype.h>
#include <zlib.h>

/* A file, with the checksum and the size of its first N lines at index N. */
struct summed_text {
    struct source_text text;
    VECTOR(struct sum { uint32_t checksum, size; }) sums;
};

/* Every line counts as if it ended in LF, so that a checkout with CRLF is the same text. */
static bool summed_text_read(struct summed_text *file, const char *path)
{
    AUTO_ERROR struct error *error = source_text_read(&file->text, path);
    struct sum sum = {0};
    vector_push(&file->sums, sum);
    for (uint32_t line = 1; line <= file->text.line_starts.count; line++) {
        size_t size;
        const Bytef *bytes = (const Bytef *)source_text_line(&file->text, line, &size);
        sum.checksum = crc32(crc32(sum.checksum, bytes, size), (const Bytef *)"\n", 1);
        sum.size += size + 1;
        vector_push(&file->sums, sum);
    }
    return !error;
}

static void summed_text_deinit(struct summed_text *file)
{
    source_text_deinit(&file->text);
    vector_deinit(&file->sums);
}

/* A CRC is linear, so that of the lines before can be taken out again. */
static uint32_t checksum_of(const struct summed_text *file, uint32_t line, uint32_t count)
{
    struct sum before = file->sums.items[line - 1], after = file->sums.items[line - 1 + count];
    return after.checksum ^ crc32_combine(before.checksum, 0, after.size - before.size);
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
static struct line_range widen(const struct source_text *text, struct line_range range)
{
    while (range.first > 1 && first_character(text, range.first) == ' ')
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

void excerpts_take(struct profile *profile)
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
        CLEANUP(summed_text_deinit) struct summed_text file = {0};
        summed_text_read(&file, path);
        for (; at < placed.count && placed.items[at]->file == path; at++) {
            struct line_range range = ranges[placed.items[at] - functions];
            if (range.last > file.text.line_starts.count)
                continue;
            range = widen(&file.text, range);
            uint32_t count = range.last - range.first + 1;
            placed.items[at]->excerpt =
                (struct excerpt){range.first, count, checksum_of(&file, range.first, count)};
        }
    }
}

/* Returns the line at which EXCERPT now starts, or 0. Of several equal texts, any will do. */
static uint32_t find_excerpt(const struct summed_text *file, struct excerpt excerpt)
{
    uint32_t best = 0;
    for (uint32_t line = 1; (uint64_t)line + excerpt.count <= file->sums.count; line++)
        if ((!best || line == excerpt.line) &&
            checksum_of(file, line, excerpt.count) == excerpt.checksum)
            best = line;
    return best;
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
        CLEANUP(summed_text_deinit) struct summed_text file = {0};
        if (function->name != name || !summed_text_read(&file, path ?: function->file))
            continue;
        if (function->excerpt.count)
            move_lines(profile, index, find_excerpt(&file, function->excerpt));
        else if (!path && is_newer(&file.text, profile))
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
