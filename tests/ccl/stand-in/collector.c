/*
 * Allocation, and a sliding collector for a program with one thread.
 *
 * It marks each live pair of words from the youngest generations. An address then moves down by
 * the unmarked pairs below it, which also serves for return addresses. The roots are the trap's
 * registers, the Lisp stack, and all of the older generations and static areas. The generations,
 * their counts, GC_NUM and IN_GC change as and when they do in CCL.
 */
#include "kernel.h"

#include <err.h>
#include <stdbool.h>
#include <string.h>

#define SEGMENT (128 << 10)
#define PAIRS (HEAP_LIMIT / 16)

/* The first dead pair of the latest collection. */
word GCfirstunmarked;

static word low, high;
static bool marked[PAIRS];
static uint32_t live_below[PAIRS];
static word pending[PAIRS];
static size_t pending_count;

typedef void visitor(word *slot);

/* Calls VISIT, if given, for each Lisp value in the object. Returns the object's end. */
static word scan_object(word start, visitor *visit)
{
    word *slot = (word *)start, tag = *slot & 15, count = *slot >> 8;
    if (tag == 7 || tag == 9 || tag == 10)
        return start + ((8 + count * (tag == 7 ? 1 : tag == 9 ? 4 : 8) + 15) & ~(word)15);
    word *end = slot + (tag == 5 || tag == 6 ? (count + 2) & ~(word)1 : 2);
    if ((*slot & 255) == 0x95)
        slot += 1 + (uint32_t)slot[1];
    for (; visit && slot < end; slot++)
        if (slot != (word *)start || (tag != 5 && tag != 6))
            visit(slot);
    return (word)end;
}

/* The object that VALUE points into, if that is being collected, or else 0. */
static word object_of(word value)
{
    word tag = value & 15;
    if (value < low || value >= high)
        return 0;
    if (tag == 4 || tag == 12) /* a return address, which is followed by `lea function(%rip)` */
        return value + 7 + (word)(*(int32_t *)(value + 3)) - 15;
    return tag == 3 || tag >= 13 ? value - tag : 0;
}

static void mark_root(word *slot)
{
    word start = object_of(*slot);
    if (!start || marked[(start - low) / 16])
        return;
    memset(&marked[(start - low) / 16], true, (scan_object(start, NULL) - start) / 16);
    pending[pending_count++] = start;
}

static word forwarded(word address)
{
    if (address < low || address >= high)
        return address;
    return low + 16 * (word)live_below[(address - low) / 16] + address % 16;
}

static void forward_root(word *slot)
{
    if (*slot % 8 > 2)
        *slot = forwarded(*slot);
}

static void visit_roots(word tcr, greg_t *registers, visitor *visit)
{
    static const int boxed[] = {REG_RSI, REG_RDI, REG_R8, REG_R9, REG_R10, REG_R13};
    for (size_t i = 0; i < sizeof boxed / sizeof *boxed; i++)
        visit((word *)&registers[boxed[i]]);
    const struct area *stack = (struct area *)AT(tcr + TCR_LISP_STACK);
    for (word slot = (word)registers[REG_RSP]; slot < stack->high; slot += 8)
        visit((word *)slot);
    for (struct area *area = generations[NURSERY]->next; area->boxed_kind >= 8UL * MANAGED;
         area = area->next)
        for (word start = area->low; start < area->active;)
            start = scan_object(start, visit);
}

static word compact_dynamic_heap(void)
{
    word free = low;
    for (word start = low, end; start < high; start = end) {
        bool live = marked[(start - low) / 16];
        end = live ? scan_object(start, forward_root) : start + 16;
        if (live)
            free = (word)memmove((void *)free, (void *)start, end - start) + (end - start);
    }
    return free;
}

void tenure_to_area(int generation)
{
    word free = generations[NURSERY]->active;
    for (int i = generation; i > NURSERY; i--)
        generations[i - 1]->low = generations[i]->high = generations[i]->active = free;
    if (generation == TENURED)
        AT(GLOBAL_OLDEST_EPHEMERAL) = free;
}

static void untenure_from_area(int generation)
{
    for (int i = generation; i > NURSERY; i--)
        generations[i - 1]->low = generations[i]->high = generations[i]->active =
            generations[i]->low;
    if (generation == TENURED)
        AT(GLOBAL_OLDEST_EPHEMERAL) = 0;
}

/* Collects GENERATION and the younger ones. */
static void gc(word tcr, greg_t *registers, int generation)
{
    AT(tcr + TCR_FREE) = AT(tcr + TCR_FREE_LIMIT) = -16;
    AT(GLOBAL_IN_GC) = 8;
    untenure_from_area(generation);
    low = generations[NURSERY]->low;
    high = generations[NURSERY]->active;
    memset(marked, false, (high - low) / 16);
    visit_roots(tcr, registers, mark_root);
    while (pending_count > 0)
        scan_object(pending[--pending_count], mark_root);
    for (uint32_t pair = 0, live = 0; pair < (high - low) / 16; live += marked[pair++])
        live_below[pair] = live;
    GCfirstunmarked = low + 16 * strnlen((char *)marked, (high - low) / 16);
    visit_roots(tcr, registers, forward_root);
    registers[REG_RIP] = (greg_t)forwarded((word)registers[REG_RIP]);
    generations[NURSERY]->active = compact_dynamic_heap();
    if (generation < TENURED)
        tenure_to_area(generation + 1);
    AT(GLOBAL_GC_NUM) += 8;
    AT(&generations[generation]->boxed_collections) += 8;
    AT(GLOBAL_IN_GC) = 0;
}

static void gc_everything(word tcr, greg_t *registers)
{
    struct area *nursery = generations[NURSERY];
    untenure_from_area(TENURED);
    nursery->older = NULL;
    gc(tcr, registers, TENURED);
    nursery->older = generations[NURSERY + 1];
    tenure_to_area(TENURED);
}

/* Gives the thread a new segment, from whose top it allocates the object that did not fit. */
static void handle_alloc_trap(word tcr, greg_t *registers)
{
    struct area *nursery = generations[NURSERY];
    word tag = registers[REG_RBX] & 15, size = tag == 3 ? 16 : (word)registers[REG_RDX] + tag;
    int due = -1;
    while (due < 2 &&
           nursery->active - generations[due + 1]->low >= generations[due + 1]->threshold)
        due++;
    if (nursery->active - generations[TENURED]->low > HEAP_LIMIT / 2)
        gc_everything(tcr, registers);
    else if (due >= 0)
        gc(tcr, registers, due);
    word start = nursery->active, end = (start + size + SEGMENT - 1) & ~(word)(SEGMENT - 1);
    AT(&nursery->active) = AT(tcr + TCR_FREE) = end;
    AT(tcr + TCR_FREE_LIMIT) = start;
    memset((void *)start, 0, end - start);
    AT(tcr + TCR_FREE) = end - size + tag;
    registers[REG_RBX] = (greg_t)AT(tcr + TCR_FREE);
}

void handle_exception(word tcr, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint16_t instruction = *(uint16_t *)registers[REG_RIP];
    if (instruction == 0xc5cd)
        handle_alloc_trap(tcr, registers);
    else if (instruction == 0xc4cd)
        gc_everything(tcr, registers);
    else
        errx(1, "fault at %#llx", registers[REG_RIP]);
    registers[REG_RIP] += 2;
}
