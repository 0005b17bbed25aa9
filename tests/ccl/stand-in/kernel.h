/* What the stand-in has in common with CCL's kernel, as far as a profiler can see it. */
#pragma once

/* The kernel's globals. */
#define GLOBAL_IMPORTS 0x12fe0
#define GLOBAL_RET1VALN 0x12fb8
#define GLOBAL_GC_NUM 0x12f58
#define GLOBAL_HEAP_START 0x12f48
#define GLOBAL_HEAP_END 0x12f40
#define GLOBAL_ALL_AREAS 0x12f18
#define GLOBAL_LEXPR_RETURN 0x12f10
#define GLOBAL_LEXPR_RETURN1V 0x12f08
#define GLOBAL_IN_GC 0x12f00
#define GLOBAL_OLDEST_EPHEMERAL 0x12ec8
#define GLOBAL_TENURED_AREA 0x12ec0
#define GLOBAL_HOST_PLATFORM 0x12ea8
#define GLOBAL_INITIAL_TCR 0x12e80

#define NIL 0x1300b
#define FIXED_SYMBOL(index) (0x1302e + 64 * (index))
#define VALUE_CELL 2
#define FUNCTION_CELL 10

/* Offsets in a thread's context record, which is the base of %gs. */
#define TCR_NEXT 0
#define TCR_PREVIOUS 8
#define TCR_SELF 24
#define TCR_LISP_RBP 32
#define TCR_BINDINGS 48
#define TCR_LISP_RSP 64
#define TCR_TEMP_SP 72
#define TCR_FOREIGN_SP 80
#define TCR_C_STACK 88
#define TCR_LISP_STACK 96
#define TCR_TEMP_STACK 104
#define TCR_TRAPS 144
#define TCR_VALENCE 176
#define TCR_THREAD_ID 200
#define TCR_FREE 216
#define TCR_FREE_LIMIT 224
#define TCR_ACTIVATE 240
#define TCR_PENDING_TRAP 264
#define TCR_VALUES_SIZE 320
#define TCR_VALUES 328
#define TCR_SIZE 384

#define IN_LISP 0
#define IN_C 1
#define ENTERING_TRAP 2
#define LEAVING_TRAP 4

#ifndef __ASSEMBLER__
#include <stdint.h>
#include <ucontext.h>

typedef uintptr_t word;

#define AT(address) (*(volatile word *)(word)(address))

enum { C_STACK = 1, LISP_STACK, TEMP_STACK, READ_ONLY, MANAGED = 7, STATIC, DYNAMIC };

struct area {
    struct area *previous, *next;
    word low, high, active, limits[2], boxed_kind, marks[2];
    struct area *older, *younger;
    word protection[3], owner, reference_bits, threshold, boxed_collections, unused[3];
};

/* The generations, youngest first. */
enum { NURSERY, TENURED = 3 };
extern struct area *generations[TENURED + 1];

#define HEAP_LIMIT (64 << 20)

void tenure_to_area(int generation);
/* Serves the trap at which CONTEXT stopped. */
void handle_exception(word tcr, ucontext_t *context);
#endif
