#include "symbols/sbcl/constants.h"

#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/packages.h"

#include <string.h>

enum { LAST_WORD = 1 << 10, LARGEST_PAGE = 1 << 18 };

const struct sbcl_constant sbcl_widetags[WIDETAG_COUNT] = {
    [WIDETAG_BIGNUM] = {"BIGNUM-WIDETAG", 0x11},
    [WIDETAG_RATIO] = {"RATIO-WIDETAG", 0x15},
    [WIDETAG_SINGLE_FLOAT] = {"SINGLE-FLOAT-WIDETAG", 0x19},
    [WIDETAG_DOUBLE_FLOAT] = {"DOUBLE-FLOAT-WIDETAG", 0x1d},
    [WIDETAG_SYMBOL] = {"SYMBOL-WIDETAG", 0x2d},
    [WIDETAG_CODE] = {"CODE-HEADER-WIDETAG", 0x35},
    [WIDETAG_INSTANCE] = {"INSTANCE-WIDETAG", 0x39},
    [WIDETAG_FUNCALLABLE_INSTANCE] = {"FUNCALLABLE-INSTANCE-WIDETAG", 0x3d},
    [WIDETAG_SIMPLE_FUN] = {"SIMPLE-FUN-WIDETAG", 0x41},
    [WIDETAG_CHARACTER] = {"CHARACTER-WIDETAG", 0x51},
    [WIDETAG_FDEFN] = {"FDEFN-WIDETAG", 0x5d},
    [WIDETAG_FILLER] = {"FILLER-WIDETAG", 0x6d},
    [WIDETAG_SIMPLE_VECTOR] = {"SIMPLE-VECTOR-WIDETAG", 0x89},
    [WIDETAG_BITS] = {"SIMPLE-BIT-VECTOR-WIDETAG", 0x8d},
    [WIDETAG_UNSIGNED_2] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-2-WIDETAG", 0x91},
    [WIDETAG_UNSIGNED_4] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-4-WIDETAG", 0x95},
    [WIDETAG_UNSIGNED_7] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-7-WIDETAG", 0x99},
    [WIDETAG_UNSIGNED_8] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-8-WIDETAG", 0x9d},
    [WIDETAG_UNSIGNED_15] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-15-WIDETAG", 0xa1},
    [WIDETAG_UNSIGNED_16] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-16-WIDETAG", 0xa5},
    [WIDETAG_UNSIGNED_31] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-31-WIDETAG", 0xa9},
    [WIDETAG_UNSIGNED_32] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-32-WIDETAG", 0xad},
    [WIDETAG_UNSIGNED_FIXNUM] = {"SIMPLE-ARRAY-UNSIGNED-FIXNUM-WIDETAG", 0xb1},
    [WIDETAG_UNSIGNED_63] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-63-WIDETAG", 0xb5},
    [WIDETAG_UNSIGNED_64] = {"SIMPLE-ARRAY-UNSIGNED-BYTE-64-WIDETAG", 0xb9},
    [WIDETAG_SIGNED_8] = {"SIMPLE-ARRAY-SIGNED-BYTE-8-WIDETAG", 0xbd},
    [WIDETAG_SIGNED_16] = {"SIMPLE-ARRAY-SIGNED-BYTE-16-WIDETAG", 0xc1},
    [WIDETAG_SIGNED_32] = {"SIMPLE-ARRAY-SIGNED-BYTE-32-WIDETAG", 0xc5},
    [WIDETAG_FIXNUMS] = {"SIMPLE-ARRAY-FIXNUM-WIDETAG", 0xc9},
    [WIDETAG_SIGNED_64] = {"SIMPLE-ARRAY-SIGNED-BYTE-64-WIDETAG", 0xcd},
    [WIDETAG_BASE_STRING] = {"SIMPLE-BASE-STRING-WIDETAG", 0xe1},
    [WIDETAG_CHARACTER_STRING] = {"SIMPLE-CHARACTER-STRING-WIDETAG", 0xe5},
    [WIDETAG_COMPLEX_BASE_STRING] = {"COMPLEX-BASE-STRING-WIDETAG", 0xe9},
    [WIDETAG_COMPLEX_CHARACTER_STRING] = {"COMPLEX-CHARACTER-STRING-WIDETAG", 0xed},
    [WIDETAG_COMPLEX] = {"COMPLEX-WIDETAG", 0x21},
    [WIDETAG_COMPLEX_SINGLE] = {"COMPLEX-SINGLE-FLOAT-WIDETAG", 0x25},
    [WIDETAG_COMPLEX_DOUBLE] = {"COMPLEX-DOUBLE-FLOAT-WIDETAG", 0x29},
    [WIDETAG_SAP] = {"SAP-WIDETAG", 0x31},
    [WIDETAG_CLOSURE] = {"CLOSURE-WIDETAG", 0x45},
    [WIDETAG_VALUE_CELL] = {"VALUE-CELL-WIDETAG", 0x4d},
    [WIDETAG_UNBOUND] = {"UNBOUND-MARKER-WIDETAG", 0x09},
    [WIDETAG_WEAK_POINTER] = {"WEAK-POINTER-WIDETAG", 0x59},
    [WIDETAG_SIMD_PACK] = {"SIMD-PACK-WIDETAG", 0x65},
    [WIDETAG_SIMD_PACK_256] = {"SIMD-PACK-256-WIDETAG", 0x69},
    [WIDETAG_SIMPLE_ARRAY] = {"SIMPLE-ARRAY-WIDETAG", 0x81},
    [WIDETAG_NILS] = {"SIMPLE-ARRAY-NIL-WIDETAG", 0x85},
    [WIDETAG_SINGLE_FLOATS] = {"SIMPLE-ARRAY-SINGLE-FLOAT-WIDETAG", 0xd1},
    [WIDETAG_DOUBLE_FLOATS] = {"SIMPLE-ARRAY-DOUBLE-FLOAT-WIDETAG", 0xd5},
    [WIDETAG_COMPLEX_SINGLES] = {"SIMPLE-ARRAY-COMPLEX-SINGLE-FLOAT-WIDETAG", 0xd9},
    [WIDETAG_COMPLEX_DOUBLES] = {"SIMPLE-ARRAY-COMPLEX-DOUBLE-FLOAT-WIDETAG", 0xdd},
    [WIDETAG_COMPLEX_BITS] = {"COMPLEX-BIT-VECTOR-WIDETAG", 0xf1},
    [WIDETAG_COMPLEX_VECTOR] = {"COMPLEX-VECTOR-WIDETAG", 0xf5},
    [WIDETAG_COMPLEX_ARRAY] = {"COMPLEX-ARRAY-WIDETAG", 0xf9},
};

