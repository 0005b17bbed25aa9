/*
 * The subprimitives that the images use. Each treats the stack, %rbp, %r10 and %r13 as the one of
 * that name in CCL's kernel does, and has no unwind table either. They serve only the images' cases.
 */
#include "kernel.h"

.macro begin name
    .p2align 3
    .globl \name
    .type \name, @function
\name:
.endm

.macro end name
    .size \name, . - \name
.endm

/* Also fills in its place in the table through which Lisp code calls it. */
.macro subprimitive name, place
    .pushsection .data
    .org spjump_start + 8 * \place
    .quad _SP\name
    .popsection
    begin _SP\name
.endm

.macro alias name
    .globl \name
\name:
.endm

/* The next address is tagged as a return address, of no Lisp function. */
.macro return_point
    .p2align 3
    .long 0
.endm

.macro each operation, registers:vararg
    .irp register, \registers
    \operation %\register
    .endr
.endm

.macro push_argument_registers
    cmp $8, %ecx
    jb 3f
    je 2f
    cmp $16, %ecx
    je 1f
    push %r8
1:  push %rdi
2:  push %rsi
3:
.endm

/* Binds the variable whose index is in %rbx to VALUE. */
.macro push_binding value
    mov %gs:TCR_VALUES, %rdx
    push (%rdx,%rbx)
    push %rbx
    push %gs:TCR_BINDINGS
    mov %rsp, %gs:TCR_BINDINGS
    movq \value, (%rdx,%rbx)
.endm

.macro pop_binding
    mov %gs:TCR_BINDINGS, %rdx
    mov 8(%rdx), %rbx
    add %gs:TCR_VALUES, %rbx
    mov 16(%rdx), %rdi
    mov %rdi, (%rbx)
    mov (%rdx), %rdx
    mov %rdx, %gs:TCR_BINDINGS
.endm

/* A catch frame, on the temp stack: %rsp, the cleanup or 0, a return address, then the values. */
#define CATCH_SIZE 128
.macro push_catch stack, cleanup
    subq $CATCH_SIZE, %gs:TCR_TEMP_SP
    mov %gs:TCR_TEMP_SP, %rax
    lea \stack, %rdx
    mov %rdx, (%rax)
    movq \cleanup, 8(%rax)
.endm

/* Cuts the stack back to the catch frame at %rax, and runs its cleanup if it has one. */
.macro leave_catch
    mov (%rax), %rsp
    cmpq $0, 8(%rax)
    je 9f
    pop_binding
    mov %r10, 16(%rax)
    lea 8f(%rip), %r10
    push %r10
    jmp *8(%rax)
    return_point
8:  mov %gs:TCR_TEMP_SP, %rax
    mov 16(%rax), %r10
9:
.endm

    .data
    alias spjump_start
    .text
first_subprimitive:

subprimitive mkcatch1v, 3
    push_catch 8(%rsp), $0
    ret
end _SPmkcatch1v

subprimitive nthrowvalues, 7
    mov %gs:TCR_TEMP_SP, %rax
    mov %rcx, 24(%rax)
1:  pop 24(%rax,%rcx)
    sub $8, %ecx
    jg 1b
    leave_catch
    xor %ecx, %ecx
2:  add $8, %ecx
    push 24(%rax,%rcx)
    cmp 24(%rax), %rcx
    jb 2b
    addq $CATCH_SIZE, %gs:TCR_TEMP_SP
    jmp *%r10
end _SPnthrowvalues

subprimitive nthrow1value, 8
    mov %gs:TCR_TEMP_SP, %rax
    mov %rsi, 24(%rax)
    leave_catch
    mov 24(%rax), %rsi
    addq $CATCH_SIZE, %gs:TCR_TEMP_SP
    jmp *%r10
end _SPnthrow1value

subprimitive bind, 9
    mov 42(%rdi), %rbx
    push_binding %rsi
    jmp *%r10
end _SPbind

begin _SPFret1valn
    .long 0
alias ret1valn
    mov (%rsp), %r10
    mov %rsi, (%rsp)
    mov $8, %ecx
    jmp *%r10
end _SPFret1valn

