#include "report/annotation_source.h"

#include "util/source_text.h"
#include "util/text.h"

#include <ctype.h>

enum { MAX_TRAILING_LINES = 60, TAB_WIDTH = 8, MAX_LINE_CHARACTERS = 200 };

static void append_source_line(struct buffer *out, const struct source_text *text, uint32_t line)
{
    size_t size;
    const char *bytes = source_text_line(text, line, &size);
    AUTO_BUFFER struct buffer expanded = {0}, valid = {0};
    for (size_t at = 0; at < size; at++) {
        if (bytes[at] == '\t')
            buffer_printf(&expanded, "%*s", TAB_WIDTH - (int)(expanded.size % TAB_WIDTH), "");
        else
            buffer_append(&expanded, bytes + at, 1);
    }
    text_append_valid(&valid, buffer_text(&expanded), expanded.size);
    text_append_shortened(out, buffer_text(&valid), MAX_LINE_CHARACTERS);
}

static size_t indentation(const char *line, size_t size)
{
    size_t blanks = 0;
    while (blanks < size && isblank((unsigned char)line[blanks]))
        blanks++;
    return blanks;
}

/* No debug information says where a function's text ends, so this goes by indentation. */
static uint32_t end_of_function(const struct source_text *text, uint32_t first, uint32_t last)
{
    size_t size;
    const char *bytes = source_text_line(text, first, &size);
    size_t margin = indentation(bytes, size);
    uint32_t limit = MIN(text->line_starts.count, (size_t)last + MAX_TRAILING_LINES);
    for (uint32_t line = MAX(last, first + 1); line <= limit; line++) {
        bytes = source_text_line(text, line, &size);
        size_t blanks = indentation(bytes, size);
        if (blanks == size)
            continue;
        if (blanks <= margin && bytes[blanks] != '{')
            return bytes[blanks] == '}' ? line : last;
        last = line;
    }
    return last;
}

/* TEXT is NULL if the file cannot be had. */
static void add_row(annotation_table *table, const struct annotation *annotation,
                    const struct source_text *text, uint32_t line)
{
    const struct hit *hit = hits_find(&annotation->lines, line) ?: &(struct hit){0};
    struct buffer row = {0};
    if (line)
        buffer_printf(&row, "%5u", line);
    else
        buffer_append_text(&row, "    ?  (no line is known)");
    if (line && text) {
        buffer_append_text(&row, "  ");
        append_source_line(&row, text, line);
    }
    vector_push(table, (struct annotation_row){hit->self, hit->callees, buffer_take(&row)});
}

struct line_range {
    uint32_t first, last; /* 0 if no line is known */
};

static struct line_range known_lines(const struct annotation *annotation, uint32_t definition)
{
    struct line_range range = {definition, definition};
    vector_each (hit, &annotation->lines.list) {
        if (hit->place) {
            range.first = range.first ? MIN(range.first, hit->place) : hit->place;
            range.last = MAX(range.last, hit->place);
        }
    }
    return range;
}

static struct error *read_source(struct source_text *text, const char *path, uint32_t last_line)
{
    if (!path[0])
        return error_create(ERROR_UNSUPPORTED, "the profile names no file");
    TRY(source_text_read(text, path));
    if (last_line > text->line_starts.count)
        return error_create(ERROR_MALFORMED, "%s: has no line %u, so it is not what was compiled",
                            path, last_line);
    return NULL;
}

static void explain_no_lines(const struct function *function, const char *path, FILE *out)
{
    if (function->is_edited) {
        annotation_write_remark(out,
                                "No source lines: %s has changed since this function was compiled; "
                                "compile it, and make the profile again.",
                                path);
        return;
    }
    const char *remedy = "the profile has none for this function";
    if (function->kind == FUNCTION_LISP)
        remedy = "the function must come from a file that is there when the profile is made";
    else if (function->module[0] == '/')
        remedy = "compile with -g, or install the debug package, and make the profile again";
    annotation_write_remark(out, "No source lines: %s.", remedy);
}

void annotation_write_source(const struct annotation *annotation, const struct profile *profile,
                             const struct annotation_options *options, FILE *out)
{
    const struct function *function = &profile->functions.items[annotation->function];
    struct line_range range = known_lines(annotation, function->line);
    const char *path = options->source ? options->source : function->file;
    if (!range.first) {
        explain_no_lines(function, path, out);
        return;
    }
    CLEANUP(source_text_deinit) struct source_text text = {0};
    AUTO_ERROR struct error *error = read_source(&text, path, range.last);
    AUTO_ANNOTATION_TABLE annotation_table table = {0};
    if (error) {
        annotation_write_remark(out, "No source text: %s; name the file with --source.",
                                error->message);
        vector_each (hit, &annotation->lines.list)
            add_row(&table, annotation, NULL, hit->place);
    } else {
        annotation_write_remark(out, "Source: %s%s", path,
                                function->is_edited ? " (code from before it changed has no lines)"
                                                    : "");
        uint32_t last = end_of_function(&text, range.first, range.last);
        for (uint32_t line = range.first; line <= last; line++)
            add_row(&table, annotation, &text, line);
        if (hits_find(&annotation->lines, 0))
            add_row(&table, annotation, NULL, 0);
    }
    annotation_table_write(&table, annotation->total, " line", "lines", options, out);
}