static const struct sbcl_constant assumptions[] = {
    {"N-FIXNUM-TAG-BITS", 1},
    {"N-LOWTAG-BITS", 4},
    {"INSTANCE-POINTER-LOWTAG", LOWTAG_INSTANCE},
    {"LIST-POINTER-LOWTAG", LOWTAG_LIST},
    {"FUN-POINTER-LOWTAG", LOWTAG_FUNCTION},
    {"OTHER-POINTER-LOWTAG", LOWTAG_OTHER},
    {"SYMBOL-VALUE-SLOT", SYMBOL_VALUE_WORD},
    {"VECTOR-LENGTH-SLOT", VECTOR_LENGTH_WORD},
    {"VECTOR-DATA-OFFSET", VECTOR_DATA_WORD},
    {"CODE-BOXED-SIZE-SLOT", CODE_BOXED_SIZE_WORD},
    {"CODE-HEADER-SIZE-SHIFT", 32},
    {"+PSEUDO-STATIC-GENERATION+", PSEUDO_STATIC_GENERATION},
};

static const struct sbcl_constant thread_fields[THREAD_FIELDS] = {
    [THREAD_SELF] = {"THREAD-THIS-SLOT", 24},
    [THREAD_NEXT] = {"THREAD-NEXT-SLOT", 26},
    [THREAD_STACK_START] = {"THREAD-CONTROL-STACK-START-SLOT", 22},
    [THREAD_STACK_END] = {"THREAD-CONTROL-STACK-END-SLOT", 23},
    [THREAD_STACK_TOP] = {"THREAD-CONTROL-STACK-POINTER-SLOT"},
    [THREAD_BINDINGS_START] = {"THREAD-BINDING-STACK-START-SLOT", 21},
    [THREAD_BINDINGS_END] = {"THREAD-BINDING-STACK-POINTER-SLOT", 2},
    [THREAD_STORAGE_SIZE] = {"THREAD-TLS-SIZE-SLOT"},
    [THREAD_OBJECT] = {"THREAD-LISP-THREAD-SLOT"},
    [THREAD_PTHREAD] = {"THREAD-OS-THREAD-SLOT"},
};

