#include "symbols/elf/unwind_table.h"

#include "symbols/elf/debug_sections.h"
#include "util/arena.h"
#include "util/hash.h"

#include <dwarf.h>

enum { MAX_REMEMBERED_ADDRESSES = 1 << 15, MAX_OPERATIONS = 32 };

struct unwind_table {
    const struct elf_file *file;
    enum machine machine;
    Dwarf_CFI *eh_frame;
    Dwarf *dwarf; /* owns debug_frame */
    Dwarf_CFI *debug_frame;
    bool has_tried_debug_frame;
    struct word_map by_address;
    struct word_map by_contents; /* from a hash and a size to bytes in the arena */
    struct arena arena;
};

/* Equal bytes are kept once: a large library has only a few hundred distinct rules. */
static const void *intern(struct unwind_table *table, const void *bytes, uint16_t size)
{
    union word *kept = word_map_put(&table->by_contents, hash_bytes(bytes, size) << 16 | size);
    if (!kept->pointer || memcmp(kept->pointer, bytes, size) != 0)
        kept->pointer = arena_copy(&table->arena, bytes, size);
    return kept->pointer;
}

static bool fits_offset(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* An expression that is too long becomes an empty one, which fails when it is applied. */
static void compile_expression(struct unwind_table *table, const Dwarf_Op *operations, size_t count,
                               bool gives_address, struct recovery *recovery)
{
    Dwarf_Op copy[MAX_OPERATIONS + 1];
    memset(copy, 0, sizeof copy);
    recovery->kind = RECOVER_EXPRESSION;
    if (count > MAX_OPERATIONS)
        return;
    for (size_t i = 0; i < count; i++) {
        copy[i].atom = operations[i].atom;
        copy[i].number = operations[i].number;
        copy[i].number2 = operations[i].number2;
    }
    if (gives_address)
        copy[count++].atom = DW_OP_deref;
    recovery->operation_count = count;
    recovery->operations = intern(table, copy, count * sizeof *copy);
}

static bool compile_cfa(struct unwind_table *table, Dwarf_Frame *frame, struct recovery *recovery)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) != 0 || !count)
        return false;
    if (count == 1 && operations->atom == DW_OP_bregx && operations->number < REGISTER_COUNT &&
        fits_offset(operations->number2)) {
        recovery->kind = RECOVER_REGISTER;
        recovery->source = operations->number;
        recovery->offset = (int32_t)operations->number2;
    } else {
        compile_expression(table, operations, count, false, recovery);
    }
    return true;
}

/* libdw gives every rule as a location: no operations mean "undefined", and NULL "unchanged". */
static void compile_register(struct unwind_table *table, Dwarf_Frame *frame, int number,
                             struct recovery *recovery)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    recovery->target = number;
    if (dwarf_frame_register(frame, number, room, &operations, &count) != 0 ||
        (!count && operations))
        return;
    if (!count || (count == 1 && operations->atom == DW_OP_regx)) {
        recovery->kind = RECOVER_REGISTER;
        recovery->source = MIN(count ? operations->number : (Dwarf_Word)number, UINT8_MAX);
    } else if (operations->atom == DW_OP_call_frame_cfa &&
               (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst &&
                               fits_offset(operations[1].number)))) {
        recovery->kind = RECOVER_SAVED;
        recovery->offset = count == 2 ? (int32_t)operations[1].number : 0;
    } else {
        bool is_value = operations[count - 1].atom == DW_OP_stack_value;
        compile_expression(table, operations, count - is_value, !is_value, recovery);
    }
}

static bool is_just_cfa(const struct recovery *recovery)
{
    return recovery->operation_count == 1 && recovery->operations->atom == DW_OP_call_frame_cfa;
}

static void compile_registers(struct unwind_table *table, Dwarf_Frame *frame,
                              struct frame_rule *rule)
{
    bool is_x86 = table->machine == MACHINE_X86_64;
    uint32_t callee_saved = is_x86 ? X86_64_CALLEE_SAVED : AARCH64_CALLEE_SAVED;
    for (unsigned number = 0; number < (is_x86 ? 16 : REGISTER_COUNT); number++) {
        struct recovery *recovery = &rule->registers[rule->count];
        compile_register(table, frame, (int)number, recovery);
        bool is_silent = recovery->kind == RECOVER_NOTHING ||
                         (recovery->kind == RECOVER_REGISTER && recovery->source == number);
        bool is_implied =
            number == processor_of(table->machine)->stack_pointer && is_just_cfa(recovery);
        /* The call itself overwrote the link register. */
        bool is_lost = !is_x86 && number == AARCH64_LR && !rule->is_signal_frame;
        if (is_silent)
            rule->unchanged |= callee_saved & UINT32_C(1) << number;
        if (is_silent || is_implied || is_lost)
            memset(recovery, 0, sizeof *recovery);
        else
            rule->count++;
    }
}

static const struct frame_rule *compile_rule(struct unwind_table *table, Dwarf_Frame *frame)
{
    AUTO_FREE struct frame_rule *rule =
        allocate(1, sizeof *rule + REGISTER_COUNT * sizeof(struct recovery));
    rule->machine = table->machine;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
    if (return_column < 0 || return_column > UINT8_MAX || !compile_cfa(table, frame, &rule->cfa))
        return NULL;
    compile_register(table, frame, return_column, &rule->return_address);
    compile_registers(table, frame, rule);
    return intern(table, rule, sizeof *rule + rule->count * sizeof(struct recovery));
}

static const struct frame_rule *rule_from(struct unwind_table *table, Dwarf_CFI *frames,
                                          uint64_t address)
{
    Dwarf_Frame *frame;
    if (!frames || dwarf_cfi_addrframe(frames, address, &frame) != 0)
        return NULL;
    const struct frame_rule *rule = compile_rule(table, frame);
    free(frame);
    return rule;
}

/* Only from the file itself: a separate debug file would stall the sampler. */
static Dwarf_CFI *debug_frame(struct unwind_table *table)
{
    GElf_Shdr header;
    if (!table->has_tried_debug_frame && elf_file_section(table->file, ".debug_frame", &header)) {
        table->dwarf = debug_sections_read(table->file);
        if (table->dwarf)
            table->debug_frame = dwarf_getcfi(table->dwarf);
    }
    table->has_tried_debug_frame = true;
    return table->debug_frame;
}

const struct frame_rule *unwind_table_find(struct unwind_table *table, uint64_t address)
{
    const union word *known = word_map_find(&table->by_address, address);
    if (known)
        return known->pointer;
    const struct frame_rule *rule = rule_from(table, table->eh_frame, address);
    if (!rule)
        rule = rule_from(table, debug_frame(table), address);
    if (table->by_address.count >= MAX_REMEMBERED_ADDRESSES)
        word_map_deinit(&table->by_address);
    word_map_put(&table->by_address, address)->pointer = (void *)rule;
    return rule;
}

struct unwind_table *unwind_table_create(const struct elf_file *file, enum machine machine)
{
    struct unwind_table *table = allocate(1, sizeof *table);
    table->file = file;
    table->machine = machine;
    table->eh_frame = dwarf_getcfi_elf(file->elf);
    if (!elf_file_is_intact(file)) {
        dwarf_cfi_end(table->eh_frame);
        table->eh_frame = NULL;
    }
    return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->dwarf);
    word_map_deinit(&table->by_address);
    word_map_deinit(&table->by_contents);
    arena_deinit(&table->arena);
    free(table);
}
