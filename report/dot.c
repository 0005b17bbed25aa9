/* The dot format: the call graph, for Graphviz. */
#include "analysis/call_tree.h"
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "report/format.h"
#include "util/markup.h"
#include "util/text.h"

#include <inttypes.h>

/* Graphviz takes minutes to lay out a larger graph, and refuses very long strings. */
enum { MAX_NODES = 500, MAX_EDGES = 1000, MAX_CAPTION = 80, MAX_TOOLTIP = 600 };

struct graph {
    const struct profile *profile;
    const struct format_options *options;
    const struct call_tree *tree;
    bool *is_drawn; /* by caption */
    FILE *out;
};

/* For the inside of a quoted caption, where Graphviz reads both backslashes and HTML entities. */
static void write_escaped(const char *text, size_t limit, FILE *out)
{
    AUTO_BUFFER struct buffer shortened = {0};
    AUTO_BUFFER struct buffer markup = {0};
    text_append_shortened(&shortened, text, limit);
    markup_append_text(&markup, buffer_text(&shortened));
    for (const char *at = buffer_text(&markup); *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fputc(*at, out);
    }
}

static void write_amount(const struct graph *graph, const char *prefix, struct amount amount)
{
    AUTO_BUFFER struct buffer text = {0};
    measure_append(&text, graph->profile, graph->options, amount, graph->tree->total);
    fprintf(graph->out, "%s%s", prefix, buffer_text(&text));
}

static void write_node(const struct graph *graph, uint32_t index)
{
    const struct call_caption *caption = &graph->tree->captions.items[index];
    FILE *out = graph->out;
    fprintf(out, "  n%" PRIu32 " [label=\"", index);
    write_escaped(caption->text, MAX_CAPTION, out);
    if (caption->has_namesake) {
        AUTO_BUFFER struct buffer place = {0};
        caption_append_place(&place, &graph->profile->functions.items[caption->function]);
        fputs("\\n", out);
        write_escaped(buffer_text(&place), MAX_CAPTION, out);
    }
    write_amount(graph, "\\nself ", caption->self);
    write_amount(graph, "\\ntotal ", caption->total);
    fputs("\", tooltip=\"", out);
    write_escaped(caption->text, MAX_TOOLTIP, out);
    double heat = amount_percent(caption->self, graph->tree->total) / 100;
    fprintf(out, "\", fillcolor=\"0.07 %.3f 1\", fontsize=%.0f];\n", 0.05 + 0.75 * heat,
            10 + 14 * heat);
}

/* These two return how many they left out. */
static size_t write_nodes(const struct graph *graph)
{
    const struct call_tree *tree = graph->tree;
    AUTO_FREE uint32_t *ranked = call_tree_rank(tree, RANK_BY_TOTAL);
    size_t drawn = 0;
    for (size_t i = 0; i < tree->captions.count && drawn < MAX_NODES; i++) {
        if (amount_is_small(tree->captions.items[ranked[i]].total, tree->total, graph->options))
            continue;
        write_node(graph, ranked[i]);
        graph->is_drawn[ranked[i]] = true;
        drawn++;
    }
    return tree->captions.count - drawn;
}

static size_t write_edges(const struct graph *graph)
{
    AUTO_VECTOR call_edges edges = call_tree_edges(graph->tree);
    size_t drawn = 0, left_out = 0;
    vector_each (edge, &edges) {
        if (edge->caller == NO_INDEX)
            continue;
        if (drawn == MAX_EDGES || !graph->is_drawn[edge->caller] ||
            !graph->is_drawn[edge->callee]) {
            left_out++;
            continue;
        }
        fprintf(graph->out, "  n%" PRIu32 " -> n%" PRIu32 " [label=\" %s\", penwidth=%.2f];\n",
                edge->caller, edge->callee,
                text_grouped(amount_shown(edge->total, graph->options)).text,
                0.5 + 4.5 * amount_percent(edge->total, graph->tree->total) / 100);
        drawn++;
    }
    return left_out;
}

static struct error *write_dot(const struct profile *profile, const struct format_options *options,
                               FILE *out)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, options);
    AUTO_FREE bool *is_drawn = allocate(tree->captions.count, sizeof *is_drawn);
    const struct graph graph = {profile, options, tree, is_drawn, out};
    fputs("digraph profile {\n"
          "  graph [fontname=\"sans-serif\", labelloc=t, nslimit=2, mclimit=0.5];\n"
          "  node [fontname=\"sans-serif\", shape=box, style=filled];\n"
          "  edge [fontname=\"sans-serif\", fontsize=10];\n",
          out);
    size_t functions_left_out = write_nodes(&graph);
    size_t edges_left_out = write_edges(&graph);

    fputs("  label=\"", out);
    write_escaped(measure_title(profile), MAX_CAPTION, out);
    write_amount(&graph, "\\n", tree->total);
    if (functions_left_out || edges_left_out)
        fprintf(out, "\\nleft out: the smallest %zu functions and %zu edges", functions_left_out,
                edges_left_out);
    fputs("\";\n}\n", out);
    return NULL;
}

const struct format format_dot = {
    .name = "dot",
    .endings = {".dot"},
    .summary = "the call graph, for Graphviz",
    .omits_small = true,
    .write = write_dot,
};
