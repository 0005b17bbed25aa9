/* The table of output formats. */
#pragma once

#include "report/format.h"

extern const struct format format_html, format_flat, format_callers, format_callees, format_graph,
    format_tree, format_folded, format_svg, format_json, format_speedscope, format_chrome,
    format_pprof, format_dot;

/* Returns row INDEX, or NULL after the last. */
const struct format *format_at(size_t index);
/* These return NULL if there is none. The longest ending wins. */
const struct format *format_named(const char *name);
const struct format *format_for_path(const char *path);
