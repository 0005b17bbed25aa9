/*
 * Gets periods to their folder and their server. Encoding, the disk and the network each have a
 * thread behind a bounded queue, so none holds up the sampling, nor the disk the network.
 * Trouble is told once when it begins, and once when it is over.
 */
#pragma once

#include "cli/arguments.h"
#include "profile/profile.h"

#include <sys/types.h>

struct delivery;

#define AUTO_DELIVERY CLEANUP(delivery_destroy_indirect)

/* Checks -o, -f, --keep, --push and --label. ARGUMENTS must outlive DELIVERY. */
MUST_CHECK struct error *delivery_create(const struct arguments *arguments, pid_t pid,
                                         struct delivery **delivery);
void delivery_destroy_indirect(struct delivery **address);

/* Takes PROFILE over, and returns at once. */
void delivery_give(struct delivery *delivery, struct profile *profile);

/* Waits for the disk, and a few seconds for the server. It is an error if any period was lost. */
MUST_CHECK struct error *delivery_finish(struct delivery *delivery);
