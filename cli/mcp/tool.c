#include "cli/mcp/tool.h"

#include "cli/launch/words.h"
#include "cli/mcp/protocol.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum { MAX_NOTES = 1000 };

const char *tool_text(const json_t *arguments, const char *name)
{
    return json_string_value(json_object_get(arguments, name));
}

double tool_number(const json_t *arguments, const char *name)
{
    return json_number_value(json_object_get(arguments, name));
}

static bool is_numeric(const struct parameter *parameter)
{
    return parameter->type == PARAMETER_INTEGER || parameter->type == PARAMETER_NUMBER;
}

static json_t *number_for(const struct parameter *parameter, double value)
{
    return parameter->type == PARAMETER_INTEGER ? json_integer((json_int_t)value)
                                                : json_real(value);
}

static json_t *default_of(const struct parameter *parameter)
{
    if (parameter->formats)
        return json_string(parameter->formats[0]);
    return is_numeric(parameter) ? number_for(parameter, parameter->fallback) : NULL;
}

static json_t *schema_of(const struct parameter *parameter)
{
    static const char *const types[] = {
        [PARAMETER_TEXT] = "string",
        [PARAMETER_TEXTS] = "array",
        [PARAMETER_INTEGER] = "integer",
        [PARAMETER_NUMBER] = "number",
    };
    json_t *schema = json_pack("{ss ss so*}", "type", types[parameter->type], "description",
                               parameter->description, "default", default_of(parameter));
    if (parameter->type == PARAMETER_TEXTS)
        json_object_set_new(schema, "items", json_pack("{ss}", "type", "string"));
    if (parameter->formats)
        json_object_set_new(schema, "enum", rpc_strings(parameter->formats));
    if (is_numeric(parameter)) {
        json_object_set_new(schema, "minimum", number_for(parameter, parameter->minimum));
        json_object_set_new(schema, "maximum", number_for(parameter, parameter->maximum));
    }
    return schema;
}

json_t *tool_describe(const struct tool *tool)
{
    json_t *properties = json_object();
    json_t *required = json_array();
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_object_set_new(properties, parameter->name, schema_of(parameter));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    json_t *schema =
        json_pack("{ss so so}", "type", "object", "properties", properties, "required", required);
    json_t *hints =
        json_pack("{sb sb sb}", "readOnlyHint", tool->effect == EFFECT_READS, "destructiveHint",
                  tool->effect >= EFFECT_DESTROYS, "openWorldHint", tool->effect == EFFECT_ANY);
    return json_pack("{ss ss so so}", "name", tool->name, "description", tool->description,
                     "inputSchema", schema, "annotations", hints);
}

static bool is_list_of_texts(const json_t *value)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!rpc_text(json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static struct error *check_value(const struct parameter *parameter, const json_t *value)
{
    const char *name = parameter->name;
    if (parameter->type == PARAMETER_TEXT && !rpc_text(value))
        return error_create(ERROR_USAGE, "%s must be a string with no NUL character", name);
    if (parameter->type == PARAMETER_TEXTS && !is_list_of_texts(value))
        return error_create(ERROR_USAGE, "%s must be an array of strings", name);
    double number = json_number_value(value);
    bool is_whole = parameter->type == PARAMETER_INTEGER;
    if (is_numeric(parameter) &&
        (!json_is_number(value) || number < parameter->minimum || number > parameter->maximum ||
         (is_whole && number > floor(number))))
        return error_create(ERROR_USAGE, "%s must be %s from %.10g to %.10g", name,
                            is_whole ? "an integer" : "a number", parameter->minimum,
                            parameter->maximum);
    return NULL;
}

/* Fills CHECKED. Null stands for an argument that was not given. */
static struct error *check_arguments(const struct tool *tool, const json_t *given, json_t *checked,
                                     enum refusal *refusal)
{
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_t *value = json_object_get(given, parameter->name);
        if (!value || json_is_null(value)) {
            if (parameter->is_required)
                return error_create(ERROR_USAGE, "%s needs the argument %s", tool->name,
                                    parameter->name);
            json_object_set_new(checked, parameter->name, default_of(parameter));
        } else if (parameter->formats &&
                   !words_include(parameter->formats, rpc_text(value) ?: "")) {
            *refusal = REFUSAL_INVALID_FORMAT;
            return NULL;
        } else {
            TRY(check_value(parameter, value));
            json_object_set(checked, parameter->name, value);
        }
    }
    return NULL;
}

