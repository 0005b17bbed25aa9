#include "symbols/unwind/unwind.h"

/* More than a copy of the stack can hold, so it only ends a loop. */
enum { MAX_FRAMES = 16384 };

/* A jump on the way from a caller to its callee belongs to the call, and a barrier to its store. */
static bool belongs_to_caller(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    return location->landmark == LANDMARK_BARRIER ||
           (!walk->is_return && location->kind == LOCATION_UNNAMED &&
            walk_view_code(walk, location, &code) && walk->processor->is_jump(&code));
}

/* Returns the index in the kernel's chain of the return address in FRAME; 0 if it is not there. */
static size_t chain_index_of(const struct unwind_input *input, unsigned fp, uint64_t frame)
{
    if (!registers_have(input->registers, fp) || input->chain_is_branches)
        return 0;
    uint64_t at = input->registers->values[fp];
    for (size_t index = 1; index < input->chain_count; index++) {
        if (at == frame)
            return index;
        if (!stack_window_read(&input->stack, at, &at))
            break;
    }
    return 0;
}

static size_t step_in_chain(struct walk *walk, size_t index)
{
    bool is_own = walk->lisp && walk->lisp->step_in_chain && !walk->input->chain_is_branches;
    return is_own ? walk->lisp->step_in_chain(walk, index) : walk_step_in_chain(walk, index);
}

/* Whether the frame pointer is still that of a caller, whom the kernel's chain then leaves out. */
static bool is_frameless(const struct walk *walk, const struct location *location)
{
    const struct frame_rule *rule = location->rule;
    return rule && rule->cfa.kind == RECOVER_REGISTER && rule->cfa.source != walk->fp;
}

/* Goes on from LAST along the kernel's chain, which is exact only while the frames are Lisp's. */
static void join_chain(struct walk *walk, const struct location *last)
{
    const struct unwind_input *input = walk->input;
    struct unwound *result = walk->result;
    size_t first_frame = result->frames.count;
    size_t index = chain_index_of(input, walk->fp, walk->registers.values[walk->fp]);
    while (index && index < input->chain_count &&
           walk_locate(walk, input->chain[index], true)->kind != LOCATION_NOWHERE) {
        if (result->frames.count == first_frame && is_frameless(walk, last))
            vector_push(&result->frames, NULL);
        index = step_in_chain(walk, index);
    }
    result->wants_more_stack = result->is_truncated;
    for (size_t i = first_frame; i < result->frames.count; i++)
        result->wants_more_stack |=
            !result->frames.items[i] || !walk_is_lisp_frame(result->frames.items[i]);
}

/* Keeps `stack_used` at the last frame for which the kernel's chain would not have done. */
static void note_stack_use(struct walk *walk, const struct location *location)
{
    const struct unwind_input *input = walk->input;
    bool is_in_chain = !input->chain_is_full || walk->result->frames.count + 2 < input->chain_count;
    uint64_t used = walk->registers.values[walk->sp] - input->stack.start;
    /* A stack pointer far outside the copy is astray, and a larger copy would not help. */
    if ((!walk->is_return || !walk_is_lisp_frame(location) || !is_in_chain) &&
        registers_have(&walk->registers, walk->sp) && used <= UINT16_MAX)
        walk->result->stack_used = MAX(walk->result->stack_used, used);
}

static void unwind_stack(struct walk *walk)
{
    struct unwound *result = walk->result;
    struct registers *registers = &walk->registers;
    bool has_own_step = walk->lisp && walk->lisp->step;
    result->is_truncated = true;
    while (result->frames.count < MAX_FRAMES) {
        uint64_t pc = registers->pc;
        const struct location *location = walk_locate(walk, pc, walk->is_return);
        if (location->kind == LOCATION_NOWHERE && walk->is_return)
            return;
        vector_push(&result->frames, location);
        enum frame_step outcome = location->landmark == LANDMARK_ROOT ? STEP_OUTERMOST
                                  : has_own_step ? walk->lisp->step(walk, location)
                                                 : walk_step(walk, location);
        walk->callee = location;
        if (outcome == STEP_CALLER && belongs_to_caller(walk, location))
            result->frames.count--;
        /* A handler "returns" to the very start of the signal trampoline. */
        if (outcome == STEP_INTERRUPTED && location->module && *vector_last(&result->frames))
            *vector_last(&result->frames) = walk_locate(walk, pc, false);
        note_stack_use(walk, location);

        if (outcome == STEP_OUTERMOST || (outcome == STEP_CALLER && !registers->pc)) {
            result->is_truncated = false;
            result->top = registers->values[walk->sp];
            return;
        }
        if (outcome == STEP_BEYOND_WINDOW) {
            result->wants_more_stack = true;
            if (registers_have(registers, walk->fp))
                join_chain(walk, location);
        }
        if (outcome != STEP_CALLER && outcome != STEP_INTERRUPTED)
            return;
        walk->is_return = outcome == STEP_CALLER;
    }
}

/*
 * The kernel's copy is empty if the stack pointer is in a page that has never been used. Its chain
 * is then as good as a walk for Lisp code, but not for a library's: that may keep no frame pointer,
 * and a new thread still has its parent's.
 */
static bool can_walk(const struct walk *walk)
{
    const struct unwind_input *input = walk->input;
    if (!input->registers || input->machine == MACHINE_OTHER)
        return false;
    if (input->stack.size || !input->stack.start)
        return input->stack.size > 0;
    const struct location *sampled = walk_locate(walk, input->registers->pc, false);
    return sampled->rule || sampled->module || walk->processor->has_link_register;
}

void unwind(const struct unwind_input *input, struct unwound *result)
{
    *result = (struct unwound){.frames = {result->frames.items, 0, result->frames.capacity}};
    struct walk walk = {
        .input = input,
        .result = result,
        .processor = processor_of(input->machine),
        .lisp = process_names_lisp(known_process_names(input->process)),
        .time = input->second_stack ? MIN(input->time, input->second_stack->time) : input->time,
        .stack = input->stack,
        .fp = processor_of(input->machine)->frame_pointer,
        .sp = processor_of(input->machine)->stack_pointer,
    };
    if (can_walk(&walk)) {
        walk.registers = *input->registers;
        unwind_stack(&walk);
        result->wants_more_stack &= input->stack.size > 0;
        return;
    }
    result->is_truncated = input->chain_is_full;
    for (size_t index = 0; index < input->chain_count;)
        index = step_in_chain(&walk, index);
}
