#include "symbols/unwind/walk.h"

#include "arch/x86_frame.h"

enum { MAX_SEARCHED_WORDS = 512, CHECKED_LINKS = 4 };

bool walk_view_code(const struct walk *walk, const struct location *location,
                    struct code_view *code)
{
    *code = (struct code_view){
        .bytes = location->bytes,
        .size = location->byte_count,
        .offset = location->byte_offset,
        .caller_makes_frame = walk->lisp && walk->lisp->caller_makes_frame && !location->module,
        .is_routine = location->function ? location->function->is_routine
                                         : location->kind == LOCATION_UNNAMED,
    };
    return location->bytes && walk->input->machine != MACHINE_OTHER;
}

bool walk_read_second(struct walk *walk, uint64_t address, uint64_t *word)
{
    const struct second_stack *second = walk->input->second_stack;
    if (!second)
        return false;
    uint64_t depth = second->window.start + second->window.size - address;
    bool is_held = stack_window_read(&second->window, address, word);
    if (depth <= UINT16_MAX) {
        walk->result->stack_used = MAX(walk->result->stack_used, depth);
        walk->result->wants_more_stack |= !is_held;
    }
    return is_held;
}

/* Whether a chain of frames starts at FRAME. Only Lisp calls a Lisp function directly. */
static bool is_frame_chain(const struct walk *walk, uint64_t frame, bool is_lisp)
{
    for (int links = 0; links < CHECKED_LINKS; links++) {
        uint64_t next;
        uint64_t pc;
        if (!stack_window_read(&walk->stack, frame, &next) ||
            !stack_window_read(&walk->stack, frame + STACK_WORD, &pc))
            return links > 0;
        if (next <= frame || next % STACK_WORD || next - frame > UINT32_MAX)
            return false;
        const struct location *caller = walk_locate(walk, pc, true);
        if (caller->landmark == LANDMARK_ROOT)
            return true;
        if (caller->kind != LOCATION_CODE && caller->kind != LOCATION_UNCERTAIN &&
            !((links || !is_lisp) && caller->module))
            return false;
        frame = next;
    }
    return true;
}

/* How far below its frame pointer the function keeps its variables, as far as its start says. */
static uint64_t frame_size(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    struct native_symbol symbol;
    if (!location->module)
        return walk_view_code(walk, location, &code) ? x86_frame_size(&code) : 0;
    if (!module_symbol(location->module, location->position - location->is_return, &symbol))
        return 0;
    uint64_t size = location->position - symbol.start;
    code = (struct code_view){module_code(location->module, symbol.start, size), size, size};
    return code.bytes ? x86_c_frame_size(&code) : 0;
}

/*
 * /proc tells where a thread sleeps, but not its frame pointer. Look for the frame above the
 * function's variables: those that are not yet set may hold frames of calls that have returned.
 */
static void search_frame_pointer(struct walk *walk, const struct location *location)
{
    if (registers_have(walk->input->registers, walk->fp) || walk->processor->has_link_register)
        return;
    uint64_t frame = walk->registers.values[walk->sp] + frame_size(walk, location);
    for (int words = 0; words < MAX_SEARCHED_WORDS; words++, frame += STACK_WORD) {
        if (is_frame_chain(walk, frame, walk_is_lisp_frame(location))) {
            registers_set(&walk->registers, walk->fp, frame);
            return;
        }
    }
}

enum frame_step walk_step_by_frame_pointer(struct walk *walk)
{
    struct registers *registers = &walk->registers;
    uint64_t frame = registers->values[walk->fp];
    if (!registers_have(registers, walk->fp))
        return STEP_FAILED;
    if (!frame)
        return STEP_OUTERMOST;
    if (frame % STACK_WORD || frame < walk->stack.start)
        return STEP_FAILED;
    uint64_t next;
    if (!stack_window_read(&walk->stack, frame, &next))
        return STEP_BEYOND_WINDOW;
    bool has_return = stack_window_read(&walk->stack, frame + STACK_WORD, &registers->pc);
    registers->pc &= walk->processor->address_mask;
    if (!next && (!has_return || walk_locate(walk, registers->pc, true)->kind != LOCATION_FILE))
        return STEP_OUTERMOST;
    if (!has_return)
        return STEP_BEYOND_WINDOW;
    if (next == frame)
        return STEP_FAILED;
    registers->known = 0;
    registers_set(registers, walk->sp, frame + 2 * STACK_WORD);
    /* There the value is only a lower bound: variables may lie above the frame pointer. */
    if (walk->processor->has_link_register)
        registers->known = 0;
    registers_set(registers, walk->fp, next);
    return STEP_CALLER;
}

