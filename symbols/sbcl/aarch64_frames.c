/*
 * SBCL's steps on aarch64, where Lisp's frames are on a second stack; see arch/aarch64_frame.h.
 *
 * With a copy of that stack, the walk follows CFP from frame to frame. C keeps CFP for its caller,
 * so the unwind tables lead back into Lisp. Where they cannot, an *exit* does: the frame that Lisp
 * leaves behind when it calls C or takes a signal. The thread's block points to the last exit, and
 * each call from C into Lisp to the one before.
 *
 * Without a copy there is one caller at most: the one that C returns to, or the one in LR.
 */
#include "arch/aarch64_decode.h"
#include "arch/aarch64_frame.h"
#include "symbols/sbcl/steps.h"

#include <string.h>

enum { FRAME_HEAD = 2 * STACK_WORD };
#define NO_FRAME UINT64_MAX
enum { C_ALIGNMENT = 16, MAX_SEARCHED_BYTES = 16 << 10, MAX_C_FRAMES = 256 };

bool sbcl_read_layout(struct module *module, struct second_stack_layout *layout)
{
    struct native_symbol entry;
    if (!module_symbol_named(module, "call_into_lisp", &entry))
        return false;
    struct code_view code = {module_code(module, entry.start, entry.size), entry.size};
    uint64_t slot = module_thread_variable(module, "current_thread");
    layout->block_slot = slot <= UINT16_MAX ? (uint16_t)slot : 0;
    return code.bytes && aarch64_read_layout(&code, layout);
}

/* Returns NULL unless there is a copy of the second stack, and we know our way in it. */
static const struct second_stack_layout *layout_of(const struct walk *walk)
{
    const struct second_stack_layout *layout =
        walk->input->second_stack ? known_process_second_stack(walk->input->process) : NULL;
    return layout && layout->frame_register ? layout : NULL;
}

/* Returns 0 if it is not known. */
static uint64_t current_frame(const struct walk *walk)
{
    const struct second_stack_layout *layout = layout_of(walk);
    return layout && registers_have(&walk->registers, layout->frame_register)
               ? walk->registers.values[layout->frame_register]
               : 0;
}

struct frame {
    uint64_t address, caller, pc;
};

static bool read_frame(struct walk *walk, uint64_t address, struct frame *frame)
{
    frame->address = address;
    return address && address % STACK_WORD == 0 &&
           walk_read_second(walk, address, &frame->caller) &&
           walk_read_second(walk, address + STACK_WORD, &frame->pc);
}

/* The stack pointer's value stays, as a lower bound for that of the C frames further out. */
static enum frame_step return_from(struct walk *walk, const struct frame *frame)
{
    walk->callee_frame = frame->address;
    walk->exit_frame = NO_FRAME;
    walk->registers.pc = frame->pc;
    walk->registers.known = 0;
    registers_set(&walk->registers, layout_of(walk)->frame_register, frame->caller);
    return STEP_CALLER;
}

static enum frame_step pop_frame(struct walk *walk, uint64_t address)
{
    struct frame frame;
    if (!read_frame(walk, address, &frame) || frame.caller > address ||
        (frame.caller == address && !walk_locate(walk, frame.pc, true)->module))
        return STEP_FAILED;
    return return_from(walk, &frame);
}

/* Returns to PC with CFP as it is. */
static enum frame_step return_to(struct walk *walk, uint64_t pc)
{
    walk->callee_frame = 0;
    walk->registers.pc = pc;
    walk->registers.known &= ~(UINT32_C(1) << AARCH64_LR);
    return STEP_CALLER;
}

static bool view_lisp(const struct walk *walk, uint64_t pc, bool is_return, struct code_view *code)
{
    const struct location *location = walk_locate(walk, pc, is_return);
    return walk_is_lisp_frame(location) && walk_view_code(walk, location, code);
}

/* Whether PC is a return address in one of the Lisp's routines, which call each other. */
static bool returns_to_routine(const struct walk *walk, uint64_t pc, struct code_view *code)
{
    const struct location *location = walk_locate(walk, pc, true);
    return location->function && location->function->is_routine &&
           walk_view_code(walk, location, code) && aarch64_follows_call(code);
}

