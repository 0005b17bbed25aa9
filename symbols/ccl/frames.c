/*
 * A thread of CCL has two stacks. Lisp code and the kernel's subprimitives run on one; C code, the
 * handlers of traps and the collector run on the other.
 *
 * On the Lisp stack, a frame is the caller's RBP with a return address above it. But code may have
 * no frame, or not yet, or no longer, and a call for multiple values has ret1valn in the frame and
 * the real return address further up. One rule covers all that. Every word on this stack is tagged,
 * so return addresses can be told from data: the caller is the first that lies below RBP's frame
 * and is not the function's own; if there is none, the frame is the function's. A subprimitive may
 * also have its return address in R10, which the code ahead of it shows.
 *
 * C is unwound by its tables, up to the subprimitive that switched stacks, or to the signal frame
 * of a trap. From there the walk goes on in the copy of the second stack. Without such a copy only
 * the direct caller is known: the signal frame holds its address, and a foreign call leaves it in
 * R13, which C preserves.
 */
#include "symbols/ccl/frames.h"

#include "symbols/ccl/layout.h"
#include "symbols/ccl/subprimitives.h"

enum {
    CLOSURE_BYTES = 32,   /* of code */
    CALL_BYTES = 24,      /* from the push of ret1valn to the place that it will return to */
    TRAP_FRAME_WORDS = 11 /* the frame that the kernel makes when a trap calls Lisp */
};

static const uint8_t into_slot[] = {0x8f, 0x45, 0x08}; /* POP [RBP + 8] */

static bool is_return_address(uint64_t word)
{
    return word % 8 == TAG_RETURN_ADDRESS;
}

static bool is_lisp(const struct location *location)
{
    if (location->kind == LOCATION_UNNAMED)
        return location->address - CCL_HEAP_BASE < CCL_HEAP_SIZE;
    return location->kind == LOCATION_UNCERTAIN ||
           (location->function && location->function->is_lisp);
}

static bool has_bytes(const struct location *location, int64_t offset, const void *bytes,
                      size_t size)
{
    uint64_t at = location->position + (uint64_t)offset;
    return location->function && location->bytes && at < location->byte_count &&
           size <= location->byte_count - at && memcmp(location->bytes + at, bytes, size) == 0;
}

static bool read_word(const struct walk *walk, uint64_t address, uint64_t *word)
{
    return stack_window_read(&walk->stack, address, word);
}

static uint64_t register_value(const struct walk *walk, unsigned number)
{
    return registers_have(&walk->registers, number) ? walk->registers.values[number] : 0;
}

static enum frame_step return_to(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t frame)
{
    walk->registers = (struct registers){pc};
    registers_set(&walk->registers, X86_64_RSP, sp);
    registers_set(&walk->registers, X86_64_RBP, frame);
    return STEP_CALLER;
}

static enum frame_step pop_frame(struct walk *walk, uint64_t frame)
{
    uint64_t next, pc;
    if (frame % CCL_WORD || frame < walk->stack.start)
        return STEP_FAILED;
    if (!read_word(walk, frame, &next) || (next && !read_word(walk, frame + CCL_WORD, &pc)))
        return STEP_BEYOND_WINDOW;
    if (!next)
        return STEP_OUTERMOST;
    if (next <= frame)
        return STEP_FAILED;
    if (pc)
        return return_to(walk, pc, frame + 2 * CCL_WORD, next);
    /* A trap's frame has no return address, and then the function that trapped. */
    if (!read_word(walk, frame + 2 * CCL_WORD, &pc) || pc % CCL_ALIGNMENT != TAG_FUNCTION)
        return STEP_FAILED;
    return_to(walk, pc, frame + TRAP_FRAME_WORDS * CCL_WORD, next);
    return STEP_INTERRUPTED;
}

/*
 * The function at OWN has a return address into itself on the stack, at CALLER. That is a call of
 * itself, unless it was pushed for a call for values that has yet to be made. Such an address
 * follows no call, but its own offset in the function.
 */
static bool is_own_call(const struct walk *walk, const struct location *own,
                        const struct location *caller, bool follows_ret1valn)
{
    uint32_t offset = (uint32_t)caller->position;
    if (walk->is_return || !caller->bytes)
        return false;
    return !has_bytes(caller, -4, &offset, sizeof offset) ||
           (follows_ret1valn && caller->position - own->position > CALL_BYTES);
}

