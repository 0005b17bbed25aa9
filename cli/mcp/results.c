#include "cli/mcp/results.h"

#include "analysis/call_tree.h"
#include "analysis/measure.h"
#include "cli/formats.h"
#include "record/roles.h"
#include "report/summary.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

enum { MAX_NAME_CHARACTERS = 200 };

static json_t *short_name(const char *name)
{
    AUTO_BUFFER struct buffer shortened = {0};
    text_append_shortened(&shortened, name, MAX_NAME_CHARACTERS);
    return rpc_string(buffer_text(&shortened));
}

static double percent_of(struct amount part, const struct call_tree *tree)
{
    return round(100 * amount_percent(part, tree->total)) / 100;
}

static json_t *describe_function(const struct profile *profile, const struct call_tree *tree,
                                 const struct call_caption *caption)
{
    json_t *row =
        json_pack("{so sI sf sf}", "name", short_name(caption->text), measure_count_name(profile),
                  (json_int_t)caption->self.count, "self_percent", percent_of(caption->self, tree),
                  "total_percent", percent_of(caption->total, tree));
    if (measure_event(profile)->unit == UNIT_NANOSECONDS)
        json_object_set_new(row, "self_seconds", json_real((double)caption->self.weight / SECOND));
    return row;
}

static void describe_profile(json_t *content, const struct profile *profile)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, &(struct format_options){0});
    AUTO_FREE uint32_t *ranked = call_tree_rank(tree, RANK_BY_SELF);
    json_t *functions = json_array();
    for (size_t i = 0; i < MIN(tree->captions.count, (size_t)MAX_RESULT_ITEMS); i++)
        json_array_append_new(functions,
                              describe_function(profile, tree, &tree->captions.items[ranked[i]]));
    json_object_set_new(content, measure_count_name(profile),
                        json_integer((json_int_t)tree->total.count));
    json_object_set_new(content, "function_count", json_integer((json_int_t)tree->captions.count));
    json_object_set_new(content, "functions", functions);
}

/* Keeps one byte more than a result holds, which shows that there was more. */
static ssize_t keep_start(void *cookie, const char *bytes, size_t size)
{
    struct buffer *text = cookie;
    if (text->size <= MAX_RESULT_TEXT)
        buffer_append(text, bytes, MIN(size, MAX_RESULT_TEXT + 1 - text->size));
    return (ssize_t)size;
}

static void write_notes(const struct profile *profile, FILE *out)
{
    vector_each (note, &profile->notes) {
        AUTO_BUFFER struct buffer printable = {0};
        text_append_printable(&printable, *note);
        fprintf(out, "Note: %s\n", buffer_text(&printable));
    }
}

struct error *result_report(struct tool_result *result, struct profile *profile, const char *format)
{
    if (!profile || !profile_total(profile).count) {
        result->refusal = REFUSAL_NO_DATA;
        return NULL;
    }
    roles_assign(profile);
    describe_profile(result->content, profile);
    FILE *out = fopencookie(&result->text, "w", (cookie_io_functions_t){.write = keep_start});
    if (!out)
        memory_exhausted();
    const struct format_options options = {0};
    if (!profile->counts_calls)
        summary_write(profile, &options, out);
    write_notes(profile, out);
    if (!profile->counts_calls || profile->notes.count)
        fputc('\n', out);
    struct error *error = format_write(format_named(format), profile, &options, out);
    fclose(out);
    return error;
}

/* Returns as much of the SIZE BYTES as fits in *ROOM, which shrinks by that. */
static json_t *fitted(struct tool_result *result, const char *bytes, size_t size, size_t *room)
{
    AUTO_BUFFER struct buffer text = {0};
    text_append_valid(&text, bytes, size);
    result->is_cut |= tool_cut(&text, *room);
    *room -= text.size;
    return json_string(buffer_text(&text));
}

void result_add_line(struct tool_result *result, const char *prefix, const char *line)
{
    struct buffer *text = &result->text;
    bool is_fresh = !text->size || text->bytes[text->size - 1] == '\n';
    buffer_printf(text, "%s%s%s", is_fresh ? "" : "\n", prefix, line);
}

void result_evaluation(struct tool_result *result, const struct lisp_reply *reply)
{
    /* The output may not crowd out the values, or the reason for a failure. */
    size_t output_room = MAX_RESULT_TEXT / 2;
    json_t *output = fitted(result, buffer_text(&reply->output), reply->output.size, &output_room);
    json_object_set_new(result->content, "output", output);
    result_add_line(result, "", json_string_value(output));

    size_t room = MAX_RESULT_TEXT - result->text.size;
    json_t *values = json_array();
    json_object_set_new(result->content, "values", values);
    for (size_t i = 0; i < MIN(reply->values.count, (size_t)MAX_RESULT_ITEMS); i++) {
        const char *text = reply->values.items[i];
        json_array_append_new(values, fitted(result, text, strlen(text), &room));
        result_add_line(result, "", json_string_value(json_array_get(values, i)));
    }
    result->is_cut |= reply->values.count > MAX_RESULT_ITEMS;
    if (reply->failure) {
        json_t *failure = fitted(result, reply->failure, strlen(reply->failure), &room);
        json_object_set_new(result->content, "error", failure);
        result_add_line(result, "Error: ", json_string_value(failure));
        result->is_error = true;
    }
}

void result_counted(struct tool_result *result, const struct lisp_reply *reply)
{
    size_t count = reply->values.count;
    json_t *names = json_array();
    buffer_printf(&result->text, "Counting the calls of %zu function%s:", count,
                  count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(count, (size_t)MAX_RESULT_ITEMS); i++) {
        json_array_append_new(names, short_name(reply->values.items[i]));
        result_add_line(result, "  ", json_string_value(json_array_get(names, i)));
    }
    if (count > MAX_RESULT_ITEMS)
        buffer_printf(&result->text, "\n  and %zu more", count - MAX_RESULT_ITEMS);
    json_object_set_new(result->content, "function_count", json_integer((json_int_t)count));
    json_object_set_new(result->content, "functions", names);
}
