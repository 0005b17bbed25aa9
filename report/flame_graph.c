#include "report/flame_graph.h"

#include "util/embed.h"
#include "util/markup.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

EMBED(flame_graph_script, "report/flame_graph.joined");

/* In pixels. The script reads what it needs of these from the element. */
enum { WIDTH = 1200, MARGIN = 10, ROW = 16, HEADER = 64, FOOTER = 54 };
enum { CAPTION_INDENT = 3, SEARCH_WIDTH = 220, NARROW = 3 };
#define CHARACTER_WIDTH 7.3

enum { MAX_HEADING = 110 };

static const char style[] =
    ".flame-graph text{font:12px monospace;fill:#000;white-space:pre}"
    ".flame-graph .title{font:bold 16px sans-serif}"
    ".flame-graph .box,.flame-graph .reset{cursor:pointer}"
    ".flame-graph .box:hover rect{stroke:#000;stroke-width:.5}"
    ".flame-graph .outer rect{opacity:.5}"
    ".flame-graph .match rect{fill:#f08cf0}"
    ".flame-graph .reset{text-decoration:underline}"
    ".flame-graph .hidden{display:none}"
    ".flame-graph input{box-sizing:border-box;width:100%;height:100%;font:12px sans-serif}";

static void write_escaped(const char *text, FILE *out)
{
    AUTO_BUFFER struct buffer markup = {0};
    markup_append_text(&markup, text);
    fputs(buffer_text(&markup), out);
}

static void write_shortened(const char *text, size_t limit, FILE *out)
{
    AUTO_BUFFER struct buffer shortened = {0};
    text_append_shortened(&shortened, text, limit);
    write_escaped(buffer_text(&shortened), out);
}

static double share_of(const struct call_tree *tree, uint32_t node)
{
    return node ? amount_percent(tree->nodes.items[node].total, tree->total) / 100 : 1;
}

struct box {
    uint32_t node;
    double start, share; /* as fractions of the whole width */
};

typedef VECTOR(struct box) box_vector;

static int compare_nodes(const void *a, const void *b)
{
    return COMPARE(((const struct box *)a)->node, ((const struct box *)b)->node);
}

/* A parent is no narrower than its children and has a lower number, so it comes before them. */
static int compare_widths(const void *a, const void *b)
{
    int order = COMPARE(((const struct box *)b)->share, ((const struct box *)a)->share);
    return order ? order : compare_nodes(a, b);
}

static box_vector lay_out(const struct call_tree *tree)
{
    box_vector boxes = {0};
    AUTO_FREE double *next_start = allocate(tree->depth + 2, sizeof *next_start);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t depth = tree->nodes.items[node].depth;
        struct box box = {node, next_start[depth], share_of(tree, node)};
        next_start[depth] += box.share;
        next_start[depth + 1] = box.start;
        vector_push(&boxes, box);
    }
    if (boxes.count > FLAME_GRAPH_MAX_BOXES) {
        vector_sort(&boxes, compare_widths);
        boxes.count = FLAME_GRAPH_MAX_BOXES;
        vector_sort(&boxes, compare_nodes);
    }
    return boxes;
}

/* Where the boxes go, and the texts that the narrow ones share. */
struct sheet {
    const struct flame_graph *graph;
    uint64_t base;
    struct string_set texts;
    FILE *out;
};

