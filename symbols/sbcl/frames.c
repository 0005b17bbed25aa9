/* In SBCL the caller makes the frame; arch/x86_frame.h tells how. */
#include "symbols/sbcl/frames.h"

#include "symbols/sbcl/layout.h"
#include "util/text.h"

#include <string.h>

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

/* Keeps the words of the frame that point to structures. One of them is the lock. */
static void note_locks(struct walk *walk)
{
    const struct registers *registers = &walk->registers;
    uint64_t *locks = walk->result->locks, word;
    size_t count = 0;
    while (count < MOST_LOCK_WORDS && locks[count])
        count++;
    for (uint64_t at = registers->values[walk->fp] - STACK_WORD;
         count < MOST_LOCK_WORDS && at >= registers->values[walk->sp] &&
         stack_window_read(&walk->stack, at, &word);
         at -= STACK_WORD)
        if (word % OBJECT_ALIGNMENT == LOWTAG_INSTANCE && (!count || locks[count - 1] != word))
            locks[count++] = word;
}

/* Returns the body that the frame was given to run, if that is sure and it is no closure. */
static const struct location *find_body(const struct walk *walk)
{
    enum { ENTRY_OFFSET = 2 * STACK_WORD };
    const struct location *body = NULL;
    uint64_t word, header;
    for (uint64_t at = walk->registers.values[walk->fp] - STACK_WORD;
         at >= walk->registers.values[walk->sp] && stack_window_read(&walk->stack, at, &word);
         at -= STACK_WORD) {
        if (word % OBJECT_ALIGNMENT != LOWTAG_FUNCTION)
            continue;
        if (stack_window_read(&walk->stack, word - LOWTAG_FUNCTION, &header))
            return NULL;
        const struct location *found =
            walk_locate(walk, word - LOWTAG_FUNCTION + ENTRY_OFFSET, false);
        if (found->kind != LOCATION_CODE ||
            !text_starts_with(found->function->name, "(COMMON-LISP:FLET SB-THREAD::WITH-"))
            continue;
        if (body && body != found)
            return NULL;
        body = found;
    }
    return body;
}

static bool are_of_one_form(const struct code_function *one, const struct code_function *other)
{
    return strcmp(one->file ?: "", other->file ?: "") == 0 &&
           one->place.toplevel == other->place.toplevel;
}

/*
 * A function that ends with WITH-MUTEX may have left the stack by a tail call, and its caller would
 * be blamed for the wait. The body, which is part of that function, then stands in for it.
 */
static enum frame_step leave_waiting_guard(struct walk *walk, const struct location *location)
{
    const struct location *body = find_body(walk);
    enum frame_step outcome = walk_step(walk, location);
    if (!body || outcome != STEP_CALLER)
        return outcome;
    const struct location *caller = walk_locate(walk, walk->registers.pc, true);
    if (caller->kind == LOCATION_CODE && !are_of_one_form(caller->function, body->function))
        vector_push(&walk->result->frames, body);
    return outcome;
}

enum frame_step sbcl_step(struct walk *walk, const struct location *location)
{
    uint64_t *frame = &walk->registers.values[walk->fp];
    if (walk->was_forwarded && made_callees_frame(walk, location))
        stack_window_read(&walk->stack, *frame, frame);
    walk->was_forwarded = false;
    if (leave_stub(walk, location))
        return STEP_CALLER;
    bool is_guard = location->landmark == LANDMARK_GUARD, is_waiting = walk->is_locking;
    walk->is_locking = location->landmark == LANDMARK_LOCKING || (is_waiting && !is_guard);
    if (is_guard && walk->is_return && registers_have(&walk->registers, walk->fp)) {
        if (is_waiting)
            return leave_waiting_guard(walk, location);
        note_locks(walk);
    }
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
