#include "cli/formats.h"

#include "analysis/reshape.h"
#include "profile/privacy.h"
#include "util/text.h"

static const struct format *const formats[] = {
    &format_html,       &format_flat,   &format_callers, &format_callees, &format_graph,
    &format_tree,       &format_folded, &format_svg,     &format_json,    &format_json_gz,
    &format_speedscope, &format_chrome, &format_pprof,   &format_dot,     &format_spans,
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

struct error *format_write(const struct format *format, const struct profile *profile,
                           const struct format_options *options, FILE *out)
{
    AUTO_PROFILE struct profile *cut = NULL;
    AUTO_PROFILE struct profile *by_thread = NULL;
    if (!format->omits_small && (options->min_percent > 0 || options->min_count))
        profile = cut = reshape_cut_small(profile, options);
    if (!format->has_threads && options->thread_frames)
        profile = by_thread = reshape_by(profile, NULL);
    AUTO_PROFILE struct profile *renamed = NULL;
    if (options->short_names && format->audience != AUDIENCE_PEOPLE)
        profile = renamed = reshape_short_names(profile);
    /* A view of the same tables, which no format changes. */
    struct profile shown = *profile;
    AUTO_FREE char *command = privacy_short_command(profile->command);
    if (!options->full_command)
        shown.command = command;
    return format->write(&shown, options, out);
}
