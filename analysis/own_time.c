/*
 * One pass down the tree of stacks carries two things from each frame to its callees: the frame
 * that is charged so far, and the call by which the time leaves it. A frame takes the charge if its
 * rank is no lower. The first frame below it is the call, unless it only passes the work on, as
 * EVAL, ASDF and the dispatch of a generic function do: then what it passes the work to is.
 */
#include "analysis/own_time.h"

#include "analysis/idle.h"
#include "analysis/new_pages.h"
#include "analysis/owners.h"
#include "profile/name_shape.h"

enum rank {
    RANK_NONE,
    RANK_HOMELESS, /* a lambda with no source, such as the Lisp makes of a form at the REPL */
    RANK_LIBRARY,
    RANK_USER,
};

struct state {
    uint32_t stack, method; /* as in struct charge; the stack is NO_INDEX while the rank is none */
    uint32_t call;          /* a node, or NO_INDEX */
    enum rank rank;
};

static const struct state nobody = {NO_INDEX, NO_INDEX, NO_INDEX};

struct builder {
    const struct profile *profile;
    struct own_time *own;
    struct word_map units; /* holder and owner -> unit + 1 */
    bool *is_method;       /* by function */
};

static bool is_unknown(const struct function *function)
{
    return function->kind == FUNCTION_UNKNOWN && (strcmp(function->name, NAME_UNKNOWN) == 0 ||
                                                  strcmp(function->name, NAME_SHORT_THREADS) == 0);
}

static enum rank rank_of(const struct function *function, enum rank above)
{
    /* It may be a function of the user's, whose time its caller must not get. */
    if (is_unknown(function))
        return above;
    if (function->owner == OWNER_SYSTEM || (*function->module && *function->name == '['))
        return RANK_NONE;
    if (!*function->holder)
        return RANK_HOMELESS;
    if (function->owner == OWNER_USER)
        return RANK_USER;
    return function->kind == FUNCTION_LISP ? RANK_LIBRARY : RANK_NONE;
}

static bool passes_on(const struct function *function)
{
    return function->owner == OWNER_SYSTEM &&
           (function->conduct == CONDUCT_EVALUATES || function->conduct == CONDUCT_BUILDS ||
            function->role == ROLE_DISPATCH);
}

/* Whether CALLED, which CALLER calls somewhere below CALL, tells better where the time goes. */
static bool replaces(const struct function *call, const struct function *caller,
                     const struct function *called)
{
    if (called->kind == FUNCTION_GC)
        return call->owner == OWNER_SYSTEM && (!*call->front || call->kind != FUNCTION_LISP ||
                                               strcmp(call->front, FRONT_ALLOCATION) == 0);
    if (!passes_on(call) || called->kind == FUNCTION_KERNEL)
        return false;
    if (called->owner != OWNER_SYSTEM || call->role == ROLE_DISPATCH)
        return true;
    if (!*called->front)
        return !*call->front;
    return passes_on(called)
               ? called->role != ROLE_DISPATCH
               : called->conduct == CONDUCT_COMPILES || caller->conduct == CONDUCT_EVALUATES;
}

static struct state step(const struct builder *builder, struct state state, uint32_t stack)
{
    const struct profile *profile = builder->profile;
    uint32_t index = profile_stack_function(profile, stack);
    const struct function *function = &profile->functions.items[index];
    if (function->conduct == CONDUCT_SAMPLES)
        return nobody;
    enum rank rank = rank_of(function, state.rank);
    if (rank && rank >= state.rank) {
        bool is_inside =
            state.rank && profile_function_at(profile, state.stack)->holder == function->holder;
        uint32_t method = builder->is_method[index] ? index : is_inside ? state.method : NO_INDEX;
        return (struct state){stack, method, NO_INDEX, rank};
    }
    if (state.call == NO_INDEX) {
        /* With nobody's frame above, only a function that programmers know says what was asked. */
        if (state.rank || (*function->front && function->kind != FUNCTION_KERNEL))
            state.call = stack;
    } else if (replaces(profile_function_at(profile, state.call),
                        profile_function_at(profile, profile->stacks.items[stack].parent),
                        function)) {
        state.call = stack;
    }
    return state;
}

static const char *call_name(const struct function *function)
{
    return function->owner == OWNER_SYSTEM && *function->front ? function->front
                                                               : function->short_holder;
}

static uint32_t unit_for(struct builder *builder, uint32_t stack, bool is_call)
{
    const struct function *function = profile_function_at(builder->profile, stack);
    const char *name = is_call ? call_name(function) : function->short_holder;
    const char *holder = is_call ? name : *function->holder ? function->holder : function->name;
    union word *known = word_map_put(&builder->units, (uintptr_t)holder * OWNERS + function->owner);
    if (!known->number) {
        vector_push(&builder->own->units,
                    (struct unit){holder, name, function->owner, is_unknown(function),
                                  is_call && function->conduct == CONDUCT_COMPILES,
                                  .function = profile_stack_function(builder->profile, stack)});
        known->number = builder->own->units.count;
    }
    return (uint32_t)known->number - 1;
}

