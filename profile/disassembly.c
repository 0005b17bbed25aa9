#include "profile/disassembly.h"

#include "config.h"

#ifdef HAVE_CAPSTONE
#include <capstone.h>
#include <dlfcn.h>

/* The library is opened only here: linking it would cost every start several milliseconds. */
struct capstone {
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *free;
};

static struct error *load_capstone(struct capstone *capstone)
{
    AUTO_FREE char *name = format_string("libcapstone.so.%d", CS_API_MAJOR);
    void *library = dlopen(name, RTLD_LAZY);
    if (library)
        *capstone = (struct capstone){dlsym(library, "cs_open"), dlsym(library, "cs_close"),
                                      dlsym(library, "cs_disasm"), dlsym(library, "cs_free")};
    if (!library || !capstone->open || !capstone->close || !capstone->disassemble ||
        !capstone->free)
        return error_create(ERROR_UNSUPPORTED, "cannot load %s; install it (Debian: libcapstone%d)",
                            name, CS_API_MAJOR);
    return NULL;
}

enum { MAX_INSTRUCTION = 15, X86_INT3 = 0xcc, MAX_TRAP_DATA = 8, LAST_TRAP_WITHOUT_ARGUMENTS = 9 };

struct decoder {
    struct capstone capstone;
    csh handle;
    const struct code *code;
    const bool *starts;
};

/* Returns how many bytes from OFFSET on, up to LIMIT, come before the next known start. */
static uint32_t room_at(const struct decoder *decoder, uint32_t offset, uint32_t limit)
{
    uint32_t room = 1;
    while (room < limit && offset + room < decoder->code->size && !decoder->starts[offset + room])
        room++;
    return room;
}

static struct instruction data_at(const struct decoder *decoder, uint32_t offset, uint32_t size)
{
    struct instruction data = {.offset = offset, .size = size, .text = ".byte  "};
    for (uint32_t i = 0; i < size; i++) {
        size_t used = strlen(data.text);
        snprintf(data.text + used, sizeof data.text - used, "%s 0x%02x", i ? "," : "",
                 decoder->code->bytes[offset + i]);
    }
    return data;
}

/*
 * On x86-64 SBCL signals errors by int3, a byte for the kind, and a few for the arguments. Such
 * traps stand in a row, so the next one shows where the data ends.
 */
static struct instruction trap_data_at(const struct decoder *decoder, uint32_t offset)
{
    const uint8_t *data = decoder->code->bytes + offset;
    uint32_t room = room_at(decoder, offset, MAX_TRAP_DATA);
    if (data[0] <= LAST_TRAP_WITHOUT_ARGUMENTS)
        return data_at(decoder, offset, 1);
    const uint8_t *next = memchr(data + 1, X86_INT3, room - 1);
    return data_at(decoder, offset, next ? (uint32_t)(next - data) : 1);
}

static bool decode_at(const struct decoder *decoder, uint32_t offset, struct instruction *result)
{
    const uint8_t *bytes = decoder->code->bytes + offset;
    size_t size = room_at(decoder, offset, MAX_INSTRUCTION);
    cs_insn *decoded;
    if (!decoder->capstone.disassemble(decoder->handle, bytes, size,
                                       decoder->code->address + offset, 1, &decoded))
        return false;
    static const char *const calls[] = {"call", "syscall", "bl", "blr", "svc"};
    *result = (struct instruction){.offset = offset, .size = decoded->size};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        result->is_call |= strcmp(decoded->mnemonic, calls[i]) == 0;
    snprintf(result->text, sizeof result->text, "%-*.20s%s%.72s", decoded->op_str[0] ? 7 : 0,
             decoded->mnemonic, decoded->op_str[0] ? " " : "", decoded->op_str);
    decoder->capstone.free(decoded, 1);
    return true;
}

struct error *disassemble(const struct profile *profile, const struct code *code,
                          const bool *starts, instruction_vector *instructions)
{
    bool is_x86 = profile->machine == MACHINE_X86_64;
    struct decoder decoder = {.code = code, .starts = starts};
    TRY(load_capstone(&decoder.capstone));
    if (profile->machine == MACHINE_OTHER ||
        decoder.capstone.open(is_x86 ? CS_ARCH_X86 : CS_ARCH_ARM64,
                              is_x86 ? CS_MODE_64 : CS_MODE_ARM, &decoder.handle) != CS_ERR_OK)
        return error_create(ERROR_UNSUPPORTED, "only x86-64 and aarch64 can be disassembled");
    bool has_traps = is_x86 && !profile->functions.items[code->function].module[0];
    bool follows_trap = false;
    for (uint32_t offset = 0; offset < code->size; offset += vector_last(instructions)->size) {
        struct instruction next;
        if (follows_trap)
            next = trap_data_at(&decoder, offset);
        else if (!decode_at(&decoder, offset, &next))
            next = data_at(&decoder, offset, room_at(&decoder, offset, is_x86 ? 1 : 4));
        follows_trap = has_traps && !follows_trap && code->bytes[offset] == X86_INT3;
        vector_push(instructions, next);
    }
    decoder.capstone.close(&decoder.handle);
    return NULL;
}
#else
struct error *disassemble(const struct profile *profile, const struct code *code,
                          const bool *starts, instruction_vector *instructions)
{
    (void)profile, (void)code, (void)starts, (void)instructions;
    return error_create(ERROR_UNSUPPORTED, "lisp-perf was built without capstone; install it "
                                           "(Debian: libcapstone-dev) and build again");
}
#endif
