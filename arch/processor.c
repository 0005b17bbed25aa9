#include "arch/processor.h"

#include "arch/aarch64_frame.h"
#include "arch/x86_frame.h"

static int x86_64_register(unsigned number)
{
    static const int first_nine[] = {0, 3, 2, 1, 4, 5, 6, 7, REGISTER_PC};
    if (number < 9)
        return first_nine[number];
    return number >= 16 && number < 24 ? (int)number - 8 : REGISTER_UNUSED;
}

static int aarch64_register(unsigned number)
{
    return number < 32 ? (int)number : number == 32 ? REGISTER_PC : REGISTER_UNUSED;
}

/* The instruction SYSCALL leaves its return address in RCX. */
static bool x86_64_is_in_call(const struct registers *registers)
{
    return registers_have(registers, X86_64_RCX) && registers->values[X86_64_RCX] == registers->pc;
}

static bool cannot_tell(const struct registers *registers)
{
    (void)registers;
    return false;
}

static bool x86_64_run_to_return(const struct code_view *code, const struct stack_window *stack,
                                 struct registers *registers)
{
    return x86_find_caller(code, stack, registers) == X86_RETURNED;
}

static bool aarch64_run_to_return(const struct code_view *code, const struct stack_window *stack,
                                  struct registers *registers)
{
    return aarch64_find_caller(code, stack, NULL, registers) != AARCH64_LOST;
}

static int64_t no_detour(const struct code_view *code)
{
    (void)code;
    return 0;
}

static const struct processor processors[] =
    {
        /* Its stacks are not walked. */
        [MACHINE_OTHER] = {X86_64_RSP, X86_64_RBP, .register_number = x86_64_register,
                           .is_in_call = cannot_tell, .detour_distance = no_detour},
        [MACHINE_X86_64] =
            {
                .stack_pointer = X86_64_RSP,
                .frame_pointer = X86_64_RBP,
                .address_mask = UINT64_MAX,
                .sampled_registers = 0xff01ff, /* rax to rip, and r8 to r15 */
                .register_number = x86_64_register,
                .is_in_call = x86_64_is_in_call,
                .run_to_return = x86_64_run_to_return,
                .is_jump = x86_is_jump,
                .is_signal_return = x86_is_signal_return,
                .signal_frame = {40, 16,
                                 (const uint8_t[]){8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0,
                                                   2, 7}},
                .is_birth = x86_is_birth,
                .detour_distance = x86_detour_distance,
            },
        [MACHINE_AARCH64] =
            {
                .stack_pointer = AARCH64_SP,
                .frame_pointer = AARCH64_FP,
                .has_link_register = true,
                .address_mask = AARCH64_ADDRESS_MASK,
                .sampled_registers = (UINT64_C(1) << 33) - 1, /* x0 to x30, sp and pc */
                .register_number = aarch64_register,
                .is_in_call = cannot_tell,
                .run_to_return = aarch64_run_to_return,
                .is_jump = aarch64_is_jump,
                .is_signal_return = aarch64_is_signal_return,
                .signal_frame = {312, REGISTER_COUNT},
                .is_birth = aarch64_is_birth,
                .detour_distance = aarch64_detour_distance,
            },
};

const struct processor *processor_of(enum machine machine)
{
    return &processors[machine];
}
