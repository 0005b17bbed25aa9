/*
 * The shared memory through which Lisps send allocation samples;
 * lisp/host/sbcl-allocation-ring.lisp is the other side. Each Lisp takes a ring for itself, by
 * storing its ID in a free one.
 *
 * An object has no type yet when it is sampled. So its sample has a ticket, and a later record with
 * that ticket names the type. If the ticket goes to another sample first, the type is not known.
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

/* Tickets are below RING_TICKETS. That number itself is a cons's, and a higher one is no type's. */
enum { RING_TICKETS = 64, CONS_TICKET = RING_TICKETS };

/* How the characters of a type are to be read. */
enum { SPELLING_INTERNAL, SPELLING_EXTERNAL, SPELLING_PRINTED };

struct ring_record {
    uint64_t length; /* of the words that follow; at most RING_DEPTH */
    uint64_t ticket;
    uint64_t count; /* of samples; 0 if it is a type */
    union {
        /* Return addresses follow, the innermost first. */
        struct {
            uint64_t bytes, time, tid;
        };
        /* The characters of the package's name follow, and then those of the symbol's. */
        struct {
            uint64_t package_length, spelling;
        };
    };
};
