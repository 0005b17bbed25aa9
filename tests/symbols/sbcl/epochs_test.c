/* The rule of proof, against a generational collector that acts at random, even between reads. */
#include "symbols/heap/source.h"
#include "symbols/sbcl/objects.h"
#include "symbols/sbcl/reader.h"
#include "tests/symbols/sbcl/model.h"
#include "tests/unit.h"

enum {
    STEPS = 4000,
    SEEDS = 300,
    MOST_FUNCTIONS = 8,
    PER_PAGE = 2,
    OLDEST = 3,
    OBJECT_BYTES = 256 * STEPS + 16384,
};

struct function {
    uint64_t address; /* 0 if there is no function in this place */
    uint64_t number;
    unsigned generation;
    bool is_dropped;
};

struct world {
    struct sbcl_model model; /* first, so that its memory leads back to the world */
    uint64_t random, functions_made;
    unsigned reads_per_burst; /* how rarely it acts between two reads */
    struct function functions[MOST_FUNCTIONS];
    struct page {
        unsigned generation, count;
        bool is_condemned;
    } pages[MODEL_PAGES];
    enum { RUNNING, COUNTED, COLLECTING, COLLECTED } phase;
    struct function *pinned; /* the function that is on the collector's stack */
    VECTOR(struct sample { uint64_t time, address, number; }) samples;
};

static unsigned choose(struct world *world, unsigned count)
{
    return unit_random(&world->random) % count;
}

static uint64_t *generation_field(struct world *world, unsigned generation, unsigned offset)
{
    return model_word(&world->model,
                      FLAT_GENERATIONS + generation * GENERATION_RECORD_BYTES + offset);
}

/* Returns MODEL_PAGES or more for an address in the text space. */
static uint64_t page_of(const struct world *world, uint64_t address)
{
    return (address - world->model.dynamic_space) / MODEL_PAGE_BYTES;
}

static void set_page(struct world *world, unsigned index, unsigned generation, unsigned count)
{
    world->pages[index] = (struct page){generation, count};
    model_set_page(&world->model, index, generation, count);
}

/* Takes the lowest room, so that addresses soon change hands. Returns 0 if there is none. */
static uint64_t allocate_dynamic(struct world *world, unsigned generation, unsigned pages)
{
    for (unsigned index = 0; index < pages; index++) {
        struct page page = world->pages[index];
        if (page.count == 0 ||
            (page.count < PER_PAGE && page.generation == generation && !page.is_condemned)) {
            set_page(world, index, generation, page.count + 1);
            return world->model.dynamic_space + index * MODEL_PAGE_BYTES +
                   page.count * MODEL_CODE_BYTES;
        }
    }
    return 0;
}

static uint64_t allocate_text(struct world *world)
{
    for (uint64_t slot = 0; slot < MODEL_TEXT_SLOTS; slot++)
        if ((uint8_t)*model_word(&world->model, MODEL_TEXT + slot * MODEL_CODE_BYTES) !=
            model_widetag(&world->model, WIDETAG_CODE))
            return MODEL_TEXT + slot * MODEL_CODE_BYTES;
    return 0;
}

static void define(struct world *world, struct function *function)
{
    /* Reads bring on further steps, and the model has room for only so many functions. */
    if (world->functions_made == STEPS)
        return;
    uint64_t address =
        choose(world, 3) ? allocate_dynamic(world, 0, MOST_FUNCTIONS) : allocate_text(world);
    *function = (struct function){address, ++world->functions_made};
    *generation_field(world, 0, GENERATION_ALLOCATED_OFFSET) += MODEL_CODE_BYTES;
    if (address)
        model_define(&world->model, address, 2 * function->number);
}

static void collect_function(struct world *world, struct function *function, unsigned target)
{
    uint64_t from = function->address;
    function->generation = target;
    if (function->is_dropped && function != world->pinned) {
        function->address = 0;
    } else if (page_of(world, from) < MODEL_PAGES) {
        *generation_field(world, target, GENERATION_ALLOCATED_OFFSET) += MODEL_CODE_BYTES;
        if (function != world->pinned)
            function->address = allocate_dynamic(world, target, MODEL_PAGES);
        if (function->address != from)
            memcpy(model_word(&world->model, function->address), model_word(&world->model, from),
                   MODEL_CODE_BYTES);
    }
    if (function->address != from)
        model_erase(&world->model, from);
}

