/* The tools that the server offers. */
#pragma once

#include "cli/mcp/sampling.h"

/* What the tools work on. */
struct session {
    struct client *client;
    struct lisp *lisp;
    struct sampling sampling;
};

/* The array of tools/list. */
json_t *tools_list(void);

/* Returns the response to a tools/call request. */
json_t *tools_call(struct session *session, const struct rpc_message *request);
