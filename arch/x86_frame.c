#include "arch/x86_frame.h"

#include "arch/x86_decode.h"
#include "util/memory.h"

enum {
    WORD = 8,
    PUSH_RBP = 0x55,
    FUNCTION_STEPS = 6,  /* an epilogue is no longer */
    ROUTINE_STEPS = 600, /* a routine is followed to its end */
    CALL_SEQUENCE_BYTES = 40,
    PROLOGUE_BYTES = 64,
    MAX_STORES = 32,
    MAX_BRANCHES = 32,
};

/* The copy of the machine. Stores go to a log, since the stack window is not ours to change. */
struct run {
    const struct code_view *code;
    const struct stack_window *stack;
    struct registers registers;
    size_t offset;
    struct x86_instruction previous;
    struct {
        uint64_t address, value;
        bool is_known;
    } stores[MAX_STORES];
    size_t store_count;
    struct {
        uint32_t offset, visits;
    } branches[MAX_BRANCHES];
    size_t branch_count;
    bool left_window;
};

/* A word that may be unknown. */
struct value {
    uint64_t word;
    bool is_known;
};

static bool decode_at(const struct code_view *code, size_t offset, struct x86_instruction *out)
{
    return offset < code->size && x86_decode(code->bytes + offset, code->size - offset, out);
}

static bool is_register(const struct x86_operand *operand, unsigned number)
{
    return operand->kind == X86_REGISTER && operand->base == number;
}

static bool is_slot(const struct x86_operand *operand, unsigned base, int32_t displacement)
{
    return operand->kind == X86_MEMORY && operand->base == base &&
           operand->index == X86_NO_REGISTER && operand->displacement == displacement;
}

/* MOV RBP, REGISTER, in either encoding. */
static bool sets_frame_pointer(const struct x86_instruction *instruction)
{
    if (instruction->operation == X86_STORE)
        return is_register(&instruction->operand, X86_64_RBP);
    return instruction->operation == X86_LOAD && instruction->reg == X86_64_RBP &&
           instruction->operand.kind == X86_REGISTER;
}

/*
 * Whether the call sequence that goes on at FROM reaches the code's address before its call has
 * returned. FUNCALL has two calls, and a branch to the second.
 */
static bool call_sequence_reaches(const struct code_view *code, size_t from)
{
    struct x86_instruction instruction;
    while (from < code->offset && decode_at(code, from, &instruction)) {
        from += instruction.length;
        if (instruction.operation == X86_BRANCH && instruction.immediate > 0 &&
            call_sequence_reaches(code, from + (size_t)instruction.immediate))
            return true;
        /* The last byte of a call stands for the call in progress. */
        if (instruction.operation == X86_CALL)
            return from - 1 == code->offset;
        if (instruction.operation == X86_JUMP || instruction.operation == X86_RETURN)
            return false;
    }
    return from == code->offset;
}

/* Code cannot be decoded backwards, so try each place where the sequence could have begun. */
bool x86_is_calling(const struct code_view *code)
{
    if (!code->caller_makes_frame)
        return false;
    for (size_t back = 4; back <= MIN(code->offset, CALL_SEQUENCE_BYTES); back++) {
        size_t at = code->offset - back;
        struct x86_instruction link;
        struct x86_instruction move;
        if ((code->bytes[at] & 0xf0) != 0x40 && code->bytes[at] != PUSH_RBP)
            continue;
        if (!decode_at(code, at, &link) || !decode_at(code, at + link.length, &move) ||
            !sets_frame_pointer(&move))
            continue;
        /* In a routine, PUSH RBP starts a frame of its own. */
        bool links = link.operation == X86_STORE ? link.operand.kind == X86_MEMORY
                                                 : link.operation == X86_PUSH && !code->is_routine;
        if (links && call_sequence_reaches(code, at + link.length + move.length))
            return true;
    }
    return false;
}

static bool is_entry(const struct x86_instruction *instruction)
{
    return instruction->operation == X86_POP && is_slot(&instruction->operand, X86_64_RBP, WORD);
}

bool x86_is_entering(const struct code_view *code)
{
    struct x86_instruction instruction;
    return decode_at(code, code->offset, &instruction) && is_entry(&instruction);
}

