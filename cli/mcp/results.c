#include "cli/mcp/results.h"

#include "analysis/advice.h"
#include "analysis/call_tree.h"
#include "analysis/filter.h"
#include "analysis/measure.h"
#include "analysis/owners.h"
#include "analysis/reshape.h"
#include "analysis/slow_spans.h"
#include "cli/formats.h"
#include "profile/census_words.h"
#include "record/roles.h"
#include "report/annotation_listing.h"
#include "report/dump_report.h"
#include "report/summary.h"
#include "report/verdict.h"
#include "report/waits_text.h"
#include "util/clock.h"
#include "util/text.h"

#include <math.h>

enum { MAX_NAME_CHARACTERS = 200, MAX_UNITS = 20, MAX_SHARES = 10 };

static json_t *short_name(const char *name)
{
    AUTO_BUFFER struct buffer shortened = {0};
    text_append_shortened(&shortened, name, MAX_NAME_CHARACTERS);
    return rpc_string(buffer_text(&shortened));
}

static double percent_of(struct amount part, struct amount whole)
{
    return round(100 * amount_percent(part, whole)) / 100;
}

static json_t *describe_function(const struct profile *profile, const struct call_tree *tree,
                                 const struct call_caption *caption)
{
    json_t *row = json_pack("{so sI sf sf}", "name", short_name(caption->text),
                            measure_count_name(profile), (json_int_t)caption->self.count,
                            "self_percent", percent_of(caption->self, tree->total), "total_percent",
                            percent_of(caption->total, tree->total));
    if (measure_event(profile)->unit == UNIT_NANOSECONDS)
        json_object_set_new(row, "self_seconds", json_real((double)caption->self.weight / SECOND));
    if (measure_event(profile)->unit == UNIT_BYTES)
        json_object_set_new(row, "total_bytes", json_integer((json_int_t)caption->total.weight));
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

/* Adds the file and LINE of FUNCTION to ROW, as far as they are known. */
static json_t *with_place(json_t *row, const struct profile *profile, uint32_t function,
                          uint32_t line)
{
    const char *file = profile->functions.items[function].file;
    if (*file)
        json_object_set_new(row, "file", rpc_string(file));
    if (*file && line)
        json_object_set_new(row, "line", json_integer(line));
    return row;
}

static json_t *describe_share(const char *name, struct amount amount, const struct own_time *own)
{
    return json_pack("{so sf}", "name", short_name(name), "percent",
                     percent_of(amount, own->total));
}

/* PROFILE is NULL unless SHARES are methods, which have places. */
static json_t *describe_shares(const share_vector *shares, const struct own_time *own,
                               const struct profile *profile)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(shares->count, (size_t)MAX_SHARES); i++) {
        const struct share *share = &shares->items[i];
        json_t *row = describe_share(share->name, share->amount, own);
        json_array_append_new(rows, profile ? with_place(row, profile, share->function, share->line)
                                            : row);
    }
    return rows;
}

