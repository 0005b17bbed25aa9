/*
 * MCP's versions, and its methods other than tools/call. Up to 2025-11-25 a client agrees on a
 * version with `initialize`. From 2026-07-28 each request names its version in `_meta`.
 */
#pragma once

#include "cli/mcp/rpc.h"

/* Whether REQUEST names a version that has no `initialize`. */
bool protocol_is_modern(const struct rpc_message *request);
/* Whether LINE, which is no sound message, was meant to be such a request. */
bool protocol_seems_modern(const struct buffer *line);

/* Returns the response to REQUEST, or NULL if it is a tools/call in a version that we speak. */
json_t *protocol_answer(const struct rpc_message *request, json_t *(*list_tools)(void));

/* Takes RESULT, adds what the version of REQUEST asks of every result, and returns the response. */
json_t *protocol_result(const struct rpc_message *request, json_t *result);
