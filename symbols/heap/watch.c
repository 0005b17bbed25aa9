#include "symbols/heap/watch.h"

#include "symbols/sbcl/collector.h"
#include "util/clock.h"

/* A Lisp that is starting fails the checks for a moment, while it fills its table of packages. */
enum { LOADS_BEFORE_COMPLAINT = 6, LOADS_AT_MOST = 12 };
#define FIRST_LOAD_DELAY (5 * MILLISECOND)
#define NO_EPOCH UINT64_MAX

static const char unknown_layout[] =
    "this SBCL lays out its heap in a way that lisp-perf does not know, so its functions have no "
    "names; " START_AGENT_REMEDY;

static bool has_all_variables(const struct sbcl_runtime *runtime)
{
    for (size_t i = 0; i < VARIABLE_COUNT; i++)
        if (!runtime->variables[i].size)
            return false;
    /* There are records for the pseudo-static generation and a scratch one too. */
    return runtime->variables[VARIABLE_GENERATIONS].size ==
           (PSEUDO_STATIC_GENERATION + 2) * GENERATION_RECORD_BYTES;
}

void watch_init(struct heap_watch *watch, const struct sbcl_runtime *runtime)
{
    *watch = (struct heap_watch){0};
    sbcl_image_init(&watch->image, runtime);
    if (!has_all_variables(runtime)) {
        watch->problem = unknown_layout;
        watch->has_ended = true;
        spaces_locate(&watch->image);
    }
}

void watch_deinit(struct heap_watch *watch)
{
    sbcl_image_deinit(&watch->image);
    epochs_deinit(&watch->history);
}

static bool observe(struct heap_watch *watch)
{
    if (watch->has_ended)
        return false;
    enum observation outcome = collector_observe(&watch->image, &watch->history);
    watch->has_ended = outcome == OBSERVED_END;
    return outcome == OBSERVED;
}

static uint64_t quiet_epoch(const struct heap_watch *watch)
{
    if (watch->has_ended || !watch->history.periods.count)
        return NO_EPOCH;
    const struct period *latest = epochs_latest(&watch->history);
    return latest->state.is_collecting ? NO_EPOCH : latest->epoch;
}

bool watch_begin(struct heap_watch *watch)
{
    if (quiet_epoch(watch) == NO_EPOCH)
        observe(watch);
    sbcl_image_begin(&watch->image);
    watch->pass_epoch = quiet_epoch(watch);
    return watch->pass_epoch != NO_EPOCH;
}

bool watch_confirm(struct heap_watch *watch)
{
    return observe(watch) && watch->pass_epoch != NO_EPOCH &&
           quiet_epoch(watch) == watch->pass_epoch;
}

static bool has_packages(const struct heap_watch *watch)
{
    uint64_t packages;
    return sbcl_runtime_read(&watch->image.runtime, VARIABLE_PACKAGES, &packages) && packages;
}

static void try_to_load(struct heap_watch *watch)
{
    if (watch->failed_loads >= LOADS_AT_MOST || clock_now() < watch->next_load ||
        !has_packages(watch) || !watch_begin(watch))
        return;
    bool is_loaded = sbcl_image_load(&watch->image);
    if (!watch_confirm(watch)) {
        sbcl_image_unload(&watch->image);
    } else if (is_loaded) {
        watch->problem = NULL;
    } else {
        watch->next_load = clock_now() + (FIRST_LOAD_DELAY << watch->failed_loads);
        if (++watch->failed_loads >= LOADS_BEFORE_COMPLAINT)
            watch->problem = unknown_layout;
    }
}

void watch_update(struct heap_watch *watch)
{
    if (observe(watch) && !watch_is_loaded(watch))
        try_to_load(watch);
}

bool watch_awaits_pause(const struct heap_watch *watch)
{
    return !watch->has_ended && !watch->problem && has_packages(watch);
}
