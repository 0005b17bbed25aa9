/* The svg format: a flame graph, coloured by the kind of each function. */
#include "analysis/measure.h"
#include "report/flame_graph.h"
#include "report/format.h"

enum { PLAIN_COLOUR = 0xc8c8c8, LIBRARY_COLOUR = 0xdcaab4, SYSTEM_COLOUR = 0xe6cd82, SHADES = 24 };

static const uint32_t colours[FUNCTION_KINDS] = {
    [FUNCTION_LISP] = 0xe69650,   [FUNCTION_FOREIGN] = 0x87b4dc,     [FUNCTION_GC] = 0x8cc88c,
    [FUNCTION_KERNEL] = 0xb4a5d7, [FUNCTION_UNKNOWN] = PLAIN_COLOUR,
};

struct drawing {
    const struct profile *profile;
    const struct format_options *options;
    const struct call_tree *tree;
};

/* The shade follows the name, so that neighbours differ and a function always looks the same. */
static uint32_t colour_of(const struct function *function)
{
    uint32_t colour = colours[function->kind];
    if (function->kind == FUNCTION_LISP && function->owner != OWNER_USER)
        colour = function->role                     ? SYSTEM_COLOUR
                 : function->owner == OWNER_LIBRARY ? LIBRARY_COLOUR
                                                    : colour;
    uint32_t shade = hash_bytes(function->name, strlen(function->name)) % SHADES;
    return colour + shade * 0x010101;
}

static uint32_t describe(const void *context, uint32_t index, struct buffer *details)
{
    const struct drawing *drawing = context;
    const struct call_tree *tree = drawing->tree;
    const struct call_node *node = &tree->nodes.items[index];
    measure_append(details, drawing->profile, drawing->options, node->total, tree->total);
    const struct function *functions = drawing->profile->functions.items;
    return index ? colour_of(&functions[tree->captions.items[node->caption].function])
                 : PLAIN_COLOUR;
}

/* By caption, ending with NULL. A caption is its function's name, perhaps with an address after it.
 */
static char **short_captions(const struct profile *profile, const struct call_tree *tree)
{
    char **names = allocate(tree->captions.count + 1, sizeof *names);
    vector_each (caption, &tree->captions) {
        const struct function *function = &profile->functions.items[caption->function];
        names[caption - tree->captions.items] =
            format_string("%s%s", function->short_name, caption->text + strlen(function->name));
    }
    return names;
}

static struct error *write_svg(const struct profile *profile, const struct format_options *options,
                               FILE *out)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, options);
    AUTO_FREE char *subtitle = format_string(
        "%s. Orange: your Lisp; pink: libraries; yellow: the system; blue: foreign; green: GC; "
        "violet: kernel",
        measure_event(profile)->name);
    AUTO_FREE char **names = options->short_names ? short_captions(profile, tree) : NULL;
    const struct flame_graph graph = {
        .tree = tree,
        .names = names,
        .title = measure_title(profile),
        .subtitle = subtitle,
        .describe = describe,
        .context = &(struct drawing){profile, options, tree},
    };
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    flame_graph_write(&graph, out);
    for (char **name = names; name && *name; name++)
        free(*name);
    return NULL;
}

const struct format format_svg = {
    .name = "svg",
    .endings = {".svg"},
    .summary = "a flame graph with zoom and search",
    .audience = AUDIENCE_PEOPLE,
    .write = write_svg,
};
