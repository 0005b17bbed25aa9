/* Commands and their options as data: the parser, --help, the man page and completions read it. */
#pragma once

#include "util/error.h"

#include <stdbool.h>

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_UNSURE = 3, /* a comparison cannot tell whether --fail-above is met */
    /* Commands that end as another program ended keep these for their own failures, as env does. */
    EXIT_WRAPPER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

enum option_type { OPTION_FLAG, OPTION_TEXT, OPTION_PATH, OPTION_INTEGER, OPTION_NUMBER };

struct option_spec {
    const char *name; /* without the dashes; NULL ends a list */
    char letter;      /* or 0 */
    enum option_type type;
    const char *value; /* what the help calls the value, such as "SECONDS" */
    const char *help;
    double minimum, maximum; /* of a number, inclusive */
    /* For completion: returns the usual value number INDEX, or NULL after the last. Optional. */
    const char *(*choice)(size_t index);
};

struct option_group {
    const char *title;
    const struct option_spec *options;
};

enum { MAX_OPTION_GROUPS = 6, ANY_NUMBER = -1 };

struct arguments;

struct command {
    const char *name;
    const char *synopsis;    /* what follows the name */
    const char *summary;     /* one line */
    const char *description; /* paragraphs, parted by blank lines and not wrapped */
    const struct option_group *groups[MAX_OPTION_GROUPS + 1];
    int fewest_operands, most_operands;
    bool takes_command;   /* its operands are another command line, which ends our options */
    bool ends_as_command; /* its own failures, usage errors too, are EXIT_WRAPPER_FAILED */
    /* It has one of these. The second is for a command with exit statuses of its own. */
    struct error *(*perform)(const struct arguments *arguments);
    int (*main)(const struct arguments *arguments);
};

/* All the commands. It ends with NULL. */
typedef const struct command *const command_table[];
