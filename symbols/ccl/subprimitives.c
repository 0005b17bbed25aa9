#include "symbols/ccl/subprimitives.h"

#include "arch/x86_decode.h"
#include "symbols/ccl/layout.h"
#include "util/text.h"

enum { MAX_STEPS = 120, LONGEST_INSTRUCTION = 15 };

/* The first prefix of the symbol's name that fits decides. */
static const struct {
    const char *prefix;
    enum subprimitive kind;
} symbols[] = {
    {"_SPFret1valn", SUBPRIMITIVE_FOR_VALUES},
    {"ret1valn", SUBPRIMITIVE_FOR_VALUES},
    {"_SPcallback", SUBPRIMITIVE_CALLBACK},
    {"toplevel_loop", SUBPRIMITIVE_TOPLEVEL},
    {"Xsubprims_start", SUBPRIMITIVE_TOPLEVEL},
    {"_SP", SUBPRIMITIVE_PLAIN},
    {"egc_", SUBPRIMITIVE_PLAIN},
    {"nvalret", SUBPRIMITIVE_PLAIN},
    {"popj", SUBPRIMITIVE_PLAIN},
    {"ffcall_return", SUBPRIMITIVE_PLAIN},
    {"bad_funcall", SUBPRIMITIVE_PLAIN},
    {"fix_one_bit_overflow", SUBPRIMITIVE_PLAIN},
    {"makes128", SUBPRIMITIVE_PLAIN},
    {"makeu128", SUBPRIMITIVE_PLAIN},
    {"misc_ref_common", SUBPRIMITIVE_PLAIN},
    {"misc_set_common", SUBPRIMITIVE_PLAIN},
    {"destbind1", SUBPRIMITIVE_PLAIN},
};

/* A return address may be the first byte of a routine that nothing has called. */
enum subprimitive subprimitive_at(const struct location *location)
{
    struct native_symbol symbol;
    if (!location->module || location->rule ||
        !module_symbol(location->module, location->position, &symbol))
        return NO_SUBPRIMITIVE;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (text_starts_with(symbol.name, symbols[i].prefix))
            return symbols[i].kind;
    return NO_SUBPRIMITIVE;
}

static bool decode_at(struct module *module, uint64_t position, struct x86_instruction *instruction)
{
    const uint8_t *bytes = module_code(module, position, LONGEST_INSTRUCTION);
    return bytes && x86_decode(bytes, LONGEST_INSTRUCTION, instruction);
}

static bool has_register(const struct x86_instruction *instruction, unsigned number)
{
    return instruction->operand.kind == X86_REGISTER && instruction->operand.base == number;
}

static bool writes(const struct x86_instruction *instruction, unsigned number)
{
    enum x86_operation operation = instruction->operation;
    if (operation == X86_LOAD || operation == X86_LEA)
        return instruction->reg == number;
    return (operation == X86_POP || operation == X86_STORE) && has_register(instruction, number);
}

/* MOV NUMBER, [BASE + OFFSET]. The thread's block is reached with no base register. */
static bool loads(const struct x86_instruction *instruction, unsigned number, unsigned base,
                  int32_t offset)
{
    return instruction->operation == X86_LOAD && instruction->reg == number &&
           instruction->operand.kind == X86_MEMORY && instruction->operand.base == base &&
           instruction->operand.displacement == offset;
}

/* What the code ahead has done so far. */
struct preview {
    struct way_back way;
    bool is_decided; /* unless a switch of stacks comes yet */
    bool has_changed_r10;
};

static void decide(struct preview *preview, int kind)
{
    if (!preview->is_decided)
        preview->way.kind = kind;
    preview->is_decided = true;
}

/* Returns false once nothing further ahead can matter. */
static bool note(struct preview *preview, const struct x86_instruction *next)
{
    struct way_back *way = &preview->way;
    if (loads(next, X86_64_RSP, X86_NO_REGISTER, TCR_SAVED_STACK)) {
        way->kind = FROM_C_STACK;
        return false;
    }
    /* Before it goes to the C stack it has made a frame, and has pushed R10 only to keep it. */
    if (loads(next, X86_64_RSP, X86_NO_REGISTER, TCR_FOREIGN_STACK)) {
        way->kind = preview->is_decided && way->kind == BY_STACK ? BY_STACK : BY_FRAME;
        return false;
    }
    if (next->operation == X86_LEAVE || loads(next, X86_64_RBP, X86_64_RBP, 0) ||
        (next->operation == X86_POP && has_register(next, X86_64_RBP))) {
        decide(preview, BY_FRAME);
        return false;
    }
    if (loads(next, X86_64_RBP, X86_NO_REGISTER, TCR_SAVED_FRAME))
        decide(preview, BY_POPPING);
    else if (writes(next, X86_64_RBP))
        decide(preview, BY_STACK);
    way->pops += next->operation == X86_POP;
    bool uses_r10 = (next->operation == X86_JUMP || next->operation == X86_PUSH) &&
                    has_register(next, X86_64_R10);
    if (uses_r10 && !preview->has_changed_r10)
        decide(preview, BY_R10);
    preview->has_changed_r10 |= writes(next, X86_64_R10);
    return next->operation != X86_RETURN && next->operation != X86_TRAP &&
           (next->operation != X86_JUMP || next->operand.kind == X86_NONE);
}

/* Any path goes back the same way, so this goes straight on unless that leads into a trap. */
struct way_back subprimitive_way_back(const struct location *location)
{
    struct preview preview = {0};
    struct x86_instruction next, after;
    uint64_t position = location->position;
    for (int steps = 0;
         steps < MAX_STEPS && decode_at(location->module, position, &next) && note(&preview, &next);
         steps++) {
        position += next.length;
        if (next.operation == X86_JUMP ||
            (next.operation == X86_BRANCH && decode_at(location->module, position, &after) &&
             after.operation == X86_TRAP))
            position += (uint64_t)next.immediate;
    }
    return preview.way;
}
