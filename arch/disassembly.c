#include "arch/disassembly.h"

#include "config.h"
#include "util/cursor.h"

#ifdef HAVE_CAPSTONE
#include "util/library.h"
#include <capstone.h>

#if CS_API_MAJOR < 6
#define CS_ARCH_AARCH64 CS_ARCH_ARM64
#endif

enum {
    MAX_INSTRUCTION = 15,
    MAX_FUNCTION_HEADER = 48,
    X86_INT3 = 0xcc,
    MAX_TRAP_DATA = 8,
    LAST_TRAP_WITHOUT_ARGUMENTS = 9
};

struct decoder {
    void *capstone;
    csh handle;
    const struct machine_code *code;
    bool *starts;
    bool has_traps;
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
 * On x86-64 SBCL signals errors by int3, a byte for the kind, and a few for the arguments. The next
 * trap or the next known start shows where they end.
 */
static struct instruction trap_data_at(const struct decoder *decoder, uint32_t offset)
{
    const uint8_t *data = decoder->code->bytes + offset;
    if (data[0] <= LAST_TRAP_WITHOUT_ARGUMENTS)
        return data_at(decoder, offset, 1);
    uint32_t room = room_at(decoder, offset, MAX_TRAP_DATA + 1);
    const uint8_t *next = memchr(data + 1, X86_INT3, room - 1);
    if (next)
        return data_at(decoder, offset, (uint32_t)(next - data));
    return data_at(decoder, offset, room <= MAX_TRAP_DATA ? room : 1);
}

/*
 * An SBCL function starts with a few words of data, of which the last points at the function.
 * Returns their size, or 0.
 */
static uint32_t function_header_size(const struct machine_code *code)
{
    static const uint8_t x86_entry[] = {0x8f, 0x45, 0x08}; /* pop [rbp + 8] */
    struct cursor cursor = cursor_over(code->bytes, code->size, false);
    cursor_u64(&cursor);
    for (uint32_t size = 16; size <= MAX_FUNCTION_HEADER; size += 8) {
        uint64_t self = cursor_u64(&cursor);
        /* The code may have moved since its bytes were copied. */
        bool is_entry =
            cursor.left >= sizeof x86_entry && memcmp(cursor.at, x86_entry, sizeof x86_entry) == 0;
        if (!cursor.failed && (code->address + size - self < 16 || (is_entry && self % 16 == 0)))
            return size;
    }
    return 0;
}

static void note_jump_target(const struct decoder *decoder, const cs_insn *decoded)
{
    uint64_t target = strtoull(decoded->op_str, NULL, 16) - decoder->code->address;
    if (decoded->mnemonic[0] == 'j' && decoded->op_str[0] == '0' && target < decoder->code->size)
        decoder->starts[target] = true;
}

static bool decode_at(const struct decoder *decoder, uint32_t offset, struct instruction *result)
{
    const uint8_t *bytes = decoder->code->bytes + offset;
    size_t size = room_at(decoder, offset, MAX_INSTRUCTION);
    cs_insn *decoded;
    if (!LOADED(decoder->capstone, cs_disasm)(decoder->handle, bytes, size,
                                              decoder->code->address + offset, 1, &decoded))
        return false;
    static const char *const calls[] = {"call", "syscall", "bl", "blr", "svc"};
    *result = (struct instruction){.offset = offset, .size = decoded->size};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        result->is_call |= strcmp(decoded->mnemonic, calls[i]) == 0;
    snprintf(result->text, sizeof result->text, "%-*.20s%s%.72s", decoded->op_str[0] ? 7 : 0,
             decoded->mnemonic, decoded->op_str[0] ? " " : "", decoded->op_str);
    if (decoder->has_traps)
        note_jump_target(decoder, decoded);
    LOADED(decoder->capstone, cs_free)(decoded, 1);
    return true;
}

struct error *disassemble(const struct machine_code *code, bool *starts,
                          instruction_vector *instructions)
{
    bool is_x86 = code->machine == MACHINE_X86_64;
    AUTO_FREE char *library = format_string("libcapstone.so.%d", CS_API_MAJOR);
    struct decoder decoder = {dlopen(library, RTLD_LAZY), .code = code, .starts = starts};
    if (!decoder.capstone)
        return error_create(ERROR_UNSUPPORTED,
                            "cannot load capstone; install it (Debian: libcapstone%d)",
                            CS_API_MAJOR);
    if (code->machine == MACHINE_OTHER ||
        LOADED(decoder.capstone, cs_open)(is_x86 ? CS_ARCH_X86 : CS_ARCH_AARCH64,
                                          is_x86 ? CS_MODE_64 : CS_MODE_ARM,
                                          &decoder.handle) != CS_ERR_OK)
        return error_create(ERROR_UNSUPPORTED, "only x86-64 and aarch64 can be disassembled");
    uint32_t header = code->is_lisp ? function_header_size(code) : 0;
    decoder.has_traps = is_x86 && code->is_lisp;
    bool follows_trap = false;
    for (uint32_t offset = 0; offset < code->size; offset += vector_last(instructions)->size) {
        struct instruction next;
        if (offset < header)
            next = data_at(&decoder, offset, room_at(&decoder, offset, 8));
        else if (follows_trap)
            next = trap_data_at(&decoder, offset);
        else if (!decode_at(&decoder, offset, &next))
            next = data_at(&decoder, offset, room_at(&decoder, offset, is_x86 ? 1 : 4));
        follows_trap = decoder.has_traps && offset >= header && !follows_trap &&
                       code->bytes[offset] == X86_INT3;
        vector_push(instructions, next);
    }
    LOADED(decoder.capstone, cs_close)(&decoder.handle);
    return NULL;
}
#else
struct error *disassemble(const struct machine_code *code, bool *starts,
                          instruction_vector *instructions)
{
    (void)code, (void)starts, (void)instructions;
    return error_create(ERROR_UNSUPPORTED, "lisp-perf was built without capstone; install it "
                                           "(Debian: libcapstone-dev) and build again");
}
#endif