bool x86_is_jump(const struct code_view *code)
{
    struct x86_instruction instruction;
    return decode_at(code, code->offset, &instruction) && instruction.operation == X86_JUMP;
}

int64_t x86_detour_distance(const struct code_view *code)
{
    /* POP the result; perhaps OR in its tag; JMP back. */
    struct x86_instruction next;
    size_t at = code->offset;
    if (!decode_at(code, at, &next) || next.operation != X86_POP ||
        next.operand.kind != X86_REGISTER || next.operand.base == X86_64_RBP)
        return 0;
    for (int step = 0; step < 2; step++) {
        at += next.length;
        if (!decode_at(code, at, &next))
            return 0;
        if (next.operation == X86_JUMP && next.operand.kind == X86_NONE)
            return MIN((int64_t)(at + next.length - code->offset) + next.immediate, 0);
        if (next.operation != X86_OTHER)
            return 0;
    }
    return 0;
}

uint64_t x86_frame_size(const struct code_view *code)
{
    /* LEA RSP, [RBP-SIZE] */
    for (size_t at = 0; at < MIN(code->offset, PROLOGUE_BYTES); at++) {
        struct x86_instruction lea;
        if (decode_at(code, at, &lea) && lea.operation == X86_LEA && lea.reg == X86_64_RSP &&
            lea.operand.displacement < 0 &&
            is_slot(&lea.operand, X86_64_RBP, lea.operand.displacement))
            return (uint64_t)(-(int64_t)lea.operand.displacement);
    }
    return 0;
}

uint64_t x86_c_frame_size(const struct code_view *code)
{
    uint64_t size = 0;
    bool has_frame = false;
    struct x86_instruction next;
    for (size_t at = 0; at < code->offset && decode_at(code, at, &next); at += next.length) {
        bool leaves = next.operation == X86_CALL || next.operation == X86_JUMP ||
                      next.operation == X86_BRANCH || next.operation == X86_RETURN;
        if (!has_frame)
            has_frame = sets_frame_pointer(&next);
        else if (leaves)
            break;
        else if (next.operation == X86_PUSH)
            size += WORD;
        else if (next.operation == X86_ADD && is_register(&next.operand, X86_64_RSP))
            size += (uint64_t)MAX(-next.immediate, 0);
    }
    return size;
}

static struct value get(const struct run *run, unsigned number)
{
    if (!registers_have(&run->registers, number))
        return (struct value){0};
    return (struct value){run->registers.values[number], true};
}

static void set(struct run *run, unsigned number, struct value value)
{
    registers_set(&run->registers, number, value.word);
    if (!value.is_known)
        run->registers.known &= ~(UINT32_C(1) << number);
}

static struct value plus(struct value value, int64_t offset)
{
    return (struct value){value.word + (uint64_t)offset, value.is_known};
}

static struct value load(struct run *run, struct value address)
{
    struct value value = {0};
    if (!address.is_known)
        return value;
    for (size_t i = run->store_count; i-- > 0;)
        if (run->stores[i].address == address.word)
            return (struct value){run->stores[i].value, run->stores[i].is_known};
    value.is_known = stack_window_read(run->stack, address.word, &value.word);
    run->left_window = !value.is_known && address.word >= run->stack->start;
    return value;
}

static void store(struct run *run, struct value address, struct value value)
{
    if (!address.is_known || run->store_count == MAX_STORES)
        return;
    run->stores[run->store_count].address = address.word;
    run->stores[run->store_count].value = value.word;
    run->stores[run->store_count++].is_known = value.is_known;
}

static struct value address_of(const struct run *run, const struct x86_operand *operand)
{
    struct value address = plus(get(run, operand->base), operand->displacement);
    if (operand->index == X86_NO_REGISTER)
        return address;
    struct value index = get(run, operand->index);
    return (struct value){address.word + index.word * operand->scale,
                          address.is_known && index.is_known};
}

static struct value read_operand(struct run *run, const struct x86_operand *operand)
{
    if (operand->kind == X86_MEMORY)
        return load(run, address_of(run, operand));
    return get(run, operand->base);
}