subprimitive nvalret, 25
alias nvalret
    mov GLOBAL_RET1VALN, %r9
    cmp %r9, 8(%rbp)
    je 1f
    mov -8(%rsp,%rcx), %rsi
    leave
    ret
1:  mov 16(%rbp), %r10
    lea 24(%rbp), %rdx
    mov (%rbp), %rbp
    mov %ecx, %eax
2:  mov -8(%rsp,%rax), %r9
    sub $8, %rdx
    mov %r9, (%rdx)
    sub $8, %eax
    jg 2b
    mov %rdx, %rsp
    jmp *%r10
end _SPnvalret

subprimitive heap_rest_arg, 32
    push_argument_registers
    mov $NIL, %esi
    jmp 3f
1:  pop %r9
    subq $13, %gs:TCR_FREE
    mov %gs:TCR_FREE, %rbx
    cmp %gs:TCR_FREE_LIMIT, %rbx
    ja 2f
    int $0xc5
2:  andb $0xf0, %gs:TCR_FREE
    mov %r9, 5(%rbx)
    mov %rsi, -3(%rbx)
    mov %rbx, %rsi
3:  sub $8, %ecx
    jge 1b
    push %rsi
    jmp *%r10
end _SPheap_rest_arg

subprimitive simple_keywords, 35
    push_argument_registers
    jmp _SPkeyword_bind
end _SPsimple_keywords

/* Takes the arguments off, and leaves two words for each of the function's keywords. */
subprimitive keyword_bind, 37
    add %rcx, %rsp
    mov -7(%r13), %eax
    mov -7(%r13,%rax,8), %r8
    movzbl -12(%r8), %eax
1:  push $NIL
    push $NIL
    dec %eax
    jg 1b
    jmp *%r10
end _SPkeyword_bind

subprimitive ffcall, 38
    mov %rsi, %rdx
    sar $3, %rdx
    push %rbp
    mov %rsp, %rbp
    each push, rbx, r9, r10, r8, rdi, rsi, r13, r11, r12, r14, r15
    mov %rsp, %gs:TCR_LISP_RSP
    mov %rbp, %gs:TCR_LISP_RBP
    movq $IN_C, %gs:TCR_VALENCE
    mov %gs:TCR_FOREIGN_SP, %rsp
    mov (%rsp), %rbp
    add $16, %rsp
    mov %rdx, %r11
    each pop, rdi, rsi, rdx, rcx, r8, r9
    call *%r11
alias ffcall_return
    mov %rbp, %rsp
    mov %rsp, %gs:TCR_FOREIGN_SP
    xor %r13, %r13
    mov %gs:TCR_LISP_RSP, %rsp
    mov %gs:TCR_LISP_RBP, %rbp
    movq $IN_LISP, %gs:TCR_VALENCE
    each pop, r15, r14, r12, r11, r13, rsi, rdi, r8, r10, r9, rbx
    leave
    ret
end _SPffcall

/* For a closure that takes no arguments and passes one value, or more than three. */
subprimitive call_closure, 45
    sub $2, %r13
    movzbl -12(%r13), %eax
    lea -48(,%rax,8), %ecx
    cmp $8, %ecx
    jne 1f
    mov 35(%r13), %rsi
    jmp *27(%r13)
1:  pop %r10
    push $0x52
    push $0x52
    xor %eax, %eax
2:  push 35(%r13,%rax)
    add $8, %eax
    cmp %ecx, %eax
    jb 2b
    each pop, rsi, rdi, r8
    mov 27(%r13), %r13
    push %r10
    jmp *%r13
end _SPcall_closure

/* For a list of more than three. */
subprimitive spreadargz, 47
    push $0x52
    push $0x52
1:  push 5(%rsi)
    add $8, %ecx
    mov -3(%rsi), %rsi
    cmp $NIL, %rsi
    jne 1b
    each pop, rsi, rdi, r8
    jmp *%r10
end _SPspreadargz

subprimitive tcallsymgen, 51
    lea -24(%rcx), %eax
    mov %rbp, %rdx
1:  mov -8(%rsp,%rax), %r10
    sub $8, %rdx
    mov %r10, (%rdx)
    sub $8, %eax
    jg 1b
    mov %rdx, %rsp
    mov 8(%rbp), %r10
    mov (%rbp), %rbp
    push %r10
    mov FUNCTION_CELL(%rbx), %r13
    jmp *%r13
