/*
 * An object is retained by a root if no other root reaches it, so no tree of dominators is needed.
 * Each root in turn spreads through the graph, breadth first, and adds itself to the keepers of
 * what it meets. It stops where that changes nothing. Keepers change three times at most (one, two,
 * many), so the work is linear, and all that an object needs is its holding, in place of its mark.
 *
 * The entries of weak tables are put aside until the strong references of a rank are done. Those
 * whose trigger has not been reached by then wait for it.
 */
#include "symbols/heap/retention.h"

#include "symbols/heap/holdings.h"

#define REACHED (UINT32_C(1) << 31) /* the rest of such a mark is the holding */

enum { OBJECTS_PER_REPORT = 1 << 18 };

/* Only roots of one rank share an object, and those of the last share none. */
enum rank { RANK_NAMED, RANK_STACK, RANK_REST, RANKS };

struct waiting_entry {
    uint32_t trigger, target, table;
    uint32_t next; /* with the same trigger, or NO_INDEX */
};

struct trace {
    struct object_graph *graph;
    struct census *census;
    const struct census_options *options;
    struct holding_index index;
    struct references references;
    number_vector current, next; /* objects whose references are to be followed */
    uint64_t reached, scanned;

    number_vector tables; /* whose weak entries are to be looked at */
    number_vector woken;  /* triggers that have been reached since entries began to wait */
    VECTOR(struct waiting_entry) waiting;
    struct index_table first_waiting; /* by trigger */
    uint8_t *triggers;                /* a bit for each object */
    bool follows_weak;
};

static enum rank rank_of(const struct census *census, uint32_t root)
{
    enum root_kind kind = census->roots.items[root].kind;
    return kind < ROOT_STACK ? RANK_NAMED : kind == ROOT_STACK ? RANK_STACK : RANK_REST;
}

static bool is_trigger(const struct trace *trace, uint32_t object)
{
    return trace->triggers[object / 8] >> object % 8 & 1;
}

static uint32_t holding_of(const struct trace *trace, uint32_t object)
{
    return trace->graph->marks[object] & ~REACHED;
}

static void claim(struct trace *trace, uint32_t holder, uint32_t object)
{
    uint32_t *mark = &trace->graph->marks[object];
    *mark = REACHED | holding_below(&trace->index, holder, *mark - 1);
    trace->reached++;
    if (trace->waiting.count && is_trigger(trace, object))
        vector_push(&trace->woken, object);
}

/* Returns whether OBJECT, which has been reached before, gets more keepers. */
static bool share(struct trace *trace, uint32_t holder, uint32_t object)
{
    const struct holding *holdings = trace->census->holdings.items;
    const struct holding *own = &holdings[holding_of(trace, object)], *other = &holdings[holder];
    if (own->top == other->top || own->keepers.has_more)
        return false;
    enum rank rank = rank_of(trace->census, own->keepers.first);
    /* A value that refers to its own key does not keep it. */
    if (rank == RANK_REST || rank != rank_of(trace->census, other->keepers.first) ||
        (trace->follows_weak && is_trigger(trace, object)))
        return false;
    uint32_t old_top = own->top, other_top = other->top, type = own->type;
    uint32_t top = holding_top(&trace->index, keepers_join(own->keepers, other->keepers));
    if (top == old_top)
        return false;
    trace->graph->marks[object] =
        REACHED | holding_below(&trace->index, top == other_top ? holder : top, type);
    return true;
}

static void reach(struct trace *trace, uint32_t holder, uint32_t object)
{
    if (!(trace->graph->marks[object] & REACHED))
        claim(trace, holder, object);
    else if (!share(trace, holder, object))
        return;
    vector_push(&trace->next, object);
}

static void scan(struct trace *trace, uint32_t object)
{
    trace->references.strong.count = trace->references.weak.count = 0;
    trace->graph->scan(trace->graph, object, &trace->references);
    if (++trace->scanned % OBJECTS_PER_REPORT == 0)
        census_report(trace->options, CENSUS_TRACING, trace->reached, trace->graph->object_count);
}

static void spread(struct trace *trace)
{
    while (trace->next.count) {
        number_vector done = trace->current;
        trace->current = trace->next;
        trace->next = done;
        trace->next.count = 0;
        vector_each (object, &trace->current) {
            scan(trace, *object);
            uint32_t holder = holding_of(trace, *object);
            vector_each (target, &trace->references.strong)
                reach(trace, holder, *target);
            vector_each (entry, &trace->references.weak)
                trace->triggers[entry->trigger / 8] |= 1 << entry->trigger % 8;
            if (trace->references.weak.count)
                vector_push(&trace->tables, *object);
        }
    }
}

