/*
 * What each thread was called, from looks at the heap that come some milliseconds apart. Between
 * two looks that differ, the name is in doubt. Two that agree prove nothing for a thread that
 * changes its name about as often as we look, so that one is in doubt until it has calmed down.
 */
#pragma once

#include "symbols/code_source.h"
#include "util/string_set.h"

/* A zeroed one is empty. */
struct thread_names {
    struct string_set strings;
    struct word_map threads; /* private */
};

void thread_names_deinit(struct thread_names *names);

/* NAME, one of `strings`, was read at TIME. Looks come in order of time. */
void thread_names_observe(struct thread_names *names, int32_t tid, const char *name, uint64_t time);

/* A look at all threads has ended, at TIME. The IDs that it did not find may pass to others. */
void thread_names_end_look(struct thread_names *names, uint64_t time);

/* Whether TID has been looked at since TIME. */
bool thread_names_cover(const struct thread_names *names, int32_t tid, uint64_t time);

/* The first name that was seen holds for all earlier times. */
struct thread_name thread_names_find(const struct thread_names *names, int32_t tid, uint64_t time);
