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

/* Whether a space between two characters can change the meaning of a language's text. */
typedef bool space_test(char before, char after);

/* It depends on the elements around it, so one always stays. */
static bool html_needs_space(char before, char after)
{
    (void)before;
    (void)after;
    return true;
}

static bool css_needs_space(char before, char after)
{
    return !strchr("{}:;,", before) && after != '{';
}

static bool is_word_part(char character)
{
    return isalnum((unsigned char)character) || strchr("_$#", character);
}

static bool script_needs_space(char before, char after)
{
    return (is_word_part(before) && is_word_part(after)) ||
           (before == after && strchr("+-", before));
}

/*
 * Appends part of a line without needless spaces. All from its first quote or slash to its last
 * stays as it is, since strings and regular expressions can be only there.
 */
static void append_tight(struct buffer *out, const char *text, size_t size, space_test *needs_space)
{
    size_t first = size, last = 0;
    for (size_t i = 0; i < size; i++) {
        if (strchr("\"'`/", text[i])) {
            first = MIN(first, i);
            last = i;
        }
    }
    bool follows_space = true;
    for (size_t i = 0; i < size; i++) {
        if (isspace((unsigned char)text[i]) && (i < first || i > last)) {
            follows_space = true;
            continue;
        }
        if (follows_space && out->size && needs_space(out->bytes[out->size - 1], text[i]))
            buffer_append_text(out, " ");
        buffer_append(out, &text[i], 1);
        follows_space = false;
    }
}

/* Appends one line without its type annotations, and returns the next. */
static const char *append_line(struct buffer *out, const char *text, space_test *needs_space)
{
    static const char opening[] = "/** @";
    for (;;) {
        const char *end = after(text, "\n");
        const char *annotation = memmem(text, (size_t)(end - text), opening, strlen(opening));
        append_tight(out, text, (size_t)((annotation ? annotation : end) - text), needs_space);
        if (!annotation)
            return end;
        text = after(annotation, "*/");
    }
}

/* Drops only what can be told without parsing the text. */
static void append_stripped(struct buffer *out, const char *text, space_test *needs_space)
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
            text = append_line(out, text, needs_space);
        }
    }
    buffer_append_text(out, "\n");
}

void bundle_append_template(struct buffer *out)
{
    append_stripped(out, page_html, html_needs_space);
}

void bundle_append_style(struct buffer *out)
{
    append_stripped(out, page_css, css_needs_space);
}

void bundle_append_script(struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        append_stripped(out, modules[i], script_needs_space);
}
