/* Lisp's threads. Their IDs are as in the process's own PID namespace. */
#pragma once

#include "symbols/sbcl/image.h"
#include "util/machine.h"

/* In glibc's record of a thread; its _thread_db_pthread_tid says so. */
enum { PTHREAD_ID_OFFSET = MACHINE_HOST == MACHINE_AARCH64 ? 0xd0 : 0x2d0 };

/* Maps the ID of each named thread to a string of STRINGS. */
void threads_read_names(struct lisp_image *base, struct string_set *strings,
                        struct word_map *names);

/* Maps the ID of each thread to the runtime's `struct thread`. */
void threads_read_blocks(struct lisp_image *base, struct word_map *blocks);

/* THREAD is the object, or the address of its block. Returns 0 if it does not run. */
int32_t threads_id_of(struct sbcl_image *image, lisp_object thread);

/* Maps the ID of each thread that is in the debugger to its condition's type, a new string. */
void threads_read_conditions(struct lisp_image *base, struct word_map *conditions);