/* LR also serves as a scratch register. Returns 0 unless it holds a return address in Lisp code. */
static uint64_t lisp_link(const struct walk *walk)
{
    struct code_view code;
    uint64_t link = walk->registers.values[AARCH64_LR];
    return registers_have(&walk->registers, AARCH64_LR) && link % AARCH64_INSTRUCTION == 0 &&
                   view_lisp(walk, link, true, &code) && aarch64_follows_call(&code)
               ? link
               : 0;
}

/* The allocator's trampoline has its exit at the top, and notes the frame below that instead. */
static bool is_allocating(struct walk *walk, uint64_t noted, uint64_t top)
{
    struct frame at_top, below;
    struct code_view code;
    if (!read_frame(walk, top, &at_top) || at_top.caller != noted ||
        !walk_view_code(walk, walk_locate(walk, at_top.pc, true), &code) ||
        !aarch64_detour_distance(&code))
        return false;
    /* Above another exit, this may be left over. A function's own frame returns to a call. */
    return top != noted + FRAME_HEAD ||
           (read_frame(walk, noted, &below) && view_lisp(walk, below.pc, true, &code) &&
            aarch64_follows_call(&code));
}

/* Finds the exit by which Lisp came to the C code that the walk is in. */
static bool find_exit(struct walk *walk, struct frame *exit)
{
    if (!layout_of(walk))
        return false;
    const uint64_t *block = walk->input->second_stack->block;
    uint64_t address = walk->exit_frame;
    if (!address && block[EXIT_TOP])
        address =
            block[is_allocating(walk, block[EXIT_FRAME], block[EXIT_TOP]) ? EXIT_TOP : EXIT_FRAME];
    if (!read_frame(walk, address, exit) || exit->caller >= address)
        return false;
    const struct location *location = walk_locate(walk, exit->pc, false);
    return location->kind != LOCATION_NOWHERE && !location->module;
}

/* Goes on at the exit, past C frames that cannot be had. Without one, the outcome is OTHERWISE. */
static enum frame_step skip_to_exit(struct walk *walk, enum frame_step otherwise)
{
    struct frame exit;
    struct code_view code;
    if (!find_exit(walk, &exit))
        return otherwise;
    walk->result->wants_more_stack |= otherwise == STEP_BEYOND_WINDOW;
    vector_push(&walk->result->frames, NULL);
    return_from(walk, &exit);
    if (returns_to_routine(walk, exit.pc, &code))
        return return_to(walk, exit.pc);
    bool is_call =
        view_lisp(walk, exit.pc, true, &code) &&
        (aarch64_follows_call(&code) || aarch64_follows_foreign_call(&code, layout_of(walk)));
    return is_call ? STEP_CALLER : STEP_INTERRUPTED;
}

/* For code that is not a Lisp function. It succeeds only if the result is a likely caller. */
static enum frame_step run_to_caller(struct walk *walk, const struct location *location)
{
    struct code_view code;
    struct registers found = walk->registers;
    const struct second_stack *second = walk->input->second_stack;
    if (location->module) {
        enum frame_step outcome = walk_step(walk, location);
        if (outcome == STEP_CALLER && walk_locate(walk, walk->registers.pc, true)->kind)
            return outcome;
        bool is_doubtful = outcome == STEP_CALLER || (outcome == STEP_OUTERMOST && !location->rule);
        return is_doubtful ? STEP_FAILED : outcome;
    }
    if (!walk_view_code(walk, location, &code) ||
        aarch64_find_caller(&code, &walk->stack, second ? &second->window : NULL, &found) !=
            AARCH64_RETURNED)
        return STEP_FAILED;
    /* A trampoline's jump to a function looks like a return too. */
    const struct location *caller = walk_locate(walk, found.pc, true);
    if (!caller->module && !(walk_view_code(walk, caller, &code) && aarch64_follows_call(&code)))
        return STEP_FAILED;
    walk->registers = found;
    walk->callee_frame = 0;
    return STEP_CALLER;
}

