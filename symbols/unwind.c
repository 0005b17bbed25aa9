#include "symbols/unwind.h"

#include "arch/x86_frame.h"
#include "symbols/ecl/interpreter.h"
#include "symbols/process_names.h"

enum {
    WORD = 8,
    MAX_FRAMES = 16384, /* more than a copy of the stack can hold, so it only ends a loop */
    MAX_SEARCHED_WORDS = 512,
    CHECKED_LINKS = 4,
};

struct walk {
    const struct unwind_input *input;
    struct unwound *result;
    const struct interpreter *interpreter; /* or NULL */
    struct registers registers;
    unsigned fp, sp;     /* the numbers of those registers */
    bool is_return;      /* pc is a return address, not an interrupted instruction */
    bool was_forwarded;  /* see X86_FORWARDED */
    bool came_from_sbcl; /* the callee was a Lisp function of SBCL */
};

static const struct location *locate(const struct unwind_input *input, uint64_t address,
                                     bool is_return)
{
    return known_process_locate(input->process, address, input->time, is_return);
}

static bool is_lisp_frame(const struct location *location)
{
    return location->kind == LOCATION_UNCERTAIN ||
           (location->kind == LOCATION_CODE && !location->rule && !location->function->is_routine);
}

/* Returns false if there is no code to look at. */
static bool view_code(const struct unwind_input *input, const struct location *location,
                      struct code_view *code)
{
    *code = (struct code_view){
        .bytes = location->bytes,
        .size = location->byte_count,
        .offset = location->byte_offset,
        .is_sbcl = location->is_sbcl && !location->module,
        .is_routine = location->function ? location->function->is_routine
                                         : location->kind == LOCATION_UNNAMED,
    };
    if (!location->bytes || input->machine != MACHINE_X86_64)
        return false;
    /* CCL's simplest functions make no frame. */
    if (location->is_ccl && location->function && !x86_is_past_prologue(code))
        code->is_routine = true;
    return true;
}

/* Whether the call that returns to LOCATION was one that made a frame for its callee. */
static bool made_callees_frame(const struct unwind_input *input, const struct location *location)
{
    struct code_view code;
    if (!view_code(input, location, &code) || !code.offset)
        return false;
    code.offset--;
    return x86_is_calling(&code);
}

/* Whether a chain of frames starts at FRAME. Only Lisp calls a Lisp function directly. */
static bool is_frame_chain(const struct unwind_input *input, uint64_t frame, bool is_lisp)
{
    for (int links = 0; links < CHECKED_LINKS; links++) {
        uint64_t next;
        uint64_t pc;
        if (!stack_window_read(&input->stack, frame, &next) ||
            !stack_window_read(&input->stack, frame + WORD, &pc))
            return links > 0;
        if (next <= frame || next % WORD || next - frame > UINT32_MAX)
            return false;
        const struct location *caller = locate(input, pc, true);
        if (caller->landmark == LANDMARK_ROOT)
            return true;
        if (caller->kind != LOCATION_CODE && caller->kind != LOCATION_UNCERTAIN &&
            !((links || !is_lisp) && caller->module))
            return false;
        frame = next;
    }
    return true;
}

/* /proc tells where a thread sleeps, but not its frame pointer. Look for the frame above it. */
static void search_frame_pointer(struct walk *walk, const struct location *location)
{
    if (registers_have(walk->input->registers, walk->fp))
        return;
    struct code_view code;
    uint64_t frame = walk->registers.values[walk->sp];
    if (view_code(walk->input, location, &code))
        frame += x86_frame_size(&code);
    for (int words = 0; words < MAX_SEARCHED_WORDS; words++, frame += WORD) {
        if (is_frame_chain(walk->input, frame, is_lisp_frame(location))) {
            registers_set(&walk->registers, walk->fp, frame);
            return;
        }
    }
}

static enum frame_step follow_frame_pointer(struct walk *walk)
{
    struct registers *registers = &walk->registers;
    uint64_t frame = registers->values[walk->fp];
    if (!registers_have(registers, walk->fp))
        return STEP_FAILED;
    if (!frame)
        return STEP_OUTERMOST;
    if (frame % WORD || frame < walk->input->stack.start)
        return STEP_FAILED;
    uint64_t next;
    if (!stack_window_read(&walk->input->stack, frame, &next))
        return STEP_BEYOND_WINDOW;
    bool has_return = stack_window_read(&walk->input->stack, frame + WORD, &registers->pc);
    /* CCL's outermost frame is only a zero. */
    if (!next && (!has_return || locate(walk->input, registers->pc, true)->kind != LOCATION_FILE))
        return STEP_OUTERMOST;
    if (!has_return)
        return STEP_BEYOND_WINDOW;
    if (next == frame)
        return STEP_FAILED;
    registers->known = 0;
    registers_set(registers, walk->fp, next);
    registers_set(registers, walk->sp, frame + 2 * WORD);
    return STEP_CALLER;
}

