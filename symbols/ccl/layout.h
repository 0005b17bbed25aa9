/* CCL's layouts on Linux x86-64. They are the same in 1.11.5, 1.12, 1.13 and its master branch. */
#pragma once

#include <stdint.h>

enum { CCL_WORD = 8, CCL_ALIGNMENT = 16, CCL_FIXNUM_SHIFT = 3 };

/* The kernel's globals and the symbols that it knows lie at fixed addresses, around NIL. */
enum {
    CCL_STATIC_SPACE = 0x12000,
    CCL_STATIC_SIZE = 0x2000,
    GLOBAL_INITIAL_TCR = 0x12e80,
    GLOBAL_TENURED_AREA = 0x12ec0,
    GLOBAL_IN_GC = 0x12f00,
    GLOBAL_ALL_AREAS = 0x12f18,
    GLOBAL_GC_NUM = 0x12f58,
    GLOBAL_EXCEPTION_LOCK = 0x12fa0,
    CCL_NIL = 0x1300b,
    SYMBOL_ALL_PACKAGES = 0x1376e,
};

/* The kernel reserves this much for all heap areas, at this address if it is free. */
#define CCL_HEAP_BASE UINT64_C(0x300000000000)
#define CCL_HEAP_SIZE (UINT64_C(1) << 40)

/* The low four bits of a value. Fixnums and return addresses have only three. */
enum ccl_tag {
    TAG_SINGLE_FLOAT = 1,
    TAG_CONS = 3,
    TAG_RETURN_ADDRESS = 4,
    TAG_MISC = 13,
    TAG_SYMBOL = 14,
    TAG_FUNCTION = 15, /* such a pointer is also the function's entry point */
};

/* The low byte of a header, whose other bits count the elements; or of an immediate value. */
enum ccl_subtag {
    SUBTAG_CHARACTER = 0x02,
    SUBTAG_SYMBOL = 0x15,
    SUBTAG_BIGNUM = 0x19,
    SUBTAG_RATIO = 0x16,
    SUBTAG_DOUBLE_FLOAT = 0x29,
    SUBTAG_STRUCT = 0x36,
    SUBTAG_ISTRUCT = 0x46,
    SUBTAG_PACKAGE = 0x65,
    SUBTAG_SLOT_VECTOR = 0x75,
    SUBTAG_INSTANCE = 0x86,
    SUBTAG_FUNCTION = 0x95,
    SUBTAG_VECTOR = 0xb6,
    SUBTAG_STRING = 0xc9,
};

enum {
    MARKER_NOT_BOUND_IN_THREAD = 0x42,
    MARKER_RESERVED_FRAME = 0x52,
    MARKER_END_OF_CODE = 0xf2,
};

/* Elements of objects, from 0 after the header. */
enum {
    SYMBOL_PNAME = 0,
    SYMBOL_VALUE = 1,
    SYMBOL_PACKAGE = 3,
    SYMBOL_BINDING_INDEX = 6,
    PACKAGE_INTERNALS = 0,
    PACKAGE_EXTERNALS = 1,
    PACKAGE_NAMES = 4,
    INSTANCE_WRAPPER = 1,
    INSTANCE_SLOTS = 2,
    WRAPPER_CLASS = 2,
    NOTE_FILE = 2,
    NOTE_RANGE = 3,
};

/* Elements of slot vectors. */
enum {
    METHOD_QUALIFIERS = 1,
    METHOD_SPECIALIZERS = 2,
    METHOD_NAME = 5,
    CLASS_NAME = 3,
    EQL_SPECIALIZER_OBJECT = 2,
    GENERIC_FUNCTION_NAME = 1,
    GENERIC_FUNCTION_SLOTS = 8, /* how many it has at least */
    PROCESS_NAME = 1,
};

/* In the fixnum that ends a function. */
enum {
    LFUN_HAS_INFO = 1 << 23,
    LFUN_IS_CLOSURE = 1 << 24,
    LFUN_IS_GENERIC = 1 << 27, /* unless it is a method */
    LFUN_IS_METHOD = 1 << 28,
    LFUN_HAS_NO_NAME = 1 << 29,
};

/* Byte offsets in the kernel's `struct area`, and its kinds. */
enum {
    AREA_NEXT = 8,
    AREA_LOW = 16,
    AREA_HIGH = 24,
    AREA_ACTIVE = 32,
    AREA_KIND = 56,
    AREA_YOUNGER = 88,
    AREA_COLLECTIONS = 144,
};
enum { AREA_READ_ONLY = 4, AREA_MANAGED_STATIC = 7, AREA_STATIC = 8, AREA_DYNAMIC = 9 };

/* Byte offsets in a thread's block, which CCL calls its TCR. */
enum {
    TCR_NEXT = 0,
    TCR_SAVED_FRAME = 32,
    TCR_SAVED_STACK = 64,
    TCR_FOREIGN_STACK = 80,
    TCR_VALUE_STACK = 96,
    TCR_EXCEPTION_FRAMES = 144,
    TCR_VALENCE = 176,
    TCR_THREAD_ID = 200,
    TCR_BINDINGS_SIZE = 320,
    TCR_BINDINGS = 328,
};
enum { VALENCE_FOREIGN = 1 };

/* The byte offset in one of the kernel's locks of the thread that holds it. */
enum { LOCK_OWNER = 8 };
