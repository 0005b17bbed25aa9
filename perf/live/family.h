/*
 * The target and its descendants, followed through the events in order of time.
 *
 * An event on a whole CPU tells of the mappings, forks and switches of every process, and BPF does
 * not filter those. This does. Samples need no such check, so one from a stranger means that the
 * record of a birth was lost.
 */
#pragma once

#include "perf/event.h"
#include "util/hash.h"
#include "util/process.h"

/* A zeroed one is empty. */
struct family {
    struct word_map threads; /* from a living thread to its process */
    struct word_map sizes;   /* from a process to the number of those */
};

void family_deinit(struct family *family);

/* Appends the running children of PID, but for those that are lisp-perf. */
void family_find_children(pid_t pid, pid_vector *children);

/* Adds the process PID, with the threads that it has now. */
void family_adopt(struct family *family, pid_t pid);
void family_disown(struct family *family, pid_t pid);

bool family_has(const struct family *family, pid_t pid);
/* Replaces the contents of PROCESSES. */
void family_list(const struct family *family, pid_vector *processes);

/* Takes note of EVENT, and returns whether it is the family's. A loss is always. */
bool family_follow(struct family *family, const struct event *event);
