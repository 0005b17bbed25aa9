/* What is particular to starting one kind of Lisp. A new kind is one file and a row in launch.c. */
#pragma once

#include "cli/launch/words.h"
#include "symbols/lisps.h"

struct launch_request {
    const char *path;   /* of the program */
    char *const *words; /* its command line, ending with NULL */
};

struct launch_verdict {
    bool is_lisp;         /* of this kind */
    const char *obstacle; /* why it would not load the agent; or NULL */
    bool can_compile;     /* running it with `batch_words` runs nothing of the user's */
};

struct launcher {
    const struct lisp *lisp;
    const char *command; /* its usual name on PATH */
    bool needs_agent;    /* to be sampled. Otherwise only other tools need it: we read the heap */
    bool samples_allocation;
    const char *compiled_type; /* how the names of its compiled files end */
    const char *boot_wrapper;  /* NULL, or a form around FORM, which stands for loading boot.lisp */
    struct launch_verdict (*examine)(const struct launch_request *request);
    /* Appends to OUT the words after the first, with FIRST_FORM and, unless NULL, FINAL_FORM. */
    void (*rewrite)(const struct launch_request *request, const char *first_form,
                    const char *final_form, word_vector *out);
    /* Options that evaluate a form, in place of the word FORM, and exit. Ends with NULL. */
    const char *const *batch_words;
    /* For doctor: the definitions that cli/doctor/self-test.lisp needs. */
    const char *self_test_prelude;
};

extern const struct launcher launcher_sbcl, launcher_ccl, launcher_ecl;
