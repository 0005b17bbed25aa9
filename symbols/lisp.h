/* All that is particular to one Lisp, apart from how to start it. symbols/lisps.h lists them. */
#pragma once

struct lisp {
    const char *name; /* such as "SBCL" */
};
