/* All that is particular to one Lisp, apart from how to start it. symbols/lisps.h lists them. */
#pragma once

#include "arch/second_stack.h"
#include "symbols/elf/frame_rule.h"
#include "symbols/heap/image.h"
#include "symbols/source/dialect.h"
#include "util/front.h"
#include "util/role.h"

/* Functions that give a stack its meaning. */
enum landmark {
    LANDMARK_NONE,
    LANDMARK_ROOT,      /* the outermost Lisp frame of a thread: above it is only start-up code */
    LANDMARK_BARRIER,   /* the out-of-line part of a store, which belongs to the storing function */
    LANDMARK_EXIT,      /* makes a non-local exit, in frames that are not its own */
    LANDMARK_INIT_FILE, /* loads the user's init file, which comes before our agent */
    LANDMARK_HELPER,    /* the loop of a housekeeping thread, whose sleep delays nobody */
    LANDMARK_GUARD,     /* runs a body under a lock, to which its frame points */
    LANDMARK_LOCKING,   /* takes that lock, or has let go of it */
    LANDMARK_COLLECTOR, /* collects garbage, while the other threads are stopped */
    LANDMARK_STOPPED,   /* the signal handler, in C, in which those wait */
};

struct named_landmark {
    const char *name;
    enum landmark landmark;
};

struct census;
struct census_options;
struct location;
struct module;
struct walk;

/* Only `name`, `roles` and `type` are required. */
struct lisp {
    const char *name; /* such as "SBCL" */
    const struct role_table *roles;
    const struct front *fronts;

    /*
     * How to know it: by its LISP-IMPLEMENTATION-TYPE in a journal, by the marks of its heap
     * reader in a live process, or by the address at which it maps the start of its image.
     */
    const char *type;
    uint64_t image_address;

    const struct heap_reader *heap;
    bool prefers_heap; /* to the journal, which then serves only where the heap cannot tell */
    /* As sbcl_take_census of symbols/sbcl/census.h. */
    struct error *(*take_census)(const struct lisp_runtime *runtime,
                                 const struct census_options *options, struct census *census);
    /* How the version that IMPLEMENTATION names reads source files. */
    struct source_dialect (*dialect)(const char *implementation);

    /* Its frames; see symbols/unwind/walk.h. */
    const struct named_landmark *landmarks; /* ends with a row without a name */
    bool caller_makes_frame;                /* see struct code_view */
    bool has_nameless_trampolines;
    enum frame_step (*step)(struct walk *walk, const struct location *location);
    size_t (*step_in_chain)(struct walk *walk, size_t index);
    const struct second_stack_layout *second_stacks[MACHINE_COUNT]; /* NULL where it has none */
    /* Completes such a layout, if MODULE is the Lisp's runtime. */
    bool (*read_layout)(struct module *module, struct second_stack_layout *layout);
};

extern const struct role_table sbcl_roles, ccl_roles, ecl_roles;
extern const struct front sbcl_fronts[], ccl_fronts[], ecl_fronts[];

/* A Lisp that we can tell, and cannot name the functions of. */
struct other_lisp {
    const char *name;
    const char *file;    /* a shell pattern for the name of a file that it maps */
    const char *command; /* if not NULL, a pattern that its command line must match too */
};

struct lisp_list {
    const struct lisp *const *supported; /* ends with NULL */
    const struct other_lisp *others;     /* ends with a row without a name */
};

/* Sets *LISP to NULL, with no error, unless PID runs one whose heap we read. */
MUST_CHECK struct error *lisp_open_runtime(const struct lisp_list *lisps, pid_t pid,
                                           const struct lisp **lisp, struct lisp_runtime *runtime);

/* These return NULL if there is none. IMPLEMENTATION is what a journal says of its Lisp. */
const struct lisp *lisp_of_implementation(const struct lisp_list *lisps,
                                          const char *implementation);
const struct lisp *lisp_with_image_at(const struct lisp_list *lisps, uint64_t address);
/* For a process that has mapped the file at PATH. PID is 0 unless it is live. */
const struct other_lisp *lisp_other(const struct lisp_list *lisps, const char *path, pid_t pid);

enum landmark lisp_landmark(const struct lisp_list *lisps, const char *name);