/* Looks for a caller below FRAME. Returns STEP_OUTERMOST if there is none. */
static enum frame_step search_caller(struct walk *walk, const struct location *own, uint64_t frame)
{
    static const uint8_t unlink_frame[] = {0x48, 0x8b, 0x6d, 0x00}; /* MOV RBP, [RBP] */
    uint64_t at = register_value(walk, X86_64_RSP), word;
    /* A tail call has just pushed a copy of the frame's return address. */
    if (!walk->is_return && has_bytes(own, 0, unlink_frame, sizeof unlink_frame))
        at += CCL_WORD;
    for (bool follows_ret1valn = false; at < frame; at += CCL_WORD) {
        if (!read_word(walk, at, &word))
            return STEP_BEYOND_WINDOW;
        if (!is_return_address(word))
            continue;
        const struct location *caller = walk_locate(walk, word, true);
        enum subprimitive kind = subprimitive_at(caller);
        follows_ret1valn |= kind == SUBPRIMITIVE_FOR_VALUES;
        bool is_own =
            is_lisp(own) && caller->function == own->function &&
            (!own->function || word - caller->position == walk->registers.pc - own->position);
        if (kind == SUBPRIMITIVE_CALLBACK || kind == SUBPRIMITIVE_TOPLEVEL ||
            (is_lisp(caller) && (!is_own || is_own_call(walk, own, caller, follows_ret1valn))))
            return return_to(walk, word, at + CCL_WORD, frame);
    }
    return STEP_OUTERMOST;
}

/*
 * A callee with arguments on the stack links its frame just before it fills in the return address.
 * Until then the slot has a marker, or after a tail call what it had for the frame's last owner.
 */
static uint64_t finished_frame(const struct walk *walk, const struct location *location)
{
    uint64_t frame = register_value(walk, X86_64_RBP), slot;
    if ((!walk->is_return && has_bytes(location, 0, into_slot, sizeof into_slot)) ||
        (read_word(walk, frame + CCL_WORD, &slot) && slot == MARKER_RESERVED_FRAME))
        read_word(walk, frame, &frame);
    return frame;
}

static bool has_stack(const struct walk *walk)
{
    uint64_t word;
    return read_word(walk, register_value(walk, X86_64_RSP), &word) &&
           register_value(walk, X86_64_RBP) >= register_value(walk, X86_64_RSP);
}

static enum frame_step leave_function(struct walk *walk, const struct location *location)
{
    if (!has_stack(walk))
        return walk->is_return ? STEP_BEYOND_WINDOW : STEP_FAILED;
    uint64_t frame = finished_frame(walk, location);
    enum frame_step outcome = search_caller(walk, location, frame);
    return outcome == STEP_OUTERMOST ? pop_frame(walk, frame) : outcome;
}

/* Goes on in the second stack, if its copy holds ADDRESS. */
static bool enter_second_stack(struct walk *walk, uint64_t address)
{
    const struct second_stack *second = walk->input->second_stack;
    uint64_t word;
    if (!second || walk->stack.bytes == second->window.bytes ||
        !walk_read_second(walk, address, &word))
        return false;
    walk->stack = second->window;
    return true;
}

static uint64_t in_block(const struct walk *walk, unsigned offset)
{
    const struct second_stack *second = walk->input->second_stack;
    return second ? second->block[offset / CCL_WORD] : 0;
}

/* Adds the function in R13 as the last frame that is known, if it has been there since SINCE. */
static enum frame_step end_at_r13(struct walk *walk, uint64_t since)
{
    uint64_t function = register_value(walk, X86_64_R13);
    if (function % CCL_ALIGNMENT != TAG_FUNCTION)
        return STEP_FAILED;
    const struct location *then =
        known_process_locate(walk->input->process, function, since, false);
    if (then->function && !then->position && then == walk_locate(walk, function, false))
        vector_push(&walk->result->frames, then);
    return STEP_FAILED;
}

/*
 * The collector does not update C's registers, so R13 is as old as the foreign call. That began
 * after the thread's last sample that was not in a call from the same function.
 */
static enum frame_step leave_c_stack(struct walk *walk)
{
    uint64_t frame = in_block(walk, TCR_SAVED_FRAME);
    if (enter_second_stack(walk, frame))
        return pop_frame(walk, frame);
    struct thread_memo *memo = known_process_memo(walk->input->process, walk->input->tid);
    uint64_t caller = register_value(walk, X86_64_R13);
    if (caller != memo->caller)
        memo->called_after = memo->seen ? memo->seen : walk->time;
    memo->caller = caller;
    memo->seen = walk->time;
    return end_at_r13(walk, memo->called_after);
}

static enum frame_step leave_subprimitive(struct walk *walk, const struct location *location,
                                          enum subprimitive kind)
{
    bool is_below_c =
        walk->is_return && walk->callee && walk->callee->module && !subprimitive_at(walk->callee);
    /* As a caller it is only glue, but a callback stands for the C frames that are not shown. */
    if (walk->is_return && (kind != SUBPRIMITIVE_CALLBACK || is_below_c))
        walk->result->frames.count--;
    if (kind == SUBPRIMITIVE_TOPLEVEL)
        return STEP_OUTERMOST;
    struct way_back way = subprimitive_way_back(location);
    if (is_below_c || way.kind == FROM_C_STACK ||
        (kind == SUBPRIMITIVE_CALLBACK && walk->input->second_stack && !walk->callee))
        return leave_c_stack(walk);
    uint64_t sp = register_value(walk, X86_64_RSP);
    if (way.kind == BY_POPPING && kind != SUBPRIMITIVE_CALLBACK)
        return pop_frame(walk, sp + way.pops * CCL_WORD);
    if (!has_stack(walk))
        return walk->is_return ? STEP_BEYOND_WINDOW : end_at_r13(walk, walk->time);
    uint64_t frame = finished_frame(walk, location);
    if (way.kind == BY_FRAME || kind == SUBPRIMITIVE_CALLBACK)
        return pop_frame(walk, frame);

