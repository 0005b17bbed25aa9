/*
 * Each profile is redone twice: with the stable names of its functions, and with a frame for each
 * unit of own time. The call trees of those give the sums.
 */
#include "analysis/diff_match.h"

#include "analysis/stable_name.h"
#include "profile/copy.h"

void side_deinit(struct side *side)
{
    own_time_destroy_indirect(&side->own);
    call_tree_destroy_indirect(&side->tree);
    profile_destroy(side->profile);
    free(side->stack_rows);
    free(side->caption_rows);
}

uint32_t diff_row_named(struct diff *diff, const char *name)
{
    uint32_t row = string_set_index(&diff->row_names, name, strlen(name));
    name = diff->row_names.strings.items[row];
    if (row == diff->rows.count)
        vector_push(&diff->rows, (struct diff_row){name, name});
    return row;
}

static uint32_t row_for(struct diff *diff, const char *name)
{
    AUTO_FREE char *stable = stable_name(name);
    return diff_row_named(diff, stable);
}

/* Returns the row of each unit. The later side comes last, so a form gets its present line. */
static uint32_t *rows_of_units(struct diff *diff, const struct profile *profile,
                               const struct own_time *own)
{
    uint32_t *rows = allocate(own->units.count, sizeof *rows);
    CLEANUP(word_map_deinit) struct word_map seen = {0};
    for (size_t i = 0; i < own->units.count; i++) {
        const struct unit *unit = &own->units.items[i];
        const struct function *function = &profile->functions.items[unit->function];
        /* A unit of the system goes by its short name alone. */
        bool is_shortened = unit->holder == function->short_holder && *function->holder;
        rows[i] = row_for(diff, is_shortened ? function->holder : unit->holder);
        struct diff_row *row = &diff->rows.items[rows[i]];
        /* The top-level forms of a file share a row, which then has no one line. */
        if (!word_map_put(&seen, rows[i])->number++)
            row->short_name = unit->name;
        else if (!amount_is_zero(unit->amount) && strcmp(row->short_name, unit->name) != 0)
            row->short_name = row->name;
        row->is_background |= !amount_is_zero(unit->amount) && unit->owner == OWNER_SYSTEM &&
                              own->level != OWNER_SYSTEM;
    }
    return rows;
}

static uint32_t *rows_of_functions(struct diff *diff, const struct profile *profile)
{
    uint32_t *rows = allocate(profile->functions.count, sizeof *rows);
    for (size_t i = 0; i < profile->functions.count; i++) {
        rows[i] = row_for(diff, profile->functions.items[i].name);
        diff->rows.items[rows[i]].short_name = profile->functions.items[i].short_name;
    }
    return rows;
}

static uint32_t *rows_of_captions(struct diff *diff, const struct call_tree *tree)
{
    uint32_t *rows = allocate(tree->captions.count, sizeof *rows);
    for (size_t i = 0; i < tree->captions.count; i++)
        rows[i] = diff_row_named(diff, tree->captions.items[i].text);
    return rows;
}

static struct call_tree *tree_of(const struct profile *profile)
{
    return call_tree_create(profile, &(struct format_options){0});
}

static uint32_t frame_for_row(const struct diff *diff, struct profile *profile, uint32_t row)
{
    return profile_named_frame(profile, diff->rows.items[row].name, FUNCTION_LISP);
}