/* Tries the code's own word on where its caller is. Returns STEP_FAILED for a settled frame. */
static enum frame_step read_code(struct walk *walk, const struct code_view *code)
{
    struct registers found = walk->registers;
    enum x86_outcome outcome = x86_find_caller(code, &walk->stack, &found);
    if (outcome == X86_SETTLED)
        walk->registers = found;
    if (outcome == X86_SETTLED || outcome == X86_BEYOND_WINDOW)
        return outcome == X86_SETTLED || !code->is_routine ? STEP_FAILED : STEP_BEYOND_WINDOW;
    if (walk_locate(walk, found.pc, true)->kind == LOCATION_NOWHERE)
        return STEP_FAILED;
    walk->registers = found;
    walk->was_forwarded = outcome == X86_FORWARDED;
    return STEP_CALLER;
}

static enum frame_step follow_rule(struct walk *walk, const struct location *location)
{
    if (!registers_have(&walk->registers, walk->sp) && walk->is_return)
        return walk_step_by_frame_pointer(walk);
    enum frame_step result = frame_rule_apply(location->rule, &walk->stack, &walk->registers);
    if (result != STEP_FAILED || registers_have(&walk->registers, walk->fp))
        return result;
    search_frame_pointer(walk, location);
    return frame_rule_apply(location->rule, &walk->stack, &walk->registers);
}

bool walk_view_library(const struct walk *walk, const struct location *location,
                       struct code_view *code)
{
    if (!location->module || module_machine(location->module) != walk->input->machine)
        return false;
    uint64_t start = 0, size = 0;
    const uint8_t *bytes = module_code_near(location->module, location->position, &start, &size);
    *code = (struct code_view){bytes, size, location->position - start, .is_routine = true};
    return bytes;
}

static enum frame_step leave_signal_frame(struct walk *walk)
{
    const struct signal_frame *frame = &walk->processor->signal_frame;
    struct registers saved = {0};
    uint64_t at = walk->registers.values[walk->sp] + frame->offset;
    for (unsigned i = 0; i < frame->count; i++, at += STACK_WORD) {
        uint64_t value;
        if (stack_window_read(&walk->stack, at, &value))
            registers_set(&saved, frame->order ? frame->order[i] : i, value);
    }
    if (!stack_window_read(&walk->stack, at, &saved.pc))
        return STEP_BEYOND_WINDOW;
    walk->registers = saved;
    return STEP_INTERRUPTED;
}

static bool is_birth(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    return !walk->is_return && registers_have(&walk->registers, 0) && !walk->registers.values[0] &&
           walk_view_library(walk, location, &code) &&
           walk->processor->is_birth(&code, &walk->registers);
}

/*
 * All of musl, and assembly code such as GMP's, has neither an unwind table nor a frame pointer.
 * What the register holds may be the caller's frame, and following that would leave the caller out.
 * So the code is first run to its return.
 */
static enum frame_step leave_library_code(struct walk *walk, const struct location *location)
{
    struct code_view code;
    struct registers found = walk->registers;
    if (walk_view_library(walk, location, &code) && registers_have(&found, walk->sp)) {
        if (walk->processor->is_signal_return(&code))
            return leave_signal_frame(walk);
        if (walk->processor->run_to_return(&code, &walk->stack, &found) &&
            walk_locate(walk, found.pc, true)->kind > LOCATION_UNNAMED) {
            walk->registers = found;
            return STEP_CALLER;
        }
    }
    return walk_step_by_frame_pointer(walk);
}

enum frame_step walk_step_without_rule(struct walk *walk, const struct location *location)
{
    if (walk->processor->has_link_register)
        return leave_library_code(walk, location);
    struct code_view code;
    if (walk_view_code(walk, location, &code) && (!walk->is_return || code.is_routine)) {
        enum frame_step result = read_code(walk, &code);
        if (result != STEP_FAILED)
            return result;
    }
    if (!registers_have(&walk->registers, walk->fp) && walk_is_lisp_frame(location))
        search_frame_pointer(walk, location);
    /* The glue through which C calls Lisp keeps a frame pointer. */
    if (location->module && !(walk->is_return && walk_is_lisp_frame(walk->callee)))
        return leave_library_code(walk, location);
    return walk_step_by_frame_pointer(walk);
}

enum frame_step walk_step(struct walk *walk, const struct location *location)
{
    if (is_birth(walk, location))
        return STEP_OUTERMOST;
    if (location->rule)
        return follow_rule(walk, location);
    /* The system call that ends a signal handler is the last instruction that its table covers. */
    const struct location *before = location->module && !walk->is_return
                                        ? walk_locate(walk, walk->registers.pc, true)
                                        : location;
    if (before->rule && before->rule->is_signal_frame)
        return follow_rule(walk, before);
    return walk_step_without_rule(walk, location);
}

size_t walk_step_in_chain(struct walk *walk, size_t index)
{
    const struct unwind_input *input = walk->input;
    const struct location *location =
        walk_locate(walk, input->chain[index], index && !input->chain_is_branches);
    vector_push(&walk->result->frames, location);
    if (location->landmark != LANDMARK_ROOT)
        return index + 1;
    walk->result->is_truncated = false;
    return CHAIN_END;
}
