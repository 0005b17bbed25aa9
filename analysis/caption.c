#include "analysis/caption.h"

#include "analysis/short_name.h"
#include "profile/label.h"

#include <inttypes.h>

void caption_append_frame(struct buffer *out, const struct profile *profile, uint32_t frame,
                          const struct format_options *options)
{
    const struct frame *place = &profile->frames.items[frame];
    buffer_append_text(out, profile->functions.items[place->function].name);
    if (options->foreign_address && place->address)
        buffer_printf(out, " 0x%" PRIx64, place->address);
}

void caption_append_thread(struct buffer *out, const struct thread *thread)
{
    buffer_printf(out, "[thread %" PRId32 "%s%s]", thread->tid, *thread->name ? " " : "",
                  thread->name);
}

const char *caption_of_label(const struct profile *profile, uint32_t set, const char *key)
{
    const struct label *label = label_find(profile, set, key);
    if (!label || label->text)
        return label ? label->text : "none";
    const struct function *functions = profile->functions.items;
    uint32_t stack = label->stack;
    while (stack != NO_INDEX &&
           functions[profile_stack_function(profile, stack)].owner == OWNER_SYSTEM)
        stack = profile->stacks.items[stack].parent;
    return functions[profile_stack_function(profile, stack == NO_INDEX ? label->stack : stack)]
        .name;
}

void caption_append_place(struct buffer *out, const struct function *function)
{
    buffer_append_text(out, short_file_name(*function->module ? function->module : function->file));
    if (*function->module)
        return;
    if (function->line)
        buffer_printf(out, ":%" PRIu32, function->line);
}
