/*
 * The numbers of the jitdump format, and of what our agent adds to it. docs/internals/agent.md has
 * the layouts, and lisp/agent/journal.lisp writes them.
 */
#pragma once

#define JOURNAL_MARK "lispperf"

enum {
    JITDUMP_MAGIC = 0x4a695444,
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_RECORD_HEADER_SIZE = 16,
    JITDUMP_CYCLE_CLOCK = 1, /* a flag of the header: times are the processor's own count */
    JOURNAL_TRUST_POSITION = 48,
    JOURNAL_HEADER_SIZE = 64, /* at least; the rest is the text of a failure */
    JOURNAL_FAILURE_SIZE = 192,
    JOURNAL_PROGRESS_POSITION = 256,
    JOURNAL_PROGRESS_SIZE = 8,
    /* The offset at which the agent maps its journal holds the key and the generation. */
    JOURNAL_KEY_SHIFT = 16,
    JOURNAL_GENERATION_SHIFT = 48,
};

enum journal_record {
    JITDUMP_LOAD = 0,
    JITDUMP_MOVE = 1,
    JITDUMP_DEBUG_INFO = 2,
    JOURNAL_BARE_LOAD = 0x4c00,
    JOURNAL_DESCRIPTION,
    JOURNAL_FILE,
    JOURNAL_FREE,
    JOURNAL_PIN,
    JOURNAL_DOUBT,
    JOURNAL_THREAD,
    JOURNAL_IMPLEMENTATION,
    JOURNAL_READY,
    JOURNAL_INTERPRETER,
    JOURNAL_INHERITANCE,
    JOURNAL_VACANCY,
    JOURNAL_RING,
    JOURNAL_COLLECTION,
};

enum description_flag {
    DESCRIPTION_ROUTINE = 1,
    DESCRIPTION_PINNED = 2,
    DESCRIPTION_ORIGINAL = 4,
    DESCRIPTION_INTERPRETED = 8,
    DESCRIPTION_EXTENT_SHIFT = 8, /* the bits above the flags hold a code_function's `extent` */
};