    enum frame_step outcome = search_caller(walk, location, frame);
    if (outcome != STEP_OUTERMOST)
        return outcome;
    uint64_t r10 = register_value(walk, X86_64_R10), r13 = register_value(walk, X86_64_R13);
    if (way.kind == BY_R10 && is_return_address(r10) && is_lisp(walk_locate(walk, r10, true)))
        return return_to(walk, r10, sp, frame);
    if (walk->is_return || kind == SUBPRIMITIVE_FOR_VALUES)
        return pop_frame(walk, frame);
    /* One past the entry, since a return address stands for the byte before it. */
    return r13 % CCL_ALIGNMENT == TAG_FUNCTION ? return_to(walk, r13 + 1, sp, frame) : STEP_FAILED;
}

/* A frame pointer proves nothing here: C is entered with one that points at no frame. */
static enum frame_step leave_foreign_code(struct walk *walk, const struct location *location)
{
    enum frame_step outcome = walk_step(walk, location);
    if (outcome == STEP_INTERRUPTED)
        enter_second_stack(walk, register_value(walk, X86_64_RSP));
    if (outcome == STEP_INTERRUPTED ||
        (location->rule && (outcome == STEP_CALLER || outcome == STEP_OUTERMOST)) ||
        (outcome == STEP_CALLER &&
         walk_locate(walk, walk->registers.pc, true)->kind >= LOCATION_CODE))
        return outcome;

    /* The way through C is lost. If no trap is under way, the block still has the way into it. */
    uint64_t frame = in_block(walk, TCR_SAVED_FRAME);
    if (in_block(walk, TCR_VALENCE) != VALENCE_FOREIGN || in_block(walk, TCR_EXCEPTION_FRAMES) ||
        !enter_second_stack(walk, frame))
        return outcome == STEP_BEYOND_WINDOW ? outcome : STEP_FAILED;
    walk->result->wants_more_stack |= outcome == STEP_BEYOND_WINDOW;
    vector_push(&walk->result->frames, NULL);
    return pop_frame(walk, frame);
}

/* A closure of dynamic extent lies on a stack, where it has no name. Its caller points to it. */
static bool is_in_stack_closure(const struct walk *walk, const struct location *location)
{
    uint64_t pc = walk->registers.pc;
    return location->kind == LOCATION_UNNAMED && !walk->is_return &&
           (pc - register_value(walk, X86_64_RBX) < CLOSURE_BYTES ||
            pc - register_value(walk, X86_64_R13) < CLOSURE_BYTES);
}

enum frame_step ccl_step(struct walk *walk, const struct location *location)
{
    enum subprimitive kind = subprimitive_at(location);
    if (kind)
        return leave_subprimitive(walk, location, kind);
    if (!is_lisp(location) && !is_in_stack_closure(walk, location))
        return leave_foreign_code(walk, location);
    if (!walk->callee)
        *known_process_memo(walk->input->process, walk->input->tid) =
            (struct thread_memo){.seen = walk->time};
    return leave_function(walk, location);
}

/* Whether the function at LOCATION has linked its frame, and has not yet taken it down. */
static bool has_frame(const struct location *location)
{
    static const uint8_t from_rsp[] = {0x48, 0x89, 0xe5};
    return !location->function || !location->bytes ||
           ((memmem(location->bytes, location->position, from_rsp, sizeof from_rsp) ||
             memmem(location->bytes, location->position, into_slot, sizeof into_slot)) &&
            !has_bytes(location, 0, "\xc3", 1));
}

/* The chain has only what frames hold, so each caller that is kept elsewhere is marked as lost. */
size_t ccl_step_in_chain(struct walk *walk, size_t index)
{
    struct unwound *result = walk->result;
    const struct location *location = walk_locate(walk, walk->input->chain[index], index);
    enum subprimitive kind = subprimitive_at(location);
    struct way_back way = kind ? subprimitive_way_back(location) : (struct way_back){0};
    if (kind == SUBPRIMITIVE_TOPLEVEL) {
        result->is_truncated = false;
        return CHAIN_END;
    }
    if (!index || (!kind && location->kind >= LOCATION_UNCERTAIN) || is_lisp(location))
        vector_push(&result->frames, location);
    if (is_lisp(location) ? !index && !has_frame(location) : kind && way.kind <= BY_R10)
        vector_push(&result->frames, NULL);
    if (is_lisp(location) || (kind && way.kind <= BY_FRAME))
        return index + 1;
    /* In C, the chain goes on only as far as frame pointers do, and never back to Lisp. */
    result->is_truncated = true;
    return !kind && location->kind >= LOCATION_CODE ? index + 1 : CHAIN_END;
}
