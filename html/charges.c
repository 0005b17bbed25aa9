#include "html/charges.h"

#include "analysis/advice.h"
#include "analysis/startup.h"
#include "util/json_text.h"

#include <inttypes.h>

enum charge_column {
    CHARGE_UNIT,
    CHARGE_FUNCTION,
    CHARGE_LINE,
    CHARGE_PLACE,
    CHARGE_METHOD,
    CHARGE_CALL,
    CHARGE_LIBRARY,
    CHARGE_RULE,
    CHARGE_CULPRIT,
    CHARGE_CULPRIT_FUNCTION,
    CHARGE_CULPRIT_LINE,
    CHARGE_COLUMNS,
};

static const char *const column_names[CHARGE_COLUMNS] = {
    "unit",    "function", "line",    "place",           "method",      "call",
    "library", "rule",     "culprit", "culpritFunction", "culpritLine",
};

struct row {
    uint32_t cells[CHARGE_COLUMNS];
};

/* The distinct charges. */
struct table {
    VECTOR(struct row) rows;
    struct index_table index;
    struct string_set texts;
    struct word_map places; /* (file, line) -> its number + 1 */
};

static void table_deinit(struct table *table)
{
    vector_deinit(&table->rows);
    index_table_deinit(&table->index);
    string_set_deinit(&table->texts);
    word_map_deinit(&table->places);
}

static uint32_t text_index(struct table *table, const char *text)
{
    return text ? string_set_index(&table->texts, text, strlen(text)) : NO_INDEX;
}

static uint32_t place_index(struct table *table, const char *file, uint32_t line)
{
    union word *known = word_map_put(&table->places, hash_pair((uintptr_t)file, line));
    known->number = known->number ?: table->places.count;
    return (uint32_t)known->number - 1;
}

static bool is_last_row(const void *key, uint32_t index)
{
    const struct table *table = key;
    return memcmp(vector_last(&table->rows), &table->rows.items[index], sizeof(struct row)) == 0;
}

static uint32_t row_index(struct table *table, struct row row)
{
    vector_push(&table->rows, row);
    uint64_t hash = hash_bytes(&row, sizeof row);
    uint32_t index = index_table_find(&table->index, hash, is_last_row, table);
    if (index == NO_INDEX)
        index_table_add(&table->index, hash, index = (uint32_t)table->rows.count - 1);
    else
        table->rows.count--;
    return index;
}

static struct row row_of(struct table *table, const struct profile *profile, struct charge charge,
                         const char *library, struct advice_finding finding)
{
    const struct frame *frame = &profile->frames.items[profile->stacks.items[charge.stack].frame];
    const struct function *function = &profile->functions.items[frame->function];
    uint32_t line = frame->line ?: function->line;
    bool has_culprit = finding.rule != NO_RULE && finding.unit != NO_INDEX;
    return (struct row){{
        [CHARGE_UNIT] = charge.unit,
        [CHARGE_FUNCTION] = frame->function,
        [CHARGE_LINE] = line,
        [CHARGE_PLACE] = place_index(table, function->file, line),
        [CHARGE_METHOD] = charge.method,
        [CHARGE_CALL] = text_index(table, charge.call),
        [CHARGE_LIBRARY] = text_index(table, library),
        [CHARGE_RULE] = finding.rule == NO_RULE ? NO_INDEX : finding.rule,
        [CHARGE_CULPRIT] = has_culprit ? finding.unit : NO_INDEX,
        [CHARGE_CULPRIT_FUNCTION] = has_culprit ? finding.function : 0,
        [CHARGE_CULPRIT_LINE] = has_culprit ? finding.line : 0,
    }};
}

/* Writes "NAME": [...] with VALUE, an index or NO_INDEX, for each `i` below COUNT. */
#define WRITE_INDEXES(name, count, value, out)                                                     \
    do {                                                                                           \
        fprintf(out, "\"%s\": [", name);                                                           \
        for (size_t i = 0; i < (count); i++)                                                       \
            fprintf(out, "%s%" PRId32, i ? "," : "", (int32_t)(value));                            \
        fputc(']', out);                                                                           \
    } while (0)

static void write_charges(struct table *table, const struct profile *profile,
                          const struct own_time *own, const bool *is_sampled, FILE *out)
{
    AUTO_FREE const char **libraries = own_time_libraries(profile);
    AUTO_FREE struct advice_finding *findings = advice_of_stacks(profile, own);
    AUTO_FREE uint32_t *rows = allocate(profile->stacks.count, sizeof *rows);
    for (size_t i = 0; i < profile->stacks.count; i++)
        if (is_sampled[i])
            rows[i] = row_index(table,
                                row_of(table, profile, own->charges[i], libraries[i], findings[i]));
    fputs(",\n", out);
    WRITE_INDEXES("chargeOfTally", profile->tallies.count, rows[profile->tallies.items[i].stack],
                  out);
    for (int column = 0; column < CHARGE_COLUMNS; column++) {
        fputs(column ? ",\n" : ",\n\"charges\": {", out);
        WRITE_INDEXES(column_names[column], table->rows.count, table->rows.items[i].cells[column],
                      out);
    }
    fputc('}', out);
}

