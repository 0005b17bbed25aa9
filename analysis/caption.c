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

uint32_t caption_own_frame(const struct profile *profile, uint32_t stack)
{
    uint32_t found = NO_INDEX;
    for (enum owner best = OWNER_SYSTEM; stack != NO_INDEX && best != OWNER_USER;
         stack = profile->stacks.items[stack].parent) {
        const struct function *function = profile_function_at(profile, stack);
        if (function->owner > best && *function->holder) {
            best = function->owner;
            found = stack;
        }
    }
    return found;
}

const char *caption_of_label(const struct profile *profile, uint32_t set, const char *key)
{
    const struct label *label = label_find(profile, set, key);
    if (!label || label->text)
        return label ? label->text : "none";
    uint32_t stack = caption_own_frame(profile, label->stack);
    return stack == NO_INDEX ? profile_function_at(profile, label->stack)->name
                             : profile_function_at(profile, stack)->holder;
}

void caption_append_place(struct buffer *out, const struct function *function)
{
    buffer_append_text(out, short_file_name(*function->module ? function->module : function->file));
    if (*function->module)
        return;
    if (function->line)
        buffer_printf(out, ":%" PRIu32, function->line);
}
