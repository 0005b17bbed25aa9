/* What our BPF programs must know of the running kernel, from its own description of its types. */
#pragma once

/* Each is below 0 if it is not known. */
struct kernel_places {
    int leader, flags, gs_base; /* offsets in the kernel's struct for a thread */
    int fork_hook;              /* the ID of the type of the tracepoint for a new thread */
};

/* The first call takes some milliseconds. It needs libbpf. */
const struct kernel_places *kernel_places(void);
