#include "symbols/ecl/interpreter.h"

#include "arch/x86_decode.h"
#include "util/memory.h"
#include "util/vector.h"

struct interpreter {
    uint64_t start;
    size_t size;
    uint32_t slot_depth;
    bool is_prologue[]; /* for each byte of the code */
};

/*
 * The slot is filled before the first bytecode is dispatched, which takes an indirect jump. So the
 * prologue is all that can be reached without one, out-of-line parts included.
 */
static bool mark_prologue(struct interpreter *interpreter, const uint8_t *code)
{
    bool has_dispatch = false;
    AUTO_VECTOR VECTOR(uint64_t) pending = {0};
    vector_push(&pending, 0);
    while (pending.count) {
        uint64_t offset = pending.items[--pending.count];
        if (offset >= interpreter->size)
            return false;
        if (interpreter->is_prologue[offset])
            continue;
        struct x86_instruction instruction;
        if (!x86_decode(code + offset, interpreter->size - offset, &instruction))
            return false;
        memset(interpreter->is_prologue + offset, true, instruction.length);

        uint64_t next = offset + instruction.length;
        enum x86_operation operation = instruction.operation;
        if (operation == X86_JUMP && instruction.operand.kind != X86_NONE)
            has_dispatch = true;
        else if (operation == X86_JUMP || operation == X86_BRANCH)
            vector_push(&pending, next + (uint64_t)instruction.immediate);
        if (operation != X86_JUMP && operation != X86_RETURN && operation != X86_TRAP)
            vector_push(&pending, next);
    }
    return has_dispatch;
}

struct interpreter *interpreter_create(uint64_t start, const uint8_t *code, size_t size,
                                       uint32_t slot_depth)
{
    AUTO_FREE struct interpreter *interpreter = allocate(1, sizeof *interpreter + size);
    interpreter->start = start;
    interpreter->size = size;
    interpreter->slot_depth = slot_depth;
    return mark_prologue(interpreter, code) ? TAKE(interpreter) : NULL;
}

void interpreter_destroy(struct interpreter *interpreter)
{
    free(interpreter);
}

bool interpreter_object(const struct interpreter *interpreter, const struct stack_window *stack,
                        struct interpreter_frame frame, uint64_t *object)
{
    uint64_t offset = frame.pc - interpreter->start;
    uint64_t slot = frame.cfa - interpreter->slot_depth;
    bool is_released = slot < frame.stack_pointer; /* by the epilogue */
    return offset < interpreter->size && !interpreter->is_prologue[offset] && !is_released &&
           stack_window_read(stack, slot, object);
}
