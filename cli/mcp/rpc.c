#include "cli/mcp/rpc.h"

#include "util/text.h"

#include <string.h>

enum { MAX_OUTLINE = 64 << 10 };

json_t *rpc_string(const char *text)
{
    AUTO_BUFFER struct buffer valid = {0};
    text_append_valid(&valid, text, strlen(text));
    return json_string(buffer_text(&valid));
}

json_t *rpc_strings(const char *const *texts)
{
    json_t *list = json_array();
    for (; *texts; texts++)
        json_array_append_new(list, json_string(*texts));
    return list;
}

const char *rpc_text(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

json_t *rpc_result(json_t *id, json_t *result)
{
    return json_pack("{ss sO so}", "jsonrpc", "2.0", "id", id, "result",
                     result ? result : json_object());
}

json_t *rpc_error(json_t *id, enum rpc_code code, const char *text, json_t *data)
{
    return json_pack("{ss sO? s{si so so*}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", rpc_string(text), "data", data);
}

static json_t *sound_id(const json_t *whole)
{
    json_t *id = json_object_get(whole, "id");
    return json_is_string(id) || json_is_number(id) ? id : NULL;
}

static bool is_response(const json_t *whole)
{
    return !json_object_get(whole, "method") &&
           (json_object_get(whole, "result") || json_object_get(whole, "error"));
}

/* Returns what is wrong with WHOLE as a request or a notification, or NULL. */
static const char *defect_of(const json_t *whole)
{
    if (!json_is_object(whole))
        return "a message is one JSON object; batches are not supported";
    const char *version = rpc_text(json_object_get(whole, "jsonrpc"));
    if (!version || strcmp(version, "2.0") != 0)
        return "\"jsonrpc\" must be \"2.0\"";
    if (json_object_get(whole, "id") && !sound_id(whole))
        return "\"id\" must be a string or an integer";
    if (!rpc_text(json_object_get(whole, "method")))
        return "\"method\" must be a string";
    const json_t *params = json_object_get(whole, "params");
    return !params || json_is_null(params) || json_is_object(params)
               ? NULL
               : "\"params\" must be an object";
}

static void refuse(const struct rpc_handler *handler, json_t *id, enum rpc_code code,
                   const char *reason)
{
    AUTO_FREE char *text = format_string(
        "%s: %s", code == RPC_PARSE_ERROR ? "Parse error" : "Invalid request", reason);
    handler->refusal(handler->context, rpc_error(id, code, text, NULL));
}

static void parse_line(const struct buffer *line, const struct rpc_handler *handler)
{
    if (strspn(buffer_text(line), " \t\r") == line->size)
        return;
    json_error_t problem;
    json_auto_t *whole =
        json_loadb(line->bytes, line->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!whole) {
        refuse(handler, NULL, RPC_PARSE_ERROR, problem.text);
        return;
    }
    if (is_response(whole))
        return;
    const char *defect = defect_of(whole);
    if (defect) {
        refuse(handler, sound_id(whole), RPC_INVALID_REQUEST, defect);
        return;
    }
    json_t *params = json_object_get(whole, "params");
    handler->message(handler->context, (struct rpc_message){
                                           .whole = json_incref(whole),
                                           .id = sound_id(whole),
                                           .method = rpc_text(json_object_get(whole, "method")),
                                           .params = json_is_object(params) ? params : NULL,
                                       });
}

static void follow_string(struct rpc_reader *reader, char byte)
{
    reader->in_string = reader->after_backslash || byte != '"';
    reader->after_backslash = !reader->after_backslash && byte == '\\';
}

/* Copies the message's own members to the outline. Those with members of their own become empty. */
static void outline_bytes(struct rpc_reader *reader, const char *bytes, size_t size)
{
    for (const char *at = bytes; at < bytes + size; at++) {
        size_t depth_before = reader->depth;
        if (reader->in_string)
            follow_string(reader, *at);
        else if (*at == '"')
            reader->in_string = true;
        else if (*at == '{' || *at == '[')
            reader->depth++;
        else if ((*at == '}' || *at == ']') && reader->depth)
            reader->depth--;
        if (MIN(depth_before, reader->depth) <= 1 && reader->outline.size < MAX_OUTLINE)
            buffer_append(&reader->outline, at, 1);
    }
}

static void refuse_oversized(const struct buffer *outline, const struct rpc_handler *handler)
{
    json_auto_t *whole = json_loadb(buffer_text(outline), outline->size, 0, NULL);
    AUTO_FREE char *reason = format_string("the message is too large: the limit is %s bytes",
                                           text_grouped(RPC_MAX_MESSAGE).text);
    refuse(handler, sound_id(whole), RPC_INVALID_REQUEST, reason);
}

static void add_to_line(struct rpc_reader *reader, const char *bytes, size_t size)
{
    if (!reader->is_oversized && size > RPC_MAX_MESSAGE - reader->line.size) {
        reader->is_oversized = true;
        outline_bytes(reader, buffer_text(&reader->line), reader->line.size);
    }
    if (reader->is_oversized)
        outline_bytes(reader, bytes, size);
    else
        buffer_append(&reader->line, bytes, size);
}

void rpc_read(struct rpc_reader *reader, const char *bytes, size_t size,
              const struct rpc_handler *handler)
{
    for (const char *end; size && (end = memchr(bytes, '\n', size));) {
        size_t length = (size_t)(end - bytes);
        add_to_line(reader, bytes, length);
        if (reader->is_oversized)
            refuse_oversized(&reader->outline, handler);
        else
            parse_line(&reader->line, handler);
        rpc_reader_deinit(reader);
        bytes += length + 1;
        size -= length + 1;
    }
    if (size)
        add_to_line(reader, bytes, size);
}

void rpc_reader_deinit(struct rpc_reader *reader)
{
    buffer_deinit(&reader->line);
    buffer_deinit(&reader->outline);
    *reader = (struct rpc_reader){0};
}
