#include "tests/symbols/elf/module_support.h"
#include "tests/unit.h"

enum { STACK = 0x7000, RAX = 0, RBX = 3 };

#define BUILD_X86_64 LINK_FOR("x86_64") "\"$F/frames-x86_64.s\""

static const uint64_t words[] = {0x100, 0x101, 0x102, 0x103};
static const struct stack_window window = {STACK, (const uint8_t *)words, sizeof words};

static struct registers x86_registers(uint64_t stack_pointer, uint64_t frame_pointer)
{
    struct registers registers = {0};
    registers_set(&registers, X86_64_RSP, stack_pointer);
    registers_set(&registers, X86_64_RBP, frame_pointer);
    registers_set(&registers, RAX, 1);
    registers_set(&registers, RBX, 2);
    return registers;
}

static enum frame_step step(struct module *module, const char *place, struct registers *registers)
{
    registers->pc = address_of(module, place);
    const struct frame_rule *rule = module_frame_rule(module, registers->pc);
    CHECK(rule);
    return frame_rule_apply(rule, &window, registers);
}

static void check_caller(struct module *module, const char *place, uint64_t stack_pointer,
                         uint64_t frame_pointer)
{
    struct registers registers = x86_registers(stack_pointer, frame_pointer);
    CHECK_EQUAL(step(module, place, &registers), STEP_CALLER);
    CHECK_EQUAL(registers.pc, words[2]);
    CHECK_EQUAL(registers.values[X86_64_RSP], STACK + 24);
    CHECK_EQUAL(registers.values[X86_64_RBP], words[1]);
    CHECK_EQUAL(registers.known, 1 << X86_64_RSP | 1 << X86_64_RBP | 1 << RBX);
}

static void check_whole_function(struct module *module)
{
    check_caller(module, "at_entry", STACK + 16, words[1]);
    check_caller(module, "after_push", STACK + 8, 0);
    check_caller(module, "in_body", STACK, STACK + 8);
    check_caller(module, "after_pop", STACK + 16, words[1]);
}

TEST(every_instruction_of_a_function_leads_to_the_same_caller)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop, BUILD_X86_64);
    check_whole_function(workshop_module(&shop));
}

TEST(debug_frame_serves_where_there_is_no_eh_frame)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop,
                 "(echo .cfi_sections .debug_frame; cat \"$F/frames-x86_64.s\") >a.s; " LINK_FOR(
                     "x86_64") "a.s");
    check_whole_function(workshop_module(&shop));
}

TEST(a_popped_register_is_not_read_from_below_the_stack_pointer)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop, BUILD_X86_64);
    struct registers registers = x86_registers(STACK + 16, 0xabc);
    CHECK_EQUAL(step(workshop_module(&shop), "after_pop", &registers), STEP_CALLER);
    CHECK_EQUAL(registers.values[X86_64_RBP], 0xabc);
}

TEST(a_step_that_cannot_be_made_says_why_and_changes_nothing)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop, BUILD_X86_64);
    struct module *module = workshop_module(&shop);
    struct registers registers = x86_registers(STACK, STACK + 24);
    CHECK_EQUAL(step(module, "in_body", &registers), STEP_BEYOND_WINDOW);
    CHECK_EQUAL(step(module, "outermost", &registers), STEP_OUTERMOST);
    CHECK_EQUAL(registers.values[X86_64_RSP], STACK);
    registers = x86_registers(STACK, 8);
    CHECK_EQUAL(step(module, "in_body", &registers), STEP_FAILED);
    registers.known &= ~(1U << X86_64_RBP);
    CHECK_EQUAL(step(module, "in_body", &registers), STEP_FAILED);
    CHECK(!module_frame_rule(module, address_of(module, "best")));
}

TEST(a_signal_frame_restores_the_interrupted_registers)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop, BUILD_X86_64);
    struct registers registers = x86_registers(STACK, 0);
    CHECK_EQUAL(step(workshop_module(&shop), "signal_return", &registers), STEP_INTERRUPTED);
    CHECK_EQUAL(registers.values[X86_64_RSP], words[1]);
    CHECK_EQUAL(registers.pc, words[2]);
    CHECK_EQUAL(registers.values[RAX], words[3]);
}

TEST(the_rule_of_a_plt_stub_follows_its_push)
{
    WORKSHOP("x86_64-linux-gnu-gcc");
    workshop_run(
        &shop, "x86_64-linux-gnu-gcc -nostdlib -shared -Wl,-z,lazy -o a.so \"$F/frames-x86_64.s\"");
    struct module *module = workshop_module(&shop);
    check_caller(module, "elsewhere@plt", STACK + 16, words[1]);
    struct registers registers = x86_registers(STACK, 0);
    registers.pc = address_of(module, "elsewhere@plt") + 11;
    CHECK_EQUAL(frame_rule_apply(module_frame_rule(module, registers.pc), &window, &registers),
                STEP_CALLER);
    CHECK_EQUAL(registers.pc, words[1]);
}

TEST(aarch64_returns_by_the_link_register_until_it_is_saved)
{
    WORKSHOP("clang ld.lld");
    workshop_run(&shop, LINK_FOR("aarch64") "\"$F/frames-aarch64.s\"");
    struct module *module = workshop_module(&shop);
    CHECK(address_of(module, "elsewhere@plt"));
    struct registers registers = {0};
    registers_set(&registers, AARCH64_SP, STACK);
    registers_set(&registers, AARCH64_LR, UINT64_C(0x002a000000001234)); /* signed */
    CHECK_EQUAL(step(module, "at_entry", &registers), STEP_CALLER);
    CHECK_EQUAL(registers.pc, 0x1234);
    CHECK_EQUAL(registers.values[AARCH64_SP], STACK);
    CHECK(!registers_have(&registers, AARCH64_LR));
    CHECK_EQUAL(step(module, "in_body", &registers), STEP_CALLER);
    CHECK_EQUAL(registers.values[AARCH64_FP], words[0]);
    CHECK_EQUAL(registers.pc, words[1]);
    CHECK_EQUAL(registers.values[AARCH64_SP], STACK + 32);
}
