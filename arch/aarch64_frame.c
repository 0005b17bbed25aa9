#include "arch/aarch64_frame.h"

#include "arch/aarch64_decode.h"

enum {
    WORD = 8,
    MAX_STEPS = 600,
    MAX_STORES = 64,
    MAX_BRANCHES = 32,
    SEQUENCE = 12, /* the instructions from a change of CFP to its call or return, at most */
    KEPT_BY_CALLS = AARCH64_CALLEE_SAVED | 1u << AARCH64_SP,
    LINKER_SCRATCH = 16, /* and 17; a jump through one of them leaves the function */
};

/* The copy of the machine. Stores go to a log, since the stacks are not ours to change. */
struct run {
    struct code_view code;
    const struct stack_window *stack, *second;
    struct registers registers;
    struct {
        uint64_t address, value;
        bool is_known;
    } stores[MAX_STORES];
    size_t store_count;
    size_t branches[MAX_BRANCHES]; /* the offsets of those that were last passed by */
    size_t branch_count;
};

static void assign(struct run *run, unsigned number, bool is_known, uint64_t value)
{
    if (number == AARCH64_ZERO)
        return;
    registers_set(&run->registers, number, value);
    if (!is_known)
        run->registers.known &= ~(UINT32_C(1) << number);
}

static bool fetch(const struct run *run, uint64_t address, uint64_t *word)
{
    for (size_t i = run->store_count; i--;)
        if (run->stores[i].address == address) {
            *word = run->stores[i].value;
            return run->stores[i].is_known;
        }
    return stack_window_read(run->stack, address, word) ||
           (run->second && stack_window_read(run->second, address, word));
}

/* Returns false if the log is full. */
static bool store(struct run *run, uint64_t address, unsigned number)
{
    if (run->store_count == MAX_STORES)
        return false;
    bool is_known = registers_have(&run->registers, number);
    run->stores[run->store_count].address = address;
    run->stores[run->store_count].value = is_known ? run->registers.values[number] : 0;
    run->stores[run->store_count++].is_known = is_known;
    return true;
}

/* Carries out one that does not change the flow. Returns false if the log is full. */
static bool compute(struct run *run, const struct aarch64_instruction *instruction)
{
    bool has_base = registers_have(&run->registers, instruction->base);
    uint64_t base = has_base ? run->registers.values[instruction->base] : 0;
    uint64_t address = base + (uint64_t)instruction->offset;
    const unsigned operands[] = {instruction->first, instruction->second};
    for (size_t i = 0; i < 2; i++, address += WORD) {
        uint64_t word = address;
        if (instruction->operation == AARCH64_STORE) {
            if (has_base && operands[i] != AARCH64_ZERO && !store(run, address, operands[i]))
                return false;
            continue;
        }
        bool is_known = instruction->operation == AARCH64_ADD ||
                        (instruction->operation == AARCH64_LOAD && fetch(run, address, &word));
        assign(run, operands[i], has_base && is_known, word);
    }
    if (instruction->advance)
        assign(run, instruction->base, has_base, base + (uint64_t)instruction->advance);
    return true;
}

/* A branch is passed by and taken in turn, which gets the run out of any loop. */
static bool takes_branch(struct run *run)
{
    if (aarch64_decode(&run->code, 1).operation == AARCH64_TRAP)
        return true;
    for (size_t i = 0; i < run->branch_count; i++)
        if (run->branches[i] == run->code.offset) {
            run->branches[i] = run->branches[--run->branch_count];
            return true;
        }
    if (run->branch_count < MAX_BRANCHES)
        run->branches[run->branch_count++] = run->code.offset;
    return false;
}

static enum aarch64_outcome leave(struct run *run, unsigned through, struct registers *registers)
{
    bool is_return = through == AARCH64_LR;
    if (!registers_have(&run->registers, AARCH64_LR) ||
        (!is_return && through != AARCH64_ZERO && through / 2 != LINKER_SCRATCH / 2))
        return AARCH64_LOST;
    *registers = run->registers;
    registers->pc = registers->values[AARCH64_LR] & AARCH64_ADDRESS_MASK;
    /* SBCL's routines keep more than C does. */
    registers->known &= is_return ? ~(UINT32_C(1) << AARCH64_LR) : KEPT_BY_CALLS;
    return is_return ? AARCH64_RETURNED : AARCH64_FORWARDED;
}

enum aarch64_outcome aarch64_find_caller(const struct code_view *code,
                                         const struct stack_window *stack,
                                         const struct stack_window *second,
                                         struct registers *registers)
{
    struct run run = {*code, stack, second, *registers};
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        struct aarch64_instruction next = aarch64_decode(&run.code, 0);
        int64_t distance = AARCH64_INSTRUCTION;
        switch (next.operation) {
        case AARCH64_BRANCH:
            distance = takes_branch(&run) ? next.offset : distance;
            break;
        case AARCH64_JUMP:
        case AARCH64_RETURN:
            distance = next.offset;
            if (next.base != AARCH64_ZERO || run.code.offset + (size_t)distance >= run.code.size)
                return leave(&run, next.base, registers);
            break;
        case AARCH64_CALL:
            run.registers.known &= KEPT_BY_CALLS;
            break;
        case AARCH64_TRAP:
            return AARCH64_LOST;
        default:
            if (!compute(&run, &next))
                return AARCH64_LOST;
        }
        run.code.offset += (size_t)distance;
    }
    return AARCH64_LOST;
}

