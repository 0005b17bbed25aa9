/* A comparison as one HTML file: the table, and each profile's flame graph coloured by change. */
#include "report/diff_report.h"
#include "report/flame_graph.h"
#include "util/markup.h"

#include <math.h>

enum { UNCHANGED_COLOUR = 0xdcdcdc, FULL_COLOUR_PERCENT = 100 };

#define MIN_DRAWN_PERCENT 0.5

static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<link rel=\"icon\" href=\"data:,\">\n"
    "<title>lisp-perf diff</title>\n<style>\n"
    "body { font: 14px system-ui, sans-serif; margin: 1em; color: #111; background: #fff }\n"
    "p { margin: 0.2em 0 }\n"
    "body > svg { display: block; margin: 1em 0; max-width: 100% }\n"
    "table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 0.15em 0.6em; text-align: right; white-space: nowrap }\n"
    "tr > :last-child { text-align: left; white-space: pre-wrap; overflow-wrap: anywhere }\n"
    ".grew { background: #ffd6d6 }\n.shrank { background: #d6e4ff }\n"
    "</style>\n<h1>lisp-perf diff</h1>\n";

struct drawing {
    const struct diff *diff;
    int side;
    const struct call_tree *tree;
    uint32_t *twins; /* each node's counterpart in the other tree, or NO_INDEX */
};

/* Returns TREE without its slivers, whose height would push the rest off the screen. */
static struct call_tree without_slivers(const struct call_tree *tree,
                                        const struct format_options *options)
{
    struct format_options minimums = *options;
    minimums.min_percent = fmax(minimums.min_percent, MIN_DRAWN_PERCENT);
    struct call_tree kept = *tree; /* it shares the captions */
    memset(&kept.nodes, 0, sizeof kept.nodes);
    kept.depth = 0;
    AUTO_FREE uint32_t *positions = allocate(tree->nodes.count + 1, sizeof *positions);
    for (uint32_t i = 0, resume = 0; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        if (i && i >= resume && amount_is_small(node->total, tree->total, &minimums))
            resume = node->end;
        if (i >= resume)
            vector_push(&kept.nodes, *node);
        positions[i + 1] = (uint32_t)kept.nodes.count;
    }
    vector_each (node, &kept.nodes) {
        node->parent = node->depth ? positions[node->parent] : NO_INDEX;
        node->end = positions[node->end];
        kept.depth = MAX(kept.depth, node->depth);
    }
    return kept;
}

static uint32_t *find_twins(const struct diff *diff, int side, const struct call_tree *tree)
{
    const struct call_tree *other = diff->trees[!side];
    CLEANUP(word_map_deinit) struct word_map children = {0}; /* (parent, row) -> node */
    for (uint32_t i = 1; i < other->nodes.count; i++) {
        const struct call_node *node = &other->nodes.items[i];
        uint64_t key = (uint64_t)node->parent << 32 | diff->caption_rows[!side][node->caption];
        word_map_put(&children, key)->number = i;
    }
    uint32_t *twins = allocate(tree->nodes.count, sizeof *twins);
    for (uint32_t i = 1; i < tree->nodes.count; i++) {
        const struct call_node *node = &tree->nodes.items[i];
        uint64_t key =
            (uint64_t)twins[node->parent] << 32 | diff->caption_rows[side][node->caption];
        const union word *twin = word_map_find(&children, key);
        twins[i] = twin ? (uint32_t)twin->number : NO_INDEX;
    }
    return twins;
}

/* Red for growth and blue for the opposite, deeper for more. */
static uint32_t colour_of(const struct change *change)
{
    if (!change_matters(change))
        return UNCHANGED_COLOUR;
    uint32_t pale = 0xc8 - (uint32_t)(0x50 * fmin(fabs(change->percent) / FULL_COLOUR_PERCENT, 1));
    return change->verdict == VERDICT_MORE ? 0xff0000 + pale * 0x000101
                                           : 0x0000ff + pale * 0x010100;
}

