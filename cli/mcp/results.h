/* Profiles and the Lisp's replies as the results of tools. */
#pragma once

#include "cli/mcp/lisp.h"
#include "cli/mcp/tool.h"
#include "profile/dump.h"

enum { MAX_RESULT_ITEMS = 100 }; /* of a list in the structured content */

/*
 * The report of PROFILE, after the summary if it is of samples. An empty or
 * NULL profile is REFUSAL_NO_DATA. ARGUMENTS are a tool's: `format`, `own` and those about labels.
 */
MUST_CHECK struct error *result_report(struct tool_result *result, const struct profile *profile,
                                       const json_t *arguments);

/* Likewise the source lines of the `function` of ARGUMENTS, or else of the verdict's. */
MUST_CHECK struct error *result_annotation(struct tool_result *result,
                                           const struct profile *profile, const json_t *arguments);

/* Returns at most LIMIT samples of PROFILE, with the owners that `own` of ARGUMENTS gives them. */
struct profile *result_owned_copy(const struct profile *profile, uint64_t limit,
                                  const json_t *arguments);

/* The text of DUMP, whose functions get the owners that `own` gives them. */
void result_dump(struct tool_result *result, struct dump *dump, const json_t *arguments);

/* What an evaluation printed, and then its values or its failure. */
void result_evaluation(struct tool_result *result, const struct lisp_reply *reply);

/* The names in REPLY, of the functions that are being counted. */
void result_counted(struct tool_result *result, const struct lisp_reply *reply);

/* Adds PREFIX and LINE to the text, on a line of their own. */
void result_add_line(struct tool_result *result, const char *prefix, const char *line);
