#include "html/bundle.h"

#include "util/embed.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

EMBED(page_html, "html/page.html");
EMBED(page_css, "html/page.css");
EMBED(model_js, "html/data/model.js");
EMBED(words_js, "html/data/words.js");
EMBED(state_js, "html/data/state.js");
EMBED(shape_js, "html/data/shape.js");
EMBED(scope_js, "html/data/scope.js");
EMBED(tree_js, "html/data/tree.js");
EMBED(selection_js, "html/data/selection.js");
EMBED(outline_js, "html/data/outline.js");
EMBED(flame_js, "html/data/flame.js");
EMBED(lanes_js, "html/data/lanes.js");
EMBED(analysis_js, "html/data/analysis.js");
EMBED(app_js, "html/app.js");
EMBED(dom_js, "html/views/dom.js");
EMBED(canvas_js, "html/views/canvas.js");
EMBED(row_list_js, "html/views/row_list.js");
EMBED(tree_view_js, "html/views/tree_view.js");
EMBED(table_view_js, "html/views/table_view.js");
EMBED(chart_js, "html/views/chart.js");
EMBED(flame_view_js, "html/views/flame_view.js");
EMBED(trace_view_js, "html/views/trace_view.js");
EMBED(timeline_js, "html/views/timeline.js");
EMBED(summary_js, "html/views/summary.js");
EMBED(details_js, "html/views/details.js");
EMBED(scope_bar_js, "html/views/scope_bar.js");
EMBED(controls_js, "html/views/controls.js");
EMBED(main_js, "html/main.js");

/* main.js is last, since it alone does anything as it loads. */
static const char *const modules[] = {
    model_js,      words_js,      state_js,    shape_js,     scope_js,      tree_js,
    selection_js,  outline_js,    flame_js,    lanes_js,     analysis_js,   app_js,
    dom_js,        canvas_js,     row_list_js, tree_view_js, table_view_js, chart_js,
    flame_view_js, trace_view_js, timeline_js, summary_js,   details_js,    scope_bar_js,
    controls_js,   main_js,
};

/* Returns what follows the first MARK in TEXT, or the end of TEXT. */
static const char *after(const char *text, const char *mark)
{
    const char *found = strstr(text, mark);
    return found ? found + strlen(mark) : text + strlen(text);
}

static bool is_word_part(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$';
}

/* Whether the two would become one token without a space between them. */
static bool would_join(char before, char after)
{
    return (is_word_part(before) && (is_word_part(after) || after == '#')) ||
           (before == after && strchr("+-", before));
}

/*
 * Appends part of a line of script without needless spaces. All from its first quote or slash to
 * its last stays as it is, since strings and regular expressions can be only there.
 */
static void append_tight(struct buffer *out, const char *text, size_t size)
{
    size_t first = size, last = 0;
    for (size_t i = 0; i < size; i++) {
        if (strchr("\"'`/", text[i])) {
            first = MIN(first, i);
            last = i;
        }
    }
    for (size_t i = 0; i < size; i++) {
        bool is_inner = i > 0 && i + 1 < size;
        bool is_code = i < first || i > last;
        if (text[i] != ' ' || !is_inner || !is_code || would_join(text[i - 1], text[i + 1]))
            buffer_append(out, &text[i], 1);
    }
}

/* Appends one line without its type annotations, and returns the next. */
static const char *append_line(struct buffer *out, const char *text, bool is_script)
{
    static const char opening[] = "/** @";
    for (;;) {
        const char *end = after(text, "\n");
        const char *annotation = memmem(text, (size_t)(end - text), opening, strlen(opening));
        size_t size = (size_t)((annotation ? annotation : end) - text);
        if (is_script)
            append_tight(out, text, size);
        else
            buffer_append(out, text, size);
        if (!annotation)
            return end;
        text = after(annotation, "*/");
    }
}

/* Drops only what can be told with no knowledge of strings or regular expressions. */
static void append_stripped(struct buffer *out, const char *text, bool is_script)
{
    while (*(text += strspn(text, " \n"))) {
        if (text_starts_with(text, "/*")) {
            text = after(text, "*/");
        } else if (text_starts_with(text, "//")) {
            text = after(text, "\n");
        } else if (text_starts_with(text, "import ")) {
            text = after(text, ";");
        } else if (text_starts_with(text, "export ")) {
            text += strlen("export ");
        } else {
            text = append_line(out, text, is_script);
        }
    }
}

void bundle_append_template(struct buffer *out)
{
    append_stripped(out, page_html, false);
}

void bundle_append_style(struct buffer *out)
{
    append_stripped(out, page_css, false);
}

void bundle_append_script(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        append_stripped(out, modules[i], true);
}
