/* In SBCL the caller makes the frame; arch/x86_frame.h tells how. */
#include "symbols/sbcl/frames.h"

/* Whether the call that returns to LOCATION was one that made a frame for its callee. */
static bool made_callees_frame(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    if (!walk_view_code(walk, location, &code) || !code.offset)
        return false;
    code.offset--;
    return x86_is_calling(&code);
}

enum frame_step sbcl_step(struct walk *walk, const struct location *location)
{
    uint64_t *frame = &walk->registers.values[walk->fp];
    if (walk->was_forwarded && made_callees_frame(walk, location))
        stack_window_read(&walk->stack, *frame, frame);
    walk->was_forwarded = false;
    /* The glue through which C calls Lisp keeps a frame pointer, and its table is not to be
     * trusted. */
    bool is_glue = location->module && walk->callee && walk_is_lisp_frame(walk->callee);
    return is_glue ? walk_step_without_rule(walk, location) : walk_step(walk, location);
}

/* With no copy of the stack, all that can be done is to leave out what is known to be stale. */
size_t sbcl_step_in_chain(struct walk *walk, size_t index)
{
    size_t next = walk_step_in_chain(walk, index);
    const struct location *location = *vector_last(&walk->result->frames);
    struct code_view code;
    if (next != 1 || !walk_is_lisp_frame(location) || !walk_view_code(walk, location, &code))
        return next;
    if (x86_is_entering(&code))
        vector_push(&walk->result->frames, NULL);
    return next + (x86_is_entering(&code) || x86_is_calling(&code));
}
