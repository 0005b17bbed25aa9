/*
 * A source of names for the code that one process made at run time: our journal, another tool's
 * jitdump or perf map, or the heap of a live Lisp.
 */
#pragma once

#include "symbols/collection_log.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/hash.h"
#include "util/wait.h"

#include <stdbool.h>
#include <stdint.h>

/* A place in a source file: a line, or a Lisp form whose line symbols/source/lisp_source.h can
 * find. */
struct source_place {
    uint32_t line; /* from 1; 0 if not known */
    /* 1 + the file position at which the top-level form was read, or see TOPLEVEL_BY_NUMBER; or 0.
     */
    uint32_t toplevel;
    uint32_t form; /* the subform's number within it, depth first, as SBCL counts; or see below */
};

/* As a place's `form`: its `toplevel` is the position of the very form, top-level or not. */
#define FORM_AT_POSITION UINT32_MAX

/* One range of code. A pointer to it is its identity: it stays the same when the code moves. */
struct code_function {
    const char *name;
    const char *file; /* NULL if not known */
    struct source_place place;
    /* What shows whether the file is still the one that was read. Either is 0 if not known. */
    uint32_t file_date; /* seconds since 1970 */
    uint32_t extent;    /* bytes from the position of `place` to the end of the form read there */
    uint64_t size;
    const uint8_t *bytes; /* the SIZE bytes of machine code; NULL if the source has none */
    bool is_lisp;
    bool is_routine;     /* an assembly routine or trampoline, which may run without a frame */
    bool is_interpreted; /* no machine code, but an object: see symbols/ecl/interpreter.h */
    /* Where the code from each offset on came from, in order of offset. May be empty. */
    const struct code_place {
        uint32_t offset;
        struct source_place place;
    } * places;
    size_t place_count;
};

enum code_answer {
    CODE_NONE,      /* the source knows of no code there */
    CODE_UNCERTAIN, /* there is or was code, and the source cannot tell whose it was at the time */
    CODE_FOUND,
};

struct code_match {
    const struct code_function *function;
    uint64_t start;    /* of the function, at that time */
    bool is_permanent; /* it came with the image, so no refresh changes this answer */
    bool is_pinned;    /* it will never move or be freed */
    bool is_contested; /* a map without times has other entries here, and the last one won */
    bool is_adrift;    /* with CODE_NONE: code from before a fork may have moved unrecorded */
    /*
     * For every answer: it holds for this address from the time asked about up to but excluding
     * UNTIL, as long as no refresh reports a change. 0 means ask again each time.
     */
    uint64_t until;
};

/* Pass this as the time when the samples' clock is not the source's. */
#define ANY_TIME (FOREVER - 1)

struct thread_name {
    const char *text; /* NULL if it is not known */
    bool is_in_doubt; /* it was renamed about then, so there is no text */
    uint64_t until;   /* ask again for this time or a later one */
    uint64_t started; /* if not 0, the name is not that of a thread which was made after then */
};

typedef VECTOR(uint64_t) word_list;

/* What only a Lisp's heap tells of its threads. IDs are as in the process's own PID namespace. */
struct thread_facts {
    wait_vector held; /* locks, with their owners */
    struct word_map
        conditions; /* from a thread in the debugger to its condition's type, to be freed */
    bool has_held, has_conditions; /* they have been read */
};

struct code_source;

/* Only `find` and `destroy` are required. */
struct code_source_methods {
    /* At ANY_TIME, an address that ever had two owners is CODE_UNCERTAIN. */
    enum code_answer (*find)(struct code_source *source, uint64_t address, uint64_t time,
                             struct code_match *match);
    /*
     * Takes in what is new, and returns whether answers may have changed. In a live run it is
     * called about every 10 ms, and always between a sample's time and the `find` for it.
     */
    bool (*refresh)(struct code_source *source);
    /* Samples after this time should wait for a later refresh. FOREVER if none need to. */
    uint64_t (*horizon)(const struct code_source *source);
    /* The next refresh should come within this many nanoseconds. FOREVER if it need not. */
    uint64_t (*patience)(const struct code_source *source);
    /* Nobody will ask about times before TIME, and nobody holds a code_function any more. */
    void (*forget)(struct code_source *source, uint64_t time);
    /* What the Lisp called a thread at TIME. TID is as the process's own PID namespace has it.
     * The text lives until the next refresh. */
    struct thread_name (*thread_name)(struct code_source *source, int32_t tid, uint64_t time);
    /* Likewise the address of its block, as in arch/second_stack.h; or 0. */
    uint64_t (*thread_block)(struct code_source *source, int32_t tid);
    /* Fills WAIT if the futex at ADDRESS is now that of a lock or a condition. */
    void (*identify_futex)(struct code_source *source, uint64_t address, struct wait *wait);
    /* Reads what FACTS lacks, or returns false for now. WORDS, from stacks, may point to locks. */
    bool (*read_facts)(struct code_source *source, const word_list *words,
                       struct thread_facts *facts);
    void (*destroy)(struct code_source *source);
};

/* The first member of each implementation. Strings and functions live until `forget`. */
struct code_source {
    const struct code_source_methods *methods;
    const char *implementation; /* such as "SBCL 2.2.9"; NULL if not known */
    const char *warning;        /* something that the user should be told once; or NULL */
    uint64_t started;           /* on its own clock, when it began to describe the process; or 0 */
    struct interpreter *interpreter; /* what runs its interpreted functions; or NULL */
    bool has_stopped;                /* it knows of no change from some time on */
    reading_vector
        readings; /* of the collector; a refresh appends, and the caller takes them out */
    /* If not 0, it holds only what changed since a fork, which left the parent's at that time. */
    uint32_t parent_key;
    uint64_t parent_time;
};
