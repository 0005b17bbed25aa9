/* Our BPF programs are written as instructions, so that building needs no compiler for BPF. */
#pragma once

#include "util/vector.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

/* A call takes its arguments in registers 1 to 5, returns in 0, and keeps 6 to 9. */
enum { RESULT, KEPT = 6, FRAME = 10 };

/* The distance of a jump to the end of the program, until that is known. */
enum { TO_END = INT16_MAX };

typedef VECTOR(struct bpf_insn) program;

static inline void emit(program *code, uint8_t operation, int to, int from, int offset,
                        int32_t number)
{
    vector_push(code, (struct bpf_insn){operation, to, from, (int16_t)offset, number});
}

static inline void set(program *code, int to, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number);
}

static inline void add(program *code, int to, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_ADD, to, 0, 0, number);
}

static inline void move(program *code, int to, int from, int32_t plus)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
    if (plus)
        add(code, to, plus);
}

static inline void load(program *code, int to, int base, int offset)
{
    emit(code, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static inline void store(program *code, int base, int offset, int from)
{
    emit(code, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static inline void set_to_map(program *code, int to, int map)
{
    emit(code, BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    emit(code, 0, 0, 0, 0, 0);
}

static inline void call(program *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static inline void end_if_zero(program *code, int value)
{
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, value, 0, TO_END, 0);
}

static inline void leave(program *code, int32_t result)
{
    set(code, RESULT, result);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* Goes over to the program in slot 0 of the map TABLE, if there is one. Register 1 is passed on. */
static inline void hand_over(program *code, int table)
{
    set_to_map(code, 2, table);
    set(code, 3, 0);
    call(code, BPF_FUNC_tail_call);
}

/*
 * Ends the program with RESULT, and loads it: for the tracepoint whose type has the ID HOOK, or if
 * that is 0 for samples, which the kernel then writes unless the result is 0. Returns -1 if
 * refused.
 */
static inline int finish(program *code, int32_t result, uint32_t hook)
{
    for (size_t i = 0; i < code->count; i++)
        if (code->items[i].off == TO_END)
            code->items[i].off = (int16_t)(code->count - i - 1);
    leave(code, result);
    libbpf_set_print(NULL);
    LIBBPF_OPTS(bpf_prog_load_opts, options, .attach_btf_id = hook,
                .expected_attach_type = hook ? BPF_TRACE_RAW_TP : 0);
    return MAX(-1, bpf_prog_load(hook ? BPF_PROG_TYPE_TRACING : BPF_PROG_TYPE_PERF_EVENT,
                                 "lisp_perf", "Dual MIT/GPL", code->items, code->count, &options));
}