end _SPtcallsymgen

/* No write barrier, since the collector reads all of the older generations. */
subprimitive gvset, 68
    mov %rsi, -5(%r8,%rdi)
    ret
end _SPgvset

subprimitive callback, 82
    push %rbp
    mov %rsp, %rbp
    each push, rbx, r12, r13, r14, r15, rbp
    push %gs:TCR_LISP_RBP
    push %gs:TCR_FOREIGN_SP
    mov %rsp, %gs:TCR_FOREIGN_SP
    xor %r13, %r13
    mov %gs:TCR_LISP_RSP, %rsp
    lea (,%r11,8), %rdi
    mov %rbp, %rsi
    mov %gs:TCR_LISP_RBP, %rbp
    movq $IN_LISP, %gs:TCR_VALENCE
    lea 1f(%rip), %r10
    mov $16, %ecx
    push %r10
    mov FIXED_SYMBOL(17) + FUNCTION_CELL, %r13
    jmp *%r13
    return_point
1:  mov %rsp, %gs:TCR_LISP_RSP
    mov %rbp, %gs:TCR_LISP_RBP
    mov %gs:TCR_FOREIGN_SP, %rsp
    movq $IN_C, %gs:TCR_VALENCE
    pop %gs:TCR_FOREIGN_SP
    each pop, rax, rbp, r15, r14, r13, r12, rbx
    leave
    ret
end _SPcallback

subprimitive popj, 92
alias popj
    leave
    ret
end _SPpopj

subprimitive builtin_plus, 99
    mov %edi, %eax
    or %esi, %eax
    test $7, %al
    jne 1f
    add %rdi, %rsi
    ret
1:  mov FIXED_SYMBOL(20) + VALUE_CELL, %rbx
    mov -5(%rbx), %rbx
    mov $16, %ecx
    mov FUNCTION_CELL(%rbx), %r13
    jmp *%r13
end _SPbuiltin_plus

subprimitive builtin_length, 110
    xor %eax, %eax
1:  add $8, %eax
    mov -3(%rsi), %rsi
    cmp $NIL, %rsi
    jne 1b
    mov %eax, %esi
    ret
end _SPbuiltin_length

subprimitive builtin_memq, 113
1:  cmp 5(%rsi), %rdi
    je 2f
    mov -3(%rsi), %rsi
    cmp $NIL, %rsi
    jne 1b
2:  ret
end _SPbuiltin_memq

subprimitive unbind_interrupt_level, 145
    pop_binding
    ret
end _SPunbind_interrupt_level

subprimitive unbind, 146
    pop_binding
    ret
end _SPunbind

subprimitive nmkunwind, 153
    mov $8, %ebx
    push_binding $-8
    push_catch (%rsp), %r9
    push_binding $0
    jmp *%r10
end _SPnmkunwind
last_subprimitive:

/* Calls the function in the Lisp stack's oldest slot, which never returns. */
begin toplevel_loop
    push %rbp
    mov %rsp, %rbp
    push $0
    push $0
    mov %rsp, %gs:TCR_FOREIGN_SP
    mov %gs:TCR_LISP_RSP, %rsp
    push $0
    mov %rsp, %rbp
    lea 1f(%rip), %r10
    push %r10
    xor %ecx, %ecx
    jmp *8(%rbp)
    return_point
1:  hlt

begin start_lisp
    push %rbp
    mov %rsp, %rbp
    each push, rbx, r12, r13, r14, r15, rax
    .irp register, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    xor %\register, %\register
    .endr
    movq $IN_LISP, %gs:TCR_VALENCE
    call toplevel_loop
end start_lisp
last_entry:

/* (stack, handler, context): jumps to the handler, on that stack. */
begin switch_to_foreign_stack
    mov %rdi, %rsp
    mov %rdx, %rdi
    jmp *%rsi
end switch_to_foreign_stack

    .data
    .org spjump_start + 4096
alias spentry_start
    .quad first_subprimitive
alias spentry_end
    .quad last_subprimitive
alias subprims_start
    .quad toplevel_loop
alias subprims_end
    .quad last_entry

    .section .note.GNU-stack, "", @progbits
