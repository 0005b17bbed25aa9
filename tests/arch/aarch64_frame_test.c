#include "arch/aarch64_decode.h"
#include "arch/aarch64_frame.h"
#include "tests/unit.h"

#define VIEW(words, index)                                                                         \
    (&(struct code_view){(const uint8_t *)(words), sizeof(words), 4 * (index)})

enum { CFP = 26, BASE = 0x7000, CALLER = 0xca10, SAVED_X19 = 0x19 };

static const uint32_t lisp_function[] = {
    0xf900075e, /*  0 STR LR, [CFP, #8] */
    0x9100835b, /*  1 ADD CSP, CFP, #32 */
    0xf900037a, /*  2 STR CFP, [CSP] */
    0xaa1b03fa, /*  3 MOV CFP, CSP */
    0xf1002f9f, /*  4 CMP TMP, #11 */
    0x54000080, /*  5 B.EQ 9 */
    0x58ffff5c, /*  6 LDR TMP, a literal */
    0xd63f0380, /*  7 BLR TMP */
    0x14000003, /*  8 B 11 */
    0xf84092de, /*  9 LDR LR, [LEXENV, #9] */
    0xd63f03c0, /* 10 BLR LR */
    0x9a9b033b, /* 11 CSEL CSP, OCFP, CSP, EQ */
    0xaa1a03fb, /* 12 MOV CSP, CFP */
    0xa9407b5a, /* 13 LDP CFP, LR, [CFP] */
    0xf10003bf, /* 14 CMP NULL, #0 */
    0xd65f03c0, /* 15 RET */
};

static const uint32_t c_function[] = {
    0xa9bd53f3, /*  0 STP X19, X20, [SP, #-48]! */
    0xa9017bfd, /*  1 STP FP, LR, [SP, #16] */
    0x6d0227e8, /*  2 STP D8, D9, [SP, #32] */
    0x97fffffd, /*  3 BL */
    0xb4000040, /*  4 CBZ X0, 6 */
    0x17fffffe, /*  5 B 3 */
    0x3400005c, /*  6 CBZ W28, 8 */
    0xd4200120, /*  7 BRK */
    0x6d4227e8, /*  8 LDP D8, D9, [SP, #32] */
    0xa9417bfd, /*  9 LDP FP, LR, [SP, #16] */
    0xa8c353f3, /* 10 LDP X19, X20, [SP], #48 */
    0xd65f03c0, /* 11 RET */
};

TEST(each_instruction_of_an_sbcl_function_on_aarch64_has_its_phase)
{
    char phases[COUNT_OF(lisp_function) + 1] = "";
    for (size_t i = 0; i < COUNT_OF(lisp_function); i++)
        phases[i] = "-ecr"[aarch64_phase(VIEW(lisp_function, i), CFP)];
    CHECK_TEXT(phases, "e---cccc-cc---rr");
}

TEST(aarch64_code_is_run_to_its_return_from_every_instruction)
{
    for (size_t i = 0; i < COUNT_OF(c_function); i++) {
        if (i == 7)
            continue;
        bool has_frame = i >= 1 && i <= 10, has_saved = i >= 2, has_link = i <= 3 || i >= 10;
        uint64_t words[8] = {i ? SAVED_X19 : 0, [3] = has_saved ? CALLER : 0};
        struct stack_window stack = {BASE, (const uint8_t *)words, sizeof words};
        struct registers registers = {0};
        registers_set(&registers, AARCH64_SP, has_frame ? BASE : BASE + 48);
        registers_set(&registers, AARCH64_LR, has_link ? CALLER : 0xbad);
        registers_set(&registers, 19, has_frame ? 0xbad : SAVED_X19);
        CHECK_EQUAL(aarch64_find_caller(VIEW(c_function, i), &stack, NULL, &registers),
                    AARCH64_RETURNED);
        CHECK_EQUAL(registers.pc, CALLER);
        CHECK_EQUAL(registers.values[AARCH64_SP], BASE + 48);
        CHECK(registers_have(&registers, 19) && registers.values[19] == SAVED_X19);
    }
}

/* Runs one instruction, and then LAST. */
static enum aarch64_outcome outcome_after(uint32_t first, uint32_t last, bool *has_sp)
{
    const uint32_t words[] = {first, last};
    struct registers registers = {0};
    registers_set(&registers, AARCH64_SP, BASE);
    registers_set(&registers, AARCH64_LR, CALLER);
    enum aarch64_outcome outcome =
        aarch64_find_caller(VIEW(words, 0), &(struct stack_window){0}, NULL, &registers);
    *has_sp = registers_have(&registers, AARCH64_SP);
    return outcome;
}

