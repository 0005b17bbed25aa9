/* Folded stacks: "root;caller;leaf COUNT" on each line. */
#include "analysis/call_tree.h"
#include "analysis/caption.h"
#include "analysis/measure.h"
#include "profile/copy.h"
#include "report/folded_name.h"
#include "report/format.h"

#include <inttypes.h>

/* Functions that are written alike are one frame here, so that no stack has two lines. */
static struct profile *merge_by_text(const struct profile *profile,
                                     const struct format_options *options)
{
    AUTO_COPY struct profile_copy copy;
    copy_init(&copy, copy_description(profile), profile);
    AUTO_FREE uint32_t *frames = allocate(profile->frames.count, sizeof *frames);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        AUTO_BUFFER struct buffer name = {0};
        AUTO_BUFFER struct buffer written = {0};
        caption_append_frame(&name, profile, i, options);
        folded_name_write(&written, buffer_text(&name));
        frames[i] = profile_named_frame(copy.to, written.bytes, FUNCTION_LISP);
    }
    copy_with_frames(&copy, frames);
    return copy.to;
}

static bool is_written_as_is(const struct call_tree *tree)
{
    vector_each (caption, &tree->captions) {
        AUTO_BUFFER struct buffer written = {0};
        folded_name_write(&written, caption->text);
        if (caption->has_namesake || strcmp(written.bytes, caption->text) != 0)
            return false;
    }
    return true;
}

static void write_lines(const struct call_tree *tree, const struct format_options *options,
                        FILE *out)
{
    AUTO_BUFFER struct buffer line = {0};
    AUTO_FREE size_t *ends = allocate(tree->depth + 1, sizeof *ends);
    buffer_reserve(&line, 1);
    for (size_t i = 1; i < tree->nodes.count && !ferror(out); i++) {
        const struct call_node *node = &tree->nodes.items[i];
        buffer_resize(&line, ends[node->depth - 1]);
        buffer_append_text(&line, node->depth > 1 ? ";" : "");
        buffer_append_text(&line, tree->captions.items[node->caption].text);
        ends[node->depth] = line.size;
        uint64_t number = amount_shown(node->self, options);
        if (number) {
            fwrite(line.bytes, 1, line.size, out);
            fprintf(out, " %" PRIu64 "\n", number);
        }
    }
}

static struct error *write_folded(const struct profile *profile,
                                  const struct format_options *options, FILE *out)
{
    AUTO_CALL_TREE struct call_tree *tree = call_tree_create(profile, options);
    if (!is_written_as_is(tree)) {
        AUTO_PROFILE struct profile *merged = merge_by_text(profile, options);
        call_tree_destroy_indirect(&tree);
        tree = call_tree_create(merged, &(struct format_options){0});
    }
    const struct format_options shown = measure_true_to_shares(profile, options);
    write_lines(tree, &shown, out);
    return NULL;
}

const struct format format_folded = {
    .name = "folded",
    .endings = {".folded"},
    .summary = "one line for each stack, for flamegraph.pl and scripts",
    .write = write_folded,
};
