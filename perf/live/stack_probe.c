#include "perf/live/stack_probe.h"

#include "config.h"

#ifdef HAVE_LIBBPF
#include "arch/processor.h"
#include "perf/live/kernel_places.h"
#include "perf/live/stack_program.h"
#include "util/hash.h"
#include "util/memory.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { SMALL_RING = 8 << 20, LARGE_RING = 32 << 20, FEW_CPUS = 4, MAX_QUEUED_BYTES = 64 << 20 };

struct copy {
    struct copy *next;
    uint64_t pc, sp;
    uint64_t finished;
    struct second_stack stack;
};

struct queue {
    struct copy *first, *last;
};

struct stack_probe {
    int table, dispatcher;
    bool has_tried;
    int ring;
    struct ring_buffer *reader; /* NULL until it is set, and if that failed */
    struct word_map programs;   /* by size: 1 + a descriptor */
    size_t size;
    struct second_stack_layout layout; /* of those programs */

    struct word_map queues; /* by CPU */
    size_t queued_bytes;
    struct word_map latest; /* by CPU: the copy that more pages may come for */
    struct copy *taken;
};

struct stack_probe *stack_probe_create(void)
{
    int table = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, NULL, sizeof(int), sizeof(int), 1, NULL);
    if (table < 0)
        return NULL;
    struct stack_probe probe = {table, stack_program_load_dispatcher(table), .ring = -1};
    if (probe.dispatcher >= 0)
        return copy_bytes(&probe, sizeof probe);
    close(table);
    return NULL;
}

static void destroy_copy(struct copy *copy)
{
    if (copy)
        free((void *)copy->stack.window.bytes);
    free(copy);
}

static struct copy *dequeue(struct stack_probe *probe, struct queue *queue)
{
    struct copy *copy = queue->first;
    queue->first = copy->next;
    probe->queued_bytes -= copy->stack.window.size;
    return copy;
}

static void forget_programs(struct stack_probe *probe)
{
    word_map_each (entry, &probe->programs)
        if (entry->value.number)
            close((int)entry->value.number - 1);
    word_map_deinit(&probe->programs);
    probe->size = 0;
}

void stack_probe_destroy(struct stack_probe *probe)
{
    if (!probe)
        return;
    word_map_each (entry, &probe->queues) {
        struct queue *queue = entry->value.pointer;
        while (queue->first)
            destroy_copy(dequeue(probe, queue));
        free(queue);
    }
    forget_programs(probe);
    word_map_deinit(&probe->queues);
    word_map_deinit(&probe->latest);
    destroy_copy(probe->taken);
    ring_buffer__free(probe->reader);
    if (probe->ring >= 0)
        close(probe->ring);
    close(probe->dispatcher);
    close(probe->table);
    free(probe);
}

void stack_probe_attach(const struct stack_probe *probe, int event)
{
    if (probe)
        ioctl(event, PERF_EVENT_IOC_SET_BPF, probe->dispatcher);
}

int stack_probe_table(const struct stack_probe *probe)
{
    return probe ? probe->table : -1;
}

static struct copy *begin_copy(struct stack_probe *probe, const struct stack_page *page)
{
    union word *slot = word_map_put(&probe->queues, page->cpu);
    struct queue *queue = slot->pointer = slot->pointer ?: allocate(1, sizeof *queue);
    struct copy *copy = allocate(1, sizeof *copy);
    *copy = (struct copy){.pc = page->pc, .sp = page->sp, .stack.time = page->time};
    copy->stack.window.start = page->address + PROBE_PAGE;
    memcpy(copy->stack.block, page->block, sizeof page->block);
    *(queue->first ? &queue->last->next : &queue->first) = copy;
    queue->last = copy;
    return copy;
}

/* The pages are kept as they come, and put in order only for a sample that has a use for them. */
static int accept_page(void *context, void *data, size_t size)
{
    struct stack_probe *probe = context;
    const struct stack_page *page = data;
    if (size != sizeof *page || probe->queued_bytes >= MAX_QUEUED_BYTES)
        return 0;
    struct copy *copy = word_map_pointer(&probe->latest, page->cpu);
    if (!copy || copy->stack.time != page->time)
        copy = word_map_put(&probe->latest, page->cpu)->pointer = begin_copy(probe, page);
    copy->finished = page->sent;
    struct stack_window *window = &copy->stack.window;
    if (page->address + PROBE_PAGE != window->start)
        return 0;
    uint8_t *bytes = reallocate((void *)window->bytes, 1, window->size + PROBE_PAGE);
    memcpy(bytes + window->size, page->bytes, PROBE_PAGE);
    *window = (struct stack_window){page->address, bytes, window->size + PROBE_PAGE};
    probe->queued_bytes += PROBE_PAGE;
    return 0;
}

