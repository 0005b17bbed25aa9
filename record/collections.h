/* Puts garbage collections on the timeline of the profile in which they ended. */
#pragma once

#include "record/raw_profile.h"
#include "symbols/collection_log.h"

/* The time for which the collections are wanted, on the events' clock. */
struct collection_window {
    uint64_t from, until;
};

/*
 * Takes those of PENDING that had ended by RIPE, or that are outside WINDOW, out of it. The ones
 * inside become markers of RAW.
 */
void collections_place(collection_vector *pending, struct collection_window window, uint64_t ripe,
                       struct raw_profile *raw);
