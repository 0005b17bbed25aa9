/* Processes that outlive the command, as a daemon does. */
#pragma once

#include "profile/profile.h"
#include "util/process.h"

/* Appends those that may still run. */
typedef void survivor_finder(void *context, pid_vector *survivors);

/* If FIND has any that stay for a moment longer, notes in PROFILE how to attach to them. */
void survivors_note(survivor_finder *find, void *context, struct profile *profile);
