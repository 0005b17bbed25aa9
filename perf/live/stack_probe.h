/*
 * Copies of the second stack, taken in the kernel at each sample. See arch/second_stack.h.
 *
 * An event passes its BPF program on only to threads that are born later, and we may not know yet
 * which Lisp a command will run. So each event gets a program at once, which does nothing until
 * the one that copies is put in its table.
 */
#pragma once

#include "perf/event.h"

struct stack_probe;

/* Returns NULL without libbpf, or without the privilege. The other functions accept that. */
struct stack_probe *stack_probe_create(void);
void stack_probe_destroy(struct stack_probe *probe);

/* EVENT is the descriptor of a sampling event that no thread has inherited yet. */
void stack_probe_attach(const struct stack_probe *probe, int event);

/* The table, for a program that takes the place of that one; or -1. */
int stack_probe_table(const struct stack_probe *probe);

/* Copies at least SIZE bytes from now on. Returns false if the kernel refuses. */
bool stack_probe_set(struct stack_probe *probe, const struct second_stack_layout *layout,
                     size_t size);

/* Takes in the copies of all samples that are in their rings by now. */
void stack_probe_drain(struct stack_probe *probe);

/*
 * Returns the copy for EVENT, a sample, which lives until the next call; or NULL. The samples of
 * each CPU must come in order of time. PERIOD is the time between two of a thread.
 */
const struct second_stack *stack_probe_take(struct stack_probe *probe, const struct event *event,
                                            uint64_t period);