/* Whether C's frames lead from here to EXIT, or if that is NULL to the start of the thread. */
static bool leads_to(struct walk trial, const struct frame *exit)
{
    enum { FOREIGN_CALL_BYTES = 128 }; /* from its return address to that in its exit */
    for (int frames = 0; frames < MAX_C_FRAMES; frames++) {
        const struct location *location = walk_locate(&trial, trial.registers.pc, trial.is_return);
        if (!location->module && exit && exit->pc - trial.registers.pc < FOREIGN_CALL_BYTES)
            return true;
        if (walk_is_lisp_frame(location))
            return false;
        enum frame_step outcome = run_to_caller(&trial, location);
        trial.result->wants_more_stack |= outcome == STEP_BEYOND_WINDOW;
        if (outcome != STEP_CALLER && outcome != STEP_INTERRUPTED)
            return outcome == STEP_OUTERMOST && !exit;
        trial.is_return = outcome == STEP_CALLER;
    }
    return false;
}

/*
 * Leaves call_into_lisp. Lisp functions keep unboxed values on the C stack, and we cannot tell how
 * many. So each place for its frame is tried, until one leads through C to the right exit.
 */
static enum frame_step leave_call_into_lisp(struct walk *walk, const struct location *location)
{
    struct code_view code, caller;
    struct frame exit;
    walk->exit_frame = current_frame(walk) ?: NO_FRAME;
    bool has_exit = find_exit(walk, &exit);
    if (!walk_view_library(walk, location, &code))
        return skip_to_exit(walk, STEP_FAILED);
    uint64_t lowest = walk->registers.values[walk->sp], word;
    for (uint64_t top = lowest; top - lowest < MAX_SEARCHED_BYTES; top += C_ALIGNMENT) {
        if (!stack_window_read(&walk->stack, top, &word))
            return skip_to_exit(walk, STEP_BEYOND_WINDOW);
        struct walk trial = *walk;
        trial.registers.known = 0;
        registers_set(&trial.registers, walk->sp, top);
        if (aarch64_find_caller(&code, &walk->stack, NULL, &trial.registers) == AARCH64_RETURNED &&
            walk_view_library(walk, walk_locate(walk, trial.registers.pc, true), &caller) &&
            aarch64_follows_call(&caller) && leads_to(trial, has_exit ? &exit : NULL)) {
            walk->registers = trial.registers;
            return STEP_CALLER;
        }
    }
    return skip_to_exit(walk, STEP_FAILED);
}

static enum frame_step leave_c(struct walk *walk, const struct location *location)
{
    if (walk->is_return && walk->callee_frame) {
        walk->callee_frame = 0;
        return leave_call_into_lisp(walk, location);
    }
    enum frame_step outcome = run_to_caller(walk, location);
    return outcome == STEP_FAILED || outcome == STEP_BEYOND_WINDOW ? skip_to_exit(walk, outcome)
                                                                   : outcome;
}

/* A routine is either called, and makes no frame, or is jumped to, and takes over the frame. */
static enum frame_step leave_routine(struct walk *walk, const struct location *location)
{
    struct code_view code;
    struct frame frame;
    uint64_t link = lisp_link(walk), target = walk->registers.values[AARCH64_LR];
    if (location->landmark == LANDMARK_EXIT) {
        /* A non-local exit loads the frame and the address of its target together. */
        if (!link && registers_have(&walk->registers, AARCH64_LR) &&
            view_lisp(walk, target, false, &code))
            return return_to(walk, target + 1);
    } else if (run_to_caller(walk, location) == STEP_CALLER) {
        return STEP_CALLER;
    }
    if (walk->is_return)
        return skip_to_exit(walk, STEP_FAILED);
    if (link && !(read_frame(walk, current_frame(walk), &frame) && frame.pc == link))
        return return_to(walk, link);
    /* Code that we cannot name may be anything, and a routine that has made a call was called. */
    bool has_frame = location->function && registers_have(&walk->registers, AARCH64_LR) &&
                     !returns_to_routine(walk, target, &code);
    return has_frame ? pop_frame(walk, current_frame(walk)) : STEP_FAILED;
}

