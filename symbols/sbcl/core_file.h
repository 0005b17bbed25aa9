/* What the files of an SBCL tell about how it will start, without running it. */
#pragma once

#include <stdbool.h>

struct sbcl_core {
    bool is_present;
    bool has_saved_options; /* in an executable: the runtime leaves the whole command line alone */
    enum sbcl_toplevel {
        TOPLEVEL_UNKNOWN,
        TOPLEVEL_STANDARD, /* the one that obeys --eval */
        TOPLEVEL_OWN,
    } toplevel;
};

/* The file is a core, an executable with a core at its end, or anything else. */
struct sbcl_core sbcl_core_examine(const char *path);
struct sbcl_core sbcl_core_examine_descriptor(int descriptor);

/* Whether PATH is SBCL's runtime, by its real name and the symbols that it exports. */
bool sbcl_is_runtime(const char *path);