struct waiting_key {
    const struct trace *trace;
    uint32_t trigger;
};

static bool has_trigger(const void *wanted, uint32_t index)
{
    const struct waiting_key *key = wanted;
    return key->trace->waiting.items[index].trigger == key->trigger;
}

static uint32_t first_waiting(const struct trace *trace, uint32_t trigger)
{
    return index_table_find(&trace->first_waiting, hash_word(trigger), has_trigger,
                            &(struct waiting_key){trace, trigger});
}

static void make_wait(struct trace *trace, struct weak_reference entry, uint32_t table)
{
    uint32_t first = first_waiting(trace, entry.trigger), added = trace->waiting.count;
    vector_push(&trace->waiting,
                (struct waiting_entry){entry.trigger, entry.target, table, NO_INDEX});
    if (first == NO_INDEX) {
        index_table_add(&trace->first_waiting, hash_word(entry.trigger), added);
        return;
    }
    trace->waiting.items[added].next = trace->waiting.items[first].next;
    trace->waiting.items[first].next = added;
}

static void follow_table(struct trace *trace, uint32_t table)
{
    scan(trace, table);
    vector_each (entry, &trace->references.weak) {
        if (trace->graph->marks[entry->trigger] & REACHED)
            reach(trace, holding_of(trace, table), entry->target);
        else
            make_wait(trace, *entry, table);
    }
}

static void wake(struct trace *trace, uint32_t trigger)
{
    for (uint32_t at = first_waiting(trace, trigger); at != NO_INDEX;) {
        struct waiting_entry entry = trace->waiting.items[at];
        reach(trace, holding_of(trace, entry.table), entry.target);
        at = entry.next;
    }
}

static void follow_weak(struct trace *trace)
{
    trace->follows_weak = true;
    while (trace->tables.count || trace->woken.count) {
        if (trace->woken.count)
            wake(trace, trace->woken.items[--trace->woken.count]);
        else
            follow_table(trace, trace->tables.items[--trace->tables.count]);
        spread(trace);
    }
    trace->follows_weak = false;
}

static uint32_t top_of_root(struct trace *trace, uint32_t root)
{
    return holding_top(&trace->index, (struct keepers){root, NO_INDEX});
}

static void follow_root(struct trace *trace, const struct root_reference *reference)
{
    uint32_t top = top_of_root(trace, reference->root);
    for (uint32_t object = reference->first; object - reference->first < reference->count;
         object++) {
        if (reference->is_anchor)
            vector_push(&trace->next, object);
        else if (trace->graph->marks[object])
            reach(trace, top, object);
        spread(trace);
    }
}

static void add_up(struct trace *trace)
{
    const struct object_graph *graph = trace->graph;
    uint32_t garbage = holding_top(&trace->index, NO_KEEPERS);
    for (uint32_t object = 0; object < graph->size; object++) {
        uint32_t mark = graph->marks[object];
        if (!mark)
            continue;
        uint32_t index =
            mark & REACHED ? mark & ~REACHED : holding_below(&trace->index, garbage, mark - 1);
        trace->census->holdings.items[index].objects++;
        trace->census->holdings.items[index].bytes += graph->bytes(graph, object);
    }
}

static void trace_deinit(struct trace *trace)
{
    holding_index_deinit(&trace->index);
    vector_deinit(&trace->references.strong);
    vector_deinit(&trace->references.weak);
    vector_deinit(&trace->current);
    vector_deinit(&trace->next);
    vector_deinit(&trace->tables);
    vector_deinit(&trace->woken);
    vector_deinit(&trace->waiting);
    index_table_deinit(&trace->first_waiting);
    free(trace->triggers);
}

void retention_trace(struct object_graph *graph, const struct census_options *options,
                     struct census *census)
{
    CLEANUP(trace_deinit)
    struct trace trace = {
        graph, census, options, {census}, .triggers = allocate(graph->size / 8 + 1, 1)};
    vector_each (reference, &graph->roots)
        if (reference->is_anchor && !(graph->marks[reference->first] & REACHED))
            claim(&trace, top_of_root(&trace, reference->root), reference->first);
    for (enum rank rank = 0; rank < RANKS; rank++) {
        vector_each (reference, &graph->roots)
            if (rank_of(census, reference->root) == rank)
                follow_root(&trace, reference);
        follow_weak(&trace);
    }
    add_up(&trace);
}
