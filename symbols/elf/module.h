/* ELF files: their symbols, source lines, inlined calls and unwind tables. */
#pragma once

#include "arch/processor.h"
#include "util/hash.h"

#include <sys/types.h>

/* Each file is opened once, however many processes map it. */
struct module_set;
struct module;

/* What is known about a mapped file. */
struct module_request {
    const char *path; /* as the process saw it; "[vdso]" too */
    struct build_id build_id;
    uint32_t major, minor;
    uint64_t inode; /* 0 if unknown */
    pid_t live_pid; /* a process that may still map it, under its own root; 0 for a recording */
    uint64_t start, size, offset; /* of the mapping in that process */
    /*
     * A time by which it had been mapped, in nanoseconds since 1970; or 0. Without a build ID, a
     * file that was written after this time is not the one.
     */
    uint64_t mapped_by;
};

struct module_options {
    const char *symfs;     /* a folder that stands for the root; or NULL */
    bool is_other_machine; /* recorded under another kernel, so our vdso is not its vdso */
};

struct module_set *module_set_create(const struct module_options *options);
void module_set_destroy(struct module_set *set);

/*
 * Finds the file that was mapped and holds on to it, so that it can be deleted or replaced. This is
 * cheap: symbols and debug information are read when first needed. Returns NULL if the file is not
 * ELF or cannot be had. A file that is not the one mapped is never used. The result lives until
 * module_set_keep drops it, or SET is destroyed.
 */
struct module *module_set_open(struct module_set *set, const struct module_request *request);

/* Closes each module whose address is not a key of WANTED. */
void module_set_keep(struct module_set *set, const struct word_map *wanted);

/* Returns why PATH gave no module, with the remedy, if the user can mend that; or NULL. */
const char *module_set_complaint(const struct module_set *set, const char *path);

/* Converts a position in the file to the address that its symbols go by. */
bool module_address(const struct module *module, uint64_t file_offset, uint64_t *address);

struct native_symbol {
    const char *name; /* demangled; lives as long as the module */
    uint64_t start, size;
};

/*
 * Looks in the symbol tables alone, which is cheap. Returns false if no symbol covers ADDRESS. The
 * nearest one before it is never a substitute.
 */
bool module_symbol(struct module *module, uint64_t address, struct native_symbol *symbol);

/* Strings live as long as the module. */
struct native_frame {
    const char *name;    /* demangled */
    const char *file;    /* where the function is defined; NULL if not known */
    uint32_t first_line; /* of its definition, or 0 */
    uint32_t line;       /* of the address or of the inlined call, in `file`; or 0 */
};

enum { MAX_INLINE_DEPTH = 64 };

struct native_location {
    uint64_t start, size; /* of the symbol that holds the address */
    size_t count;         /* at least 1 */
    struct native_frame
        frames[MAX_INLINE_DEPTH]; /* innermost first; all but the last are inlined */
};

/*
 * Like module_symbol, with what DWARF adds. The first call for a module can take tens of
 * milliseconds, or more for a large one.
 */
bool module_locate(struct module *module, uint64_t address, struct native_location *location);

/*
 * Whether the next module_locate must first decompress much DWARF, as for a distribution's C
 * library. A profile of a handful of samples is not worth that wait.
 */
bool module_detail_is_costly(const struct module *module);

/* How many bytes of DWARF module_locate keeps in memory. */
uint64_t module_detail_size(const struct module *module);

enum machine module_machine(const struct module *module);

/* Returns the SIZE bytes of code at ADDRESS, which live as long as MODULE; or NULL. */
const uint8_t *module_code(struct module *module, uint64_t address, uint64_t size);

/* How to get from a frame to its caller, at one address. It lives as long as the module. */
struct frame_rule;

/* Returns NULL if no unwind table covers ADDRESS. */
const struct frame_rule *module_frame_rule(struct module *module, uint64_t address);

enum frame_step {
    STEP_CALLER,        /* the registers are the caller's, and pc is a return address */
    STEP_INTERRUPTED,   /* this was a signal frame: pc is the instruction that was interrupted */
    STEP_OUTERMOST,     /* the frame has no caller */
    STEP_BEYOND_WINDOW, /* the return address lies outside the copy of the stack */
    STEP_FAILED,
};

/* Changes REGISTERS only for STEP_CALLER and STEP_INTERRUPTED. Those it cannot recover are unknown.
 */
enum frame_step frame_rule_apply(const struct frame_rule *rule, const struct stack_window *stack,
                                 struct registers *registers);