static uint32_t describe(const void *context, uint32_t node, struct buffer *details)
{
    const struct drawing *drawing = context;
    const struct diff *diff = drawing->diff;
    struct amount amounts[SIDE_COUNT] = {{0}};
    amounts[drawing->side] = drawing->tree->nodes.items[node].total;
    if (drawing->twins[node] != NO_INDEX)
        amounts[!drawing->side] =
            diff->trees[!drawing->side]->nodes.items[drawing->twins[node]].total;
    struct change change = diff_judge(diff, amounts[BEFORE], amounts[AFTER]);
    struct diff_cells cells = diff_cells_of(diff, &change, true);
    buffer_printf(details, "%s to %s, net %s, share %s to %s: %s", cells.text[COLUMN_BEFORE],
                  cells.text[COLUMN_AFTER], cells.text[COLUMN_NET], cells.text[COLUMN_SHARE_BEFORE],
                  cells.text[COLUMN_SHARE_AFTER], cells.text[COLUMN_VERDICT]);
    return colour_of(&change);
}

static void write_graph(const struct diff *diff, const struct format_options *options, int side,
                        FILE *out)
{
    struct call_tree tree = without_slivers(diff->trees[side], options);
    AUTO_FREE uint32_t *twins = find_twins(diff, side, &tree);
    const struct flame_graph graph = {
        .tree = &tree,
        .title = side == AFTER ? "After: what has changed" : "Before: what will change",
        .subtitle = "Red: grew; blue: shrank; grey: within noise, or too small to matter. Under "
                    "0.5% is not drawn",
        .describe = describe,
        .context = &(struct drawing){diff, side, &tree, twins},
    };
    flame_graph_write(&graph, out);
    vector_deinit(&tree.nodes);
}

static void write_element(const char *tag, const char *text, FILE *out)
{
    AUTO_BUFFER struct buffer escaped = {0};
    markup_append_text(&escaped, text);
    fprintf(out, "<%s>%s</%s>", tag, buffer_text(&escaped), tag);
}

static void write_row(const char *class, const char *tag, const struct diff_cells *cells,
                      const char *name, FILE *out)
{
    fprintf(out, "<tr class=\"%s\">", class);
    for (int column = 0; column < COLUMN_COUNT; column++)
        write_element(tag, cells->text[column], out);
    write_element(tag, name, out);
    fputs("</tr>\n", out);
}

/* Writes the table of the rows that ARE_FLAGGED, or of the others, if there are any. */
static void write_table(const struct diff *diff, const struct format_options *options,
                        bool are_flagged, FILE *out)
{
    size_t written = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[diff->order[i]];
        if ((row->flagged != NULL) != are_flagged || !diff_shows_row(diff, row, options))
            continue;
        if (!written++) {
            fputs("<table>\n", out);
            write_row("titles", "th", &diff_titles, "Function", out);
        }
        struct diff_cells cells = diff_row_cells(diff, row);
        const char *class = !row->flagged                           ? "same"
                            : row->flagged->verdict == VERDICT_MORE ? "grew"
                                                                    : "shrank";
        write_row(class, "td", &cells, row->name, out);
    }
    fputs(written ? "</table>\n" : "", out);
}

void diff_write_page(const struct diff *diff, const struct format_options *options, FILE *out)
{
    fputs(page_start, out);
    for (int i = 0; i < DIFF_HEADING_LINES; i++) {
        AUTO_BUFFER struct buffer line = {0};
        diff_append_heading(&line, diff, i);
        write_element("p", buffer_text(&line), out);
        fputc('\n', out);
    }
    write_table(diff, options, true, out);
    write_graph(diff, options, AFTER, out);
    write_graph(diff, options, BEFORE, out);
    write_table(diff, options, false, out);
    fputs("</html>\n", out);
}
