#include "report/outline.h"

#include "analysis/annotation_heat.h"
#include "analysis/call_tree.h"
#include "analysis/own_time.h"
#include "analysis/reshape.h"
#include "report/summary.h"
#include "util/json_text.h"
#include "util/source_text.h"
#include "util/text.h"

#include <math.h>

enum { MAX_DEPTH = 1000 };

struct outline {
    struct profile *profile; /* with the start-up folded */
    const struct format_options *options;
    struct amount total;
    json_t *functions;
    uint32_t *rows;       /* by function: its index in `functions`, plus one */
    struct word_map kept; /* from a path to its source_text */
};

static double percent_of(const struct outline *outline, struct amount amount)
{
    return round(100 * amount_percent(amount, outline->total)) / 100;
}

static uint32_t row_of(struct outline *outline, uint32_t index)
{
    if (!outline->rows[index]) {
        const struct function *function = &outline->profile->functions.items[index];
        AUTO_BUFFER struct buffer name = {0};
        text_append_printable(&name, function->short_name);
        /* The holder of a top-level form is its place, which is no name. */
        bool is_defined = function->kind == FUNCTION_LISP && strchr(function->holder, ':') &&
                          !(*function->file && text_starts_with(function->holder, function->file));
        json_array_append_new(outline->functions,
                              json_pack("{ss ss*}", "name", buffer_text(&name), "definition",
                                        is_defined ? function->holder : NULL));
        outline->rows[index] = (uint32_t)json_array_size(outline->functions);
    }
    return outline->rows[index] - 1;
}

/* SHAPED has the outline's functions, perhaps in another order. */
static json_t *describe_tree(struct outline *outline, const struct profile *shaped)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(shaped, outline->options);
    json_t *nodes = json_array();
    for (uint32_t at = 1; at < tree->nodes.count;) {
        const struct call_node *node = &tree->nodes.items[at];
        if (node->depth > MAX_DEPTH ||
            amount_is_small(node->total, tree->total, outline->options)) {
            at = node->end;
            continue;
        }
        struct function function =
            shaped->functions.items[tree->captions.items[node->caption].function];
        uint32_t row = row_of(outline, profile_function(outline->profile, &function));
        json_array_append_new(nodes, json_pack("[iiff]", (int)node->depth - 1, (int)row,
                                               percent_of(outline, node->total),
                                               percent_of(outline, node->self)));
        at++;
    }
    return nodes;
}

/* Returns NULL unless the file has that line. */
static json_t *describe_line(struct outline *outline, const char *path, uint32_t line)
{
    union word *kept = word_map_put(&outline->kept, (uintptr_t)path);
    if (!kept->pointer) {
        kept->pointer = allocate(1, sizeof(struct source_text));
        error_destroy(source_text_read(kept->pointer, path));
    }
    const struct source_text *text = kept->pointer;
    if (!line || line > text->line_starts.count)
        return NULL;
    size_t size;
    const char *bytes = source_text_line(text, line, &size);
    /* An editor may decode the file in any way, so only its ASCII characters can be compared. */
    AUTO_BUFFER struct buffer plain = {0};
    for (size_t i = 0; i < size; i++)
        if (bytes[i] > ' ' && bytes[i] <= '~')
            buffer_append(&plain, &bytes[i], 1);
    return json_pack("{ss si ss}", "file", path, "line", (int)line, "text", buffer_text(&plain));
}

static struct amount total_of(const struct line_heat *line)
{
    struct amount total = line->self;
    amount_add(&total, line->callees);
    return total;
}

static json_t *describe_heat(struct outline *outline, const heat_vector *heat, const bool *marks)
{
    json_t *lines = json_array();
    vector_each (line, heat) {
        if (!marks[line->definition] ||
            amount_is_small(total_of(line), outline->total, outline->options))
            continue;
        const char *file = outline->profile->functions.items[line->definition].file;
        json_t *place = describe_line(outline, file, line->line);
        if (place) {
            json_object_set_new(place, "percent", json_real(percent_of(outline, total_of(line))));
            json_array_append_new(lines, place);
        }
    }
    return lines;
}

