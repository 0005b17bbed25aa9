/*
 * The program is written here as instructions, so that building needs no compiler for BPF. It only
 * reads. It returns 1, by which the kernel goes on to write the sample.
 */
#include "perf/live/stack_program.h"

#include "config.h"

#ifdef HAVE_LIBBPF
#include "util/vector.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

/* In the kernel's struct pt_regs for x86-64. */
enum { SAVED_PC = 16 * 8, SAVED_SP = 19 * 8 };

/* A call takes its arguments in registers 1 to 5, returns in 0, and keeps 6 to 9. */
enum { RESULT, BLOCK = 6, USER, ADDRESS, PAGE, FRAME };
enum { SLOT_WORD = -8, SLOT_TIME = -16 };

/* The distance of a jump to the end of the program, until that is known. */
enum { TO_END = INT16_MAX };

typedef VECTOR(struct bpf_insn) program;

static void emit(program *code, uint8_t operation, int to, int from, int offset, int32_t number)
{
    vector_push(code, (struct bpf_insn){operation, to, from, (int16_t)offset, number});
}

static void set(program *code, int to, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, number);
}

static void add(program *code, int to, int32_t number)
{
    emit(code, BPF_ALU64 | BPF_ADD, to, 0, 0, number);
}

static void move(program *code, int to, int from, int32_t plus)
{
    emit(code, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
    if (plus)
        add(code, to, plus);
}

static void load(program *code, int to, int base, int offset)
{
    emit(code, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

static void store(program *code, int base, int offset, int from)
{
    emit(code, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

static void set_to_map(program *code, int to, int map)
{
    emit(code, BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    emit(code, 0, 0, 0, 0, 0);
}

static void call(program *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static void end_if_zero(program *code, int value)
{
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, value, 0, TO_END, 0);
}

/* RESULT is 0 after it, unless the memory is not there. */
static void read_user(program *code, int to, int to_offset, int size, int from, int from_offset)
{
    move(code, 3, from, from_offset);
    move(code, 1, to, to_offset);
    set(code, 2, size);
    call(code, BPF_FUNC_probe_read_user);
}

/* It reads as 0 if it is not there. */
static void load_user(program *code, int to, int base, int offset)
{
    read_user(code, FRAME, SLOT_WORD, sizeof(uint64_t), base, offset);
    load(code, to, FRAME, SLOT_WORD);
}

static int finish(program *code)
{
    for (size_t i = 0; i < code->count; i++)
        if (code->items[i].off == TO_END)
            code->items[i].off = (int16_t)(code->count - i - 1);
    set(code, RESULT, 1);
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    libbpf_set_print(NULL);
    return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "lisp_perf", "Dual MIT/GPL", code->items,
                         code->count, NULL);
}

int stack_program_load_dispatcher(int table)
{
    AUTO_VECTOR program code = {0};
    set_to_map(&code, 2, table);
    set(&code, 3, 0);
    call(&code, BPF_FUNC_tail_call);
    return finish(&code);
}

/* Sets BLOCK, USER and ADDRESS. Ends if the sample's own copy is of the second stack already. */
static void find_stack(program *code, const struct second_stack_layout *layout, int gs_base)
{
    call(code, BPF_FUNC_ktime_get_ns);
    store(code, FRAME, SLOT_TIME, RESULT);
    call(code, BPF_FUNC_get_current_task_btf);
    load(code, BLOCK, RESULT, gs_base);
    end_if_zero(code, BLOCK);
    move(code, 1, RESULT, 0);
    call(code, BPF_FUNC_task_pt_regs);
    move(code, USER, RESULT, 0);
    load_user(code, PAGE, BLOCK, layout->bounds);
    load_user(code, ADDRESS, PAGE, layout->high);
    load_user(code, PAGE, PAGE, layout->low);
    load(code, RESULT, USER, SAVED_SP);
    emit(code, BPF_JMP | BPF_JLT | BPF_X, RESULT, PAGE, 1, 0);
    emit(code, BPF_JMP | BPF_JLT | BPF_X, RESULT, ADDRESS, TO_END, 0);
    add(code, ADDRESS, -1);
    emit(code, BPF_ALU64 | BPF_AND | BPF_K, ADDRESS, 0, 0, -PROBE_PAGE);
}

#define AT(member) offsetof(struct stack_page, member)

/* A page that the thread has never touched cannot be read, which ends the copy. */
static void send_page(program *code, int ring)
{
    set_to_map(code, 1, ring);
    set(code, 2, sizeof(struct stack_page));
    set(code, 3, 0);
    call(code, BPF_FUNC_ringbuf_reserve);
    end_if_zero(code, RESULT);
    move(code, PAGE, RESULT, 0);
    call(code, BPF_FUNC_get_smp_processor_id);
    store(code, PAGE, AT(cpu), RESULT);
    load(code, RESULT, FRAME, SLOT_TIME);
    store(code, PAGE, AT(time), RESULT);
    load(code, RESULT, USER, SAVED_PC);
    store(code, PAGE, AT(pc), RESULT);
    load(code, RESULT, USER, SAVED_SP);
    store(code, PAGE, AT(sp), RESULT);
    store(code, PAGE, AT(address), ADDRESS);
    read_user(code, PAGE, AT(block), THREAD_BLOCK_BYTES, BLOCK, 0);
    read_user(code, PAGE, AT(bytes), PROBE_PAGE, ADDRESS, 0);
    move(code, 1, PAGE, 0);
    set(code, 2, BPF_RB_NO_WAKEUP);
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, RESULT, 0, 2, 0);
    call(code, BPF_FUNC_ringbuf_discard);
    emit(code, BPF_JMP | BPF_JA, 0, 0, TO_END, 0);
    call(code, BPF_FUNC_ringbuf_submit);
    add(code, ADDRESS, -PROBE_PAGE);
}

int stack_program_load(const struct second_stack_layout *layout, int gs_base, int ring,
                       unsigned pages)
{
    AUTO_VECTOR program code = {0};
    find_stack(&code, layout, gs_base);
    while (pages--)
        send_page(&code, ring);
    return finish(&code);
}

static int member_offset(const struct btf *types, const char *type_name, const char *name)
{
    int id = btf__find_by_name_kind(types, type_name, BTF_KIND_STRUCT);
    const struct btf_type *type = id > 0 ? btf__type_by_id(types, (uint32_t)id) : NULL;
    for (uint32_t i = 0; type && i < btf_vlen(type); i++)
        if (strcmp(btf__name_by_offset(types, btf_members(type)[i].name_off), name) == 0)
            return (int)btf_member_bit_offset(type, i) / 8;
    return -1;
}

int stack_program_find_gs_base(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    int thread = types ? member_offset(types, "task_struct", "thread") : -1;
    int base = thread < 0 ? -1 : member_offset(types, "thread_struct", "gsbase");
    btf__free(types);
    return base < 0 ? -1 : thread + base;
}
#endif