/* A search ignores case. This is empty if NAME, which is shown, says it all. */
static char *name_to_search(const char *full_name, const char *name)
{
    char *searched = copy_string(strcmp(full_name, name) ? full_name : "");
    for (char *at = searched; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return searched;
}

static uint32_t index_of_text(struct sheet *sheet, const char *text)
{
    return string_set_index(&sheet->texts, text, strlen(text));
}

/*
 * For the script, data-place holds the depth, the share, the length of the name and the index of
 * the name to search. Most boxes are too narrow to point at until the script zooms. Each of those
 * is one stroke, with its depth and the indexes of its share, details and both names, from which
 * the script makes a whole box.
 */
static void write_box(struct sheet *sheet, const struct box *box)
{
    const struct flame_graph *graph = sheet->graph;
    FILE *out = sheet->out;
    const struct call_node *node = &graph->tree->nodes.items[box->node];
    const char *full_name = box->node ? graph->tree->captions.items[node->caption].text : "all";
    const char *name = box->node && graph->names ? graph->names[node->caption] : full_name;
    AUTO_FREE char *lower = name_to_search(full_name, name);
    uint32_t searched = index_of_text(sheet, lower);
    AUTO_BUFFER struct buffer details = {0};
    uint32_t colour = graph->describe(graph->context, box->node, &details);
    AUTO_FREE char *share = format_string("%.9g", box->share);
    double x = MARGIN + box->start * (WIDTH - 2 * MARGIN);
    double width = box->share * (WIDTH - 2 * MARGIN);
    uint64_t y = sheet->base - (uint64_t)node->depth * ROW;
    if (width < NARROW) {
        uint32_t indexes[3];
        const char *texts[] = {share, buffer_text(&details), name};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            indexes[i] = index_of_text(sheet, texts[i]);
        fprintf(out,
                "<path d=\"M%.2f %" PRIu64 ".5h%.2f\" stroke=\"#%06" PRIx32 "\" data-of=\"%" PRIu32
                " %" PRIu32 " %" PRIu32 " %" PRIu32 " %" PRIu32 "\"/>",
                x, y + ROW / 2 - 1, width, colour, node->depth, indexes[0], indexes[1], indexes[2],
                searched);
        return;
    }

    fprintf(out, "\n<g class=\"box\" data-place=\"%" PRIu32 " %s %zu %" PRIu32 "\"><title>",
            node->depth, share, text_length(name), searched);
    write_escaped(name, out);
    fputs(" (", out);
    write_escaped(buffer_text(&details), out);
    fprintf(out,
            ")</title><rect x=\"%.2f\" y=\"%" PRIu64 "\" width=\"%.2f\" height=\"%d\" "
            "fill=\"#%06" PRIx32 "\"/><text x=\"%.2f\" y=\"%" PRIu64 "\">",
            x, y, width, ROW - 1, colour, x + CAPTION_INDENT, y + ROW - 5);
    double room = (width - 2 * CAPTION_INDENT) / CHARACTER_WIDTH;
    if (room >= 3)
        write_shortened(name, (size_t)room, out);
    fputs("</text></g>", out);
}

static void write_header(const struct flame_graph *graph, size_t left_out, FILE *out)
{
    fprintf(out, "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            style);
    fprintf(out, "<text class=\"title\" x=\"%d\" y=\"24\">", MARGIN);
    write_shortened(graph->title, MAX_HEADING, out);
    fprintf(out, "</text>\n<text x=\"%d\" y=\"46\">", MARGIN);
    if (left_out)
        fprintf(out, "The %s narrowest boxes are left out. ", text_grouped(left_out).text);
    write_shortened(graph->subtitle, MAX_HEADING, out);
    fputs("</text>\n", out);
}

/* They stand beside the root, where the reader of a tall graph is. */
static void write_controls(uint64_t top, FILE *out)
{
    int search_x = WIDTH - MARGIN - SEARCH_WIDTH;
    fprintf(out,
            "<g transform=\"translate(0 %" PRIu64 ")\">\n"
            "<text class=\"details\" x=\"%d\" y=\"16\"></text>\n"
            "<text class=\"reset hidden\" x=\"%d\" y=\"39\">Reset zoom</text>\n"
            "<text class=\"matched\" x=\"%d\" y=\"39\" text-anchor=\"end\"></text>\n"
            "<foreignObject class=\"hidden\" x=\"%d\" y=\"24\" width=\"%d\" height=\"22\">"
            "<input xmlns=\"http://www.w3.org/1999/xhtml\" type=\"search\" aria-label=\"Search\" "
            "placeholder=\"Search\"/></foreignObject>\n</g>\n",
            top, MARGIN, MARGIN, search_x - MARGIN, search_x, SEARCH_WIDTH);
}

void flame_graph_write(const struct flame_graph *graph, FILE *out)
{
    AUTO_VECTOR box_vector boxes = lay_out(graph->tree);
    uint64_t depth = 0;
    vector_each (box, &boxes)
        depth = MAX(depth, graph->tree->nodes.items[box->node].depth);
    uint64_t base = HEADER + depth * ROW;
    uint64_t height = base + ROW + FOOTER;

    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"flame-graph\" width=\"%d\" "
            "height=\"%" PRIu64 "\" viewBox=\"0 0 %d %" PRIu64
            "\" data-metrics=\"%d %d %.1f %d\">\n",
            WIDTH, height, WIDTH, height, MARGIN, CAPTION_INDENT, CHARACTER_WIDTH, ROW);
    write_header(graph, graph->tree->nodes.count - boxes.count, out);
    /* For each title, a browser searches the children of the root, so these must be few. */
    fprintf(out, "<g class=\"boxes\" stroke-width=\"%d\">", ROW - 1);
    struct sheet sheet = {graph, base, .out = out};
    vector_each (box, &boxes)
        write_box(&sheet, box);
    fputs("</g>\n<metadata>", out);
    vector_each (text, &sheet.texts.strings) {
        write_escaped(*text, out);
        fputc('\n', out);
    }
    fputs("</metadata>\n", out);
    string_set_deinit(&sheet.texts);
    write_controls(base + ROW, out);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_graph_script);
}