/* Tries the code's own word on where its caller is. Returns STEP_FAILED for a settled frame. */
static enum frame_step read_code(struct walk *walk, const struct code_view *code)
{
    struct registers found = walk->registers;
    enum x86_outcome outcome = x86_find_caller(code, &walk->input->stack, &found);
    if (outcome == X86_SETTLED)
        walk->registers = found;
    if (outcome == X86_SETTLED || outcome == X86_BEYOND_WINDOW)
        return outcome == X86_SETTLED || !code->is_routine ? STEP_FAILED : STEP_BEYOND_WINDOW;
    if (locate(walk->input, found.pc, true)->kind == LOCATION_NOWHERE)
        return STEP_FAILED;
    walk->registers = found;
    walk->was_forwarded = outcome == X86_FORWARDED;
    return STEP_CALLER;
}

/* If FRAME, the latest, is the interpreter's, puts the function that it runs in its place. */
static void name_interpreted(struct walk *walk, struct interpreter_frame frame)
{
    uint64_t object;
    if (!interpreter_object(walk->interpreter, &walk->input->stack, frame, &object))
        return;
    const struct location *location = locate(walk->input, object, false);
    if (location->function && location->function->is_interpreted)
        *vector_last(&walk->result->frames) = location;
}

static enum frame_step follow_rule(struct walk *walk, const struct location *location)
{
    struct interpreter_frame frame = {.pc = walk->registers.pc - walk->is_return,
                                      .stack_pointer = walk->registers.values[walk->sp]};
    enum frame_step result =
        frame_rule_apply(location->rule, &walk->input->stack, &walk->registers);
    frame.cfa = walk->registers.values[walk->sp];
    if (result == STEP_CALLER && walk->interpreter)
        name_interpreted(walk, frame);
    if (result != STEP_FAILED || registers_have(&walk->registers, walk->fp))
        return result;
    search_frame_pointer(walk, location);
    return frame_rule_apply(location->rule, &walk->input->stack, &walk->registers);
}

/* Follows the interrupted function of a library to its return. */
static bool run_to_return(const struct walk *walk, const struct location *location,
                          struct registers *registers)
{
    struct native_symbol symbol;
    if (!module_symbol(location->module, location->position, &symbol))
        return false;
    struct code_view code = {.bytes = module_code(location->module, symbol.start, symbol.size),
                             .size = symbol.size,
                             .offset = location->position - symbol.start,
                             .is_routine = true};
    return code.bytes && x86_find_caller(&code, &walk->input->stack, registers) == X86_RETURNED &&
           locate(walk->input, registers->pc, true)->rule;
}

/* Assembly code, such as GMP's, may have neither an unwind table nor a frame pointer. */
static enum frame_step leave_library_code(struct walk *walk, const struct location *location)
{
    struct registers found = walk->registers;
    enum frame_step result = follow_frame_pointer(walk);
    bool has_caller = result == STEP_CALLER &&
                      locate(walk->input, walk->registers.pc, true)->kind != LOCATION_NOWHERE;
    if (has_caller || !run_to_return(walk, location, &found))
        return result;
    walk->registers = found;
    return STEP_CALLER;
}

static enum frame_step step(struct walk *walk, const struct location *location)
{
    /* The glue through which C calls SBCL keeps a frame pointer, and its table cannot be trusted.
     */
    bool is_glue = walk->came_from_sbcl && location->module;
    walk->came_from_sbcl = location->is_sbcl && is_lisp_frame(location);
    if (location->rule && !is_glue)
        return follow_rule(walk, location);

    struct code_view code;
    if (view_code(walk->input, location, &code) && (!walk->is_return || code.is_routine)) {
        enum frame_step result = read_code(walk, &code);
        if (result != STEP_FAILED)
            return result;
    }
    if (!registers_have(&walk->registers, walk->fp) && is_lisp_frame(location))
        search_frame_pointer(walk, location);
    if (location->module && !walk->is_return && walk->input->machine == MACHINE_X86_64)
        return leave_library_code(walk, location);
    return follow_frame_pointer(walk);
}

