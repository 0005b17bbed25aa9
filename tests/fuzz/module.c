/* Symbols, PLT stubs, DWARF and unwind rules of an ELF file. */
#include "symbols/elf/module.h"
#include "symbols/elf/module_private.h"

enum { ADDRESSES_PER_SEGMENT = 256 };

static void visit(struct module *module, uint64_t address)
{
    static const uint8_t bytes[256] = {1, 2, 3};
    struct native_location location;
    if (module_locate(module, address, &location) && !location.frames[location.count - 1].name)
        abort();
    const struct frame_rule *rule = module_frame_rule(module, address);
    struct registers registers = {.pc = address, .known = UINT32_MAX};
    if (rule)
        frame_rule_apply(rule, &(struct stack_window){0, bytes, sizeof bytes}, &registers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_file *file = elf_file_from_bytes(copy_bytes(data, size), size);
    if (!file)
        return 0;
    struct module *module = module_create(file, "[fuzz]", &(struct search_roots){0});
    vector_each (segment, &file->segments)
        if (segment->p_flags & PF_X)
            for (uint64_t at = 0; at < MIN(segment->p_filesz, ADDRESSES_PER_SEGMENT); at++)
                visit(module, segment->p_vaddr + at);
    module_destroy(module);
    return 0;
}