static uint32_t reach_of(const struct own_time *own, const struct unit *unit)
{
    struct own_time supposed = *own;
    /* Its samples may all be idle, until the reader asks for those. */
    struct unit sampled = *unit;
    sampled.amount.count = 1;
    for (int level = OWNERS; level-- > 0;) {
        supposed.level = level;
        if (own_time_leads(&supposed, &sampled))
            return (uint32_t)level;
    }
    return NO_INDEX;
}

static void write_units(struct table *table, const struct own_time *own, bool short_names,
                        FILE *out)
{
    const struct unit *units = own->units.items;
    size_t count = own->units.count;
    fputs(",\n\"units\": {", out);
    WRITE_INDEXES("name", count, text_index(table, short_names ? units[i].name : units[i].holder),
                  out);
    fputs(",\n", out);
    WRITE_INDEXES("owner", count, units[i].owner, out);
    fputs(",\n", out);
    WRITE_INDEXES("isUnknown", count, units[i].is_unknown, out);
    fputs(",\n", out);
    WRITE_INDEXES("isBuild", count, units[i].is_build, out);
    fputs(",\n", out);
    WRITE_INDEXES("reach", count, reach_of(own, &units[i]), out);
    fputc('}', out);
}

static void write_rules(FILE *out)
{
    fputs(",\n\"rules\": [", out);
    for (uint8_t i = 0; advice_rule(i); i++) {
        fputs(i ? ",\n{\"cost\": " : "{\"cost\": ", out);
        json_write_text(advice_rule(i)->cost, out);
        fputs(", \"remedy\": ", out);
        json_write_text(advice_rule(i)->remedy, out);
        fprintf(out, ", \"minPercent\": %d, \"blamesNobody\": %s}", advice_rule(i)->min_percent,
                advice_rule(i)->blames_nobody ? "true" : "false");
    }
    fputc(']', out);
}

/*
 * Of the system's frames, those stay that samples are charged to, or by which their time leaves the
 * function that they are charged to. So do the collector's entry, and whatever is not known.
 */
static void write_folding(const struct profile *profile, const struct own_time *own,
                          const bool *is_sampled, FILE *out)
{
    size_t count = profile->stacks.count;
    AUTO_FREE uint32_t *exits = allocate(count, sizeof *exits);
    AUTO_FREE bool *stays = allocate(count, sizeof *stays);
    AUTO_FREE bool *is_collecting = allocate(count, sizeof *is_collecting);
    for (uint32_t stack = 0; stack < count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct charge *charge = &own->charges[stack];
        bool is_same = parent != NO_INDEX && own->charges[parent].stack == charge->stack &&
                       own->charges[parent].call == charge->call;
        exits[stack] = is_same ? exits[parent] : stack;
        if (is_sampled[stack])
            stays[exits[stack]] = stays[charge->stack] = true;
        const struct function *function =
            &profile->functions.items[profile_stack_function(profile, stack)];
        bool is_inside = parent != NO_INDEX && is_collecting[parent];
        is_collecting[stack] = is_inside || function->kind == FUNCTION_GC;
        stays[stack] |= function->owner != OWNER_SYSTEM || function->kind == FUNCTION_UNKNOWN ||
                        (is_collecting[stack] && !is_inside);
    }
    AUTO_FREE bool *is_startup = startup_of_stacks(profile);
    fputs(",\n\"folding\": \"", out);
    while (count && stays[count - 1] && !is_startup[count - 1])
        count--;
    for (size_t stack = 0; stack < count; stack++)
        fputc(is_startup[stack] ? '2' : stays[stack] ? '0' : '1', out);
    fputc('"', out);
}

void charges_write(const struct profile *profile, const struct own_time *own,
                   const struct format_options *options, FILE *out)
{
    AUTO_FREE bool *is_sampled = allocate(profile->stacks.count, sizeof *is_sampled);
    vector_each (tally, &profile->tallies)
        is_sampled[tally->stack] = true;
    CLEANUP(table_deinit) struct table table = {0};
    write_charges(&table, profile, own, is_sampled, out);
    write_units(&table, own, options->short_names, out);
    write_rules(out);
    write_folding(profile, own, is_sampled, out);
    fputs(",\n\"texts\": [", out);
    for (size_t i = 0; i < table.texts.strings.count; i++) {
        fputs(i ? "," : "", out);
        json_write_text(table.texts.strings.items[i], out);
    }
    fputc(']', out);
}