static struct charge charge_of(struct builder *builder, struct state state, uint32_t stack)
{
    const struct profile *profile = builder->profile;
    bool has_call = state.call != NO_INDEX;
    if (state.rank)
        return (struct charge){unit_for(builder, state.stack, false), state.stack, state.method,
                               has_call ? call_name(profile_function_at(profile, state.call))
                                        : NULL};
    /* LOAD is above all of a script, and says nothing of the unknown code that it runs. */
    has_call &= !is_unknown(profile_function_at(profile, stack));
    uint32_t charged = has_call ? state.call : stack;
    return (struct charge){unit_for(builder, charged, has_call), charged, NO_INDEX};
}

/* Calls are told apart by the addresses of their names. */
static const char *allocation_front(const struct profile *profile)
{
    vector_each (function, &profile->functions)
        if (strcmp(function->front, FRONT_ALLOCATION) == 0)
            return function->front;
    return FRONT_ALLOCATION;
}

static void charge_stacks(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    AUTO_FREE struct state *states = allocate(profile->stacks.count, sizeof *states);
    AUTO_FREE bool *is_in_new_page = new_pages_of_stacks(profile);
    const char *allocation = allocation_front(profile);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        states[stack] = step(builder, parent == NO_INDEX ? nobody : states[parent], stack);
        builder->own->charges[stack] = charge_of(builder, states[stack], stack);
        if (is_in_new_page[stack] && states[stack].rank && is_in_new_page[states[stack].call])
            builder->own->charges[stack].call = allocation;
    }
}

const char **own_time_libraries(const struct profile *profile)
{
    const char **names = allocate(profile->stacks.count, sizeof *names);
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        const struct function *function = profile_function_at(profile, stack);
        bool inherits =
            parent != NO_INDEX && (function->owner == OWNER_SYSTEM || !*function->holder);
        names[stack] = is_unknown(function) ? function->name
                       : inherits           ? names[parent]
                                            : owner_name(function);
    }
    return names;
}

/* Adds AMOUNT to the one of SHARES that INDEX knows by KEY, which starts as FIRST. */
static struct share *add_share(struct word_map *index, uint64_t key, share_vector *shares,
                               struct share first, struct amount amount)
{
    union word *known = word_map_put(index, key);
    if (!known->number) {
        vector_push(shares, first);
        known->number = shares->count;
    }
    struct share *share = &shares->items[known->number - 1];
    amount_add(&share->amount, amount);
    return share;
}

/* The lines of each unit or method, and the most that any of them has so far. */
struct heat {
    struct word_map index, hottest; /* hottest: whose -> position in `lines` + 1 */
    share_vector lines;
};

static void heat_deinit(struct heat *heat)
{
    word_map_deinit(&heat->index);
    word_map_deinit(&heat->hottest);
    vector_deinit(&heat->lines);
}

static bool is_hotter(const struct share *a, const struct share *b)
{
    return (amount_compare(a->amount, b->amount) ?: COMPARE(a->line, b->line)) < 0;
}

/* Adds AMOUNT to the line of the frame at STACK. Returns the hottest line of WHOSE. */
static struct share heat_add(struct heat *heat, const struct profile *profile, uint32_t whose,
                             uint32_t stack, struct amount amount)
{
    const struct frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
    const struct function *function = &profile->functions.items[frame->function];
    uint32_t line = frame->line ?: function->line;
    uint64_t key = hash_pair(hash_pair(whose, (uintptr_t)function->file), line);
    struct share *added = add_share(&heat->index, key, &heat->lines,
                                    (struct share){NULL, frame->function, line}, amount);
    union word *hottest = word_map_put(&heat->hottest, whose);
    if (!hottest->number || is_hotter(added, &heat->lines.items[hottest->number - 1]))
        hottest->number = added - heat->lines.items + 1;
    return heat->lines.items[hottest->number - 1];
}

struct amount *own_time_amounts(const struct own_time *own, const struct profile *profile)
{
    struct amount *amounts = allocate(profile->stacks.count, sizeof *amounts);
    vector_each (tally, &profile->tallies)
        if (!own_time_is_idle(own, profile, tally))
            amount_add(&amounts[tally->stack], amount_of(tally));
    return amounts;
}

static void sum_units(const struct profile *profile, const struct amount *amounts,
                      struct own_time *own)
{
    CLEANUP(heat_deinit) struct heat unit_heat = {0}, method_heat = {0};
    CLEANUP(word_map_deinit) struct word_map calls = {0}, methods = {0};
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        struct amount amount = amounts[stack];
        if (amount_is_zero(amount))
            continue;
        struct charge charge = own->charges[stack];
        struct unit *unit = &own->units.items[charge.unit];
        amount_add(&own->total, amount);
        amount_add(&unit->amount, amount);
        struct share hottest = heat_add(&unit_heat, profile, charge.unit, charge.stack, amount);
        unit->function = hottest.function;
        unit->line = hottest.line;
        if (charge.call)
            add_share(&calls, hash_pair(charge.unit, (uintptr_t)charge.call), &unit->calls,
                      (struct share){charge.call}, amount);
        else
            amount_add(&unit->self, amount);
        if (charge.method == NO_INDEX)
            continue;
        struct share *method =
            add_share(&methods, charge.method, &unit->methods,
                      (struct share){profile->functions.items[charge.method].short_name}, amount);
        hottest = heat_add(&method_heat, profile, charge.method, charge.stack, amount);
        method->function = hottest.function;
        method->line = hottest.line;
    }
}

