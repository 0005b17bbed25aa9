/*
 * The shared memory through which Lisps send allocation samples;
 * lisp/host/sbcl-allocation-ring.lisp is the other side. Each Lisp takes a ring for itself, by
 * storing its ID in a free one. A sample is the words of a `struct ring_sample`, then its return
 * addresses, the innermost first.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum { RING_COUNT = 16, RING_WORDS = 1 << 20, RING_CHILDREN = 1024, RING_DEPTH = 4096 };

struct allocation_ring {
    _Atomic uint64_t pid;           /* 0 while it is free */
    _Atomic uint64_t from, until;   /* when to sample; the Lisp waits until UNTIL is not 0 */
    _Atomic uint64_t written, read; /* words so far; the index is this modulo RING_WORDS */
    _Atomic uint64_t lost;          /* samples that found no room */
    _Atomic uint64_t forks;         /* children that have allocated; they send no samples */
    uint64_t unused;
    _Atomic uint64_t children[RING_CHILDREN]; /* the latest of them */
    uint64_t words[RING_WORDS];
};

struct ring_sample {
    uint64_t depth, time, tid, count, bytes;
};