/* A jump on the way from a caller to its callee belongs to the call, and a barrier to its store. */
static bool belongs_to_caller(const struct walk *walk, const struct location *location)
{
    struct code_view code;
    return location->landmark == LANDMARK_BARRIER ||
           (!walk->is_return && location->kind == LOCATION_UNNAMED &&
            view_code(walk->input, location, &code) && x86_is_jump(&code));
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

/* Goes on along the kernel's chain, which is exact only while the frames are Lisp's. */
static void join_chain(struct walk *walk)
{
    const struct unwind_input *input = walk->input;
    struct unwound *result = walk->result;
    size_t index = chain_index_of(input, walk->fp, walk->registers.values[walk->fp]);
    bool is_exact = true;
    for (; index && index < input->chain_count; index++) {
        const struct location *location = locate(input, input->chain[index], true);
        if (location->kind == LOCATION_NOWHERE)
            break;
        vector_push(&result->frames, location);
        if (location->landmark == LANDMARK_ROOT) {
            result->is_truncated = false;
            result->wants_more_stack = !is_exact;
            return;
        }
        is_exact &= is_lisp_frame(location);
    }
    result->wants_more_stack = true;
}

/* Keeps `stack_used` at the last frame for which the kernel's chain would not have done. */
static void note_stack_use(struct walk *walk, const struct location *location)
{
    const struct unwind_input *input = walk->input;
    bool is_in_chain = !input->chain_is_full || walk->result->frames.count + 2 < input->chain_count;
    uint64_t used = walk->registers.values[walk->sp] - input->stack.start;
    /* A stack pointer far outside the copy is astray, and a larger copy would not help. */
    if ((!walk->is_return || !is_lisp_frame(location) || !is_in_chain) &&
        registers_have(&walk->registers, walk->sp) && used <= UINT16_MAX)
        walk->result->stack_used = used;
}

static void unwind_stack(struct walk *walk)
{
    const struct unwind_input *input = walk->input;
    struct unwound *result = walk->result;
    struct registers *registers = &walk->registers;
    result->is_truncated = true;
    while (result->frames.count < MAX_FRAMES) {
        uint64_t pc = registers->pc;
        const struct location *location = locate(input, pc, walk->is_return);
        if (location->kind == LOCATION_NOWHERE && walk->is_return)
            return;
        if (walk->was_forwarded && made_callees_frame(input, location))
            stack_window_read(&input->stack, registers->values[walk->fp],
                              &registers->values[walk->fp]);
        walk->was_forwarded = false;

        vector_push(&result->frames, location);
        enum frame_step outcome =
            location->landmark == LANDMARK_ROOT ? STEP_OUTERMOST : step(walk, location);
        if (outcome == STEP_CALLER && belongs_to_caller(walk, location))
            result->frames.count--;
        /* A handler "returns" to the very start of the signal trampoline. */
        if (outcome == STEP_INTERRUPTED)
            *vector_last(&result->frames) = locate(input, pc, false);
        note_stack_use(walk, location);

        if (outcome == STEP_OUTERMOST || (outcome == STEP_CALLER && !registers->pc)) {
            result->is_truncated = false;
            return;
        }
        if (outcome == STEP_BEYOND_WINDOW) {
            result->wants_more_stack = true;
            if (registers_have(registers, walk->fp))
                join_chain(walk);
        }
        if (outcome != STEP_CALLER && outcome != STEP_INTERRUPTED)
            return;
        walk->is_return = outcome == STEP_CALLER;
    }
}

/* With no copy of the stack, all that can be done is to leave out what is known to be stale. */
static void unwind_chain(const struct unwind_input *input, struct unwound *result)
{
    result->is_truncated = input->chain_is_full;
    for (size_t index = 0; index < input->chain_count; index++) {
        const struct location *location =
            locate(input, input->chain[index], index && !input->chain_is_branches);
        vector_push(&result->frames, location);
        if (location->landmark == LANDMARK_ROOT) {
            result->is_truncated = false;
            return;
        }
        struct code_view code;
        if (index || !location->is_sbcl || input->chain_is_branches || !is_lisp_frame(location) ||
            !view_code(input, location, &code))
            continue;
        if (x86_is_entering(&code))
            vector_push(&result->frames, NULL);
        index += x86_is_entering(&code) || x86_is_calling(&code);
    }
}

void unwind(const struct unwind_input *input, struct unwound *result)
{
    result->frames.count = 0;
    result->wants_more_stack = false;
    result->stack_used = 0;
    if (!input->registers || !input->stack.size || input->machine == MACHINE_OTHER) {
        unwind_chain(input, result);
        return;
    }
    unwind_stack(&(struct walk){
        .input = input,
        .result = result,
        .interpreter = process_names_interpreter(known_process_names(input->process)),
        .registers = *input->registers,
        .fp = processor_of(input->machine)->frame_pointer,
        .sp = processor_of(input->machine)->stack_pointer,
    });
}
