#include "arch/x86_decode.h"

#include "util/cursor.h"
#include "util/memory.h"

enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8, LONGEST = 15 };

/*
 * What follows each one-byte opcode. m: ModRM. b: 8 bits. w: 16 bits. z: 32 bits, or 16 with
 * prefix 66. v: like z, or 64 with REX.W. B, Z: ModRM, then b or z. t, T: B or Z for TEST, else m.
 * p: it is a prefix. A dot: nothing. A dash: invalid, rare, or handled apart.
 */
static const char shapes[] = "mmmmbz--mmmmbz--mmmmbz--mmmmbz--"
                             "mmmmbzp-mmmmbzp-mmmmbzp-mmmmbzp-"
                             "----------------................"
                             "---mppppzZbB----bbbbbbbbbbbbbbbb"
                             "BZ-Bmmmmmmmmmmmm..........-....."
                             "----....bz......bbbbbbbbvvvvvvvv"
                             "BBw.--BZ-.--.b.-mmmm----mmmmmmmm"
                             "bbbb----zz-b----p-pp..tT......mm";

struct decoding {
    struct cursor cursor;
    uint8_t rex;
    bool is_short;     /* prefix 66 */
    uint8_t extension; /* the middle field of ModRM, where it is part of the opcode */
    struct x86_instruction *instruction;
};

