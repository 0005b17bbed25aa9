/* Mutexes and condition variables, on which semaphores and synchronized tables are built too. */
#pragma once

#include "symbols/heap/image.h"

/* As `read_wait` and `read_held_locks` of struct heap_reader. */
void locks_read_wait(struct lisp_image *base, uint64_t futex, struct wait *wait);
void locks_read_held(struct lisp_image *base, const word_list *words, wait_vector *locks);
