#include "symbols/heap/watch.h"

#include "util/clock.h"

#include <string.h>

/* A Lisp that is starting fails the checks for a moment, while it fills its table of packages. */
enum { LOADS_BEFORE_COMPLAINT = 6, LOADS_AT_MOST = 12, OBSERVATIONS = 4 };
#define FIRST_LOAD_DELAY (5 * MILLISECOND)
#define SHORT_COLLECTION (4 * MILLISECOND)
#define NO_EPOCH UINT64_MAX

static void complain(struct heap_watch *watch, const char *cause, const char *remedy)
{
    free(watch->problem);
    watch->problem =
        format_string("this %s %s, so its functions have no names; %s",
                      watch->image->implementation ?: watch->reader->name, cause, remedy);
}

static void complain_of_layout(struct heap_watch *watch)
{
    complain(watch, "lays out its heap in a way that lisp-perf does not know",
             START_AGENT_REMEDY ", or update lisp-perf");
}

void watch_init(struct heap_watch *watch, const struct heap_reader *reader,
                const struct lisp_runtime *runtime)
{
    *watch = (struct heap_watch){reader, allocate(1, reader->image_size), {reader->rules}};
    watch->image->runtime = *runtime;
    remote_init(&watch->image->memory, runtime->reader);
    watch->has_ended = !reader->init(watch->image);
    const char *version = runtime->version, *oldest = reader->oldest_version;
    if (version[0])
        watch->image->implementation = format_string("%s %s", reader->name, version);
    if (version[0] && oldest && strverscmp(version, oldest) < 0) {
        AUTO_FREE char *remedy =
            format_string("run the program on %s %s or later", reader->name, oldest);
        complain(watch, "is too old for lisp-perf", remedy);
        watch->has_ended = true;
    } else if (watch->has_ended) {
        complain_of_layout(watch);
    }
}

static void unload(struct heap_watch *watch)
{
    if (watch->reader->unload)
        watch->reader->unload(watch->image);
    watch->is_loaded = false;
}

void watch_deinit(struct heap_watch *watch)
{
    struct lisp_image *image = watch->image;
    unload(watch);
    remote_deinit(&image->memory);
    if (image->runtime.destroy)
        image->runtime.destroy(image->runtime.reader.context);
    free(image->implementation);
    free(image);
    free(watch->problem);
    epochs_deinit(&watch->history);
}

static bool observe(struct heap_watch *watch)
{
    if (watch->has_ended)
        return false;
    enum observation outcome = OBSERVED_NOTHING;
    for (int i = 0; i < OBSERVATIONS && outcome == OBSERVED_NOTHING; i++) {
        struct collector_state state;
        uint64_t before = clock_now();
        outcome = watch->reader->observe(watch->image, &state);
        if (outcome == OBSERVED)
            epochs_observe(&watch->history, &state, before, clock_now());
    }
    watch->is_void = outcome == OBSERVED_UPHEAVAL;
    watch->has_ended = outcome == OBSERVED_END || watch->is_void;
    if (watch->is_void)
        complain(watch, "has moved its read-only code", START_AGENT_REMEDY);
    return outcome == OBSERVED;
}

static uint64_t quiet_epoch(const struct heap_watch *watch)
{
    if (watch->has_ended || !watch->history.periods.count)
        return NO_EPOCH;
    const struct period *latest = epochs_latest(&watch->history);
    return latest->state.is_collecting ? NO_EPOCH : latest->epoch;
}

void watch_sit_out(struct heap_watch *watch)
{
    const struct period *latest;
    while (watch->image->runtime.pid && !watch->has_ended && watch->history.periods.count &&
           (latest = epochs_latest(&watch->history))->state.is_collecting &&
           clock_now() - latest->from < SHORT_COLLECTION) {
        clock_sleep(SHORT_COLLECTION / 40);
        observe(watch);
    }
}

bool watch_begin(struct heap_watch *watch)
{
    if (quiet_epoch(watch) == NO_EPOCH)
        observe(watch);
    remote_begin(&watch->image->memory);
    watch->image->has_read_movable = false;
    if (watch->reader->begin)
        watch->reader->begin(watch->image);
    watch->pass_epoch = quiet_epoch(watch);
    return watch->pass_epoch != NO_EPOCH;
}

bool watch_confirm(struct heap_watch *watch)
{
    return observe(watch) && watch->pass_epoch != NO_EPOCH &&
           quiet_epoch(watch) == watch->pass_epoch;
}

/* A Lisp may collect more often than it takes to load. Two loads are not spoilt in the same way. */
static bool is_as_before(struct heap_watch *watch)
{
    uint64_t before = watch->last_digest;
    watch->last_digest = watch->reader->digest ? watch->reader->digest(watch->image) : 0;
    return before && before == watch->last_digest && !watch->has_ended;
}

static void try_to_load(struct heap_watch *watch)
{
    if (watch->failed_loads >= LOADS_AT_MOST || clock_now() < watch->next_load ||
        !watch->reader->has_booted(watch->image) || !watch_begin(watch))
        return;
    bool makes_sense = watch->reader->load(watch->image);
    bool stood_still = watch_confirm(watch);
    watch->is_loaded = makes_sense && (stood_still || is_as_before(watch));
    if (watch->is_loaded) {
        free(TAKE(watch->problem));
        if (watch->reader->identify)
            watch->reader->identify(watch->image);
        return;
    }
    unload(watch);
    if (!stood_still)
        return;
    watch->next_load = clock_now() + (FIRST_LOAD_DELAY << watch->failed_loads);
    if (++watch->failed_loads >= LOADS_BEFORE_COMPLAINT)
        complain_of_layout(watch);
}

void watch_update(struct heap_watch *watch)
{
    if (observe(watch) && !watch->is_loaded)
        try_to_load(watch);
}

bool watch_awaits_pause(const struct heap_watch *watch)
{
    return !watch->has_ended && !watch->problem && watch->reader->has_booted(watch->image);
}