static void write_operand(struct run *run, const struct x86_operand *operand, struct value value)
{
    if (operand->kind == X86_MEMORY)
        store(run, address_of(run, operand), value);
    else if (operand->kind == X86_REGISTER)
        set(run, operand->base, value);
}

static struct value pop(struct run *run)
{
    struct value top = get(run, X86_64_RSP);
    set(run, X86_64_RSP, plus(top, WORD));
    return load(run, top);
}

static void leave(struct run *run)
{
    set(run, X86_64_RSP, get(run, X86_64_RBP));
    set(run, X86_64_RBP, pop(run));
}

/* Carries out an instruction that does not change the flow. Most have no effect that matters. */
static void execute(struct run *run, const struct x86_instruction *instruction)
{
    const struct x86_operand *operand = &instruction->operand;
    struct value value;
    switch (instruction->operation) {
    case X86_PUSH:
        value = read_operand(run, operand);
        set(run, X86_64_RSP, plus(get(run, X86_64_RSP), -WORD));
        store(run, get(run, X86_64_RSP), value);
        break;
    case X86_POP:
        write_operand(run, operand, pop(run));
        break;
    case X86_LOAD:
        set(run, instruction->reg, read_operand(run, operand));
        break;
    case X86_STORE:
        write_operand(run, operand, get(run, instruction->reg));
        break;
    case X86_LEA:
        set(run, instruction->reg, address_of(run, operand));
        break;
    case X86_ADD:
        write_operand(run, operand, plus(read_operand(run, operand), instruction->immediate));
        break;
    case X86_AND:
        value = read_operand(run, operand);
        value.word &= (uint64_t)instruction->immediate;
        write_operand(run, operand, value);
        break;
    case X86_LEAVE:
        leave(run);
        break;
    default:
        break;
    }
}

static enum x86_outcome arrive(struct run *run, struct value pc, enum x86_outcome outcome)
{
    if (!pc.is_known)
        return run->left_window ? X86_BEYOND_WINDOW : X86_SETTLED;
    run->registers.pc = pc.word;
    return outcome;
}

/* SBCL: the return address is on top of the stack, and RBP is the frame that it will go into. */
static enum x86_outcome return_from_entry(struct run *run)
{
    struct value pc = pop(run);
    leave(run);
    pop(run);
    return arrive(run, pc, X86_RETURNED);
}

/* A jump to other code: a return, a tail call, a trampoline, or through a table. */
static enum x86_outcome jump_away(struct run *run, const struct x86_instruction *jump)
{
    /* SBCL returns many values with JMP [RBX-8], or with STC and a jump to a register. */
    if (run->code->caller_makes_frame &&
        (is_slot(&jump->operand, X86_64_RBX, -WORD) ||
         (run->previous.operation == X86_SET_CARRY && jump->operand.kind == X86_REGISTER)))
        return arrive(run, read_operand(run, &jump->operand), X86_RETURNED);
    if (!run->code->is_routine)
        return X86_SETTLED;

    struct value top = load(run, get(run, X86_64_RSP));
    struct value slot = load(run, plus(get(run, X86_64_RBP), WORD));
    if (run->code->caller_makes_frame && top.is_known && slot.is_known && top.word == slot.word)
        return return_from_entry(run);
    return arrive(run, pop(run), X86_FORWARDED);
}

/* A Lisp callee gives up the frame that was made for it. */
static void step_over_call(struct run *run)
{
    struct code_view call = *run->code;
    call.offset = run->offset - 1;
    if (x86_is_calling(&call)) {
        leave(run);
        pop(run);
    }
}

/* Counts a visit to the branch that has just been read, and returns the number of earlier ones. */
static unsigned visit_branch(struct run *run)
{
    size_t index = 0;
    while (index < run->branch_count && run->branches[index].offset != run->offset)
        index++;
    if (index == MAX_BRANCHES)
        return 0;
    run->branch_count = MAX(run->branch_count, index + 1);
    run->branches[index].offset = run->offset;
    return run->branches[index].visits++;
}

/*
 * Any path gives the same caller, so go straight on unless that leads into a trap. A second visit
 * means a loop, and the other way may lead out of it.
 */
