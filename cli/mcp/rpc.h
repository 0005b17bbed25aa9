/* JSON-RPC 2.0 messages, one to a line, as MCP sends them over standard input and output. */
#pragma once

#include "util/buffer.h"

#include <jansson.h>
#include <stdbool.h>

enum { RPC_MAX_MESSAGE = 4 << 20 };

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_METHOD_NOT_FOUND = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_UNSUPPORTED_VERSION = -32022,
    RPC_SERVER_ERROR = -32000,
};

/* A request or a notification. Its parts belong to `whole`. */
struct rpc_message {
    json_t *whole;
    json_t *id; /* NULL in a notification */
    const char *method;
    json_t *params; /* an object, or NULL */
};

/* Each function owns what it is given. */
struct rpc_handler {
    void (*message)(void *context, struct rpc_message message);
    void (*refusal)(void *context, json_t *response); /* to a line that is no sound message */
    void *context;
};

/* Cuts a stream into messages, in bounded memory. A zeroed reader is at the start of one. */
struct rpc_reader {
    struct buffer line;
    bool is_oversized;
    /* Of an oversized line only the outermost level is kept, to find the request's id. */
    struct buffer outline;
    size_t depth;
    bool in_string, after_backslash;
};

/* Calls HANDLER for each line that BYTES complete. Blank lines and responses are passed over. */
void rpc_read(struct rpc_reader *reader, const char *bytes, size_t size,
              const struct rpc_handler *handler);
void rpc_reader_deinit(struct rpc_reader *reader);

/* These make a response. They take RESULT and DATA, which may be NULL, and borrow ID. */
json_t *rpc_result(json_t *id, json_t *result);
json_t *rpc_error(json_t *id, enum rpc_code code, const char *text, json_t *data);

/* A JSON string of TEXT, which need not be valid UTF-8. */
json_t *rpc_string(const char *text);
/* A JSON array of TEXTS, which end with NULL. */
json_t *rpc_strings(const char *const *texts);
/* The text of VALUE, or NULL if it is no string or holds a NUL character. */
const char *rpc_text(const json_t *value);
