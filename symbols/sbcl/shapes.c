#include "symbols/sbcl/shapes.h"

enum { FDEFN_WORDS = 4, WORDS_BEFORE_DIMENSIONS = 7, HASH_SLOT_BIT = 9, INSTANCE_LENGTHS = 0x4000 };
#define MAX_LENGTH (UINT64_C(1) << 48)

#define VECTOR_OF(element, bits)                                                                   \
    {                                                                                              \
        "(COMMON-LISP:SIMPLE-ARRAY " element " (COMMON-LISP:*))", false, SIZED_BY_LENGTH, bits     \
    }

const struct shape sbcl_shapes[WIDETAG_COUNT] = {
    [WIDETAG_NONE] = {"COMMON-LISP:CONS", true},
    [WIDETAG_OTHER] = {.sizing = SIZED_UNKNOWN},
    [WIDETAG_BIGNUM] = {"COMMON-LISP:BIGNUM", false, SIZED_BY_DIGITS},
    [WIDETAG_RATIO] = {"COMMON-LISP:RATIO", true, SIZED_BY_BYTE},
    [WIDETAG_DOUBLE_FLOAT] = {"COMMON-LISP:DOUBLE-FLOAT", false, SIZED_BY_BYTE},
    [WIDETAG_COMPLEX] = {"COMMON-LISP:COMPLEX", true, SIZED_BY_BYTE},
    [WIDETAG_COMPLEX_SINGLE] = {"(COMMON-LISP:COMPLEX COMMON-LISP:SINGLE-FLOAT)", false,
                                SIZED_BY_BYTE},
    [WIDETAG_COMPLEX_DOUBLE] = {"(COMMON-LISP:COMPLEX COMMON-LISP:DOUBLE-FLOAT)", false,
                                SIZED_BY_BYTE},
    [WIDETAG_SYMBOL] = {"COMMON-LISP:SYMBOL", true, SIZED_AS_SYMBOL},
    [WIDETAG_CODE] = {"SB-KERNEL:CODE-COMPONENT", true, SIZED_BY_UPPER_HALF},
    [WIDETAG_INSTANCE] = {"SB-KERNEL:INSTANCE", true, SIZED_AS_INSTANCE},
    [WIDETAG_FUNCALLABLE_INSTANCE] = {"SB-KERNEL:FUNCALLABLE-INSTANCE", true, SIZED_BY_SHORT},
    [WIDETAG_SIMPLE_FUN] = {.sizing = SIZED_UNKNOWN},
    [WIDETAG_CLOSURE] = {"SB-KERNEL:CLOSURE", true, SIZED_BY_SHORT},
    [WIDETAG_VALUE_CELL] = {"SB-KERNEL::VALUE-CELL", true, SIZED_BY_BYTE},
    [WIDETAG_FDEFN] = {"SB-KERNEL:FDEFN", true, SIZED_AS_FDEFN},
    [WIDETAG_FILLER] = {.sizing = SIZED_BY_UPPER_HALF},
    [WIDETAG_SAP] = {"SB-SYS:SYSTEM-AREA-POINTER", false, SIZED_BY_BYTE},
    [WIDETAG_WEAK_POINTER] = {"SB-EXT:WEAK-POINTER", false, SIZED_AS_WEAK_POINTER},
    [WIDETAG_SIMD_PACK] = {"SB-EXT:SIMD-PACK", false, SIZED_BY_BYTE},
    [WIDETAG_SIMD_PACK_256] = {"SB-EXT:SIMD-PACK-256", false, SIZED_BY_BYTE},
    [WIDETAG_SIMPLE_VECTOR] = {"COMMON-LISP:SIMPLE-VECTOR", true, SIZED_BY_LENGTH, 64},
    [WIDETAG_BITS] = {"COMMON-LISP:SIMPLE-BIT-VECTOR", false, SIZED_BY_LENGTH, 1},
    [WIDETAG_BASE_STRING] = {"COMMON-LISP:SIMPLE-BASE-STRING", false, SIZED_BY_LENGTH, 8},
    [WIDETAG_CHARACTER_STRING] = VECTOR_OF("COMMON-LISP:CHARACTER", 32),
    [WIDETAG_UNSIGNED_2] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 2)", 2),
    [WIDETAG_UNSIGNED_4] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 4)", 4),
    [WIDETAG_UNSIGNED_7] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 7)", 8),
    [WIDETAG_UNSIGNED_8] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 8)", 8),
    [WIDETAG_UNSIGNED_15] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 15)", 16),
    [WIDETAG_UNSIGNED_16] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 16)", 16),
    [WIDETAG_UNSIGNED_31] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 31)", 32),
    [WIDETAG_UNSIGNED_32] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 32)", 32),
    [WIDETAG_UNSIGNED_63] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 63)", 64),
    [WIDETAG_UNSIGNED_64] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 64)", 64),
    [WIDETAG_UNSIGNED_FIXNUM] = VECTOR_OF("(COMMON-LISP:UNSIGNED-BYTE 62)", 64),
    [WIDETAG_SIGNED_8] = VECTOR_OF("(COMMON-LISP:SIGNED-BYTE 8)", 8),
    [WIDETAG_SIGNED_16] = VECTOR_OF("(COMMON-LISP:SIGNED-BYTE 16)", 16),
    [WIDETAG_SIGNED_32] = VECTOR_OF("(COMMON-LISP:SIGNED-BYTE 32)", 32),
    [WIDETAG_SIGNED_64] = VECTOR_OF("(COMMON-LISP:SIGNED-BYTE 64)", 64),
    [WIDETAG_FIXNUMS] = VECTOR_OF("COMMON-LISP:FIXNUM", 64),
    [WIDETAG_NILS] = VECTOR_OF("COMMON-LISP:NIL", 0),
    [WIDETAG_SINGLE_FLOATS] = VECTOR_OF("COMMON-LISP:SINGLE-FLOAT", 32),
    [WIDETAG_DOUBLE_FLOATS] = VECTOR_OF("COMMON-LISP:DOUBLE-FLOAT", 64),
    [WIDETAG_COMPLEX_SINGLES] = VECTOR_OF("(COMMON-LISP:COMPLEX COMMON-LISP:SINGLE-FLOAT)", 64),
    [WIDETAG_COMPLEX_DOUBLES] = VECTOR_OF("(COMMON-LISP:COMPLEX COMMON-LISP:DOUBLE-FLOAT)", 128),
    [WIDETAG_SIMPLE_ARRAY] = {"COMMON-LISP:SIMPLE-ARRAY", true, SIZED_BY_RANK},
    [WIDETAG_COMPLEX_BASE_STRING] = {"COMMON-LISP:BASE-STRING", true, SIZED_BY_RANK},
    [WIDETAG_COMPLEX_CHARACTER_STRING] = {"COMMON-LISP:STRING", true, SIZED_BY_RANK},
    [WIDETAG_COMPLEX_BITS] = {"COMMON-LISP:BIT-VECTOR", true, SIZED_BY_RANK},
    [WIDETAG_COMPLEX_VECTOR] = {"COMMON-LISP:VECTOR", true, SIZED_BY_RANK},
    [WIDETAG_COMPLEX_ARRAY] = {"COMMON-LISP:ARRAY", true, SIZED_BY_RANK},
};

