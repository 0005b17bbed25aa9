#include "cli/formats.h"

#include "util/text.h"

static const struct format *const formats[] = {
    &format_html,   &format_flat,   &format_callers, &format_callees, &format_graph,
    &format_tree,   &format_folded, &format_svg,     &format_json,    &format_speedscope,
    &format_chrome, &format_pprof,  &format_dot,
};

const struct format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? formats[index] : NULL;
}

const struct format *format_named(const char *name)
{
    const struct format *format;
    for (size_t i = 0; (format = format_at(i)); i++)
        if (strcmp(format->name, name) == 0)
            break;
    return format;
}

const struct format *format_for_path(const char *path)
{
    const struct format *best = NULL;
    size_t longest = 0;
    const struct format *format;
    for (size_t i = 0; (format = format_at(i)); i++) {
        for (const char *const *ending = format->endings; *ending; ending++) {
            if (text_ends_with(path, *ending) && strlen(*ending) > longest) {
                best = format;
                longest = strlen(*ending);
            }
        }
    }
    return best;
}
