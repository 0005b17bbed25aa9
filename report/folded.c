#include "report/folded.h"

#include "analysis/call_tree.h"
#include "analysis/caption.h"
#include "analysis/filter.h"
#include "analysis/measure.h"
#include "profile/copy.h"
#include "profile/lisp_name.h"
#include "report/format.h"
#include "util/byte_order_mark.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

#define WIDE_SEMICOLON "；"

/* Appends the SIZE bytes of TEXT with each OLD replaced by NEW. */
static void append_replacing(struct buffer *out, const char *text, size_t size, const char *old,
                             const char *new)
{
    const char *end = text + size;
    for (const char *found; (found = memmem(text, (size_t)(end - text), old, strlen(old)));
         text = found + strlen(old)) {
        buffer_append(out, text, (size_t)(found - text));
        buffer_append_text(out, new);
    }
    buffer_append(out, text, (size_t)(end - text));
}

/* Functions that are written alike are one frame here, so that no stack has two lines. */
static struct profile *merge_by_text(const struct profile *profile,
                                     const struct format_options *options)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    AUTO_FREE uint32_t *frames = allocate(profile->frames.count, sizeof *frames);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer printable = {0};
        caption_append_frame(&name, profile, i, options);
        text_append_printable(&printable, buffer_text(&name));
        buffer_resize(&name, 0);
        append_replacing(&name, buffer_text(&printable), printable.size, ";", WIDE_SEMICOLON);
        frames[i] =
            profile_named_frame(copy.to, name.size ? name.bytes : NAME_UNKNOWN, FUNCTION_LISP);
    }
    copy_with_frames(&copy, frames);
    return copy.to;
}

static bool is_written_as_is(const struct call_tree *tree)
{
    vector_each (caption, &tree->captions) {
        AUTO_BUFFER struct buffer printable = {0};
        text_append_printable(&printable, caption->text);
        if (caption->has_namesake || !*caption->text || strchr(caption->text, ';') ||
            strcmp(buffer_text(&printable), caption->text) != 0)
            return false;
    }
    return true;
}

static void write_lines(const struct call_tree *tree, const struct format_options *options,
                        FILE *out)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FREE size_t *ends = allocate(tree->depth + 1, sizeof *ends);
    buffer_reserve(&line, 1);
    for (size_t i = 1; i < tree->nodes.count && !ferror(out); i++) {
        const struct call_node *node = &tree->nodes.items[i];
        buffer_resize(&line, ends[node->depth - 1]);
        buffer_append_text(&line, node->depth > 1 ? ";" : "");
        buffer_append_text(&line, tree->captions.items[node->caption].text);
        ends[node->depth] = line.size;
        uint64_t number = amount_shown(node->self, options);
        if (number) {
            fwrite(line.bytes, 1, line.size, out);
            fprintf(out, " %" PRIu64 "\n", number);
        }
    }
}

static struct error *write_folded(const struct profile *profile,
                                  const struct format_options *options, FILE *out)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, options);
    if (!is_written_as_is(tree)) {
        AUTO_PROFILE struct profile *merged = merge_by_text(profile, options);
        call_tree_destroy_indirect(&tree);
        tree = call_tree_create(merged, &(struct format_options){0});
    }
    write_lines(tree, options, out);
    return NULL;
}

const struct format format_folded = {
    .name = "folded",
    .endings = {".folded"},
    .summary = "one line for each stack, for flamegraph.pl and scripts",
    .write = write_folded,
};

struct folded_reader {
    struct profile *profile;
    struct buffer pending; /* the start of a line */
    bool after_return;     /* the last byte was a carriage return */
    uint64_t line, total;
    struct string_set names;
    VECTOR(uint32_t) frames; /* of each of `names` */
};

struct folded_reader *folded_reader_create(void)
{
    struct folded_reader *reader = allocate(1, sizeof *reader);
    reader->profile = profile_create();
    reader->line = 1;
    profile_thread(reader->profile, 0, 0, "");
    return reader;
}

void folded_reader_destroy_indirect(struct folded_reader **reader)
{
    if (!*reader)
        return;
    profile_destroy((*reader)->profile);
    buffer_deinit(&(*reader)->pending);
    string_set_deinit(&(*reader)->names);
    vector_deinit(&(*reader)->frames);
    free(*reader);
}

/* The format has no kinds, so they go by the name. "_[k]" is how other tools mark the kernel. */
static enum function_kind kind_of(const char *name)
{
    if (strcmp(name, NAME_UNKNOWN) == 0 || strcmp(name, NAME_TRUNCATED) == 0 ||
        strcmp(name, NAME_LOST) == 0)
        return FUNCTION_UNKNOWN;
    if (text_ends_with(name, "_[k]") || text_starts_with(name, "[kernel"))
        return FUNCTION_KERNEL;
    return lisp_name_is_plausible(name) ? FUNCTION_LISP : FUNCTION_FOREIGN;
}

static uint32_t frame_named(struct folded_reader *reader, const char *text, size_t size)
{
    uint32_t index = string_set_index(&reader->names, text, size);
    if (index == reader->frames.count) {
        AUTO_BUFFER struct buffer restored = {0};
        append_replacing(&restored, text, size, WIDE_SEMICOLON, ";");
        const char *name = size ? buffer_text(&restored) : NAME_UNKNOWN;
        vector_push(&reader->frames, profile_named_frame(reader->profile, name, kind_of(name)));
    }
    return reader->frames.items[index];
}

