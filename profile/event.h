/* Choosing among the events of a profile or a recording. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

/*
 * Finds the event that TYPED means: an index from 0, a name, or the short form of a name. Of
 * several, and of all if TYPED is NULL, it takes the first that has samples.
 */
MUST_CHECK struct error *event_find(const event_vector *events, const char *typed, uint32_t *index);

/* Notes, if PROFILE has samples of several events, that they are there. NAME is its file's. */
void event_note_others(struct profile *profile, const char *name);
/* The same, where --event chooses from CHOICES and not from the profile's own events. */
void event_note_choices(struct profile *profile, const char *name, const event_vector *choices);

/* Shows the event that TYPED means. It is an error if its samples were not kept. */
MUST_CHECK struct error *event_choose(struct profile *profile, const char *typed);