static void collect_generation(struct world *world, unsigned generation, bool promotes)
{
    unsigned target = generation + promotes;
    for (unsigned index = 0; index < MODEL_PAGES; index++)
        world->pages[index].is_condemned = world->pages[index].generation == generation;
    *generation_field(world, generation, GENERATION_ALLOCATED_OFFSET) = 0;
    for (size_t i = 0; i < MOST_FUNCTIONS; i++)
        if (world->functions[i].address && world->functions[i].generation == generation)
            collect_function(world, &world->functions[i], target);
    for (unsigned index = 0; index < MODEL_PAGES; index++) {
        bool is_kept = index == page_of(world, world->pinned->address);
        if (world->pages[index].is_condemned)
            set_page(world, index, target, is_kept ? world->pages[index].count : 0);
    }
    uint64_t *collections = generation_field(world, generation, GENERATION_COLLECTIONS_OFFSET);
    *collections = promotes ? 0 : *collections + 1;
    /* There is always some data that lives on. */
    *generation_field(world, target, GENERATION_ALLOCATED_OFFSET) += OBJECT_ALIGNMENT;
}

static void collect(struct world *world)
{
    unsigned generation = 0;
    for (bool goes_on = true; goes_on; generation++) {
        bool promotes = generation < OLDEST && choose(world, 2);
        collect_generation(world, generation, promotes);
        goes_on = promotes && choose(world, 2);
    }
}

static void advance_collection(struct world *world)
{
    if (world->phase == RUNNING)
        ++*model_variable(&world->model, VARIABLE_COLLECTION_COUNT);
    if (world->phase == COLLECTING)
        collect(world);
    if (world->phase == COLLECTED)
        model_word(&world->model, object_address(world->model.freed_symbol))[SYMBOL_VALUE_WORD] +=
            2;
    world->phase = world->phase == COLLECTED ? RUNNING : world->phase + 1;
    *model_variable(&world->model, VARIABLE_IS_COLLECTING) = world->phase >= COLLECTING;
}

static void take_sample(struct world *world, const struct function *function)
{
    vector_push(&world->samples,
                (struct sample){clock_now(), function->address + MODEL_BODY, function->number});
}

static void step(struct world *world)
{
    struct function *function = &world->functions[choose(world, MOST_FUNCTIONS)];
    unsigned choice = choose(world, 10);
    if (world->phase != RUNNING && choice < 2) {
        take_sample(world, world->pinned);
    } else if (world->phase != RUNNING) {
        advance_collection(world);
    } else if (!function->address) {
        define(world, function);
    } else if (choice < 2) {
        world->pinned = function;
        advance_collection(world);
    } else if (choice < 3) {
        function->is_dropped = true;
    } else if (!function->is_dropped) {
        take_sample(world, function);
    }
}

static void step_sometimes(struct flat_memory *memory)
{
    struct world *world = (struct world *)memory;
    if (choose(world, world->reads_per_burst) == 0)
        for (unsigned count = choose(world, 8); count; count--)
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
        enum code_answer answer =
            source->methods->find(source, sample.address, sample.time, &match);
        CHECK(answer != CODE_NONE);
        if (answer == CODE_FOUND)
            CHECK_EQUAL(strtoull(match.function->name, NULL, 10), sample.number);
        score->named += answer == CODE_FOUND;
    }
    score->asked += count;
    world->samples.count -= count;
    if (count)
        memmove(world->samples.items, world->samples.items + count,
                world->samples.count * sizeof(struct sample));
}

static void simulate(const struct model_style *style, uint64_t seed, struct score *score)
{
    struct world world = {.random = seed, .reads_per_burst = 8 << 2 * (seed % 3)};
    /* An observation then takes more reads, and each may bring on more samples. */
    world.reads_per_burst *= style->is_early ? 2 : 1;
    model_init(&world.model, style, OBJECT_BYTES);
    struct lisp_runtime runtime = flat_runtime(&world.model.memory);
    struct code_source *source = heap_source_create(&sbcl_heap_reader, &runtime);
    world.model.memory.before_read = step_sometimes;
    unsigned steps_per_refresh = 1 + seed % 10;
    for (unsigned i = 0; i < STEPS; i++) {
        step(&world);
        if (choose(&world, steps_per_refresh) == 0)
            name_samples(&world, source, score);
    }
    source->methods->destroy(source);
    vector_deinit(&world.samples);
    model_deinit(&world.model);
}

TEST(no_sample_gets_a_wrong_name_whatever_the_collector_does)
{
    struct score score = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        simulate(&model_styles[seed % 2], seed, &score);
    CHECK(score.named > score.asked / 4);
}

TEST(nor_where_the_runtime_does_not_count_its_collections)
{
    struct score score = {0};
    for (uint64_t seed = 1; seed <= SEEDS / 2; seed++)
        simulate(&model_styles[STYLE_EARLY], seed, &score);
    /* In these, whole collections go unseen between two that are seen under way. */
    for (const uint64_t *seed = (const uint64_t[]){2280, 2400, 2429, 0}; *seed; seed++)
        simulate(&model_styles[STYLE_EARLY], *seed, &score);
    CHECK(score.named > score.asked / 4);
}
