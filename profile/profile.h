/*
 * The model that every input becomes and every output is made from. Its tables may be read
 * freely and refer to each other by index; they grow through the functions below. Its strings are
 * valid UTF-8, never NULL, interned, and live as long as the profile.
 */
#pragma once

#include "profile/amount.h"
#include "util/front.h"
#include "util/machine.h"
#include "util/role.h"
#include "util/string_set.h"

enum {
    MAX_NAME_BYTES = 65536, /* a longer name is cut, and ends in an ellipsis */
    MAX_BUCKETS = 128,
    MAX_EVENTS = 16384,
};

#define NAME_UNKNOWN "[unknown]"
#define NAME_TRUNCATED "[truncated]"
#define NAME_LOST "[lost]"
#define NAME_SHORT_THREADS "[short threads]"
#define NOTE_NO_SAMPLES "no samples: "

enum function_kind {
    FUNCTION_LISP,
    FUNCTION_FOREIGN, /* also "[libc.so.6]", for a place in that file without a symbol */
    FUNCTION_GC,      /* an entry to the collector: all below it is collection time */
    FUNCTION_KERNEL,
    FUNCTION_UNKNOWN, /* [unknown], [truncated], [lost] and [short threads] */
    FUNCTION_KINDS,
};

/* Whose code a function is. */
enum owner { OWNER_SYSTEM, OWNER_LIBRARY, OWNER_USER, OWNERS };

/*
 * Functions are told apart by name, kind and module, so a redefinition is the same function.
 * Lambdas, top-level forms and the local functions of those are also told apart by file, line and
 * form.
 */
struct function {
    const char *name;
    enum function_kind kind;
    const char *module; /* the ELF file's path; empty for Lisp */
    const char *file;   /* the source; may be empty */
    uint32_t line;      /* of the definition; 0 if unknown */
    uint32_t form;      /* tells apart anonymous functions on one line, or with none */
    enum role role;
    /* The lines of the file that hold it, with their CRC-32: see profile/excerpt.h. */
    struct excerpt {
        uint32_t line, count, checksum; /* the count is 0 if the file could not be read */
    } excerpt;
    bool is_edited; /* it lacks lines, since its file is no longer what was compiled */

    /* The rest is not saved. These are set by roles_assign of record/roles.h: */
    const char *package; /* of a Lisp function; may be empty */
    const char *front;   /* what a programmer calls this part of the system; may be empty */
    enum conduct conduct;
    /* And these by owners_assign of analysis/owners.h: */
    enum owner owner;
    const char *library; /* its name, if a library is the owner */
    /*
     * What it counts as: the named function that holds it, its generic function, or FILE:LINE of
     * its top-level form. Empty if it has neither a name nor a source of its own.
     */
    const char *holder;
    const char *short_name, *short_holder; /* for people */
};

/* One compiled version of a function, kept so that it can be disassembled later. */
struct code {
    uint32_t function;
    uint64_t address;     /* of its first byte: in the process for Lisp, in the module otherwise */
    const uint8_t *bytes; /* NULL if they were not kept */
    uint32_t size;        /* of `bytes` */
    struct code_line {
        uint32_t offset, line; /* in the function's file, from this offset on; in order */
    } * lines;
    uint32_t line_count;
};

/* A place in a function: where the sample hit, or the return address in a caller. */
struct frame {
    uint32_t function;
    uint32_t code;       /* the machine code that `offset` is in; NO_INDEX if unknown */
    uint32_t offset;     /* from the start of that code, or of the function */
    uint32_t line;       /* in the function's file; 0 if unknown */
    uint64_t address;    /* of a foreign, kernel or unknown frame; 0 for Lisp */
    bool is_inlined;     /* into its parent, whose code and offset it shares */
    bool is_interpreted; /* it runs as bytecode, and has no code */
    bool boxes_float;    /* its code allocates a float here. It is not saved: see record/roles.h */
};

/* A node of the tree of all stacks. A parent comes before its children. */
struct stack {
    uint32_t parent; /* NO_INDEX at a root */
    uint32_t frame;
};

struct thread {
    int32_t pid, tid;
    const char *name;
};

/* A key with a value, which is TEXT or, if that is NULL, a STACK. */
struct label {
    const char *key, *text;
    uint32_t stack;
};

/* A label, and the earlier set REST of those whose keys sort before it. Set 0 is the empty one. */
struct label_set {
    struct label label;
    uint32_t rest;
};

/* The samples of one stack and thread, in one bucket of the timeline, with the same labels. */
struct tally {
    uint32_t stack, thread, labels;
    uint16_t bucket, event; /* narrow, so that two tallies fit a cache line */
    uint64_t count, weight;
};

typedef VECTOR(struct tally) tally_vector;

/* An interval on the timeline, such as a collection; or the sum of COUNT that were left out. */
struct marker {
    const char *name;
    uint32_t thread;          /* NO_INDEX if it is of the whole process */
    uint64_t start, duration; /* nanoseconds; a sum has no start */
    uint64_t count;           /* of a sum */
    /* Of a collection: */
    uint32_t generations;    /* how many it collected, from the youngest on; 0 if unknown */
    uint64_t survived, heap; /* bytes, of those and in all; `heap` is 0 if they are unknown */
};

/* One traced call. Spans are in order of thread, then start; a caller comes before its callees. */
struct span {
    uint32_t thread, function, depth;
    uint64_t start, end; /* nanoseconds from the start of the profile */
};

/* The spans of one name that took about as long: see profile/durations.h. */
struct duration_bin {
    const char *name;
    uint64_t from, count, total, longest;
};

