#include "cli/top/rows.h"

#include "analysis/caption.h"
#include "analysis/reshape.h"
#include "analysis/startup.h"
#include "report/text_report.h"
#include "report/verdict.h"

/* Callers come the heaviest first. */
static void add_caller(struct top_row *row, const char *name, struct amount amount)
{
    if (row->caller_count < MAX_CALLERS)
        row->callers[row->caller_count++] = (struct top_caller){copy_string(name), amount};
}

static const struct function *function_at(const struct profile *profile, uint32_t stack)
{
    return &profile->functions.items[profile_stack_function(profile, stack)];
}

/* Names who called the frame at STACK: the nearest function outside the system, if there is one. */
static const char *caller_of(const struct profile *profile, const bool *is_startup, uint32_t stack)
{
    const char *holder = function_at(profile, stack)->holder, *nearest = NULL;
    while ((stack = profile->stacks.items[stack].parent) != NO_INDEX && !is_startup[stack]) {
        const struct function *function = function_at(profile, stack);
        if (function->holder == holder)
            nearest = NULL;
        else if (function->owner != OWNER_SYSTEM)
            return function->short_holder;
        else
            nearest = nearest ?: function->short_holder;
    }
    return nearest ?: stack == NO_INDEX ? "[root]" : NAME_STARTUP;
}

/* Where the rows of units and of methods are: by unit and by function, their positions plus one. */
struct positions {
    size_t *units, *methods;
};

struct call {
    size_t position;
    const char *caller;
    struct amount amount;
};

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->caller, b->caller);
}

static void add_callers_of_units(row_vector *rows, struct positions positions,
                                 const struct profile *profile, const struct own_time *own)
{
    AUTO_FREE bool *is_startup = startup_of_stacks(profile);
    AUTO_FREE const char **callers = allocate(profile->stacks.count, sizeof *callers);
    CLEANUP(word_map_deinit) struct word_map index = {0};
    AUTO_VECTOR VECTOR(struct call) calls = {0};
    vector_reserve(&calls, 1);
    vector_each (tally, &profile->tallies) {
        struct charge charge = own->charges[tally->stack];
        const char *caller = callers[charge.stack] =
            callers[charge.stack] ?: caller_of(profile, is_startup, charge.stack);
        size_t both[] = {positions.units[charge.unit],
                         charge.method == NO_INDEX ? 0 : positions.methods[charge.method]};
        for (size_t i = 0; i < COUNT_OF(both) && both[i]; i++) {
            union word *known = word_map_put(&index, hash_pair(both[i], (uintptr_t)caller));
            if (!known->number) {
                vector_push(&calls, (struct call){both[i], caller});
                known->number = calls.count;
            }
            amount_add(&calls.items[known->number - 1].amount, amount_of(tally));
        }
    }
    vector_sort(&calls, compare_calls);
    vector_each (call, &calls)
        add_caller(&rows->items[call->position - 1], call->caller, call->amount);
}

static void add_methods(row_vector *rows, struct positions positions, const struct profile *profile,
                        const struct unit *unit)
{
    vector_each (method, &unit->methods) {
        struct buffer place = {0};
        verdict_append_place(&place, profile, method->function, method->line);
        vector_push(rows, (struct top_row){copy_string(method->name), buffer_take(&place),
                                           method->amount, method->amount, .is_method = true});
        for (size_t i = 0; i < profile->functions.count; i++)
            if (profile->functions.items[i].short_name == method->name)
                positions.methods[i] = rows->count;
    }
}

void rows_of_units(row_vector *rows, const struct profile *profile, const struct own_time *own,
                   bool short_names)
{
    AUTO_FREE size_t *units = allocate(own->units.count, sizeof *units);
    AUTO_FREE size_t *methods = allocate(profile->functions.count, sizeof *methods);
    struct positions positions = {units, methods};
    for (uint32_t i = 0; i < own->units.count; i++) {
        const struct unit *unit = &own->units.items[i];
        if (i != own->verdict && !own_time_leads(own, unit))
            continue;
        struct buffer evidence = {0};
        verdict_append_evidence(&evidence, profile, own, unit);
        vector_push(rows, (struct top_row){copy_string(short_names ? unit->name : unit->holder),
                                           buffer_take(&evidence), unit->amount, unit->amount});
        units[i] = rows->count;
        if (unit->methods.count > 1)
            add_methods(rows, positions, profile, unit);
    }
    add_callers_of_units(rows, positions, profile, own);
}

void rows_of_functions(row_vector *rows, const struct profile *profile, bool short_names)
{
    AUTO_PROFILE struct profile *folded = short_names ? reshape_fold_startup(profile) : NULL;
    AUTO_PROFILE struct profile *renamed = folded ? reshape_short_names(folded) : NULL;
    struct format_options options = {0};
    AUTO_TEXT_REPORT struct text_report report = text_report_of(renamed ?: profile, &options, NULL);
    size_t first = rows->count;
    for (uint32_t i = 0; i < report.tree->captions.count; i++) {
        const struct call_caption *caption = &report.tree->captions.items[i];
        struct buffer name = {0};
        text_report_append_caption(&report, &name, i);
        vector_push(rows,
                    (struct top_row){buffer_take(&name), NULL, caption->self, caption->total});
    }
    AUTO_VECTOR call_edges edges = call_tree_edges(report.tree);
    vector_each (edge, &edges)
        add_caller(&rows->items[first + edge->callee],
                   edge->caller == NO_INDEX ? "[root]" : rows->items[first + edge->caller].name,
                   edge->total);
}

void rows_of_threads(row_vector *rows, const struct profile *profile)
{
    AUTO_FREE struct amount *amounts = allocate(profile->threads.count, sizeof *amounts);
    vector_each (tally, &profile->tallies)
        amount_add(&amounts[tally->thread], amount_of(tally));
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct thread *thread = &profile->threads.items[i];
        struct buffer name = {0};
        caption_append_thread(&name, thread);
        vector_push(
            rows, (struct top_row){buffer_take(&name), NULL, amounts[i], amounts[i], thread->tid});
    }
}

void rows_deinit(row_vector *rows)
{
    vector_each (row, rows) {
        free(row->name);
        free(row->evidence);
        for (size_t i = 0; i < row->caller_count; i++)
            free(row->callers[i].name);
    }
    vector_deinit(rows);
}
