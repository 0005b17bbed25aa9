/* Another command of this program, run as a child that makes a profile. */
#pragma once

#include "cli/mcp/client.h"
#include "profile/profile.h"

#include <sys/types.h>

struct subcommand {
    pid_t pid; /* 0 when there is none; a zeroed child is none */
    int input, output, messages;
    struct buffer printed; /* read from `output`, and not yet used */
};

#define AUTO_SUBCOMMAND CLEANUP(subcommand_deinit)

/* WORDS follow the program's name, and end with NULL. */
MUST_CHECK struct error *subcommand_start(struct subcommand *child, const char *const *words);

/* Waits for the first line of output, and drops it. If the child ends first, gives its message. */
MUST_CHECK struct error *subcommand_await_line(struct subcommand *child, struct client *client);

/*
 * Waits for the child to end, and reads its output as a saved profile. If the call is cancelled
 * the child is left as it is; otherwise there is none afterwards.
 */
MUST_CHECK struct error *subcommand_finish(struct subcommand *child, struct client *client,
                                           struct profile **profile);

/* Kills the child if it still runs. */
void subcommand_deinit(struct subcommand *child);
