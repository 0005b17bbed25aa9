/* Whatever a client sends is cut into messages and refusals, and each can be answered on one line.
 */
#include "cli/mcp/rpc.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_response(void *context, json_t *response)
{
    (void)context;
    char *line = json_dumps(response, JSON_COMPACT);
    if (!line || strchr(line, '\n'))
        abort();
    free(line);
    json_decref(response);
}

static void answer(void *context, struct rpc_message message)
{
    check_response(context, rpc_error(message.id, RPC_METHOD_NOT_FOUND, message.method,
                                      json_incref(message.params)));
    json_decref(message.whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct rpc_handler handler = {.message = answer, .refusal = check_response};
    if (!size)
        return 0;
    /* The fuzzer's inputs are too short to pass the limit, so some start as if they had. */
    struct rpc_reader reader = {.is_oversized = size % 4 == 0};
    rpc_read(&reader, (const char *)data, size / 2, &handler);
    rpc_read(&reader, (const char *)data + size / 2, size - size / 2, &handler);
    rpc_read(&reader, "\n", 1, &handler);
    rpc_reader_deinit(&reader);
    return 0;
}