static void open_ring(struct stack_probe *probe)
{
    probe->has_tried = true;
    uint32_t size = sysconf(_SC_NPROCESSORS_ONLN) <= FEW_CPUS ? SMALL_RING : LARGE_RING;
    if (kernel_places()->thread_base >= 0)
        probe->ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, size, NULL);
    if (probe->ring >= 0)
        probe->reader = ring_buffer__new(probe->ring, accept_page, probe, NULL);
}

bool stack_probe_set(struct stack_probe *probe, const struct second_stack_layout *layout,
                     size_t size)
{
    if (probe && !probe->has_tried)
        open_ring(probe);
    if (!probe || !probe->reader)
        return false;
    if (memcmp(layout, &probe->layout, sizeof *layout) != 0)
        forget_programs(probe);
    probe->layout = *layout;
    if (!word_map_find(&probe->programs, size)) {
        /* Neither end of the stack is at the end of a page. */
        int program = stack_program_load(layout, kernel_places()->thread_base, probe->ring,
                                         size / PROBE_PAGE + 2);
        word_map_put(&probe->programs, size)->number = program < 0 ? 0 : 1 + (uint64_t)program;
    }
    int program = (int)word_map_find(&probe->programs, size)->number - 1;
    if (size != probe->size && program >= 0 &&
        bpf_map_update_elem(probe->table, &(int){0}, &program, BPF_ANY) == 0)
        probe->size = size;
    return size == probe->size;
}

void stack_probe_drain(struct stack_probe *probe)
{
    if (probe && probe->reader)
        ring_buffer__consume(probe->reader);
}

static void put_in_order(const struct stack_window *window)
{
    uint8_t *low = (uint8_t *)window->bytes, spare[PROBE_PAGE];
    for (size_t left = window->size; left > PROBE_PAGE; low += PROBE_PAGE, left -= 2 * PROBE_PAGE) {
        memcpy(spare, low, PROBE_PAGE);
        memcpy(low, low + left - PROBE_PAGE, PROBE_PAGE);
        memcpy(low + left - PROBE_PAGE, spare, PROBE_PAGE);
    }
}

static uint64_t distance(const struct copy *copy, uint64_t time)
{
    return time < copy->stack.time ? copy->stack.time - time : time - MIN(time, copy->finished);
}

/*
 * The kernel reads the clock for a sample just before its program runs, or just after. A copy whose
 * sample was lost stays in its queue, and is a whole period away from the thread's next sample.
 */
const struct second_stack *stack_probe_take(struct stack_probe *probe, const struct event *event,
                                            uint64_t period)
{
    const struct registers *registers = event->sample.registers;
    struct queue *queue = probe ? word_map_pointer(&probe->queues, event->sample.cpu) : NULL;
    while (queue && registers && queue->first) {
        const struct copy *copy = queue->first, *next = copy->next;
        bool is_match = copy->pc == registers->pc &&
                        copy->sp == registers->values[processor_of(MACHINE_HOST)->stack_pointer] &&
                        distance(copy, event->time) <= period / 2 &&
                        (!next || distance(copy, event->time) <= distance(next, event->time));
        if (!is_match && copy->stack.time > event->time)
            break;
        if (copy == word_map_pointer(&probe->latest, event->sample.cpu))
            word_map_remove(&probe->latest, event->sample.cpu);
        destroy_copy(probe->taken);
        probe->taken = dequeue(probe, queue);
        if (is_match) {
            put_in_order(&probe->taken->stack.window);
            return &probe->taken->stack;
        }
    }
    return NULL;
}

#else
struct stack_probe *stack_probe_create(void)
{
    return NULL;
}

void stack_probe_destroy(struct stack_probe *probe)
{
    (void)probe;
}

void stack_probe_attach(const struct stack_probe *probe, int event)
{
    (void)probe, (void)event;
}

int stack_probe_table(const struct stack_probe *probe)
{
    (void)probe;
    return -1;
}

bool stack_probe_set(struct stack_probe *probe, const struct second_stack_layout *layout,
                     size_t size)
{
    (void)probe, (void)layout, (void)size;
    return false;
}

void stack_probe_drain(struct stack_probe *probe)
{
    (void)probe;
}

const struct second_stack *stack_probe_take(struct stack_probe *probe, const struct event *event,
                                            uint64_t period)
{
    (void)probe, (void)event, (void)period;
    return NULL;
}
#endif
