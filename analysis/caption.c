#include "analysis/caption.h"

#include "util/text.h"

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

void caption_append_place(struct buffer *out, const struct function *function)
{
    buffer_append_text(out, text_base_name(*function->module ? function->module : function->file));
    if (*function->module)
        return;
    if (function->line)
        buffer_printf(out, ":%" PRIu32, function->line);
    if (function->form)
        buffer_printf(out, "#%" PRIu32, function->form);
}
