#include "symbols/elf/frame_rule.h"

#include <dwarf.h>

enum { X86_64_RIP = 16, EXPRESSION_STACK = 16 };

enum outcome {
    KNOWN,
    UNKNOWN,
    POPPED, /* it was saved below the stack pointer */
    BEYOND, /* it was saved past the end of the window */
};

struct frame_state {
    enum machine machine;
    const struct stack_window *stack;
    const struct registers *registers;
    uint64_t stack_pointer, cfa;
};

static enum outcome read_memory(const struct frame_state *state, uint64_t address, uint64_t *value)
{
    if (address < state->stack_pointer)
        return POPPED;
    return stack_window_read(state->stack, address, value) ? KNOWN : BEYOND;
}

static enum outcome read_register(const struct frame_state *state, uint64_t number, uint64_t offset,
                                  uint64_t *value)
{
    if (state->machine == MACHINE_X86_64 && number == X86_64_RIP)
        *value = state->registers->pc + offset;
    else if (number < REGISTER_COUNT && registers_have(state->registers, number))
        *value = state->registers->values[number] + offset;
    else
        return UNKNOWN;
    return KNOWN;
}

static bool apply_binary(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_or:
        *left |= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_shr:
        *left = right < 64 ? *left >> right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    case DW_OP_drop:
        return true;
    default:
        return false;
    }
}

/* Operations that push a value and pop none. */
static bool is_operand(uint8_t atom)
{
    return (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) ||
           (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) ||
           (atom >= DW_OP_const1u && atom <= DW_OP_consts) || atom == DW_OP_bregx ||
           atom == DW_OP_call_frame_cfa;
}

static enum outcome read_operand(const struct frame_state *state, const Dwarf_Op *operation,
                                 uint64_t *value)
{
    uint8_t atom = operation->atom;
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(state, atom - DW_OP_breg0, operation->number, value);
    if (atom == DW_OP_bregx)
        return read_register(state, operation->number, operation->number2, value);
    if (atom == DW_OP_call_frame_cfa)
        *value = state->cfa;
    else
        *value = atom >= DW_OP_lit0 ? (uint64_t)(atom - DW_OP_lit0) : operation->number;
    return KNOWN;
}

/* Knows the operations that compilers and libraries use in unwind tables, which never branch. */
static enum outcome evaluate(const struct frame_state *state, const Dwarf_Op *operations,
                             size_t count, uint64_t *value)
{
    uint64_t stack[EXPRESSION_STACK] = {0};
    size_t depth = 0;
    for (const Dwarf_Op *operation = operations; operation < operations + count; operation++) {
        enum outcome outcome = UNKNOWN;
        if (is_operand(operation->atom) && depth < EXPRESSION_STACK) {
            outcome = read_operand(state, operation, &stack[depth++]);
        } else if (operation->atom == DW_OP_deref && depth) {
            outcome = read_memory(state, stack[depth - 1], &stack[depth - 1]);
        } else if (operation->atom == DW_OP_plus_uconst && depth) {
            stack[depth - 1] += operation->number;
            outcome = KNOWN;
        } else if (depth > 1 &&
                   apply_binary(operation->atom, &stack[depth - 2], stack[depth - 1])) {
            depth--;
            outcome = KNOWN;
        }
        if (outcome != KNOWN)
            return outcome;
    }
    *value = depth ? stack[depth - 1] : 0;
    return depth ? KNOWN : UNKNOWN;
}

static inline enum outcome recover(const struct frame_state *state, const struct recovery *recovery,
                                   uint64_t *value)
{
    switch (recovery->kind) {
    case RECOVER_SAVED:
        return read_memory(state, state->cfa + (uint64_t)recovery->offset, value);
    case RECOVER_REGISTER:
        return read_register(state, recovery->source, (uint64_t)recovery->offset, value);
    case RECOVER_EXPRESSION:
        return evaluate(state, recovery->operations, recovery->operation_count, value);
    default:
        return UNKNOWN;
    }
}

/* Compilers leave a rule standing after the epilogue has popped its register. */
static inline enum outcome recover_register(const struct frame_state *state,
                                            const struct recovery *recovery, uint64_t *value)
{
    enum outcome outcome = recover(state, recovery, value);
    if (outcome == POPPED && registers_have(state->registers, recovery->target)) {
        *value = state->registers->values[recovery->target];
        return KNOWN;
    }
    return outcome;
}

static void restore_registers(const struct frame_rule *rule, const struct frame_state *state,
                              struct registers *registers)
{
    uint64_t values[REGISTER_COUNT];
    uint32_t recovered = 0;
    for (const struct recovery *at = rule->registers; at < rule->registers + rule->count; at++)
        if (recover_register(state, at, &values[at->target]) == KNOWN)
            recovered |= UINT32_C(1) << at->target;
    registers->known &= rule->unchanged;
    registers_set(registers, processor_of(rule->machine)->stack_pointer, state->cfa);
    for (; recovered; recovered &= recovered - 1) {
        unsigned number = (unsigned)__builtin_ctz(recovered);
        registers_set(registers, number, values[number]);
    }
}

enum frame_step frame_rule_apply(const struct frame_rule *rule, const struct stack_window *stack,
                                 struct registers *registers)
{
    if (rule->return_address.kind == RECOVER_NOTHING)
        return STEP_OUTERMOST;
    struct frame_state state = {.machine = rule->machine, .stack = stack, .registers = registers};
    uint64_t pc = 0;
    enum outcome outcome =
        read_register(&state, processor_of(rule->machine)->stack_pointer, 0, &state.stack_pointer);
    if (outcome == KNOWN)
        outcome = recover(&state, &rule->cfa, &state.cfa);
    if (outcome == KNOWN)
        outcome = recover_register(&state, &rule->return_address, &pc);
    if (outcome != KNOWN)
        return outcome == BEYOND ? STEP_BEYOND_WINDOW : STEP_FAILED;
    pc &= processor_of(rule->machine)->address_mask;
    /* Only a signal handler may run on another stack. */
    if (!rule->is_signal_frame && (state.cfa < state.stack_pointer ||
                                   (state.cfa == state.stack_pointer && pc == registers->pc)))
        return STEP_FAILED;
    if (!pc && !rule->is_signal_frame)
        return STEP_OUTERMOST;
    restore_registers(rule, &state, registers);
    registers->pc = pc;
    return rule->is_signal_frame ? STEP_INTERRUPTED : STEP_CALLER;
}
