#include "symbols/sbcl/census.h"

#include "symbols/sbcl/collector.h"
#include "symbols/sbcl/reader.h"
#include "symbols/sbcl/roots.h"
#include "util/clock.h"

#include <inttypes.h>
#include <string.h>

#define OLDEST_VERSION "2.2.9"
#define MEGABYTE UINT64_C(1000000)
/* For the roots, their names and the profile. */
#define FIXED_NEED (100 * MEGABYTE)
#define LOAD_POLL (2 * MILLISECOND)
#define QUIET_LOAD_PATIENCE (300 * MILLISECOND)
#define USAGE_POLL (10 * MILLISECOND)

/*
 * A program may never leave as much time between two collections as a load takes. But a census
 * needs only the constants from it, and those came with the core, which never moves.
 */
static void load_regardless(struct heap_watch *watch)
{
    if (watch->has_ended || !watch->reader->has_booted(watch->image))
        return;
    watch_begin(watch);
    watch->is_loaded = watch->reader->load(watch->image);
    if (!watch->is_loaded)
        watch->reader->unload(watch->image);
}

static struct error *load(struct heap_watch *watch, uint64_t patience)
{
    const struct lisp_image *image = watch->image;
    if (image->runtime.version[0] && strverscmp(image->runtime.version, OLDEST_VERSION) < 0)
        return error_create(ERROR_UNSUPPORTED,
                            "it runs %s, and a census needs SBCL " OLDEST_VERSION " or later",
                            image->implementation);
    if (sbcl_has(as_sbcl(watch->image), VARIABLE_OBJECT_STARTS))
        return error_create(ERROR_UNSUPPORTED, "its SBCL has the mark-region collector, and a "
                                               "census needs the default, generational one");
    for (uint64_t start = clock_now();;) {
        watch_update(watch);
        if (!watch->is_loaded && clock_now() - start > QUIET_LOAD_PATIENCE)
            load_regardless(watch);
        if (watch->is_loaded)
            return NULL;
        if (watch->problem)
            return error_create(ERROR_UNSUPPORTED, "its heap is damaged, or is laid out in a way "
                                                   "that this lisp-perf does not know");
        if (watch->has_ended)
            return error_create(ERROR_SYSTEM, "it ended before its heap was read");
        if (clock_now() - start >= patience)
            return error_create(ERROR_LIMIT, "it is still starting, or does hardly anything but "
                                             "collect; try again");
        clock_sleep(LOAD_POLL);
    }
}

static uint64_t dynamic_usage(const struct lisp_runtime *runtime)
{
    struct generation_state generations[PSEUDO_STATIC_GENERATION + 1] = {0};
    collector_read_generations(runtime, generations, COUNT_OF(generations));
    uint64_t usage = 0;
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        usage += generations[i].bytes;
    return usage;
}

/* The copy, a mark for each 16 bytes of it, and as much again for the objects that wait their turn.
 */
static struct error *check_room(uint64_t copy_size)
{
    uint64_t need = copy_size / 2 * 3 + FIXED_NEED;
    struct free_memory room = resident_room("");
    if (need <= room.bytes)
        return NULL;
    return error_create(ERROR_LIMIT,
                        "a census needs %" PRIu64 " MB of memory, and %s%s has %" PRIu64
                        " MB free; %s",
                        need / MEGABYTE, *room.cgroup ? "the cgroup " : "this machine", room.cgroup,
                        room.bytes / MEGABYTE,
                        *room.cgroup ? "raise its limit, or run lisp-perf outside it"
                                     : "free some, or take it while the heap is smaller");
}

/* While a collection runs, what survives it counts twice. */
static struct error *await_usage(struct heap_watch *watch, const struct census_options *options,
                                 uint64_t wanted)
{
    const struct sbcl_image *image = as_sbcl(watch->image);
    for (;; clock_sleep(USAGE_POLL)) {
        struct collector_state before, after;
        enum observation outcome = watch->reader->observe(watch->image, &before);
        if (outcome == OBSERVED_END)
            return error_create(ERROR_SYSTEM, "it ended before its heap was %g%% full",
                                options->above);
        uint64_t usage = dynamic_usage(&image->base.runtime);
        if (outcome != OBSERVED || before.is_collecting ||
            watch->reader->observe(watch->image, &after) != OBSERVED || after.is_collecting ||
            after.count != before.count)
            continue;
        if (usage >= wanted)
            return NULL;
        census_report(options, CENSUS_WAITING, usage, image->dynamic_space.size);
    }
}

static struct resident_memory divide_resident(const struct sbcl_image *image,
                                              const struct heap_copy *copy)
{
    AUTO_VECTOR known_memory_vector known = {0};
    for (size_t i = 0; i <= HEAP_SPACES; i++) {
        struct address_range range = i < HEAP_SPACES ? copy->spaces[i].range : image->static_space;
        vector_push(&known,
                    (struct known_memory){range.start, range.start + range.size, MEMORY_LISP});
    }
    /* A thread's record follows its stacks. */
    vector_each (thread, &copy->threads) {
        vector_push(&known, (struct known_memory){thread_field(image, thread, THREAD_STACK_START),
                                                  thread_field(image, thread, THREAD_STACK_END),
                                                  MEMORY_STACKS});
        vector_push(&known,
                    (struct known_memory){thread_field(image, thread, THREAD_BINDINGS_START),
                                          thread->address + 1, MEMORY_STACKS});
    }
    return resident_read(image->base.runtime.pid, &known);
}

/* From here on the process is not needed, and may end. */
static void analyse(struct heap_watch *watch, struct heap_copy *copy,
                    const struct census_options *options, struct census *census)
{
    struct lisp_image *image = watch->image;
    image->memory.reader = mirror_reader(&copy->mirror);
    remote_begin(&image->memory);
    watch->reader->begin(image);
    CLEANUP(graph_deinit) struct sbcl_graph graph = {.image = as_sbcl(image), .copy = copy};
    graph_find_objects(&graph, options, census);
    roots_find(&graph, census);
    retention_trace(&graph.base, options, census);
}

struct error *sbcl_take_census(const struct lisp_runtime *runtime,
                               const struct census_options *options, struct census *census)
{
    CLEANUP(watch_deinit) struct heap_watch watch;
    watch_init(&watch, &sbcl_heap_reader, runtime);
    TRY(load(&watch, options->patience));
    const struct sbcl_image *image = as_sbcl(watch.image);
    census->implementation = copy_string(image->base.implementation ?: watch.reader->name);
    census->capacity = image->dynamic_space.size;
    if (options->above > 0) {
        uint64_t wanted = (uint64_t)(options->above / 100 * (double)census->capacity);
        uint64_t usage = dynamic_usage(runtime);
        TRY(check_room(heap_copy_size(image) + wanted - MIN(wanted, usage)));
        TRY(await_usage(&watch, options, wanted));
    }
    TRY(check_room(heap_copy_size(image)));

    CLEANUP(heap_copy_deinit) struct heap_copy copy = {0};
    TRY(heap_copy_take(&watch, options, &copy));
    census->pause = copy.pause;
    vector_each (page, &copy.spaces[SPACE_DYNAMIC].pages)
        census->used += page->used;
    if (runtime->pid)
        census->resident = divide_resident(image, &copy);
    analyse(&watch, &copy, options, census);
    return NULL;
}