static int compare_shares(const void *first, const void *second)
{
    const struct share *a = first, *b = second;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->name, b->name);
}

static void sum_libraries(const struct profile *profile, const struct amount *amounts,
                          struct own_time *own)
{
    AUTO_FREE const char **names = own_time_libraries(profile);
    CLEANUP(word_map_deinit) struct word_map index = {0};
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++)
        if (!amount_is_zero(amounts[stack]))
            add_share(&index, (uintptr_t)names[stack], &own->libraries,
                      (struct share){names[stack]}, amounts[stack]);
    vector_sort(&own->libraries, compare_shares);
}

static int compare_units(const void *first, const void *second, void *units)
{
    const struct unit *a = (const struct unit *)units + *(const uint32_t *)first;
    const struct unit *b = (const struct unit *)units + *(const uint32_t *)second;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->holder, b->holder) ?: COMPARE(b->owner, a->owner);
}

/* PRINT-OBJECT alone would read as the system's function. */
static void name_by_lone_method(const struct profile *profile, struct unit *unit)
{
    AUTO_FREE char *prefix = format_string("%s:", profile->functions.items[unit->function].package);
    if (unit->methods.count == 1 && !strstr(unit->holder, prefix))
        unit->name = unit->methods.items[0].name;
}

static void sort_units(const struct profile *profile, struct own_time *own)
{
    size_t count = own->units.count;
    AUTO_FREE struct unit *unsorted = copy_bytes(own->units.items, count * sizeof *unsorted);
    AUTO_FREE uint32_t *order = allocate(count, sizeof *order);
    AUTO_FREE uint32_t *renumbered = allocate(count, sizeof *renumbered);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_units, unsorted);
    for (uint32_t i = 0; i < count; i++) {
        struct unit *unit = &own->units.items[i];
        *unit = unsorted[order[i]];
        renumbered[order[i]] = i;
        vector_sort(&unit->calls, compare_shares);
        vector_sort(&unit->methods, compare_shares);
        name_by_lone_method(profile, unit);
    }
    for (size_t stack = 0; stack < profile->stacks.count; stack++)
        own->charges[stack].unit = renumbered[own->charges[stack].unit];
}

static enum owner level_of(const struct own_time *own)
{
    double shares[OWNERS] = {0}, build = 0;
    vector_each (unit, &own->units) {
        shares[unit->owner] += amount_percent(unit->amount, own->total);
        build += unit->is_build ? amount_percent(unit->amount, own->total) : 0;
    }
    enum owner level = OWNER_USER;
    while (level && (shares[level] < OWN_MIN_PERCENT || build > OWN_BUILD_FACTOR * shares[level]))
        level--;
    return level;
}

bool own_time_leads(const struct own_time *own, const struct unit *unit)
{
    return (unit->owner >= own->level || unit->is_unknown) && !amount_is_zero(unit->amount) &&
           strcmp(unit->holder, NAME_LOST) != 0;
}

struct own_time *own_time_create(const struct profile *profile)
{
    struct own_time *own = allocate(1, sizeof *own);
    own->charges = allocate(profile->stacks.count, sizeof *own->charges);
    AUTO_FREE bool *is_method = allocate(profile->functions.count, sizeof *is_method);
    for (size_t i = 0; i < profile->functions.count; i++) {
        const struct function *function = &profile->functions.items[i];
        if (function->holder == function->name)
            continue;
        AUTO_NAME_SHAPE struct name_shape shape = name_shape_of(function->name);
        is_method[i] = shape.kind == NAME_METHOD;
    }
    struct builder builder = {profile, own, .is_method = is_method};
    charge_stacks(&builder);
    word_map_deinit(&builder.units);

    own->is_idle = idle_of_tallies(profile);
    AUTO_FREE struct amount *amounts = own_time_amounts(own, profile);
    sum_units(profile, amounts, own);
    sum_libraries(profile, amounts, own);
    sort_units(profile, own);
    own->level = level_of(own);
    own->verdict = amount_is_zero(own->total) ? NO_INDEX : 0;
    for (size_t i = own->units.count; i-- > 0;)
        if (own_time_leads(own, &own->units.items[i]))
            own->verdict = (uint32_t)i;
    return own;
}

void own_time_destroy_indirect(struct own_time **own)
{
    if (!*own)
        return;
    vector_each (unit, &(*own)->units) {
        vector_deinit(&unit->calls);
        vector_deinit(&unit->methods);
    }
    vector_deinit(&(*own)->units);
    vector_deinit(&(*own)->libraries);
    free((*own)->charges);
    free((*own)->is_idle);
    free(*own);
}