static uint8_t register_number(const struct decoding *decoding, unsigned field, unsigned rex_bit)
{
    static const uint8_t dwarf[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return decoding->rex & rex_bit ? 8 + (field & 7) : dwarf[field & 7];
}

static void decode_modrm(struct decoding *decoding)
{
    struct cursor *cursor = &decoding->cursor;
    struct x86_operand *operand = &decoding->instruction->operand;
    unsigned modrm = cursor_u8(cursor);
    unsigned mode = modrm >> 6;
    unsigned base = modrm & 7;
    decoding->extension = modrm >> 3 & 7;
    decoding->instruction->reg = register_number(decoding, modrm >> 3, REX_R);
    operand->kind = mode == 3 ? X86_REGISTER : X86_MEMORY;
    if (mode != 3 && base == 4) {
        unsigned sib = cursor_u8(cursor);
        base = sib & 7;
        operand->scale = (uint8_t)(1U << (sib >> 6));
        if ((sib >> 3 & 7) != 4 || decoding->rex & REX_X)
            operand->index = register_number(decoding, sib >> 3, REX_X);
    }
    bool has_base = mode != 0 || base != 5;
    if (has_base)
        operand->base = register_number(decoding, base, REX_B);
    if (mode == 1)
        operand->displacement = (int32_t)(int8_t)cursor_u8(cursor);
    else if (mode == 2 || !has_base)
        operand->displacement = (int32_t)cursor_u32(cursor);
}

static bool decode_shape(struct decoding *decoding, char shape)
{
    struct cursor *cursor = &decoding->cursor;
    int64_t *immediate = &decoding->instruction->immediate;
    bool is_test = shape == 't' || shape == 'T';
    bool has_z = shape == 'z' || shape == 'Z' || shape == 'T' || shape == 'v';
    if (shape == 'm' || shape == 'B' || shape == 'Z' || is_test)
        decode_modrm(decoding);
    if (is_test && decoding->extension > 1)
        return true;
    if (shape == 'b' || shape == 'B' || shape == 't')
        *immediate = (int64_t)(int8_t)cursor_u8(cursor);
    else if (shape == 'v' && decoding->rex & REX_W)
        *immediate = (int64_t)cursor_u64(cursor);
    else if (shape == 'w' || (decoding->is_short && has_z))
        *immediate = (int16_t)cursor_u16(cursor);
    else if (has_z)
        *immediate = (int32_t)cursor_u32(cursor);
    return shape != '-' && shape != 'p';
}

/* MAP is 1 for opcodes after 0F, 2 after 0F 38 and 3 after 0F 3A. */
static bool decode_escaped(struct decoding *decoding, unsigned map)
{
    static const uint8_t alone[] = {0x05, 0x0b, 0x31, 0x77, 0xa2};
    static const uint8_t with_byte[] = {0x70, 0x71, 0x72, 0x73, 0xa4, 0xac,
                                        0xba, 0xc2, 0xc4, 0xc5, 0xc6};
    unsigned opcode = cursor_u8(&decoding->cursor);
    if (map != 1)
        return decode_shape(decoding, map == 3 ? 'B' : 'm');
    if (opcode == 0x38 || opcode == 0x3a)
        return decode_escaped(decoding, opcode == 0x38 ? 2 : 3);
    if (opcode >> 4 == 8) {
        decoding->instruction->operation = X86_BRANCH;
        return decode_shape(decoding, 'z');
    }
    if (opcode == 0x0b)
        decoding->instruction->operation = X86_TRAP;
    if (memchr(alone, (int)opcode, sizeof alone) || (opcode & 0xf8) == 0xc8)
        return true;
    return decode_shape(decoding, memchr(with_byte, (int)opcode, sizeof with_byte) ? 'B' : 'm');
}

static enum x86_operation arithmetic_operation(struct decoding *decoding)
{
    if (decoding->extension == 5)
        decoding->instruction->immediate = -decoding->instruction->immediate;
    if (decoding->extension == 0 || decoding->extension == 5)
        return X86_ADD;
    return decoding->extension == 4 ? X86_AND : X86_OTHER;
}

static enum x86_operation operation_of(struct decoding *decoding, unsigned opcode)
{
    static const enum x86_operation group_ff[8] = {[2] = X86_CALL, [4] = X86_JUMP, [6] = X86_PUSH};
    bool is_wide = decoding->rex & REX_W;
    switch (opcode) {
    case 0x50 ... 0x5f:
        decoding->instruction->operand.kind = X86_REGISTER;
        decoding->instruction->operand.base = register_number(decoding, opcode, REX_B);
        return opcode < 0x58 ? X86_PUSH : X86_POP;
    case 0x68:
    case 0x6a:
    case 0x9c:
        return X86_PUSH;
    case 0x8f:
    case 0x9d:
        return X86_POP;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return X86_BRANCH;
    case 0x81:
    case 0x83:
        return is_wide ? arithmetic_operation(decoding) : X86_OTHER;
    case 0x89:
        return is_wide ? X86_STORE : X86_OTHER;
    case 0x8b:
        return is_wide ? X86_LOAD : X86_OTHER;
    case 0x8d:
        return is_wide ? X86_LEA : X86_OTHER;
    case 0xc2:
    case 0xc3:
        return X86_RETURN;
    case 0xc9:
        return X86_LEAVE;
    case 0xcc ... 0xce:
    case 0xf4:
        return X86_TRAP;
    case 0xe8:
        return X86_CALL;
    case 0xe9:
    case 0xeb:
        return X86_JUMP;
    case 0xf9:
        return X86_SET_CARRY;
    case 0xff:
        return group_ff[decoding->extension];
    default:
        return X86_OTHER;
    }
}

static bool decode_opcode(struct decoding *decoding, unsigned opcode)
{
    if (opcode == 0x0f)
        return decode_escaped(decoding, 1);
    if (opcode == 0xc4 || opcode == 0xc5) {
        /* VEX: only the long form names its opcode map. */
        unsigned map = opcode == 0xc4 ? cursor_u8(&decoding->cursor) & 0x1fU : 1;
        cursor_u8(&decoding->cursor);
        return decode_escaped(decoding, map);
    }
    if (!decode_shape(decoding, shapes[opcode]))
        return false;
    decoding->instruction->operation = operation_of(decoding, opcode);
    return true;
}

bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction)
{
    *instruction =
        (struct x86_instruction){.operand = {.base = X86_NO_REGISTER, .index = X86_NO_REGISTER}};
    size = MIN(size, LONGEST);
    bool swapped = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__;
    struct decoding decoding = {cursor_over(code, size, swapped), .instruction = instruction};
    unsigned opcode = cursor_u8(&decoding.cursor);
    for (; shapes[opcode] == 'p'; opcode = cursor_u8(&decoding.cursor))
        decoding.is_short |= opcode == 0x66;
    if (opcode >> 4 == 4) {
        decoding.rex = (uint8_t)opcode;
        opcode = cursor_u8(&decoding.cursor);
    }
    bool is_known = decode_opcode(&decoding, opcode);
    instruction->length = (uint8_t)(size - decoding.cursor.left);
    return is_known && !decoding.cursor.failed;
}
