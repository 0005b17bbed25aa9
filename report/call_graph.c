/* The formats `callers`, `callees` and `graph`: each function among its neighbours. */
#include "report/text_report.h"

enum side { CALLERS, CALLEES, SIDES };

struct graph {
    struct text_report report;
    call_edges edges;
    uint32_t *order; /* of the captions */
    /* Each caption's edges on each side, as a list, the heaviest first. NO_INDEX ends it. */
    uint32_t *first[SIDES], *next[SIDES];
};

static uint32_t caption_on(const struct call_edge *edge, enum side side)
{
    return side == CALLERS ? edge->caller : edge->callee;
}

static void link_edges(struct graph *graph, enum side side)
{
    size_t caption_count = graph->report.tree->captions.count;
    uint32_t *first = graph->first[side] = allocate(caption_count, sizeof *first);
    uint32_t *next = graph->next[side] = allocate(graph->edges.count, sizeof *next);
    for (size_t i = 0; i < caption_count; i++)
        first[i] = NO_INDEX;
    for (uint32_t i = (uint32_t)graph->edges.count; i-- > 0;) {
        uint32_t owner = caption_on(&graph->edges.items[i], side == CALLERS ? CALLEES : CALLERS);
        if (owner != NO_INDEX) {
            next[i] = first[owner];
            first[owner] = i;
        }
    }
}

static void graph_deinit(struct graph *graph)
{
    text_report_deinit(&graph->report);
    vector_deinit(&graph->edges);
    free(graph->order);
    for (enum side side = 0; side < SIDES; side++) {
        free(graph->first[side]);
        free(graph->next[side]);
    }
}

static void write_neighbours(struct graph *graph, uint32_t caption, enum side side)
{
    struct text_report *report = &graph->report;
    for (uint32_t i = graph->first[side][caption]; i != NO_INDEX; i = graph->next[side][i]) {
        const struct call_edge *edge = &graph->edges.items[i];
        if (text_report_omits(report, edge->self, edge->total))
            continue;
        text_report_numbers(report, edge->self, edge->total);
        fputs(side == CALLERS ? "    <- " : "    -> ", report->out);
        text_report_caption(report, caption_on(edge, side), STYLE_PLAIN);
        fputc('\n', report->out);
    }
}

/* Writes a paragraph for each function, with the neighbours on side ONLY, or on both for SIDES. */
static void write_paragraphs(struct graph *graph, enum side only)
{
    static const char *const titles[] = {"Function, then its callers (<-)",
                                         "Function, then its callees (->)",
                                         "Function, between its callers (<-) and callees (->)"};
    struct text_report *report = &graph->report;
    text_report_titles(report, titles[only]);
    for (size_t i = 0; i < report->tree->captions.count && !ferror(report->out); i++) {
        uint32_t index = graph->order[i];
        const struct call_caption *caption = &report->tree->captions.items[index];
        if (text_report_omits(report, caption->self, caption->total))
            continue;
        fputc('\n', report->out);
        if (only == SIDES)
            write_neighbours(graph, index, CALLERS);
        text_report_numbers(report, caption->self, caption->total);
        text_report_caption(report, index, STYLE_BOLD);
        fputc('\n', report->out);
        write_neighbours(graph, index, only == SIDES ? CALLEES : only);
    }
}

static void write_calls(struct graph *graph, enum side side)
{
    AUTO_VECTOR VECTOR(struct calls_row) rows = {0};
    for (size_t i = 0; i < graph->report.tree->captions.count; i++) {
        uint32_t caption = graph->order[i];
        for (uint32_t j = graph->first[side][caption]; j != NO_INDEX; j = graph->next[side][j]) {
            const struct call_edge *edge = &graph->edges.items[j];
            vector_push(&rows, (struct calls_row){caption, caption_on(edge, side), edge->self,
                                                  edge->total});
        }
    }
    text_report_calls(&graph->report, side == CALLERS ? "Caller" : "Callee", rows.items,
                      rows.count);
}

static struct error *write_sides(const struct profile *profile,
                                 const struct format_options *options, FILE *out, enum side only)
{
    CLEANUP(graph_deinit) struct graph graph = {text_report_of(profile, options, out)};
    graph.edges = call_tree_edges(graph.report.tree);
    graph.order = call_tree_rank(graph.report.tree, only == CALLERS ? RANK_BY_SELF : RANK_BY_TOTAL);
    link_edges(&graph, CALLERS);
    link_edges(&graph, CALLEES);
    text_report_heading(&graph.report);
    (profile->counts_calls && only != SIDES ? write_calls : write_paragraphs)(&graph, only);
    return NULL;
}

static struct error *write_callers(const struct profile *profile,
                                   const struct format_options *options, FILE *out)
{
    return write_sides(profile, options, out, CALLERS);
}

static struct error *write_callees(const struct profile *profile,
                                   const struct format_options *options, FILE *out)
{
    return write_sides(profile, options, out, CALLEES);
}

static struct error *write_graph(const struct profile *profile,
                                 const struct format_options *options, FILE *out)
{
    return write_sides(profile, options, out, SIDES);
}

const struct format format_callers = {
    .name = "callers",
    .summary = "each function with its callers",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .write = write_callers,
};

const struct format format_callees = {
    .name = "callees",
    .summary = "each function with its callees",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .write = write_callees,
};

const struct format format_graph = {
    .name = "graph",
    .summary = "each function with its callers and callees",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .write = write_graph,
};
