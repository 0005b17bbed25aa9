/* The BPF program that copies a second stack at each sample, and what it sends us. */
#pragma once

#include "arch/second_stack.h"

enum { PROBE_PAGE = 4096 };

/* A copy is one of these for each page, from the highest page down. */
struct stack_page {
    uint64_t time, sent; /* when the copy began, and when this page was done */
    uint64_t cpu;
    uint64_t pc, sp; /* of user mode, as the sample has them */
    uint64_t address;
    uint64_t block[THREAD_BLOCK_BYTES / sizeof(uint64_t)];
    uint8_t bytes[PROBE_PAGE];
};

/* These return a descriptor, or -1 if the kernel refuses. */

/* A program that runs the one in slot 0 of the map TABLE, if there is one. */
int stack_program_load_dispatcher(int table);

/* A program that sends up to PAGES pages to the map RING. THREAD_BASE is of kernel_places. */
int stack_program_load(const struct second_stack_layout *layout, int thread_base, int ring,
                       unsigned pages);
