/*
 * The connection to the client. Tool calls are handed out one at a time, in order. Whenever one
 * waits, the connection goes on reading: it answers all other requests and notices cancellation.
 */
#pragma once

#include "cli/mcp/rpc.h"
#include "util/error.h"

#include <stdint.h>

struct client;

/*
 * Takes standard input and output for itself. From then on, descriptor 0 is /dev/null and 1 is
 * standard error, so that nothing else can touch the protocol's stream. LIST_TOOLS makes the array
 * of tools/list.
 */
MUST_CHECK struct error *client_create(json_t *(*list_tools)(void), struct client **client);
void client_destroy(struct client *client);

/*
 * A client may start a server only to discover its version, and then start another. Returns false
 * if this was such a one, whose Lisp should not run. Waits up to a second for the first message.
 */
bool client_await_use(struct client *client);

/* Work that goes on during every wait. */
struct background {
    const int *descriptor; /* -1 while there is nothing to read */
    void (*read)(void *context);
    void *context;
};

void client_set_background(struct client *client, struct background background);

/* Waits for a tools/call request, which lives until the next. NULL: the client has left. */
const struct rpc_message *client_next_call(struct client *client);

/* Takes RESPONSE, and sends it unless the call has been cancelled. */
void client_respond(struct client *client, json_t *response);

/*
 * Waits a moment for DESCRIPTOR to become readable, and returns whether it is. Call it in a loop,
 * for as long as client_wants_answer holds.
 */
bool client_wait(struct client *client, int descriptor);

/*
 * Whether the present call should go on. A client that has closed our input may still be reading,
 * so the call then gets GRACE nanoseconds from that moment or from SINCE, whichever is later.
 */
bool client_wants_answer(struct client *client, uint64_t since, uint64_t grace);