static const char *back_over_blanks(const char *start, const char *end)
{
    while (end > start && isblank((unsigned char)end[-1]))
        end--;
    return end;
}

static const char *back_over_digits(const char *start, const char *end)
{
    while (end > start && isdigit((unsigned char)end[-1]))
        end--;
    return end;
}

/* Returns the start of the count that the line from START to END ends in, or NULL. */
static const char *find_count(const char *start, const char *end)
{
    const char *count = back_over_digits(start, end);
    if (count > start && count[-1] == '.')
        count = back_over_digits(start, count - 1);
    bool is_found = count > start && count < end && isdigit((unsigned char)*count) &&
                    isblank((unsigned char)count[-1]);
    return is_found ? count : NULL;
}

static struct error *read_count(struct folded_reader *reader, const char *at, const char *end,
                                uint64_t *count)
{
    unsigned __int128 number = 0;
    for (; at < end && *at != '.' && number <= INT64_MAX; at++)
        number = number * 10 + (unsigned)(*at - '0');
    if (at < end && *at == '.') {
        number += at + 1 < end && at[1] >= '5';
        while (end > at && end[-1] == '0')
            end--;
        if (end > at + 1)
            profile_note(reader->profile, "counts with fractions were rounded to whole numbers");
    }
    if (number + reader->total > INT64_MAX)
        return error_create(ERROR_LIMIT, "the counts add up to more than %s; scale them down",
                            text_grouped(INT64_MAX).text);
    *count = (uint64_t)number;
    reader->total += *count;
    return NULL;
}

static struct error *add_stack(struct folded_reader *reader, const char *at, const char *end,
                               uint64_t count)
{
    uint32_t stack = NO_INDEX;
    for (size_t depth = 0; at <= end; depth++) {
        if (depth == MAX_FOLDED_DEPTH)
            return error_create(ERROR_LIMIT, "the stack passes the limit of %s frames",
                                text_grouped(MAX_FOLDED_DEPTH).text);
        const char *next = memchr(at, ';', (size_t)(end - at)) ?: end;
        stack = profile_stack(reader->profile, stack, frame_named(reader, at, (size_t)(next - at)));
        at = next + 1;
    }
    profile_add(reader->profile, &(struct tally){.stack = stack, .count = count, .weight = count});
    return NULL;
}

static struct error *read_line(struct folded_reader *reader, const char *start, size_t size)
{
    const char *end = back_over_blanks(start, start + size);
    /* Files that were joined may have a mark on any line. */
    start += byte_order_mark_size(start, (size_t)(end - start));
    const char *digits = find_count(start, end);
    /* A name may start with #, so a line with a count is never a comment. */
    bool is_comment = start < end && *start == '#' && !digits;
    if (start == end || is_comment)
        return NULL;
    if (!digits)
        return error_create(ERROR_MALFORMED, "no count at its end, as in \"main;work 12\"");
    uint64_t count = 0;
    TRY(read_count(reader, digits, end, &count));
    return count ? add_stack(reader, start, back_over_blanks(start, digits), count) : NULL;
}

/* Takes SIZE bytes of one line, which are its last if ENDS_LINE. */
static struct error *take_part(struct folded_reader *reader, const char *text, size_t size,
                               bool ends_line)
{
    if (memchr(text, 0, size))
        return error_create(ERROR_MALFORMED, "a NUL byte, so it is not UTF-8 text");
    if (reader->pending.size + size > MAX_FOLDED_LINE)
        return error_create(ERROR_LIMIT, "passes the limit of %d MiB", MAX_FOLDED_LINE >> 20);
    if (ends_line && !reader->pending.size)
        return read_line(reader, text, size);
    buffer_append(&reader->pending, text, size);
    if (!ends_line)
        return NULL;
    struct error *error = read_line(reader, reader->pending.bytes, reader->pending.size);
    buffer_resize(&reader->pending, 0);
    return error;
}

static size_t line_length(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && text[length] != '\n' && text[length] != '\r')
        length++;
    return length;
}

struct error *folded_reader_feed(struct folded_reader *reader, const char *text, size_t size)
{
    while (size) {
        size_t length = line_length(text, size);
        bool ends_line = length < size;
        bool completes_ending = reader->after_return && *text == '\n';
        reader->after_return = ends_line && text[length] == '\r';
        if (!completes_ending) {
            TRY(error_context(take_part(reader, text, length, ends_line), "line %" PRIu64,
                              reader->line));
            reader->line += ends_line;
        }
        text += length + ends_line;
        size -= length + ends_line;
    }
    return NULL;
}

struct error *folded_reader_finish(struct folded_reader *reader, struct profile **profile)
{
    TRY(folded_reader_feed(reader, "\n", 1));
    const char *name = profile_string(reader->profile, EVENT_UNNAMED);
    vector_push(&reader->profile->events, (struct profile_event){name, UNIT_EVENTS, reader->total});
    filter_recount(reader->profile, reader->profile);
    *profile = TAKE(reader->profile);
    return NULL;
}

bool folded_recognizes(const char *text, size_t size)
{
    return find_count(text, back_over_blanks(text, text + line_length(text, size))) != NULL;
}
