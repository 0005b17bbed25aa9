/*
 * Marks in the kernel on the threads that are to be sampled, so that an event on a whole CPU takes
 * no sample of any other.
 *
 * One BPF program copies the mark to each new thread and process, before that runs. Another runs at
 * each sample, and refuses it if neither the thread nor its process has the mark. A mark is part of
 * the kernel's record of a thread, so it ends with that, whatever becomes of its number. All of
 * this goes when our descriptors are closed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct marks;

/*
 * A sample that is not refused goes on to the program in the table NEXT, unless that is -1. Returns
 * NULL without libbpf, the privilege, or a kernel that has what this takes.
 */
struct marks *marks_create(int next);
void marks_destroy(struct marks *marks);

/* Marks the process PID, and so all that it starts from now on. Returns false if that fails. */
bool marks_put(const struct marks *marks, pid_t pid);

/* Whether there is a process PID, and it has no mark. */
bool marks_exclude(const struct marks *marks, pid_t pid);

/* Makes EVENT sample marked threads alone. If this returns false, it must never be enabled. */
bool marks_guard(const struct marks *marks, int event);
