/* Profiles and the Lisp's replies as the results of tools. */
#pragma once

#include "cli/mcp/lisp.h"
#include "cli/mcp/tool.h"
#include "profile/profile.h"

enum { MAX_RESULT_ITEMS = 100 }; /* of a list in the structured content */

/*
 * The report in the format named FORMAT, after the summary if PROFILE is of samples. An empty or
 * NULL profile is REFUSAL_NO_DATA.
 */
MUST_CHECK struct error *result_report(struct tool_result *result, struct profile *profile,
                                       const char *format);

/* What an evaluation printed, and then its values or its failure. */
void result_evaluation(struct tool_result *result, const struct lisp_reply *reply);

/* The names in REPLY, of the functions that are being counted. */
void result_counted(struct tool_result *result, const struct lisp_reply *reply);

/* Adds PREFIX and LINE to the text, on a line of their own. */
void result_add_line(struct tool_result *result, const char *prefix, const char *line);
