/* SBCL's steps on x86-64. The caller makes the frame; arch/x86_frame.h tells how. */
#include "arch/x86_frame.h"
#include "symbols/sbcl/steps.h"

/* Whether the call that returns to LOCATION was one that made a frame for its callee. */
static bool made_callees_frame(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    if (!walk_view_code(walk, location, &code) || !code.offset)
        return false;
    code.offset--;
    return x86_is_calling(&code);
}

/* Old runtimes call the C library through stubs of one jump, which have no unwind table. */
static bool leave_stub(struct walk *walk, const struct location *location)
{
    struct code_view code;
    uint64_t *top = &walk->registers.values[walk->sp], pc;
    if (!location->module || location->rule || walk->is_return ||
        !walk_view_code(walk, location, &code) || !x86_is_jump(&code) ||
        !stack_window_read(&walk->stack, *top, &pc) ||
        walk_locate(walk, pc, true)->kind != LOCATION_CODE)
        return false;
    walk->registers.pc = pc;
    *top += STACK_WORD;
    return true;
}

/*
 * A non-local exit moves the frame pointer outwards as it goes, so the return address on top of the
 * stack soon belongs to no frame. Like a tail call, the exit takes the place of the function that
 * it is leaving. Once it has arrived, the unwind block in RAX says whose frame this is.
 */
static enum frame_step leave_exit(struct walk *walk)
{
    enum { BLOCK_FRAME = STACK_WORD, BLOCK_ENTRY = 2 * STACK_WORD };
    struct registers *registers = &walk->registers;
    uint64_t block = registers->values[X86_64_RAX], frame, entry;
    if (!registers_have(registers, X86_64_RAX) ||
        !stack_window_read(&walk->stack, block + BLOCK_FRAME, &frame) ||
        frame != registers->values[walk->fp] ||
        !stack_window_read(&walk->stack, block + BLOCK_ENTRY, &entry) ||
        !walk_is_lisp_frame(walk_locate(walk, entry, false)))
        return walk_step_by_frame_pointer(walk);
    registers->pc = entry + 1; /* as a return address, it names the instruction before it */
    return STEP_CALLER;
}

static bool is_ordinary(const struct location *location)
{
    return location->landmark == LANDMARK_NONE && walk_is_lisp_frame(location);
}

/*
 * Nearly every frame is of a Lisp function that waits for its callee, and so is settled. This adds
 * a whole run of them, just as single steps would, and leaves any doubt to the last step.
 */
static enum frame_step leave_ordinary_frames(struct walk *walk)
{
    const struct stack_window stack = walk->stack;
    uint64_t frame = walk->registers.values[walk->fp], next, pc;
    while (frame % STACK_WORD == 0 && stack_window_read(&stack, frame, &next) && next > frame &&
           stack_window_read(&stack, frame + STACK_WORD, &pc) && pc) {
        const struct location *caller = walk_locate(walk, pc, true);
        if (!is_ordinary(caller))
            break;
        vector_push(&walk->result->frames, caller);
        walk->registers.known = 0;
        registers_set(&walk->registers, walk->sp, frame + 2 * STACK_WORD);
        registers_set(&walk->registers, walk->fp, next);
        frame = next;
    }
    return walk_step_by_frame_pointer(walk);
}

static bool find_variables(const struct walk *walk, struct frame_variables *variables)
{
    uint64_t frame = walk->registers.values[walk->fp], top = walk->registers.values[walk->sp];
    *variables = (struct frame_variables){&walk->stack, frame - STACK_WORD, -STACK_WORD,
                                          (frame - MIN(frame, top)) / STACK_WORD};
    return registers_have(&walk->registers, walk->fp) && !walk->was_forwarded;
}

static enum frame_step step(struct walk *walk, const struct location *location)
{
    uint64_t *frame = &walk->registers.values[walk->fp];
    if (walk->was_forwarded && made_callees_frame(walk, location))
        stack_window_read(&walk->stack, *frame, frame);
    walk->was_forwarded = false;
    if (leave_stub(walk, location))
        return STEP_CALLER;
    if (location->landmark == LANDMARK_EXIT)
        return leave_exit(walk);
    if (walk->is_return && is_ordinary(location) && registers_have(&walk->registers, walk->fp))
        return leave_ordinary_frames(walk);
    /* The glue through which C calls Lisp keeps a frame pointer, and its table is not to be
     * trusted. */
    bool is_glue = location->module && walk->callee && walk_is_lisp_frame(walk->callee);
    return is_glue ? walk_step_without_rule(walk, location) : walk_step(walk, location);
}

/* With no copy of the stack, all that can be done is to leave out what is known to be stale. */
static size_t step_in_chain(struct walk *walk, size_t index)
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

const struct sbcl_steps sbcl_x86_steps = {step, step_in_chain, find_variables};
