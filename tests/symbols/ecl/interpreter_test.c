#include "symbols/ecl/interpreter.h"
#include "tests/unit.h"

enum { START = 0x4000, BASE = 0x7000, CFA = BASE + 0x30, SLOT_DEPTH = 0x28, OBJECT = 0xb17e0 };

/* The offsets of some of the instructions below. */
enum { STORE = 9, DISPATCH = 14, HANDLER = 16, RELEASED = 25, DETOUR = 26 };

static const uint8_t code[] = {
    0x48, 0x83, 0xec, 0x28,       /* sub rsp, 0x28 */
    0x48, 0x39, 0xe7,             /* cmp rdi, rsp */
    0x73, 0x11,                   /* jae DETOUR */
    0x48, 0x89, 0x54, 0x24, 0x08, /* mov [rsp+8], rdx */
    0xff, 0xe0,                   /* jmp rax */
    0xe8, 0x00, 0x10, 0x00, 0x00, /* call */
    0x48, 0x83, 0xc4, 0x28,       /* add rsp, 0x28 */
    0xc3,                         /* ret */
    0xe8, 0x00, 0x20, 0x00, 0x00, /* call */
    0xeb, 0xe8,                   /* jmp STORE */
};

/* Returns 0 for a frame whose object is not told. */
static uint64_t object_at(uint64_t offset, uint64_t stack_pointer)
{
    const uint64_t words[6] = {[1] = OBJECT};
    struct stack_window stack = {BASE, (const uint8_t *)words, sizeof words};
    struct interpreter *interpreter = interpreter_create(START, code, sizeof code, SLOT_DEPTH);
    struct interpreter_frame frame = {START + offset, stack_pointer, CFA};
    uint64_t object = 0;
    bool is_told = interpreter && interpreter_object(interpreter, &stack, frame, &object);
    interpreter_destroy(interpreter);
    return is_told ? object : 0;
}

TEST(interpreter_frame_tells_its_object_after_the_first_dispatch)
{
    CHECK_EQUAL(object_at(HANDLER, BASE), OBJECT);
    CHECK_EQUAL(object_at(HANDLER + 4, BASE), OBJECT);
}

TEST(interpreter_slot_is_not_trusted_in_prologue_or_epilogue)
{
    CHECK_EQUAL(object_at(STORE, BASE), 0);
    CHECK_EQUAL(object_at(DISPATCH, BASE), 0);
    CHECK_EQUAL(object_at(DETOUR + 4, BASE), 0);
    CHECK_EQUAL(object_at(RELEASED, CFA - 8), 0);
}

TEST(frame_of_other_code_is_not_the_interpreters)
{
    CHECK_EQUAL(object_at(sizeof code, BASE), 0);
    CHECK_EQUAL(object_at(UINT64_MAX, BASE), 0);
}

TEST(interpreter_whose_prologue_has_no_end_is_refused)
{
    for (size_t size = 0; size < sizeof code; size++)
        CHECK(!interpreter_create(START, code, size, SLOT_DEPTH));
    CHECK(!interpreter_create(START, code + HANDLER, DETOUR - HANDLER, SLOT_DEPTH));
}
