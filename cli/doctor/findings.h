/* The lines that `doctor` prints, on standard output. */
#pragma once

#include <stddef.h>

enum finding {
    FINDING_OK,
    FINDING_NOTE,    /* something optional is missing */
    FINDING_FAILURE, /* profiles will be refused, or wrong */
};

struct findings {
    size_t failures;
};

/* Unless it is FINDING_OK, the text ends in a remedy. */
__attribute__((format(printf, 4, 5))) void findings_add(struct findings *findings,
                                                        enum finding finding, const char *subject,
                                                        const char *format, ...);