TEST(a_run_on_aarch64_forgets_what_an_instruction_overwrites_and_no_more)
{
    const uint32_t ret = 0xd65f03c0;
    bool has_sp;
    /* LDR W30; LDR by an index; LDAXR; MRS; MADD; BLR */
    static const uint32_t spoil_link[] = {0xb94003fe, 0xf8616bfe, 0xc85ffc1e,
                                          0xd53bd05e, 0x9b020c3e, 0xd63f0380};
    for (size_t i = 0; i < COUNT_OF(spoil_link); i++)
        CHECK_EQUAL(outcome_after(spoil_link[i], ret, &has_sp), AARCH64_LOST);
    /* LDR Q30; STR W30; CCMP with flags that look like 14; CMP */
    static const uint32_t harmless[] = {0x3dc007fe, 0xb90003fe, 0xfa41082e, 0xf1002f9f};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        CHECK(outcome_after(harmless[i], ret, &has_sp) == AARCH64_RETURNED && has_sp);
    /* SUB SP, SP, X1; AND SP, X0, #-16 */
    CHECK(outcome_after(0xcb2163ff, ret, &has_sp) == AARCH64_RETURNED && !has_sp);
    CHECK(outcome_after(0x927cec1f, ret, &has_sp) == AARCH64_RETURNED && !has_sp);
}

TEST(on_aarch64_a_stub_is_a_tail_call_and_a_jump_table_is_not)
{
    bool has_sp;
    CHECK_EQUAL(outcome_after(0xf9400611, 0xd61f0220, &has_sp), AARCH64_FORWARDED); /* BR X17 */
    CHECK_EQUAL(outcome_after(0xf9400611, 0xd61f0060, &has_sp), AARCH64_LOST);      /* BR X3 */
    CHECK_EQUAL(outcome_after(0xf9400611, 0xd65f0bff, &has_sp), AARCH64_RETURNED);  /* RETAA */
}

TEST(the_registers_of_a_second_stack_are_read_from_the_runtime)
{
    /* Its own registers saved; STR XZR, [THREAD, #248]; STP CFP, CSP, [THREAD, #N] */
    const uint32_t older[] = {0xa9017bfd, 0xf9007ebf, 0xa90f6eba}, newer[] = {0xa90ceebd};
    struct second_stack_layout layout = {0};
    CHECK(aarch64_read_layout(VIEW(older, 0), &layout));
    CHECK(layout.frame_register == 26 && layout.top_register == 27 && layout.block_start == 240);
    CHECK(aarch64_follows_foreign_call(VIEW(older, 2), &layout));
    CHECK(aarch64_read_layout(VIEW(newer, 0), &layout));
    CHECK(layout.frame_register == 29 && layout.block_start == 200);
    CHECK(!aarch64_read_layout(VIEW(c_function, 0), &layout));
}

TEST(a_detour_on_aarch64_is_a_call_of_a_routine_and_a_jump_back)
{
    const uint32_t detour[] = {0x58ffff5c, 0xd63f0380, 0x17fffffe};
    const uint32_t with_result[] = {0x58ffff5c, 0xd63f0380, 0xaa1c03ea, 0x17fffff0};
    const uint32_t end_of_loop[] = {0xf84092de, 0xd63f03c0, 0x17fffffe};
    CHECK_EQUAL(aarch64_detour_distance(VIEW(detour, 2)), -8);
    CHECK_EQUAL(aarch64_detour_distance(VIEW(with_result, 2)), -60);
    CHECK_EQUAL(aarch64_detour_distance(VIEW(end_of_loop, 2)), 0);
    CHECK_EQUAL(aarch64_detour_distance(VIEW(lisp_function, 8)), 0);
}

TEST(any_bytes_can_be_run_as_aarch64_code)
{
    uint64_t state = 1, stack_words[16] = {0};
    struct stack_window stack = {BASE, (const uint8_t *)stack_words, sizeof stack_words};
    unsigned returns = 0;
    for (int round = 0; round < 20000; round++) {
        uint32_t words[8];
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            state = state * 6364136223846793005u + 1442695040888963407u;
            words[i] = state >> 29 & 1 ? (uint32_t)(state >> 32) : c_function[(state >> 32) % 12];
        }
        struct registers registers = {.known = UINT32_MAX, .values[AARCH64_SP] = BASE};
        struct registers before = registers;
        if (aarch64_find_caller(VIEW(words, round % 9), &stack, NULL, &registers) == AARCH64_LOST)
            CHECK(registers.known == before.known && registers.pc == before.pc);
        else
            returns++;
        aarch64_phase(VIEW(words, round % 9), CFP);
    }
    CHECK(returns > 1000);
}