enum weight_unit { UNIT_EVENTS, UNIT_NANOSECONDS, UNIT_BYTES };

struct profile_event {
    const char *name;
    enum weight_unit unit;
    uint64_t samples;   /* those read, without the lost ones */
    uint64_t lost;      /* also tallied, under [lost] */
    uint64_t throttled; /* how often the kernel paused sampling */
};

typedef VECTOR(struct profile_event) event_vector;

struct profile {
    const char *command;        /* whole: format_write of cli/formats.h leaves out its secrets */
    const char *implementation; /* such as "SBCL 2.2.9" */
    enum machine machine;
    uint64_t started;      /* milliseconds since 1970; 0 if unknown */
    uint64_t duration;     /* nanoseconds; 0 if unknown */
    uint32_t frequency;    /* samples per second; 0 if unknown */
    uint64_t system_time;  /* nanoseconds in the kernel that gave no samples */
    bool counts_calls;     /* counts are calls, not samples */
    uint64_t bucket_width; /* nanoseconds; 0 if there is no timeline */

    event_vector events;        /* all those of the input, in its order */
    uint32_t event;             /* the one that is shown */
    VECTOR(const char *) notes; /* warnings about this profile, for whoever reads it */
    VECTOR(struct thread) threads;
    VECTOR(struct function) functions;
    VECTOR(struct code) codes;
    VECTOR(struct frame) frames;
    VECTOR(struct stack) stacks;
    VECTOR(struct label_set) label_sets; /* see profile/label.h */
    tally_vector tallies;                /* of the event that is shown */
    tally_vector other_tallies; /* of the other events: filters and merges carry them along */
    VECTOR(struct span) spans;
    VECTOR(struct marker) markers, marker_sums; /* see profile/marker.h */
    VECTOR(struct duration_bin) durations;

    /* Private. */
    struct string_set strings;
    struct arena arena;
    struct index_table thread_index, function_index, frame_index, stack_index, label_index;
    struct word_map label_keys, label_values; /* each key's number of values; their hashes */
    struct word_map span_names, duration_index;
    /* Tallies come in order of time, so one small table at a time is in use. */
    struct index_table tally_indexes[MAX_BUCKETS];
    tally_vector unmerged;   /* see profile_bucket_gradually */
    uint64_t unmerged_width; /* of their buckets */
};

#define AUTO_PROFILE CLEANUP(profile_destroy_indirect)

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
void profile_destroy_indirect(struct profile **profile);

/* Returns the profile's own copy of TEXT, made valid and cut to length. NULL becomes "". */
const char *profile_string(struct profile *profile, const char *text);
/* The same, without the secrets of any URL. For all that the profiled program may have named. */
const char *profile_masked_string(struct profile *profile, const char *text);
/* Adds a note, unless it is there already. */
__attribute__((format(printf, 2, 3))) void profile_note(struct profile *profile, const char *format,
                                                        ...);

/* These return an index, and add the item unless it is there. They copy what they are given. */
uint32_t profile_thread(struct profile *profile, int32_t pid, int32_t tid, const char *name);
uint32_t profile_function(struct profile *profile, const struct function *function);
uint32_t profile_frame(struct profile *profile, const struct frame *frame);
uint32_t profile_stack(struct profile *profile, uint32_t parent, uint32_t frame);
/* The frame, with no place, of the function that has only this name and kind. */
uint32_t profile_named_frame(struct profile *profile, const char *name, enum function_kind kind);

/* Always adds, and returns the index. */
uint32_t profile_add_code(struct profile *profile, const struct code *code);
/* Replaces the bytes and lines of the code at INDEX by copies of those of CONTENTS. */
void profile_fill_code(struct profile *profile, uint32_t index, const struct code *contents);

/*
 * Returns the bucket for a time since the start of the profile. To keep within MAX_BUCKETS it may
 * double their width, which merges and renumbers the tallies.
 */
uint32_t profile_bucket(struct profile *profile, uint64_t elapsed);
/*
 * The same for a caller that must not pause: many tallies are set aside, and each call merges a
 * few. Until profile_settle, only profile_each_tally sees them all, and their buckets are not to be
 * read.
 */
uint32_t profile_bucket_gradually(struct profile *profile, uint64_t elapsed);
void profile_settle(struct profile *profile);
/* Adds TALLY's count and weight to the tally that is otherwise equal. Sums saturate. */
void profile_add(struct profile *profile, const struct tally *tally);
/* Makes EVENT the one that is shown. It also merges tallies that have been changed in place. */
void profile_show_event(struct profile *profile, uint32_t event);

/* Like vector_each, over the tallies of all events. The body must not break. */
#define profile_each_tally(tally, profile)                                                         \
    for (int tally_list = 0; tally_list < 3; tally_list++)                                         \
        vector_each (tally, tally_list == 0   ? &(profile)->tallies                                \
                            : tally_list == 1 ? &(profile)->other_tallies                          \
                                              : &(profile)->unmerged)

static inline struct amount amount_of(const struct tally *tally)
{
    return (struct amount){tally->count, tally->weight};
}

struct amount profile_total(const struct profile *profile);
/* Whether any frame runs as bytecode. */
bool profile_is_interpreted(const struct profile *profile);

static inline uint32_t profile_stack_function(const struct profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].function;
}

static inline const struct function *profile_function_at(const struct profile *profile,
                                                         uint32_t stack)
{
    return &profile->functions.items[profile_stack_function(profile, stack)];
}
