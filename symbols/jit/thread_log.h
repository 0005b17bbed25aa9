/* The names that a journal's threads started with. An ID may pass from one thread to the next. */
#pragma once

#include "symbols/code_source.h"
#include "util/hash.h"
#include "util/vector.h"

/* A zeroed one is empty. It keeps only the latest 131,072 threads. */
struct thread_log {
    /* Private. */
    VECTOR(struct logged_thread *) threads; /* in order of time */
    struct word_map newest;                 /* by ID */
};

void thread_log_deinit(struct thread_log *log);

/* A thread was starting at TIME. NAME is copied, and is empty if it had none. */
void thread_log_add(struct thread_log *log, int32_t tid, const char *name, uint64_t time);

/* Records from after the last were lost, so any ID may have passed on since. */
void thread_log_note_gap(struct thread_log *log);

/* The text lives until the next change. At ANY_TIME, an ID that had two names has none. */
struct thread_name thread_log_find(const struct thread_log *log, int32_t tid, uint64_t time);

/* Drops threads that started before TIME, if there are many. */
void thread_log_forget(struct thread_log *log, uint64_t time);