static json_t *describe_advice(const struct profile *profile, const struct own_time *own)
{
    AUTO_VECTOR advice_vector found = advice_find(profile, own);
    json_t *rows = json_array();
    vector_each (advice, &found) {
        json_t *row =
            json_pack("{ss sf ss}", "cost", advice->rule->cost, "percent",
                      percent_of(advice->amount, own->total), "remedy", advice->rule->remedy);
        if (advice->unit != NO_INDEX) {
            json_object_set_new(row, "function", short_name(own->units.items[advice->unit].name));
            with_place(row, profile, advice->function, advice->line);
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

static void describe_own_time(json_t *content, const struct profile *profile)
{
    AUTO_OWN_TIME struct own_time *own = own_time_create(profile);
    AUTO_BUFFER struct buffer verdict = {0};
    verdict_append(&verdict, profile, own);
    json_object_set_new(content, "verdict", rpc_string(buffer_text(&verdict)));
    json_t *units = json_array();
    for (size_t i = 0; i < own->units.count && json_array_size(units) < MAX_UNITS; i++) {
        const struct unit *unit = &own->units.items[i];
        if (i != own->verdict && !own_time_leads(own, unit))
            continue;
        json_t *row = describe_share(unit->name, unit->amount, own);
        json_object_set_new(row, "calls", describe_shares(&unit->calls, own, NULL));
        if (unit->methods.count)
            json_object_set_new(row, "methods", describe_shares(&unit->methods, own, profile));
        json_array_append_new(units, with_place(row, profile, unit->function, unit->line));
    }
    json_object_set_new(content, "own_time", units);
    json_object_set_new(content, "libraries", describe_shares(&own->libraries, own, NULL));
    json_object_set_new(content, "advice", describe_advice(profile, own));
    AUTO_WAITS_TEXT struct waits_text waits = waits_text_of(profile, own);
    json_t *sentences = json_array();
    vector_each (line, &waits.answer.strings)
        json_array_append_new(sentences, rpc_string(*line));
    json_object_set_new(content, "waits", sentences);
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
        if (text_starts_with(*note, NOTE_MEMORY))
            continue;
        AUTO_BUFFER struct buffer printable = {0};
        text_append_printable(&printable, *note);
        fprintf(out, "Note: %s\n", buffer_text(&printable));
    }
}

static FILE *open_text(struct tool_result *result)
{
    FILE *out = fopencookie(&result->text, "w", (cookie_io_functions_t){.write = keep_start});
    if (!out)
        memory_exhausted();
    return out;
}

/* Returns a list that ends with NULL. The caller frees it, but not its texts. */
static const char **texts_of(const json_t *arguments, const char *name)
{
    const json_t *array = json_object_get(arguments, name);
    const char **texts = allocate(json_array_size(array) + 1, sizeof *texts);
    for (size_t i = 0; i < json_array_size(array); i++)
        texts[i] = json_string_value(json_array_get(array, i));
    return texts;
}

struct profile *result_owned_copy(const struct profile *profile, uint64_t limit,
                                  const json_t *arguments)
{
    struct profile *copy = filter_thin(profile, limit);
    AUTO_FREE const char **packages = texts_of(arguments, "own");
    roles_assign(copy);
    owners_assign(copy, packages);
    return copy;
}

/* Replaces *PROFILE by the samples that `where` and `slower_than` choose. */
static struct error *choose(struct profile **profile, const json_t *arguments)
{
    AUTO_FREE const char **where = texts_of(arguments, "where");
    for (const char **label = where; *label; label++)
        TRY(filter_check_where("where", *label));
    if (*where) {
        AUTO_PROFILE struct profile *all = TAKE(*profile);
        TRY(error_context(filter_where(all, where, profile), "where"));
    }
    uint64_t limit = (uint64_t)llround(tool_number(arguments, "slower_than") * MILLISECOND);
    if (limit) {
        AUTO_PROFILE struct profile *all = TAKE(*profile);
        TRY(error_context(slow_spans_keep(all, limit, FOREVER, profile), "slower_than"));
    }
    return NULL;
}

static void group(struct profile **profile, const json_t *keys)
{
    for (size_t i = json_array_size(keys); i-- > 0;) {
        AUTO_PROFILE struct profile *inner = TAKE(*profile);
        *profile = reshape_by(inner, json_string_value(json_array_get(keys, i)));
    }
}

static bool refuses(struct tool_result *result, const struct profile *profile)
{
    if (!profile || !profile_total(profile).count)
        result->refusal = REFUSAL_NO_DATA;
    return result->refusal;
}

struct error *result_report(struct tool_result *result, const struct profile *profile,
                            const json_t *arguments)
{
    if (refuses(result, profile))
        return NULL;
    AUTO_PROFILE struct profile *owned = result_owned_copy(profile, UINT64_MAX, arguments);
    TRY(choose(&owned, arguments));
    describe_profile(result->content, owned);
    FILE *out = open_text(result);
    const struct format_options options = {0};
    if (!owned->counts_calls) {
        describe_own_time(result->content, owned);
        summary_write(owned, &options, out);
    }
    write_notes(owned, out);
    if (!owned->counts_calls || owned->notes.count)
        fputc('\n', out);
    group(&owned, json_object_get(arguments, "by"));
    struct error *error =
        format_write(format_named(tool_text(arguments, "format")), owned, &options, out);
    fclose(out);
    return error;
}

struct error *result_annotation(struct tool_result *result, const struct profile *profile,
                                const json_t *arguments)
{
    if (refuses(result, profile))
        return NULL;
    AUTO_PROFILE struct profile *owned = result_owned_copy(profile, UINT64_MAX, arguments);
    FILE *out = open_text(result);
    write_notes(owned, out);
    const struct annotation_options options = {.source_only = true, .short_names = true};
    struct error *error = annotation_write(owned, tool_text(arguments, "function"), &options, out);
    fclose(out);
    return error;
}

void result_dump(struct tool_result *result, struct dump *dump, const json_t *arguments)
{
    AUTO_FREE const char **packages = texts_of(arguments, "own");
    owners_assign(dump->profile, packages);
    FILE *out = open_text(result);
    write_notes(dump->profile, out);
    dump_write_text(dump, &(struct format_options){0}, out);
    fclose(out);
    json_object_set_new(result->content, "thread_count",
                        json_integer((json_int_t)dump->threads.count));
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
