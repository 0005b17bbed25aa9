/* Tools as data: their schemas, the checking of their arguments, and the form of their results. */
#pragma once

#include "cli/mcp/rpc.h"
#include "util/error.h"

enum { MAX_RESULT_TEXT = 32768, MAX_PARAMETERS = 7 };

enum parameter_type { PARAMETER_TEXT, PARAMETER_TEXTS, PARAMETER_INTEGER, PARAMETER_NUMBER };

struct parameter {
    const char *name; /* NULL ends a list */
    enum parameter_type type;
    const char *description;
    bool is_required;
    double minimum, maximum, fallback; /* of a number */
    const char *const *formats; /* makes it a report format: one of these, by default the first */
};

/* What a tool does to its surroundings. */
enum effect { EFFECT_READS, EFFECT_ADDS, EFFECT_DESTROYS, EFFECT_ANY };

/* The two failures that have a type. Before 2026-07-28 they are JSON-RPC errors. */
enum refusal { REFUSAL_NONE, REFUSAL_NO_DATA, REFUSAL_INVALID_FORMAT };

struct tool_result {
    struct buffer text;
    json_t *content; /* an object for the structured content */
    bool is_error;
    bool is_cut; /* part of the text has been left out already */
    enum refusal refusal;
};

struct session;

struct tool {
    const char *name, *description;
    enum effect effect;
    struct parameter parameters[MAX_PARAMETERS + 1];
    /* ARGUMENTS have been checked and hold the defaults. An error becomes the result's text. */
    struct error *(*run)(struct session *session, const json_t *arguments,
                         struct tool_result *result);
    const char *remedy; /* for REFUSAL_NO_DATA */
};

/* TOOL's entry in tools/list. */
json_t *tool_describe(const struct tool *tool);

/* Runs TOOL for a tools/call request, and returns the response. */
json_t *tool_call(const struct tool *tool, struct session *session,
                  const struct rpc_message *request);

/* The value of a checked argument. Text that was not given is NULL. */
const char *tool_text(const json_t *arguments, const char *name);
double tool_number(const json_t *arguments, const char *name);

/* Cuts valid TEXT to LIMIT bytes, at the end of a line if one is near. Returns whether it did. */
bool tool_cut(struct buffer *text, size_t limit);