static void add_hottest_lines(struct outline *outline, const heat_vector *heat,
                              const uint32_t *definitions)
{
    const struct profile *profile = outline->profile;
    AUTO_FREE struct line_heat *hottest = allocate(profile->functions.count, sizeof *hottest);
    vector_each (line, heat)
        if (line->line && amount_compare(total_of(line), total_of(&hottest[line->definition])) < 0)
            hottest[line->definition] = *line;
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        if (outline->rows[i])
            json_object_set_new(json_array_get(outline->functions, outline->rows[i] - 1), "hottest",
                                describe_line(outline, function->file,
                                              hottest[definitions[i]].line ?: function->line));
    }
}

/* Returns NULL if there is no verdict. */
static json_t *describe_verdict(struct outline *outline)
{
    AUTO_OWN_TIME struct own_time *own = own_time_create(outline->profile);
    if (own->verdict == NO_INDEX)
        return NULL;
    const struct unit *unit = &own->units.items[own->verdict];
    const char *file = outline->profile->functions.items[unit->function].file;
    return json_pack("{si so*}", "function", (int)row_of(outline, unit->function), "hottest",
                     describe_line(outline, file, unit->line));
}

static json_t *describe_summary(const struct profile *profile)
{
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        memory_exhausted();
    summary_write(profile, &(struct format_options){.short_names = true}, out);
    vector_each (note, &profile->notes) {
        AUTO_BUFFER struct buffer printable = {0};
        text_append_printable(&printable, *note);
        fprintf(out, "Note: %s\n", buffer_text(&printable));
    }
    fclose(out);
    return json_string(text);
}

/* Marks the functions that have a line which is not left out, or a place in a tree. */
static bool *follow_edits(struct outline *outline, const uint32_t *definitions)
{
    struct profile *profile = outline->profile;
    bool *marks = allocate(profile->functions.count, sizeof *marks);
    for (uint32_t i = 0; i < profile->functions.count; i++)
        marks[i] = outline->rows[i];
    AUTO_VECTOR heat_vector heat = heat_of(profile, definitions);
    vector_each (line, &heat)
        marks[line->definition] |=
            !amount_is_small(total_of(line), outline->total, outline->options);
    definitions_follow(profile, definitions, marks, NULL);
    return marks;
}

struct error *outline_write(const struct profile *profile, const struct format_options *options,
                            FILE *out)
{
    AUTO_PROFILE struct profile *folded = reshape_fold_startup(profile);
    AUTO_PROFILE struct profile *inverted = NULL;
    TRY(reshape_invert(folded, MAX_DEPTH, &inverted));
    AUTO_FREE uint32_t *rows =
        allocate(folded->functions.count + inverted->functions.count, sizeof *rows);
    struct outline outline = {folded, options, profile_total(folded), json_array(), rows};
    json_auto_t *document =
        json_pack("{so so}", "summary", describe_summary(profile), "functions", outline.functions);
    json_object_set_new(document, "tree", describe_tree(&outline, folded));
    json_object_set_new(document, "inverted", describe_tree(&outline, inverted));

    AUTO_FREE uint32_t *definitions = definitions_of(folded);
    AUTO_FREE bool *marks = follow_edits(&outline, definitions);
    AUTO_VECTOR heat_vector heat = heat_of(folded, definitions);
    json_object_set_new(document, "lines", describe_heat(&outline, &heat, marks));
    json_object_set_new(document, "verdict", describe_verdict(&outline));
    add_hottest_lines(&outline, &heat, definitions);
    word_map_each (entry, &outline.kept) {
        source_text_deinit(entry->value.pointer);
        free(entry->value.pointer);
    }
    word_map_deinit(&outline.kept);
    json_dumpf(document, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(5));
    fputc('\n', out);
    return NULL;
}
