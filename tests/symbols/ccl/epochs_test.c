/*
 * The rule of proof, against a sliding collector that acts at random, even between two reads. All
 * objects have one size, and functions have few names, so an address often returns to a name.
 */
#include "symbols/ccl/reader.h"
#include "symbols/heap/source.h"
#include "tests/symbols/ccl/model.h"
#include "tests/unit.h"

#include <stdio.h>
#include <unistd.h>

enum { STEPS = 2500, SEEDS = 120, MOST_OBJECTS = 12, OBJECT_BYTES = 96, NAMES = 3 };
enum { TENURED = CCL_GENERATIONS - 1 };

struct object {
    unsigned number; /* a function is named (NUMBER); a symbol's name is never used again */
    bool is_symbol, is_dropped;
};

struct world {
    struct ccl_model model; /* first, so that its memory leads back to the world */
    uint64_t random;
    unsigned reads_per_burst, reads, reads_in_collection, symbols_made;
    bool makes_symbols;
    struct object objects[MOST_OBJECTS];
    unsigned count;
    enum { RUNNING, MARKING, SLIDING, COUNTED } phase;
    unsigned generation, from, to; /* of the collection */
    unsigned caller; /* the index that the collector's stack has of the function that called it */
    VECTOR(struct sample { uint64_t time, address, number; }) samples;
};

static unsigned choose(struct world *world, unsigned count)
{
    return unit_random(&world->random) % count;
}

static uint64_t address_of(unsigned index)
{
    return MODEL_DYNAMIC + index * OBJECT_BYTES;
}

static uint64_t *area_field(struct world *world, unsigned generation, unsigned offset)
{
    return ccl_model_word(&world->model, world->model.generations[generation] + offset);
}

static void put(struct world *world, unsigned index, struct object object)
{
    struct ccl_model *model = &world->model;
    world->objects[index] = object;
    model->next = address_of(index);
    memset(ccl_model_word(model, model->next), 0, OBJECT_BYTES);
    char name[16];
    snprintf(name, sizeof name, "S%u", object.number);
    if (object.is_symbol) {
        ccl_model_symbol(model, model->package, name, 0);
    } else {
        ccl_model_function(model, OBJECTS(model->next + 64 + TAG_CONS, 0));
        ccl_model_cons(model, FIXNUM(object.number), CCL_NIL);
    }
}

static void make_object(struct world *world)
{
    bool is_symbol = world->makes_symbols && !choose(world, 4);
    *area_field(world, 0, AREA_ACTIVE) = address_of(world->count + 1);
    put(world, world->count++,
        (struct object){is_symbol ? ++world->symbols_made : choose(world, NAMES), is_symbol});
}

static void mark(struct world *world)
{
    unsigned first =
        (*area_field(world, world->generation, AREA_LOW) - MODEL_DYNAMIC) / OBJECT_BYTES;
    while (first < world->count && !world->objects[first].is_dropped)
        first++;
    world->from = world->to = first;
    *ccl_model_word(&world->model, FLAT_FIRST_UNMARKED) = address_of(first);
}

/* Returns false once all has slid. */
static bool slide_one(struct world *world)
{
    if (world->from == world->count)
        return false;
    if (world->from == world->caller)
        world->caller = world->to;
    if (!world->objects[world->from].is_dropped)
        put(world, world->to++, world->objects[world->from]);
    world->from++;
    return true;
}

static void count_collection(struct world *world)
{
    world->count = world->to;
    *area_field(world, 0, AREA_ACTIVE) = address_of(world->count);
    for (unsigned younger = 0; younger <= MIN(world->generation, TENURED - 1); younger++)
        *area_field(world, younger, AREA_LOW) = address_of(world->count);
    *area_field(world, world->generation, AREA_COLLECTIONS) += FIXNUM(1);
    *ccl_model_word(&world->model, GLOBAL_GC_NUM) += FIXNUM(1);
}

static void advance_collection(struct world *world)
{
    if (world->phase == MARKING)
        mark(world);
    if (world->phase == SLIDING && slide_one(world))
        return;
    if (world->phase == SLIDING)
        count_collection(world);
    world->phase = world->phase == COUNTED ? RUNNING : world->phase + 1;
    *ccl_model_word(&world->model, GLOBAL_IN_GC) = FIXNUM(world->phase != RUNNING);
}

static void take_sample(struct world *world, unsigned index)
{
    vector_push(&world->samples,
                (struct sample){clock_now(), address_of(index) + TAG_FUNCTION + MODEL_IN_CODE,
                                world->objects[index].number});
}

