/* The table of output formats. */
#pragma once

#include "report/format.h"

extern const struct format format_html, format_flat, format_callers, format_callees, format_graph,
    format_tree, format_folded, format_svg, format_json, format_json_gz, format_speedscope,
    format_chrome, format_pprof, format_dot, format_spans;

/* Returns row INDEX, or NULL after the last. */
const struct format *format_at(size_t index);
/* These return NULL if there is none. The longest ending wins. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);

/* Whether FORMAT keeps the full names and frames, whatever it shows. */
static inline bool format_shortens_itself(const struct format *format)
{
    return format->reads_back && format->audience == AUDIENCE_PEOPLE;
}

/*
 * Writes PROFILE, after doing for FORMAT those of OPTIONS that it does not see to itself. Every
 * output must pass here, since this is where the command line loses its secrets.
 */
MUST_CHECK struct error *format_write(const struct format *format, const struct profile *profile,
                                      const struct format_options *options, FILE *out);
