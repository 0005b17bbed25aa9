/* Watching the collector of a running image. */
#pragma once

#include "symbols/heap/epochs.h"

enum observation {
    OBSERVED,
    OBSERVED_NOTHING, /* the state kept changing while it was read */
    OBSERVED_END,     /* the process has gone, runs another program, or is saving its core */
};

/* Adds the collector's present state to HISTORY. */
enum observation collector_observe(const struct sbcl_image *image, struct epoch_history *history);
