#include "symbols/heap/retention.h"

#include "symbols/heap/holdings.h"
#include "tests/unit.h"

enum { OBJECTS = 60, ROOTS = 4, EDGES = 70, WEAK_EDGES = 25, GRAPHS = 500 };

struct edge {
    uint32_t from, to, trigger; /* a strong one has the trigger NO_INDEX */
};

struct made_graph {
    struct object_graph base;
    uint32_t marks[OBJECTS];
    VECTOR(struct edge) edges;
    struct census census;
};

static void made_graph_deinit(struct made_graph *graph)
{
    vector_deinit(&graph->edges);
    vector_deinit(&graph->base.roots);
    census_deinit(&graph->census);
}

static uint64_t bit_of(const struct object_graph *graph, uint32_t object)
{
    (void)graph;
    return UINT64_C(1) << object;
}

static void scan(struct object_graph *base, uint32_t object, struct references *references)
{
    vector_each (edge, &((struct made_graph *)base)->edges) {
        if (edge->from == object && edge->trigger == NO_INDEX)
            vector_push(&references->strong, edge->to);
        else if (edge->from == object)
            vector_push(&references->weak, (struct weak_reference){edge->trigger, edge->to});
    }
}

/* An object's size is a bit of its own, so a sum of sizes is a set. Root I refers to object I. */
static void made_graph_init(struct made_graph *graph, uint32_t types)
{
    *graph = (struct made_graph){{OBJECTS, graph->marks, .bytes = bit_of, .scan = scan}};
    for (uint32_t i = 0; i < OBJECTS; i++)
        graph->marks[i] = 1 + i % types;
    for (uint32_t i = 0; i < ROOTS; i++) {
        vector_push(&graph->census.roots, (struct census_root){ROOT_VARIABLE});
        vector_push(&graph->base.roots, (struct root_reference){i, i, 1});
    }
}

static void trace(struct made_graph *graph)
{
    retention_trace(&graph->base, &(struct census_options){0}, &graph->census);
}

static uint64_t reachable(const struct made_graph *graph, uint64_t set)
{
    for (uint64_t before = 0; before != set;) {
        before = set;
        vector_each (edge, &graph->edges)
            if (set >> edge->from & 1 && (edge->trigger == NO_INDEX || set >> edge->trigger & 1))
                set |= UINT64_C(1) << edge->to;
    }
    return set;
}

static uint64_t kept_by(const struct made_graph *graph, uint32_t root)
{
    uint64_t set = 0;
    vector_each (holding, &graph->census.holdings)
        if (holding->keepers.first == root && holding->keepers.second == NO_INDEX)
            set += holding->bytes;
    return set;
}

static void add_random_edges(struct made_graph *graph, size_t count, bool are_weak, uint64_t *state)
{
    while (count--) {
        uint32_t from = unit_random(state) % OBJECTS, to = unit_random(state) % OBJECTS;
        vector_push(&graph->edges,
                    (struct edge){from, to, are_weak ? unit_random(state) % OBJECTS : NO_INDEX});
    }
}

TEST(a_root_retains_what_would_be_freed_without_it)
{
    const uint64_t roots = (1 << ROOTS) - 1;
    for (uint64_t seed = 1, state = 1; seed <= GRAPHS; seed++) {
        CLEANUP(made_graph_deinit) struct made_graph graph;
        made_graph_init(&graph, 3);
        add_random_edges(&graph, EDGES, false, &state);
        trace(&graph);
        for (uint32_t root = 0; root < ROOTS; root++)
            CHECK_EQUAL(kept_by(&graph, root),
                        reachable(&graph, roots) & ~reachable(&graph, roots & ~(1 << root)));
    }
}

TEST(garbage_is_what_neither_roots_nor_live_weak_entries_reach)
{
    for (uint64_t seed = 1, state = 1; seed <= GRAPHS; seed++) {
        CLEANUP(made_graph_deinit) struct made_graph graph;
        made_graph_init(&graph, 3);
        graph.census.roots.items[ROOTS - 1].kind = ROOT_STACK;
        add_random_edges(&graph, EDGES, false, &state);
        add_random_edges(&graph, WEAK_EDGES, true, &state);
        trace(&graph);
        CHECK_EQUAL(kept_by(&graph, NO_INDEX) ^ reachable(&graph, (1 << ROOTS) - 1),
                    (UINT64_C(1) << OBJECTS) - 1);
    }
}

TEST(a_stack_gets_only_what_no_variable_keeps)
{
    CLEANUP(made_graph_deinit) struct made_graph graph;
    made_graph_init(&graph, 1);
    graph.census.roots.items[0].kind = ROOT_STACK;
    vector_push(&graph.edges, (struct edge){0, 1, NO_INDEX});
    vector_push(&graph.edges, (struct edge){0, 8, NO_INDEX});
    trace(&graph);
    CHECK_EQUAL(kept_by(&graph, 0), 1 | 1 << 8);
    CHECK_EQUAL(kept_by(&graph, 1), 1 << 1);
}

static size_t deepest_of_chain(uint32_t types)
{
    CLEANUP(made_graph_deinit) struct made_graph graph;
    made_graph_init(&graph, types);
    for (uint32_t i = ROOTS; i < OBJECTS; i++)
        vector_push(&graph.edges, (struct edge){i - 1, i, NO_INDEX});
    trace(&graph);
    size_t deepest = 0;
    vector_each (holding, &graph.census.holdings) {
        size_t depth = 0;
        for (uint32_t at = holding->parent; at != NO_INDEX; depth++)
            at = graph.census.holdings.items[at].parent;
        deepest = MAX(deepest, depth);
        for (uint32_t object = 0; object < OBJECTS; object++)
            CHECK(!(holding->bytes >> object & 1) || holding->type == object % types);
    }
    return deepest;
}

TEST(a_chain_does_not_deepen_its_path_and_ends_in_its_own_type)
{
    CHECK_EQUAL(deepest_of_chain(1), 1);
    CHECK_EQUAL(deepest_of_chain(2), 3);
    CHECK_EQUAL(deepest_of_chain(OBJECTS), MAX_HOLDING_DEPTH);
}
