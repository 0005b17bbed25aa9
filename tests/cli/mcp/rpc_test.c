#include "cli/mcp/rpc.h"
#include "tests/unit.h"

#include <string.h>

/* Notes "ID:METHOD " for a message and "ID:CODE " for a refusal, with "-" for no id. */
static void note_id(struct buffer *log, const json_t *id)
{
    AUTO_FREE char *text = id ? json_dumps(id, JSON_ENCODE_ANY) : NULL;
    buffer_printf(log, "%s:", text ? text : "-");
}

static void note_message(void *log, struct rpc_message message)
{
    note_id(log, message.id);
    buffer_printf(log, "%s ", message.method);
    json_decref(message.whole);
}

static void note_refusal(void *log, json_t *response)
{
    note_id(log, json_object_get(response, "id"));
    const json_t *code = json_object_get(json_object_get(response, "error"), "code");
    buffer_printf(log, "%d ", (int)json_integer_value(code));
    json_decref(response);
}

static void check_read(const char *text, size_t piece, const char *expected)
{
    AUTO_BUFFER struct buffer log = {0};
    CLEANUP(rpc_reader_deinit) struct rpc_reader reader = {0};
    const struct rpc_handler handler = {note_message, note_refusal, &log};
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        rpc_read(&reader, text + at, MIN(piece, size - at), &handler);
    CHECK_TEXT(buffer_text(&log), expected);
}

TEST(messages_do_not_depend_on_how_the_stream_is_cut)
{
    const char *text = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"a\"}\r\n\n  \n"
                       "{\"jsonrpc\":\"2.0\",\"method\":\"b\",\"params\":{}}\n"
                       "{\"jsonrpc\":\"2.0\",\"id\":\"x\",\"method\":\"c\"}\n{\"unfinished";
    for (size_t piece = 1; piece <= strlen(text); piece++)
        check_read(text, piece, "1:a -:b \"x\":c ");
}

TEST(unsound_messages_are_refused_with_their_id)
{
    check_read("{\"id\":\n\xff\n", 64, "null:-32700 null:-32700 ");
    check_read("[]\n7\n", 64, "null:-32600 null:-32600 ");
    check_read("{\"jsonrpc\":\"1.0\",\"id\":3,\"method\":\"a\"}\n", 64, "3:-32600 ");
    check_read("{\"jsonrpc\":\"2.0\",\"id\":null,\"method\":\"a\"}\n", 64, "null:-32600 ");
    check_read("{\"jsonrpc\":\"2.0\",\"id\":4,\"method\":\"a\\u0000\"}\n", 64, "4:-32600 ");
    check_read("{\"jsonrpc\":\"2.0\",\"id\":5,\"method\":\"a\",\"params\":1}\n", 64, "5:-32600 ");
}

TEST(responses_get_no_answer)
{
    check_read("{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n", 64, "");
}

TEST(oversized_request_is_refused_by_its_own_id)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_text(&text, "{\"method\":\"a\",\"params\":{\"id\":1,\"form\":\"");
    while (text.size <= RPC_MAX_MESSAGE)
        buffer_append_text(&text, "}\\\"],\\\\");
    buffer_append_text(&text, "\"},\"jsonrpc\":\"2.0\",\"id\":9}\n");
    buffer_append_text(&text, "{\"jsonrpc\":\"2.0\",\"id\":10,\"method\":\"b\"}\n");
    check_read(text.bytes, 4093, "9:-32600 10:b ");
}