bool tool_cut(struct buffer *text, size_t limit)
{
    if (text->size <= limit)
        return false;
    const char *line_end = memrchr(text->bytes + limit / 2, '\n', limit - limit / 2);
    size_t size = line_end ? (size_t)(line_end - text->bytes) : limit;
    while (size && (text->bytes[size] & 0xc0) == 0x80)
        size--;
    buffer_resize(text, size);
    return true;
}

static json_t *encode_result(struct tool_result *result)
{
    AUTO_BUFFER struct buffer text = {0};
    text_append_valid(&text, buffer_text(&result->text), result->text.size);
    bool is_cut = tool_cut(&text, MAX_RESULT_TEXT) || result->is_cut;
    if (is_cut)
        buffer_printf(&text, "\n[truncated: a result is cut to at most %s bytes]",
                      text_grouped(MAX_RESULT_TEXT).text);
    /* Some clients show only the structured content. */
    json_object_set_new(result->content, "text", json_string(buffer_text(&text)));
    json_object_set_new(result->content, "truncated", json_boolean(is_cut));
    return json_pack("{s[{ss ss}] sO sb}", "content", "type", "text", "text", buffer_text(&text),
                     "structuredContent", result->content, "isError", result->is_error);
}

static const struct {
    const char *type, *message;
} refusals[] = {
    [REFUSAL_NO_DATA] = {"NO_DATA", "No profiling data available"},
    [REFUSAL_INVALID_FORMAT] = {"INVALID_FORMAT", "Invalid report format"},
};

/* Makes RESULT's refusal a failure from which an assistant can tell what to do next. */
static void explain_refusal(const struct tool *tool, struct tool_result *result)
{
    const char *type = refusals[result->refusal].type;
    struct buffer *text = &result->text;
    result->is_error = true;
    json_object_set_new(result->content, "type", json_string(type));
    buffer_printf(text, "%s (%s). ", refusals[result->refusal].message, type);
    if (result->refusal == REFUSAL_NO_DATA) {
        buffer_append_text(text, tool->remedy);
        return;
    }
    buffer_append_text(text, "Use one of");
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        for (const char *const *format = parameter->formats; format && *format; format++)
            buffer_printf(text, " %s%s", *format, format[1] ? "," : ".");
}

/* Without this, a misspelt argument would seem to have taken effect. */
static void note_unknown_arguments(const struct tool *tool, json_t *given, struct buffer *text)
{
    const char *name;
    json_t *value;
    json_object_foreach(given, name, value)
    {
        const struct parameter *parameter = tool->parameters;
        while (parameter->name && strcmp(parameter->name, name) != 0)
            parameter++;
        if (!parameter->name && text->size < MAX_NOTES)
            buffer_printf(text, "Note: %s has no argument \"%.100s\", so that was ignored.\n",
                          tool->name, name);
    }
}

static json_t *respond(const struct tool *tool, const struct rpc_message *request,
                       struct tool_result *result)
{
    if (result->refusal && !protocol_is_modern(request))
        return rpc_error(request->id, RPC_SERVER_ERROR, refusals[result->refusal].message,
                         json_pack("{ss}", "type", refusals[result->refusal].type));
    if (result->refusal)
        explain_refusal(tool, result);
    return protocol_result(request, encode_result(result));
}

json_t *tool_call(const struct tool *tool, struct session *session,
                  const struct rpc_message *request)
{
    json_t *given = json_object_get(request->params, "arguments");
    if (given && !json_is_object(given) && !json_is_null(given))
        return rpc_error(request->id, RPC_INVALID_PARAMS,
                         "Invalid params: arguments must be an object", NULL);
    json_auto_t *arguments = json_object();
    json_auto_t *content = json_object();
    struct tool_result result = {.content = content};
    note_unknown_arguments(tool, given, &result.text);
    size_t notes_size = result.text.size;
    AUTO_ERROR struct error *error = check_arguments(tool, given, arguments, &result.refusal);
    if (!error && !result.refusal)
        error = tool->run(session, arguments, &result);
    if (error) {
        buffer_resize(&result.text, notes_size);
        buffer_append_text(&result.text, error->message);
        result.is_error = true;
    }
    json_t *response = respond(tool, request, &result);
    buffer_deinit(&result.text);
    return response;
}
