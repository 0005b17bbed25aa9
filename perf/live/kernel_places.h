/* What our BPF programs must know of the running kernel, from its own description of its types. */
#pragma once

/* Each is below 0 if it is not known. */
struct kernel_places {
    int leader, flags; /* offsets in the kernel's struct for a thread */
    int thread_base;   /* likewise, of the base of GS on x86-64, and TPIDR_EL0 on aarch64 */
    int fork_hook;     /* the ID of the type of the tracepoint for a new thread */
};

/* The first call takes some milliseconds. It needs libbpf. */
const struct kernel_places *kernel_places(void);
