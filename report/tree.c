/* The format `tree`: the call tree, by indentation. */
#include "report/text_report.h"

#include <inttypes.h>

/* Deeper frames give their depth as a number, or the text would grow as the square of the depth. */
enum { MAX_INDENTED_DEPTH = 64 };

static struct error *write_tree(const struct profile *profile, const struct format_options *options,
                                FILE *out)
{
    AUTO_TEXT_REPORT struct text_report report = text_report_of(profile, options, out);
    const struct call_tree *tree = report.tree;
    text_report_heading(&report);
    text_report_titles(&report, "Function");
    for (uint32_t i = 1; i < tree->nodes.count && !ferror(out);) {
        const struct call_node *node = &tree->nodes.items[i];
        if (amount_is_small(node->total, tree->total, options)) {
            i = node->end;
            continue;
        }
        text_report_numbers(&report, node->self, node->total);
        fprintf(out, "%*s", 2 * (int)(MIN(node->depth, MAX_INDENTED_DEPTH) - 1), "");
        if (node->depth > MAX_INDENTED_DEPTH)
            text_print(out, options->colour, STYLE_FAINT, "[depth %" PRIu32 "] ", node->depth);
        text_report_caption(&report, node->caption, STYLE_PLAIN);
        fputc('\n', out);
        i++;
    }
    return NULL;
}

const struct format format_tree = {
    .name = "tree",
    .summary = "the call tree, indented",
    .audience = AUDIENCE_EITHER,
    .omits_small = true,
    .write = write_tree,
};
