/* Building a profile from stacks of names, which is all that other profilers' files tell. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"

enum { MAX_READ_DEPTH = 1000000, MAX_READ_EVENTS = 64 };

struct builder {
    struct profile *profile;
    VECTOR(uint32_t) frames; /* of the next stack */

    /* Private. */
    uint64_t totals[MAX_READ_EVENTS]; /* of the weights */
};

#define AUTO_BUILDER CLEANUP(builder_deinit)

struct builder builder_create(void);
void builder_deinit(struct builder *builder);

/* Finds or adds an event. The first is the one that is shown. */
MUST_CHECK struct error *builder_event(struct builder *builder, const char *name,
                                       enum weight_unit unit, uint16_t *event);
/* Sets TALLY's thread, and adds its label. */
void builder_thread(struct builder *builder, const struct thread *thread, struct tally *tally);

/* What a name alone tells. */
enum function_kind builder_kind_of(const char *name);
/*
 * Finds or adds a function. With no name, it is named after its module as in our own profiles, or
 * is unknown. Only a foreign function keeps its module.
 */
uint32_t builder_function(struct builder *builder, struct function function);

/* The error for a stack past MAX_READ_DEPTH. */
struct error *builder_too_deep(void);
/* Adds a frame to the next stack. */
MUST_CHECK struct error *builder_push(struct builder *builder, uint32_t frame);
enum frame_order { OUTERMOST_FIRST, INNERMOST_FIRST };
/* Returns the stack of the frames that were pushed, which is [unknown] if there were none. */
uint32_t builder_stack(struct builder *builder, enum frame_order order);

/* As profile_add, but a total that does not fit is an error. */
MUST_CHECK struct error *builder_add(struct builder *builder, const struct tally *tally);
/*
 * The same for a NUMBER of samples that may have a fraction, in place of TALLY's count and weight.
 * If the event is EVENT_UNNAMED and is shown, its scale rises so that the fraction is kept.
 */
MUST_CHECK struct error *builder_add_number(struct builder *builder, struct tally tally,
                                            long double number);
/* Rounds a NUMBER that is not negative. One that does not fit is too large for builder_add. */
uint64_t builder_round(long double number);

/* Returns the profile, which has at least one event and one thread. */
struct profile *builder_finish(struct builder *builder);
