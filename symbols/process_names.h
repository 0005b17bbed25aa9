/*
 * The sources of names for one process, from its fork or exec to its next exec.
 * They are looked for when first needed, and again while the best one is missing.
 *
 * The journal of a running agent is asked first, and the heap where that has no answer. A forked
 * child writes a journal only of what it changes, and none until it does; the rest is as its parent
 * had it at the fork.
 */
#pragma once

#include "symbols/file_search.h"
#include "util/string_set.h"

/* Shared by all processes. */
struct naming_context {
    struct symbolizer_options options;
    struct code_source *given; /* the user's own file, which replaces all others; or NULL */
    uint32_t given_key;        /* if not 0, it does so only for the process that wrote it */
    bool has_used_given;
    struct string_set warnings;
    collection_vector collections; /* of live processes, until somebody takes them out */
};

struct process_names {
    struct naming_context *context;
    pid_t pid;
    uint64_t began;               /* on the samples' clock; 0 if before the recording */
    struct process_names *parent; /* whose code it had when it began; or NULL */
    const char *jitdump;          /* the path of the last that it has mapped as its own; or NULL */
    const struct lisp *lisp;      /* as far as is known yet; or NULL */
    bool has_ended;
    struct collection_log collections;

    /* Private. */
    struct code_source *journal, *map, *heap;
    struct file_search files;
    struct error *heap_error;
    struct process_names *ancestor; /* stands for the parent, if the fork was not seen; or NULL */
    bool is_wanted, has_new_jitdump, has_tried_heap;
    unsigned heap_questions;
    const struct code_source *collections_source;
    uint64_t next_search;
};

void process_names_init(struct process_names *names, struct naming_context *context, pid_t pid,
                        uint64_t began);
void process_names_deinit(struct process_names *names);

/* Looks for the sources now. A heap can vouch only for the time since it was opened. */
void process_names_open(struct process_names *names);
/* Opens the heap even beside an agent, which knows nothing of locks. */
void process_names_open_heap(struct process_names *names);

enum code_answer process_names_find(struct process_names *names, uint64_t address, uint64_t time,
                                    bool is_in_module, struct code_match *match);

/* The process has mapped JOURNAL, whose path must outlive NAMES. */
void process_names_note_journal(struct process_names *names, const struct mapped_journal *journal);

/* These work as in struct code_source_methods, over all the sources. */
bool process_names_refresh(struct process_names *names);
uint64_t process_names_horizon(const struct process_names *names);
uint64_t process_names_patience(const struct process_names *names);
void process_names_forget(struct process_names *names, uint64_t time);
struct thread_name process_names_thread(struct process_names *names, int32_t tid, uint64_t time);
uint64_t process_names_thread_block(struct process_names *names, int32_t tid);
void process_names_identify_futex(struct process_names *names, uint64_t address, struct wait *wait);
bool process_names_read_facts(struct process_names *names, const word_list *words,
                              struct thread_facts *facts);

/* Returns TID as the process's own PID namespace has it; 0 if the thread has gone. */
int32_t process_names_inner_tid(const struct process_names *names, int32_t tid);

/* Adds to the context's collections those that the sources have learned of. */
void process_names_note_collections(struct process_names *names);

/* Such as "SBCL 2.2.9"; or NULL. */
const char *process_names_implementation(const struct process_names *names);
/* Looks for the sources, and returns the Lisp that the process runs; or NULL. */
const struct lisp *process_names_lisp(struct process_names *names);
/* What runs the process's bytecode; or NULL. */
const struct interpreter *process_names_interpreter(const struct process_names *names);
/* When our agent had finished starting in this process; 0 if it has not. */
uint64_t process_names_agent_started(const struct process_names *names);
/* Whether it may still be asked about code that only `parent` knows. */
bool process_names_need_parent(const struct process_names *names);
/* Whether any source was found, or a file was refused. */
bool process_names_exist(const struct process_names *names);
/* Adds to the context's warnings what the user should know about these sources. */
void process_names_warn(const struct process_names *names, bool has_unnamed_code);
