/* The program only reads. It returns 1, by which the kernel goes on to write the sample. */
#include "perf/live/stack_program.h"

#include "config.h"

#ifdef HAVE_LIBBPF
#include "perf/live/bpf_code.h"
#include "util/machine.h"

/* In the kernel's struct pt_regs. On aarch64 the other registers come first, by number. */
enum {
    SAVED_PC = 8 * (MACHINE_HOST == MACHINE_AARCH64 ? 32 : 16),
    SAVED_SP = 8 * (MACHINE_HOST == MACHINE_AARCH64 ? 31 : 19),
};

enum { BLOCK = KEPT, USER, ADDRESS, PAGE };
enum { SLOT_WORD = -8, SLOT_TIME = -16 };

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

int stack_program_load_dispatcher(int table)
{
    AUTO_VECTOR program code = {0};
    hand_over(&code, table);
    return finish(&code, 1, 0);
}

/* Ends if the sample's own copy is of the second stack already. */
static void find_oldest_end(program *code, const struct second_stack_layout *layout)
{
    end_if_zero(code, BLOCK);
    load_user(code, PAGE, BLOCK, layout->bounds);
    load_user(code, ADDRESS, PAGE, layout->high);
    load_user(code, PAGE, PAGE, layout->low);
    load(code, RESULT, USER, SAVED_SP);
    emit(code, BPF_JMP | BPF_JLT | BPF_X, RESULT, PAGE, 1, 0);
    emit(code, BPF_JMP | BPF_JLT | BPF_X, RESULT, ADDRESS, TO_END, 0);
}

/* Without a block, the register is all there is. C may have put it to other use. */
static void find_newest_end(program *code, const struct second_stack_layout *layout)
{
    if (layout->block_slot)
        load_user(code, BLOCK, BLOCK, layout->block_slot);
    else
        set(code, BLOCK, 0);
    add(code, BLOCK, layout->block_start);
    load_user(code, ADDRESS, BLOCK, EXIT_TOP * sizeof(uint64_t));
    emit(code, BPF_JMP | BPF_JNE | BPF_K, ADDRESS, 0, 1, 0);
    load(code, ADDRESS, USER, layout->top_register * (int)sizeof(uint64_t));
    add(code, ADDRESS, BYTES_ABOVE_TOP);
}

/* Sets BLOCK, USER, and ADDRESS to the stack's highest page. */
static void find_stack(program *code, const struct second_stack_layout *layout, int thread_base)
{
    call(code, BPF_FUNC_ktime_get_ns);
    store(code, FRAME, SLOT_TIME, RESULT);
    call(code, BPF_FUNC_get_current_task_btf);
    load(code, BLOCK, RESULT, thread_base);
    move(code, 1, RESULT, 0);
    call(code, BPF_FUNC_task_pt_regs);
    move(code, USER, RESULT, 0);
    (layout->grows_up ? find_newest_end : find_oldest_end)(code, layout);
    add(code, ADDRESS, -1);
    emit(code, BPF_ALU64 | BPF_AND | BPF_K, ADDRESS, 0, 0, -PROBE_PAGE);
}

#define AT(member) offsetof(struct stack_page, member)

/* A page that the thread has never touched cannot be read. Unless it MAY_LACK, that ends the copy.
 */
static void send_page(program *code, int ring, bool may_lack)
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
    store(code, FRAME, SLOT_WORD, RESULT);
    call(code, BPF_FUNC_ktime_get_ns);
    store(code, PAGE, AT(sent), RESULT);
    load(code, RESULT, FRAME, SLOT_WORD);
    move(code, 1, PAGE, 0);
    set(code, 2, BPF_RB_NO_WAKEUP);
    emit(code, BPF_JMP | BPF_JEQ | BPF_K, RESULT, 0, 2, 0);
    call(code, BPF_FUNC_ringbuf_discard);
    emit(code, BPF_JMP | BPF_JA, 0, 0, may_lack ? 1 : TO_END, 0);
    call(code, BPF_FUNC_ringbuf_submit);
    add(code, ADDRESS, -PROBE_PAGE);
}

int stack_program_load(const struct second_stack_layout *layout, int thread_base, int ring,
                       unsigned pages)
{
    AUTO_VECTOR program code = {0};
    find_stack(&code, layout, thread_base);
    for (unsigned page = 0; page < pages; page++)
        send_page(&code, ring, layout->grows_up && !page);
    return finish(&code, 1, 0);
}
#endif
