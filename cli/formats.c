#include "cli/formats.h"

#include "util/text.h"

#pragma weak format_html
#pragma weak format_flat
#pragma weak format_callers
#pragma weak format_callees
#pragma weak format_graph
#pragma weak format_tree
#pragma weak format_folded
#pragma weak format_svg
#pragma weak format_json
#pragma weak format_speedscope
#pragma weak format_chrome
#pragma weak format_pprof
#pragma weak format_dot

static const struct format *const formats[] = {
    &format_html,   &format_flat,   &format_callers, &format_callees, &format_graph,
    &format_tree,   &format_folded, &format_svg,     &format_json,    &format_speedscope,
    &format_chrome, &format_pprof,  &format_dot,
};

const struct format *format_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i] && index-- == 0)
            return formats[i];
    return NULL;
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