static void choose_branch(struct run *run, const struct x86_instruction *branch)
{
    struct x86_instruction next;
    if ((decode_at(run->code, run->offset, &next) && next.operation == X86_TRAP) ||
        visit_branch(run) % 2)
        run->offset += (size_t)branch->immediate;
}

/* Whether INSTRUCTION, which has just run, is the second of PUSH RBP and MOV RBP, RSP. */
static bool ends_prologue(const struct run *run, const struct x86_instruction *instruction)
{
    return sets_frame_pointer(instruction) && run->offset > instruction->length &&
           run->code->bytes[run->offset - instruction->length - 1] == PUSH_RBP;
}

static enum x86_outcome run_ahead(struct run *run)
{
    const struct code_view *code = run->code;
    struct x86_instruction instruction;
    for (int steps = code->is_routine ? ROUTINE_STEPS : FUNCTION_STEPS;
         steps > 0 && decode_at(code, run->offset, &instruction); steps--) {
        run->offset += instruction.length;
        enum x86_operation operation = instruction.operation;
        if (operation == X86_RETURN)
            return arrive(run, pop(run), X86_RETURNED);
        if (is_entry(&instruction))
            return return_from_entry(run);
        if (operation == X86_TRAP || (operation == X86_CALL && !code->is_routine))
            break;

        if (operation == X86_JUMP) {
            run->offset += (size_t)instruction.immediate;
            if (instruction.operand.kind != X86_NONE || run->offset >= code->size)
                return jump_away(run, &instruction);
        } else if (operation == X86_CALL) {
            step_over_call(run);
        } else if (operation == X86_BRANCH) {
            choose_branch(run, &instruction);
        } else {
            execute(run, &instruction);
        }

        if (!code->caller_makes_frame && ends_prologue(run, &instruction)) {
            leave(run);
            return arrive(run, pop(run), X86_RETURNED);
        }
        run->previous = instruction;
    }
    return X86_SETTLED;
}

enum x86_outcome x86_find_caller(const struct code_view *code, const struct stack_window *stack,
                                 struct registers *registers)
{
    struct run run = {
        .code = code, .stack = stack, .registers = *registers, .offset = code->offset};
    if (!code->is_routine && x86_is_calling(code)) {
        leave(&run);
        *registers = run.registers;
        return run.left_window ? X86_BEYOND_WINDOW : X86_SETTLED;
    }
    enum x86_outcome outcome = run_ahead(&run);
    if (outcome == X86_RETURNED || outcome == X86_FORWARDED) {
        *registers = run.registers;
        registers->known &= 1U << X86_64_RSP | 1U << X86_64_RBP;
    }
    return outcome;
}

bool x86_is_signal_return(const struct code_view *code)
{
    /* MOV RAX, 15 and SYSCALL */
    static const uint8_t bytes[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    static const size_t boundaries[] = {0, sizeof bytes - 2, sizeof bytes};
    for (size_t i = 0; i < COUNT_OF(boundaries); i++) {
        size_t start = code->offset - boundaries[i];
        if (start <= code->offset && code->size - start >= sizeof bytes &&
            memcmp(code->bytes + start, bytes, sizeof bytes) == 0)
            return true;
    }
    return false;
}

/* A new thread starts behind glibc's call of clone or clone3, with its parent's frame pointer. */
bool x86_is_birth(const struct code_view *code, const struct registers *registers)
{
    /* MOV EAX, the call's number, and SYSCALL */
    static const uint8_t calls[][7] = {{0xb8, 0x38, 0x00, 0x00, 0x00, 0x0f, 0x05},
                                       {0xb8, 0xb3, 0x01, 0x00, 0x00, 0x0f, 0x05}};
    if (code->offset < sizeof *calls)
        return false;
    /* A fork asks for no new stack, and keeps its callers. */
    if (registers_have(registers, X86_64_RSI) && !registers->values[X86_64_RSI])
        return false;
    const uint8_t *before = code->bytes + code->offset - sizeof *calls;
    return !memcmp(before, calls[0], sizeof *calls) || !memcmp(before, calls[1], sizeof *calls);
}