/* LR is the caller's until the function makes a call, and then points into the function itself. */
static enum frame_step leave_by_link(struct walk *walk, const struct location *location)
{
    uint64_t link = lisp_link(walk);
    const struct location *caller = link ? walk_locate(walk, link, true) : NULL;
    if (!caller || !caller->function || !location->function ||
        strcmp(caller->function->name, location->function->name) == 0)
        return STEP_FAILED;
    return return_to(walk, link);
}

static enum frame_step leave_entry(struct walk *walk, const struct code_view *code)
{
    /* The entry of a local function counts as the end of the function before it. */
    if (code->offset + AARCH64_INSTRUCTION == code->size)
        *vector_last(&walk->result->frames) =
            walk_locate(walk, walk->registers.pc + AARCH64_INSTRUCTION, false);
    struct frame frame;
    if (!registers_have(&walk->registers, AARCH64_LR))
        return STEP_FAILED;
    if (!read_frame(walk, current_frame(walk), &frame)) {
        walk->registers.known &= UINT32_C(1) << AARCH64_LR;
        return lisp_link(walk) ? return_to(walk, lisp_link(walk)) : STEP_FAILED;
    }
    frame.pc = walk->registers.values[AARCH64_LR];
    return return_from(walk, &frame);
}

static enum frame_step leave_interrupted(struct walk *walk, const struct location *location)
{
    const struct second_stack_layout *layout = layout_of(walk);
    uint64_t frame = current_frame(walk);
    struct code_view code;
    /* The frame may be half made, and only the code could tell. */
    if (!walk_view_code(walk, location, &code))
        return STEP_FAILED;
    enum aarch64_phase phase = aarch64_phase(&code, layout ? layout->frame_register : 0);
    if (phase == AARCH64_ENTERING)
        return leave_entry(walk, &code);
    if (!walk_is_lisp_frame(location))
        return leave_routine(walk, location);
    if (!frame)
        return leave_by_link(walk, location);
    if (phase == AARCH64_RETURNING) {
        struct frame gone = {NO_FRAME, frame, walk->registers.values[AARCH64_LR]};
        return registers_have(&walk->registers, AARCH64_LR) ? return_from(walk, &gone)
                                                            : STEP_FAILED;
    }
    if (phase == AARCH64_CALLING && !walk_read_second(walk, frame, &frame))
        return STEP_FAILED;
    return pop_frame(walk, frame);
}

static enum frame_step step(struct walk *walk, const struct location *location)
{
    if (location->kind == LOCATION_FILE)
        return leave_c(walk, location);
    if (!walk->is_return)
        return leave_interrupted(walk, location);
    if (!walk_is_lisp_frame(location) && !walk->callee_frame)
        return leave_routine(walk, location);
    /* Of a sleeping thread, C's tables give only the registers that it has saved. */
    struct frame exit;
    uint64_t frame = current_frame(walk);
    if (!frame && find_exit(walk, &exit) &&
        walk_locate(walk, exit.pc, true)->function == location->function)
        frame = exit.caller;
    return pop_frame(walk, frame);
}

/* The kernel's chain follows C's frames, and so ends at the first of Lisp's. */
static size_t step_in_chain(struct walk *walk, size_t index)
{
    walk->result->is_truncated = true;
    size_t next = walk_step_in_chain(walk, index);
    return (*vector_last(&walk->result->frames))->kind == LOCATION_FILE ? next : CHAIN_END;
}

static bool find_variables(const struct walk *walk, struct frame_variables *variables)
{
    uint64_t first = current_frame(walk) + FRAME_HEAD;
    if (!current_frame(walk) || walk->callee_frame < first || walk->callee_frame == NO_FRAME)
        return false;
    *variables = (struct frame_variables){&walk->input->second_stack->window, first, STACK_WORD,
                                          (walk->callee_frame - first) / STACK_WORD};
    return true;
}

const struct sbcl_steps sbcl_aarch64_steps = {step, step_in_chain, find_variables};