static void step(struct world *world)
{
    unsigned index = choose(world, MOST_OBJECTS), choice = choose(world, 12);
    struct object *object = &world->objects[index];
    if (world->phase != RUNNING && choice < 2) {
        take_sample(world, world->caller);
    } else if (world->phase != RUNNING) {
        advance_collection(world);
    } else if (index >= world->count) {
        make_object(world);
    } else if (object->is_symbol || object->is_dropped) {
        object->is_dropped |= !choice;
    } else if (choice < 2) {
        world->caller = index;
        world->generation = choose(world, CCL_GENERATIONS);
        advance_collection(world);
    } else if (choice < 4) {
        object->is_dropped = index > 0; /* so that there is always a function to run */
    } else {
        take_sample(world, index);
    }
}

static void step_sometimes(struct ccl_memory *memory)
{
    struct world *world = (struct world *)memory;
    if (choose(world, world->reads_per_burst) == 0)
        for (unsigned count = choose(world, 24); count; count--)
            step(world);
}

struct score {
    size_t asked, named;
};

static void name_samples(struct world *world, struct code_source *source, struct score *score)
{
    size_t count = choose(world, world->samples.count + 1);
    source->methods->refresh(source);
    for (size_t i = 0; i < count; i++) {
        struct sample sample = world->samples.items[i];
        struct code_match match;
        if (source->methods->find(source, sample.address, sample.time, &match) != CODE_FOUND)
            continue;
        CHECK_EQUAL(strtoull(match.function->name + 1, NULL, 10), sample.number);
        score->named += sample.address >= address_of(1);
    }
    score->asked += count;
    world->samples.count -= count;
    if (count)
        memmove(world->samples.items, world->samples.items + count,
                world->samples.count * sizeof(struct sample));
}

static struct score simulate(bool makes_symbols)
{
    struct score score = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        static struct world world;
        world = (struct world){.random = seed, .reads_per_burst = 16 << 2 * (seed % 3)};
        ccl_model_init(&world.model);
        make_object(&world);
        world.makes_symbols = makes_symbols;
        struct lisp_runtime runtime = ccl_flat_runtime(&world.model.memory);
        struct code_source *source = heap_source_create(&ccl_heap_reader, &runtime);
        world.model.memory.before_read = step_sometimes;
        unsigned steps_per_refresh = 1 + seed % 8 * (seed % 8);
        for (unsigned i = 0; i < STEPS; i++) {
            step(&world);
            if (choose(&world, steps_per_refresh) == 0)
                name_samples(&world, source, &score);
        }
        source->methods->destroy(source);
        vector_deinit(&world.samples);
    }
    return score;
}

TEST(no_sample_gets_a_wrong_name_however_functions_slide)
{
    struct score score = simulate(false);
    CHECK(score.named > score.asked / 8);
}

TEST(nor_when_symbols_vouch_for_the_functions_below_them)
{
    struct score score = simulate(true);
    CHECK(score.named > score.asked / 8);
}

static void finish_collection(struct world *world)
{
    while (world->phase != RUNNING)
        advance_collection(world);
}

static void collect(struct world *world)
{
    advance_collection(world);
    finish_collection(world);
}

static void finish_after_reads(struct ccl_memory *memory)
{
    struct world *world = (struct world *)memory;
    if (world->reads++ == world->reads_in_collection)
        finish_collection(world);
}

TEST(a_watch_that_begins_within_a_collection_names_the_first_samples)
{
    static struct world world = {.random = 1, .reads_in_collection = UINT32_MAX};
    ccl_model_init(&world.model);
    make_object(&world);
    collect(&world);
    advance_collection(&world);
    struct lisp_runtime runtime = ccl_flat_runtime(&world.model.memory);
    world.model.memory.before_read = finish_after_reads;
    /* Only a live process is waited for, so this counts the reads of one look. */
    struct code_source *source = heap_source_create(&ccl_heap_reader, &runtime);
    source->methods->destroy(source);
    world.reads_in_collection = 2 * world.reads;

    runtime.pid = getpid();
    source = heap_source_create(&ccl_heap_reader, &runtime);
    finish_collection(&world);
    uint64_t time = clock_now();
    collect(&world);
    source->methods->refresh(source);
    struct code_match match;
    uint64_t address = address_of(0) + TAG_FUNCTION + MODEL_IN_CODE;
    CHECK_EQUAL(source->methods->find(source, address, time, &match), CODE_FOUND);
    source->methods->destroy(source);
}