static uint64_t words_by_length(uint64_t tagged_length, unsigned element_bits, bool has_terminator)
{
    if (tagged_length % 2 || tagged_length > MAX_LENGTH)
        return 0;
    return VECTOR_DATA_WORD + ((tagged_length / 2 + has_terminator) * element_bits + 63) / 64;
}

static uint64_t words_of(const struct sbcl_layout *layout, const uint64_t *words)
{
    uint64_t header = words[0];
    enum widetag widetag = layout->widetags[(uint8_t)header];
    const struct shape *shape = &sbcl_shapes[widetag];
    uint8_t byte = header >> 8;
    switch (shape->sizing) {
    case SIZED_AS_CONS:
        return 2;
    case SIZED_BY_BYTE:
        return 1 + byte;
    case SIZED_BY_SHORT:
        return 1 + (header >> 8 & 0x7fff);
    case SIZED_BY_DIGITS:
        return 1 + (uint32_t)(header >> 8);
    case SIZED_BY_UPPER_HALF:
        return header >> 32;
    case SIZED_BY_LENGTH:
        return words_by_length(words[VECTOR_LENGTH_WORD], shape->element_bits,
                               widetag == WIDETAG_BASE_STRING);
    case SIZED_BY_RANK: /* the byte is one less than the rank */
        return WORDS_BEFORE_DIMENSIONS + (uint8_t)(byte + 1);
    case SIZED_AS_INSTANCE: /* one that has been hashed by address gains a slot when it moves */
        return 1 + (header >> layout->instance_length_shift) % INSTANCE_LENGTHS +
               (header >> HASH_SLOT_BIT & 1);
    case SIZED_AS_SYMBOL:
        return layout->symbol_words;
    case SIZED_AS_FDEFN:
        return FDEFN_WORDS;
    case SIZED_AS_WEAK_POINTER: /* newer releases make weak vectors of them too */
        return byte ? 2 : words_by_length(words[VECTOR_LENGTH_WORD], 64, false);
    default:
        return 0;
    }
}

uint64_t shape_size(const struct sbcl_layout *layout, const uint64_t *words)
{
    return (words_of(layout, words) + 1) / 2 * OBJECT_ALIGNMENT;
}