static void match_functions(struct diff *diff, int side)
{
    const struct profile *from = diff->inputs[side];
    AUTO_PROFILE struct profile *renamed = copy_description(from);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, renamed, from);
    AUTO_FREE uint32_t *by_function = rows_of_functions(diff, from);
    for (size_t i = 0; i < from->functions.count; i++)
        by_function[i] = frame_for_row(diff, copy.to, by_function[i]);
    AUTO_FREE uint32_t *frames = allocate(from->frames.count, sizeof *frames);
    for (size_t i = 0; i < from->frames.count; i++)
        frames[i] = by_function[from->frames.items[i].function];
    copy_with_frames(&copy, frames);

    AUTO_CALL_TREE struct call_tree *tree = tree_of(renamed);
    diff->whole.amounts[side] = tree->total;
    AUTO_FREE uint32_t *rows = rows_of_captions(diff, tree);
    for (size_t i = 0; i < tree->captions.count; i++) {
        struct diff_row *row = &diff->rows.items[rows[i]];
        row->self.amounts[side] = tree->captions.items[i].self;
        row->total.amounts[side] = tree->captions.items[i].total;
    }
}

/* Returns the row that each stack of PROFILE is charged to. OWN is NULL for self time. */
static uint32_t *rows_of_stacks(struct diff *diff, const struct profile *profile,
                                const struct own_time *own)
{
    AUTO_FREE uint32_t *known =
        own ? rows_of_units(diff, profile, own) : rows_of_functions(diff, profile);
    uint32_t *rows = allocate(profile->stacks.count, sizeof *rows);
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        rows[i] = known[own ? own->charges[i].unit : profile_stack_function(profile, i)];
    return rows;
}

/* PARTS is from (caller, row, call) to the part's index + 1. */
static void add_part(struct diff *diff, struct string_set *parts, int side, uint32_t caller,
                     uint32_t row, const char *call, struct amount amount)
{
    AUTO_FREE char *stable = stable_name(call);
    AUTO_FREE char *key = format_string("%u %u %s", caller, row, stable);
    uint32_t part = string_set_index(parts, key, strlen(key));
    if (part == diff->parts.count)
        vector_push(&diff->parts, (struct diff_part){row, string_set_intern(&diff->calls, stable)});
    amount_add(&diff->parts.items[part].amounts[side], amount);
}

static void match_units(struct diff *diff, struct string_set *parts, int index, struct side *side)
{
    const struct profile *from = diff->inputs[index];
    const uint32_t *rows = side->stack_rows = rows_of_stacks(diff, from, side->own);
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, side->profile = copy_description(from), from);
    AUTO_FREE struct amount *amounts = allocate(from->stacks.count, sizeof *amounts);
    vector_each (tally, &from->tallies)
        amount_add(&amounts[tally->stack], amount_of(tally));
    AUTO_FREE uint32_t *callers = allocate(from->stacks.count, sizeof *callers);
    for (uint32_t i = 0; i < from->stacks.count; i++) {
        uint32_t parent = from->stacks.items[i].parent, node = copy_stack(&copy, parent);
        callers[i] = parent == NO_INDEX ? NO_INDEX : rows[parent];
        if (callers[i] == rows[i])
            callers[i] = callers[parent];
        else
            node = profile_stack(copy.to, node, frame_for_row(diff, copy.to, rows[i]));
        copy.stacks[i] = node + 1;
        const char *call = side->own ? side->own->charges[i].call : NULL;
        if (!amount_is_zero(amounts[i]))
            add_part(diff, parts, index, callers[i], rows[i], call ?: "", amounts[i]);
    }
    vector_each (tally, &from->tallies)
        copy_tally(&copy, *tally, copy_stack(&copy, tally->stack));

    side->tree = tree_of(side->profile);
    side->caption_rows = rows_of_captions(diff, side->tree);
    for (size_t i = 0; i < side->tree->captions.count; i++) {
        struct diff_row *row = &diff->rows.items[side->caption_rows[i]];
        row->own.amounts[index] = side->tree->captions.items[i].self;
        row->own_total.amounts[index] = side->tree->captions.items[i].total;
    }
}

void diff_match(struct diff *diff, bool by_self, struct side sides[SIDE_COUNT])
{
    CLEANUP(string_set_deinit) struct string_set parts = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        sides[side].own = by_self ? NULL : own_time_create(diff->inputs[side]);
        match_functions(diff, side);
        match_units(diff, &parts, side, &sides[side]);
    }
}
