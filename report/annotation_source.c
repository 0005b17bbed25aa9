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

static bool is_interpreted(const struct profile *profile, uint32_t function)
{
    vector_each (frame, &profile->frames)
        if (frame->function == function && frame->is_interpreted)
            return true;
    return false;
}

static bool names_any_file(const struct profile *profile)
{
    vector_each (function, &profile->functions)
        if (*function->file)
            return true;
    return false;
}

/* Returns why the function at INDEX has no lines, with the remedy. The caller frees it. */
static char *reason_for_no_lines(const struct profile *profile, uint32_t index, const char *path)
{
    const struct function *function = &profile->functions.items[index];
    if (function->is_edited)
        return format_string("%s has changed since this function was compiled; compile it, and "
                             "make the profile again",
                             path);
    if (function->kind != FUNCTION_LISP && function->module[0] == '/')
        return copy_string("compile with -g, or install the debug package, and make the profile "
                           "again");
    if (profile->counts_calls || profile->spans.count)
        return copy_string("counts and traces of calls have none; sample the program instead");
    if (function->kind != FUNCTION_LISP)
        return copy_string("the profile has none for this function");
    if (is_interpreted(profile, index))
        return copy_string("this function was interpreted; compile its file with COMPILE-FILE");
    if (!names_any_file(profile))
        return copy_string("this profile names no source files, as folded stacks and perf maps "
                           "cannot; make one with \"lisp-perf run -o profile.json\"");
    if (!*function->file)
        return copy_string("the Lisp knows no file for this function, as for one that was typed at "
                           "the REPL or given to EVAL or COMPILE; load it from a file");
    CLEANUP(source_text_deinit) struct source_text text = {0};
    AUTO_ERROR struct error *error = source_text_read(&text, function->file);
    if (error)
        return format_string("%s; the file must be there when the profile is made", error->message);
    return format_string("its form could not be found in %s when the profile was made. The Lisp "
                         "may have kept no position for it, or #+, #. or a reader macro leaves "
                         "that in doubt; compile it with (debug 2)",
                         function->file);
}

static const char *caveat_of(const struct profile *profile, uint32_t function)
{
    if (profile->functions.items[function].is_edited)
        return " (code from before it changed has no lines)";
    return is_interpreted(profile, function) ? " (interpreted code has no lines within it)" : "";
}

void annotation_write_source(const struct annotation *annotation, const struct profile *profile,
                             const struct annotation_options *options, FILE *out)
{
    const struct function *function = &profile->functions.items[annotation->function];
    struct line_range range = known_lines(annotation, annotation->first_line);
    const char *path = options->source ? options->source : function->file;
    if (!range.first) {
        AUTO_FREE char *reason = reason_for_no_lines(profile, annotation->function, path);
        annotation_write_remark(out, "No source lines: %s.", reason);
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
                                caveat_of(profile, annotation->function));
        uint32_t last = end_of_function(&text, range.first, range.last);
        for (uint32_t line = range.first; line <= last; line++)
            add_row(&table, annotation, &text, line);
        if (hits_find(&annotation->lines, 0))
            add_row(&table, annotation, NULL, 0);
    }
    annotation_table_write(&table, annotation->total, " line", "lines", options, out);
}
