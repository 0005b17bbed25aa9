#include "arch/aarch64_decode.h"

#include "arch/registers.h"

#include <endian.h>

static unsigned field(uint32_t bits, unsigned lowest, unsigned width)
{
    return bits >> lowest & ((1u << width) - 1);
}

static int64_t signed_field(uint32_t bits, unsigned lowest, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(bits, lowest, width) ^ sign) - sign;
}

/* A register in a place where 31 does not mean SP. */
static unsigned general(uint32_t bits, unsigned lowest)
{
    unsigned number = field(bits, lowest, 5);
    return number == AARCH64_SP ? AARCH64_ZERO : number;
}

static void decode_arithmetic(uint32_t bits, struct aarch64_instruction *out)
{
    out->first = general(bits, 0);
    if ((bits & 0xbf800000) == 0x91000000) { /* ADD or SUB of a number */
        int64_t number = (int64_t)field(bits, 10, 12) << 12 * field(bits, 22, 1);
        out->operation = AARCH64_ADD;
        out->first = field(bits, 0, 5);
        out->base = field(bits, 5, 5);
        out->offset = field(bits, 30, 1) ? -number : number;
    } else if ((bits & 0xffe0ffe0) == 0xaa0003e0) { /* MOV */
        out->operation = AARCH64_ADD;
        out->base = general(bits, 16);
    } else if ((bits & 0x3fe00000) == 0x0b200000 ||
               ((bits & 0x1f800000) == 0x12000000 && field(bits, 29, 2) != 3)) {
        /* ADD or SUB of an extended register, and logic with a number, may write SP. */
        out->first = field(bits, 0, 5);
    } else if ((bits & 0x1fe00000) == 0x1a400000) { /* a conditional comparison */
        out->first = AARCH64_ZERO;
    }
}

static void decode_control(uint32_t bits, struct aarch64_instruction *out)
{
    static const enum aarch64_operation by_register[] = {AARCH64_JUMP, AARCH64_CALL, AARCH64_RETURN,
                                                         AARCH64_TRAP};
    if ((bits & 0x7c000000) == 0x14000000) {
        out->operation = bits >> 31 ? AARCH64_CALL : AARCH64_JUMP;
        out->offset = AARCH64_INSTRUCTION * signed_field(bits, 0, 26);
    } else if ((bits & 0xff000000) == 0x54000000 || (bits & 0x7c000000) == 0x34000000) {
        bool tests_bit = (bits & 0x7e000000) == 0x36000000;
        out->operation = AARCH64_BRANCH;
        out->offset = AARCH64_INSTRUCTION * signed_field(bits, 5, tests_bit ? 14 : 19);
    } else if ((bits & 0xfe000000) == 0xd6000000) {
        out->operation = by_register[field(bits, 21, 2)];
        /* A return that checks its address has 31 there. */
        out->base = general(bits, 5) == AARCH64_ZERO ? AARCH64_LR : general(bits, 5);
    } else if ((bits & 0xff000000) == 0xd4000000) {
        out->operation = (bits & 0xffe0001f) == 0xd4000001 ? AARCH64_SYSTEM_CALL : AARCH64_TRAP;
    } else {
        out->first = general(bits, 0);
    }
}

/* MODE is 1 to advance the base after the access, and 3 to do so before it. */
static void set_address(struct aarch64_instruction *out, unsigned mode, int64_t offset)
{
    out->base = field(out->bits, 5, 5);
    out->offset = mode == 1 ? 0 : offset;
    out->advance = mode % 2 ? offset : 0;
}

static void decode_memory(uint32_t bits, struct aarch64_instruction *out)
{
    bool is_vector = field(bits, 26, 1), loads = field(bits, 22, 1), is_word = false;
    unsigned size = field(bits, 30, 2);
    out->first = general(bits, 0);
    if ((bits & 0x3b000000) == 0x18000000) {
        out->operation = AARCH64_LOAD_LITERAL;
        loads = true;
    } else if ((bits & 0x3a000000) == 0x28000000) { /* a pair */
        is_word = size == 2;
        out->second = general(bits, 10);
        set_address(out, field(bits, 23, 2),
                    signed_field(bits, 15, 7) * (4 << (is_vector ? size : size / 2)));
    } else if ((bits & 0x3a000000) == 0x38000000) {
        loads = field(bits, 22, 2);
        is_word = size == 3 && !field(bits, 23, 1);
        if (field(bits, 24, 1)) {
            set_address(out, 0, field(bits, 10, 12) << size);
        } else if (!field(bits, 21, 1)) {
            set_address(out, field(bits, 10, 2), signed_field(bits, 12, 9));
        } else { /* by an index, or atomic */
            loads |= field(bits, 10, 2) != 2;
            is_word = false;
        }
    } else { /* exclusive and ordered ones may report in a third register */
        out->second = is_vector ? AARCH64_ZERO : general(bits, 16);
        loads = true;
    }
    if (is_word && !is_vector)
        out->operation = loads ? AARCH64_LOAD : AARCH64_STORE;
    else if (is_vector || !loads)
        out->first = out->second = AARCH64_ZERO;
}

struct aarch64_instruction aarch64_decode(const struct code_view *code, int64_t index)
{
    struct aarch64_instruction result = {AARCH64_TRAP, AARCH64_ZERO, AARCH64_ZERO, AARCH64_ZERO};
    uint64_t at = code->offset + (uint64_t)index * AARCH64_INSTRUCTION;
    if (code->size < AARCH64_INSTRUCTION || at > code->size - AARCH64_INSTRUCTION)
        return result;
    memcpy(&result.bits, code->bytes + at, sizeof result.bits);
    uint32_t bits = result.bits = le32toh(result.bits);
    unsigned group = field(bits, 25, 4);
    result.operation = group ? AARCH64_OTHER : AARCH64_TRAP;
    if ((group & 0xe) == 0x8 || (group & 0x7) == 0x5)
        decode_arithmetic(bits, &result);
    else if ((group & 0xe) == 0xa)
        decode_control(bits, &result);
    else if ((group & 0x5) == 0x4)
        decode_memory(bits, &result);
    return result;
}
