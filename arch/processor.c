#include "arch/processor.h"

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

static const struct processor processors[] = {
    [MACHINE_OTHER] = {X86_64_RSP, X86_64_RBP, 0, x86_64_register, cannot_tell},
    /* rax to rip, and r8 to r15 */
    [MACHINE_X86_64] = {X86_64_RSP, X86_64_RBP, 0xff01ff, x86_64_register, x86_64_is_in_call},
    /* x0 to x30, sp and pc */
    [MACHINE_AARCH64] = {AARCH64_SP, AARCH64_FP, (UINT64_C(1) << 33) - 1, aarch64_register,
                         cannot_tell},
};

const struct processor *processor_of(enum machine machine)
{
    return &processors[machine];
}