static bool ends_block(const struct aarch64_instruction *instruction)
{
    return instruction->operation == AARCH64_JUMP || instruction->operation == AARCH64_CALL ||
           instruction->operation == AARCH64_RETURN;
}

/* STR LR, [CFP, #8] */
static bool is_entry(const struct aarch64_instruction *instruction)
{
    return instruction->operation == AARCH64_STORE && instruction->first == AARCH64_LR &&
           instruction->second == AARCH64_ZERO && instruction->offset == WORD &&
           instruction->base >= AARCH64_FIRST_SBCL_FRAME && instruction->base <= AARCH64_FP;
}

/* Returns the index of a branch just before TARGET that leads there; or one that is too far back.
 */
static int64_t find_branch_to(const struct code_view *code, int64_t target)
{
    int64_t index = target - 1;
    for (; index >= -SEQUENCE; index--) {
        struct aarch64_instruction earlier = aarch64_decode(code, index);
        if (earlier.operation == AARCH64_BRANCH &&
            earlier.offset == (target - index) * AARCH64_INSTRUCTION)
            break;
    }
    return index;
}

/* Goes back the way that led here, as far as the last call or the entry. */
static bool has_moved(const struct code_view *code, unsigned cfp)
{
    for (int64_t index = -1; index >= -SEQUENCE; index--) {
        struct aarch64_instruction earlier = aarch64_decode(code, index);
        if (earlier.operation == AARCH64_JUMP)
            index = find_branch_to(code, index + 1);
        else if (ends_block(&earlier) || is_entry(&earlier))
            return false;
        else if (earlier.operation == AARCH64_ADD || earlier.operation == AARCH64_LOAD)
            if (earlier.first == cfp)
                return true;
    }
    return false;
}

enum aarch64_phase aarch64_phase(const struct code_view *code, unsigned cfp)
{
    struct aarch64_instruction next = aarch64_decode(code, 0);
    if (is_entry(&next))
        return AARCH64_ENTERING;
    if (!has_moved(code, cfp))
        return AARCH64_SETTLED;
    for (int64_t index = 1; index <= SEQUENCE && !ends_block(&next); index++)
        next = aarch64_decode(code, index);
    return next.operation == AARCH64_CALL     ? AARCH64_CALLING
           : next.operation == AARCH64_RETURN ? AARCH64_RETURNING
                                              : AARCH64_SETTLED;
}

bool aarch64_follows_call(const struct code_view *code)
{
    return aarch64_decode(code, -1).operation == AARCH64_CALL;
}

bool aarch64_follows_foreign_call(const struct code_view *code,
                                  const struct second_stack_layout *layout)
{
    struct aarch64_instruction last = aarch64_decode(code, -1);
    return last.operation == AARCH64_STORE && last.first == AARCH64_ZERO &&
           last.offset == layout->block_start + EXIT_TOP * WORD;
}

/* On its way out, call_into_lisp stores CFP and the top of the stack in the thread's block. */
bool aarch64_read_layout(const struct code_view *code, struct second_stack_layout *layout)
{
    for (int64_t index = 0; index < (int64_t)code->size / AARCH64_INSTRUCTION; index++) {
        struct aarch64_instruction next = aarch64_decode(code, index);
        if (next.operation == AARCH64_STORE && next.base != AARCH64_SP && next.offset > 0 &&
            next.first != AARCH64_ZERO && next.second != AARCH64_ZERO) {
            layout->frame_register = (uint8_t)next.first;
            layout->top_register = (uint8_t)next.second;
            layout->block_start = (uint16_t)next.offset;
            return true;
        }
    }
    return false;
}

bool aarch64_is_jump(const struct code_view *code)
{
    bool loads_target = aarch64_decode(code, 0).operation == AARCH64_LOAD_LITERAL;
    return aarch64_decode(code, loads_target).operation == AARCH64_JUMP;
}

bool aarch64_is_signal_return(const struct code_view *code)
{
    /* MOV X8, #139 and SVC */
    for (int64_t index = 0; index >= -2; index--)
        if (aarch64_decode(code, index).bits == 0xd2801168 &&
            aarch64_decode(code, index + 1).operation == AARCH64_SYSTEM_CALL)
            return true;
    return false;
}

/* The child leaves its parent's unwind table two instructions after the call. A fork has no stack.
 */
bool aarch64_is_birth(const struct code_view *code, const struct registers *registers)
{
    enum { NUMBER = 8, CLONE = 220, CLONE3 = 435 };
    if (!registers_have(registers, NUMBER) || !registers->values[1] ||
        (registers->values[NUMBER] != CLONE && registers->values[NUMBER] != CLONE3))
        return false;
    return aarch64_decode(code, -1).operation == AARCH64_SYSTEM_CALL ||
           aarch64_decode(code, -2).operation == AARCH64_SYSTEM_CALL;
}

/* A detour calls a routine, whose address it has among the code, and jumps back. */
int64_t aarch64_detour_distance(const struct code_view *code)
{
    if (!aarch64_follows_call(code) || aarch64_decode(code, -2).operation != AARCH64_LOAD_LITERAL)
        return 0;
    int64_t moves = aarch64_decode(code, 0).operation == AARCH64_ADD;
    struct aarch64_instruction back = aarch64_decode(code, moves);
    return back.operation == AARCH64_JUMP && back.offset < 0
               ? back.offset + moves * AARCH64_INSTRUCTION
               : 0;
}