/* Returns OTHERWISE if the image lacks it. */
static unsigned constant(struct sbcl_image *image, const char *name, unsigned otherwise,
                         unsigned limit)
{
    lisp_object symbol = packages_find_variable(image, "SB-VM", name);
    uint64_t value = symbol ? object_index(image, symbol_value(image, symbol)) : otherwise;
    return sbcl_require(image, value <= limit) ? (unsigned)value : otherwise;
}

static void read_widetags(struct sbcl_image *image)
{
    uint8_t stated[256] = {0};
    for (enum widetag widetag = WIDETAG_OTHER + 1; widetag < WIDETAG_COUNT; widetag++) {
        unsigned byte = constant(image, sbcl_widetags[widetag].name, 0, UINT8_MAX);
        if (byte && sbcl_require(image, !stated[byte]))
            stated[byte] = widetag;
    }
    uint8_t *known = image->layout.widetags;
    for (size_t byte = 0; byte < sizeof stated; byte++)
        if (stated[byte] &&
            sbcl_require(image, known[byte] == WIDETAG_OTHER || known[byte] == stated[byte]))
            known[byte] = stated[byte];
    for (enum widetag widetag = WIDETAG_OTHER + 1; widetag < WIDETAG_COUNT; widetag++)
        if (!memchr(known, widetag, sizeof stated) &&
            known[sbcl_widetags[widetag].usual] == WIDETAG_OTHER)
            known[sbcl_widetags[widetag].usual] = widetag;
}

void constants_read(struct sbcl_image *image)
{
    for (size_t i = 0; i < COUNT_OF(assumptions); i++)
        sbcl_require(image, constant(image, assumptions[i].name, assumptions[i].usual, LAST_WORD) ==
                                assumptions[i].usual);
    read_widetags(image);

    struct sbcl_layout *layout = &image->layout;
    layout->symbol_words = constant(image, "SYMBOL-SIZE", 6, LAST_WORD);
    layout->array_data_word = constant(image, "ARRAY-DATA-SLOT", 3, LAST_WORD);
    layout->array_displacement_word = constant(image, "ARRAY-DISPLACEMENT-SLOT", 4, LAST_WORD);
    layout->debug_info_word = constant(image, "CODE-DEBUG-INFO-SLOT", 0, LAST_WORD);
    layout->thread_id_word = constant(image, "THREAD-OS-KERNEL-TID-SLOT", 0, LAST_WORD);
    for (enum thread_field field = 0; field < THREAD_FIELDS; field++)
        layout->thread_words[field] =
            constant(image, thread_fields[field].name, thread_fields[field].usual, LAST_WORD);
    layout->text_page_bytes = constant(image, "IMMOBILE-CARD-BYTES", 4096, LARGEST_PAGE);
    if (sbcl_has(image, VARIABLE_TEXT_PAGES))
        layout->fixed_space_bytes = constant(image, "FIXEDOBJ-SPACE-SIZE", 0, UINT32_MAX);
    /* A page was called a card, until it was divided into cards. */
    layout->page_bytes = constant(image, "GENCGC-PAGE-BYTES", 0, LARGEST_PAGE)
                             ?: constant(image, "GENCGC-CARD-BYTES", 32768, LARGEST_PAGE);
    sbcl_require(image, layout->page_bytes && layout->text_page_bytes);
}
